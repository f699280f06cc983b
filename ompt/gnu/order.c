/* Ordered blocks and doacross loops. libomp reports the first, and serves the second through
 * clang's entry points. */
#include "order.h"

#include <stdarg.h>

#define DEPTH PARSPAN_MAX_DOACROSS_DEPTH

typedef void DoacrossWait(int64_t first, ...);

static ParspanLoop *loop_of(const ParspanRuntime *runtime) {
  return parspan_gnu_team_frame(runtime) ? parspan_loop_current(runtime) : NULL;
}

/* A piece's key is the iteration after its last, and so the next piece's first. */
static void take_turn(ParspanLoop *loop) {
  if (loop->piece.first == loop->spec.from)
    parspan_emit(parspan_thread, PARSPAN_EVENT_RESUME);
  else
    parspan_emit1(parspan_thread, PARSPAN_EVENT_AWAIT, loop->piece.first);
  loop->has_turn = true;
}

PARSPAN_EXPORT void GOMP_ordered_start(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  ParspanLoop *loop = loop_of(runtime);
  bool waits = loop && loop->spec.ordered && !loop->has_turn;
  if (waits)
    parspan_emit(parspan_thread, PARSPAN_EVENT_WAIT);
  PARSPAN_REAL(GOMP_ordered_start, runtime)();
  if (waits)
    take_turn(loop);
}

void parspan_gnu_pass_turn(const ParspanRuntime *runtime, ParspanLoop *loop) {
  if (!loop->spec.ordered || !loop->piece.count || !loop_of(runtime))
    return;
  if (!loop->has_turn)
    take_turn(loop);
  parspan_emit1(parspan_thread, PARSPAN_EVENT_POST,
                loop->piece.first + loop->piece.count * (uint64_t)loop->spec.step);
  parspan_emit_if(parspan_thread, PARSPAN_EVENT_MANAGE, true);
}

void parspan_gnu_describe_nest(const ParspanRuntime *runtime, unsigned depth,
                               const int64_t *counts) {
  ParspanDimension dimensions[DEPTH];
  for (unsigned i = 0; i < depth && i < DEPTH; i++)
    dimensions[i] = (ParspanDimension){.lower = 0, .upper = counts[i] - 1, .step = 1};
  if (parspan_gnu_team_frame(runtime))
    parspan_doacross_init(depth, dimensions);
}

static void wait_for(DoacrossWait *real, int64_t first, va_list rest) {
  static_assert(DEPTH == 8, "each is passed on");
  int64_t at[DEPTH] = {first};
  for (size_t i = 1; i < parspan_omp.frame->n_dimensions; i++)
    at[i] = va_arg(rest, int64_t);
  parspan_doacross_begin_wait();
  real(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]);
  parspan_doacross_end_wait(at);
}

/* The wait is variadic, so variadic.S calls the last function and jumps to its result. */
#define WRAP_DOACROSS(infix)                                                                       \
  PARSPAN_EXPORT void GOMP_doacross##infix##_post(const int64_t *iteration) {                      \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    if (loop_of(runtime))                                                                          \
      parspan_doacross_post(iteration);                                                            \
    PARSPAN_REAL(GOMP_doacross##infix##_post, runtime)(iteration);                                 \
  }                                                                                                \
                                                                                                   \
  static void observe##infix##_wait(int64_t first, ...) {                                          \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    wait_for(PARSPAN_REAL_ADDRESS(GOMP_doacross##infix##_wait, parspan_omp.frame->runtime), first, \
             rest);                                                                                \
    va_end(rest);                                                                                  \
  }                                                                                                \
                                                                                                   \
  void *parspan_before_doacross##infix##_wait(long first, long second, long third,                 \
                                              const void *caller) {                                \
    ParspanRuntime *runtime = parspan_gnu_runtime(caller);                                         \
    return loop_of(runtime) && parspan_omp.frame->n_dimensions                                     \
               ? (void *)observe##infix##_wait                                                     \
               : PARSPAN_REAL_ADDRESS(GOMP_doacross##infix##_wait, runtime);                       \
  }

WRAP_DOACROSS()
WRAP_DOACROSS(_ull)
