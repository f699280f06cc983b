/* Each thread has a timer on its own time in user mode. Such a timer expires only in a tick that
 * has interrupted the program's code, so its signal never meets a system call. The handler only
 * copies; the launcher unwinds. */
#include "record/sampler.h"

#include "format/arch.h"
#include "format/aside.h"
#include "format/names.h"
#include "record/slots.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's MAKE_THREAD_CPUCLOCK(0, CPUCLOCK_VIRT). CLOCK_THREAD_CPUTIME_ID can expire inside a
 * call, and then makes EINTR of a restart that the program would not have noticed. */
#define THREAD_USER_CLOCK ((clockid_t)-3)
/* Its CPUCLOCK_PROF: the ticks that found the thread running, in either mode. */
#define THREAD_TICK_CLOCK ((clockid_t)-4)
#define MOST_TICKED_NS 32000000U
/* Time in the kernel with fewer page faults than one in this long is something else. */
#define LONGEST_FAULT_NS 20000U

/* The handler has a stack of its own, since a coroutine's may have no room for a signal's frame. */
#define LEAST_SIGNAL_STACK ((size_t)256 << 10)
#define MOST_SIGNAL_STACK ((size_t)8 << 20)
/* On a smaller one of the program's, a sample may not fit below the program's own handler. */
#define LEAST_SHARED_SIGNAL_STACK ((size_t)128 << 10)
/* The kernel maps nothing else this close below the main thread's stack. */
#define MAIN_STACK_REACH ((uintptr_t)64 << 20)

extern void *libc_stack_end __asm__("__libc_stack_end");

/* The kernel's sigset_t and struct sigaction. */
typedef uint64_t Mask;
typedef struct {
  union {
    sighandler_t disposition;
    void (*handler)(int, siginfo_t *, void *);
  };
  unsigned long flags;
  void (*restorer)(void);
  Mask mask;
} Action;

#if defined(__x86_64__)
/* Here the kernel has no code of its own to return from a handler. Unwinders know these bytes. */
void parspan_sampler_restore(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        "nop\n"
        "parspan_sampler_restore: movq $15, %rax\n" /* rt_sigreturn */
        "syscall\n"
        ".popsection");
#define RESTORER parspan_sampler_restore
#define RESTORER_FLAG 0x04000000 /* SA_RESTORER */
#else
#define RESTORER NULL
#define RESTORER_FLAG 0
#endif

typedef struct {
  uint64_t cpu_ns;
  uint64_t ticked_ns;
  uint64_t user_ns; /* of those ticks */
  uint64_t faults;
} Usage;

/* It lies just above its signal stack, in one mapping. */
typedef struct Thread {
  stack_t signal_stack;
  int tid;
  timer_t timer;
  bool has_timer;
  Usage sampled;
  uintptr_t stack_start, stack_end;
  struct Thread *next, *previous;
} Thread;

static struct {
  ParspanSpinLock lock; /* held with signals blocked, since a handler may call our wrappers */
  ParspanRing *ring;
  bool has_given_way;
  Action displaced; /* what the signal would do without us */
  int pid;
  Thread *threads;
} sampler;

static PARSPAN_THREAD_LOCAL Thread *own;
/* Volatile, since glibc declares that syscall() never comes back here, and our wrapper does. */
static PARSPAN_THREAD_LOCAL volatile bool is_calling;

/* The C library refuses the signal, and a sanitizer's wrappers must not run in the handler. */
static long call_kernel(long number, long first, const void *second, void *third) {
  bool was_calling = is_calling;
  is_calling = true;
  long result = syscall(number, first, second, third, sizeof(Mask));
  is_calling = was_calling;
  return result;
}

static void swap_action(const Action *action, Action *old) {
  call_kernel(SYS_rt_sigaction, PARSPAN_SAMPLER_SIGNAL, action, old);
}

static bool swap_signal_stack(const stack_t *stack, stack_t *old) {
  return call_kernel(SYS_sigaltstack, (long)stack, old, NULL) == 0;
}

