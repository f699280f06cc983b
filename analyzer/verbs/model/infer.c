/* Infers from the pilots which parameter changes which site. Thresholds have a ceiling, so noise
 * can make a parameter seem to matter, but cannot excuse one: doubt costs runs, not truth. */
#include "verbs/model/design.h"

#include <math.h>

/* A cost has changed by this many times the noise between two takes, within these shares. */
#define NOISES 3
#define LEAST_CHANGE 0.03
#define MOST_CHANGE 0.10
/* Starting a process or a team varies by this much. A steady rise counts from less. */
#define JITTER_NS 1e6
#define RISE_NS 1e5
#define RISE 3
/* Pilots that are noisier or shorter than this show nothing. */
#define MOST_NOISE 0.15
#define LEAST_WORK_NS 2e7
/* How far repeated work may be from proportion, and how much further for noise. */
#define PROPORTION 0.15
#define MOST_SLACK 0.35
/* What a parameter that only repeats may add besides. */
#define OTHER_SHARE 0.05

typedef struct {
  const ParspanObservation *runs[PARSPAN_N_PILOTS];
  double values[PARSPAN_N_PILOTS]; /* of the parameter */
  double noise;                    /* the share by which two takes differ */
} Pilots;

static bool find_pilots(const ParspanStudy *study, uint32_t parameter, double noise,
                        Pilots *pilots) {
  pilots->noise = noise;
  for (int i = 0; i < PARSPAN_N_PILOTS; i++) {
    ParspanTake take = parspan_design_pilot(study, parameter, i);
    pilots->values[i] = take.at.of[parameter];
    if (!(pilots->runs[i] = parspan_study_find(study, &take)))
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

static const ParspanReading *reading_of(const Pilots *pilots, int pilot, uint32_t site) {
  return parspan_observation_read(pilots->runs[pilot], site);
}

static bool differs(double first_ns, double second_ns, double share, double noise_ns) {
  return fabs(first_ns - second_ns) > share * fmax(first_ns, second_ns) + noise_ns + JITTER_NS;
}

/* A chain is a maximum, and so noisier than a sum. */
static bool changes_between(const Pilots *pilots, int from, int to, uint32_t site) {
  const ParspanReading *a = reading_of(pilots, from, site);
  const ParspanReading *b = reading_of(pilots, to, site);
  double change = CLAMP(NOISES * pilots->noise, LEAST_CHANGE, MOST_CHANGE);
  return a->count != b->count || differs(a->work_ns, b->work_ns, change, 0) ||
         differs(a->chain_ns, b->chain_ns, 2 * change, a->noise_ns + b->noise_ns);
}

static bool changes(const Pilots *pilots, uint32_t site) {
  double bottom_ns = reading_of(pilots, PARSPAN_PILOT_BOTTOM, site)->work_ns;
  double middle_ns = reading_of(pilots, PARSPAN_PILOT_MIDDLE, site)->work_ns;
  double high_ns = reading_of(pilots, PARSPAN_PILOT_HIGH, site)->work_ns;
  return changes_between(pilots, PARSPAN_PILOT_BOTTOM, PARSPAN_PILOT_MIDDLE, site) ||
         changes_between(pilots, PARSPAN_PILOT_BOTTOM, PARSPAN_PILOT_HIGH, site) ||
         changes_between(pilots, PARSPAN_PILOT_BELOW_TOP, PARSPAN_PILOT_TOP, site) ||
         (high_ns > RISE * bottom_ns + RISE_NS && high_ns > middle_ns &&
          middle_ns > bottom_ns + RISE_NS / 2);
}

static double slack_of(const Pilots *pilots) {
  return 1 + PROPORTION + fmin(pilots->noise, MOST_SLACK);
}

/* The count follows the parameter, and no cost outgrows it. Serial code may hold the loop itself.
 */
static bool repeats_between(const Pilots *pilots, int from, int to, uint32_t site, bool is_serial) {
  const ParspanReading *a = reading_of(pilots, from, site);
  const ParspanReading *b = reading_of(pilots, to, site);
  double times = pilots->values[to] / pilots->values[from];
  double most = slack_of(pilots) * times;
  return (is_serial || fabs(b->count - times * a->count) <= PROPORTION * times * a->count) &&
         b->work_ns <= most * a->work_ns + JITTER_NS &&
         b->chain_ns - b->noise_ns <= (1 + PROPORTION) * most * a->chain_ns + JITTER_NS;
}

static bool repeats(const Pilots *pilots, uint32_t site, bool is_serial) {
  return repeats_between(pilots, PARSPAN_PILOT_BOTTOM, PARSPAN_PILOT_MIDDLE, site, is_serial) &&
         repeats_between(pilots, PARSPAN_PILOT_BOTTOM, PARSPAN_PILOT_HIGH, site, is_serial) &&
         repeats_between(pilots, PARSPAN_PILOT_BELOW_TOP, PARSPAN_PILOT_TOP, site, is_serial);
}

static void add_costs(ParspanReading *sum, const ParspanReading *reading) {
  sum->work_ns += reading->work_ns;
  sum->chain_ns += reading->chain_ns - reading->noise_ns;
}

/* Counts have no noise, and sums have less than their parts, so this holds on a busy machine. The
 * chains must grow too: more tasks side by side are no repetition. */
static bool only_repeats(const ParspanStudy *study, const Pilots *pilots) {
  ParspanReading before = {0};
  ParspanReading after = {0};
  double other_ns = 0;
  for (uint32_t site = 0; site < study->sites->len; site++) {
    const ParspanReading *a = reading_of(pilots, PARSPAN_PILOT_BELOW_TOP, site);
    const ParspanReading *b = reading_of(pilots, PARSPAN_PILOT_TOP, site);
    bool is_serial = ((const ParspanStudySite *)study->sites->pdata[site])->is_serial;
    if (!repeats(pilots, site, is_serial)) {
      other_ns += changes(pilots, site) ? fabs(b->work_ns - a->work_ns) : 0;
    } else if (!is_serial) {
      add_costs(&before, a);
      add_costs(&after, b);
    }
  }
  double times = pilots->values[PARSPAN_PILOT_TOP] / pilots->values[PARSPAN_PILOT_BELOW_TOP];
  double least = fmax(times / slack_of(pilots), sqrt(times));
  return after.work_ns > least * before.work_ns && after.chain_ns > least * before.chain_ns &&
         other_ns <= OTHER_SHARE * (after.work_ns - before.work_ns);
}

/* Sets the parameter's bit in `masks`, which is by site. False if it changes none. */
static bool find_sites(ParspanDesign *design, const ParspanStudy *study, uint32_t parameter,
                       const Pilots *pilots, uint32_t *masks) {
  const ParspanStudySite *heaviest = NULL;
  double heaviest_ns = -1;
  uint32_t count = 0;
  for (uint32_t site = 0; site < study->sites->len; site++) {
    if (!changes(pilots, site))
      continue;
    masks[site] |= 1U << parameter;
    count++;
    double ns = reading_of(pilots, PARSPAN_PILOT_TOP, site)->work_ns;
    heaviest = ns > heaviest_ns ? study->sites->pdata[site] : heaviest;
    heaviest_ns = MAX(heaviest_ns, ns);
  }
  if (heaviest)
    g_ptr_array_add(design->reasons,
                    g_strdup_printf("%s changes %u of the %u sites, among them %s.",
                                    study->names[parameter], count, study->sites->len,
                                    heaviest->description));
  return heaviest;
}

/* Why costs cannot show that a parameter leaves a site alone, or NULL. */
static const char *find_weakness(const ParspanStudy *study, double noise) {
  if (noise > MOST_NOISE)
    return "Runs of the same setting differ by over 15%";
  return parspan_study_largest(study)->work_ns < LEAST_WORK_NS ? "The probes are too short to judge"
                                                               : NULL;
}

static void find_meetings(ParspanDesign *design, const ParspanStudy *study, const uint32_t *masks,
                          bool all_meet) {
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    design->meets[p] = all_meet ? (1U << study->n_parameters) - 1 : 0;
    for (uint32_t site = 0; site < study->sites->len; site++)
      design->meets[p] |= masks[site] >> p & 1 ? masks[site] : 0;
    design->meets[p] &= ~(1U << p);
  }
}

void parspan_design_infer(ParspanDesign *design, const ParspanStudy *study) {
  if (study->n_parameters == 1) {
    g_ptr_array_add(design->reasons, g_strdup("Each value is run, and both ends twice."));
    return;
  }
  Pilots pilots[PARSPAN_MAX_PARAMETERS];
  double noise = find_noise(study);
  bool has_all = isfinite(noise);
  for (uint32_t p = 0; has_all && p < study->n_parameters; p++)
    has_all = find_pilots(study, p, noise, &pilots[p]);
  const char *weakness = has_all ? find_weakness(study, noise) : "Not every probe has a result";
  if (weakness)
    g_ptr_array_add(design->reasons,
                    g_strdup_printf("%s, so no parameter is dropped or merged.", weakness));
  g_autofree uint32_t *masks = g_new0(uint32_t, study->sites->len);
  for (uint32_t p = 0; has_all && p < study->n_parameters; p++) {
    bool has_effect = weakness || find_sites(design, study, p, &pilots[p], masks);
    design->effects[p] = !has_effect                       ? PARSPAN_EFFECT_NONE
                         : only_repeats(study, &pilots[p]) ? PARSPAN_EFFECT_REPEATS
                                                           : PARSPAN_EFFECT_ANY;
  }
  find_meetings(design, study, masks, weakness);
}
