/* Wrappers for clang's regions, tasks and blocks. Each notes what OMPT leaves out, above all the
 * pragma's own location, and passes the call on. */
#include "llvm.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are the runtime's

enum {
  DEPEND_INOUT = 0x3,
  DEPEND_MUTEX_OR_SET = 0xc,
};

typedef struct {
  uintptr_t address;
  size_t length;
  uint8_t flags;
} Dependence;

static void hint(ParspanPlace *slot, const ParspanLlvmCall *call) {
  if (call->by_program)
    *slot = call->place;
}

static void hint_region(ParspanLlvmCall *call, const void *body) {
  if (call->by_program)
    parspan_runtime_check(call->runtime);
  call->place.body = body;
  hint(&parspan_omp.hints.region, call);
}

/* For variadic.S, which jumps to the address that these return. */
void *parspan_before_fork_call(const ParspanIdent *ident, int32_t count, const void *body,
                               const void *caller) {
  ParspanLlvmCall call = parspan_llvm_call(ident, caller);
  hint_region(&call, body);
  return PARSPAN_REAL_ADDRESS(__kmpc_fork_call, call.runtime);
}

void *parspan_before_fork_teams(const ParspanIdent *ident, int32_t count, const void *body,
                                const void *caller) {
  ParspanLlvmCall call = parspan_llvm_call(ident, caller);
  hint_region(&call, body);
  return PARSPAN_REAL_ADDRESS(__kmpc_fork_teams, call.runtime);
}

PARSPAN_EXPORT void __kmpc_serialized_parallel(const ParspanIdent *ident, int32_t thread) {
  ParspanLlvmCall call = PARSPAN_LLVM_CALL(ident);
  /* In a team of one libomp calls this too, with the location that the fork has already hinted. */
  if (call.by_program && !parspan_module_holds(&call.runtime->module, call.place.call)) {
    hint_region(&call, NULL);
    parspan_omp.hints.team_size = 1;
  }
  PARSPAN_REAL(__kmpc_serialized_parallel, call.runtime)(ident, thread);
}

PARSPAN_EXPORT void __kmpc_push_num_threads(const ParspanIdent *ident, int32_t thread,
                                            int32_t count) {
  parspan_omp.hints.team_size = (unsigned)count;
  PARSPAN_REAL(__kmpc_push_num_threads, PARSPAN_LLVM_CALL(ident).runtime)(ident, thread, count);
}

/* Every kind of task starts here, and this is never a tail call. */
PARSPAN_EXPORT void *__kmpc_omp_task_alloc(const ParspanIdent *ident, int32_t thread, int32_t flags,
                                           size_t size, size_t shared_size, const void *body) {
  ParspanLlvmCall call = PARSPAN_LLVM_CALL(ident);
  if (!parspan_module_holds(&call.runtime->module, body))
    parspan_omp.hints.task =
        (ParspanPlace){.call = call.place.call, .body = body, .location = call.place.location};
  return PARSPAN_REAL(__kmpc_omp_task_alloc, call.runtime)(ident, thread, flags, size, shared_size,
                                                           body);
}

static void hint_taskloop(int32_t deferred, int32_t sizing) {
  parspan_omp.hints.has_taskloop = true;
  parspan_omp.hints.taskloop_is_serial = !deferred;
  parspan_omp.hints.taskloop_is_sized = sizing != 0;
}

PARSPAN_EXPORT void __kmpc_taskloop(const ParspanIdent *ident, int32_t thread, void *task,
                                    int32_t deferred, uint64_t *lower, uint64_t *upper,
                                    int64_t step, int32_t no_group, int32_t sizing, uint64_t size,
                                    void *copy) {
  __auto_type real = PARSPAN_REAL(__kmpc_taskloop, PARSPAN_LLVM_CALL(ident).runtime);
  hint_taskloop(deferred, sizing);
  real(ident, thread, task, deferred, lower, upper, step, no_group, sizing, size, copy);
}

PARSPAN_EXPORT void __kmpc_taskloop_5(const ParspanIdent *ident, int32_t thread, void *task,
                                      int32_t deferred, uint64_t *lower, uint64_t *upper,
                                      int64_t step, int32_t no_group, int32_t sizing, uint64_t size,
                                      int32_t strict, void *copy) {
  __auto_type real = PARSPAN_REAL(__kmpc_taskloop_5, PARSPAN_LLVM_CALL(ident).runtime);
  hint_taskloop(deferred, sizing);
  real(ident, thread, task, deferred, lower, upper, step, no_group, sizing, size, strict, copy);
}

/* With a tool attached, libomp up to 19 writes past an array when a wait has one of these two
 * types. It treats a waiter's mutexinoutset as inout anyway; for inoutset that only waits longer.
 */
static void avoid_overflow(Dependence *dependences, int32_t count) {
  for (int32_t i = 0; i < count; i++)
    if (dependences[i].flags & DEPEND_MUTEX_OR_SET)
      dependences[i].flags = DEPEND_INOUT;
}

/* An if(0) task waits after its place was hinted, and the wait may run other tasks. */
PARSPAN_EXPORT void __kmpc_omp_wait_deps(const ParspanIdent *ident, int32_t thread, int32_t count,
                                         Dependence *list, int32_t more_count, Dependence *more) {
  __auto_type real = PARSPAN_REAL(__kmpc_omp_wait_deps, PARSPAN_LLVM_CALL(ident).runtime);
  ParspanPlace task = parspan_omp.hints.task;
  avoid_overflow(list, count);
  avoid_overflow(more, more_count);
  real(ident, thread, count, list, more_count, more);
  parspan_omp.hints.task = task;
}

PARSPAN_EXPORT void __kmpc_omp_taskwait_deps_51(const ParspanIdent *ident, int32_t thread,
                                                int32_t count, Dependence *list, int32_t more_count,
                                                Dependence *more, int32_t no_wait) {
  __auto_type real = PARSPAN_REAL(__kmpc_omp_taskwait_deps_51, PARSPAN_LLVM_CALL(ident).runtime);
  ParspanPlace task = parspan_omp.hints.task;
  avoid_overflow(list, count);
  avoid_overflow(more, more_count);
  real(ident, thread, count, list, more_count, more, no_wait);
  parspan_omp.hints.task = task;
}

#define WRAP_BLOCK(Result, name, slot, parameters, ...)                                            \
  PARSPAN_EXPORT Result name parameters {                                                          \
    ParspanLlvmCall call = PARSPAN_LLVM_CALL(ident);                                               \
    hint(&parspan_omp.hints.slot, &call);                                                          \
    return PARSPAN_REAL(name, call.runtime)(__VA_ARGS__);                                          \
  }

WRAP_BLOCK(int32_t, __kmpc_single, block, (const ParspanIdent *ident, int32_t thread), ident,
           thread)
WRAP_BLOCK(int32_t, __kmpc_master, block, (const ParspanIdent *ident, int32_t thread), ident,
           thread)
WRAP_BLOCK(int32_t, __kmpc_masked, block,
           (const ParspanIdent *ident, int32_t thread, int32_t filter), ident, thread, filter)
WRAP_BLOCK(void, __kmpc_critical, lock, (const ParspanIdent *ident, int32_t thread, void *name),
           ident, thread, name)
WRAP_BLOCK(void, __kmpc_critical_with_hint, lock,
           (const ParspanIdent *ident, int32_t thread, void *name, uint32_t advice), ident, thread,
           name, advice)

// NOLINTEND(bugprone-reserved-identifier)
