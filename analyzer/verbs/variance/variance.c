/* Gathers each process's tracks and episodes. Until the end, times are on the calendar clock. */
#include "verbs/variance/variance.h"

#include "profiles/job.h"
#include "render/render.h"

#define LEAST_COVERAGE 0.05
#define GOOD_COVERAGE 0.5

static void clear_runner(void *data) {
  ParspanRunner *runner = data;
  g_free(runner->name);
  g_free(runner->job.host);
  g_hash_table_unref(runner->sensors);
}

static GArray *tracks_new(void) {
  GArray *tracks = g_array_new(FALSE, FALSE, sizeof(ParspanTrack));
  g_array_set_clear_func(tracks, (GDestroyNotify)parspan_track_clear);
  return tracks;
}

ParspanVariance *parspan_variance_new(void) {
  ParspanVariance *variance = g_new(ParspanVariance, 1);
  *variance = (ParspanVariance){.report = NULL,
                                .runners = g_array_new(FALSE, FALSE, sizeof(ParspanRunner)),
                                .thread_tracks = tracks_new(),
                                .process_tracks = tracks_new(),
                                .tracks = NULL,
                                .episodes = parspan_episodes_new(),
                                .unconfirmed = parspan_episodes_new(),
                                .warnings = g_ptr_array_new_with_free_func(g_free)};
  g_array_set_clear_func(variance->runners, clear_runner);
  return variance;
}

void parspan_variance_free(ParspanVariance *variance) {
  GArray *arrays[] = {variance->runners, variance->thread_tracks, variance->process_tracks,
                      variance->episodes, variance->unconfirmed};
  for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
    g_array_unref(arrays[i]);
  g_ptr_array_unref(variance->warnings);
  g_free(variance->verdict);
  g_free(variance);
}

static GHashTable *identify_sensors(const ParspanReport *report) {
  const ParspanTimeBins *time_bins = report->run->graph->time_bins;
  GHashTable *sensors = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  for (uint32_t i = 0; i < time_bins->sensors.count; i++) {
    const ParspanSensor *sensor = &time_bins->sensors.at[i];
    g_autofree char *site = parspan_sites_identify(report->sites, sensor->site);
    g_hash_table_insert(sensors, GSIZE_TO_POINTER((sensor->shape + g_str_hash(site)) | 1),
                        g_memdup2(sensor, sizeof *sensor));
  }
  return sensors;
}

static void add_coverage(ParspanVariance *variance, const ParspanTimeBins *time_bins) {
  ParspanCell sum = {0};
  for (size_t i = 0; i < (size_t)time_bins->streams.count * time_bins->n_bins; i++)
    parspan_cell_add(&sum, &time_bins->cells[i], 1);
  variance->work_ns += sum.work_ns;
  variance->sensed_ns += sum.sensed_ns;
  variance->counted_ns += sum.counted_ns;
  variance->sensors = MAX(variance->sensors, time_bins->sensors.count);
}

void parspan_variance_add(ParspanVariance *variance, const ParspanReport *report) {
  const ParspanTimeBins *time_bins = report->run->graph->time_bins;
  const ParspanPart *part = report->part;
  ParspanRunner runner = {.name = parspan_part_describe(part),
                          .job = part->job,
                          .pid = part->pid,
                          .run_ns = report->totals.run_ns,
                          .threads = time_bins->streams.count,
                          .speed_test_ticks = 0,
                          .sensors = identify_sensors(report)};
  runner.job.host = g_strdup(part->job.host);
  runner.job.birth_real_ns = MIN(runner.job.birth_real_ns, (uint64_t)PARSPAN_LONGEST_NS);
  ParspanTrack whole = {.name = g_strdup(runner.name),
                        .origin_ns = runner.job.birth_real_ns,
                        .step_ns = 1,
                        .beats = g_array_new(FALSE, TRUE, sizeof(ParspanBeat))};
  double threads = parspan_run_threads(report->run);
  bool is_crowded =
      threads > parspan_run_cpus(report->run) ||
      (part->job.on_host > 1 && threads * (double)part->job.on_host > part->grant.hardware_threads);
  g_autoptr(GArray) episodes = parspan_episodes_new();
  for (uint32_t lane = 0; lane < time_bins->streams.count; lane++) {
    double speed_test_ticks;
    ParspanTrack track =
        parspan_track_new(time_bins, lane, runner.run_ns, is_crowded, &speed_test_ticks);
    track.name = g_strdup_printf("thread %u%s", lane, lane + 1 == PARSPAN_MOST_LANES ? "+" : "");
    track.origin_ns = whole.origin_ns;
    runner.speed_test_ticks = lane ? runner.speed_test_ticks : speed_test_ticks;
    parspan_episodes_find(episodes, &track, variance->runners->len, lane);
    parspan_track_take_worse(&whole, &track);
    if (variance->runners->len)
      parspan_track_clear(&track);
    else
      g_array_append_val(variance->thread_tracks, track);
  }
  parspan_episodes_merge(episodes);
  g_array_append_vals(variance->episodes, episodes->data, episodes->len);
  episodes->len = 0;
  g_array_append_val(variance->process_tracks, whole);
  g_array_append_val(variance->runners, runner);
  variance->is_crowded |= is_crowded;
  add_coverage(variance, time_bins);
}

