/* Samples through perf_event. The events are the launcher's own and stay off in it; its children
 * inherit them, and exec() turns them on. An inherited event needs a ring for each CPU, and
 * the program gets one for each that it may use when it starts. */
#include "launcher/sampler/sampler.h"
#include "launcher/sampler/sources.h"

#include "format/arch.h"
#include "format/ring.h"
#include "launcher/cpus.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* 240 ms of samples, for a program with few CPUs and no neighbours. */
#define LARGEST_RING ((size_t)1 << 20)
#define FEW_CPUS 8U
/* By default, all of a user's processes together may lock this and a page for each online CPU. */
#define USUAL_RING ((size_t)1 << 19)
/* 60 ms, and a drain comes every 40 ms. */
#define SMALLEST_RING ((size_t)1 << 18)
/* What a process may lock besides, at Linux's default limit. */
#define OWN_ALLOWANCE ((size_t)8 << 20)
/* Each holds a descriptor. */
#define MOST_FAULT_EVENTS 512U
/* A page fault takes at least half a microsecond, so this many stand for a sampling period. */
#define FAULTS_TO_A_SAMPLE 3989U
/* It tells their samples from the clock's, which share a ring. */
#define FAULT_STACK_SIZE (PARSPAN_SAMPLE_STACK_SIZE - 8)

typedef struct {
  struct perf_event_mmap_page *page;
  uint64_t head;
  uint64_t tail;
  uint64_t next_ns; /* the time of the record at the tail; UINT64_MAX if there is none */
} Ring;

