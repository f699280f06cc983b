#include "record/cputime.h"

#include "format/arch.h"
#include "format/aside.h"
#include "record/machine.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Less time off the CPU than this is not worth the ten microseconds that explaining it takes. */
#define SHORTEST_ABSENCE_NS 30000
/* Among threads, reading a file takes one more. Only a long sleep is worth that by itself. */
#define LONG_SLEEP_NS 1000000
#define LONGEST_UNREAD_NS 16000000
#define STAT_FIELDS_BEFORE_START 20

typedef struct {
  char path[PARSPAN_THREAD_PATH_SIZE];
  uint64_t queued_ns;
  uint64_t read_ns;
} Schedule;

static int read_schedule(void *data) {
  Schedule *schedule = data;
  char text[96];
  int error = parspan_small_file_read(schedule->path, text, sizeof text) ? 0 : errno;
  const char *second = strchr(text, ' ');
  schedule->queued_ns = second ? strtoull(second, NULL, 10) : 0;
  schedule->read_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW);
  return error;
}

/* Takes in the run-queue time so far. Returns what the thread has waited since it was read. */
static int64_t catch_up(ParspanCpuTime *time) {
  Schedule schedule;
  parspan_thread_path("schedstat", schedule.path);
  parspan_aside(read_schedule, &schedule);
  uint64_t added_ns = schedule.queued_ns - MIN(time->queued_ns, schedule.queued_ns);
  time->queued_ns += added_ns;
  time->unplaced_ns += (int64_t)added_ns;
  time->unread_ns = 0;
  return (int64_t)(parspan_clock_ns(CLOCK_MONOTONIC_RAW) - schedule.read_ns);
}

/* Time off the CPU is blocked if the thread slept, less what it spent in the run queue. Without a
 * sleep it was pre-empted, throttled, or stolen by the hypervisor. Run-queue time that belonged to
 * unread absences comes off the next ones. Sleeping for the recorder's own steps is no blocking. */
static uint64_t blocked_part(ParspanCpuTime *time, uint64_t absent_ns) {
  ParspanAsideSleeps own = parspan_aside_sleeps();
  long sleeps = parspan_count_sleeps() - own.count;
  bool has_slept = sleeps > time->sleeps;
  absent_ns -= MIN(absent_ns, own.ns - time->aside_ns);
  int64_t earlier_ns = (int64_t)time->unread_ns;
  time->unread_ns += absent_ns;
  bool reads = parspan_is_single_threaded() || (has_slept && absent_ns >= LONG_SLEEP_NS) ||
               time->unread_ns >= LONGEST_UNREAD_NS;
  int64_t own_ns = reads ? catch_up(time) : 0;
  uint64_t queued_ns = has_slept ? MIN((uint64_t)MAX(time->unplaced_ns, 0), absent_ns) : absent_ns;
  time->unplaced_ns -= (int64_t)queued_ns;
  if (reads)
    time->unplaced_ns = MIN(MAX(time->unplaced_ns, 0), earlier_ns) - own_ns;
  time->sleeps = sleeps;
  time->aside_ns = parspan_aside_sleeps().ns;
  return absent_ns - queued_ns;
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
  time->wall_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW);
  time->cpu_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void parspan_cpu_time_restart(ParspanCpuTime *time) {
  uint64_t cpu_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) - time->cpu_ns;
  uint64_t wall_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW) - time->wall_ns;
  blocked_part(time, wall_ns - MIN(cpu_ns, wall_ns));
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
