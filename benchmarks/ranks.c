/* The time and the peak memory of a report on 100 and on 1,000 synthetic ranks, each of
 * which sends 10,000 messages. It is the report that `parspan report` makes, with its findings.
 * Usage: BUILD/tests/unit/bench-ranks, from a build with -Dtests=true */
#include "files.h"
#include "script.h"

#include "profiles/document.h"
#include "profiles/order.h"
#include "profiles/reader.h"

#include <sys/resource.h>
#include <sys/wait.h>

#define STEPS 5000
#define STEPS_TO_A_COLLECTIVE 10
#define HEAVY_RANK 7

/* In each step it runs two tasks, and exchanges a message with each neighbour on a ring. */
static void write_rank(uint32_t rank, uint32_t size) {
  Script *script = script_new_member(rank, size);
  const uint32_t neighbours[] = {(rank + 1) % size, (rank + size - 1) % size};
  for (uint32_t step = 0; step < STEPS; step++) {
    for (int i = 0; i < 2; i++)
      thread_run_task(script->main, (rank == HEAVY_RANK ? 20 : 10) * US + (rank + step) % 7, NULL);
    EMIT(script->main, 0, JOIN_CHILDREN);
    for (int i = 0; i < 2; i++)
      thread_send(script->main, neighbours[i], 0);
    for (uint32_t i = 0; i < 2; i++)
      thread_receive(script->main, 1 * US, neighbours[i], 0, 2 * step + i);
    if (step % STEPS_TO_A_COLLECTIVE == 0)
      thread_meet(script->main, 1 * US, step, size);
  }
  script_write_rank(script, "job", rank);
}

static void write_job(uint32_t size) {
  for (uint32_t rank = 0; rank < size; rank++)
    write_rank(rank, size);
}

static void report_on_job(uint32_t size) {
  g_autoptr(ParspanReport) report =
      parspan_report_judge(parspan_report_profile("job", &(ParspanRequest){0}, NULL));
  g_assert_cmpuint(parspan_report_order(report)->graph->n_messages, ==, (uint64_t)size * 2 * STEPS);
  parspan_diagnosis_free(report_diagnose(report));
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
  printf("%5u ranks, %8u messages: %6.2f s of CPU, %5.1f MiB at peak\n", size, size * 2 * STEPS,
         usage.cpu_s, usage.peak_mib);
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
