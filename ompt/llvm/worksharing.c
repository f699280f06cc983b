/* Worksharing as OMPT reports it: single, masked, taskloop, and the loops that need no wrapper
 * to cut them up or that ran without one. */
#include "callbacks.h"

/* OpenMP 5.2, which older headers lack. */
enum {
  WORK_LOOP_STATIC = 10,
  WORK_LOOP_DYNAMIC = 11,
  WORK_LOOP_GUIDED = 12,
  WORK_LOOP_OTHER = 13,
  DISPATCH_LOOP_CHUNK = 3,
};

#define TASKLOOP_TASKS_PER_THREAD UINT64_C(10)

static bool reports_chunks;

/* Static chunks go round the team in order. */
static uint64_t static_share(uint64_t trips, int64_t chunk) {
  const ParspanFrame *frame = parspan_omp.frame;
  uint64_t chunks = parspan_divide_up(trips, chunk > 1 ? (uint64_t)chunk : 1);
  return chunks / frame->size + (frame->index < chunks % frame->size);
}

static void begin_loop(ParspanThread *thread, int type, uint64_t trips, const void *address) {
  ParspanFrame *frame = parspan_omp.frame;
  ParspanLoopSpec *hint = &parspan_omp.hints.loop;
  bool is_static = hint->kind || type == WORK_LOOP_STATIC;
  if (!hint->kind)
    *hint = (ParspanLoopSpec){0};
  ParspanSiteKind kind = type == ompt_work_sections ? PARSPAN_SITE_SECTIONS : PARSPAN_SITE_LOOP;
  parspan_construct_begin(thread, parspan_omp_take_site(kind, &hint->place, address));
  hint->kind = PARSPAN_SITE_UNKNOWN;
  if (kind == PARSPAN_SITE_LOOP && type != ompt_work_distribute && frame->index == 0)
    parspan_emit1_promptly(thread, PARSPAN_EVENT_ITERATIONS, trips);

  frame->awaits_chunks = type == WORK_LOOP_DYNAMIC && reports_chunks && frame->size > 1;
  if (frame->awaits_chunks)
    return;
  uint64_t parts = static_share(trips, hint->chunk);
  if (parts == 0 && is_static && type != ompt_work_distribute)
    return;
  /* Sections differ too much for their mean to stand for the longest. */
  if (type == ompt_work_distribute || (kind == PARSPAN_SITE_SECTIONS ? parts > 1 : !is_static))
    parts = 0;
  parspan_emit1(thread, PARSPAN_EVENT_SHARE, parts);
}

static void begin_taskloop(ParspanThread *thread, uint64_t trips, const void *address) {
  ParspanHints *hints = &parspan_omp.hints;
  uint64_t parts = hints->has_taskloop;
  if (hints->has_taskloop && !hints->taskloop_is_sized)
    parts = parspan_divide_up(trips, TASKLOOP_TASKS_PER_THREAD * parspan_omp.frame->size);
  bool serial = hints->has_taskloop && hints->taskloop_is_serial;
  hints->has_taskloop = false;
  parspan_emit2(thread, PARSPAN_EVENT_BATCH,
                parspan_omp_take_site(PARSPAN_SITE_TASKLOOP, &hints->task, address),
                2 * parts + serial);
}

static void begin_single(ParspanThread *thread, bool executes, const void *address) {
  parspan_construct_begin(
      thread, parspan_omp_take_site(PARSPAN_SITE_SINGLE, &parspan_omp.hints.block, address));
  if (executes)
    parspan_emit1(thread, PARSPAN_EVENT_PIECE, 1);
}

static void begin_construct(ParspanThread *thread, int type, uint64_t count, const void *address) {
  switch (type) {
  case ompt_work_single_executor: /* gcc sends no end: the next construct or barrier is its end */
  case ompt_work_single_other:
    begin_single(thread, type == ompt_work_single_executor, address);
    break;
  case ompt_work_loop:
  case ompt_work_sections:
  case ompt_work_workshare:
  case ompt_work_distribute:
  case WORK_LOOP_STATIC:
  case WORK_LOOP_DYNAMIC:
  case WORK_LOOP_GUIDED:
  case WORK_LOOP_OTHER:
    begin_loop(thread, type, count, address);
    break;
  default:
    parspan_omp_notice_unknown("worksharing kind", (unsigned)type);
  }
}

static void on_work(ompt_work_t type, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *task, uint64_t count, const void *address) {
  ParspanThread *thread = parspan_omp_recorder();
  ParspanFrame *frame = parspan_omp.frame;
  if (!thread || type == ompt_work_scope)
    return;
  if (type == ompt_work_taskloop && endpoint == ompt_scope_begin) {
    begin_taskloop(thread, count, address);
  } else if (type == ompt_work_taskloop) {
    parspan_emit(thread, PARSPAN_EVENT_END_BATCH);
  } else if (frame->serial || !parspan_frame_is_libomps(frame)) {
    parspan_omp.hints.loop.kind = PARSPAN_SITE_UNKNOWN;
    parspan_omp.hints.block.call = NULL;
  } else if (frame->loop.open) {
    return;
  } else if (endpoint == ompt_scope_begin) {
    begin_construct(thread, type, count, address);
  } else {
    frame->awaits_chunks = false;
    parspan_emit(thread, PARSPAN_EVENT_END_CONSTRUCT);
  }
}

static void on_dispatch(ompt_data_t *parallel, ompt_data_t *task, ompt_dispatch_t kind,
                        ompt_data_t instance) {
  ParspanThread *thread = parspan_omp_team_recorder();
  if (thread && (int)kind == DISPATCH_LOOP_CHUNK && parspan_omp.frame->awaits_chunks)
    parspan_emit1(thread, PARSPAN_EVENT_PIECE, 1);
}

static void on_masked(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task,
                      const void *address) {
  ParspanThread *thread = parspan_libomp_team_recorder();
  if (thread && endpoint == ompt_scope_begin)
    parspan_emit1(thread, PARSPAN_EVENT_SOLO,
                  parspan_omp_take_site(PARSPAN_SITE_MASKED, &parspan_omp.hints.block, address));
  else if (thread)
    parspan_emit(thread, PARSPAN_EVENT_END_CONSTRUCT);
}

void parspan_worksharing_register(ompt_set_callback_t set) {
  if (!PARSPAN_REGISTER(set, ompt_callback_work, ompt_callback_work_t, on_work))
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "worksharing, which this runtime does not report");
  PARSPAN_REGISTER(set, ompt_callback_masked, ompt_callback_masked_t, on_masked);
  reports_chunks =
      PARSPAN_REGISTER(set, ompt_callback_dispatch, ompt_callback_dispatch_t, on_dispatch);
}
