/* Wrappers for gcc's loops and sections. Its plain static loops call nothing, and cannot be seen.
 */
#include "order.h"

#include "wrap/wrap.h"

typedef unsigned long long Ull;

/* In the entry points that take their schedule as a number; bit 31 is a modifier. */
static ParspanSchedule schedule_of(long number) {
  static const ParspanSchedule schedules[] = {PARSPAN_SCHEDULE_RUNTIME, PARSPAN_SCHEDULE_STATIC,
                                              PARSPAN_SCHEDULE_DYNAMIC, PARSPAN_SCHEDULE_GUIDED};
  return schedules[number & 3];
}

/* Takes the runtime's answer, if it was asked, and gives the program its next range. The end of a
 * range is exclusive, and the last one keeps the runtime's own end, which gcc compares. */
static bool hand_over(ParspanLoop *loop, bool fetched, void *start, void *end) {
  uint64_t *first = start;
  uint64_t *limit = end;
  if (fetched) {
    uint64_t count = parspan_loop_steps(loop, *first, *limit);
    loop->kept = (ParspanRange){*first, count ? count : 1};
    loop->kept_end = *limit;
  }
  ParspanRange piece = parspan_loop_next(loop);
  if (fetched && loop->kept.count > 0)
    loop->kept_level = PARSPAN_ASK(omp_get_level, parspan_omp.frame->runtime);
  if (piece.count > 0) {
    *first = piece.first;
    *limit = loop->kept.count > 0 ? loop->kept.first : loop->kept_end;
  }
  return piece.count > 0;
}

/* A child that was forked inside a loop still needs the iterations that its parent had kept. */
static bool hand_over_inherited(const ParspanRuntime *runtime, void *start, void *end) {
  for (ParspanFrame *frame = parspan_omp.inherited; frame; frame = frame->outer) {
    ParspanLoop *loop = &frame->loop;
    if (frame->runtime == runtime && loop->open && loop->kept.count > 0 &&
        loop->kept_level == PARSPAN_ASK(omp_get_level, runtime)) {
      *(uint64_t *)start = loop->kept.first;
      *(uint64_t *)end = loop->kept_end;
      loop->open = false;
      return true;
    }
  }
  return false;
}

/* A range is not cut up if its step is too large for a sign, or if a loop that we cannot tell from
 * this one might begin inside it. */
static ParspanLoop *start_loop(const ParspanRuntime *runtime, bool counts_up,
                               ParspanLoopSpec spec) {
  parspan_loop_start(runtime, spec);
  ParspanLoop *loop = parspan_loop_current(runtime);
  if (!loop)
    return NULL;
  if (counts_up != (spec.step > 0) || __atomic_load_n(&parspan_gnu_has_offloaded, __ATOMIC_RELAXED))
    loop->spec.schedule = PARSPAN_SCHEDULE_GUIDED;
  parspan_loop_pause(loop);
  return loop;
}

#define LOOP_SPEC(how, size, first, stride, is_ordered)                                            \
  ((ParspanLoopSpec){.place = {.call = PARSPAN_CALLER()},                                          \
                     .kind = PARSPAN_SITE_LOOP,                                                    \
                     .schedule = how,                                                              \
                     .chunk = (int64_t)(size),                                                     \
                     .step = (int64_t)(stride),                                                    \
                     .ordered = is_ordered,                                                        \
                     .from = (uint64_t)(first)})

/* `start` is NULL where gcc schedules a static loop itself, and calls only for its reductions. */
#define WRAP_ANY_START(name, prepare, counts_up, spec, parameters, ...)                            \
  PARSPAN_EXPORT bool name parameters {                                                            \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    prepare;                                                                                       \
    ParspanLoop *loop = start ? start_loop(runtime, counts_up, spec) : NULL;                       \
    bool fetched = PARSPAN_REAL(name, runtime)(__VA_ARGS__);                                       \
    return loop ? hand_over(loop, fetched, start, end) : fetched;                                  \
  }

#define WRAP_START(name, schedule, chunk, is_ordered, parameters, ...)                             \
  WRAP_ANY_START(name, , step > 0, LOOP_SPEC(schedule, chunk, from, step, is_ordered), parameters, \
                 from, to, step, __VA_ARGS__)

#define WRAP_ULL_START(name, schedule, chunk, is_ordered, parameters, ...)                         \
  WRAP_ANY_START(name, , up, LOOP_SPEC(schedule, chunk, from, step, is_ordered), parameters, up,   \
                 from, to, step, __VA_ARGS__)

#define WRAP_NEST_START(name, schedule, chunk, parameters, ...)                                    \
  WRAP_ANY_START(name, parspan_gnu_describe_nest(runtime, depth, (const int64_t *)counts), true,   \
                 LOOP_SPEC(schedule, chunk, 0, 1, false), parameters, depth, counts, __VA_ARGS__)

