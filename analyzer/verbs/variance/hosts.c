/* What only a comparison of processes shows. */
#include "verbs/variance/variance.h"

#include "whatif/series.h"

#include "render/render.h"

#define LEAST_PROCESSES 3U
#define LEAST_SPEED_TEST_SLOWDOWN 1.15

static const ParspanRunner *runner_at(const ParspanVariance *variance, uint32_t index) {
  return &g_array_index(variance->runners, ParspanRunner, index);
}

static void add_value(GHashTable *lists, void *key, uint64_t value) {
  GArray *values = g_hash_table_lookup(lists, key);
  if (!values)
    g_hash_table_insert(lists, key, values = parspan_series_new());
  g_array_append_vals(values, &(double){(double)value}, 1);
}

static void sort_values(void *key, void *values, void *unused) {
  parspan_series_sort(values);
}

/* By sensor, every process's mean time for it, in order. The speed tests are under NULL. */
static GHashTable *gather_means(const ParspanVariance *variance) {
  GHashTable *means = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
  for (guint i = 0; i < variance->runners->len; i++) {
    GHashTableIter sensors;
    void *key;
    ParspanSensor *sensor;
    g_hash_table_iter_init(&sensors, runner_at(variance, i)->sensors);
    while (g_hash_table_iter_next(&sensors, &key, (void **)&sensor))
      add_value(means, key, sensor->sum_ns / sensor->count);
    add_value(means, NULL, (uint64_t)runner_at(variance, i)->speed_test_ticks);
  }
  g_hash_table_foreach(means, sort_values, NULL);
  return means;
}

static uint64_t median_of(GHashTable *means, void *key) {
  const GArray *values = g_hash_table_lookup(means, key);
  return values->len >= LEAST_PROCESSES ? parspan_whole(parspan_series_middle(values)) : 0;
}

/* Its sensors' time, over what they took in the middle process. */
static double relative_cost(const ParspanRunner *runner, GHashTable *means) {
  double own_ns = 0;
  double usual_ns = 0;
  GHashTableIter sensors;
  void *key;
  ParspanSensor *sensor;
  g_hash_table_iter_init(&sensors, runner->sensors);
  while (g_hash_table_iter_next(&sensors, &key, (void **)&sensor)) {
    own_ns += median_of(means, key) ? (double)sensor->sum_ns : 0;
    usual_ns += (double)median_of(means, key) * (double)sensor->count;
  }
  return usual_ns > 0 ? own_ns / usual_ns : 0;
}

static void add_slow_processes(ParspanVariance *variance) {
  g_autoptr(GHashTable) means = gather_means(variance);
  for (guint i = 0; i < variance->runners->len; i++) {
    const ParspanRunner *runner = runner_at(variance, i);
    double slowdown = relative_cost(runner, means);
    if (slowdown < PARSPAN_NOTABLE_SLOWDOWN)
      continue;
    bool is_confirmed = parspan_ratio((uint64_t)runner->speed_test_ticks, median_of(means, NULL)) >=
                        LEAST_SPEED_TEST_SLOWDOWN;
    uint64_t start_ns = runner->job.birth_real_ns;
    ParspanEpisode episode =
        parspan_episode_new(start_ns, start_ns + runner->run_ns, slowdown,
                            is_confirmed ? PARSPAN_SLOW_ON_CPU : PARSPAN_SLOW_UNCONFIRMED, i);
    for (uint32_t thread = 0; thread < runner->threads; thread++)
      g_array_append_val(episode.threads, thread);
    g_array_append_val(variance->episodes, episode);
  }
}

/* A slowdown that nothing bears out stays so: neighbouring ranks may all have more work. */
static bool is_one_whole_host(const ParspanVariance *variance, const ParspanEpisode *episode,
                              GHashTable *sizes) {
  const char *host = runner_at(variance, g_array_index(episode->processes, uint32_t, 0))->job.host;
  for (guint i = 0; host && i < episode->processes->len; i++)
    if (g_strcmp0(runner_at(variance, g_array_index(episode->processes, uint32_t, i))->job.host,
                  host) != 0)
      return false;
  return host && episode->processes->len == GPOINTER_TO_UINT(g_hash_table_lookup(sizes, host)) &&
         episode->cause < PARSPAN_SLOW_PAGE_FAULTS;
}

void parspan_variance_compare_processes(ParspanVariance *variance) {
  add_slow_processes(variance);
  parspan_episodes_merge(variance->episodes);
  g_autoptr(GHashTable) sizes = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < variance->runners->len; i++) {
    char *host = runner_at(variance, i)->job.host;
    if (host)
      g_hash_table_insert(sizes, host,
                          GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(sizes, host)) + 1));
  }
  for (guint i = 0; g_hash_table_size(sizes) > 1 && i < variance->episodes->len; i++) {
    ParspanEpisode *episode = &g_array_index(variance->episodes, ParspanEpisode, i);
    if (is_one_whole_host(variance, episode, sizes))
      episode->cause = PARSPAN_SLOW_ONE_HOST;
  }
}
