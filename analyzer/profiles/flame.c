#include "profiles/flame.h"

#include "profiles/cycles.h"
#include "render/render.h"

#include <stdlib.h>
#include <string.h>

#define STRANDS_AT_ONCE 1024U

/* The strands of one chain of sites that are made of one mix. */
typedef struct {
  uint32_t frame;
  uint32_t mix;
  uint64_t work_ns;
  uint64_t critical_ns;
} Portion;

/* A frame is a node of the flame, as opposed to one of the graph's tree. */
typedef struct {
  const ParspanReport *report;
  ParspanFlame *flame;
  uint32_t *frame_of_node;
  GHashTable *sites;     /* frames, by parent and site */
  GHashTable *functions; /* frames, by parent and spot */
  GHashTable *portion_numbers;
  PARSPAN_VECTOR(Portion) portions;
  PARSPAN_VECTOR(uint32_t) calls; /* the spots of one stack, innermost first */
} Growth;

char *parspan_row_title(const ParspanRow *row) {
  g_autofree char *phrase = parspan_row_describe(row);
  return g_strdup(phrase + strlen("the "));
}

static void *pair(uint32_t high, uint32_t low) {
  return GSIZE_TO_POINTER((gsize)high << 32 | low);
}

static uint32_t add_frame(ParspanFlame *flame, uint32_t parent, const char *name, const char *file,
                          uint32_t line, bool is_site) {
  return PARSPAN_VECTOR_PUSH(
      flame->nodes, parent, g_string_chunk_insert_const(flame->strings, name),
      file ? g_string_chunk_insert_const(flame->strings, file) : NULL, line, is_site);
}

static uint32_t site_frame(Growth *growth, uint32_t parent, uint32_t site) {
  uint32_t frame = GPOINTER_TO_UINT(g_hash_table_lookup(growth->sites, pair(parent, site)));
  if (frame)
    return frame;
  const ParspanRow *row = &growth->report->outcome->all_rows[site];
  const ParspanSourceName *place = &(row->before ? row->before : row->site)->name;
  g_autofree char *title = parspan_row_title(row);
  frame = add_frame(growth->flame, parent, title, place->file, place->line, true);
  g_hash_table_insert(growth->sites, pair(parent, site), GUINT_TO_POINTER(frame));
  return frame;
}

static uint32_t function_frame(Growth *growth, uint32_t parent, uint32_t index) {
  uint32_t frame = GPOINTER_TO_UINT(g_hash_table_lookup(growth->functions, pair(parent, index)));
  if (frame)
    return frame;
  const ParspanSpot *spot = &growth->report->run->origins->spots.at[index];
  frame = add_frame(growth->flame, parent, spot->function, spot->file, 0, false);
  g_hash_table_insert(growth->functions, pair(parent, index), GUINT_TO_POINTER(frame));
  return frame;
}

static void add_sites(Growth *growth, const ParspanGraph *graph) {
  g_autofree uint32_t *cycles = parspan_cycles_find(graph);
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    const ParspanNode *node = &graph->nodes.at[i];
    uint32_t above = graph->nodes.at[node->parent].site;
    uint32_t frame = growth->frame_of_node[node->parent];
    if (frame && cycles[above] == cycles[node->site])
      frame = growth->flame->nodes.at[frame].parent;
    growth->frame_of_node[i] = site_frame(growth, frame, node->site);
  }
}

/* The strand gives the chain, and the code that it stands for gives the mix. */
static Portion *portion_of(Growth *growth, uint32_t strand, uint32_t source) {
  const ParspanRun *run = growth->report->run;
  uint32_t frame = growth->frame_of_node[run->graph->strands.at[strand].node];
  uint32_t mix = parspan_mixes_find(run->mixes, run->graph, source);
  uint32_t number =
      GPOINTER_TO_UINT(g_hash_table_lookup(growth->portion_numbers, pair(frame, mix)));
  if (!number) {
    number = 1 + PARSPAN_VECTOR_PUSH(growth->portions, frame, mix);
    g_hash_table_insert(growth->portion_numbers, pair(frame, mix), GUINT_TO_POINTER(number));
  }
  return &growth->portions.at[number - 1];
}

static void add_portions(Growth *growth, const ParspanGraph *graph) {
  const ParspanTrial *trial = growth->report->outcome->trial;
  ParspanSweep sweep = {.scenario = trial->scenario};
  uint64_t work_ns[STRANDS_AT_ONCE];
  uint64_t span_ns[STRANDS_AT_ONCE];
  for (uint32_t first = 0, count; first < graph->strands.count; first += count) {
    count = MIN(graph->strands.count - first, STRANDS_AT_ONCE);
    parspan_scenario_costs(graph, &sweep, first, count, work_ns, span_ns);
    for (uint32_t i = 0; i < count; i++)
      if (work_ns[i])
        portion_of(growth, first + i, first + i)->work_ns += work_ns[i];
  }
  for (uint32_t i = 0; i < trial->evaluation->path.count; i++) {
    ParspanStep step = parspan_path_step(trial->evaluation, i);
    portion_of(growth, step.strand, parspan_graph_source_of(graph, step.strand))->critical_ns +=
        step.span_ns;
  }
}

/* A function that is already on the stack takes the place of all that it has called since. */
static uint32_t stack_frame(Growth *growth, uint32_t frame, uint32_t stack) {
  const ParspanStack *stacks = (const ParspanStack *)growth->report->part->samples->stacks->data;
  growth->calls.count = 0;
  for (; stack; stack = stacks[stack].caller) {
    uint32_t spot = growth->report->run->origins->by_stack[stack].function;
    uint32_t depth = 0;
    while (depth < growth->calls.count && growth->calls.at[depth] != spot)
      depth++;
    growth->calls.count = depth;
    if (spot)
      PARSPAN_VECTOR_PUSH(growth->calls, spot);
  }
  for (uint32_t i = growth->calls.count; i > 0; i--)
    frame = function_frame(growth, frame, growth->calls.at[i - 1]);
  return frame;
}

