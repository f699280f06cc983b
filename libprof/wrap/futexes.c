/* C++'s futures, latches, barriers, semaphores and atomic waits. They are inline code, which calls
 * syscall() only to sleep or to wake a sleeper. */
#include "wrap/futexes.h"

#include "wrap/next.h"
#include "wrap/objects.h"
#include "wrap/wrap.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <unistd.h>

/* What libstdc++ sleeps on while another thread initialises a static variable. */
#define BUSY_GUARD 0x10100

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

/* Whoever opens a latch or a barrier stands for those who arrived before, and sleep there. They are
 * kept under the word's second byte. Futures have no arrivals, and are not private. */
static ParspanObject *arrivals_at(const void *word, int operation) {
  return operation & FUTEX_PRIVATE_FLAG ? parspan_object_claim((const char *)word + 1) : NULL;
}

static void begin_sleep(ParspanThread *thread, ParspanObject *arrivals, const void *caller) {
  if (arrivals) {
    parspan_hand_over(thread, arrivals);
    parspan_begin_wait(thread, caller);
  } else {
    parspan_emit1(thread, PARSPAN_EVENT_OPAQUE_WAIT,
                  parspan_program_site(PARSPAN_SITE_WAIT, caller));
  }
}

static void begin_wake(ParspanThread *thread, const ParspanObject *arrivals,
                       ParspanObject *object) {
  if (arrivals && arrivals->begun)
    parspan_take_over(thread, arrivals, arrivals->begun, PARSPAN_TAKEN_AT_ONCE);
  parspan_hand_over(thread, object);
}

PARSPAN_DECLARE_NEXT(syscall)
long parspan_futex_call(long number, void *word, int operation, long value, void *time, void *other,
                        long mask) {
  if (operation == FUTEX_WAIT && (int)value == BUSY_GUARD) /* any thread might have come first */
    return next_syscall()(number, word, operation, value, time, other, mask);
  ParspanThread *thread = parspan_thread;
  ParspanObject *object = parspan_object_claim(word);
  uint64_t ended = object->ended;
  if (is_wait(operation))
    begin_sleep(thread, arrivals_at(word, operation), PARSPAN_CALLER());
  else
    begin_wake(thread, (int)value == INT_MAX ? arrivals_at(word, operation) : NULL, object);
  long result = next_syscall()(number, word, operation, value, time, other, mask);
  uint64_t wakes = object->begun;
  if (is_wait(operation))
    parspan_end_wait(thread, object, wakes, wakes > ended || (result && errno == EAGAIN));
  else
    object->ended++;
  return result;
}
