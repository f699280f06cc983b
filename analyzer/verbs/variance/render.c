#include "verbs/variance/variance.h"

#include "profiles/text.h"

#include <inttypes.h>
#include <string.h>

#define SHOWN_ROWS 32U
#define SHOWN_EPISODES 10U
#define NAME_COLUMNS 16

const char *const parspan_slow_cause_names[] = {"off-cpu", "slower-on-cpu", "page-faults",
                                                "one-host", "unconfirmed"};
const char *const parspan_slow_cause_phrases[] = {
    "waiting for a CPU", "slower on the CPU", "more page faults", "all of one host and no other",
    "more work, or a slower CPU"};

/* Denser is slower, so that it reads without colour. */
static char glyph_of(ParspanBeat beat) {
  static const double limits[] = {PARSPAN_NOTABLE_SLOWDOWN, 1.5, 2, 4};
  size_t level = 0;
  while (level < G_N_ELEMENTS(limits) && parspan_beat_slowdown(beat) >= limits[level])
    level++;
  if (level)
    return ".:+#@"[level];
  return (char)(beat.on_cpu >= PARSPAN_NOTABLE_SLOWDOWN ? '?'
                : beat.on_cpu > 0                       ? '.'
                : beat.off_cpu > 0                      ? '_'
                                                        : ' ');
}

/* A row that stands for several tracks shows the worst of them. */
static void print_row(ParspanPage *page, const ParspanVariance *variance, guint first,
                      guint count) {
  static const char order[] = " _.?:+#@";
  const ParspanTrack *tracks = &g_array_index(variance->tracks, ParspanTrack, first);
  g_autofree char *name = g_strconcat(tracks->name, count > 1 ? "-" : NULL,
                                      strrchr(tracks[count - 1].name, ' ') + 1, NULL);
  char row[PARSPAN_MAP_COLUMNS + 1] = {0};
  memset(row, ' ', PARSPAN_MAP_COLUMNS);
  for (guint i = 0; i < count * PARSPAN_MAP_COLUMNS; i++) {
    char glyph = glyph_of(
        parspan_track_column(variance, &tracks[i / PARSPAN_MAP_COLUMNS], i % PARSPAN_MAP_COLUMNS));
    if (strchr(order, glyph) > strchr(order, row[i % PARSPAN_MAP_COLUMNS]))
      row[i % PARSPAN_MAP_COLUMNS] = glyph;
  }
  parspan_page_print(page, "  %-*.*s|%s|\n", NAME_COLUMNS, NAME_COLUMNS, name, row);
}

static void print_map(ParspanPage *page, const ParspanVariance *variance) {
  guint count = variance->tracks->len;
  guint group = page->all_rows ? 1 : (count + SHOWN_ROWS - 1) / SHOWN_ROWS;
  parspan_page_heading(page, "Slowdown over time");
  for (guint first = 0; first < count; first += group)
    print_row(page, variance, first, MIN(group, count - first));
  parspan_page_print(page, "  %*s", NAME_COLUMNS, "");
  for (uint64_t quarter = 0; quarter < 4; quarter++)
    parspan_page_print(
        page, "%-*s", quarter < 3 ? (int)PARSPAN_MAP_COLUMNS / 4 : 12,
        PARSPAN_TIME(variance->start_ns + (variance->end_ns - variance->start_ns) / 4 * quarter));
  parspan_page_print(page,
                     "%10s\n  . usual  : 1.25x  + 1.5x  # 2x  @ 4x  ? longer, but not confirmed  _ "
                     "no sensor  blank: no work\n",
                     PARSPAN_TIME(variance->end_ns));
}

static void print_episodes(ParspanPage *page, const ParspanVariance *variance, const char *heading,
                           const GArray *episodes) {
  guint count = page->all_rows ? episodes->len : MIN(episodes->len, SHOWN_EPISODES);
  if (!count)
    return;
  parspan_page_heading(page, heading);
  parspan_page_print(page, "      from        to slowdown  %-28s  where\n", "cause");
  for (guint i = 0; i < count; i++) {
    const ParspanEpisode *episode = &g_array_index(episodes, ParspanEpisode, i);
    g_autofree char *who = parspan_episode_who(variance, episode);
    parspan_page_print(page, "  %8s  %8s %7sx  %-28s  ", PARSPAN_TIME(episode->start_ns),
                       PARSPAN_TIME(episode->end_ns), parspan_figure_ratio(episode->slowdown).text,
                       parspan_slow_cause_phrases[episode->cause]);
    parspan_page_finish_line(page, who);
  }
  parspan_page_more(page, episodes->len - count);
}

char *parspan_variance_to_text(const ParspanVariance *variance, bool color, bool all_rows) {
  ParspanPage page = parspan_page_begin(color, all_rows);
  parspan_report_print_job_title(&page, "Variance in", variance->report);
  parspan_page_paragraph(&page, variance->verdict);
  print_map(&page, variance);
  print_episodes(&page, variance, "Episodes, by the time that they lose", variance->episodes);
  print_episodes(&page, variance, "Not confirmed", variance->unconfirmed);
  parspan_page_warnings(&page, variance->warnings);
  return parspan_page_end(&page);
}

