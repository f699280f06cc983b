/* The library's allocator shows which tasks are new and how large, and when a partitioner is
 * being built. */
#include "state.h"

#include <string.h>

/* Tasks are aligned to this, so their members end somewhere in their last line. */
#define TASK_ALIGNMENT 64U
/* A task group's task has its pool by its twelfth word, or else last. */
#define HEAD_SIZE 128U

/* For more than one line, gcc would use a string instruction, which is slow to start. */
static void clear_line(void *task, size_t from) {
  memset((char *)task + from, 0, TASK_ALIGNMENT);
}

/* Clearing the padding lets us find the last member, whatever was in the memory before. */
PARSPAN_TBB_WRAPPER(TBB_ALLOCATE, void *, tbb_allocate, (void **pool, size_t size)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(PARSPAN_CALLER());
  void *object = PARSPAN_TBB_REAL(TBB_ALLOCATE, tbb_allocate, runtime)(pool, size);
  parspan_tbb.outside = (ParspanAllocation){.object = object, .size = size, .pool = *pool};
  parspan_tbb.divided_among = 0;
  if (PARSPAN_LIKELY(size >= HEAD_SIZE && size % TASK_ALIGNMENT == 0)) {
    clear_line(object, 0);
    clear_line(object, HEAD_SIZE - TASK_ALIGNMENT);
    if (PARSPAN_UNLIKELY(size > HEAD_SIZE))
      clear_line(object, size - TASK_ALIGNMENT);
  } else {
    parspan_tbb.outside.object = NULL;
  }
  return object;
}

PARSPAN_TBB_WRAPPER(TBB_ALLOCATE_IN_TASK, void *, tbb_allocate_in_task,
                    (void **pool, size_t size, const TbbExecution *execution)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(PARSPAN_CALLER());
  void *object =
      PARSPAN_TBB_REAL(TBB_ALLOCATE_IN_TASK, tbb_allocate_in_task, runtime)(pool, size, execution);
  parspan_tbb.inside[1] = parspan_tbb.inside[0];
  parspan_tbb.inside[0] = (ParspanAllocation){.object = object, .size = size, .pool = *pool};
  return object;
}

static bool holds_pool(const ParspanAllocation *allocation, size_t from, size_t size) {
  const void *const *words = (const void *const *)((const char *)allocation->object + from);
  for (size_t i = 0; i < size / sizeof *words; i++)
    if (words[i] == allocation->pool)
      return true;
  return false;
}

/* An algorithm's first task builds its partitioner before it stores its pool. An affinity
 * partitioner asks once more, between that and its submission, and must get the same answer. */
static bool partitioner_is_asking(void) {
  const ParspanAllocation *task = &parspan_tbb.outside;
  return task->object && (parspan_tbb.divided_among ||
                          !(holds_pool(task, 0, HEAD_SIZE) ||
                            holds_pool(task, task->size - TASK_ALIGNMENT, TASK_ALIGNMENT)));
}

/* A deterministic reduction promises the same result, which other pieces would change. Without
 * RTTI, any task may be one. */
static bool may_repartition(const TbbTask *task) {
  return parspan_tbb_settings()->split_reductions ||
         (task->methods && tbb_table_head(task->methods)->type &&
          !parspan_object_is_named(task, "start_deterministic_reduce"));
}

/* Only partitioners are told of more threads: a program that starts one task for each thread and
 * has them meet would never end. */
PARSPAN_TBB_WRAPPER(TBB_MAX_CONCURRENCY, int, tbb_max_concurrency, (const void *arena)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(PARSPAN_CALLER());
  int threads = PARSPAN_TBB_REAL(TBB_MAX_CONCURRENCY, tbb_max_concurrency, runtime)(arena);
  if (arena || !partitioner_is_asking() || !parspan_tbb_recorder(runtime))
    return threads;
  int modelled = (int)parspan_tbb_settings()->threads;
  /* In an arena that the program has made smaller than the machine, its choice stands. */
  if (parspan_tbb.divided_among)
    threads = (int)parspan_tbb.divided_among;
  else if (modelled > parspan_tbb_settings()->cpus && threads >= parspan_tbb_settings()->cpus &&
           may_repartition(parspan_tbb.outside.object))
    threads = modelled;
  parspan_tbb.divided_among = (uint32_t)threads;
  return threads;
}
