#include "findings/loop.h"

#include "profile/pragmas.h"
#include "profiles/source.h"

#include <string.h>

/* Fewer samples than this make no fix of their own. */
#define LEAST_SAMPLES 4
/* One of a loop's samples in this many may be in other sites, as at the edge of a strand. */
#define SAMPLES_TO_A_STRAY 32
/* Each search reads the source again. */
#define MOST_SEARCHES 6

static bool starts_work(const ParspanSite *site) {
  return (site->kind >= PARSPAN_SITE_PARALLEL && site->kind <= PARSPAN_SITE_THREAD) ||
         site->kind == PARSPAN_SITE_PIPELINE || site->kind == PARSPAN_SITE_GRAPH ||
         site->kind == PARSPAN_SITE_NODE;
}

/* Matches a call of any function that has a construct in it. */
static GRegex *match_calls(const ParspanSites *sites) {
  g_autoptr(GString) names = g_string_new("\\b((?!)");
  for (const ParspanSite *site = sites->at; site < sites->at + sites->count; site++) {
    if (!starts_work(site) || !site->name.function)
      continue;
    const char *colon = strrchr(site->name.function, ':');
    g_autofree char *name = g_regex_escape_string(colon ? colon + 1 : site->name.function, -1);
    g_string_append_printf(names, "|%s", name);
  }
  return g_regex_new(g_string_append(names, ")\\s*\\(")->str, G_REGEX_RAW, 0, NULL);
}

/* A flag for each line that has one of the profile's constructs, or calls a function that has. */
static bool *find_constructs(const ParspanSites *sites, const char *file, char **lines) {
  guint count = g_strv_length(lines);
  bool *constructs = g_new0(bool, count);
  g_autoptr(GRegex) calls = match_calls(sites);
  for (guint i = 0; calls && i < count; i++)
    constructs[i] = g_regex_match(calls, lines[i], 0, NULL);
  for (const ParspanSite *site = sites->at; site < sites->at + sites->count; site++)
    if (starts_work(site) && !site->name.is_approximate && site->name.line - 1 < count &&
        g_strcmp0(site->name.file, file) == 0)
      constructs[site->name.line - 1] = true;
  return constructs;
}

static bool is_of_task(const ParspanReport *report, const ParspanFix *fix) {
  return report->sites->at[fix->site].kind != PARSPAN_SITE_SERIAL;
}

static ParspanFixLoop find_around(const ParspanReport *report, const ParspanFix *fix,
                                  const ParspanSpot *spot, ParspanFixLoopKind kind) {
  g_auto(GStrv) lines =
      spot && spot->line ? parspan_source_read(report->part, spot->file, NULL) : NULL;
  if (!lines)
    return (ParspanFixLoop){0};
  parspan_pragmas_expand(lines);
  g_autofree bool *constructs = find_constructs(report->sites, spot->file, lines);
  uint32_t first = parspan_source_find_loop(lines, constructs, spot->line, is_of_task(report, fix));
  return first ? (ParspanFixLoop){kind, spot->file, first, parspan_source_end_of_loop(lines, first)}
               : (ParspanFixLoop){0};
}

ParspanFixLoop parspan_fix_find_loop(const ParspanReport *report, const ParspanFix *fix) {
  ParspanFixLoop loop = find_around(
      report, fix, &(ParspanSpot){.file = fix->file, .line = fix->line}, PARSPAN_FIX_LOOP_OWN);
  if (!loop.kind)
    loop = find_around(report, fix, fix->inner, PARSPAN_FIX_LOOP_INLINED);
  return loop.kind ? loop : find_around(report, fix, fix->caller, PARSPAN_FIX_LOOP_CALLER);
}

bool parspan_fix_is_lambda(const ParspanReport *report, const ParspanFix *fix) {
  g_auto(GStrv) lines = fix->line ? parspan_source_read(report->part, fix->file, NULL) : NULL;
  return lines && parspan_source_find_lambda(lines, fix->line, is_of_task(report, fix));
}

static ParspanTarget *target_of_lines(const ParspanRun *run, const ParspanFixLoop *loop) {
  const char *names[] = {basename(loop->file), loop->file};
  ParspanTarget *target = NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(names) && !target; i++) {
    g_autofree char *text = g_strdup_printf("%s:%u-%u", names[i], loop->first, loop->last);
    target = parspan_target_parse(run, text, NULL);
  }
  return target;
}

