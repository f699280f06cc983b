/* One table: the whole program, then its sites, locks, regions, functions and lines. */
#include "profiles/report.h"

#include "profiles/job.h"
#include "render/render.h"

#include <inttypes.h>

static void add_place(GString *csv, const char *record, const ParspanRow *row) {
  const ParspanSite *site = row->site;
  g_autofree char *place = parspan_row_describe(row);
  g_string_append_printf(csv, "%s,", record);
  parspan_csv_text(csv, site->name.file, ',');
  if (site->name.line)
    g_string_append_printf(csv, "%u", site->name.line);
  g_string_append_c(csv, ',');
  parspan_csv_text(csv, site->name.function, ',');
  parspan_csv_text(csv, parspan_row_kind_name(row), ',');
  parspan_csv_text(csv, place, ',');
}

static void add_costs(GString *csv, const ParspanSiteCost *cost, ParspanBasis basis) {
  g_string_append_printf(csv, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%.4f,%" PRIu64 ",%s,,\n",
                         cost->instances, cost->work_ns, cost->span_ns,
                         parspan_ratio(cost->work_ns, cost->span_ns), cost->critical_ns,
                         parspan_basis_name(basis));
}

static void add_code(GString *csv, const char *record, const GArray *rows) {
  for (guint i = 0; i < rows->len; i++) {
    const ParspanCodeRow *row = &g_array_index(rows, ParspanCodeRow, i);
    g_string_append_printf(csv, "%s,", record);
    parspan_csv_text(csv, row->spot->file, ',');
    g_string_append_printf(csv, "%.0u,", row->spot->line);
    parspan_csv_text(csv, row->spot->function, ',');
    g_string_append_printf(csv, ",,%" PRIu64 ",%" PRIu64 ",,,%" PRIu64 ",,,\n", row->samples,
                           row->work_ns, row->critical_ns);
  }
}

static void add_job(GString *csv, const ParspanReport *report) {
  for (guint i = 0; i < report->mpi_calls->len; i++) {
    const ParspanRow *row = report->mpi_calls->pdata[i];
    add_place(csv, "mpi", row);
    g_string_append_printf(csv, "%" PRIu64 ",,,,,,,%" PRIu64 "\n", row->facts.waits,
                           row->facts.wait_ns);
  }
  for (guint i = 0; report->job && i < report->job->ranks->len; i++) {
    const ParspanProcessRow *row = &g_array_index(report->job->ranks, ParspanProcessRow, i);
    g_string_append_printf(csv, "rank,,,,,%u,,%" PRIu64 ",%" PRIu64 ",%.4f,,,,%" PRIu64 "\n",
                           row->job.rank, row->work_ns, row->span_ns,
                           parspan_ratio(row->work_ns, row->span_ns), row->mpi_wait_ns);
  }
}

char *parspan_report_to_csv(const ParspanReport *report) {
  GString *csv =
      g_string_new("record,file,line,function,kind,place,count,work_ns,span_ns,parallelism,"
                   "critical_ns,basis,held_ns,wait_ns\nprogram,,,,,,");
  add_costs(
      csv,
      &(ParspanSiteCost){.instances = 1, .work_ns = report->work_ns, .span_ns = report->span_ns},
      report->basis);
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    add_place(csv, "site", row);
    add_costs(csv, &row->cost, row->basis);
  }
  for (guint i = 0; i < report->outcome->locks->len; i++) {
    const ParspanRow *row = report->outcome->locks->pdata[i];
    add_place(csv, "lock", row);
    g_string_append_printf(csv, "%" PRIu64 ",,,,,,%" PRIu64 ",%" PRIu64 "\n", row->facts.waits,
                           row->facts.held_ns, row->facts.wait_ns);
  }
  for (guint i = 0; i < report->regions->len; i++) {
    const ParspanRegionRow *row = &g_array_index(report->regions, ParspanRegionRow, i);
    parspan_csv_text(g_string_append(csv, "region,,,,,"), row->name, ',');
    g_string_append_printf(csv, "%" PRIu64 ",%" PRIu64 ",,,%" PRIu64 ",,,\n", row->count,
                           row->work_ns, row->critical_ns);
  }
  add_code(csv, "function", report->functions);
  add_code(csv, "line", report->lines);
  add_job(csv, report);
  return g_string_free(csv, FALSE);
}
