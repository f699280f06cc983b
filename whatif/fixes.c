/* A stretch of the path belongs to the user's function that was sampled in it. Failing that, it
 * belongs to its innermost region, or else to its site. */
#include "whatif/fixes.h"

#include <math.h>
#include <string.h>

#define LEAST_SHARE 0.03
/* A part must be this many times the cost of its task. */
#define GRAIN 4
/* A fix should leave its code this share of the span that is aimed at, since others follow. */
#define BUDGET_SHARE 0.25
#define MOST_FACTOR 4096
/* Loading a program and starting its runtime take up to this long, and nobody can divide them. */
#define START_UP_NS 10e6
#define LEAST_HITS 4
#define STREAM_SHARE 0.2
/* With this much of it under one lock, code gains less than half of what 64 cores could give. */
#define LOCKED_SHARE 0.03
#define INNER_SHARE 0.2
/* A site is spread out if no function has this share of it. */
#define LEADING_SHARE 0.5
/* A function is then worth naming if it has this share of the first one's time. */
#define PEER_SHARE 0.33
/* A function stands for its site if all others there have under this share of its time. */
#define OTHERS_SHARE 0.03
/* One of a function's samples in this many may be in other bodies, and change no fix. */
#define SAMPLES_TO_A_STRAY 32
/* Interrupts and page faults stretch a few strands up to this long. Where less than this share of a
 * site's work is in strands that are worth dividing, they are taken to be such. */
#define LONGEST_INTERRUPT_NS 2e6
#define STRETCHED_SHARE 0.1

typedef struct {
  double critical_ns;
  double short_ns; /* of that, in strands that are too short to divide */
  double strands;  /* weighted by its share of each */
  uint64_t hits;
  double locked_ns[PARSPAN_N_HIDDEN];
  double stream_ns;
} Tally;

/* Candidates are spots, then regions, then sites. */
typedef struct {
  const ParspanTrial *trial;
  const ParspanRun *run;
  Tally *tallies;
  uint32_t first_region;
  uint32_t first_site;
  uint32_t count;
  uint32_t only_site;  /* or 0 */
  double owned_ns;     /* all the functions' critical time */
  const bool *is_fine; /* by site, or NULL: nearly all its work is in short strands */
  const bool *merged;  /* by stack, or NULL: code that counts for spot 0, whoever owns it */
} Candidates;

/* What samples give to a function of the user's, or show to be beyond the user's reach. */
static double owned_share(const Candidates *candidates, uint32_t index) {
  const ParspanMixes *mixes = candidates->run->mixes;
  const ParspanMix *mix = &mixes->mixes.at[index];
  double share = 0;
  for (uint32_t i = 0; i < mix->n_ingredients; i++)
    share += parspan_scenario_weigh(candidates->trial->scenario, index,
                                    &mixes->ingredients.at[mix->first_ingredient + i])
                 .critical_ns;
  return MIN(share, 1);
}

/* Threads do not speed up the runtime, the unmapping of memory, or faults that need not happen. */
static bool is_divisible(const ParspanRun *run, const ParspanOrigin *origin) {
  return origin->owner && !origin->is_in_runtime && !origin->maps &&
         !(origin->mode == PARSPAN_MODE_FAULT && parspan_part_churn(run->part) > 0.5) &&
         !(run->pool_module &&
           g_strcmp0(run->origins->spots.at[origin->function].module, run->pool_module) == 0);
}

static void share_among_owners(Candidates *candidates, uint32_t index, const Tally *whole) {
  const ParspanMixes *mixes = candidates->run->mixes;
  const ParspanMix *mix = &mixes->mixes.at[index];
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &mixes->ingredients.at[mix->first_ingredient + i];
    const ParspanOrigin *origin = &candidates->run->origins->by_stack[part->stack];
    double share = parspan_scenario_weigh(candidates->trial->scenario, index, part).critical_ns;
    if (!is_divisible(candidates->run, origin) ||
        parspan_scenario_effect_of_stack(candidates->trial->scenario, part->stack).width > 1)
      continue;
    bool is_merged = candidates->merged && candidates->merged[part->stack];
    Tally *tally = &candidates->tallies[is_merged ? 0 : origin->owner];
    tally->short_ns += share * whole->short_ns;
    tally->critical_ns += share * whole->critical_ns;
    candidates->owned_ns += share * whole->critical_ns;
    tally->locked_ns[origin->lock] += share * whole->critical_ns;
    tally->stream_ns += origin->is_in_stream ? share * whole->critical_ns : 0;
    tally->hits += part->hits;
    tally->strands += share * share * whole->strands;
    if (origin->owner_line)
      candidates->tallies[origin->owner_line].critical_ns += share * whole->critical_ns;
    if (origin->line && origin->line != origin->owner_line)
      candidates->tallies[origin->line].critical_ns += share * whole->critical_ns;
  }
}

