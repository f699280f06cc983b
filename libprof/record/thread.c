/* Takes threads into the recording, and lets them go. */
#include "record/process.h"

#include "format/aside.h"
#include "record/machine.h"
#include "record/sampler.h"

#include <sys/mman.h>
#include <unistd.h>

#define MOST_MASKS 16U

PARSPAN_THREAD_LOCAL ParspanThread *parspan_thread;
PARSPAN_THREAD_LOCAL unsigned parspan_holds_spin_lock;

static pthread_key_t exit_key;

static struct {
  ParspanSpinLock lock;
  ParspanThread *living;
  uint32_t last_stream;
  uint64_t ended_cpu_ns;
} threads;

static void enlist(ParspanThread *thread) {
  parspan_spin_lock(&threads.lock);
  thread->stream = ++threads.last_stream;
  thread->next = threads.living;
  if (thread->next)
    thread->next->previous = thread;
  threads.living = thread;
  parspan_spin_unlock(&threads.lock);
}

static void delist(ParspanThread *thread) {
  parspan_spin_lock(&threads.lock);
  threads.ended_cpu_ns += parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) + PARSPAN_THREAD_END_NS;
  *(thread->previous ? &thread->previous->next : &threads.living) = thread->next;
  if (thread->next)
    thread->next->previous = thread->previous;
  parspan_spin_unlock(&threads.lock);
}

static void detach(ParspanTag last_event) {
  ParspanThread *thread = parspan_thread;
  parspan_emit(thread, last_event);
  parspan_hold_counter = (ParspanHoldCounter){0};
  parspan_thread = NULL;
  parspan_stream_close(thread);
  parspan_counter_close(&thread->counter);
  parspan_counter_close(&thread->sample_guard);
  parspan_tally_close(&thread->tally);
  parspan_sampler_end_thread();
  delist(thread);
  munmap(thread, sizeof *thread);
}

/* Setting the key again puts us after the program's own destructors, whose time is its work. */
static void on_thread_exit(void *unused) {
  PARSPAN_VISIT();
  ParspanThread *thread = parspan_thread;
  if (thread && ++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1)
    pthread_setspecific(exit_key, thread);
  else if (thread)
    detach(thread->has_task ? PARSPAN_EVENT_END : PARSPAN_EVENT_TICK);
}

/* The kernel lets threads swap perf events that are all inherited. One that steps aside would hand
 * over the period that the launcher's sampler has begun, which would end with the other thread. An
 * event of its own prevents that. */
static void guard_samples(ParspanThread *thread) {
  static const ParspanCountable nothing = {
      .type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_DUMMY}, .exclude_kernel = true};
  if (parspan_process.is_sampled_by_perf)
    parspan_counter_open_event(&thread->sample_guard, &nothing);
}

/* The state is mapped, not allocated: the program's allocator may be what called us. */
static ParspanThread *attach(uint64_t birth_ticks, ParspanCpuTime cpu, const ParspanTally *tally) {
  if (!parspan_process_start())
    return NULL;
  ParspanThread *thread =
      mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (thread == MAP_FAILED) {
    parspan_process_fail(errno);
    return NULL;
  }
  thread->cpu = cpu;
  thread->tally = *tally;
  pthread_getcpuclockid(pthread_self(), &thread->cpu_clock);
  pthread_setspecific(exit_key, thread);
  guard_samples(thread);
  parspan_helpers_leave();
  enlist(thread);
  if (thread->stream >= PARSPAN_ID_STEP)
    parspan_process_fail(EOVERFLOW);
  parspan_fact(PARSPAN_RECORD_THREAD,
               PARSPAN_FIELDS(PARSPAN_NUMBER(thread->stream), PARSPAN_NUMBER(gettid())));
  parspan_sampler_begin_thread();
  parspan_stream_init(thread, birth_ticks);
  return parspan_thread = thread;
}

static bool needs_no_attaching(void) {
  return parspan_thread ||
         __atomic_load_n(&parspan_process.state, __ATOMIC_RELAXED) == PARSPAN_PROCESS_STOPPED;
}

/* The kernel's totals run on through exec(), and the program before it may have its own part. */
static ParspanTally tally_since_birth(bool is_inherited) {
  ParspanTally tally;
  parspan_tally_init(&tally, &parspan_process_events);
  parspan_tally_read_software(&tally);
  tally.missed |= is_inherited ? UINT32_MAX : 0;
  return tally;
}

