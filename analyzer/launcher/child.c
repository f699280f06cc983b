/* Runs the program with the signal handling and descriptors that it would have had without us. */
#include "launcher/steps.h"

#include "format/arch.h"
#include "format/folder.h"
#include "profile/error.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_LINGER_NS PARSPAN_NS_PER_S
#define LINGER_PAUSE_NS 2000000

typedef struct {
  sigset_t awaited;
  sigset_t interrupts;
  sigset_t old_mask;
  struct sigaction old_child_action;
} Signals;

sigset_t parspan_interrupts(void) {
  static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM};
  sigset_t set;
  sigemptyset(&set);
  for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
    struct sigaction action;
    if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&set, numbers[i]);
  }
  return set;
}

static void take_signals(Signals *signals) {
  static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}; /* the shell waits on us */
  signals->interrupts = parspan_interrupts();
  sigfillset(&signals->awaited);
  for (size_t i = 0; i < G_N_ELEMENTS(job_control); i++)
    sigdelset(&signals->awaited, job_control[i]);
  sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->old_child_action);
  sigprocmask(SIG_BLOCK, &signals->awaited, &signals->old_mask);
}

static void restore_signals(const Signals *signals) {
  sigaction(SIGCHLD, &signals->old_child_action, NULL);
  sigprocmask(SIG_SETMASK, &signals->old_mask, NULL);
}

/* Shares the launcher's memory, so it only makes system calls. */
static _Noreturn void become_program(const ParspanPlan *plan, char **environment,
                                     const Signals *signals, int failure_pipe) {
  restore_signals(signals);
  sigprocmask(SIG_SETMASK, &plan->mask, NULL);
  if (plan->launch->output_to_stderr)
    dup2(STDERR_FILENO, STDOUT_FILENO);
  for (int fd = STDOUT_FILENO; plan->launch->log_fd && fd <= STDERR_FILENO; fd++)
    dup2(plan->launch->log_fd, fd);
  execvpe(plan->program, plan->launch->command, environment);
  int cause = errno;
  _exit(write(failure_pipe, &cause, sizeof cause) < 0);
}

/* Does what is due, and returns how long the launcher may now sleep. */
static struct timespec attend(ParspanPlan *plan) {
  uint64_t rest_ns = parspan_plan_watch_deadline(plan);
  if (plan->sampler && !plan->outliving) {
    parspan_sampler_drain(plan->sampler);
    rest_ns = MIN(rest_ns, parspan_sampler_rest_ns(plan->sampler));
  }
  if (plan->watch && (!plan->outliving || !plan->sampler)) {
    uint64_t due_ns = parspan_watch_attend(plan->watch);
    rest_ns = MIN(rest_ns, due_ns);
  }
  return (struct timespec){(time_t)(rest_ns / PARSPAN_NS_PER_S),
                           (long)(rest_ns % PARSPAN_NS_PER_S)};
}

/* The terminal's signals go to the whole group, so the program has them already. A SIGPIPE from one
 * of our own messages has us as its sender. */
static bool is_for_program(const siginfo_t *info, pid_t child) {
  return info->si_signo != SIGCHLD && info->si_code != SI_KERNEL && info->si_pid != child &&
         info->si_pid != getpid();
}

/* Returns the signal's number, or -1 if none came. */
static int await_signal(const Signals *signals, struct timespec rest, siginfo_t *info,
                        ParspanLaunchResult *outcome) {
  int number = sigtimedwait(&signals->awaited, info, &rest);
  if (number > 0 && sigismember(&signals->interrupts, number))
    outcome->interrupt = number;
  return number;
}

static void wait_for(ParspanPlan *plan, pid_t child, const Signals *signals,
                     ParspanLaunchResult *outcome) {
  siginfo_t info;
  while (waitpid(child, &outcome->wait_status, WNOHANG) == 0) {
    int number = await_signal(signals, attend(plan), &info, outcome);
    if (number > 0 && is_for_program(&info, child))
      kill(child, number);
  }
}

/* Some programs, such as mold, return while the child that did their work is still leaving. */
static void linger(ParspanPlan *plan) {
  uint64_t end_ns = parspan_clock_ns(CLOCK_MONOTONIC) + LONGEST_LINGER_NS;
  g_autoptr(GPtrArray) paths =
      plan->watch ? parspan_profile_list_own(plan->profile, plan->keeper, NULL) : NULL;
  for (guint i = 0; paths && i < paths->len; i++) {
    while (!plan->outliving && parspan_file_is_locked(AT_FDCWD, paths->pdata[i]) &&
           parspan_clock_ns(CLOCK_MONOTONIC) < end_ns) {
      attend(plan);
      nanosleep(&(struct timespec){.tv_nsec = LINGER_PAUSE_NS}, NULL);
    }
  }
}

static void see_out(ParspanPlan *plan, pid_t child, const Signals *signals, uint64_t start_ns,
                    ParspanLaunchResult *outcome) {
  wait_for(plan, child, signals, outcome);
  outcome->elapsed_ns = parspan_clock_ns(CLOCK_MONOTONIC) - start_ns;
  linger(plan);
  /* What ended the program may still be pending here, and must not cost the profile. */
  for (siginfo_t info; await_signal(signals, (struct timespec){0}, &info, outcome) > 0;)
    ;
}

gboolean parspan_plan_run(ParspanPlan *plan, char **environment, ParspanLaunchResult *outcome,
                          GError **error) {
  int failure[2];
  if (pipe2(failure, O_CLOEXEC) != 0)
    return parspan_fail(error, PARSPAN_ERROR_FAILED, "cannot make a pipe: %s.", g_strerror(errno));
  Signals signals;
  take_signals(&signals);
  uint64_t start_ns = parspan_clock_ns(CLOCK_MONOTONIC);
  /* Discarding a copy of our memory would be charged to the program, as a millisecond of span. */
  pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0)
    become_program(plan, environment, &signals, failure[1]); // NOLINT(clang-analyzer-unix.Vfork)
  int cause = child < 0 ? errno : 0;
  close(failure[1]);
  if (child > 0) {
    outcome->ran = read(failure[0], &cause, sizeof cause) <= 0;
    see_out(plan, child, &signals, start_ns, outcome);
  }
  close(failure[0]);
  if (plan->sampler)
    parspan_sampler_stop(plan->sampler);
  restore_signals(&signals);
  if (cause == ENOENT)
    return parspan_fail(error, PARSPAN_ERROR_NOT_FOUND,
                        "cannot run %s: the interpreter or loader that it names is missing.",
                        plan->program);
  return outcome->ran || parspan_fail(error, PARSPAN_ERROR_NOT_EXECUTABLE, "cannot run %s: %s.",
                                      plan->program, g_strerror(cause));
}
