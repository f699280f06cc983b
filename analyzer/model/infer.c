/* Infers from the probes which parameter changes which site. Thresholds have a ceiling, so noise
 * can make a parameter seem to matter, but cannot excuse one: doubt costs runs, not truth. */
#include "model/design.h"

#include <math.h>

/* A cost has changed by this many times the noise between two takes, within these shares. */
#define NOISES 3
#define LEAST_CHANGE 0.03
#define MOST_CHANGE 0.10
/* Starting a process or a team varies by this much. A steady rise counts from less. */
#define JITTER_NS 1e6
#define RISE_NS 1e5
#define RISE 3
/* Probes that are noisier or shorter than this show nothing. */
#define MOST_NOISE 0.15
#define LEAST_WORK_NS 2e7
/* How far repeated work may be from proportion, and how much of what is added must be such. */
#define PROPORTION 0.15
#define REPEATED_SHARE 0.95

typedef struct {
  const ParspanObservation *runs[PARSPAN_N_PROBES];
  double values[PARSPAN_N_PROBES]; /* of the parameter */
  double change;                   /* the share that counts as one */
} Probes;

static bool find_probes(const ParspanStudy *study, uint32_t parameter, Probes *probes) {
  for (int i = 0; i < PARSPAN_N_PROBES; i++) {
    ParspanTake take = parspan_design_probe(study, parameter, i);
    probes->values[i] = take.at.of[parameter];
    if (!(probes->runs[i] = parspan_study_find(study, &take)))
      return false;
  }
  return true;
}

/* The share by which the corners' two takes differ, or infinity if one is missing. */
static double find_noise(const ParspanStudy *study) {
  double noise = 0;
  for (int is_top = 0; is_top < 2; is_top++) {
    ParspanSetting at = parspan_study_corner(study, is_top);
    const ParspanObservation *first = parspan_study_find(study, &(ParspanTake){at, 0});
    const ParspanObservation *second = parspan_study_find(study, &(ParspanTake){at, 1});
    if (!first || !second)
      return INFINITY;
    double gap_ns = fabs(first->work_ns - second->work_ns) - JITTER_NS;
    noise = fmax(noise, gap_ns / fmax(first->work_ns, second->work_ns));
  }
  return noise;
}

static const ParspanReading *reading_of(const Probes *probes, int probe, uint32_t site) {
  return parspan_observation_read(probes->runs[probe], site);
}

static bool differs(double first_ns, double second_ns, double share, double noise_ns) {
  return fabs(first_ns - second_ns) > share * fmax(first_ns, second_ns) + noise_ns + JITTER_NS;
}

/* A chain is a maximum, and so noisier than a sum. */
static bool changes_between(const Probes *probes, int from, int to, uint32_t site) {
  const ParspanReading *a = reading_of(probes, from, site);
  const ParspanReading *b = reading_of(probes, to, site);
  return a->count != b->count || differs(a->work_ns, b->work_ns, probes->change, 0) ||
         differs(a->chain_ns, b->chain_ns, 2 * probes->change, a->noise_ns + b->noise_ns);
}

static bool changes(const Probes *probes, uint32_t site) {
  double bottom_ns = reading_of(probes, PARSPAN_PROBE_BOTTOM, site)->work_ns;
  double middle_ns = reading_of(probes, PARSPAN_PROBE_MIDDLE, site)->work_ns;
  double high_ns = reading_of(probes, PARSPAN_PROBE_HIGH, site)->work_ns;
  return changes_between(probes, PARSPAN_PROBE_BOTTOM, PARSPAN_PROBE_MIDDLE, site) ||
         changes_between(probes, PARSPAN_PROBE_BOTTOM, PARSPAN_PROBE_HIGH, site) ||
         changes_between(probes, PARSPAN_PROBE_BELOW_TOP, PARSPAN_PROBE_TOP, site) ||
         (high_ns > RISE * bottom_ns + RISE_NS && high_ns > middle_ns &&
          middle_ns > bottom_ns + RISE_NS / 2);
}

static bool is_near(double got, double wanted, double slack) {
  return fabs(got - wanted) <= PROPORTION * wanted + slack;
}

/* Both the work and the chain follow the count: more tasks side by side are no repetition. Serial
 * code has no count of its own. */
