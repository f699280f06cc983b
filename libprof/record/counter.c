#include "record/counter.h"

#include "format/arch.h"
#include "format/aside.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHECK_NS 100000
#define CHECK_READS UINT64_C(16)
/* A hypervisor that traps rdpmc makes each read cost a microsecond or more. */
#define DEAREST_READ_NS 150
#define SLOWEST_GHZ 0.3
#define FASTEST_GHZ 7.0

typedef struct {
  const struct perf_event_attr *attr;
  pid_t thread;
  ParspanCounter *counter;
} Opening;

static int map_event(void *data) {
  const Opening *opening = data;
  int fd = (int)syscall(SYS_perf_event_open, opening->attr, opening->thread, -1, -1,
                        PERF_FLAG_FD_CLOEXEC);
  if (fd < 0)
    return errno;
  void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
  int error = page == MAP_FAILED ? errno : 0;
  close(fd); /* the mapping keeps the event alive */
  if (!error)
    opening->counter->page = page;
  return error;
}

int parspan_counter_open_event(ParspanCounter *counter, const ParspanCountable *event) {
  *counter = (ParspanCounter){0};
  struct perf_event_attr attr = {.type = event->type,
                                 .size = sizeof attr,
                                 .config = event->config[0],
                                 .config1 = event->config[1],
                                 .config2 = event->config[2],
                                 .exclude_user = event->exclude_user,
                                 .exclude_kernel = event->exclude_kernel,
                                 .exclude_hv = 1};
  return parspan_aside(map_event,
                       &(Opening){.attr = &attr, .thread = gettid(), .counter = counter});
}

int parspan_counter_open(ParspanCounter *counter, bool with_kernel) {
  ParspanCountable cycles = {.type = PERF_TYPE_HARDWARE,
                             .config = {PERF_COUNT_HW_CPU_CYCLES},
                             .exclude_kernel = !with_kernel};
  return parspan_counter_open_event(counter, &cycles);
}

void parspan_counter_close(ParspanCounter *counter) {
  if (counter->page)
    munmap((void *)counter->page, (size_t)getpagesize());
  counter->page = NULL;
}

static uint64_t cheapest_read_ns(ParspanCounter *counter, ParspanReadPmc read_pmc) {
  uint64_t cheapest = UINT64_MAX;
  for (int attempt = 0; attempt < 4; attempt++) {
    uint64_t cycles;
    uint64_t start = parspan_clock_ns(CLOCK_MONOTONIC);
    for (uint64_t i = 0; i < CHECK_READS; i++)
      parspan_counter_advance(counter, read_pmc, &cycles);
    uint64_t each = (parspan_clock_ns(CLOCK_MONOTONIC) - start) / CHECK_READS;
    cheapest = each < cheapest ? each : cheapest;
  }
  return cheapest;
}

const char *parspan_counter_check(ParspanCounter *counter, ParspanReadPmc read_pmc) {
  if (cheapest_read_ns(counter, read_pmc) > DEAREST_READ_NS)
    return "the cycle counter is slow to read here";
  uint64_t cycles;
  uint64_t start = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  parspan_counter_advance(counter, read_pmc, &cycles);
  uint64_t end = parspan_clock_ns(CLOCK_MONOTONIC) + CHECK_NS;
  while (parspan_clock_ns(CLOCK_MONOTONIC) < end)
    ;
  if (!parspan_counter_advance(counter, read_pmc, &cycles))
    return "the cycle counter is shared, or does not count on this kind of core";
  double ghz = (double)cycles / (double)(parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
  return ghz >= SLOWEST_GHZ && ghz <= FASTEST_GHZ ? NULL
                                                  : "the cycle counter disagrees with CPU time";
}

static const char *explain(int error) {
  switch (error) {
  case EACCES:
  case EPERM:
    return "perf_event is forbidden here";
  case EMFILE:
  case ENFILE:
    return "no file descriptor was free for the cycle counter";
  default:
    return "this machine has no cycle counter";
  }
}

ParspanCounterAssessment parspan_counter_assess(void) {
  ParspanCounterAssessment check = {.with_kernel = true};
  ParspanCounter counter;
  int error = parspan_counter_open(&counter, true);
  if (error == EACCES || error == EPERM) {
    check.with_kernel = false;
    error = parspan_counter_open(&counter, false);
  }
  if (!counter.page)
    check.unusable = explain(error);
  else if (!PARSPAN_ARCH_HAS_RDPMC || !counter.page->cap_user_rdpmc)
    check.unusable = "the cycle counter cannot be read from user space";
  else if (!check.with_kernel) /* page faults and system calls would seem to slow the clock */
    check.inferior = "the cycle counter may not count time in the kernel";
  else
    check.inferior = parspan_counter_check(&counter, parspan_arch_rdpmc);
  parspan_counter_close(&counter);
  return check;
}
