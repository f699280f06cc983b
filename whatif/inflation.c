#include "whatif/inflation.h"

/* A site with less of the work than this has too little to tell growth from noise. */
#define LEAST_SHARE 0.005
#define LEAST_GROWTH 1.05
/* A site is saturating if its last threads brought less than this share of their worth. */
#define SATURATED 0.5

/* The runs with one number of threads. */
typedef struct {
  uint32_t threads;
  uint32_t runs;
  GHashTable *work_ns; /* summed over the runs, by site's identity */
} Level;

struct ParspanInflation {
  GArray *levels; /* by threads */
};

typedef struct {
  double threads;
  double work_ns;
} Point;

static void clear_level(void *level) {
  g_hash_table_unref(((Level *)level)->work_ns);
}

ParspanInflation *parspan_inflation_new(void) {
  ParspanInflation *inflation = g_new(ParspanInflation, 1);
  inflation->levels = g_array_new(FALSE, FALSE, sizeof(Level));
  g_array_set_clear_func(inflation->levels, clear_level);
  return inflation;
}

void parspan_inflation_free(ParspanInflation *inflation) {
  g_array_unref(inflation->levels);
  g_free(inflation);
}

static Level *level_for(GArray *levels, uint32_t threads) {
  guint i = 0;
  while (i < levels->len && g_array_index(levels, Level, i).threads < threads)
    i++;
  if (i == levels->len || g_array_index(levels, Level, i).threads != threads)
    g_array_insert_vals(
        levels, i,
        &(Level){threads, 0, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)}, 1);
  return &g_array_index(levels, Level, i);
}

void parspan_inflation_add(ParspanInflation *inflation, const ParspanTrial *trial,
                           uint32_t threads) {
  const ParspanSites *sites = trial->scenario->run->sites;
  Level *level = level_for(inflation->levels, threads);
  level->runs++;
  for (uint32_t i = 0; i < sites->count; i++) {
    char *key = parspan_sites_identify(sites, i);
    gsize sum_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(level->work_ns, key));
    g_hash_table_insert(level->work_ns, key,
                        GSIZE_TO_POINTER(sum_ns + trial->evaluation->sites[i].own_work_ns));
  }
}

void parspan_inflation_range(const ParspanInflation *inflation, uint32_t *fewest, uint32_t *most) {
  *fewest = g_array_index(inflation->levels, Level, 0).threads;
  *most = g_array_index(inflation->levels, Level, inflation->levels->len - 1).threads;
}

/* Work that grows in step with the threads is a resource that they queue for. It is never taken to
 * grow faster than that, which would make more cores slower. */
static double extend(Point before, Point last, double cores, ParspanBeyond beyond) {
  double growth = last.work_ns / before.work_ns;
  double more = last.threads / before.threads;
  bool is_saturating = (more / growth - 1) / (more - 1) < SATURATED;
  if (growth < LEAST_GROWTH || (beyond == PARSPAN_BEYOND_LIKELY && !is_saturating))
    return last.work_ns;
  double slope = MIN((last.work_ns - before.work_ns) / (last.threads - before.threads),
                     last.work_ns / last.threads);
  return last.work_ns + slope * MAX(cores - last.threads, 0);
}

/* 0 if no run had the site. Work that shrinks with more threads is a machine whose speed drifted
 * more often than it is a cache that grew, so it counts as constant. */
static double work_on(const ParspanInflation *inflation, const char *key, double cores,
                      double usable, ParspanBeyond beyond) {
  Point before = {0};
  Point last = {0};
  for (guint i = 0; i < inflation->levels->len && last.threads < cores; i++) {
    const Level *level = &g_array_index(inflation->levels, Level, i);
    double work_ns =
        (double)GPOINTER_TO_SIZE(g_hash_table_lookup(level->work_ns, key)) / level->runs;
    if (work_ns > 0) {
      before = last;
      last = (Point){level->threads, MAX(work_ns, before.work_ns)};
    }
  }
  if (before.threads == 0)
    return last.work_ns;
  if (cores > last.threads)
    return extend(before, last, MIN(cores, usable), beyond);
  return before.work_ns + (last.work_ns - before.work_ns) * (cores - before.threads) /
                              (last.threads - before.threads);
}

double *parspan_inflation_on(const ParspanInflation *inflation, const ParspanTrial *trial,
                             uint32_t cores, ParspanBeyond beyond) {
  const ParspanSites *sites = trial->scenario->run->sites;
  double *factors = g_new(double, sites->count);
  for (uint32_t i = 0; i < sites->count; i++) {
    double own_ns = (double)trial->evaluation->sites[i].own_work_ns;
    g_autofree char *key = own_ns > LEAST_SHARE * (double)trial->evaluation->work_ns
                               ? parspan_sites_identify(sites, i)
                               : NULL;
    /* No more of a site's strands contend than can run at once. */
    double usable = own_ns / (double)MAX(trial->evaluation->sites[i].critical_ns, 1);
    double work_ns = key ? work_on(inflation, key, cores, usable, beyond) : 0;
    factors[i] = work_ns > 0 ? work_ns / own_ns : 1;
  }
  return factors;
}