static bool repeats_between(const Probes *probes, int from, int to, uint32_t site, bool is_serial) {
  const ParspanReading *a = reading_of(probes, from, site);
  const ParspanReading *b = reading_of(probes, to, site);
  double times = probes->values[to] / probes->values[from];
  return (is_serial || is_near(b->count, times * a->count, 0)) &&
         is_near(b->work_ns, times * a->work_ns, JITTER_NS) &&
         b->chain_ns - b->noise_ns <= (1 + 2 * PROPORTION) * times * a->chain_ns + JITTER_NS &&
         b->chain_ns >= (1 - 2 * PROPORTION) * times * (a->chain_ns - a->noise_ns);
}

static bool only_repeats(const ParspanStudy *study, const Probes *probes) {
  double added_ns = 0;
  double repeated_ns = 0;
  bool has_count = false;
  for (uint32_t site = 0; site < study->sites->len; site++) {
    if (!changes(probes, site))
      continue;
    bool is_serial = ((const ParspanStudySite *)study->sites->pdata[site])->is_serial;
    double ns = fabs(reading_of(probes, PARSPAN_PROBE_TOP, site)->work_ns -
                     reading_of(probes, PARSPAN_PROBE_BELOW_TOP, site)->work_ns);
    bool repeats =
        repeats_between(probes, PARSPAN_PROBE_BOTTOM, PARSPAN_PROBE_MIDDLE, site, is_serial) &&
        repeats_between(probes, PARSPAN_PROBE_BOTTOM, PARSPAN_PROBE_HIGH, site, is_serial) &&
        repeats_between(probes, PARSPAN_PROBE_BELOW_TOP, PARSPAN_PROBE_TOP, site, is_serial);
    added_ns += ns;
    repeated_ns += repeats ? ns : 0;
    has_count |= repeats && !is_serial;
  }
  return has_count && repeated_ns >= REPEATED_SHARE * added_ns;
}

/* Sets the parameter's bit in `masks`, which is by site. */
static void infer_effect(ParspanDesign *design, const ParspanStudy *study, uint32_t parameter,
                         const Probes *probes, uint32_t *masks) {
  const ParspanStudySite *heaviest = NULL;
  double heaviest_ns = -1;
  uint32_t count = 0;
  for (uint32_t site = 0; site < study->sites->len; site++) {
    if (!changes(probes, site))
      continue;
    masks[site] |= 1U << parameter;
    count++;
    double ns = reading_of(probes, PARSPAN_PROBE_TOP, site)->work_ns;
    heaviest = ns > heaviest_ns ? study->sites->pdata[site] : heaviest;
    heaviest_ns = MAX(heaviest_ns, ns);
  }
  design->effects[parameter] = !heaviest                     ? PARSPAN_EFFECT_NONE
                               : only_repeats(study, probes) ? PARSPAN_EFFECT_REPEATS
                                                             : PARSPAN_EFFECT_ANY;
  if (heaviest)
    g_ptr_array_add(design->reasons,
                    g_strdup_printf("%s changes %u of the %u sites, among them %s.",
                                    study->names[parameter], count, study->sites->len,
                                    heaviest->description));
}

/* Why the probes cannot be gone by, or NULL. */
static const char *find_weakness(const ParspanStudy *study, Probes *probes) {
  double noise = find_noise(study);
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    if (!find_probes(study, p, &probes[p]) || isinf(noise))
      return "Not every probe has a result";
    probes[p].change = CLAMP(NOISES * noise, LEAST_CHANGE, MOST_CHANGE);
  }
  return noise > MOST_NOISE ? "Runs of the same setting differ by over 15%"
         : parspan_study_largest(study)->work_ns < LEAST_WORK_NS
             ? "The probes are too short to judge"
             : NULL;
}

void parspan_design_infer(ParspanDesign *design, const ParspanStudy *study) {
  if (study->n_parameters == 1) {
    g_ptr_array_add(design->reasons, g_strdup("Each value is run, and both ends twice."));
    return;
  }
  Probes probes[PARSPAN_MAX_PARAMETERS];
  const char *weakness = find_weakness(study, probes);
  if (weakness)
    g_ptr_array_add(design->reasons,
                    g_strdup_printf("%s, so no parameter is dropped, fixed or merged.", weakness));
  g_autofree uint32_t *masks = g_new0(uint32_t, study->sites->len);
  for (uint32_t p = 0; !weakness && p < study->n_parameters; p++)
    infer_effect(design, study, p, &probes[p], masks);
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    design->meets[p] = weakness ? (1U << study->n_parameters) - 1 : 0;
    for (uint32_t site = 0; site < study->sites->len; site++)
      design->meets[p] |= masks[site] >> p & 1 ? masks[site] : 0;
    design->meets[p] &= ~(1U << p);
  }
}
