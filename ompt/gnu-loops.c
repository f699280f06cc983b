/* Wrappers for gcc's loops and sections. Its plain static loops call nothing, and cannot be seen.
 */
#include "gnu.h"

#include <stdarg.h>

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
    loop->kept = (ParspanRange){*first, parspan_loop_steps(loop, *first, *limit)};
    loop->kept_end = *limit;
  }
  ParspanRange piece = parspan_loop_next(loop);
  if (piece.count > 0) {
    *first = piece.first;
    *limit = loop->kept.count > 0 ? loop->kept.first : loop->kept_end;
  }
  return piece.count > 0;
}

static ParspanLoop *start_loop(const ParspanRuntime *runtime, ParspanLoopSpec spec) {
  parspan_loop_start(runtime, spec);
  ParspanLoop *loop = parspan_loop_current(runtime);
  if (loop)
    parspan_loop_pause(loop);
  return loop;
}

/* `start` is NULL where gcc schedules a static loop itself, and calls only for its reductions. */
#define WRAP_START_WITH(name, schedule, chunk, step, is_ordered, parameters, fetch)                \
  PARSPAN_EXPORT bool name parameters {                                                            \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    ParspanLoopSpec spec = {{.call = PARSPAN_CALLER()}, PARSPAN_SITE_LOOP, schedule,               \
                            (int64_t)(chunk),           (int64_t)(step),   is_ordered};            \
    __auto_type real = PARSPAN_REAL(name, runtime);                                                \
    ParspanLoop *loop = start ? start_loop(runtime, spec) : NULL;                                  \
    bool fetched = fetch;                                                                          \
    return loop ? hand_over(loop, fetched, start, end) : fetched;                                  \
  }

#define WRAP_START(name, schedule, chunk, step, is_ordered, parameters, ...)                       \
  WRAP_START_WITH(name, schedule, chunk, step, is_ordered, parameters, real(__VA_ARGS__))

/* libomp skips an unsigned loop that counts down, so it is told of an empty one instead. */
#define WRAP_ULL_START(name, schedule, chunk, is_ordered, parameters, ...)                         \
  WRAP_START_WITH(name, schedule, chunk, step, is_ordered, parameters,                             \
                  up || !start || !parspan_gnu_is_emulated(runtime)                                \
                      ? real(up, from, to, step, __VA_ARGS__)                                      \
                      : real(up, from, from, step, __VA_ARGS__) ||                                 \
                            parspan_gnu_start_downwards(runtime, &spec, from, to, start, end))

#define WRAP_NEXT(name, Index)                                                                     \
  PARSPAN_EXPORT bool name(Index *start, Index *end) {                                             \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    ParspanLoop *loop = parspan_loop_current(runtime);                                             \
    bool asks = !loop || parspan_loop_pause(loop);                                                 \
    bool fetched = asks && PARSPAN_REAL(name, runtime)(start, end);                                \
    return loop ? hand_over(loop, fetched, start, end) : fetched;                                  \
  }

