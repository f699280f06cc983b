#include "profiles/document.h"

#include "format/names.h"

void parspan_report_put_title(ParspanDocument *document, const char *lead,
                              const ParspanReport *report, bool names_rank) {
  const ParspanPhase *phase = &report->run->phase;
  const ParspanJob *job = &report->part->job;
  parspan_put_title(document, lead, report->part->command);
  if (names_rank && job->size > 1)
    parspan_put_line(document, parspan_words(document, "Rank %u of %u", job->rank, job->size));
  if (phase->region)
    parspan_put_line(document, g_array_index(report->part->regions, char *, phase->region),
                     .heading = "Only the region");
  if (phase->since_ns || phase->until_ns)
    parspan_put_line(document,
                     parspan_words(document, "Only from %s to %s",
                                   phase->since_ns ? PARSPAN_TIME(phase->since_ns) : "the start",
                                   phase->until_ns ? PARSPAN_TIME(phase->until_ns) : "the end"));
}

static void put_site(ParspanItem *object, const ParspanSite *site, const char *kind) {
  parspan_put_text(object, "file", site->name.file);
  parspan_put_count(object, "line", parspan_unless_zero(site->name.line));
  parspan_put_text(object, "function", site->name.function);
  parspan_put_text(object, "kind", kind);
  parspan_put_text(object, "module", site->module);
  parspan_put_count(object, "offset", parspan_unless_zero(site->offset));
  if (site->stage)
    parspan_put_count(object, "stage", site->stage, .not_in = PARSPAN_IN_CSV);
}

void parspan_row_put_place(ParspanItem *object, const ParspanRow *row) {
  put_site(object, row->site, parspan_row_kind_name(row));
  if (row->before)
    put_site(parspan_put_object(object, "before"), row->before,
             parspan_site_kind_name(row->before->kind));
}

ParspanItem *parspan_row_put(ParspanItem *list, const ParspanRow *row, const char *record,
                             const char *heading) {
  ParspanItem *object = parspan_put_object(list, NULL, .record = record);
  const ParspanSite *site = row->before ? row->before : row->site;
  g_autofree char *where = parspan_site_where(site);
  const char *shown = site->kind == PARSPAN_SITE_SERIAL
                          ? row->is_whole ? "throughout" : "at the end"
                      : row->before ? parspan_words(list, "before %s", where)
                                    : where;
  parspan_row_put_place(object, row);
  parspan_put_place(object, NULL, parspan_keep(list, parspan_row_describe(row)), .column = "place",
                    .heading = heading, .shown = shown,
                    .remark = row->before ? NULL : site->name.function);
  return object;
}

void parspan_put_cycles(ParspanItem *object, const ParspanReport *report, const ParspanRow *row) {
  const ParspanEvaluation *all = report->cycles;
  if (!all)
    return;
  const ParspanSiteCost *site =
      row ? &all->sites[parspan_outcome_site_of(report->outcome, row)] : NULL;
  parspan_put_count(object, "work_cycles", site ? site->work_ns : all->work_ns);
  parspan_put_count(object, "span_cycles", site ? site->span_ns : all->span_ns);
}
