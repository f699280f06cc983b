/* Programs that a sampler could disturb, or fail to follow. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

/* It keeps its frame, since its call is not its last act. */
#define FUNCTION(name, call)                                                                       \
  __attribute__((noinline)) void name(void) {                                                      \
    call;                                                                                          \
    __asm__ volatile("# " #name);                                                                  \
  }

FUNCTION(at_start, burn(100))
FUNCTION(in_task, burn(50))
FUNCTION(in_child, burn(100))
FUNCTION(in_coroutine, burn(100))
FUNCTION(calls_start, at_start())

static char **arguments;

__attribute__((constructor)) static void keep_arguments(int argc, char **argv) {
  arguments = argv + 2;
}

static void tasks(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 4; i++) {
#pragma omp task
    in_task();
  }
}

static void phases(void) {
  calls_start();
  tasks();
}

static void sleeps(void) {
  int failures = 0;
#pragma omp parallel reduction(+ : failures)
  for (int i = 0; i < 300; i++) {
    errno = EDOM;
    burn(0.3);
    failures += errno != EDOM;
    failures += nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL) != 0;
    failures += poll(NULL, 0, i % 50 == 0) != 0;
  }
  printf("%d failures\n", failures);
}

static int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

static void forks(void) {
  pid_t child = fork();
  if (child == 0) {
    in_child();
    tasks();
    exit(0);
  }
  phases();
  printf("child %d\n", status_of(child));
}

/* A signal that outlived exec() would kill the new program. */
static void execs_often(void) {
  int failures = 0;
  for (int i = 0; i < 40; i++) {
    pid_t child = fork();
    if (child == 0) {
      burn(0.1 * i);
      execle("/bin/true", "true", NULL, (char *[]){NULL});
      _exit(1);
    }
    failures += status_of(child) != 0;
  }
  tasks();
  printf("%d failures\n", failures);
}

static void execs(void) {
  in_child();
  tasks();
  execv(arguments[0], arguments);
}

static volatile sig_atomic_t n_caught;

static void count(int number) {
  n_caught++;
}

static void handles_all(void) {
  tasks();
  int defaults = 0;
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
    defaults += signal(number, count) == SIG_DFL;
  tasks();
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
    raise(number);
  printf("%d defaults, %d caught\n", defaults, n_caught);
}

static void resets_all(void) {
  int defaults = 0;
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
    struct sigaction old;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &old);
    defaults += old.sa_handler == SIG_DFL;
  }
  phases();
  printf("%d defaults\n", defaults);
}

static void awaits_all(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  phases();
  printf("signal %d\n", sigtimedwait(&all, NULL, &(struct timespec){0}));
}

static void raises_each(void) {
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
    pid_t child = fork();
    if (child == 0)
      _exit(raise(number));
    printf("%d\n", status_of(child));
  }
  tasks();
}

/* A page between two that cannot be touched, with no room for a signal's frame. */
static void small_stack(void) {
  static ucontext_t back, coroutine;
  size_t page = (size_t)getpagesize();
  char *memory = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + page, page, PROT_READ | PROT_WRITE);
  tasks();
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = memory + page, .ss_size = 1024};
  coroutine.uc_link = &back;
  makecontext(&coroutine, in_coroutine, 0);
  swapcontext(&back, &coroutine);
}

static void *run_briefly(void *unused) {
  burn(0.5);
  return NULL;
}

static void short_threads(void) {
  tasks();
  for (int i = 0; i < 200; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_briefly, NULL);
    pthread_join(thread, NULL);
  }
}

/* The arguments are pairs of a library and its function. */
static void plugins(void) {
  tasks();
  for (char **pair = arguments; *pair; pair += 2) {
    void *library = dlopen(pair[0], RTLD_NOW);
    ((void (*)(void))dlsym(library, pair[1]))();
    dlclose(library);
  }
}

/* Each line of input is a request. */
static void serves(void) {
  for (char line[16]; fgets(line, sizeof line, stdin);) {
    tasks();
    puts("served");
    fflush(stdout);
  }
  exit(5);
}

static void serves_busily(void) {
  while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 0) {
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < 2000; i++) {
#pragma omp task
      __asm__ volatile("");
    }
  }
}

/* Runs the arguments as a container would. */
static void forbids_perf(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0)
    execv(arguments[0], arguments);
  exit(77);
}

MAIN(CASE(phases), CASE(sleeps), CASE(forks), CASE(execs_often), CASE(execs), CASE(handles_all),
     CASE(resets_all), CASE(awaits_all), CASE(raises_each), CASE(small_stack), CASE(short_threads),
     CASE(plugins), CASE(serves), CASE(serves_busily), CASE(forbids_perf))
