/* C++'s futures, latches, barriers, semaphores and atomic waits. They are inline code, which calls
 * syscall() only to sleep or to wake a sleeper. So a waiter is made to get that far, as it would
 * with a CPU of its own. */
#include "wrap/futexes.h"

#include "wrap/next.h"
#include "wrap/objects.h"
#include "wrap/wrap.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* What libstdc++ sleeps on while another thread initialises a static variable. */
#define BUSY_GUARD 0x10100
#define AWAITED_FUTURE 0x80000000U
#define LINE_BYTES 64
/* libstdc++ yields 4 times before it sleeps. This leaves room for waits that end sooner. */
#define SKIPPED_YIELDS 16
#define YIELDS_TO_WAKER 16
/* One wake-up in this many may find nobody waiting, before the span counts as a lower bound. */
#define WAKES_TO_A_MISS 16

static PARSPAN_THREAD_LOCAL unsigned skipped_yields; /* since its last call of a futex */

/* Its futexes are locks, as tcmalloc's are. Empty if it is part of the program. */
static ParspanModule allocator;

__attribute__((constructor)) static void find_allocator(void) {
  ParspanModule module;
  if (parspan_module_find((const void *)malloc, &module) && *module.name)
    allocator = module;
}

static bool is_wait(int operation) {
  int command = operation & FUTEX_CMD_MASK;
  return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

bool parspan_futex_is_followed(int operation, const void *caller) {
  int command = operation & FUTEX_CMD_MASK;
  return (is_wait(operation) || command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) &&
         parspan_thread_for(caller) && !parspan_module_holds(&allocator, caller);
}

PARSPAN_DECLARE_NEXT(sched_yield)

/* With a CPU for each thread, a yield returns at once. With fewer, the whole wait would pass in it,
 * unseen. A loop that goes on yielding soon does so in earnest, and a real-time thread always. */
PARSPAN_EXPORT int sched_yield(void) {
  if (skipped_yields == SKIPPED_YIELDS || !parspan_thread_for(PARSPAN_CALLER()))
    return next_sched_yield()();
  skipped_yields++;
  int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
  return policy == SCHED_FIFO || policy == SCHED_RR ? next_sched_yield()() : 0;
}

/* A woken thread often takes its waker's CPU. The waker would then come late to its own next wait,
 * and find it over. */
static void let_waker_return(const ParspanObject *object, uint64_t wakes) {
  for (int i = 0; i < YIELDS_TO_WAKER && object->ended < wakes; i++)
    next_sched_yield()();
}

/* Whoever opens a latch or a barrier stands for those who arrived before, and sleep there. They are
 * kept under the word's second byte. */
static const void *arrivals_key(const void *word) {
  return (const char *)word + 1;
}

/* Futures and semaphores have no arrivals, and are known by the value that is slept on. A barrier
 * also starts at 0, but its word has a cache line to itself. */
static ParspanObject *arrivals_for(const void *word, uint32_t value) {
  if (value == AWAITED_FUTURE)
    return NULL;
  return value || (uintptr_t)word % LINE_BYTES == 0 ? parspan_object_claim(arrivals_key(word))
                                                    : parspan_object_find(arrivals_key(word));
}

/* Who takes a semaphore that was released with nobody waiting makes no call. The last release of
 * several is often for nobody, so one is excused. */
static void note_miss(ParspanThread *thread, ParspanObject *object, uint64_t number) {
  uint64_t earlier = object->misses++;
  if (number == 1 || earlier * WAKES_TO_A_MISS >= number)
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_UNSEEN_TAKER, 0);
}

typedef struct {
  long number;
  void *word;
  int operation;
  long value;
  void *time, *other;
  long mask;
} Call;

PARSPAN_DECLARE_NEXT(syscall)
static long make_call(const Call *call) {
  return next_syscall()(call->number, call->word, call->operation, call->value, call->time,
                        call->other, call->mask);
}

static long call_wait(ParspanThread *thread, const Call *call, const void *caller) {
  ParspanObject *object = parspan_object_claim(call->word);
  uint64_t ended = object->ended;
  object->sleepers++;
  ParspanObject *arrivals = arrivals_for(call->word, (uint32_t)call->value);
  if (arrivals)
    parspan_hand_over(thread, arrivals);
  parspan_emit1(thread, PARSPAN_EVENT_OPAQUE_WAIT, parspan_program_site(PARSPAN_SITE_WAIT, caller));
  long result = make_call(call);
  uint64_t wakes = object->begun;
  object->sleepers--;
  let_waker_return(object, wakes);
  parspan_end_wait(thread, object, wakes, wakes > ended || (result && errno == EAGAIN));
  return result;
}

static long call_wake(ParspanThread *thread, const Call *call) {
  ParspanObject *object = parspan_object_claim(call->word);
  bool wakes_all = (int)call->value == INT_MAX;
  const ParspanObject *arrivals = wakes_all ? parspan_object_find(arrivals_key(call->word)) : NULL;
  if (arrivals && arrivals->begun)
    parspan_take_over(thread, arrivals, arrivals->begun, PARSPAN_TAKEN_AT_ONCE);
  uint64_t number = parspan_hand_over(thread, object);
  bool is_awaited = object->sleepers;
  long result = make_call(call);
  object->ended++;
  if (wakes_all && !is_awaited && result == 0)
    note_miss(thread, object, number);
  return result;
}

long parspan_futex_call(long number, void *word, int operation, long value, void *time, void *other,
                        long mask) {
  const Call call = {number, word, operation, value, time, other, mask};
  if (operation == FUTEX_WAIT && (int)value == BUSY_GUARD) /* any thread might have come first */
    return make_call(&call);
  skipped_yields = 0;
  return is_wait(operation) ? call_wait(parspan_thread, &call, PARSPAN_CALLER())
                            : call_wake(parspan_thread, &call);
}
