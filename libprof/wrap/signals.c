/* Hides the sampler's signal. To the program it has its default action, and a program that handles,
 * ignores or waits for it gets it back. */
#include "wrap/next.h"

#include "record/sampler.h"

#include <signal.h>
#include <sys/signalfd.h>

/* Each is looked up at the start as well, since a signal handler may be its first caller. */
#define DECLARE_NEXT(name, symbol)                                                                 \
  static __typeof__(name) *next_##name(void) {                                                     \
    static void *cache;                                                                            \
    return (__typeof__(name) *)parspan_next(&cache, symbol, NULL);                                 \
  }                                                                                                \
  __attribute__((constructor)) static void find_##name(void) {                                     \
    next_##name();                                                                                 \
  }

/* Whether the call asks for no change to the sampler's signal, and so must not be made. */
static bool is_kept(int number, sighandler_t handler) {
  if (!number || number != parspan_sampler_signal())
    return false;
  if (handler != SIG_DFL)
    parspan_sampler_give_way();
  return handler == SIG_DFL;
}

DECLARE_NEXT(sigaction, "sigaction")
PARSPAN_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (!is_kept(number, action ? action->sa_handler : SIG_DFL))
    return next_sigaction()(number, action, old);
  if (old)
    *old = (struct sigaction){.sa_handler = SIG_DFL};
  return 0;
}

/* Inside the C library these bypass sigaction(). Its headers rename some and withhold others. */
#define WRAP_SIGNAL(name, symbol)                                                                  \
  PARSPAN_EXPORT sighandler_t name(int number, sighandler_t handler) __asm__(symbol);              \
  DECLARE_NEXT(name, symbol)                                                                       \
  sighandler_t name(int number, sighandler_t handler) {                                            \
    return is_kept(number, handler) ? SIG_DFL : next_##name()(number, handler);                    \
  }

WRAP_SIGNAL(wrap_signal, "signal")
WRAP_SIGNAL(wrap_bsd_signal, "bsd_signal")
WRAP_SIGNAL(wrap_sysv_signal, "sysv_signal")
WRAP_SIGNAL(wrap_iso_signal, "__sysv_signal")
WRAP_SIGNAL(wrap_sigset, "sigset")

#define WRAP_AWAIT(name, parameters, ...)                                                          \
  DECLARE_NEXT(name, #name)                                                                        \
  PARSPAN_EXPORT int name parameters {                                                             \
    int ours = parspan_sampler_signal();                                                           \
    if (ours && sigismember(set, ours) == 1)                                                       \
      parspan_sampler_give_way();                                                                  \
    return next_##name()(__VA_ARGS__);                                                             \
  }

WRAP_AWAIT(sigwait, (const sigset_t *set, int *number), set, number)
WRAP_AWAIT(sigwaitinfo, (const sigset_t *set, siginfo_t *info), set, info)
WRAP_AWAIT(sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *limit), set,
           info, limit)
WRAP_AWAIT(signalfd, (int fd, const sigset_t *set, int flags), fd, set, flags)