static uint64_t read_clock_ns(clockid_t clock) {
  struct timespec now = {0};
  call_kernel(SYS_clock_gettime, clock, &now, NULL);
  return (uint64_t)now.tv_sec * PARSPAN_NS_PER_S + (uint64_t)now.tv_nsec;
}

static Usage read_usage(void) {
  struct rusage usage = {0};
  call_kernel(SYS_getrusage, RUSAGE_THREAD, &usage, NULL);
  return (Usage){.cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID),
                 .ticked_ns = read_clock_ns(THREAD_TICK_CLOCK),
                 .user_ns = read_clock_ns(THREAD_USER_CLOCK),
                 .faults = (uint64_t)usage.ru_minflt};
}

static Mask lock(void) {
  Mask before = 0;
  call_kernel(SYS_rt_sigprocmask, SIG_BLOCK, &(Mask){UINT64_MAX}, &before);
  parspan_spin_lock(&sampler.lock);
  return before;
}

static void unlock(Mask before) {
  parspan_spin_unlock(&sampler.lock);
  call_kernel(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL);
}

static void set_period(const Thread *thread, long period_ns) {
  struct timespec period = {.tv_nsec = period_ns};
  if (thread->has_timer)
    timer_settime(thread->timer, 0, &(struct itimerspec){period, period}, NULL);
}

/* Of a stack that is not the thread's own, only the page in use is known to be there. */
static size_t readable_size(const Thread *thread, uintptr_t pointer) {
  bool is_own = pointer >= thread->stack_start && pointer < thread->stack_end;
  size_t size = is_own ? thread->stack_end - pointer : -pointer % (size_t)getpagesize();
  return size < PARSPAN_SAMPLE_STACK_SIZE ? size : PARSPAN_SAMPLE_STACK_SIZE;
}

/* Not by memcpy(), which a sanitizer would check against the program's red zones. */
static void copy_stack(ParspanSlot *slot, const volatile uint64_t *stack) {
  for (size_t i = 0; i < slot->size / sizeof *stack; i++)
    ((uint64_t *)slot->bytes)[i] = stack[i];
}

/* A sample stands for all CPU time since the last, so that a loop gets its page faults. But after
 * many ticks in the kernel it gets only a share, since one long call is not the next line's doing.
 * CPU time cannot tell that case: on a crowded CPU, a thread may run for long between ticks. */
static uint32_t weigh_sample(const Thread *thread, Usage last) {
  uint64_t weight_ns = thread->sampled.cpu_ns - last.cpu_ns;
  uint64_t ticked_ns = thread->sampled.ticked_ns - last.ticked_ns;
  if (ticked_ns > MOST_TICKED_NS)
    weight_ns = (uint64_t)((double)weight_ns * MOST_TICKED_NS / (double)ticked_ns);
  return (uint32_t)MIN(weight_ns, UINT32_MAX);
}

static double share_in_faults(const Thread *thread, Usage last) {
  uint64_t ticked_ns = thread->sampled.ticked_ns - last.ticked_ns;
  uint64_t user_ns = thread->sampled.user_ns - last.user_ns;
  bool faults = ticked_ns > user_ns &&
                (thread->sampled.faults - last.faults) * LONGEST_FAULT_NS > ticked_ns - user_ns;
  return faults ? 1 - (double)user_ns / (double)ticked_ns : 0;
}

static void take_sample(Thread *thread, const ucontext_t *context) {
  Usage last = thread->sampled;
  thread->sampled = read_usage();
  uint32_t weight_ns = weigh_sample(thread, last);
  ParspanSlot *slot = parspan_ring_take(sampler.ring, PARSPAN_SLOT_SAMPLE, sampler.pid);
  if (!slot)
    return;
  slot->tid = (uint32_t)thread->tid;
  slot->weight_ns = weight_ns;
  slot->fault_ns = (uint32_t)(weight_ns * share_in_faults(thread, last));
  slot->registers = parspan_registers_of(context);
  uintptr_t pointer = slot->registers.values[PARSPAN_REGISTER_SP];
  slot->size = readable_size(thread, pointer);
  copy_stack(slot, (const volatile uint64_t *)pointer);
  parspan_ring_post(sampler.ring, slot);
}

