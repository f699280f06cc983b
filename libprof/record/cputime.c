#include "record/cputime.h"

#include "format/arch.h"
#include "record/machine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Less time off the CPU than this is not worth the ten microseconds that explaining it takes. */
#define SHORTEST_ABSENCE_NS 30000
#define STAT_FIELDS_BEFORE_START 20

static uint64_t queued_ns(void) {
  char text[96];
  parspan_small_file_read("/proc/thread-self/schedstat", text, sizeof text);
  const char *second = strchr(text, ' ');
  return second ? strtoull(second, NULL, 10) : 0;
}

/* Time off the CPU is blocked if the thread slept, less what it spent in the run queue. Without a
 * sleep it was pre-empted, throttled, or stolen by the hypervisor. */
static uint64_t blocked_part(ParspanCpuTime *time, uint64_t absent_ns) {
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  uint64_t total = queued_ns();
  uint64_t queued = total > time->queued_ns ? total - time->queued_ns : 0;
  long sleeps = usage.ru_nvcsw - time->sleeps;
  time->queued_ns += queued;
  time->sleeps = usage.ru_nvcsw;
  return sleeps > 0 && absent_ns > queued ? absent_ns - queued : 0;
}

ParspanStretch parspan_cpu_time_advance(ParspanCpuTime *time, uint64_t wall_ns) {
  uint64_t before = time->cpu_ns;
  parspan_cpu_time_skip(time);
  ParspanStretch stretch = {.cpu_ns = time->cpu_ns - before};
  if (wall_ns > stretch.cpu_ns + SHORTEST_ABSENCE_NS) {
    stretch.blocked_ns = blocked_part(time, wall_ns - stretch.cpu_ns);
    parspan_cpu_time_skip(time);
  }
  return stretch;
}

void parspan_cpu_time_skip(ParspanCpuTime *time) {
  time->cpu_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void parspan_cpu_time_restart(ParspanCpuTime *time) {
  blocked_part(time, 0);
  parspan_cpu_time_skip(time);
}

uint64_t parspan_process_age_ns(void) {
  char text[1024];
  parspan_small_file_read("/proc/self/stat", text, sizeof text);
  const char *field = strrchr(text, ')'); /* the name before it may hold spaces */
  for (int i = 0; field && i < STAT_FIELDS_BEFORE_START; i++)
    field = strchr(field + 1, ' ');
  if (!field)
    return 0;
  uint64_t unit_ns = PARSPAN_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
  uint64_t latest_start = (strtoull(field, NULL, 10) + 1) * unit_ns;
  uint64_t now = parspan_clock_ns(CLOCK_BOOTTIME);
  return now > latest_start ? now - latest_start : 0;
}