#define WRAP_CHUNKED(kind, schedule, is_ordered)                                                   \
  WRAP_START(GOMP_loop_##kind##_start, schedule, chunk, step, is_ordered,                          \
             (long from, long to, long step, long chunk, long *start, long *end), from, to, step,  \
             chunk, start, end)                                                                    \
  WRAP_ULL_START(GOMP_loop_ull_##kind##_start, schedule, chunk, is_ordered,                        \
                 (bool up, Ull from, Ull to, Ull step, Ull chunk, Ull *start, Ull *end), chunk,    \
                 start, end)                                                                       \
  WRAP_NEXT(GOMP_loop_##kind##_next, long)                                                         \
  WRAP_NEXT(GOMP_loop_ull_##kind##_next, Ull)

#define WRAP_RUNTIME(kind, is_ordered)                                                             \
  WRAP_START(GOMP_loop_##kind##_start, PARSPAN_SCHEDULE_RUNTIME, 0, step, is_ordered,              \
             (long from, long to, long step, long *start, long *end), from, to, step, start, end)  \
  WRAP_ULL_START(GOMP_loop_ull_##kind##_start, PARSPAN_SCHEDULE_RUNTIME, 0, is_ordered,            \
                 (bool up, Ull from, Ull to, Ull step, Ull *start, Ull *end), start, end)          \
  WRAP_NEXT(GOMP_loop_##kind##_next, long)                                                         \
  WRAP_NEXT(GOMP_loop_ull_##kind##_next, Ull)

#define WRAP_NUMBERED(kind, is_ordered)                                                            \
  WRAP_START(GOMP_loop##kind##_start, schedule_of(number), chunk, step, is_ordered,                \
             (long from, long to, long step, long number, long chunk, long *start, long *end,      \
              void *reductions, void **memory),                                                    \
             from, to, step, number, chunk, start, end, reductions,                                \
             parspan_gnu_share(runtime, memory))                                                   \
  WRAP_ULL_START(GOMP_loop_ull##kind##_start, schedule_of(number), chunk, is_ordered,              \
                 (bool up, Ull from, Ull to, Ull step, long number, Ull chunk, Ull *start,         \
                  Ull *end, void *reductions, void **memory),                                      \
                 number, chunk, start, end, reductions, parspan_gnu_share(runtime, memory))

#define WRAP_DOACROSS_CHUNKED(prefix, Index, kind, schedule)                                       \
  WRAP_START(prefix##kind##_start, schedule, chunk, 1, false,                                      \
             (unsigned depth, Index *counts, Index chunk, Index *start, Index *end), depth,        \
             counts, chunk, start, end)

#define WRAP_DOACROSS(prefix, Index)                                                               \
  WRAP_DOACROSS_CHUNKED(prefix, Index, _static, PARSPAN_SCHEDULE_STATIC)                           \
  WRAP_DOACROSS_CHUNKED(prefix, Index, _dynamic, PARSPAN_SCHEDULE_DYNAMIC)                         \
  WRAP_DOACROSS_CHUNKED(prefix, Index, _guided, PARSPAN_SCHEDULE_GUIDED)                           \
  WRAP_START(prefix##_runtime_start, PARSPAN_SCHEDULE_RUNTIME, 0, 1, false,                        \
             (unsigned depth, Index *counts, Index *start, Index *end), depth, counts, start, end) \
  WRAP_START(prefix##_start, schedule_of(number), chunk, 1, false,                                 \
             (unsigned depth, Index *counts, long number, Index chunk, Index *start, Index *end,   \
              void *reductions, void **memory),                                                    \
             depth, counts, number, chunk, start, end, reductions,                                 \
             parspan_gnu_share(runtime, memory))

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
#define WRAP_COMBINED(name, site_kind, schedule, chunk, step, parameters, ...)                     \
  PARSPAN_EXPORT void name parameters {                                                            \
    ParspanRuntime *runtime = parspan_gnu_region(body, threads, PARSPAN_CALLER());                 \
    if (runtime->observed) {                                                                       \
      ParspanHints *hints = &parspan_omp.hints;                                                    \
      hints->loop = (ParspanLoopSpec){hints->region, site_kind, schedule, chunk, step, false};     \
      parspan_loop_resolve(runtime, &hints->loop);                                                 \
    }                                                                                              \
    PARSPAN_REAL(name, runtime)(body, data, threads, __VA_ARGS__);                                 \
  }

#define WRAP_PARALLEL_CHUNKED(kind, schedule)                                                      \
  WRAP_COMBINED(GOMP_parallel_loop_##kind, PARSPAN_SITE_LOOP, schedule, chunk, step,               \
                (ParspanGnuBody body, void *data, unsigned threads, long from, long to, long step, \
                 long chunk, unsigned flags),                                                      \
                from, to, step, chunk, flags)

#define WRAP_PARALLEL_RUNTIME(kind)                                                                \
  WRAP_COMBINED(GOMP_parallel_loop_##kind, PARSPAN_SITE_LOOP, PARSPAN_SCHEDULE_RUNTIME, 0, step,   \
                (ParspanGnuBody body, void *data, unsigned threads, long from, long to, long step, \
                 unsigned flags),                                                                  \
                from, to, step, flags)

WRAP_PARALLEL_CHUNKED(dynamic, PARSPAN_SCHEDULE_DYNAMIC)
WRAP_PARALLEL_CHUNKED(guided, PARSPAN_SCHEDULE_GUIDED)
WRAP_PARALLEL_CHUNKED(nonmonotonic_dynamic, PARSPAN_SCHEDULE_DYNAMIC)
WRAP_PARALLEL_CHUNKED(nonmonotonic_guided, PARSPAN_SCHEDULE_GUIDED)
WRAP_PARALLEL_RUNTIME(runtime)
WRAP_PARALLEL_RUNTIME(nonmonotonic_runtime)
WRAP_PARALLEL_RUNTIME(maybe_nonmonotonic_runtime)
WRAP_COMBINED(GOMP_parallel_sections, PARSPAN_SITE_SECTIONS, PARSPAN_SCHEDULE_DYNAMIC, 1, 1,
              (ParspanGnuBody body, void *data, unsigned threads, unsigned count, unsigned flags),
              count, flags)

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
    ParspanLoop *loop =                                                                            \
        start_loop(runtime, (ParspanLoopSpec){.place.call = PARSPAN_CALLER(),                      \
                                              .kind = PARSPAN_SITE_SECTIONS,                       \
                                              .schedule = PARSPAN_SCHEDULE_DYNAMIC});              \
    return hand_over_section(loop, PARSPAN_REAL(name, runtime)(__VA_ARGS__));                      \
  }

WRAP_SECTIONS(GOMP_sections_start, (unsigned count), count)
WRAP_SECTIONS(GOMP_sections2_start, (unsigned count, void *reductions, void **memory), count,
              reductions, parspan_gnu_share(runtime, memory))

PARSPAN_EXPORT unsigned GOMP_sections_next(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  ParspanLoop *loop = parspan_loop_current(runtime);
  if (loop)
    parspan_loop_pause(loop);
  return hand_over_section(loop, PARSPAN_REAL(GOMP_sections_next, runtime)());
}

/* libomp crashes in gcc's doacross calls in a team of one, where there is nothing to wait for. */
static bool is_alone(const ParspanRuntime *runtime) {
  return runtime->observed && parspan_omp.frame && parspan_omp.frame->size == 1;
}

static void wait_alone(int64_t first, ...) {
  int64_t iteration[PARSPAN_MAX_DOACROSS_DEPTH] = {first};
  va_list rest;
  va_start(rest, first);
  for (size_t i = 1; i < parspan_omp.frame->n_dimensions; i++)
    iteration[i] = va_arg(rest, int64_t);
  va_end(rest);
  parspan_doacross_begin_wait();
  parspan_doacross_end_wait(iteration);
}

/* The wait is variadic, so variadic.S calls the second function and jumps to its result. */
#define WRAP_DOACROSS_CALLS(infix)                                                                 \
  PARSPAN_EXPORT void GOMP_doacross##infix##_post(const int64_t *iteration) {                      \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    if (is_alone(runtime))                                                                         \
      parspan_doacross_post(iteration);                                                            \
    else                                                                                           \
      PARSPAN_REAL(GOMP_doacross##infix##_post, runtime)(iteration);                               \
  }                                                                                                \
                                                                                                   \
  void *parspan_before_doacross##infix##_wait(long first, long second, long third,                 \
                                              const void *caller) {                                \
    ParspanRuntime *runtime = parspan_runtime_for(&parspan_gnu_abi, caller);                       \
    return is_alone(runtime) ? (void *)wait_alone                                                  \
                             : PARSPAN_REAL_ADDRESS(GOMP_doacross##infix##_wait, runtime);         \
  }

WRAP_DOACROSS_CALLS()
WRAP_DOACROSS_CALLS(_ull)
