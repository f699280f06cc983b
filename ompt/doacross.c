/* Doacross loops. OMPT shows neither where a wait starts nor anything in a team of one. */
#include "loops.h"

#include <string.h>

void parspan_doacross_init(size_t count, const ParspanDimension *dimensions) {
  ParspanFrame *frame = parspan_omp.frame;
  if (!frame)
    return;
  frame->n_dimensions = count <= PARSPAN_MAX_DOACROSS_DEPTH ? count : 0;
  memcpy(frame->dimensions, dimensions, frame->n_dimensions * sizeof *dimensions);
  if (!frame->n_dimensions)
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "a doacross nest of more than 8 loops");
}

/* Numbers an iteration. One that is outside the loop nest is never waited for. */
static bool find_key(const int64_t *iteration, uint64_t *key) {
  const ParspanFrame *frame = parspan_omp.frame;
  *key = 0;
  for (size_t i = 0; i < frame->n_dimensions; i++) {
    const ParspanDimension *loop = &frame->dimensions[i];
    int64_t step = loop->step ? loop->step : 1;
    int64_t last = (loop->upper - loop->lower) / step;
    int64_t index = (iteration[i] - loop->lower) / step;
    if (index < 0 || index > last)
      return false;
    *key = *key * (uint64_t)(last + 1) + (uint64_t)index;
  }
  return frame->n_dimensions > 0;
}

void parspan_doacross_begin_wait(void) {
  ParspanThread *thread = parspan_omp_team_recorder();
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_WAIT);
}

void parspan_doacross_end_wait(const int64_t *iteration) {
  ParspanThread *thread = parspan_omp_team_recorder();
  uint64_t key;
  if (thread && find_key(iteration, &key))
    parspan_emit1(thread, PARSPAN_EVENT_AWAIT, key);
  else if (thread)
    parspan_emit(thread, PARSPAN_EVENT_RESUME);
}

void parspan_doacross_post(const int64_t *iteration) {
  ParspanThread *thread = parspan_omp_team_recorder();
  uint64_t key;
  if (thread && find_key(iteration, &key))
    parspan_emit1(thread, PARSPAN_EVENT_POST, key);
}
