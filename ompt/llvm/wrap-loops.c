/* Wrappers for clang's loops. */
#include "llvm.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are the runtime's

static ParspanLoopSpec describe(const ParspanLlvmCall *call, int32_t schedule, int64_t step,
                                int64_t chunk) {
  ParspanLoopSpec spec = {.place = call->place,
                          .kind = PARSPAN_SITE_LOOP,
                          .schedule = PARSPAN_SCHEDULE_GUIDED,
                          .chunk = chunk,
                          .step = step};
  switch (PARSPAN_LLVM_FIRST + (schedule & PARSPAN_LLVM_KIND_BITS)) {
  case PARSPAN_LLVM_STATIC:
    spec.chunk = 0;
    spec.schedule = PARSPAN_SCHEDULE_STATIC;
    break;
  case PARSPAN_LLVM_STATIC_CHUNKED:
    spec.schedule = PARSPAN_SCHEDULE_STATIC;
    break;
  case PARSPAN_LLVM_DYNAMIC:
  case PARSPAN_LLVM_STATIC_STEAL:
    spec.schedule = PARSPAN_SCHEDULE_DYNAMIC;
    break;
  case PARSPAN_LLVM_RUNTIME:
  case PARSPAN_LLVM_RUNTIME_SIMD:
    spec.schedule = PARSPAN_SCHEDULE_RUNTIME;
    break;
  default:
    break;
  }
  return spec;
}

/* Bounds are inclusive. The flag for lastprivate goes only with the loop's very last piece. */
#define WRAP_LOOPS(suffix, Index, Step)                                                            \
  PARSPAN_EXPORT void __kmpc_for_static_init_##suffix(                                             \
      const ParspanIdent *ident, int32_t thread, int32_t schedule, int32_t *last, Index *lower,    \
      Index *upper, Step *stride, Step step, Step chunk) {                                         \
    ParspanLlvmCall call = PARSPAN_LLVM_CALL(ident);                                               \
    __auto_type real = PARSPAN_REAL(__kmpc_for_static_init_##suffix, call.runtime);                \
    parspan_omp.hints.loop = describe(&call, schedule, step, chunk);                               \
    real(ident, thread, schedule, last, lower, upper, stride, step, chunk);                        \
    parspan_omp.hints.loop.kind = PARSPAN_SITE_UNKNOWN;                                            \
  }                                                                                                \
                                                                                                   \
  PARSPAN_EXPORT void __kmpc_dispatch_init_##suffix(const ParspanIdent *ident, int32_t thread,     \
                                                    int32_t schedule, Index lower, Index upper,    \
                                                    Step step, Step chunk) {                       \
    ParspanLlvmCall call = PARSPAN_LLVM_CALL(ident);                                               \
    __auto_type real = PARSPAN_REAL(__kmpc_dispatch_init_##suffix, call.runtime);                  \
    if (call.by_program)                                                                           \
      parspan_loop_start(call.runtime, describe(&call, schedule, step, chunk));                    \
    real(ident, thread, schedule, lower, upper, step, chunk);                                      \
  }                                                                                                \
                                                                                                   \
  PARSPAN_EXPORT int __kmpc_dispatch_next_##suffix(const ParspanIdent *ident, int32_t thread,      \
                                                   int32_t *last, Index *lower, Index *upper,      \
                                                   Step *step) {                                   \
    ParspanLlvmCall call = PARSPAN_LLVM_CALL(ident);                                               \
    __auto_type real = PARSPAN_REAL(__kmpc_dispatch_next_##suffix, call.runtime);                  \
    ParspanLoop *loop = call.by_program ? parspan_loop_current(call.runtime) : NULL;               \
    if (!loop)                                                                                     \
      return real(ident, thread, last, lower, upper, step);                                        \
    if (parspan_loop_pause(loop) && real(ident, thread, last, lower, upper, step)) {               \
      uint64_t first = (uint64_t)*lower;                                                           \
      loop->kept = (ParspanRange){first, parspan_loop_steps(loop, first, (uint64_t)*upper) + 1};   \
      loop->kept_has_last = last && *last;                                                         \
    }                                                                                              \
    ParspanRange piece = parspan_loop_next(loop);                                                  \
    if (piece.count == 0)                                                                          \
      return 0;                                                                                    \
    *lower = (Index)piece.first;                                                                   \
    *upper = (Index)(piece.first + (piece.count - 1) * (uint64_t)loop->spec.step);                 \
    if (last && loop->kept_has_last)                                                               \
      *last = loop->kept.count == 0;                                                               \
    return 1;                                                                                      \
  }                                                                                                \
                                                                                                   \
  /* An iteration that skipped its ordered block waits for its turn here. */                       \
  PARSPAN_EXPORT void __kmpc_dispatch_fini_##suffix(const ParspanIdent *ident, int32_t thread) {   \
    ParspanLlvmCall call = PARSPAN_LLVM_CALL(ident);                                               \
    ParspanThread *recorder = call.by_program ? parspan_omp_team_recorder() : NULL;                \
    if (recorder)                                                                                  \
      parspan_emit(recorder, PARSPAN_EVENT_WAIT);                                                  \
    PARSPAN_REAL(__kmpc_dispatch_fini_##suffix, call.runtime)(ident, thread);                      \
    if (recorder)                                                                                  \
      parspan_emit(recorder, PARSPAN_EVENT_RESUME);                                                \
  }

WRAP_LOOPS(4, int32_t, int32_t)
WRAP_LOOPS(4u, uint32_t, int32_t)
WRAP_LOOPS(8, int64_t, int64_t)
WRAP_LOOPS(8u, uint64_t, int64_t)

/* libomp serves gcc's doacross loops through these three as well. */
PARSPAN_EXPORT void __kmpc_doacross_init(const ParspanIdent *ident, int32_t thread, int32_t count,
                                         const ParspanDimension *dimensions) {
  __auto_type real = PARSPAN_REAL(__kmpc_doacross_init, PARSPAN_LLVM_CALL(ident).runtime);
  parspan_doacross_init((size_t)count, dimensions);
  real(ident, thread, count, dimensions);
}

PARSPAN_EXPORT void __kmpc_doacross_wait(const ParspanIdent *ident, int32_t thread,
                                         const int64_t *iteration) {
  parspan_doacross_begin_wait();
  PARSPAN_REAL(__kmpc_doacross_wait, PARSPAN_LLVM_CALL(ident).runtime)(ident, thread, iteration);
  parspan_doacross_end_wait(iteration);
}

PARSPAN_EXPORT void __kmpc_doacross_post(const ParspanIdent *ident, int32_t thread,
                                         const int64_t *iteration) {
  parspan_doacross_post(iteration);
  PARSPAN_REAL(__kmpc_doacross_post, PARSPAN_LLVM_CALL(ident).runtime)(ident, thread, iteration);
}

// NOLINTEND(bugprone-reserved-identifier)
