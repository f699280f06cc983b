/* Programs that could notice a sampler's signal or its stack. Each prints what it saw. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define N_SIGNALS 64

extern int checked_ppoll(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *,
                         size_t) __asm__("__ppoll_chk");

static const struct timespec a_moment = {.tv_nsec = 100000};
static volatile sig_atomic_t n_caught;

/* Some tens of milliseconds, all in user mode. */
__attribute__((noinline)) void works(void) {
  for (int i = 0; i < 100000000; i++)
    __asm__ volatile("" : "+r"(i));
}

static void works_in_team(void) {
#pragma omp parallel
  works();
}

static void count(int number) {
  n_caught++;
}

static sigset_t block_all(void) {
  sigset_t all, usual;
  memset(&all, 0xff, sizeof all);
  sigprocmask(SIG_BLOCK, &all, &usual);
  return usual;
}

#define AFTER_WORK(call) (works_in_team(), printf("%s: %d\n", #call, (int)(call)))

static void sleep_with(const sigset_t *mask) {
  int epoll = epoll_create1(0);
  struct epoll_event event;
  AFTER_WORK(ppoll(NULL, 0, &a_moment, mask));
  AFTER_WORK(checked_ppoll(NULL, 0, &a_moment, mask, 0));
  AFTER_WORK(pselect(0, NULL, NULL, NULL, &a_moment, mask));
  AFTER_WORK(epoll_pwait(epoll, &event, 1, 1, mask));
  AFTER_WORK(syscall(SYS_epoll_pwait2, epoll, &event, 1, &a_moment, mask, sizeof(uint64_t)));
}

static void unblocks_to_sleep(void) {
  sigset_t usual = block_all();
  sleep_with(&usual);
}

static void blocks_by_system_call(void) {
  sigset_t usual = {0};
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, &usual, sizeof(uint64_t));
  sleep_with(&usual);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &usual, NULL, sizeof(uint64_t));
  works();
}

static void suspends(void) {
  sigset_t usual = block_all();
  signal(SIGALRM, count);
  works_in_team();
  ualarm(20000, 0);
  sigsuspend(&usual);
  printf("%d caught\n", n_caught);
}

static void print_pending(void) {
  sigset_t pending, blocked;
  sigpending(&pending);
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int number = 1; number <= N_SIGNALS; number++)
    printf("%d: %d %d\n", number, sigismember(&pending, number), sigismember(&blocked, number));
  fflush(stdout);
}

/* Without its environment, the new program has no recorder. */
static void inherits(void) {
  block_all();
  works_in_team();
  print_pending();
  execle("/proc/self/exe", "signals", "print_pending", NULL, (char *[]){NULL});
}

static void awaits(void) {
  sigset_t all;
  memset(&all, 0xff, sizeof all);
  block_all();
  int fd = signalfd(-1, &all, SFD_NONBLOCK);
  AFTER_WORK(sigtimedwait(&all, NULL, &a_moment));
  AFTER_WORK(read(fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)));
}

/* The kernel restarts a call that an ignored signal has woken, unless a handler runs just then. */
static void restarts(void) {
  works_in_team();
  int failures = 0;
#pragma omp parallel reduction(+ : failures)
  {
    sigset_t usual = block_all();
    for (int i = 0; i < 200000; i++) {
      raise(SIGCHLD);
      failures += ppoll(NULL, 0, &(struct timespec){0}, &usual) != 0;
    }
  }
  printf("%d failures\n", failures);
}

static void reset_by_system_call(int first) {
  works_in_team();
  for (int number = first; number <= N_SIGNALS; number++) {
    uintptr_t action[4] = {0}, old[4] = {0};
    syscall(SYS_rt_sigaction, number, action, old, sizeof(uint64_t));
    printf("%d: %s\n", number, old[0] > (uintptr_t)SIG_IGN ? "handled" : "not");
  }
  works_in_team();
}

static void resets_real_time(void) {
  reset_by_system_call(SIGRTMIN);
}

static void resets_every_signal(void) {
  reset_by_system_call(1);
}

/* The C library has each other thread make this call too, in the handler of its own signal. */
static void sets_user(void) {
  for (int i = 0; i < 2; i++)
    AFTER_WORK(setuid(getuid()));
}

