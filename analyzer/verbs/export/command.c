#include "command/query.h"

#include "verbs/export/folded.h"
#include "verbs/export/outline.h"
#include "verbs/export/trace.h"

#include <string.h>

#define USUAL_SLICES 100000
#define USUAL_FRAMES 20000
#define USUAL_BOXES 16
#define MOST_LIMIT 10000000U

typedef struct {
  ParspanQuery query;
  char *to;
  char *by;
  char *limit;
} Options;

static void options_clear(Options *options) {
  parspan_query_clear(&options->query);
  g_free(options->to);
  g_free(options->by);
  g_free(options->limit);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Takes `text`. Warnings go to standard error, since another program reads the output. */
static gboolean deliver(const ParspanQuery *query, char *text, const ParspanReport *report,
                        GError **error) {
  g_autofree char *owned = text;
  for (guint i = 0; i < report->warnings->len; i++)
    parspan_say("%s", (const char *)report->warnings->pdata[i]);
  return parspan_output_write(&query->output, owned, error);
}

/* The limit is shared among the profile's processes, unless a rank is chosen. */
static ParspanTrace *begin_trace(ParspanQuery *query, uint32_t limit) {
  g_autoptr(GPtrArray) parts = parspan_profile_list(query->profiles[0], NULL);
  guint shares = parts && parts->len && !query->request.has_rank ? parts->len : 1;
  return parspan_trace_new(&query->request, MAX(limit / shares, 1));
}

static gboolean export_perfetto(Options *options, uint32_t limit, GError **error) {
  ParspanQuery *query = &options->query;
  if (!parspan_query_choose(query, &query->request, error))
    return FALSE;
  g_autoptr(ParspanTrace) trace = begin_trace(query, limit);
  g_autoptr(ParspanReader) reader = parspan_query_open(query, query->profiles[0], error);
  for (const ParspanReport *process; reader && (process = parspan_reader_next_process(reader));)
    parspan_trace_add(trace, process);
  g_autoptr(ParspanReport) report = parspan_query_finish(query, reader, error);
  if (!report)
    return FALSE;
  if (!trace->timelines->len)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "%s was folded to stay within --max-size, so it has no timeline. Record "
                        "with a larger --max-size or a --duration, or use --to folded or --to dot.",
                        query->profiles[0]);
  if (parspan_report_order(report))
    parspan_trace_add_job(trace, parspan_report_order(report));
  for (guint i = 0; i < trace->warnings->len; i++)
    parspan_report_warn(report, "%s", (const char *)trace->warnings->pdata[i]);
  return deliver(query, parspan_trace_to_perfetto(trace, report->warnings), report, error);
}

/* Stacks and graphs are of one process. */
static ParspanReport *read_one(const ParspanQuery *query, GError **error) {
  ParspanReport *report = parspan_query_read(query, query->profiles[0], error);
  if (report && report->job && !query->rank)
    parspan_report_warn(report, "This is rank %u, which did the most work. --rank chooses another.",
                        report->part->job.rank);
  return report;
}

static gboolean export_folded(Options *options, uint32_t limit, GError **error) {
  const ParspanQuery *query = &options->query;
  bool by_critical_path = g_strcmp0(options->by, "critical") == 0;
  if (options->by && !by_critical_path && strcmp(options->by, "work") != 0)
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "--by takes work or critical, not \"%s\".",
                        options->by);
  g_autoptr(ParspanReport) report = read_one(query, error);
  if (!report)
    return FALSE;
  g_autoptr(ParspanFlame) flame = parspan_flame_new(report, limit);
  if (flame->n_merged)
    parspan_report_warn(report,
                        "The smallest frames, %u in all, are merged into their "
                        "parents. Raise --limit to see them.",
                        flame->n_merged);
  return deliver(query, parspan_flame_to_folded(flame, by_critical_path), report, error);
}

static gboolean export_dot(Options *options, uint32_t limit, GError **error) {
  const ParspanQuery *query = &options->query;
  g_autoptr(ParspanReport) report = read_one(query, error);
  if (!report)
    return FALSE;
  g_autofree ParspanOutline *outline = parspan_outline_new(report, limit);
  return deliver(query, parspan_outline_to_dot(outline), report, error);
}

typedef struct {
  const char *name;
  gboolean (*export)(Options *options, uint32_t limit, GError **error);
  uint32_t usual_limit;
  uint32_t most_limit;
} Format;

static const Format formats[] = {
    {"perfetto", export_perfetto, USUAL_SLICES, MOST_LIMIT},
    {"folded", export_folded, USUAL_FRAMES, MOST_LIMIT},
    {"dot", export_dot, USUAL_BOXES, PARSPAN_MOST_BOXES - PARSPAN_BOX_FIRST_SITE},
};

static gboolean export_as(Options *options, const Format *format, GError **error) {
  guint64 limit = format->usual_limit;
  if (options->by && format->export != export_folded)
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "--by goes only with --to folded.");
  if (options->limit &&
      !g_ascii_string_to_unsigned(options->limit, 10, 1, format->most_limit, &limit, NULL))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--limit takes a whole number from 1 to %u for %s, not \"%s\".",
                        format->most_limit, format->name, options->limit);
  return format->export(options, (uint32_t)limit, error);
}

static gboolean export(Options *options, GError **error) {
  for (size_t i = 0; options->to && i < G_N_ELEMENTS(formats); i++)
    if (g_ascii_strcasecmp(options->to, formats[i].name) == 0)
      return export_as(options, &formats[i], error);
  if (options->to)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--to takes perfetto, folded or dot, not \"%s\".", options->to);
  return parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "export needs --to perfetto, --to folded or --to dot.");
}

int parspan_cmd_export(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(Options) options = {0};
  const GOptionEntry entries[] = {
      {"to", 0, 0, G_OPTION_ARG_FILENAME, &options.to,
       "perfetto (a timeline), folded (for flame graphs) or dot (Graphviz)", "FORMAT"},
      {"by", 0, 0, G_OPTION_ARG_FILENAME, &options.by,
       "work (the default) or critical (for folded stacks)", "WEIGHT"},
      {"limit", 0, 0, G_OPTION_ARG_FILENAME, &options.limit,
       "Keep at most this many slices, frames or boxes", "N"},
      {NULL},
  };
  GOptionContext *context =
      parspan_query_add_options(&options.query, "--to FORMAT [PROFILE]",
                                "Writes a profile for another tool to show. For example:\n"
                                "  parspan export --to perfetto -o trace.json\n"
                                "  parspan export --to folded --by critical -o span.folded\n"
                                "  parspan export --to dot | dot -Tsvg -o graph.svg",
                                PARSPAN_OFFER_PATH | PARSPAN_OFFER_NO_FORMAT, NULL);
  g_option_context_add_main_entries(context, entries, NULL);
  return parspan_query_parse(&options.query, context, argv, false, &error) &&
                 export(&options, &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}
