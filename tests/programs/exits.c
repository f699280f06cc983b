/* Programs that leave without running destructors. Each has 150 ms of work and 60 ms of span, the
 * last 30 ms of which come after its last event. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "burn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHELL "/bin/sh"
#define WORDS "sh", "-c", "exit $STATUS", NULL
#define SMALL_STACK 8192

static char *words[] = {WORDS};
static char *settings[] = {"STATUS=3", NULL};

static void work(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 4; i++) {
#pragma omp task
    burn(30);
  }
  burn(30);
}

#define LEAVES(name, call)                                                                         \
  static void name(void) {                                                                         \
    work();                                                                                        \
    call;                                                                                          \
    abort();                                                                                       \
  }
#define INHERITING(call) (putenv(settings[0]), call)

LEAVES(by_exit, _exit(3))
LEAVES(by_iso_exit, _Exit(3))
LEAVES(by_quick_exit, quick_exit(3))
LEAVES(by_execv, INHERITING(execv(SHELL, words)))
LEAVES(by_execvp, INHERITING(execvp("sh", words)))
LEAVES(by_execl, INHERITING(execl(SHELL, WORDS)))
LEAVES(by_execlp, INHERITING(execlp("sh", WORDS)))
LEAVES(by_execve, execve(SHELL, words, settings))
LEAVES(by_execvpe, execvpe("sh", words, settings))
LEAVES(by_execle, execle(SHELL, WORDS, settings))
LEAVES(by_fexecve, fexecve(open(SHELL, O_RDONLY), words, settings))
LEAVES(by_execveat, execveat(AT_FDCWD, SHELL, words, settings, 0))
LEAVES(by_daemon, _exit(daemon(1, 1)))

static void leave(int number) {
  _exit(3);
}

static void raise_on_small_stack(void) {
  char *guard = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  stack_t stack = {.ss_sp = guard + (1 << 19), .ss_size = SMALL_STACK};
  mprotect(stack.ss_sp, SMALL_STACK, PROT_READ | PROT_WRITE);
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
}

LEAVES(by_handler, raise_on_small_stack())

/* The signal is all but sure to find its thread in the recorder, or in the runtime. */
static void interrupted(void) {
  signal(SIGALRM, leave);
#pragma omp parallel
#pragma omp single
  for (ualarm(20000, 0);;) {
#pragma omp task
    __asm__ volatile("");
  }
}

static void fail_to_exec(void) {
  work();
  if (execl("/nonexistent", WORDS) != -1 || errno != ENOENT)
    abort();
}

static void exec_fails(void) {
  fail_to_exec();
  work();
}

static void exec_fails_then_killed(void) {
  fail_to_exec();
  raise(SIGKILL);
}

static void vforks(void) {
  work();
  for (int i = 0; i < 2; i++) {
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
      execve(i ? SHELL : "/nonexistent", words, settings);
      _exit(1);
    }
    wait(NULL);
  }
  work();
}

static int done[2];

static void say_done(void) {
  close(done[1]);
}

/* Returns once the child has said so. */
static pid_t start_child(void (*run)(void)) {
  pid_t child = pipe(done) == 0 ? fork() : -1;
  if (child == 0)
    run();
  close(done[1]);
  if (child < 0 || read(done[0], &(char){0}, 1) != 0)
    abort();
  return child;
}

static void leave_late(void) {
  work();
  say_done();
  usleep(100000);
  _exit(0);
}

static void child_leaves_last(void) {
  start_child(leave_late);
}

static void idle(void) {
  work();
  say_done();
  pause();
}

static void idle_after_many_tasks(void) {
#pragma omp parallel num_threads(1)
  for (int i = 0; i < 1000000; i++) {
#pragma omp task
    __asm__ volatile("");
  }
  idle();
}

static void busy(void) {
#pragma omp parallel
#pragma omp single
  {
    say_done();
    pause();
  }
}

static void die(int number) {
  raise(SIGKILL);
}

static void dies_in_handler(void) {
  signal(SIGTERM, die);
  idle();
}

#define DISMISSES(name, run, then)                                                                 \
  static void name(void) {                                                                         \
    kill(start_child(run), SIGTERM);                                                               \
    wait(NULL);                                                                                    \
    then;                                                                                          \
  }

DISMISSES(dismisses_idle, idle, )
DISMISSES(dismisses_folded, idle_after_many_tasks, )
DISMISSES(dismisses_busy, busy, )
DISMISSES(dismisses_and_fails, idle, exit(3))
DISMISSES(dismisses_one_that_dies, dies_in_handler, )

static void asks_to_be_killed(void) {
  work();
  system("kill $PPID"); // NOLINT(cert-env33-c)
  pause();
}

MAIN(CASE(work), CASE(by_exit), CASE(by_iso_exit), CASE(by_quick_exit), CASE(by_execv),
     CASE(by_execvp), CASE(by_execl), CASE(by_execlp), CASE(by_execve), CASE(by_execvpe),
     CASE(by_execle), CASE(by_fexecve), CASE(by_execveat), CASE(by_daemon), CASE(by_handler),
     CASE(interrupted), CASE(exec_fails), CASE(exec_fails_then_killed), CASE(vforks),
     CASE(child_leaves_last), CASE(dismisses_idle), CASE(dismisses_folded), CASE(dismisses_busy),
     CASE(dismisses_and_fails), CASE(dismisses_one_that_dies), CASE(asks_to_be_killed))
