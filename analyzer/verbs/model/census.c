/* Fits what the runs counted: each site's instances and iterations, and the program's memory and
 * page faults. No cache and no other job changes these, so they show a power that times only hint
 * at. */
#include "verbs/model/model.h"

#include <math.h>

/* A fit is made for nanoseconds, and takes a few dozen for noise. */
#define UNIT 1000
#define LEAST_SETTINGS 3
/* A count is kept up to this error, and is a hint for other sites up to that one. */
#define LOOSE_ERROR 0.10
#define EXACT_ERROR 0.02
/* A term leads if it has this share of the largest run's count. */
#define LEADING 0.3
/* The loader and the runtime make the memory vary by this much. Less growth than that is none. */
#define MEMORY_NOISE_BYTES 100e3
#define LEAST_GROWTH_BYTES 1e6

typedef enum {
  INSTANCES,
  ITERATIONS,
  MEMORY,
  FAULTS,
} Counted;

static ParspanDatum datum_of(const ParspanObservation *run, Counted counted, uint32_t site) {
  const ParspanReading *reading = parspan_observation_read(run, site);
  const double counts[] = {[INSTANCES] = reading->count,
                           [ITERATIONS] = reading->iterations,
                           [FAULTS] = run->page_faults};
  return counted == MEMORY ? (ParspanDatum){run->take.at, run->resident_bytes, MEMORY_NOISE_BYTES}
                           : (ParspanDatum){run->take.at, UNIT * counts[counted], 0};
}

/* From the runs that have it, which must include the largest. NULL if they are too few. */
static ParspanFit *fit_counted(const ParspanStudy *study, const ParspanDesign *design,
                               Counted counted, uint32_t site) {
  g_autofree ParspanDatum *data = g_new(ParspanDatum, study->runs->len);
  ParspanEvidence evidence = {.data = data,
                              .n_parameters = study->n_parameters,
                              .effects = design->effects,
                              .is_exact = counted < MEMORY};
  guint settings = 0;
  for (guint i = 0; i < study->runs->len; i++) {
    const ParspanObservation *run = study->runs->pdata[i];
    data[evidence.count] = datum_of(run, counted, site);
    settings += data[evidence.count].ns > 0 && !run->take.take;
    evidence.count += data[evidence.count].ns > 0;
  }
  bool has_largest = datum_of(parspan_study_largest(study), counted, site).ns > 0;
  return has_largest && settings >= LEAST_SETTINGS + study->n_parameters - 1
             ? parspan_fit_new(&evidence)
             : NULL;
}

static void add_leading_terms(GArray *terms, const ParspanFormula *formula,
                              const ParspanSetting *at) {
  for (uint32_t j = 0; j < formula->n_terms; j++) {
    ParspanFormula term = {1, {formula->terms[j]}, {formula->coefficients[j]}};
    if (!parspan_formula_is_constant(&term) &&
        parspan_formula_value(&term, at) >= LEADING * parspan_formula_value(formula, at))
      parspan_sum_add(terms, &term, 1);
  }
}

static ParspanFit *fit_count(ParspanCensus *census, const ParspanStudy *study,
                             const ParspanDesign *design, Counted counted, uint32_t site) {
  g_autoptr(ParspanFit) fit = fit_counted(study, design, counted, site);
  if (!fit || fit->error > LOOSE_ERROR)
    return NULL;
  if (fit->error < EXACT_ERROR && counted != FAULTS)
    add_leading_terms(census->terms, parspan_fit_formula(fit), &fit->most);
  return g_steal_pointer(&fit);
}

static void fit_memory(ParspanCensus *census, const ParspanStudy *study,
                       const ParspanDesign *design) {
  census->resident = fit_counted(study, design, MEMORY, 0);
  if (!census->resident)
    return;
  ParspanMemory memory = {*parspan_fit_formula(census->resident), study->cache_bytes};
  memory.bytes.n_terms -= parspan_term_is_constant(&memory.bytes.terms[memory.bytes.n_terms - 1]);
  if (parspan_formula_value(&memory.bytes, &census->resident->most) < LEAST_GROWTH_BYTES)
    return;
  census->memory = g_memdup2(&memory, sizeof memory);
  if (census->resident->error < LOOSE_ERROR)
    add_leading_terms(census->terms, &memory.bytes, &census->resident->most);
}

static void clear_site(void *data) {
  ParspanCountFits *count = data;
  g_clear_pointer(&count->instances, parspan_fit_free);
  g_clear_pointer(&count->iterations, parspan_fit_free);
}

ParspanCensus parspan_census_fit(const ParspanStudy *study, const ParspanDesign *design) {
  ParspanCensus census = {.sites = g_array_new(FALSE, FALSE, sizeof(ParspanCountFits)),
                          .terms = parspan_sum_new()};
  g_array_set_clear_func(census.sites, clear_site);
  for (uint32_t site = 0; site < study->sites->len; site++) {
    ParspanCountFits count = {fit_count(&census, study, design, INSTANCES, site),
                              fit_count(&census, study, design, ITERATIONS, site)};
    g_array_append_val(census.sites, count);
  }
  census.has_counts = census.terms->len > 0;
  fit_memory(&census, study, design);
  census.faults = fit_count(&census, study, design, FAULTS, 0);
  return census;
}

void parspan_census_clear(ParspanCensus *census) {
  g_array_unref(census->sites);
  g_array_unref(census->terms);
  g_clear_pointer(&census->resident, parspan_fit_free);
  g_clear_pointer(&census->faults, parspan_fit_free);
  g_free(census->memory);
}

const ParspanFit *parspan_count_fits_choose(const ParspanCountFits *count) {
  const ParspanFit *fit = count->iterations ? count->iterations : count->instances;
  return fit && !parspan_formula_is_constant(parspan_fit_formula(fit)) ? fit : NULL;
}

bool parspan_count_fits_are_exact(const ParspanCountFits *count) {
  const ParspanFit *fit = parspan_count_fits_choose(count);
  return fit && fit->error < EXACT_ERROR;
}

char *parspan_count_describe(const ParspanFit *fit, char *const *names) {
  g_autoptr(GArray) sum = parspan_sum_add(parspan_sum_new(), parspan_fit_formula(fit), 1.0 / UNIT);
  g_autofree char *text = parspan_sum_describe(sum, names, "");
  return g_strdup(text + (g_str_has_prefix(text, "1 * ") ? sizeof "1 * " - 1 : 0));
}
