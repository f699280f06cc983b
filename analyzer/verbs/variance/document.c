#include "verbs/variance/variance.h"

#include "profiles/document.h"

#include <string.h>

#define SHOWN_ROWS 32U
#define SHOWN_EPISODES 10U
#define NAME_COLUMNS 16
#define MAP "Slowdown over time"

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
static void put_glyphs(ParspanItem *map, const ParspanVariance *variance, guint first,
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
  parspan_put_line(map, parspan_words(map, "%-*.*s|%s|", NAME_COLUMNS, NAME_COLUMNS, name, row));
}

static void put_text_map(ParspanDocument *document, const ParspanVariance *variance,
                         bool all_rows) {
  ParspanItem *map = parspan_put_object(document, NULL, .heading = MAP, .not_in = PARSPAN_IN_PAGE);
  guint count = variance->tracks->len;
  guint group = all_rows ? 1 : (count + SHOWN_ROWS - 1) / SHOWN_ROWS;
  for (guint first = 0; first < count; first += group)
    put_glyphs(map, variance, first, MIN(group, count - first));
  g_autoptr(GString) axis = g_string_new(NULL);
  for (uint64_t quarter = 0; quarter < 4; quarter++)
    g_string_append_printf(
        axis, "%-*s", quarter < 3 ? (int)PARSPAN_MAP_COLUMNS / 4 : 12,
        PARSPAN_TIME(variance->start_ns + (variance->end_ns - variance->start_ns) / 4 * quarter));
  parspan_put_line(map, parspan_words(map, "%*s%s%10s", NAME_COLUMNS, "", axis->str,
                                      PARSPAN_TIME(variance->end_ns)));
  parspan_put_line(map, ". usual  : 1.25x  + 1.5x  # 2x  @ 4x  ? longer, but not confirmed  "
                        "_ no sensor  blank: no work");
}

static void put_track(ParspanItem *row, const ParspanVariance *variance,
                      const ParspanTrack *track) {
  char glyphs[PARSPAN_MAP_COLUMNS + 1] = {0};
  parspan_put_text(row, "name", track->name);
  ParspanItem *slowdowns = parspan_put_list(row, "slowdown");
  for (uint32_t column = 0; column < PARSPAN_MAP_COLUMNS; column++) {
    ParspanBeat beat = parspan_track_column(variance, track, column);
    glyphs[column] = glyph_of(beat);
    double rounded = floor(parspan_beat_slowdown(beat) * 32) / 32;
    parspan_put_ratio(slowdowns, NULL, parspan_known_if(beat.off_cpu > 0, rounded));
  }
  parspan_put_text(row, "glyphs", glyphs);
}

static void put_episode(ParspanItem *row, const ParspanVariance *variance,
                        const ParspanEpisode *episode) {
  parspan_put_place(row, "where", parspan_keep(row, parspan_episode_who(variance, episode)),
                    .heading = "where");
  parspan_put_time(row, "start_ns", episode->start_ns, .heading = "from");
  parspan_put_time(row, "end_ns", episode->end_ns, .heading = "to");
  parspan_put_ratio(row, "slowdown", episode->slowdown, .heading = "slowdown", .remark = "x");
  parspan_put_text(row, "cause", parspan_slow_cause_names[episode->cause], .heading = "cause",
                   .shown = parspan_slow_cause_phrases[episode->cause]);
  ParspanItem *threads = parspan_put_list(row, "threads");
  for (guint i = 0; i < episode->threads->len; i++)
    parspan_put_count(threads, NULL, g_array_index(episode->threads, uint32_t, i));
  ParspanItem *processes = parspan_put_list(row, "processes");
  for (guint i = 0; i < episode->processes->len; i++) {
    const ParspanRunner *runner = &g_array_index(variance->runners, ParspanRunner,
                                                 g_array_index(episode->processes, uint32_t, i));
    ParspanItem *process = parspan_put_object(processes, NULL);
    parspan_put_count(process, "pid", runner->pid);
    if (runner->job.size)
      parspan_put_count(process, "rank", runner->job.rank);
    parspan_put_text(process, "host", runner->job.host);
  }
}

static void put_episodes(ParspanItem *list, const char *record, const ParspanVariance *variance,
                         const GArray *episodes) {
  list->most = SHOWN_EPISODES;
  for (guint i = 0; i < episodes->len; i++)
    put_episode(parspan_put_object(list, NULL, .record = record), variance,
                &g_array_index(episodes, ParspanEpisode, i));
}

static void put_status(ParspanItem *figures, const ParspanVariance *variance) {
  bool has_sensors = parspan_variance_has_sensors(variance);
  const char *status = variance->episodes->len                      ? "disturbed"
                       : has_sensors && !variance->unconfirmed->len ? "steady"
                                                                    : "unknown";
  const char *work = 2 * variance->counted_ns >= variance->sensed_ns ? "confirmed" : "assumed";
  parspan_put_text(figures, "status", status);
  parspan_put_flag(figures, "complete", variance->report->complete);
  parspan_put_count(figures, NULL, variance->episodes->len, .heading = "Episodes",
                    .remark = status);
  parspan_put_count(figures, "sensors", variance->sensors, .heading = "Sensors");
  parspan_put_share(figures, "coverage", variance->sensed_ns / MAX(variance->work_ns, 1),
                    .heading = "They cover",
                    .remark = has_sensors ? parspan_words(figures, "fixed work %s", work) : NULL);
  parspan_put_text(figures, "fixed_work", has_sensors ? work : NULL);
}

ParspanDocument *parspan_variance_document(const ParspanVariance *variance, bool all_rows) {
  ParspanDocument *document =
      parspan_document_new("parspan-variance-1", "record,start_ns,end_ns,slowdown,cause,where");
  parspan_report_put_title(document, "Variance in", variance->report, false);
  parspan_put_verdict(document, "verdict", variance->verdict);
  put_status(parspan_put_object(document, NULL, .not_in = PARSPAN_IN_TEXT), variance);
  put_text_map(document, variance, all_rows);
  parspan_put_picture(document, "heatMap", .heading = MAP);
  put_episodes(
      parspan_put_list(document, "episodes", .heading = "Episodes, by the time that they lose"),
      "episode", variance, variance->episodes);
  put_episodes(parspan_put_list(document, "unconfirmed", .heading = "Not confirmed"), "unconfirmed",
               variance, variance->unconfirmed);
  ParspanItem *run = parspan_put_object(document, NULL, .record = "verdict");
  parspan_put_time(run, "start_ns", variance->start_ns);
  parspan_put_time(run, "end_ns", variance->end_ns);
  parspan_put_text(run, NULL, variance->verdict, .column = "where");
  ParspanItem *map = parspan_put_list(document, "map");
  for (guint i = 0; i < variance->tracks->len; i++)
    put_track(parspan_put_object(map, NULL), variance,
              &g_array_index(variance->tracks, ParspanTrack, i));
  parspan_put_warnings(document, variance->warnings);
  return document;
}
