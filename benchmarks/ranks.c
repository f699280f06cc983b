/* The time and the peak memory of a report on 100 and on 1,000 synthetic ranks.
 * Usage: BUILD/tests/unit/bench-ranks, from a build with -Dtests=true */
#include "files.h"
#include "script.h"

#include "profiles/document.h"
#include "profiles/reader.h"

#include <sys/resource.h>
#include <sys/wait.h>

#define TASKS 20000

static void write_job(uint32_t size) {
  for (uint32_t rank = 0; rank < size; rank++)
    rank_write("job", (RankScript){rank, size, TASKS, 10 * US + rank % 7, 1 * MS});
}

static void report_on_job(uint32_t size) {
  g_autoptr(ParspanReport) report =
      parspan_report_judge(parspan_report_profile("job", &(ParspanRequest){0}, NULL));
  g_assert_cmpuint(report->processes->len, ==, size);
  g_autoptr(ParspanDocument) document = parspan_report_document(report, false);
  g_free(parspan_document_to_text(document, false, false));
}

typedef struct {
  double cpu_s;
  double peak_mib;
} Usage;

static Usage in_child(void (*step)(uint32_t), uint32_t size) {
  pid_t child = fork();
  if (child == 0) {
    step(size);
    _exit(0);
  }
  int status = 0;
  struct rusage usage = {0};
  g_assert_cmpint(wait4(child, &status, 0, &usage), ==, child);
  g_assert_cmpint(status, ==, 0);
  return (Usage){(double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                     (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
                 (double)usage.ru_maxrss / 1024};
}

static Usage measure(uint32_t size) {
  in_child(write_job, size);
  Usage usage = in_child(report_on_job, size);
  printf("%5u ranks of %d tasks: %6.2f s of CPU, %5.1f MiB at peak\n", size, TASKS, usage.cpu_s,
         usage.peak_mib);
  return usage;
}

/* The larger job's parts replace all of the smaller one's. */
static void compare(void) {
  Usage few = measure(100);
  Usage many = measure(1000);
  printf("10 times the ranks: %.1f times the time, %.2f times the memory\n", many.cpu_s / few.cpu_s,
         many.peak_mib / few.peak_mib);
}

int main(void) {
  run_in_own_folder((const void *)compare);
  return 0;
}