static void pass_on(int number, siginfo_t *info, void *context) {
  if (sampler.displaced.disposition == SIG_DFL) {
    swap_action(&sampler.displaced, NULL);
    tgkill(getpid(), gettid(), number);
  } else if (sampler.displaced.disposition != SIG_IGN) {
    sampler.displaced.handler(number, info, context);
  }
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int error = errno;
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &sampler)
    pass_on(number, info, context);
  else if (own && parspan_ring_is_closed(sampler.ring))
    set_period(own, 0);
  else if (own)
    take_sample(own, context);
  errno = error;
}

static bool is_sampling(void) {
  return sampler.ring && !parspan_ring_is_closed(sampler.ring);
}

void parspan_sampler_take_signal(void) {
  if (!is_sampling())
    return;
  Mask before = lock();
  Action found = {0};
  swap_action(NULL, &found);
  if (!sampler.has_given_way && found.handler != on_signal) {
    sampler.displaced = found;
    swap_action(&(Action){.handler = on_signal,
                          .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | RESTORER_FLAG,
                          .restorer = RESTORER,
                          .mask = UINT64_MAX},
                NULL);
  }
  unlock(before);
}

/* Returns the size of the signal stack that the thread then has. */
static size_t offer_signal_stack(const Thread *thread) {
  stack_t current = {0};
  swap_signal_stack(NULL, &current);
  if ((current.ss_flags & SS_DISABLE) && swap_signal_stack(&thread->signal_stack, NULL))
    return thread->signal_stack.ss_size;
  return current.ss_size;
}

/* It fails while a handler runs on it. */
static bool withdraw_signal_stack(const Thread *thread) {
  stack_t current = {0};
  swap_signal_stack(NULL, &current);
  return current.ss_sp != thread->signal_stack.ss_sp ||
         swap_signal_stack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

/* After vfork() there is no timer, and this memory is the parent's. */
static bool is_own_process(void) {
  return getpid() == sampler.pid;
}

bool parspan_sampler_pause(void) {
  if (is_calling || !own)
    return false;
  PARSPAN_VISIT();
  withdraw_signal_stack(own);
  if (!is_own_process())
    return false;
  Mask before = lock();
  set_period(own, 0);
  unlock(before);
  return true;
}

void parspan_sampler_resume(void) {
  PARSPAN_VISIT();
  Mask before = lock();
  bool is_blocked = before >> (PARSPAN_SAMPLER_SIGNAL - 1) & 1;
  if (offer_signal_stack(own) >= LEAST_SHARED_SIGNAL_STACK && !is_blocked)
    set_period(own, PARSPAN_SAMPLE_PERIOD_NS);
  unlock(before);
}

static void start_timer(Thread *thread) {
  Mask before = lock();
  thread->tid = gettid();
  thread->sampled = read_usage();
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                           .sigev_signo = PARSPAN_SAMPLER_SIGNAL,
                           .sigev_value.sival_ptr = &sampler};
  event._sigev_un._tid = thread->tid;
  thread->has_timer =
      !sampler.has_given_way && timer_create(THREAD_USER_CLOCK, &event, &thread->timer) == 0;
  thread->previous = NULL;
  thread->next = sampler.threads;
  if (thread->next)
    thread->next->previous = thread;
  sampler.threads = own = thread;
  unlock(before);
  parspan_sampler_resume();
}

static void stop_timer(Thread *thread) {
  if (thread->has_timer)
    timer_delete(thread->timer);
  thread->has_timer = false;
}

static void find_stack(Thread *thread) {
  pthread_attr_t attributes;
  if (gettid() == getpid()) { /* pthread_getattr_np() would parse all the mappings */
    thread->stack_end = (uintptr_t)libc_stack_end;
    thread->stack_start = thread->stack_end - MAIN_STACK_REACH;
  } else if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void *start = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
    thread->stack_start = (uintptr_t)start;
    thread->stack_end = thread->stack_start + size;
  }
}

