/* The copy of the program in which variants run, cut off from everything that it could change.
 * It is a clone with no exit signal: fork handlers, SIGCHLD and the program's wait() never see it.
 * Other threads may have held libc's locks, so it calls nothing that takes one. */
#include "verbs/loops/agent/agent.h"

#include "format/libc.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_SIZE (1 << 17)
#define ATTEMPT_CPU_S 2
#define CHILD_CPU_S 20
#define MOST_SHARED 4096

typedef struct {
  const ParspanAgentLoop *loop;
  const ParspanRegisters *registers;
  const void *vectors;
  ParspanCapture *capture;
  pid_t parent;
} Errand;

static sigjmp_buf recovery;
static struct { uintptr_t start, end; } shared[MOST_SHARED], plan;
static size_t n_shared;

/* A line is "START-END rwxs ...". The plan's own mapping takes the findings. */
static bool seal_if_shared(const char *line, uintptr_t own) {
  char *rest;
  uintptr_t start = strtoull(line, &rest, 16);
  uintptr_t end = strtoull(rest + 1, &rest, 16);
  if (start <= own && own < end) {
    plan.start = start;
    plan.end = end;
    return true;
  }
  if (rest[2] != 'w' || rest[4] != 's')
    return true;
  if (n_shared < MOST_SHARED) {
    shared[n_shared].start = start;
    shared[n_shared++].end = end;
  }
  return mprotect((void *)start, end - start, PROT_NONE) == 0;
}

/* A copy shares these with the program, so touching one must fault. */
static bool seal_shared_mappings(const void *own) {
  char block[4096];
  char line[64] = "";
  size_t length = 0;
  long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY);
  long count;
  while ((count = syscall(SYS_read, fd, block, sizeof block)) > 0) {
    for (long i = 0; i < count; i++) {
      if (block[i] == '\n' && !seal_if_shared(line, (uintptr_t)own))
        return false;
      line[length] = block[i];
      length = block[i] == '\n' ? 0 : length + (length + 2 < sizeof line);
    }
  }
  return count == 0;
}

_Noreturn void parspan_agent_abandon(ParspanFate fate) {
  siglongjmp(recovery, (int)fate);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  uintptr_t address = (uintptr_t)info->si_addr;
  for (size_t i = 0; number == SIGSEGV && i < n_shared; i++)
    if (shared[i].start <= address && address < shared[i].end)
      parspan_agent_abandon(PARSPAN_FATE_SHARED);
  parspan_agent_abandon(number == SIGVTALRM ? PARSPAN_FATE_HUNG : PARSPAN_FATE_CRASHED);
}

/* Every other signal stays blocked. */
static bool catch_faults(void) {
  static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGVTALRM};
  static char stack[STACK_SIZE];
  struct sigaction action = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  sigset_t set;
  sigemptyset(&set);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    sigaddset(&set, numbers[i]);
    sigaction(numbers[i], &action, NULL);
  }
  return sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0 &&
         sigprocmask(SIG_UNBLOCK, &set, NULL) == 0;
}

static void set_limit(time_t seconds) {
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {.tv_sec = seconds}}, NULL);
}

ParspanFate parspan_agent_attempt(ParspanFate (*action)(ParspanVariant), ParspanVariant variant) {
  volatile ParspanFate fate = (ParspanFate)sigsetjmp(recovery, false);
  if (!fate) {
    set_limit(ATTEMPT_CPU_S);
    fate = action(variant);
  }
  set_limit(0);
  return fate;
}

/* Linux has close_range() since 5.9. */
static void close_descriptors(void) {
  if (syscall(SYS_close_range, 0, ~0U, 0) != 0)
    for (long fd = sysconf(_SC_OPEN_MAX); fd-- > 0;)
      syscall(SYS_close, fd);
}

#define ALLOW(name)                                                                                \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                           \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* A library's function is trusted by its name, but the program may have put another in its place,
 * and the loader may want a lock to find it. So only the replays' own system calls are let through.
 * Without the flag, older kernels would slow the loads of a process that has a filter. */
static bool forbid_system_calls(void) {
  static struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      ALLOW(clock_gettime),
      ALLOW(mprotect),
      ALLOW(setitimer),
      ALLOW(mmap),
      ALLOW(exit),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                 &(struct sock_fprog){sizeof filter / sizeof *filter, filter}) == 0;
}

/* A replay may write beyond the program's arrays, so the plan is read-only until all have ended. */
static void replay_apart(const Errand *errand) {
  ParspanCapture capture = *errand->capture;
  ParspanAgentLoop loop = *errand->loop;
  uint64_t least_speed_test = *loop.least_speed_test;
  loop.least_speed_test = &least_speed_test;
  errand->capture->fates[PARSPAN_VARIANT_REFERENCE] = PARSPAN_FATE_HUNG; /* if it gets no further */
  if (mprotect((void *)plan.start, plan.end - plan.start, PROT_READ) != 0)
    return;
  parspan_agent_replay(&loop, errand->registers, errand->vectors, &capture);
  if (mprotect((void *)plan.start, plan.end - plan.start, PROT_READ | PROT_WRITE) != 0)
    return;
  *errand->loop->least_speed_test = least_speed_test;
  *errand->capture = capture;
}

/* Descriptors go at once, so that a pipe which the program closes is closed. */
static int run_child(void *data) {
  const Errand *errand = data;
  close_descriptors();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setrlimit(RLIMIT_CPU, &(struct rlimit){CHILD_CPU_S, CHILD_CPU_S});
  if (getppid() == errand->parent && seal_shared_mappings(errand->capture) && catch_faults()) {
    prctl(PR_SET_DUMPABLE, 0);
    if (!errand->loop->plan->has_calls || forbid_system_calls())
      replay_apart(errand);
  }
  return 0;
}

/* The child has a stack of its own, because the loop runs on this one. */
void parspan_agent_capture(const ParspanAgentLoop *loop, const ParspanRegisters *registers,
                           const void *vectors, ParspanCapture *capture) {
  static _Alignas(16) char stack[STACK_SIZE];
  capture->fates[PARSPAN_VARIANT_REFERENCE] = PARSPAN_FATE_NO_CHILD;
  pid_t child = clone(run_child, stack + sizeof stack, 0,
                      &(Errand){.loop = loop,
                                .registers = registers,
                                .vectors = vectors,
                                .capture = capture,
                                .parent = getpid()});
  if (child > 0)
    syscall(SYS_wait4, child, NULL, __WALL, NULL);
}