ParspanThread *parspan_thread_attach_root(void) {
  if (needs_no_attaching())
    return parspan_thread;
  PARSPAN_VISIT();
  parspan_process_find_birth();
  uint64_t now = parspan_arch_ticks();
  double rate = parspan_process.ticks_per_ns;
  /* Only the main thread's birth is known. Another is taken to have run without a break. */
  uint64_t birth = gettid() == getpid()
                       ? parspan_process.birth_ticks
                       : now - (uint64_t)((double)parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) * rate);
  ParspanCpuTime cpu = {.cpu_ns = gettid() == getpid() ? parspan_process.foreign_cpu_ns : 0};
  bool is_inherited = gettid() == getpid() && parspan_process.follows_exec;
  ParspanStretch prefix = parspan_cpu_time_advance(&cpu, (uint64_t)((double)(now - birth) / rate));
  ParspanTally tally = tally_since_birth(is_inherited);
  ParspanThread *thread = attach(birth, cpu, &tally);
  if (thread) {
    thread->has_task = true;
    parspan_stream_begin_root(thread, now, prefix);
  }
  return thread;
}

ParspanThread *parspan_thread_attach_worker(void) {
  if (needs_no_attaching())
    return parspan_thread;
  PARSPAN_VISIT();
  parspan_process_find_birth();
  ParspanCpuTime cpu = {0};
  parspan_cpu_time_skip(&cpu);
  ParspanTally tally;
  parspan_tally_init(&tally, &parspan_process_events);
  ParspanThread *thread = attach(parspan_arch_ticks(), cpu, &tally);
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_TICK);
  return thread;
}

ParspanThread *parspan_thread_attach_child(uint64_t id) {
  ParspanThread *thread = parspan_thread_attach_worker();
  if (thread) {
    thread->has_task = true;
    parspan_thread_record_affinity(thread);
    parspan_emit_begin(thread, id);
  }
  return thread;
}

void parspan_thread_record_affinity(ParspanThread *thread) {
  PARSPAN_VISIT();
  ParspanCpuMask mask;
  size_t size = parspan_affinity_read(&mask);
  uint64_t hash = parspan_hash(&mask, size);
  if (hash == thread->mask_hash || thread->masks == MOST_MASKS)
    return;
  thread->mask_hash = hash;
  thread->masks++;
  parspan_fact(PARSPAN_RECORD_AFFINITY,
               PARSPAN_FIELDS(PARSPAN_NUMBER(thread->stream), parspan_field_bytes(&mask, size)));
}

/* The list has the latest stream first. */
clockid_t parspan_threads_find_in_task(uint32_t *stream) {
  uint32_t least = *stream;
  clockid_t clock = 0;
  parspan_spin_lock(&threads.lock);
  for (const ParspanThread *thread = threads.living; thread && thread->stream >= least;
       thread = thread->next) {
    if (__atomic_load_n(&thread->is_in_task, __ATOMIC_ACQUIRE)) {
      clock = thread->cpu_clock;
      *stream = thread->stream;
    }
  }
  parspan_spin_unlock(&threads.lock);
  return clock;
}

void parspan_threads_init(void) {
  pthread_key_create(&exit_key, on_thread_exit);
}

uint64_t parspan_threads_finish(bool is_final) {
  if (parspan_thread && is_final) /* it may be inside any number of tasks, which stay open */
    detach(PARSPAN_EVENT_TICK);
  else if (parspan_thread)
    parspan_emit(parspan_thread, PARSPAN_EVENT_TICK);
  parspan_spin_lock(&threads.lock);
  uint64_t total_ns = threads.ended_cpu_ns;
  for (const ParspanThread *thread = threads.living; thread; thread = thread->next) {
    /* The thread may be moving on. The reader drops a tail that later events overtook. */
    uint64_t asked_ticks = __atomic_load_n(&thread->asked_ticks, __ATOMIC_RELAXED);
    uint64_t asked_ns = __atomic_load_n(&thread->cpu.cpu_ns, __ATOMIC_RELAXED);
    uint64_t cpu_ns = parspan_clock_ns(thread->cpu_clock);
    total_ns += cpu_ns;
    if (cpu_ns > asked_ns)
      parspan_fact(PARSPAN_RECORD_TAIL,
                   PARSPAN_FIELDS(PARSPAN_NUMBER(thread->stream), PARSPAN_NUMBER(asked_ticks),
                                  PARSPAN_NUMBER(cpu_ns - asked_ns)));
  }
  parspan_spin_unlock(&threads.lock);
  return total_ns;
}

void parspan_threads_forget(void) {
  threads = (__typeof__(threads)){0};
  parspan_hold_counter = (ParspanHoldCounter){0};
  parspan_thread = NULL;
}
