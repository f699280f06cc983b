/* parspan-probe OPENMP LIBTBB: times events with and without the recorder, which must be preloaded.
 * Either path may be empty. It prints a line for each workload: its name, the picoseconds that
 * recording adds to an event, and their share of the recorded time in thousandths.
 *
 * A runtime takes a tool only as it starts, so a forked twin runs the same batches without one.
 * The two take turns on one CPU, whose speed may change from one millisecond to the next. */
#include "workloads.h"

#include "record/recorder.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 9
#define PATIENCE_S 5

typedef struct {
  const char *name;
  const ParspanWorkload *workload;
  void *library; /* NULL: it is left out */
} Trial;

/* The first batch after the twin's turn finds the caches and branch predictors cold. */
static uint64_t time_warm(const Trial *trial) {
  trial->workload->time();
  return trial->workload->time();
}

/* The twin's part. Its entry points are the libraries' own, and not the wrappers. */
static void serve(const Trial *trials, size_t count, int twin) {
  setenv("OMP_TOOL", "disabled", 1);
  for (size_t i = 0; i < count; i++)
    if (trials[i].library && !trials[i].workload->bind(trials[i].library))
      return;
  for (uint8_t index; read(twin, &index, 1) == 1 && index < count;) {
    uint64_t plain_ps = time_warm(&trials[index]);
    if (write(twin, &plain_ps, sizeof plain_ps) < 0)
      return;
  }
}

static int compare(const void *one, const void *other) {
  return (*(const uint64_t *)one > *(const uint64_t *)other) -
         (*(const uint64_t *)one < *(const uint64_t *)other);
}

/* It leaves out the batches that started a runtime, began a chunk or were interrupted. */
static uint64_t median(uint64_t values[ROUNDS]) {
  qsort(values, ROUNDS, sizeof *values, compare);
  return values[ROUNDS / 2];
}

static void measure(const Trial *trial, uint8_t index, int twin) {
  uint64_t added_ps[ROUNDS];
  uint64_t shares[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    uint64_t plain_ps;
    if (write(twin, &index, 1) != 1 || read(twin, &plain_ps, sizeof plain_ps) != sizeof plain_ps)
      return;
    uint64_t recorded_ps = time_warm(trial);
    added_ps[round] = recorded_ps > plain_ps ? recorded_ps - plain_ps : 0;
    shares[round] = recorded_ps ? 1000 * added_ps[round] / recorded_ps : 0;
  }
  printf("%s %" PRIu64 " %" PRIu64 "\n", trial->name, median(added_ps), median(shares));
}

/* With one CPU, neither runtime starts a thread. */
static bool pin(void) {
  int cpu = sched_getcpu();
  cpu_set_t mask = {0};
  CPU_SET(cpu, &mask);
  return sched_setaffinity(0, sizeof mask, &mask) == 0;
}

static void limit_time(void) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  signal(SIGALRM, SIG_DFL);
  alarm(PATIENCE_S);
}

static void *load(const char *path) {
  return *path ? dlopen(path, RTLD_LAZY | RTLD_GLOBAL) : NULL;
}

int main(int argc, char **argv) {
  int ends[2];
  if (argc != 3 || !pin() || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
    return 1;
  void *openmp = load(argv[1]);
  bool is_libomp = openmp && dlsym(openmp, "__kmpc_fork_call");
  const Trial trials[] = {{"tick", &parspan_workload_ticks, load(LIBC_SO)},
                          {"lock", &parspan_workload_locks, load(LIBC_SO)},
                          {"counted", &parspan_workload_counted_locks, load(LIBC_SO)},
                          {"libomp", &parspan_workload_libomp, is_libomp ? openmp : NULL},
                          {"calls", &parspan_workload_libomp_calls, is_libomp ? openmp : NULL},
                          {"libgomp", &parspan_workload_libgomp, is_libomp ? NULL : openmp},
                          {"calls", &parspan_workload_libgomp_calls, is_libomp ? NULL : openmp},
                          {"tbb", &parspan_workload_tbb, load(argv[2])}};
  size_t count = sizeof trials / sizeof *trials;
  pid_t twin = fork();
  limit_time();
  close(ends[twin != 0]);
  if (twin == 0) {
    serve(trials, count, ends[1]);
    return 0;
  }
  if (twin < 0 || !parspan_thread_attach_root())
    return 1;
  for (size_t i = 0; i < count; i++)
    if (trials[i].library && trials[i].workload->bind(RTLD_DEFAULT))
      measure(&trials[i], (uint8_t)i, ends[0]);
  close(ends[0]);
  waitpid(twin, NULL, 0);
  return 0;
}
