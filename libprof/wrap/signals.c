/* The C library keeps the sampler's signal from the program. That leaves the handler's stack, and
 * system calls that go round the C library's checks. */
#include "wrap/next.h"

#include "record/sampler.h"
#include "wrap/futexes.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

PARSPAN_DECLARE_NEXT(sigaltstack)
PARSPAN_EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
  bool is_paused = parspan_sampler_pause();
  int result = next_sigaltstack()(stack, old);
  if (is_paused)
    parspan_sampler_resume();
  return result;
}

PARSPAN_DECLARE_NEXT(syscall)
static long call_while_paused(long number, long first, long second, long third, long fourth) {
  bool is_paused = parspan_sampler_pause();
  long result = next_syscall()(number, first, second, third, fourth);
  if (is_paused)
    parspan_sampler_resume();
  return result;
}

/* Returns the function that is to make the call. */
void *parspan_before_syscall(long number, int first, const void *second, const void *caller) {
  if (number == SYS_futex && parspan_futex_is_followed((int)(intptr_t)second, caller))
    return (void *)parspan_futex_call;
  if (number == SYS_rt_sigaction && first == PARSPAN_SAMPLER_SIGNAL)
    parspan_sampler_give_way();
  bool may_block =
      number == SYS_rt_sigprocmask && second && (first == SIG_BLOCK || first == SIG_SETMASK);
  return may_block || number == SYS_sigaltstack ? (void *)call_while_paused
                                                : (void *)next_syscall();
}
