/* Finds the code that makes a rank late: what the job's path has more of than the mean rank. */
#include "profiles/order.h"

#include <math.h>

/* A function that has this much of the greatest excess explains it as well as its callers do. */
#define NEARLY_ALL 0.8
/* One that has this much of the whole path's excess is all that needs balancing. */
#define MOST 0.7

/* A function or one of its lines, with what that calls. Strings belong to the order. */
typedef struct {
  ParspanSpot spot;
  const char *owner; /* for a line, its function's key */
  double path_ns;
  double excess_ns;
  double most_ns; /* of that on one rank, */
  uint32_t rank;  /* which is this one */
} Code;

struct ParspanLateness {
  ParspanJobOrder *order;
  GHashTable *by_key;
  GPtrArray *codes; /* in the order in which they came; the first is all code */
};

/* The same pointer in every rank. Spot 0 stands for all code. */
static const char *key_of(ParspanJobOrder *order, const ParspanSpot *spot) {
  g_autofree char *key =
      g_strdup_printf("%u %s %s", spot->line, spot->file ?: "", spot->function ?: "");
  return parspan_job_order_keep(order, key);
}

static void credit(double *ns, uint32_t *last_seen, uint32_t spot, uint32_t leaf, double share_ns) {
  if (spot && last_seen[spot] != leaf)
    ns[spot] += share_ns;
  last_seen[spot] = leaf;
}

/* By spot. */
static double *sum_with_callees(const ParspanTrial *trial) {
  const ParspanRun *run = trial->scenario->run;
  const ParspanOrigins *origins = run->origins;
  g_autofree uint32_t *itself = g_new(uint32_t, origins->n_stacks);
  for (uint32_t i = 0; i < origins->n_stacks; i++)
    itself[i] = i;
  g_autofree ParspanShare *shares = parspan_trial_share(trial, itself, origins->n_stacks);
  g_autofree uint32_t *last_seen = g_new0(uint32_t, origins->spots.count);
  double *ns = g_new0(double, origins->spots.count);
  for (uint32_t leaf = 0; leaf < origins->n_stacks; leaf++) {
    ns[0] += shares[leaf].work_ns;
    for (uint32_t stack = leaf; stack && shares[leaf].work_ns > 0;
         stack = g_array_index(run->part->samples->stacks, ParspanStack, stack).caller) {
      const ParspanOrigin *origin = &origins->by_stack[stack];
      for (uint32_t i = origin->first_level; i < origin->first_level + origin->n_levels; i++) {
        credit(ns, last_seen, origins->levels.at[i].function, leaf, shares[leaf].work_ns);
        credit(ns, last_seen, origins->levels.at[i].line, leaf, shares[leaf].work_ns);
      }
    }
  }
  return ns;
}

void parspan_job_order_add_code(ParspanJobOrder *order, const ParspanTrial *trial) {
  const ParspanOrigins *origins = trial->scenario->run->origins;
  g_autofree double *ns = sum_with_callees(trial);
  for (uint32_t i = 0; i < origins->spots.count; i++) {
    if (ns[i] <= 0)
      continue;
    const char *key = key_of(order, &origins->spots.at[i]);
    double *sum_ns = g_hash_table_lookup(order->code_ns, key);
    if (!sum_ns)
      g_hash_table_insert(order->code_ns, (void *)key, sum_ns = g_new0(double, 1));
    *sum_ns += ns[i];
  }
}

static Code *code_at(ParspanLateness *lateness, const ParspanSpot *spot) {
  ParspanJobOrder *order = lateness->order;
  Code *code = g_hash_table_lookup(lateness->by_key, key_of(order, spot));
  if (code)
    return code;
  code = g_new0(Code, 1);
  code->spot = (ParspanSpot){.file = parspan_job_order_keep(order, spot->file),
                             .line = spot->line,
                             .function = parspan_job_order_keep(order, spot->function),
                             .module = parspan_job_order_keep(order, spot->module)};
  g_hash_table_insert(lateness->by_key, (void *)key_of(order, spot), code);
  g_ptr_array_add(lateness->codes, code);
  return code;
}

ParspanLateness *parspan_lateness_new(ParspanJobOrder *order) {
  ParspanLateness *lateness = g_new(ParspanLateness, 1);
  *lateness = (ParspanLateness){.order = order,
                                .by_key = g_hash_table_new(NULL, NULL),
                                .codes = g_ptr_array_new_with_free_func(g_free)};
  code_at(lateness, &(ParspanSpot){0});
  return lateness;
}