struct ParspanPerf {
  GArray *rings;
  GArray *fault_events; /* their descriptors */
  ParspanCpus cpus;
  size_t ring_size;
  uint64_t first_ticks, first_ns;
  uint64_t now_ticks, now_ns;
  uint64_t record[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* a copy of one that wraps round */
};

/* The records, after their headers. All but a sample end in an Identity. */
typedef struct {
  uint32_t pid, tid;
  uint64_t time_ns;
} Identity;

typedef struct {
  Identity identity;
  uint64_t abi;
  uint64_t registers[PARSPAN_N_REGISTERS];
  uint64_t stack_size;
  uint8_t stack[]; /* and then how much of it was filled */
} Sample;

typedef struct {
  uint32_t pid, tid;
  uint64_t start, size, file_offset;
  uint32_t major, minor;
  uint64_t inode, generation;
  uint32_t protection, flags;
  char path[];
} Mmap;

typedef struct {
  uint32_t pid, parent_pid, tid, parent_tid;
} Task;

typedef struct {
  uint64_t id, count;
} Lost;

static const unsigned perf_numbers[] = {PARSPAN_REGISTERS_IN_PERF};

static uint64_t register_mask(void) {
  uint64_t mask = 0;
  for (size_t i = 0; i < PARSPAN_N_REGISTERS; i++)
    mask |= UINT64_C(1) << perf_numbers[i];
  return mask;
}

static int open_event(int cpu, bool with_kernel, bool counts_faults) {
  struct perf_event_attr attr = {
      .type = PERF_TYPE_SOFTWARE,
      .size = sizeof attr,
      .config = counts_faults ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_TASK_CLOCK,
      .sample_period = counts_faults ? FAULTS_TO_A_SAMPLE : PARSPAN_SAMPLE_PERIOD_NS,
      .sample_type =
          PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
      .sample_regs_user = register_mask(),
      .sample_stack_user = counts_faults ? FAULT_STACK_SIZE : PARSPAN_SAMPLE_STACK_SIZE,
      .disabled = 1,
      .inherit = cpu >= 0,
      .enable_on_exec = 1,
      .exclude_kernel = !with_kernel,
      .exclude_hv = 1,
      .mmap = !counts_faults,
      .mmap2 = !counts_faults,
      .comm = !counts_faults,
      .comm_exec = !counts_faults,
      .task = !counts_faults,
      .sample_id_all = 1,
      .use_clockid = 1,
      .clockid = CLOCK_MONOTONIC_RAW,
  };
  return (int)syscall(SYS_perf_event_open, &attr, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int parspan_perf_check(bool *sees_kernel) {
  int fd = open_event(-1, true, false);
  *sees_kernel = fd >= 0;
  if (fd < 0 && (fd = open_event(-1, false, false)) < 0)
    return errno;
  close(fd);
  return 0;
}

const char *parspan_perf_explain(int error) {
  switch (error) {
  case EACCES:
  case EPERM:
    return "perf_event is forbidden here";
  case ENOMEM:
    return "perf_event may not lock enough memory for the program's CPUs";
  case EMFILE:
  case ENFILE:
    return "no file descriptor was free for perf_event";
  default:
    return "this kernel's perf_event cannot sample";
  }
}

static size_t mapped_size(const ParspanPerf *perf) {
  return (size_t)getpagesize() + perf->ring_size;
}

/* Where the kernel may not be sampled, page faults stand for its time. Without them it has no line.
 */
static void add_faults(ParspanPerf *perf, int cpu, int ring_fd) {
  int fd = open_event(cpu, false, true);
  if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0)
    g_array_append_val(perf->fault_events, fd);
  else if (fd >= 0)
    close(fd);
}

/* The mapping keeps the event alive, and a child does not inherit it. */
static int add_ring(ParspanPerf *perf, int cpu, bool with_kernel) {
  int fd = open_event(cpu, with_kernel, false);
  if (fd < 0)
    return errno == ENODEV ? 0 : errno; /* the CPU is offline */
  Ring ring = {.page = mmap(NULL, mapped_size(perf), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
  if (ring.page != MAP_FAILED && !with_kernel && perf->fault_events->len < MOST_FAULT_EVENTS)
    add_faults(perf, cpu, fd);
  close(fd);
  if (ring.page == MAP_FAILED)
    return ENOMEM;
  g_array_append_val(perf->rings, ring);
  return 0;
}

static void drop_rings(ParspanPerf *perf) {
  for (guint i = 0; i < perf->rings->len; i++)
    munmap(g_array_index(perf->rings, Ring, i).page, mapped_size(perf));
  g_array_set_size(perf->rings, 0);
  for (guint i = 0; i < perf->fault_events->len; i++)
    close(g_array_index(perf->fault_events, int, i));
  g_array_set_size(perf->fault_events, 0);
}

/* Ranks that are not bound each need a ring on every CPU, and share the user's allowance. */
static size_t choose_ring_size(unsigned cpus, uint32_t ranks) {
  size_t share = (size_t)sysconf(_SC_NPROCESSORS_ONLN) * USUAL_RING / ranks;
  size_t size = cpus <= FEW_CPUS && ranks == 1 ? LARGEST_RING : USUAL_RING;
  while (size * cpus > MAX(share, OWN_ALLOWANCE))
    size /= 2;
  return size;
}

static int add_rings(ParspanPerf *perf, size_t size, bool with_kernel) {
  int error = ENOMEM;
  for (; error == ENOMEM && size >= SMALLEST_RING; size /= 2) {
    drop_rings(perf);
    perf->ring_size = size;
    error = 0;
    for (int cpu = 0; cpu < PARSPAN_MOST_CPUS && !error; cpu++)
      error = parspan_cpus_has(&perf->cpus, (unsigned)cpu) ? add_ring(perf, cpu, with_kernel) : 0;
  }
  return error || perf->rings->len ? error : ENODEV;
}

/* Clusters lift the limit on locked memory for their networks. With the usual one in its place, the
 * kernel keeps to the allowance even those neighbours that we do not know of. */
static int add_rings_within_limit(ParspanPerf *perf, size_t size, bool *sees_kernel) {
  struct rlimit limit = {0};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){MIN(limit.rlim_cur, OWN_ALLOWANCE), limit.rlim_max});
  int error = add_rings(perf, size, true);
  *sees_kernel = !error;
  if (error == EACCES || error == EPERM)
    error = add_rings(perf, size, false);
  setrlimit(RLIMIT_MEMLOCK, &limit);
  return error;
}

ParspanPerf *parspan_perf_open(uint32_t ranks, bool *sees_kernel) {
  ParspanPerf *perf = g_new0(ParspanPerf, 1);
  perf->rings = g_array_new(FALSE, FALSE, sizeof(Ring));
  perf->fault_events = g_array_new(FALSE, FALSE, sizeof(int));
  perf->cpus = parspan_cpus_allowed();
  parspan_arch_anchor(&perf->first_ticks, &perf->first_ns);
  size_t size = choose_ring_size(parspan_cpus_count(&perf->cpus), ranks);
  int error = add_rings_within_limit(perf, size, sees_kernel);
  if (!error)
    return perf;
  parspan_perf_close(perf);
  errno = error;
  return NULL;
}

void parspan_perf_close(ParspanPerf *perf) {
  drop_rings(perf);
  g_array_unref(perf->rings);
  g_array_unref(perf->fault_events);
  g_free(perf);
}

static uint64_t to_ticks(const ParspanPerf *perf, uint64_t ns) {
  double rate =
      (double)(perf->now_ticks - perf->first_ticks) / (double)(perf->now_ns - perf->first_ns);
  return perf->now_ticks - (uint64_t)((double)(perf->now_ns - ns) * rate);
}

/* A thread that is exiting has no user registers, and the record then ends at `abi`. */
static void take_sample(ParspanIntake *intake, const Sample *sample, uint64_t ticks,
                        bool is_in_kernel) {
  if (sample->abi != PERF_SAMPLE_REGS_ABI_64)
    return;
  ParspanSnapshot snapshot = {.stack = sample->stack, .pid = sample->identity.pid, .ticks = ticks};
  for (size_t i = 0; i < PARSPAN_N_REGISTERS; i++) {
    uint64_t earlier = register_mask() & ((UINT64_C(1) << perf_numbers[i]) - 1);
    snapshot.registers.values[i] = sample->registers[__builtin_popcountll(earlier)];
  }
  if (is_in_kernel || sample->stack_size == FAULT_STACK_SIZE)
    snapshot.mode = PARSPAN_IS_AFTER_SYSTEM_CALL(snapshot.registers.values)
                        ? PARSPAN_MODE_SYSTEM_CALL
                        : PARSPAN_MODE_FAULT;
  if (sample->stack_size)
    snapshot.stack_size = *(const uint64_t *)(sample->stack + sample->stack_size);
  ParspanMoment moment = {.pid = sample->identity.pid,
                          .tid = sample->identity.tid,
                          .ticks = ticks,
                          .weight_ns = PARSPAN_SAMPLE_PERIOD_NS};
  parspan_intake_sample(intake, moment, &snapshot);
}

static void take_mmap(ParspanIntake *intake, const Mmap *map) {
  ParspanMapping mapping = {.start = map->start,
                            .end = map->start + map->size,
                            .file_offset = map->file_offset,
                            .inode = map->inode};
  parspan_space_map(parspan_spaces_get(intake->spaces, map->pid), mapping, map->path);
}

static void take_record(ParspanIntake *intake, const struct perf_event_header *header,
                        uint64_t ticks) {
  const void *body = header + 1;
  const Task *task = body;
  if (header->type == PERF_RECORD_SAMPLE) {
    take_sample(intake, body, ticks,
                (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL);
  } else if (header->type == PERF_RECORD_MMAP2) {
    take_mmap(intake, body);
  } else if (header->type == PERF_RECORD_LOST) {
    parspan_store_lost(intake->store, ((const Lost *)body)->count);
  } else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
    parspan_spaces_forget(intake->spaces, task->pid);
    parspan_store_image(intake->store, task->pid, ticks);
  } else if (header->type == PERF_RECORD_FORK && task->pid != task->parent_pid) {
    parspan_spaces_fork(intake->spaces, task->parent_pid, task->pid);
    parspan_store_image(intake->store, task->pid, ticks);
  } else if (header->type == PERF_RECORD_EXIT && task->pid == task->tid) {
    parspan_spaces_forget(intake->spaces, task->pid);
  }
}

/* Records are made of whole words, so no word wraps round. */
static const void *word_at(const ParspanPerf *perf, const Ring *ring, uint64_t position) {
  return (const uint8_t *)ring->page + getpagesize() + (position & (perf->ring_size - 1));
}

static void peek(const ParspanPerf *perf, Ring *ring) {
  ring->next_ns = UINT64_MAX;
  if (ring->tail >= ring->head)
    return;
  const struct perf_event_header *header = word_at(perf, ring, ring->tail);
  size_t end =
      header->type == PERF_RECORD_SAMPLE ? sizeof *header + sizeof(Identity) : header->size;
  ring->next_ns = *(const uint64_t *)word_at(perf, ring, ring->tail + end - sizeof(uint64_t));
}

static void take_next(ParspanPerf *perf, Ring *ring, ParspanIntake *intake) {
  const struct perf_event_header *header = word_at(perf, ring, ring->tail);
  size_t before_end = perf->ring_size - (ring->tail & (perf->ring_size - 1));
  if (header->size > before_end) {
    memcpy(mempcpy(perf->record, header, before_end), word_at(perf, ring, 0),
           header->size - before_end);
    header = (const void *)perf->record;
  }
  take_record(intake, header, to_ticks(perf, ring->next_ns));
  ring->tail += header->size;
  __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
  peek(perf, ring);
}

static Ring *earliest_ring(const ParspanPerf *perf) {
  Ring *earliest = &g_array_index(perf->rings, Ring, 0);
  for (guint i = 1; i < perf->rings->len; i++)
    if (g_array_index(perf->rings, Ring, i).next_ns < earliest->next_ns)
      earliest = &g_array_index(perf->rings, Ring, i);
  return earliest;
}

/* In order of time, and only up to now: a later sample's mapping may be in a ring already read. */
void parspan_perf_drain(ParspanPerf *perf, ParspanIntake *intake) {
  parspan_arch_anchor(&perf->now_ticks, &perf->now_ns);
  for (guint i = 0; i < perf->rings->len; i++) {
    Ring *ring = &g_array_index(perf->rings, Ring, i);
    ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    peek(perf, ring);
  }
  for (Ring *ring; (ring = earliest_ring(perf))->next_ns <= perf->now_ns;)
    take_next(perf, ring, intake);
}