static void add_members(JsonBuilder *json, const ParspanVariance *variance,
                        const ParspanEpisode *episode) {
  parspan_json_begin_list(json, "threads");
  for (guint i = 0; i < episode->threads->len; i++)
    json_builder_add_int_value(json, g_array_index(episode->threads, uint32_t, i));
  parspan_json_begin_list(json_builder_end_array(json), "processes");
  for (guint i = 0; i < episode->processes->len; i++) {
    const ParspanRunner *runner = &g_array_index(variance->runners, ParspanRunner,
                                                 g_array_index(episode->processes, uint32_t, i));
    parspan_json_count(json_builder_begin_object(json), "pid", runner->pid);
    if (runner->job.size)
      parspan_json_count(json, "rank", runner->job.rank);
    parspan_json_text(json, "host", runner->job.host);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_episodes(JsonBuilder *json, const char *key, const ParspanVariance *variance,
                         const GArray *episodes) {
  parspan_json_begin_list(json, key);
  for (guint i = 0; i < episodes->len; i++) {
    const ParspanEpisode *episode = &g_array_index(episodes, ParspanEpisode, i);
    g_autofree char *who = parspan_episode_who(variance, episode);
    parspan_json_count(json_builder_begin_object(json), "start_ns", episode->start_ns);
    parspan_json_count(json, "end_ns", episode->end_ns);
    parspan_json_ratio(json, "slowdown", episode->slowdown);
    parspan_json_text(json, "cause", parspan_slow_cause_names[episode->cause]);
    parspan_json_text(json, "where", who);
    add_members(json, variance, episode);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_track(JsonBuilder *json, const ParspanVariance *variance,
                      const ParspanTrack *track) {
  char glyphs[PARSPAN_MAP_COLUMNS + 1] = {0};
  parspan_json_text(json_builder_begin_object(json), "name", track->name);
  parspan_json_begin_list(json, "slowdown");
  for (uint32_t column = 0; column < PARSPAN_MAP_COLUMNS; column++) {
    ParspanBeat beat = parspan_track_column(variance, track, column);
    glyphs[column] = glyph_of(beat);
    if (beat.off_cpu > 0)
      parspan_json_add_ratio(json, (int)(parspan_beat_slowdown(beat) * 32) / 32.0);
    else
      json_builder_add_null_value(json);
  }
  parspan_json_text(json_builder_end_array(json), "glyphs", glyphs);
  json_builder_end_object(json);
}

char *parspan_variance_to_json(const ParspanVariance *variance) {
  JsonBuilder *json = parspan_json_begin("parspan-variance-1", variance->warnings);
  bool has_sensors = parspan_variance_has_sensors(variance);
  parspan_json_text(json, "verdict", variance->verdict);
  parspan_json_text(json, "status",
                    variance->episodes->len                      ? "disturbed"
                    : has_sensors && !variance->unconfirmed->len ? "steady"
                                                                 : "unknown");
  parspan_json_flag(json, "complete", variance->report->complete);
  parspan_json_count(json, "sensors", variance->sensors);
  parspan_json_ratio(json, "coverage", variance->sensed_ns / MAX(variance->work_ns, 1));
  parspan_json_text(json, "fixed_work",
                    !has_sensors                                      ? NULL
                    : 2 * variance->counted_ns >= variance->sensed_ns ? "confirmed"
                                                                      : "assumed");
  add_episodes(json, "episodes", variance, variance->episodes);
  add_episodes(json, "unconfirmed", variance, variance->unconfirmed);
  parspan_json_count(json, "start_ns", variance->start_ns);
  parspan_json_count(json, "end_ns", variance->end_ns);
  parspan_json_begin_list(json, "map");
  for (guint i = 0; i < variance->tracks->len; i++)
    add_track(json, variance, &g_array_index(variance->tracks, ParspanTrack, i));
  json_builder_end_array(json);
  return parspan_json_end(json);
}

char *parspan_variance_to_csv(const ParspanVariance *variance) {
  GString *csv = g_string_new("record,start_ns,end_ns,slowdown,cause,where\n");
  const GArray *lists[] = {variance->episodes, variance->unconfirmed};
  for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
    for (guint i = 0; i < lists[list]->len; i++) {
      const ParspanEpisode *episode = &g_array_index(lists[list], ParspanEpisode, i);
      g_autofree char *who = parspan_episode_who(variance, episode);
      g_string_append_printf(csv, "%s,%" PRIu64 ",%" PRIu64 ",%.4f,%s,",
                             list ? "unconfirmed" : "episode", episode->start_ns, episode->end_ns,
                             episode->slowdown, parspan_slow_cause_names[episode->cause]);
      parspan_csv_text(csv, who, '\n');
    }
  }
  g_string_append_printf(csv, "verdict,%" PRIu64 ",%" PRIu64 ",,,", variance->start_ns,
                         variance->end_ns);
  parspan_csv_text(csv, variance->verdict, '\n');
  return g_string_free(csv, FALSE);
}