static void shift_tracks(GArray *tracks, uint64_t origin_ns) {
  for (guint i = 0; i < tracks->len; i++)
    g_array_index(tracks, ParspanTrack, i).origin_ns -= origin_ns;
}

static void count_from_first_birth(ParspanVariance *variance) {
  uint64_t origin_ns = UINT64_MAX;
  for (guint i = 0; i < variance->runners->len; i++) {
    const ParspanRunner *runner = &g_array_index(variance->runners, ParspanRunner, i);
    origin_ns = MIN(origin_ns, runner->job.birth_real_ns);
    variance->end_ns = MAX(variance->end_ns, runner->job.birth_real_ns + runner->run_ns);
  }
  const ParspanPhase *phase = &variance->report->run->phase;
  variance->end_ns =
      MIN(variance->end_ns - origin_ns, phase->until_ns ? phase->until_ns : UINT64_MAX);
  variance->start_ns = MIN(phase->since_ns, variance->end_ns);
  shift_tracks(variance->thread_tracks, origin_ns);
  shift_tracks(variance->process_tracks, origin_ns);
  for (guint i = 0; i < variance->episodes->len; i++) {
    ParspanEpisode *episode = &g_array_index(variance->episodes, ParspanEpisode, i);
    episode->start_ns = CLAMP(episode->start_ns - origin_ns, variance->start_ns, variance->end_ns);
    episode->end_ns = CLAMP(episode->end_ns - origin_ns, variance->start_ns, variance->end_ns);
  }
}

static double lost_ns(const ParspanEpisode *episode) {
  return (double)(episode->end_ns - episode->start_ns) * (1 - 1 / episode->slowdown) *
         episode->processes->len * episode->threads->len;
}

/* Those that are not confirmed come last. */
static int by_lost_time(const void *a, const void *b) {
  int order = (((const ParspanEpisode *)a)->cause == PARSPAN_SLOW_UNCONFIRMED) -
              (((const ParspanEpisode *)b)->cause == PARSPAN_SLOW_UNCONFIRMED);
  return order ? order : (lost_ns(a) < lost_ns(b)) - (lost_ns(a) > lost_ns(b));
}

static void set_unconfirmed_aside(ParspanVariance *variance) {
  GArray *episodes = variance->episodes;
  g_array_sort(episodes, by_lost_time);
  guint sure = 0;
  while (sure < episodes->len &&
         g_array_index(episodes, ParspanEpisode, sure).cause != PARSPAN_SLOW_UNCONFIRMED)
    sure++;
  if (sure < episodes->len)
    g_array_append_vals(variance->unconfirmed, &g_array_index(episodes, ParspanEpisode, sure),
                        episodes->len - sure);
  episodes->len = sure;
}