/* Where the program has set no signal stack, its SA_ONSTACK handlers run on ours. So they get the
 * room that they would have had, unless addresses are scarce. */
static size_t signal_stack_size(const Thread *thread) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
    return LEAST_SIGNAL_STACK;
  size_t size = MIN(thread->stack_end - thread->stack_start, MOST_SIGNAL_STACK);
  return roundup(size + 1, LEAST_SIGNAL_STACK);
}

static Thread *map_thread(void) {
  Thread thread = {0};
  find_stack(&thread);
  size_t size = signal_stack_size(&thread);
  char *stack = mmap(NULL, size + sizeof thread, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (stack == MAP_FAILED)
    return NULL;
  madvise(stack, size + sizeof thread, MADV_NOHUGEPAGE);
  mprotect(stack, (size_t)getpagesize(), PROT_NONE);
  thread.signal_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  Thread *mapped = (Thread *)(stack + size);
  *mapped = thread;
  return mapped;
}

void parspan_sampler_begin_thread(void) {
  parspan_sampler_take_signal();
  Thread *thread = !own && is_sampling() ? map_thread() : NULL;
  if (thread)
    start_timer(thread);
}

void parspan_sampler_end_thread(void) {
  Thread *thread = own;
  if (!thread || !is_own_process())
    return;
  Mask before = lock();
  stop_timer(thread);
  *(thread->previous ? &thread->previous->next : &sampler.threads) = thread->next;
  if (thread->next)
    thread->next->previous = thread->previous;
  own = NULL;
  unlock(before);
  if (withdraw_signal_stack(thread)) /* not where a handler calls exit() */
    munmap(thread->signal_stack.ss_sp, thread->signal_stack.ss_size + sizeof *thread);
}

static void post(ParspanSlotKind kind, int parent) {
  ParspanSlot *slot = parspan_ring_take(sampler.ring, kind, sampler.pid);
  if (!slot)
    return;
  slot->tid = (uint32_t)parent;
  if (kind == PARSPAN_SLOT_EXEC)
    parspan_slot_fill_with_maps(slot);
  parspan_ring_post(sampler.ring, slot);
}

/* Ignoring a signal discards those that are pending. */
static void release_signal(void) {
  Action found = {0};
  swap_action(NULL, &found);
  if (found.handler == on_signal) {
    swap_action(&(Action){.disposition = SIG_IGN}, NULL);
    swap_action(&sampler.displaced, NULL);
  }
}

void parspan_sampler_give_way(void) {
  if (is_calling || !sampler.ring)
    return;
  PARSPAN_VISIT();
  if (!is_own_process()) {
    release_signal();
    return;
  }
  Mask before = lock();
  if (!sampler.has_given_way) {
    sampler.has_given_way = true;
    for (Thread *thread = sampler.threads; thread; thread = thread->next)
      stop_timer(thread);
    release_signal();
    post(PARSPAN_SLOT_GAVE_WAY, 0);
  }
  unlock(before);
}

static int join_ring(void *path) {
  if (!(sampler.ring = parspan_ring_open(path)))
    return ENOENT;
  sampler.pid = getpid();
  post(PARSPAN_SLOT_EXEC, 0);
  return 0;
}

void parspan_sampler_start(void) {
  char *path = getenv(PARSPAN_ENV_RING);
  if (!path || parspan_aside(join_ring, path) != 0)
    return;
  parspan_sampler_begin_thread();
}

/* The child has the handler, the ring and this thread's signal stack, but no timer. */
void parspan_sampler_follow_fork(void) {
  if (!sampler.ring)
    return;
  PARSPAN_VISIT();
  int parent = sampler.pid;
  sampler.lock = (ParspanSpinLock){0};
  sampler.threads = NULL;
  sampler.pid = getpid();
  post(PARSPAN_SLOT_FORK, parent);
  if (sampler.has_given_way)
    post(PARSPAN_SLOT_GAVE_WAY, 0);
  parspan_sampler_take_signal();
  if (own)
    start_timer(own);
  else
    parspan_sampler_begin_thread();
}