static bool *find_fine_sites(const ParspanGraph *graph) {
  g_autofree double *spare_ns = g_new0(double, graph->n_sites);
  for (uint32_t i = 1; i < graph->strands.count; i++) {
    double cost_ns = graph->strands.at[i].cost_ns;
    spare_ns[parspan_graph_site_of(graph, i)] +=
        cost_ns * (STRETCHED_SHARE - (cost_ns >= PARSPAN_LEAST_DIVIDED_NS));
  }
  bool *is_fine = g_new(bool, graph->n_sites);
  for (uint32_t i = 0; i < graph->n_sites; i++)
    is_fine[i] = spare_ns[i] > 0;
  return is_fine;
}

static bool is_short(const Candidates *candidates, uint32_t site, double span_ns) {
  return span_ns < (candidates->is_fine && candidates->is_fine[site] ? LONGEST_INTERRUPT_NS
                                                                     : PARSPAN_LEAST_DIVIDED_NS);
}

static void tally_path(Candidates *candidates) {
  const ParspanRun *run = candidates->run;
  const ParspanScenario *scenario = candidates->trial->scenario;
  const ParspanEvaluation *evaluation = candidates->trial->evaluation;
  g_autofree Tally *by_mix = g_new0(Tally, run->mixes->mixes.count);
  g_autofree double *owned = g_new(double, run->mixes->mixes.count);
  for (uint32_t i = 0; i < run->mixes->mixes.count; i++)
    owned[i] = owned_share(candidates, i);
  for (uint32_t i = 0; i < evaluation->path.count; i++) {
    double span_ns = (double)parspan_path_step(evaluation, i).span_ns;
    uint32_t strand = parspan_graph_source_of(run->graph, evaluation->path.at[i].strand);
    uint32_t site = parspan_graph_site_of(run->graph, strand);
    uint32_t context = parspan_graph_context_of(run->graph, strand);
    if ((candidates->only_site && site != candidates->only_site) ||
        span_ns <= 2 * GRAIN * scenario->task_ns ||
        parspan_scenario_effect(scenario, scenario->site_masks[site]).width > 1 ||
        scenario->context_masks[context])
      continue;
    uint32_t mix = parspan_mixes_find(run->mixes, run->graph, strand);
    by_mix[mix].critical_ns += span_ns;
    double short_ns = is_short(candidates, site, span_ns) ? span_ns : 0;
    by_mix[mix].short_ns += short_ns;
    by_mix[mix].strands++;
    Tally *rest =
        &candidates
             ->tallies[context ? candidates->first_region + run->graph->contexts.at[context].region
                               : candidates->first_site + site];
    double unowned = MAX(1 - owned[mix] - run->makeups[site].unmapping, 0);
    rest->critical_ns += span_ns * unowned;
    rest->short_ns += short_ns * unowned;
    rest->strands += 1 - owned[mix];
  }
  for (uint32_t i = 1; i < run->mixes->mixes.count; i++)
    if (by_mix[i].critical_ns > 0)
      share_among_owners(candidates, i, &by_mix[i]);
}

static bool is_eligible(const Candidates *candidates, uint32_t index) {
  double critical_ns = candidates->tallies[index].critical_ns;
  if (critical_ns <= LEAST_SHARE * (double)candidates->trial->evaluation->span_ns)
    return false;
  if (index < candidates->first_region)
    return candidates->tallies[index].hits >= LEAST_HITS; /* a line has none */
  return index < candidates->first_site || critical_ns > START_UP_NS ||
         candidates->run->sites->at[index - candidates->first_site].kind != PARSPAN_SITE_SERIAL;
}