char *parspan_episode_who(const ParspanVariance *variance, const ParspanEpisode *episode) {
  const GArray *members = variance->runners->len > 1 ? episode->processes : episode->threads;
  const ParspanRunner *runners = (const ParspanRunner *)variance->runners->data;
  const ParspanRunner *first = &runners[g_array_index(episode->processes, uint32_t, 0)];
  g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  bool is_one_host = members == episode->processes && first->job.size && first->job.host;
  for (guint i = 0; i < members->len; i++) {
    uint32_t number = g_array_index(members, uint32_t, i);
    if (members == episode->processes) {
      is_one_host &= g_strcmp0(runners[number].job.host, first->job.host) == 0;
      number = first->job.size ? runners[number].job.rank : (uint32_t)runners[number].pid;
    }
    g_array_append_val(numbers, number);
  }
  g_array_sort(numbers, parspan_ascending_u32);
  g_autofree char *who = parspan_numbers_describe(members == episode->threads ? "thread"
                                                  : first->job.size           ? "rank"
                                                                              : "process",
                                                  numbers);
  return g_strconcat(who, is_one_host ? " on " : NULL, first->job.host, NULL);
}

bool parspan_variance_has_sensors(const ParspanVariance *variance) {
  return variance->sensed_ns > LEAST_COVERAGE * variance->work_ns;
}

static char *judge_episodes(const ParspanVariance *variance) {
  if (variance->episodes->len) {
    const ParspanEpisode *worst = (const ParspanEpisode *)variance->episodes->data;
    g_autofree char *who = parspan_episode_who(variance, worst);
    return g_strdup_printf(
        "The run did not keep its pace. At worst, from %s to %s, %s took %s times as long: %s.",
        PARSPAN_TIME(worst->start_ns), PARSPAN_TIME(worst->end_ns), who,
        parspan_figure_ratio(worst->slowdown).text, parspan_slow_cause_phrases[worst->cause]);
  }
  if (!parspan_variance_has_sensors(variance))
    return g_strdup("This run cannot be judged. No thread was long kept from its CPU, but whether "
                    "the CPUs were slow is not known.");
  if (variance->unconfirmed->len)
    return g_strdup("Repeated code took longer at times, but nothing shows that the machine was at "
                    "fault: its work may have grown. To tell, record with --events "
                    "instructions,page-faults, or page-faults alone without counters.");
  return g_strdup(variance->sensed_ns < GOOD_COVERAGE * variance->work_ns
                      ? "No disturbance was found, but most of the work could not be checked."
                      : "No disturbance was found.");
}

static char *judge(const ParspanVariance *variance) {
  g_autofree char *lead = judge_episodes(variance);
  if (!parspan_variance_has_sensors(variance))
    return g_strconcat(
        lead,
        " There is nothing to use as a sensor: no code repeats often enough with steady work.",
        NULL);
  return g_strdup_printf(
      "%s Sensors cover %s of the work. %s", lead,
      parspan_figure_percent(variance->sensed_ns / variance->work_ns).text,
      2 * variance->counted_ns >= variance->sensed_ns
          ? "Instruction counts confirm that their work is fixed."
          : "That their work is fixed is only assumed, since instructions were not counted.");
}

static void warn(ParspanVariance *variance) {
  const ParspanReport *report = variance->report;
  if (variance->is_crowded)
    g_ptr_array_add(
        variance->warnings,
        g_strdup("The program has more threads than CPUs. Only waiting for a CPU beyond what is "
                 "usual for a thread is shown, and its own threads may be the cause."));
  if (report->totals.is_folded && parspan_run_threads(report->run) >= parspan_run_cpus(report->run))
    g_ptr_array_add(variance->warnings,
                    g_strdup("Folding needs a CPU, and the program had them all, so time off the "
                             "CPU may be parspan's own doing."));
  g_ptr_array_extend(variance->warnings, report->warnings, (GCopyFunc)(void (*)(void))g_strdup,
                     NULL);
}

static int by_name(const void *a, const void *b) {
  return strverscmp(((const ParspanTrack *)a)->name, ((const ParspanTrack *)b)->name);
}

void parspan_variance_finish(ParspanVariance *variance, const ParspanReport *report) {
  variance->report = report;
  parspan_variance_compare_processes(variance);
  count_from_first_birth(variance);
  set_unconfirmed_aside(variance);
  g_array_sort(variance->process_tracks, by_name);
  variance->tracks =
      variance->runners->len > 1 ? variance->process_tracks : variance->thread_tracks;
  variance->verdict = judge(variance);
  warn(variance);
}
