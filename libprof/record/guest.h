/* Manners for code that runs inside the user's process. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>

#define PARSPAN_EXPORT __attribute__((visibility("default")))
#define PARSPAN_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define PARSPAN_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PARSPAN_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PARSPAN_INLINE static inline __attribute__((always_inline))
/* What every task goes through deals with the usual case itself, and leaves any other to a function
 * that it jumps to. Having nothing to keep across a call, it saves few registers. */
#define PARSPAN_OTHER_CASES __attribute__((noinline))
/* gcc would work out a thread-local element's address again for each of its members. */
#define PARSPAN_KEEP_IN_REGISTER(pointer) __asm__("" : "+r"(pointer))
#define PARSPAN_CALLER() __builtin_return_address(0)

typedef struct {
  int error;
  int cancel_state;
} ParspanVisit;

static inline ParspanVisit parspan_visit_begin(void) {
  ParspanVisit visit = {.error = errno};
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit.cancel_state);
  return visit;
}

static inline void parspan_visit_end(const ParspanVisit *visit) {
  pthread_setcancelstate(visit->cancel_state, NULL);
  errno = visit->error;
}

/* Until the end of the block, our system calls neither change errno nor act on a cancellation. */
#define PARSPAN_VISIT()                                                                            \
  __attribute__((cleanup(parspan_visit_end), unused)) ParspanVisit visit = parspan_visit_begin()

static inline bool parspan_is_on_signal_stack(void) {
  stack_t stack;
  return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

/* For cold paths. A POSIX mutex would come back to us through our own wrappers. */
typedef struct {
  bool held;
} ParspanSpinLock;

/* How many this thread holds. */
PARSPAN_EXPORT extern PARSPAN_THREAD_LOCAL unsigned parspan_holds_spin_lock;

static inline void parspan_spin_lock(ParspanSpinLock *lock) {
  parspan_holds_spin_lock++;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  while (__atomic_test_and_set(&lock->held, __ATOMIC_ACQUIRE))
    sched_yield();
}

static inline void parspan_spin_unlock(ParspanSpinLock *lock) {
  __atomic_clear(&lock->held, __ATOMIC_RELEASE);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  parspan_holds_spin_lock--;
}