/* The library's own signals too, before it has a handler for them. */
static void is_killed(void) {
  for (int number = 32; number <= N_SIGNALS; number++) {
    int status = -1;
    pid_t child = fork();
    if (child == 0)
      _exit(kill(getpid(), number));
    waitpid(child, &status, 0);
    printf("%d: %d\n", number, status);
  }
  works_in_team();
}

static void print_signal_stack(void) {
  stack_t stack, raw;
  sigaltstack(NULL, &stack);
  syscall(SYS_sigaltstack, NULL, &raw);
  printf("%d %zu, %d %zu\n", stack.ss_flags, stack.ss_size, raw.ss_flags, raw.ss_size);
}

static void asks_for_stack(void) {
#pragma omp parallel
#pragma omp critical
  print_signal_stack();
  works_in_team();
}

/* Below it lies a page that cannot be touched. */
static void set_signal_stack(size_t size) {
  size_t page = (size_t)getpagesize();
  char *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  mprotect(memory, page, PROT_NONE);
  stack_t old = {0};
  int result = sigaltstack(&(stack_t){.ss_sp = memory + page, .ss_size = size}, &old);
  printf("%d, after %d %zu\n", result, old.ss_flags, old.ss_size);
}

/* It leaves room for its own call, but not for another signal's frame. */
static void fill_stack(int number, siginfo_t *info, void *context) {
  char *end = ((ucontext_t *)context)->uc_stack.ss_sp;
  volatile char filler[(char *)__builtin_frame_address(0) - end - 800];
  filler[0] = 0;
  works();
  n_caught += 1 + filler[0];
}

static void fills_own_stack(void) {
  works_in_team();
  set_signal_stack(32 << 10);
  struct sigaction action = {.sa_sigaction = fill_stack, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
  printf("%d caught\n", n_caught);
}

static void works_alone(void) {
#pragma omp parallel num_threads(1)
  works();
}

static void has_large_stack(void) {
  set_signal_stack(256 << 10);
  works_alone();
  print_signal_stack();
}

static void drops_own_stack(void) {
  set_signal_stack(32 << 10);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  works_alone();
  print_signal_stack();
}

static void go_deep(int number) {
  volatile char large[2 << 20];
  for (size_t i = sizeof large; i > 0; i -= 1024)
    large[i - 1] = 1;
  n_caught += large[sizeof large - 1];
}

static void has_deep_handler(void) {
  works_in_team();
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = go_deep, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  printf("%d caught\n", n_caught);
}

void *help(void *unused) {
  return NULL;
}

/* The library is a build of this file. */
static void starts_helper(void) {
  pthread_t thread;
#pragma omp parallel num_threads(1)
  n_caught++;
  pthread_create(&thread, NULL, dlsym(dlopen("./libmpi.so", RTLD_NOW), "help"), NULL);
  pthread_join(thread, NULL);
  works();
}

/* About half of its time is the kernel's. */
__attribute__((noinline)) void alternates(int zeros) {
  static char block[1 << 20];
  for (double end = thread_ms() + 1000; thread_ms() < end;) {
    double start = thread_ms();
    n_caught = read(zeros, block, sizeof block) > 0;
    burn(thread_ms() - start);
  }
}

static void makes_short_calls(void) {
  works_alone();
  alternates(open("/dev/zero", O_RDONLY));
}

/* One call, which fills the same memory over and over. */
static void makes_long_call(void) {
  static char block[1 << 20];
  struct iovec pieces[256];
  for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++)
    pieces[i] = (struct iovec){block, sizeof block};
  int random = open("/dev/urandom", O_RDONLY);
  double start = thread_ms();
  n_caught = readv(random, pieces, sizeof pieces / sizeof *pieces) > 0;
  double middle = thread_ms();
  works_alone();
  printf("%f %f\n", middle - start, thread_ms() - middle);
}

MAIN(CASE(unblocks_to_sleep), CASE(blocks_by_system_call), CASE(suspends), CASE(print_pending),
     CASE(inherits), CASE(awaits), CASE(restarts), CASE(resets_real_time),
     CASE(resets_every_signal), CASE(sets_user), CASE(is_killed), CASE(asks_for_stack),
     CASE(fills_own_stack), CASE(has_large_stack), CASE(drops_own_stack), CASE(has_deep_handler),
     CASE(starts_helper), CASE(makes_short_calls), CASE(makes_long_call))