/* gcc's outlined bodies have the name of the function that they were written in. */
static bool is_parallel_already(const ParspanRun *run, uint32_t function) {
  uint64_t hits[2] = {0};
  for (const ParspanHit *hit = run->graph->hits.at;
       hit < run->graph->hits.at + run->graph->hits.count; hit++) {
    ParspanSiteKind kind = run->sites->at[parspan_graph_site_of(run->graph, hit->strand)].kind;
    if (run->origins->by_stack[hit->stack].owner == function)
      hits[kind == PARSPAN_SITE_LOOP || kind == PARSPAN_SITE_PARALLEL] += hit->samples;
  }
  return hits[true] > hits[false] / 8;
}

static uint32_t site_of_hit(const ParspanRun *run, const ParspanHit *hit) {
  return parspan_graph_site_of(run->graph, hit->strand);
}

static bool is_serial(const ParspanRun *run, uint32_t site) {
  return run->sites->at[site].kind == PARSPAN_SITE_SERIAL;
}

/* A flag for each spot: the lines of `function` that were sampled in `site`. */
static bool *find_lines(const ParspanRun *run, uint32_t function, uint32_t site) {
  bool *lines = g_new0(bool, run->origins->spots.count);
  for (uint32_t i = 0; i < run->graph->hits.count; i++) {
    const ParspanOrigin *origin = &run->origins->by_stack[run->graph->hits.at[i].stack];
    if (origin->owner == function && site_of_hit(run, &run->graph->hits.at[i]) == site)
      lines[origin->owner_line] = true;
  }
  return lines;
}

/* So have lambdas. Another site that runs the function, but none of the lines that `site` runs, has
 * a body of its own there. The sites of a recursion share lines, and serial code has no body. */
static bool has_other_bodies(const ParspanRun *run, uint32_t function, uint32_t site) {
  g_autofree bool *lines = find_lines(run, function, site);
  g_autofree bool *shares_lines = g_new0(bool, run->graph->n_sites);
  g_autofree uint64_t *samples = g_new0(uint64_t, run->graph->n_sites);
  for (uint32_t i = 0; i < run->graph->hits.count; i++) {
    const ParspanHit *hit = &run->graph->hits.at[i];
    const ParspanOrigin *origin = &run->origins->by_stack[hit->stack];
    if (origin->owner != function)
      continue;
    samples[site_of_hit(run, hit)] += hit->samples;
    shares_lines[site_of_hit(run, hit)] |= lines[origin->owner_line];
  }
  uint64_t sums[2] = {0};
  for (uint32_t i = 0; i < run->graph->n_sites; i++)
    sums[!shares_lines[i] && !(is_serial(run, site) && is_serial(run, i))] += samples[i];
  return sums[true] > sums[false] / SAMPLES_TO_A_STRAY;
}

/* A lambda has the name of the function around it, so frames are told apart by their lines. */
static void find_caller(const Candidates *candidates, uint32_t callee_line, ParspanFix *fix) {
  const ParspanRun *run = candidates->run;
  const ParspanOrigin *origins = run->origins->by_stack;
  g_autofree uint64_t *samples = g_new0(uint64_t, run->origins->spots.count);
  const ParspanOrigin *most = origins;
  for (uint32_t i = 0; i < run->graph->hits.count; i++) {
    const ParspanHit *hit = &run->graph->hits.at[i];
    uint32_t stack = hit->stack;
    if (origins[stack].owner_line != callee_line ||
        (candidates->only_site && site_of_hit(run, hit) != candidates->only_site))
      continue;
    stack = parspan_origins_find_caller(run->origins, run->part->samples, stack);
    uint32_t line = origins[stack].line;
    samples[line] += line ? hit->samples : 0;
    most = samples[line] > samples[most->line] ? &origins[stack] : most;
  }
  fix->caller = most->line ? &run->origins->spots.at[most->line] : NULL;
  fix->library = most->entry ? run->origins->spots.at[most->entry].function : NULL;
}

static double critical_everywhere_ns(const Candidates *candidates, uint32_t function) {
  Candidates all = *candidates;
  g_autofree Tally *tallies = all.tallies = g_new0(Tally, all.count);
  all.only_site = 0;
  tally_path(&all);
  return tallies[function].critical_ns;
}

/* A fix for a function is for every site that runs it, unless it has other code there. */
static void find_target(const Candidates *candidates, uint32_t index, ParspanFix *fix) {
  const ParspanRun *run = candidates->run;
  const ParspanSpot *function = &run->origins->spots.at[index];
  if (!fix->site || !(is_parallel_already(run, index) || has_other_bodies(run, index, fix->site))) {
    fix->change.target = parspan_target_of_function(run, function);
    if (fix->site && fix->change.target)
      fix->critical_ns = (uint64_t)critical_everywhere_ns(candidates, index);
  } else if (candidates->owned_ns < (1 + OTHERS_SHARE) * candidates->tallies[index].critical_ns) {
    fix->change.target = parspan_target_of_site(run, fix->site, true);
  } else {
    fix->change.target = parspan_target_of_function_in(run, function, fix->site);
  }
}

