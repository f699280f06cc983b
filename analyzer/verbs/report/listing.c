/* A page is sent to others, so it has only the lines near those that took time, or that it names.
 */
#include "verbs/report/overview.h"

#include "profiles/source.h"

#include <string.h>

#define LEAST_SHARE 0.01
#define CONTEXT_LINES 3
/* Of each table's rows, as many as it shows at first. */
#define MOST_NAMED 15U

typedef struct {
  uint64_t work_ns;
  uint64_t critical_ns;
  bool is_named;
  bool is_to_change;
} LineCost;

typedef struct {
  const char *path;
  GHashTable *costs; /* by line */
} File;

static void clear_file(void *file) {
  g_hash_table_unref(((File *)file)->costs);
}

static bool matters(const ParspanReport *report, const LineCost *cost) {
  return cost && (cost->is_named || cost->is_to_change ||
                  parspan_ratio(cost->critical_ns, report->span_ns) >= LEAST_SHARE ||
                  parspan_ratio(cost->work_ns, report->work_ns) >= 2 * LEAST_SHARE);
}

static void add_cost(GArray *files, const ParspanReport *report, const char *path, uint32_t line,
                     LineCost cost) {
  guint index = 0;
  while (path && index < files->len && strcmp(g_array_index(files, File, index).path, path) != 0)
    index++;
  if (!path || !line || (index == files->len && !matters(report, &cost)))
    return;
  if (index == files->len)
    g_array_append_vals(
        files, &(File){.path = path, .costs = g_hash_table_new_full(NULL, NULL, NULL, g_free)}, 1);
  GHashTable *costs = g_array_index(files, File, index).costs;
  LineCost *sum = g_hash_table_lookup(costs, GUINT_TO_POINTER(line));
  if (!sum)
    g_hash_table_insert(costs, GUINT_TO_POINTER(line), sum = g_new0(LineCost, 1));
  sum->work_ns += cost.work_ns;
  sum->critical_ns += cost.critical_ns;
  sum->is_named |= cost.is_named;
  sum->is_to_change |= cost.is_to_change;
}

static void add_named_rows(GArray *files, const ParspanReport *report, const GPtrArray *rows) {
  for (guint i = 0; i < MIN(rows->len, MOST_NAMED); i++) {
    const ParspanRow *row = rows->pdata[i];
    const ParspanSourceName *name = &(row->before ? row->before : row->site)->name;
    add_cost(files, report, name->file, name->line, (LineCost){.is_named = true});
  }
}

static void add_named(GArray *files, const ParspanDiagnosis *diagnosis) {
  const ParspanReport *report = diagnosis->report;
  for (guint i = 0; i < diagnosis->by_gain->len; i++) {
    const ParspanProblem *problem = diagnosis->by_gain->pdata[i];
    if (!parspan_problem_is_notable(problem))
      continue;
    add_cost(files, report, problem->name.file, problem->name.line, (LineCost){.is_named = true});
    add_cost(files, report, problem->code.file, problem->code.line,
             (LineCost){.is_to_change = true});
  }
  add_named_rows(files, report, report->outcome->rows);
  add_named_rows(files, report, report->outcome->locks);
  for (guint i = 0; i < MIN(report->lines->len, MOST_NAMED); i++) {
    const ParspanSpot *spot = g_array_index(report->lines, ParspanCodeRow, i).spot;
    add_cost(files, report, spot->file, spot->line, (LineCost){.is_named = true});
  }
}

/* Without samples, a site's own time stands at its line. */
static GArray *gather_files(const ParspanDiagnosis *diagnosis) {
  const ParspanReport *report = diagnosis->report;
  GArray *files = g_array_new(FALSE, FALSE, sizeof(File));
  g_array_set_clear_func(files, clear_file);
  add_named(files, diagnosis);
  for (guint i = 0; i < report->lines->len; i++) {
    const ParspanCodeRow *row = &g_array_index(report->lines, ParspanCodeRow, i);
    add_cost(files, report, row->spot->file, row->spot->line,
             (LineCost){.work_ns = row->work_ns, .critical_ns = row->critical_ns});
  }
  for (guint i = 0; !report->lines->len && i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    add_cost(files, report, row->site->name.file, row->site->name.line,
             (LineCost){.work_ns = row->cost.own_work_ns, .critical_ns = row->cost.critical_ns});
  }
  return files;
}

static bool is_shown(const ParspanReport *report, const File *file, guint line) {
  for (guint near = line - MIN(line, CONTEXT_LINES); near <= line + CONTEXT_LINES; near++)
    if (matters(report, g_hash_table_lookup(file->costs, GUINT_TO_POINTER(near))))
      return true;
  return false;
}

static void put_file(ParspanItem *object, const ParspanReport *report, const File *file) {
  const char *problem = NULL;
  g_auto(GStrv) lines = parspan_source_read(report->part, file->path, &problem);
  parspan_put_text(object, "file", file->path);
  parspan_put_text(object, "problem", problem);
  ParspanItem *list = parspan_put_list(object, "lines");
  for (guint i = 0; lines && lines[i]; i++) {
    if (!is_shown(report, file, i + 1))
      continue;
    const LineCost *cost = g_hash_table_lookup(file->costs, GUINT_TO_POINTER(i + 1));
    ParspanItem *line = parspan_put_object(list, NULL);
    parspan_put_count(line, "line", i + 1);
    parspan_put_text(line, "text", lines[i]);
    parspan_put_time(line, "work_ns", cost ? cost->work_ns : 0);
    parspan_put_time(line, "critical_ns", cost ? cost->critical_ns : 0);
    parspan_put_flag(line, "is_to_change", cost && cost->is_to_change);
  }
}

static void put_rest(ParspanItem *list, const ParspanReport *report, const char *name,
                     const ParspanCodeRow *row) {
  if (!matters(report, &(LineCost){.work_ns = row->work_ns, .critical_ns = row->critical_ns}))
    return;
  ParspanItem *object = parspan_put_object(list, NULL);
  parspan_put_text(object, "text", name);
  parspan_put_time(object, "work_ns", row->work_ns);
  parspan_put_time(object, "critical_ns", row->critical_ns);
}

/* The compiler gives some instructions no line, and a library may have none at all. */
static void put_lineless(ParspanItem *list, const ParspanReport *report) {
  for (guint i = 0; i < report->lines->len; i++) {
    const ParspanCodeRow *row = &g_array_index(report->lines, ParspanCodeRow, i);
    if (!row->spot->file || !row->spot->line)
      put_rest(list, report, row->spot->function, row);
  }
  if (report->lines->len)
    put_rest(list, report, "(no samples)", &report->unsampled);
}

void parspan_overview_put_sources(ParspanDocument *document, const ParspanDiagnosis *diagnosis) {
  const ParspanReport *report = diagnosis->report;
  g_autoptr(GArray) files = gather_files(diagnosis);
  put_lineless(parspan_put_list(document, "lineless", .not_in = ~PARSPAN_IN_PAGE), report);
  ParspanItem *list = parspan_put_list(document, "sources", .not_in = ~PARSPAN_IN_PAGE);
  for (guint i = 0; i < files->len; i++)
    put_file(parspan_put_object(list, NULL), report, &g_array_index(files, File, i));
  if (files->len)
    parspan_put_picture(document, "sourceListings", .heading = "Source");
}
