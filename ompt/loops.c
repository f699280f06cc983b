#include "loops.h"

/* omp_sched_t, less its monotonic bit. */
enum {
  SCHED_STATIC = 1,
  SCHED_DYNAMIC = 2,
  SCHED_AUTO = 4,
  SCHED_KIND_MASK = 0xffff,
};

typedef void ScheduleQuery(unsigned *kind, int *chunk);

void parspan_loop_resolve(const ParspanRuntime *runtime, ParspanLoopSpec *spec) {
  if (spec->schedule == PARSPAN_SCHEDULE_RUNTIME) {
    unsigned kind;
    int chunk;
    ((ScheduleQuery *)PARSPAN_REAL_ADDRESS(omp_get_schedule, runtime))(&kind, &chunk);
    kind &= SCHED_KIND_MASK;
    if (kind == SCHED_AUTO && parspan_is_libgomp(runtime)) {
      kind = SCHED_STATIC;
      chunk = 0;
    }
    spec->chunk = chunk;
    spec->schedule = kind == SCHED_STATIC    ? PARSPAN_SCHEDULE_STATIC
                     : kind == SCHED_DYNAMIC ? PARSPAN_SCHEDULE_DYNAMIC
                                             : PARSPAN_SCHEDULE_GUIDED;
  }
  if (spec->chunk < 1)
    spec->chunk = spec->schedule != PARSPAN_SCHEDULE_STATIC;
  if (spec->step == 0)
    spec->step = 1;
}

void parspan_loop_open(const ParspanLoopSpec *spec) {
  ParspanThread *thread = parspan_omp_team_recorder();
  if (!thread)
    return;
  parspan_omp.frame->loop = (ParspanLoop){.open = true, .spec = *spec};
  parspan_construct_begin(thread, parspan_site(spec->kind, &spec->place));
}

void parspan_loop_start(const ParspanRuntime *runtime, ParspanLoopSpec spec) {
  if (parspan_omp_team_recorder() && parspan_omp.frame->runtime == runtime) {
    parspan_loop_resolve(runtime, &spec);
    parspan_loop_open(&spec);
  }
}

/* Kept iterations must reach the program even if the recording has ended meanwhile. */
ParspanLoop *parspan_loop_current(const ParspanRuntime *runtime) {
  ParspanFrame *frame = parspan_omp.frame;
  return frame && frame->runtime == runtime && frame->loop.open ? &frame->loop : NULL;
}

bool parspan_loop_pause(const ParspanLoop *loop) {
  /* In an ordered loop, asking for more first waits for this piece's turn to have come. */
  if (parspan_thread)
    parspan_emit(parspan_thread, loop->spec.ordered ? PARSPAN_EVENT_WAIT : PARSPAN_EVENT_MANAGE);
  return loop->kept.count == 0;
}

uint64_t parspan_loop_steps(const ParspanLoop *loop, uint64_t first, uint64_t end) {
  uint64_t step = (uint64_t)loop->spec.step;
  return loop->spec.step > 0 ? parspan_divide_up(end - first, step)
                             : parspan_divide_up(first - end, 0 - step);
}

ParspanRange parspan_loop_next(ParspanLoop *loop) {
  const ParspanLoopSpec *spec = &loop->spec;
  uint64_t chunk = (uint64_t)spec->chunk;
  ParspanRange piece = loop->kept;
  if (spec->schedule != PARSPAN_SCHEDULE_GUIDED && chunk && piece.count > chunk)
    piece.count = chunk;
  loop->kept.first += piece.count * (uint64_t)spec->step;
  loop->kept.count -= piece.count;
  loop->open = piece.count > 0;
  loop->piece = piece;
  loop->has_turn = false;
  loop->iterations += piece.count;

  ParspanThread *thread = parspan_thread;
  if (thread && !loop->open && spec->kind == PARSPAN_SITE_LOOP)
    parspan_emit1_promptly(thread, PARSPAN_EVENT_ITERATIONS, loop->iterations);
  if (thread && !loop->open)
    parspan_emit(thread, PARSPAN_EVENT_END_CONSTRUCT);
  else if (thread && chunk)
    parspan_emit1(thread, PARSPAN_EVENT_PIECE, parspan_divide_up(piece.count, chunk));
  else if (thread)
    parspan_emit1(thread, PARSPAN_EVENT_SHARE, piece.count);
  return piece;
}