/* A loop whose samples are in several sites may have constructs deep in its calls. */
ParspanTarget *parspan_fix_find_wider(const ParspanRun *run, const ParspanFix *fix,
                                      const ParspanFixLoop *loop) {
  const ParspanTarget *own = fix->change.target;
  g_autoptr(ParspanTarget) lines =
      own->kind == PARSPAN_TARGET_FUNCTION ? target_of_lines(run, loop) : NULL;
  uint64_t in_site[2] = {0};
  uint64_t left_out = 0;
  for (uint32_t i = 0; lines && i < run->graph->hits.count; i++) {
    const ParspanHit *hit = &run->graph->hits.at[i];
    if (!lines->covers[hit->stack])
      continue;
    in_site[parspan_graph_site_of(run->graph, hit->strand) == fix->site] += hit->samples;
    left_out += own->covers[hit->stack] ? 0 : hit->samples;
  }
  return left_out >= LEAST_SAMPLES && in_site[false] <= in_site[true] / SAMPLES_TO_A_STRAY
             ? g_steal_pointer(&lines)
             : NULL;
}

double parspan_fix_share_under(const ParspanRun *run, const ParspanFix *fix,
                               const ParspanTarget *lines) {
  uint64_t samples[2] = {0};
  for (uint32_t i = 0; i < run->graph->hits.count; i++) {
    const ParspanHit *hit = &run->graph->hits.at[i];
    if (run->origins->by_stack[hit->stack].owner == fix->owner &&
        parspan_graph_site_of(run->graph, hit->strand) == fix->site)
      samples[lines->covers[hit->stack]] += hit->samples;
  }
  return samples[false] ? parspan_ratio(samples[true], samples[true] + samples[false]) : 1;
}

/* By stack: the samples of the serial code that a function's fix divides. */
static uint64_t *count_divided(const ParspanRun *run, const ParspanFix *fix) {
  uint64_t *samples = g_new0(uint64_t, run->origins->n_stacks);
  bool is_everywhere = fix->change.target->kind == PARSPAN_TARGET_FUNCTION;
  for (uint32_t i = 0; i < run->graph->hits.count; i++) {
    const ParspanHit *hit = &run->graph->hits.at[i];
    const ParspanOrigin *origin = &run->origins->by_stack[hit->stack];
    uint32_t site = parspan_graph_site_of(run->graph, hit->strand);
    if (origin->owner == fix->owner && !origin->maps && !origin->is_in_runtime &&
        (site == fix->site || (is_everywhere && run->sites->at[site].kind == PARSPAN_SITE_SERIAL &&
                               fix->change.target->covers[hit->stack])))
      samples[hit->stack] += hit->samples;
  }
  return samples;
}

/* Takes the samples under the loop out of `samples`, and gives their number. */
static uint64_t take_samples(const ParspanRun *run, const ParspanFixLoop *loop, uint64_t *samples) {
  g_autoptr(ParspanTarget) lines = loop->kind ? target_of_lines(run, loop) : NULL;
  uint64_t taken = 0;
  for (uint32_t i = 0; lines && i < run->origins->n_stacks; i++) {
    taken += lines->covers[i] ? samples[i] : 0;
    samples[i] = lines->covers[i] ? 0 : samples[i];
  }
  return taken;
}

static ParspanFixLoop find_loop_of_stack(const ParspanReport *report, const ParspanFix *fix,
                                         uint32_t stack) {
  const ParspanOrigin *origins = report->run->origins->by_stack;
  const ParspanSpot *spots = report->run->origins->spots.at;
  uint32_t caller = parspan_origins_find_caller(report->run->origins, report->part->samples, stack);
  ParspanFix part = *fix;
  part.line = spots[origins[stack].owner_line].line;
  part.inner = &spots[origins[stack].line];
  part.caller = &spots[origins[caller].line];
  return parspan_fix_find_loop(report, &part);
}

ParspanFixRest parspan_fix_find_rest(const ParspanReport *report, const ParspanFix *fix,
                                     const ParspanFixLoop *named) {
  const ParspanRun *run = report->run;
  g_autofree uint64_t *samples = count_divided(run, fix);
  uint64_t all = 0;
  for (uint32_t i = 0; i < run->origins->n_stacks; i++)
    all += samples[i];
  uint64_t taken = take_samples(run, named, samples);
  ParspanFixRest rest = {0};
  for (int i = 0; taken && i < MOST_SEARCHES && rest.count < PARSPAN_MOST_OTHER_LOOPS; i++) {
    uint32_t busiest = 0;
    for (uint32_t j = 1; j < run->origins->n_stacks; j++)
      busiest = samples[j] > samples[busiest] ? j : busiest;
    if (!samples[busiest])
      break;
    ParspanFixLoop loop = find_loop_of_stack(report, fix, busiest);
    uint64_t own = take_samples(run, &loop, samples);
    samples[busiest] = 0;
    if (own < MAX(LEAST_SAMPLES, all / SAMPLES_TO_A_STRAY))
      continue;
    rest.loops[rest.count] = loop;
    rest.shares[rest.count++] = parspan_ratio(own, all);
    taken += own;
  }
  rest.unnamed = taken ? parspan_ratio(all - taken, all) : 0;
  return rest;
}