#define WRAP_NEXT(name, Index)                                                                     \
  PARSPAN_EXPORT bool name(Index *start, Index *end) {                                             \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    ParspanLoop *loop = parspan_loop_current(runtime);                                             \
    bool asks = !loop || parspan_loop_pause(loop);                                                 \
    bool fetched = asks && PARSPAN_REAL(name, runtime)(start, end);                                \
    if (!loop)                                                                                     \
      return fetched || hand_over_inherited(runtime, start, end);                                  \
    parspan_gnu_pass_turn(runtime, loop);                                                          \
    return hand_over(loop, fetched, start, end);                                                   \
  }

#define WRAP_CHUNKED(kind, schedule, is_ordered)                                                   \
  WRAP_START(GOMP_loop_##kind##_start, schedule, chunk, is_ordered,                                \
             (long from, long to, long step, long chunk, long *start, long *end), chunk, start,    \
             end)                                                                                  \
  WRAP_ULL_START(GOMP_loop_ull_##kind##_start, schedule, chunk, is_ordered,                        \
                 (bool up, Ull from, Ull to, Ull step, Ull chunk, Ull *start, Ull *end), chunk,    \
                 start, end)                                                                       \
  WRAP_NEXT(GOMP_loop_##kind##_next, long)                                                         \
  WRAP_NEXT(GOMP_loop_ull_##kind##_next, Ull)

#define WRAP_RUNTIME(kind, is_ordered)                                                             \
  WRAP_START(GOMP_loop_##kind##_start, PARSPAN_SCHEDULE_RUNTIME, 0, is_ordered,                    \
             (long from, long to, long step, long *start, long *end), start, end)                  \
  WRAP_ULL_START(GOMP_loop_ull_##kind##_start, PARSPAN_SCHEDULE_RUNTIME, 0, is_ordered,            \
                 (bool up, Ull from, Ull to, Ull step, Ull *start, Ull *end), start, end)          \
  WRAP_NEXT(GOMP_loop_##kind##_next, long)                                                         \
  WRAP_NEXT(GOMP_loop_ull_##kind##_next, Ull)

#define WRAP_NUMBERED(kind, is_ordered)                                                            \
  WRAP_START(GOMP_loop##kind##_start, schedule_of(number), chunk, is_ordered,                      \
             (long from, long to, long step, long number, long chunk, long *start, long *end,      \
              void *reductions, void **memory),                                                    \
             number, chunk, start, end, reductions, memory)                                        \
  WRAP_ULL_START(GOMP_loop_ull##kind##_start, schedule_of(number), chunk, is_ordered,              \
                 (bool up, Ull from, Ull to, Ull step, long number, Ull chunk, Ull *start,         \
                  Ull *end, void *reductions, void **memory),                                      \
                 number, chunk, start, end, reductions, memory)

#define WRAP_DOACROSS_CHUNKED(prefix, Index, kind, schedule)                                       \
  WRAP_NEST_START(prefix##kind##_start, schedule, chunk,                                           \
                  (unsigned depth, Index *counts, Index chunk, Index *start, Index *end), chunk,   \
                  start, end)

#define WRAP_DOACROSS(prefix, Index)                                                               \
  WRAP_DOACROSS_CHUNKED(prefix, Index, _static, PARSPAN_SCHEDULE_STATIC)                           \
  WRAP_DOACROSS_CHUNKED(prefix, Index, _dynamic, PARSPAN_SCHEDULE_DYNAMIC)                         \
  WRAP_DOACROSS_CHUNKED(prefix, Index, _guided, PARSPAN_SCHEDULE_GUIDED)                           \
  WRAP_NEST_START(prefix##_runtime_start, PARSPAN_SCHEDULE_RUNTIME, 0,                             \
                  (unsigned depth, Index *counts, Index *start, Index *end), start, end)           \
  WRAP_NEST_START(prefix##_start, schedule_of(number), chunk,                                      \
                  (unsigned depth, Index *counts, long number, Index chunk, Index *start,          \
                   Index *end, void *reductions, void **memory),                                   \
                  number, chunk, start, end, reductions, memory)

WRAP_CHUNKED(static, PARSPAN_SCHEDULE_STATIC, false)
WRAP_CHUNKED(dynamic, PARSPAN_SCHEDULE_DYNAMIC, false)
WRAP_CHUNKED(guided, PARSPAN_SCHEDULE_GUIDED, false)
WRAP_CHUNKED(nonmonotonic_dynamic, PARSPAN_SCHEDULE_DYNAMIC, false)
WRAP_CHUNKED(nonmonotonic_guided, PARSPAN_SCHEDULE_GUIDED, false)
WRAP_CHUNKED(ordered_static, PARSPAN_SCHEDULE_STATIC, true)
WRAP_CHUNKED(ordered_dynamic, PARSPAN_SCHEDULE_DYNAMIC, true)
WRAP_CHUNKED(ordered_guided, PARSPAN_SCHEDULE_GUIDED, true)
WRAP_RUNTIME(runtime, false)
WRAP_RUNTIME(nonmonotonic_runtime, false)
WRAP_RUNTIME(maybe_nonmonotonic_runtime, false)
WRAP_RUNTIME(ordered_runtime, true)
WRAP_NUMBERED(, false)
WRAP_NUMBERED(_ordered, true)
WRAP_DOACROSS(GOMP_loop_doacross, long)
WRAP_DOACROSS(GOMP_loop_ull_doacross, Ull)

/* A region and its one construct in a single call. Each thread opens it on entering the team. */
#define COMBINED(site_kind, how, size, stride)                                                     \
  (&(ParspanLoopSpec){                                                                             \
      .place = place, .kind = site_kind, .schedule = how, .chunk = size, .step = stride})

#define WRAP_COMBINED(name, spec, parameters, ...)                                                 \
  PARSPAN_WRAP_REGION(name, parspan_gnu_join, spec,                                                \
                      (ParspanGnuBody * body, void *data, unsigned threads,                        \
                       PARSPAN_UNPACK parameters, unsigned flags),                                 \
                      threads, __VA_ARGS__, flags)

/* That, and its form in gcc 4.8 and before. */
#define WRAP_COMBINED_TWICE(name, spec, parameters, ...)                                           \
  WRAP_COMBINED(name, spec, parameters, __VA_ARGS__)                                               \
  PARSPAN_WRAP_REGION(                                                                             \
      name##_start, parspan_gnu_enter_first, spec,                                                 \
      (ParspanGnuBody * body, void *data, unsigned threads, PARSPAN_UNPACK parameters), threads,   \
      __VA_ARGS__)

#define WRAP_PARALLEL_CHUNKED(wrap, kind, schedule)                                                \
  wrap(GOMP_parallel_loop_##kind, COMBINED(PARSPAN_SITE_LOOP, schedule, chunk, step),              \
       (long from, long to, long step, long chunk), from, to, step, chunk)

#define WRAP_PARALLEL_RUNTIME(wrap, kind)                                                          \
  wrap(GOMP_parallel_loop_##kind, COMBINED(PARSPAN_SITE_LOOP, PARSPAN_SCHEDULE_RUNTIME, 0, step),  \
       (long from, long to, long step), from, to, step)

WRAP_PARALLEL_CHUNKED(WRAP_COMBINED_TWICE, dynamic, PARSPAN_SCHEDULE_DYNAMIC)
WRAP_PARALLEL_CHUNKED(WRAP_COMBINED_TWICE, guided, PARSPAN_SCHEDULE_GUIDED)
WRAP_PARALLEL_CHUNKED(WRAP_COMBINED, nonmonotonic_dynamic, PARSPAN_SCHEDULE_DYNAMIC)
WRAP_PARALLEL_CHUNKED(WRAP_COMBINED, nonmonotonic_guided, PARSPAN_SCHEDULE_GUIDED)
WRAP_PARALLEL_RUNTIME(WRAP_COMBINED_TWICE, runtime)
WRAP_PARALLEL_RUNTIME(WRAP_COMBINED, nonmonotonic_runtime)
WRAP_PARALLEL_RUNTIME(WRAP_COMBINED, maybe_nonmonotonic_runtime)
WRAP_COMBINED_TWICE(GOMP_parallel_sections,
                    COMBINED(PARSPAN_SITE_SECTIONS, PARSPAN_SCHEDULE_DYNAMIC, 1, 1),
                    (unsigned count), count)
/* gcc calls this for schedule(auto), with a body that divides the loop itself. */
WRAP_COMBINED_TWICE(GOMP_parallel_loop_static, NULL, (long from, long to, long step, long chunk),
                    from, to, step, chunk)

/* The runtime gives each section's number, and 0 after the last. */
static unsigned hand_over_section(ParspanLoop *loop, unsigned section) {
  if (loop) {
    loop->kept = (ParspanRange){section, section != 0};
    parspan_loop_next(loop);
  }
  return section;
}

#define WRAP_SECTIONS(name, parameters, ...)                                                       \
  PARSPAN_EXPORT unsigned name parameters {                                                        \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    ParspanLoop *loop = start_loop(runtime, false,                                                 \
                                   (ParspanLoopSpec){.place.call = PARSPAN_CALLER(),               \
                                                     .kind = PARSPAN_SITE_SECTIONS,                \
                                                     .schedule = PARSPAN_SCHEDULE_DYNAMIC});       \
    return hand_over_section(loop, PARSPAN_REAL(name, runtime)(__VA_ARGS__));                      \
  }

WRAP_SECTIONS(GOMP_sections_start, (unsigned count), count)
WRAP_SECTIONS(GOMP_sections2_start, (unsigned count, void *reductions, void **memory), count,
              reductions, memory)

PARSPAN_EXPORT unsigned GOMP_sections_next(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  ParspanLoop *loop = parspan_loop_current(runtime);
  if (loop)
    parspan_loop_pause(loop);
  return hand_over_section(loop, PARSPAN_REAL(GOMP_sections_next, runtime)());
}
