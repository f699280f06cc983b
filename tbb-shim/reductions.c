/* The joins of a reduction. Each split of its range makes a node, and whichever half ends last
 * combines the two there and frees it. That task must follow the other half, which no wait shows.
 */
#include "state.h"

#include <stdlib.h>

/* Every task calls the two entry points below, but only some loops' need watching. Until the
 * first of those, each of these is the global scope's function, or NULL if that is not known yet.
 */
static void *direct_ask;
static void *direct_free;
#define WATCHED ((void *)1)

void parspan_split_leave(ParspanThread *thread, const ParspanTbbFrame *frame) {
  if (!frame->has_joined) /* or else the join threw, and the node is still its own */
    parspan_emit1(thread, PARSPAN_EVENT_SIGNAL, frame->split_key);
}

static bool is_reduction_node(const ParspanAllocation *allocation) {
  const TbbTreeNode *node = allocation->object;
  return node && allocation->size > sizeof *node && node->count == 2 &&
         node->pool == allocation->pool;
}

static void watch(void **direct) {
  if (__atomic_load_n(direct, __ATOMIC_RELAXED) != WATCHED)
    __atomic_store_n(direct, WATCHED, __ATOMIC_RELAXED);
}

void parspan_watch_cancellation(void) {
  watch(&direct_ask);
}

static void *offer(void **direct, const ParspanRuntime *runtime, void *real) {
  if (!__atomic_load_n(direct, __ATOMIC_RELAXED) && runtime == parspan_tbb_global_runtime())
    __atomic_compare_exchange_n(direct, &(void *){NULL}, real, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
  return real;
}

/* The deterministic kind makes its node first, and always gives the right half a body of its own.
 * The other does so only if the left half is still running when the right one starts. */
bool parspan_split_note(ParspanThread *thread, TbbTask *right) {
  bool is_deterministic = right == parspan_tbb.inside[0].object;
  const ParspanAllocation *node = &parspan_tbb.inside[is_deterministic];
  if (!is_reduction_node(node))
    return false;
  PARSPAN_VISIT();
  ParspanTbbFrame *frame = parspan_tbb.frame;
  ParspanSplit *split = malloc(sizeof *split);
  if (!split)
    return false;
  bool forced = !is_deterministic && parspan_tbb_settings()->split_reductions;
  if (!frame->split && !is_deterministic && !forced)
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_LAZY_REDUCTION, 0);
  *split = (ParspanSplit){
      .above = frame->split, .node = node->object, .key = parspan_tbb_new_key(thread)};
  right->our_split = split;
  watch(&direct_ask);
  watch(&direct_free);
  parspan_split_enter(frame, split);
  return forced;
}

static void join(ParspanTbbFrame *frame) {
  if (frame->is_in_range && parspan_thread)
    parspan_range_leave(parspan_thread, frame, parspan_arch_ticks());
  if (!frame->has_joined && parspan_thread)
    parspan_emit1(parspan_thread, PARSPAN_EVENT_RECEIVE, frame->split_key);
  frame->has_joined = true;
}

static inline bool is_in_reduction(void) {
  return parspan_tbb.frame && parspan_tbb.frame->split;
}

static bool ask_anyhow(TbbContext *context, const void *caller);
static void free_anyhow(void *pool, void *object, size_t size, const TbbExecution *execution,
                        const void *caller);

PARSPAN_TBB_WRAPPER(TBB_IS_CANCELLED, bool, tbb_is_cancelled, (TbbContext * context)) {
  __typeof__(tbb_is_cancelled) *real = __atomic_load_n(&direct_ask, __ATOMIC_RELAXED);
  if (PARSPAN_UNLIKELY((uintptr_t)real <= (uintptr_t)WATCHED))
    return ask_anyhow(context, PARSPAN_CALLER());
  return real(context);
}

PARSPAN_TBB_WRAPPER(TBB_FREE_IN_TASK, void, tbb_free_in_task,
                    (void *pool, void *object, size_t size, const TbbExecution *execution)) {
  __typeof__(tbb_free_in_task) *real = __atomic_load_n(&direct_free, __ATOMIC_RELAXED);
  if (PARSPAN_UNLIKELY((uintptr_t)real <= (uintptr_t)WATCHED))
    free_anyhow(pool, object, size, execution, PARSPAN_CALLER());
  else
    real(pool, object, size, execution);
}

/* A node asks this just before it combines, and only then is its count zero. A task that has
 * counted its node down and was not the last calls nothing more. */
PARSPAN_OTHER_CASES static bool ask_anyhow(TbbContext *context, const void *caller) {
  ParspanRuntime *runtime = parspan_tbb_runtime(caller);
  ParspanTbbFrame *frame = parspan_tbb.frame;
  if (is_in_reduction() && __atomic_load_n(&frame->split_node->count, __ATOMIC_RELAXED) == 0)
    join(frame);
  __typeof__(tbb_is_cancelled) *real =
      offer(&direct_ask, runtime, PARSPAN_REAL_NAMED(TBB_IS_CANCELLED, runtime));
  if (!parspan_range_is_open(frame) || context != frame->context || !parspan_thread)
    return real(context);
  bool is_cancelled = real(context);
  parspan_range_end_call(parspan_thread, frame, is_cancelled);
  return is_cancelled;
}

PARSPAN_OTHER_CASES static void free_anyhow(void *pool, void *object, size_t size,
                                            const TbbExecution *execution, const void *caller) {
  ParspanRuntime *runtime = parspan_tbb_runtime(caller);
  ParspanTbbFrame *frame = parspan_tbb.frame;
  if (is_in_reduction() && object == frame->split_node) {
    ParspanSplit *split = frame->split;
    join(frame);
    parspan_split_enter(frame, split->above);
    free(split);
  }
  __typeof__(tbb_free_in_task) *real =
      offer(&direct_free, runtime, PARSPAN_REAL_NAMED(TBB_FREE_IN_TASK, runtime));
  real(pool, object, size, execution);
}