static void find_obstacles(const Tally *tally, ParspanFix *fix) {
  fix->lock = tally->locked_ns[PARSPAN_HIDDEN_STREAM] > STREAM_SHARE * tally->critical_ns
                  ? PARSPAN_HIDDEN_STREAM
                  : PARSPAN_HIDDEN_NONE;
  double most_ns = fix->lock ? tally->locked_ns[fix->lock] : LOCKED_SHARE * tally->critical_ns;
  for (ParspanHiddenLock lock = PARSPAN_HIDDEN_RAND; lock < PARSPAN_HIDDEN_STREAM; lock++) {
    fix->lock = tally->locked_ns[lock] > most_ns ? lock : fix->lock;
    most_ns = MAX(most_ns, tally->locked_ns[lock]);
  }
  fix->uses_stream = tally->stream_ns > STREAM_SHARE * tally->critical_ns;
}

static void describe_function(const Candidates *candidates, uint32_t index, ParspanFix *fix) {
  const ParspanOrigins *origins = candidates->run->origins;
  const Tally *tallies = candidates->tallies;
  uint32_t busiest = 0;
  for (uint32_t i = 1; i < origins->n_stacks; i++) {
    const ParspanOrigin *origin = &origins->by_stack[i];
    if (origin->owner == index &&
        tallies[origin->owner_line].critical_ns > tallies[busiest].critical_ns)
      busiest = origin->owner_line;
  }
  uint32_t inner = 0;
  for (uint32_t i = 1; busiest && i < origins->n_stacks; i++) {
    const ParspanOrigin *origin = &origins->by_stack[i];
    if (origin->owner_line == busiest && origin->line != busiest &&
        tallies[origin->line].critical_ns > tallies[inner].critical_ns)
      inner = origin->line;
  }
  /* A line's tally includes what is inlined there. */
  fix->inner = inner && tallies[inner].critical_ns >= INNER_SHARE * tallies[busiest].critical_ns
                   ? &origins->spots.at[inner]
                   : NULL;
  const ParspanSpot *function = &origins->spots.at[index];
  fix->site = candidates->only_site;
  fix->is_function = true;
  fix->owner = index;
  find_target(candidates, index, fix);
  if (busiest)
    find_caller(candidates, busiest, fix);
  fix->function = function->function;
  fix->file = function->file;
  fix->line = origins->spots.at[busiest].line;
  find_obstacles(&tallies[index], fix);
}

static void describe(const Candidates *candidates, uint32_t index, ParspanFix *fix) {
  const ParspanRun *run = candidates->run;
  if (index < candidates->first_region) {
    describe_function(candidates, index, fix);
  } else if (index < candidates->first_site) {
    uint32_t region = index - candidates->first_region;
    fix->change.target =
        parspan_target_parse(run, g_array_index(run->part->regions, char *, region), NULL);
    fix->critical_ns = 0;
    for (uint32_t i = 1; i < run->graph->contexts.count; i++)
      if (parspan_context_has(run->graph, i, region))
        fix->critical_ns += candidates->trial->context_critical_ns[i];
  } else {
    fix->site = index - candidates->first_site;
    const ParspanSite *site = &run->sites->at[fix->site];
    const ParspanSourceName *name = site->before ? &run->sites->at[site->before].name : &site->name;
    fix->change.target = parspan_target_of_site(run, fix->site, true);
    fix->critical_ns = candidates->trial->evaluation->sites[fix->site].critical_ns;
    fix->function = site->name.function;
    fix->file = name->file;
    fix->line = name->line;
  }
}

/* A power of two. */
static double choose_factor(const Tally *tally, double task_ns, double goal_span_ns) {
  double wanted = exp2(ceil(log2(tally->critical_ns / MAX(BUDGET_SHARE * goal_span_ns, 1))));
  double finest =
      exp2(floor(log2(tally->critical_ns / MAX(tally->strands, 1) / MAX(GRAIN * task_ns, 1))));
  return CLAMP(MIN(wanted, finest), 2, MOST_FACTOR);
}