/* Rounding the running sum of the shares keeps the whole exact. */
static uint64_t take_share(uint64_t whole_ns, double shares, uint64_t *left_ns) {
  uint64_t stays_ns = (uint64_t)((double)whole_ns * CLAMP(1 - shares, 0, 1) + 0.5);
  uint64_t taken_ns = *left_ns - MIN(stays_ns, *left_ns);
  *left_ns -= taken_ns;
  return taken_ns;
}

/* Time that was not sampled stays with the site. */
static void add_functions(Growth *growth, const Portion *portion) {
  const ParspanMixes *mixes = growth->report->run->mixes;
  const ParspanMix *mix = &mixes->mixes.at[portion->mix];
  Portion left = *portion;
  ParspanShare sum = {0};
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *ingredient = &mixes->ingredients.at[mix->first_ingredient + i];
    ParspanShare share =
        parspan_scenario_weigh(growth->report->outcome->trial->scenario, portion->mix, ingredient);
    sum = (ParspanShare){.work_ns = sum.work_ns + share.work_ns,
                         .critical_ns = sum.critical_ns + share.critical_ns};
    uint32_t frame = stack_frame(growth, portion->frame, ingredient->stack);
    ParspanFlameNode *node = &growth->flame->nodes.at[frame];
    node->work_ns += take_share(portion->work_ns, sum.work_ns, &left.work_ns);
    node->critical_ns += take_share(portion->critical_ns, sum.critical_ns, &left.critical_ns);
  }
  growth->flame->nodes.at[portion->frame].work_ns += left.work_ns;
  growth->flame->nodes.at[portion->frame].critical_ns += left.critical_ns;
}

typedef struct {
  uint32_t frame;
  double share; /* of the work plus that of the span, with its descendants */
} Rank;

static int by_share(const void *a, const void *b) {
  const Rank *first = a;
  const Rank *second = b;
  if (first->share != second->share)
    return first->share > second->share ? -1 : 1;
  return parspan_descending(second->frame, first->frame);
}

/* A parent ranks before its children. */
static Rank *rank_frames(const ParspanFlame *flame, const ParspanReport *report) {
  Rank *ranks = g_new0(Rank, flame->nodes.count);
  for (uint32_t i = flame->nodes.count - 1; i > 0; i--) {
    const ParspanFlameNode *node = &flame->nodes.at[i];
    ranks[i].frame = i;
    ranks[i].share += parspan_ratio(node->work_ns, report->work_ns) +
                      parspan_ratio(node->critical_ns, report->span_ns);
    ranks[node->parent].share += ranks[i].share;
  }
  qsort(ranks, flame->nodes.count, sizeof *ranks, by_share);
  return ranks;
}

static void keep_largest(ParspanFlame *flame, const ParspanReport *report, uint32_t most_nodes) {
  g_autofree Rank *ranks = rank_frames(flame, report);
  g_autofree uint32_t *places = g_new0(uint32_t, flame->nodes.count);
  g_autofree ParspanFlameNode *all = flame->nodes.at;
  uint32_t count = flame->nodes.count;
  flame->nodes = (__typeof__(flame->nodes)){0};
  PARSPAN_VECTOR_PUSH(flame->nodes, 0);
  flame->nodes.at[0] = all[0];
  for (uint32_t i = 1; i < count && ranks[i].share > 0; i++) {
    const ParspanFlameNode *node = &all[ranks[i].frame];
    uint32_t place = places[node->parent];
    if (i < most_nodes)
      place = PARSPAN_VECTOR_PUSH(flame->nodes, place, node->name, node->file, node->line,
                                  node->is_site);
    flame->n_merged += i >= most_nodes;
    flame->nodes.at[place].work_ns += node->work_ns;
    flame->nodes.at[place].critical_ns += node->critical_ns;
    places[ranks[i].frame] = place;
  }
}

ParspanFlame *parspan_flame_new(const ParspanReport *report, uint32_t most_nodes) {
  const ParspanGraph *graph = report->run->graph;
  ParspanFlame *flame = g_new0(ParspanFlame, 1);
  flame->strings = g_string_chunk_new(4096);
  g_autofree uint32_t *frame_of_node = parspan_large_new0(graph->nodes.count, sizeof(uint32_t));
  g_autoptr(GHashTable) sites = g_hash_table_new(parspan_pair_hash, NULL);
  g_autoptr(GHashTable) functions = g_hash_table_new(parspan_pair_hash, NULL);
  g_autoptr(GHashTable) portion_numbers = g_hash_table_new(parspan_pair_hash, NULL);
  Growth growth = {.report = report,
                   .flame = flame,
                   .frame_of_node = frame_of_node,
                   .sites = sites,
                   .functions = functions,
                   .portion_numbers = portion_numbers};
  add_frame(flame, 0, parspan_report_program(report), NULL, 0, false);
  add_sites(&growth, graph);
  add_portions(&growth, graph);
  for (uint32_t i = 0; i < growth.portions.count; i++)
    add_functions(&growth, &growth.portions.at[i]);
  keep_largest(flame, report, most_nodes);
  g_free(growth.portions.at);
  g_free(growth.calls.at);
  return flame;
}

void parspan_flame_free(ParspanFlame *flame) {
  g_free(flame->nodes.at);
  g_string_chunk_free(flame->strings);
  g_free(flame);
}
