/* Each figure is the median of a few rounds on the first N cores, with a thread pinned to each. */
#include "verbs/machine/measure.h"

#include "format/arch.h"
#include "profile/error.h"
#include "profile/progress.h"
#include "whatif/series.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define STEP "Measuring"
#define ROUNDS 5
/* The three arrays are this many times the caches, within these limits. */
#define OVER_CACHES 4
#define LEAST_BYTES (384.0 * 1048576)
#define MOST_OF_MEMORY 0.25
#define MEETINGS 2000U
/* On a machine where another program has a core, threads that spin make no progress. */
#define LONGEST_ROUND_NS 200000000U
#define LINE __attribute__((aligned(128)))

typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): each flag has its own line
  uint32_t threads;
  const int *cpus;
  double *arrays;
  size_t length; /* of each */
  GArray *series[3];
  LINE atomic_uint arrived;
  LINE atomic_uint phase;
  LINE atomic_uint ball;
  LINE atomic_bool stops;
} Team;

enum {
  TRIAD,
  LINE_MOVE,
  FORK_JOIN
};

typedef struct {
  Team *team;
  uint32_t rank;
  pthread_t thread;
} Member;

/* As libgomp's barrier does it. */
static void meet(Team *team) {
  unsigned phase = team->phase;
  if (++team->arrived == team->threads) {
    team->arrived = 0;
    team->phase++;
  }
  while (team->phase == phase)
    ;
}

static double now_ns(void) {
  return (double)parspan_clock_ns(CLOCK_MONOTONIC);
}

static void note(const Member *member, int figure, double value) {
  if (!member->rank)
    g_array_append_val(member->team->series[figure], value);
}

static void run_triad(const Member *member, bool fills) {
  Team *team = member->team;
  size_t count = team->length / team->threads;
  double *restrict a = team->arrays + 3 * count * member->rank;
  double *restrict b = a + count;
  double *restrict c = b + count;
  for (size_t i = 0; fills && i < count; i++)
    a[i] = b[i] = c[i] = 1;
  meet(team);
  double start_ns = now_ns();
  for (size_t i = 0; i < count; i++)
    a[i] = b[i] + 3 * c[i];
  meet(team);
  note(member, TRIAD, (double)(3 * sizeof *a * count * team->threads) / (now_ns() - start_ns));
}

/* A ball goes round the team's first and last thread, which are the furthest apart. */
static void pass_line(const Member *member) {
  Team *team = member->team;
  meet(team);
  double start_ns = now_ns();
  unsigned side = member->rank > 0;
  for (unsigned turn = side; (!side || member->rank + 1 == team->threads) && turn < 2 * MEETINGS;
       turn += 2) {
    while (atomic_load_explicit(&team->ball, memory_order_acquire) % (2 * MEETINGS) != turn)
      ;
    atomic_fetch_add(&team->ball, 1);
  }
  note(member, LINE_MOVE, (now_ns() - start_ns) / (2 * MEETINGS));
}

static void fork_and_join(const Member *member) {
  Team *team = member->team;
  meet(team);
  double start_ns = now_ns();
  unsigned count = 0;
  for (bool stops = false; !stops; count++) {
    if (!member->rank && count % 16 == 15)
      team->stops = count >= MEETINGS || now_ns() - start_ns > LONGEST_ROUND_NS;
    meet(team);
    stops = team->stops;
    meet(team);
  }
  note(member, FORK_JOIN, (now_ns() - start_ns) / count / 1000);
  meet(team);
  team->stops = false;
}

static void *run_member(void *data) {
  const Member *member = data;
  cpu_set_t own[PARSPAN_MAX_CORES / CPU_SETSIZE] = {0};
  CPU_SET_S((size_t)member->team->cpus[member->rank], sizeof own, own);
  sched_setaffinity(0, sizeof own, own);
  for (int round = 0; round < ROUNDS; round++) {
    run_triad(member, round == 0);
    if (member->team->threads > 1)
      pass_line(member);
    fork_and_join(member);
  }
  return NULL;
}

static void add_point(ParspanCoreCurve *curve, uint32_t cores, GArray *series) {
  if (series->len) {
    curve->at[curve->count].cores = cores;
    curve->at[curve->count++].value = MAX(parspan_series_median(series), 0.01);
  }
  g_array_unref(series);
}

/* Each team touches fresh memory, so that it lies in its own threads' domains. */
static gboolean measure_team(ParspanMachine *machine, const GArray *cpus, uint32_t threads,
                             GError **error) {
  double free_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)getpagesize();
  size_t size =
      (size_t)MIN(MAX(OVER_CACHES * parspan_machine_cache_bytes(machine, threads), LEAST_BYTES),
                  MOST_OF_MEMORY * free_bytes);
  Team team = {.threads = threads,
               .cpus = (const int *)cpus->data,
               .arrays =
                   mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
               .length = size / (3 * sizeof(double)),
               .series = {parspan_series_new(), parspan_series_new(), parspan_series_new()}};
  if (team.arrays == MAP_FAILED)
    return parspan_fail(
        error, PARSPAN_ERROR_FAILED,
        "cannot get %zu MiB to measure the bandwidth with. Raise the limit on memory.", size >> 20);
  madvise(team.arrays, size, MADV_HUGEPAGE);
  g_autofree Member *members = g_new(Member, threads);
  for (uint32_t i = 0; i < threads; i++) {
    members[i] = (Member){.team = &team, .rank = i};
    int failure = pthread_create(&members[i].thread, NULL, run_member, &members[i]);
    if (failure) { /* those that have started would wait for ever */
      fprintf(stderr, "parspan: cannot start %u threads: %s. Raise the limit on processes.\n",
              threads, g_strerror(failure));
      _exit(EXIT_FAILURE);
    }
  }
  for (uint32_t i = 0; i < threads; i++)
    pthread_join(members[i].thread, NULL);
  munmap(team.arrays, size);
  add_point(&machine->triad_gb_per_s, threads, team.series[TRIAD]);
  add_point(&machine->line_ns, threads, team.series[LINE_MOVE]);
  add_point(&machine->fork_join_us, threads, team.series[FORK_JOIN]);
  return TRUE;
}

/* Teams double, and from 16 on grow by a half or a third in turn. */
static uint32_t next_team(uint32_t threads, uint32_t most) {
  uint32_t more = threads < 16 ? threads : threads & (threads - 1) ? threads / 3 : threads / 2;
  return threads == most ? most + 1 : MIN(threads + more, most);
}

gboolean parspan_machine_measure(ParspanMachine *machine, const GArray *cpus, GError **error) {
  uint32_t n_teams = 0;
  for (uint32_t threads = 1; threads <= cpus->len; threads = next_team(threads, cpus->len))
    n_teams++;
  gboolean is_done = TRUE;
  for (uint32_t threads = 1, i = 0; is_done && threads <= cpus->len;
       threads = next_team(threads, cpus->len)) {
    parspan_progress_report(STEP, (double)i++ / n_teams);
    is_done = measure_team(machine, cpus, threads, error);
  }
  parspan_progress_report(STEP, 1);
  if (!machine->line_ns.count) /* one core moves no line */
    machine->line_ns = parspan_machine_default()->line_ns;
  return is_done;
}
