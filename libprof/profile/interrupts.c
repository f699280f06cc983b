/* Strands that share a place are paired by their order of cost, so that a long one among them stays
 * long wherever it ran. */
#include "profile/interrupts.h"

#include "profile/places.h"

#include <stdlib.h>

/* A smaller part of a strand is the machine's changing speed, and hardly moves the span. */
#define LEAST_EXCESS 0.25

typedef struct {
  uint64_t place;
  uint32_t strand;
  uint32_t cost_ns;
} Placed;

typedef PARSPAN_VECTOR(Placed) PlacedList;

struct ParspanInterrupts {
  ParspanRun *run;
  GHashTable *places; /* those with a strand that is long enough to have had one */
  PlacedList strands; /* all that are there */
  uint32_t *least_ns; /* for each of those */
};

static int by_place_then_cost(const void *a, const void *b) {
  const Placed *first = a;
  const Placed *second = b;
  if (first->place != second->place)
    return first->place < second->place ? -1 : 1;
  return (first->cost_ns < second->cost_ns) - (first->cost_ns > second->cost_ns);
}

static PlacedList gather(const ParspanGraph *graph, const uint64_t *keys, GHashTable *places) {
  PlacedList list = {0};
  for (uint32_t i = 1; i < graph->strands.count; i++)
    if (g_hash_table_contains(places, GSIZE_TO_POINTER(keys[i])))
      PARSPAN_VECTOR_PUSH(list, keys[i], i, graph->strands.at[i].cost_ns);
  if (list.count)
    qsort(list.at, list.count, sizeof *list.at, by_place_then_cost);
  return list;
}

ParspanInterrupts *parspan_interrupts_new(ParspanRun *run) {
  const ParspanGraph *graph = run->graph;
  g_autofree uint64_t *keys = parspan_places_find(graph, run->sites);
  ParspanInterrupts *interrupts = g_new(ParspanInterrupts, 1);
  *interrupts = (ParspanInterrupts){.run = run, .places = g_hash_table_new(NULL, NULL)};
  for (uint32_t i = 1; i < graph->strands.count; i++)
    if (graph->strands.at[i].cost_ns >= PARSPAN_INTERRUPT_LEAST_NS)
      g_hash_table_add(interrupts->places, GSIZE_TO_POINTER(keys[i]));
  interrupts->strands = gather(graph, keys, interrupts->places);
  interrupts->least_ns = g_new(uint32_t, interrupts->strands.count);
  for (uint32_t i = 0; i < interrupts->strands.count; i++)
    interrupts->least_ns[i] = interrupts->strands.at[i].cost_ns;
  return interrupts;
}

void parspan_interrupts_free(ParspanInterrupts *interrupts) {
  g_hash_table_unref(interrupts->places);
  g_free(interrupts->strands.at);
  g_free(interrupts->least_ns);
  g_free(interrupts);
}

static uint32_t count_at(const PlacedList *list, uint32_t first, uint64_t place) {
  uint32_t end = first;
  while (end < list->count && list->at[end].place == place)
    end++;
  return end - first;
}

void parspan_interrupts_compare(ParspanInterrupts *interrupts, const ParspanRun *other) {
  g_autofree uint64_t *keys = parspan_places_find(other->graph, other->sites);
  PlacedList theirs = gather(other->graph, keys, interrupts->places);
  const PlacedList *ours = &interrupts->strands;
  for (uint32_t i = 0, j = 0; i < ours->count;) {
    uint32_t count = count_at(ours, i, ours->at[i].place);
    uint32_t their_count = theirs.at ? count_at(&theirs, j, ours->at[i].place) : 0;
    for (uint32_t k = 0; count == their_count && k < count; k++) {
      int64_t excess_ns = (int64_t)ours->at[i + k].cost_ns - theirs.at[j + k].cost_ns;
      if (excess_ns >= PARSPAN_INTERRUPT_LEAST_NS && excess_ns <= PARSPAN_INTERRUPT_MOST_NS &&
          (double)excess_ns >= LEAST_EXCESS * theirs.at[j + k].cost_ns)
        interrupts->least_ns[i + k] = MIN(interrupts->least_ns[i + k], theirs.at[j + k].cost_ns);
    }
    i += count;
    j += their_count;
  }
  g_free(theirs.at);
}

uint64_t parspan_interrupts_total_ns(const ParspanInterrupts *interrupts) {
  uint64_t total_ns = 0;
  for (uint32_t i = 0; i < interrupts->strands.count; i++)
    total_ns += interrupts->strands.at[i].cost_ns - interrupts->least_ns[i];
  return total_ns;
}

/* A lead-in follows the strand that it repeats. A lock is held for no longer than its strand runs.
 */
static void shorten_what_follows(ParspanGraph *graph, const uint32_t *recorded_ns) {
  for (uint32_t i = 0; i < graph->notes.count; i++) {
    ParspanNote *note = &graph->notes.at[i];
    if (note->lead_in_ns && recorded_ns[note->lead_in_of])
      note->lead_in_ns =
          (uint64_t)((double)note->lead_in_ns * graph->strands.at[note->lead_in_of].cost_ns /
                     recorded_ns[note->lead_in_of]);
  }
  for (uint32_t i = 0; i < graph->holds.count; i++) {
    ParspanHold *hold = &graph->holds.at[i];
    hold->last_ns = MIN(hold->last_ns, graph->strands.at[hold->strand].cost_ns);
    hold->first_ns = MIN(hold->first_ns, hold->last_ns);
  }
}

void parspan_interrupts_remove(const ParspanInterrupts *interrupts) {
  ParspanRun *run = interrupts->run;
  g_autofree uint32_t *recorded_ns = g_new0(uint32_t, run->graph->strands.count);
  for (uint32_t i = 0; i < interrupts->strands.count; i++) {
    const Placed *placed = &interrupts->strands.at[i];
    recorded_ns[placed->strand] = placed->cost_ns;
    run->graph->strands.at[placed->strand].cost_ns = interrupts->least_ns[i];
  }
  shorten_what_follows(run->graph, recorded_ns);
  parspan_mixes_free(run->mixes);
  run->mixes = parspan_mixes_new(run->graph, run->part->samples);
}
