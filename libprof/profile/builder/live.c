/* For a builder that follows a running process: its sites and samples keep coming. */
#include "profile/builder/state.h"

#include <string.h>

ParspanGraph *parspan_builder_graph(ParspanBuilder *builder) {
  return builder->graph;
}

uint64_t parspan_builder_count_unapplied(const ParspanBuilder *builder) {
  return builder->bytes_added - builder->bytes_read;
}

void parspan_builder_update(ParspanBuilder *builder, const ParspanSites *sites) {
  ParspanGraph *graph = builder->graph;
  uint32_t half = graph->n_sites / 2;
  uint32_t more = sites->count / 2 - half;
  builder->sites = sites;
  graph->regions = g_renew(ParspanRegionFacts, graph->regions, builder->part->regions->len);
  while (graph->n_regions < builder->part->regions->len)
    graph->regions[graph->n_regions++] = (ParspanRegionFacts){0};
  if (!more)
    return;
  g_autofree ParspanSiteFacts *facts = graph->facts;
  graph->facts = g_new0(ParspanSiteFacts, graph->n_sites = sites->count);
  memcpy(graph->facts, facts, half * sizeof *facts);
  memcpy(graph->facts + half + more, facts + half, half * sizeof *facts);
  for (uint32_t i = 0; i < graph->nodes.count; i++)
    graph->nodes.at[i].site += graph->nodes.at[i].site >= half ? more : 0;
  for (uint32_t i = 0; i < graph->holds.count; i++)
    graph->holds.at[i].site += graph->holds.at[i].site >= half ? more : 0;
}

void parspan_builder_add_sample(ParspanBuilder *builder, uint32_t number, ParspanSample sample) {
  Stream *stream = g_hash_table_lookup(builder->streams, as_key(number));
  if (stream) {
    parspan_hits_add(stream, sample);
    return;
  }
  GHashTable *by_stream = builder->part->samples->by_stream;
  GArray *own = g_hash_table_lookup(by_stream, as_key(number));
  if (!own)
    g_hash_table_insert(by_stream, as_key(number), own = g_array_new(FALSE, FALSE, sizeof sample));
  g_array_append_val(own, sample);
}

/* A task is handed on at its spawner's next event, since dependences may follow the spawn. Once
 * another thread has begun it, they cannot. */
static void release_stolen(void *number, void *value, void *data) {
  ParspanBuilder *builder = data;
  Stream *stream = value;
  bool is_awaited = !stream->has_event && stream->fresh &&
                    g_hash_table_contains(builder->sleepers, as_key(stream->fresh->id));
  if (is_awaited && stream->was_awaited)
    parspan_stream_flush(builder, stream);
  stream->was_awaited = is_awaited && !stream->was_awaited;
}

void parspan_builder_catch_up(ParspanBuilder *builder) {
  g_hash_table_foreach(builder->streams, release_stolen, builder);
}

static void find_latest(void *number, void *stream, void *totals) {
  ((ParspanTotals *)totals)->run_ns =
      MAX(((ParspanTotals *)totals)->run_ns, ((Stream *)stream)->now_ns);
}

ParspanTotals parspan_builder_totals(const ParspanBuilder *builder) {
  ParspanTotals totals = builder->graph->totals;
  g_hash_table_foreach(builder->streams, find_latest, &totals);
  totals.threads = g_hash_table_size(builder->streams);
  totals.locked_ns += builder->epoch_held_ns;
  totals.elapsed_ns = totals.run_ns = MIN(totals.run_ns, builder->phase.until_ns);
  return totals;
}
