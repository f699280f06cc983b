/* The order of the table, and the two ways of reading it. */
#include "findings/findings.h"

/* An earlier row is the graver finding, and has the first claim to a loss. */
static const ParspanKind *const families[] = {
    parspan_resources_kinds, parspan_locks_kinds, parspan_ranks_kinds,
    parspan_waits_kinds,     parspan_span_kinds,  parspan_teams_kinds,
    parspan_grain_kinds,     parspan_idle_kinds,  parspan_machine_kinds};

static bool claims(const ParspanKind *kind, const ParspanWaste *loss) {
  return kind->sources & loss->source &&
         (!kind->sites || kind->sites & 1U << loss->row->site->kind) &&
         (!kind->holds || kind->holds(loss));
}

const ParspanKind *parspan_kind_of(const ParspanWaste *loss) {
  if (loss->kind)
    return loss->kind;
  for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
    for (const ParspanKind *kind = families[i]; kind->find || kind->sources; kind++)
      if (claims(kind, loss))
        return kind;
  g_assert_not_reached();
}

void parspan_waste_settle(ParspanWaste *loss) {
  loss->kind = parspan_kind_of(loss);
  if (loss->kind->is_of_region)
    loss->row = parspan_outcome_find_twin(loss->report->outcome, loss->row, PARSPAN_SITE_PARALLEL)
                    ?: loss->row;
}

/* gcc merges a reduction under a lock that has the last line of its directive's code. */
const ParspanRow *parspan_waste_shown_row(const ParspanWaste *loss) {
  const ParspanOutcome *outcome = loss->report->outcome;
  const ParspanRow *row = loss->row;
  if (!row->merged_site || row->site->kind != PARSPAN_SITE_ATOMIC)
    return row;
  const ParspanRow *shown = &outcome->all_rows[row->merged_site];
  for (guint i = 0; i < outcome->rows->len; i++) {
    const ParspanRow *other = outcome->rows->pdata[i];
    const ParspanSourceName *name = &other->site->name;
    if (other->site->kind == PARSPAN_SITE_LOOP && name->line > shown->site->name.line &&
        name->line <= row->site->name.line && g_strcmp0(name->file, row->site->name.file) == 0)
      shown = other;
  }
  return shown;
}

bool parspan_row_matters(const ParspanReport *report, const ParspanRow *row) {
  return parspan_ratio(row->cost.work_ns, report->work_ns) >= PARSPAN_SITE_SHARE ||
         parspan_ratio(row->cost.critical_ns, report->span_ns) >= PARSPAN_SITE_SHARE;
}

void parspan_finding_set_site(ParspanFinding *finding, const ParspanRow *row) {
  finding->row = row;
  finding->place = row ? parspan_row_describe(row) : NULL;
}

static void finding_free(void *data) {
  ParspanFinding *finding = data;
  g_free(finding->place);
  g_free(finding->evidence);
  g_free(finding);
}

static ParspanFinding *find_at(const ParspanKind *kind, const ParspanReport *report, uint32_t cores,
                               const ParspanRow *row) {
  ParspanFinding *finding = g_new(ParspanFinding, 1);
  *finding = (ParspanFinding){.kind = kind,
                              .report = report,
                              .cores = cores,
                              .is_limit = kind->limit != NULL,
                              .voice = kind->voice,
                              .warning = kind->warning,
                              .is_minor = kind->is_minor,
                              .advice = kind->advice};
  parspan_finding_set_site(finding, row);
  finding->evidence = kind->find(finding);
  if (!finding->evidence)
    g_clear_pointer(&finding, finding_free);
  return finding;
}

static ParspanFinding *find_among_sites(const ParspanKind *kind, const ParspanReport *report,
                                        uint32_t cores) {
  ParspanFinding *first = NULL;
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    ParspanFinding *finding =
        parspan_row_matters(report, row) ? find_at(kind, report, cores, row) : NULL;
    if (finding && first) {
      first->n_others++;
      finding_free(finding);
    } else if (finding) {
      first = finding;
    }
  }
  return first;
}

GPtrArray *parspan_findings_new(const ParspanReport *report, uint32_t cores) {
  GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);
  for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
    for (const ParspanKind *kind = families[i]; kind->find || kind->sources; kind++) {
      ParspanFinding *finding = !kind->find         ? NULL
                                : kind->is_per_site ? find_among_sites(kind, report, cores)
                                                    : find_at(kind, report, cores, NULL);
      if (finding)
        g_ptr_array_add(findings, finding);
    }
  }
  return findings;
}

const ParspanFinding *parspan_findings_voiced(const GPtrArray *findings, ParspanVoice voice) {
  const ParspanFinding *best = NULL;
  for (guint i = 0; i < findings->len; i++) {
    const ParspanFinding *finding = findings->pdata[i];
    if (finding->voice == voice && (!best || finding->comes_first > best->comes_first))
      best = finding;
  }
  return best;
}

char *parspan_finding_describe(const ParspanFinding *finding, const char *more) {
  return g_strdup_printf("%c%s.%s%s", g_ascii_toupper(*finding->evidence), finding->evidence + 1,
                         *more ? " " : "", more);
}
