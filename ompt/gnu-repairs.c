/* We move gcc's programs onto libomp, so we answer for what it does differently from libgomp. */
#include "gnu.h"
#include "llvm.h"

#include <stdlib.h>

typedef int32_t ThreadNumber(const ParspanIdent *ident);
typedef void DispatchInit(const ParspanIdent *ident, int32_t thread, int32_t schedule,
                          uint64_t lower, uint64_t upper, int64_t step, int64_t chunk);
typedef bool FetchRange(void *start, void *end);
typedef void *CopyStart(void);
typedef void CopyEnd(void *data);

static ThreadNumber *thread_number_in(const ParspanRuntime *runtime) {
  return (ThreadNumber *)PARSPAN_REAL_ADDRESS(__kmpc_global_thread_num, runtime);
}

bool parspan_gnu_is_emulated(const ParspanRuntime *runtime) {
  return thread_number_in(runtime) != NULL;
}

/* One thread makes the block for all. Its previous one is out of use once they have all met. */
static void *broadcast_block(const ParspanRuntime *runtime, ParspanFrame *frame, size_t size) {
  static char no_memory;
  void *block = ((CopyStart *)PARSPAN_REAL_ADDRESS(GOMP_single_copy_start, runtime))();
  if (block)
    return block == &no_memory ? NULL : block;
  block = calloc(1, size);
  ((CopyEnd *)PARSPAN_REAL_ADDRESS(GOMP_single_copy_end, runtime))(block ? block : &no_memory);
  if (frame) { /* an unrecorded thread has nowhere to keep the block, and never frees it */
    free(frame->team_memory);
    frame->team_memory = block;
  }
  return block;
}

/* For scan and lastprivate(conditional). `*memory` holds a size, and gets that much, zeroed. */
void **parspan_gnu_share(const ParspanRuntime *runtime, void **memory) {
  if (!memory || !parspan_gnu_is_emulated(runtime))
    return memory;
  ParspanFrame *frame = runtime->observed ? parspan_omp.frame : NULL;
  if (frame)
    frame->shares_memory = true;
  void *block = broadcast_block(runtime, frame, (uintptr_t)*memory);
  if (frame)
    frame->shares_memory = false;
  if (!block)
    return memory;
  *memory = block;
  return NULL;
}

static int32_t schedule_number(const ParspanLoopSpec *spec) {
  static const int32_t numbers[] = {[PARSPAN_SCHEDULE_STATIC] = PARSPAN_LLVM_STATIC_CHUNKED,
                                    [PARSPAN_SCHEDULE_DYNAMIC] = PARSPAN_LLVM_DYNAMIC,
                                    [PARSPAN_SCHEDULE_GUIDED] = PARSPAN_LLVM_GUIDED,
                                    [PARSPAN_SCHEDULE_RUNTIME] = PARSPAN_LLVM_RUNTIME};
  bool in_blocks = spec->schedule == PARSPAN_SCHEDULE_STATIC && spec->chunk < 1;
  return (in_blocks ? PARSPAN_LLVM_STATIC : numbers[spec->schedule]) +
         (spec->ordered ? PARSPAN_LLVM_ORDERED : 0);
}

/* Only the start is wrong: libomp's functions for the next range follow a negative step. */
bool parspan_gnu_start_downwards(const ParspanRuntime *runtime, const ParspanLoopSpec *spec,
                                 uint64_t from, uint64_t to, void *start, void *end) {
  static const ParspanIdent nowhere = {.source = ";unknown;unknown;0;0;;"};
  if (from <= to)
    return false;
  DispatchInit *init = (DispatchInit *)PARSPAN_REAL_ADDRESS(__kmpc_dispatch_init_8u, runtime);
  FetchRange *fetch = (FetchRange *)PARSPAN_REAL_ADDRESS(GOMP_loop_ull_dynamic_next, runtime);
  init(&nowhere, thread_number_in(runtime)(&nowhere), schedule_number(spec), from, to + 1,
       spec->step, spec->chunk);
  return fetch(start, end);
}