static bool is_too_short(const Tally *tally) {
  return tally->short_ns > tally->critical_ns / 2;
}

/* Code that cannot be divided comes first only if it is far more than any that can. */
static double weight_of(const Tally *tally) {
  return tally->critical_ns * (is_too_short(tally) ? PEER_SHARE : 1);
}

/* Gives 0 if none is eligible. */
static uint32_t find_best(const Candidates *candidates, uint32_t end, double least_ns) {
  const Tally *tallies = candidates->tallies;
  uint32_t best = 0;
  for (uint32_t i = 1; i < end; i++)
    if (is_eligible(candidates, i) &&
        weight_of(&tallies[i]) > MAX(weight_of(&tallies[best]), least_ns))
      best = i;
  return best;
}

static bool is_plain(const ParspanFix *fix) {
  return fix->is_function && fix->change.target->kind == PARSPAN_TARGET_FUNCTION && !fix->lock &&
         !fix->uses_stream && !fix->library && !fix->is_too_short;
}

/* `own_ns` is its time in this site. If most of its time is in others, it is their finding. */
static bool is_peer(const ParspanFix *fixes, uint32_t index, double own_ns, bool is_spread) {
  const ParspanFix *fix = &fixes[index];
  bool is_called = false;
  for (uint32_t i = 0; fix->caller && i < index; i++)
    is_called |= g_strcmp0(fix->caller->function, fixes[i].function) == 0;
  return is_plain(fix) && (is_spread || is_called) &&
         own_ns >= LEADING_SHARE * (double)fix->critical_ns;
}

static Candidates candidates_in(const ParspanTrial *trial, uint32_t site) {
  const ParspanRun *run = trial->scenario->run;
  Candidates candidates = {
      .trial = trial, .run = run, .first_region = run->origins->spots.count, .only_site = site};
  candidates.first_site = candidates.first_region + run->graph->n_regions;
  candidates.count = candidates.first_site + run->graph->n_sites;
  return candidates;
}

ParspanFix parspan_fix_retarget(const ParspanTrial *trial, const ParspanFix *fix,
                                ParspanTarget *lines) {
  Candidates candidates = candidates_in(trial, fix->site);
  g_autofree Tally *tallies = candidates.tallies = g_new0(Tally, candidates.count);
  candidates.merged = lines->covers;
  tally_path(&candidates);
  ParspanFix whole = *fix;
  whole.change.target = lines;
  whole.change.factor = choose_factor(tallies, trial->scenario->task_ns, fix->goal_span_ns);
  whole.critical_ns = (uint64_t)tallies->critical_ns;
  find_obstacles(tallies, &whole);
  return whole;
}

uint32_t parspan_fixes_find(const ParspanTrial *trial, uint32_t site, double goal_span_ns,
                            ParspanFix *fixes, uint32_t most) {
  Candidates candidates = candidates_in(trial, site);
  g_autofree Tally *tallies = candidates.tallies = g_new0(Tally, candidates.count);
  g_autofree bool *is_fine = find_fine_sites(candidates.run->graph);
  candidates.is_fine = is_fine;
  tally_path(&candidates);
  uint32_t count = 0;
  double first_ns = 0;
  while (count < most) {
    uint32_t best = find_best(&candidates, count ? candidates.first_region : candidates.count,
                              PEER_SHARE * first_ns);
    if (!best)
      break;
    Tally tally = tallies[best];
    ParspanFix *fix = &fixes[count];
    *fix = (ParspanFix){
        .change = {.kind = PARSPAN_CHANGE_PARALLELIZE,
                   .target = NULL,
                   .factor = choose_factor(&tally, trial->scenario->task_ns, goal_span_ns)},
        .critical_ns = (uint64_t)tally.critical_ns,
        .is_too_short = is_too_short(&tally),
        .goal_span_ns = goal_span_ns};
    describe(&candidates, best, fix);
    tallies[best].critical_ns = 0;
    if (!fix->change.target) /* it has no name to give to the user */
      continue;
    bool is_spread = first_ns < LEADING_SHARE * (double)trial->evaluation->sites[site].critical_ns;
    if (count && !is_peer(fixes, count, tally.critical_ns, is_spread)) {
      parspan_target_free(fix->change.target);
      continue;
    }
    first_ns = count++ ? first_ns : tally.critical_ns;
    if (!is_plain(fixes))
      break;
  }
  return count;
}
