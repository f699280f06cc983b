/* Each thread has a timer on its own CPU time, so a thread that sleeps gets no signal. The handler
 * only copies; the launcher unwinds. */
#include "record/sampler.h"

#include "format/names.h"
#include "record/slots.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A coroutine's stack may have no room for a signal's frame. The program's own SA_ONSTACK handlers
 * will run here too, where it has set no such stack itself. */
#define SIGNAL_STACK_SIZE ((size_t)1 << 18)
/* The kernel maps nothing else this close below the main thread's stack. */
#define MAIN_STACK_REACH ((uintptr_t)64 << 20)
/* Programs count up from SIGRTMIN, and Valgrind and QEMU keep the last ones. */
#define HIGHEST_SIGNAL (SIGRTMAX - 4)

extern void *libc_stack_end __asm__("__libc_stack_end");

typedef struct Thread {
  uint8_t signal_stack[SIGNAL_STACK_SIZE];
  int tid;
  timer_t timer;
  bool has_timer;
  uintptr_t stack_start, stack_end;
  struct Thread *next, *previous;
} Thread;

static struct {
  ParspanSpinLock lock; /* held with signals blocked, since a handler may call sigaction() */
  ParspanRing *ring;
  int signal;
  int pid;
  Thread *threads;
} sampler;

static PARSPAN_THREAD_LOCAL Thread *own;
/* Volatile, since glibc declares that sigaction() never comes back here, and our wrapper does. */
static PARSPAN_THREAD_LOCAL volatile bool is_giving_way;

int parspan_sampler_signal(void) {
  return is_giving_way ? 0 : __atomic_load_n(&sampler.signal, __ATOMIC_ACQUIRE);
}

static sigset_t lock(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  parspan_spin_lock(&sampler.lock);
  return before;
}

static void unlock(const sigset_t *before) {
  parspan_spin_unlock(&sampler.lock);
  pthread_sigmask(SIG_SETMASK, before, NULL);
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

static void take_sample(const Thread *thread, const siginfo_t *info, const ucontext_t *context) {
  ParspanSlot *slot = parspan_ring_take(sampler.ring, PARSPAN_SLOT_SAMPLE, sampler.pid);
  if (!slot)
    return;
  uint64_t weight_ns = (1 + (uint64_t)info->si_overrun) * PARSPAN_SAMPLE_PERIOD_NS;
  slot->tid = (uint32_t)thread->tid;
  slot->weight_ns = weight_ns < UINT32_MAX ? (uint32_t)weight_ns : UINT32_MAX;
  slot->registers = parspan_registers_of(context);
  uintptr_t pointer = slot->registers.values[PARSPAN_REGISTER_SP];
  slot->size = readable_size(thread, pointer);
  copy_stack(slot, (const volatile uint64_t *)pointer);
  parspan_ring_post(sampler.ring, slot);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int error = errno;
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &sampler) {
    parspan_sampler_give_way(); /* somebody else's, which must have its default action */
    raise(number);
  } else if (own && parspan_ring_is_closed(sampler.ring)) {
    timer_settime(own->timer, 0, &(struct itimerspec){0}, NULL);
  } else if (own) {
    take_sample(own, info, context);
  }
  errno = error;
}

static void start_timer(Thread *thread) {
  sigset_t before = lock();
  thread->tid = gettid();
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                           .sigev_signo = sampler.signal,
                           .sigev_value.sival_ptr = &sampler};
  event._sigev_un._tid = thread->tid;
  struct timespec period = {.tv_nsec = PARSPAN_SAMPLE_PERIOD_NS};
  thread->has_timer =
      sampler.signal && timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) == 0;
  if (thread->has_timer)
    timer_settime(thread->timer, 0, &(struct itimerspec){period, period}, NULL);
  thread->previous = NULL;
  thread->next = sampler.threads;
  if (thread->next)
    thread->next->previous = thread;
  sampler.threads = own = thread;
  unlock(&before);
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

static bool has_signal_stack(stack_t *current) {
  return sigaltstack(NULL, current) == 0 && !(current->ss_flags & SS_DISABLE);
}

void parspan_sampler_begin_thread(void) {
  if (own || !parspan_sampler_signal() || parspan_ring_is_closed(sampler.ring))
    return;
  Thread *thread = mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (thread == MAP_FAILED)
    return;
  mprotect(thread, (size_t)getpagesize(), PROT_NONE);
  if (!has_signal_stack(&(stack_t){0}))
    sigaltstack(&(stack_t){.ss_sp = thread->signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
  find_stack(thread);
  start_timer(thread);
}

void parspan_sampler_end_thread(void) {
  Thread *thread = own;
  if (!thread || getpid() != sampler.pid)
    return;
  sigset_t before = lock();
  stop_timer(thread);
  *(thread->previous ? &thread->previous->next : &sampler.threads) = thread->next;
  if (thread->next)
    thread->next->previous = thread->previous;
  own = NULL;
  unlock(&before);
  stack_t current;
  bool is_in_use = has_signal_stack(&current) && current.ss_sp == thread->signal_stack &&
                   sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0;
  if (!is_in_use) /* as it is where a handler calls exit() */
    munmap(thread, sizeof *thread);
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
static void release_signal(int number) {
  is_giving_way = true;
  sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
  sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  is_giving_way = false;
}

void parspan_sampler_give_way(void) {
  PARSPAN_VISIT();
  if (getpid() != sampler.pid) { /* after vfork(): no timers, and this memory is the parent's */
    release_signal(sampler.signal);
    return;
  }
  sigset_t before = lock();
  if (sampler.signal) {
    for (Thread *thread = sampler.threads; thread; thread = thread->next)
      stop_timer(thread);
    release_signal(sampler.signal);
    __atomic_store_n(&sampler.signal, 0, __ATOMIC_RELEASE);
    post(PARSPAN_SLOT_GAVE_WAY, 0);
  }
  unlock(&before);
}

static int take_unused_signal(void) {
  struct sigaction ours = {.sa_sigaction = on_signal,
                           .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  sigfillset(&ours.sa_mask);
  for (int number = HIGHEST_SIGNAL; number >= SIGRTMIN; number--) {
    struct sigaction found;
    if (sigaction(number, NULL, &found) == 0 && found.sa_handler == SIG_DFL &&
        sigaction(number, &ours, NULL) == 0)
      return number;
  }
  return 0;
}

void parspan_sampler_start(void) {
  const char *path = getenv(PARSPAN_ENV_RING);
  if (!path || !(sampler.ring = parspan_ring_open(path)))
    return;
  sampler.pid = getpid();
  post(PARSPAN_SLOT_EXEC, 0);
  __atomic_store_n(&sampler.signal, take_unused_signal(), __ATOMIC_RELEASE);
  if (!sampler.signal)
    post(PARSPAN_SLOT_GAVE_WAY, 0);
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
  if (!sampler.signal)
    post(PARSPAN_SLOT_GAVE_WAY, 0);
  if (own)
    start_timer(own);
  else
    parspan_sampler_begin_thread();
}