static void add_work(void *data, uint32_t index, uint32_t strand, uint64_t ns) {
  const ParspanTrial *trial = data;
  const ParspanRun *run = trial->scenario->run;
  trial->mix_work_ns[parspan_mixes_find(run->mixes, run->graph, strand)] += ns;
}

void parspan_lateness_add(ParspanLateness *lateness, const ParspanCut *cut,
                          ParspanScenario *recorded, const GArray *arcs) {
  const ParspanRun *run = recorded->run;
  const ParspanOrigins *origins = run->origins;
  g_autofree uint64_t *mix_ns = g_new0(uint64_t, run->mixes->mixes.count);
  ParspanTrial trial = {.scenario = recorded, .mix_work_ns = mix_ns, .mix_critical_ns = mix_ns};
  parspan_cut_cover(cut, recorded, arcs, add_work, &trial);
  g_autofree double *ns = sum_with_callees(&trial);
  for (uint32_t i = 0; i < origins->spots.count; i++) {
    Code *code = ns[i] > 0 ? code_at(lateness, &origins->spots.at[i]) : NULL;
    if (!code)
      continue;
    code->path_ns += ns[i];
    code->rank = ns[i] > code->most_ns ? run->part->job.rank : code->rank;
    code->most_ns = MAX(code->most_ns, ns[i]);
  }
  for (uint32_t i = 0; i < origins->levels.count; i++) {
    ParspanInlineLevel level = origins->levels.at[i];
    if (level.line && ns[level.line] > 0)
      code_at(lateness, &origins->spots.at[level.line])->owner =
          key_of(lateness->order, &origins->spots.at[level.function]);
  }
}

/* The ranks that were read again stand for the whole path. */
static void find_excesses(const ParspanLateness *lateness, double path_ns) {
  ParspanJobOrder *order = lateness->order;
  double scale = path_ns / MAX(((const Code *)lateness->codes->pdata[0])->path_ns, 1);
  for (guint i = 0; i < lateness->codes->len; i++) {
    Code *code = lateness->codes->pdata[i];
    const double *sum_ns = g_hash_table_lookup(order->code_ns, key_of(order, &code->spot));
    code->path_ns *= scale;
    code->excess_ns = code->path_ns - (sum_ns ? *sum_ns : 0) / order->graph->members.count;
  }
}

/* The functions if `owner` is NULL, or else its lines. */
static const Code *find_greatest(const GPtrArray *codes, const char *owner) {
  const Code *most = NULL;
  for (guint i = 1; i < codes->len; i++) {
    const Code *code = codes->pdata[i];
    if (code->owner == owner && code->excess_ns > (most ? most->excess_ns : owner ? -INFINITY : 0))
      most = code;
  }
  return most;
}

/* Among functions with nearly the same excess, the one with least time is the most particular. One
 * that does nothing but call another has the better name, and comes later. */
static const Code *find_function(const GPtrArray *codes) {
  const Code *greatest = find_greatest(codes, NULL);
  const Code *best = greatest;
  for (guint i = 1; greatest && i < codes->len; i++) {
    const Code *code = codes->pdata[i];
    if (!code->owner && code->excess_ns >= NEARLY_ALL * greatest->excess_ns &&
        code->path_ns <= best->path_ns)
      best = code;
  }
  return best;
}

void parspan_lateness_finish(ParspanLateness *lateness, double path_ns) {
  ParspanJobOrder *order = lateness->order;
  find_excesses(lateness, path_ns);
  const Code *all = lateness->codes->pdata[0];
  const Code *code = find_function(lateness->codes) ?: all;
  const Code *line = find_greatest(lateness->codes, key_of(order, &code->spot)) ?: code;
  bool is_most = code != all && code->excess_ns >= MOST * all->excess_ns;
  ParspanSpot spot = line->spot;
  spot.function = code->spot.function;
  order->late.site = parspan_site_at(&spot, PARSPAN_SITE_UNKNOWN);
  order->late.rank = code->rank;
  order->late.target = is_most ? code->spot.function : PARSPAN_ALL_SITES;
  order->late.path_ns = parspan_whole(code->path_ns);
  order->late.mean_ns = parspan_whole(code->path_ns - code->excess_ns);
  g_hash_table_unref(lateness->by_key);
  g_ptr_array_unref(lateness->codes);
  g_free(lateness);
}
