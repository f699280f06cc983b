#include "profile/makeup.h"

#include "profile/samples.h"

/* A page may fault twice: when it is first read, and when it is first written. */
#define FIRST_TOUCHES 2
#define MOSTLY 0.5
#define LEAST_SAMPLES 4U
/* Serial code that is shorter in all may have no sample by chance. */
#define LEAST_UNSAMPLED_NS 20e6

double parspan_part_churn(const ParspanPart *part) {
  double touched = (double)part->page_faults * PARSPAN_PAGE_BYTES;
  return touched > 0 ? MAX(1 - FIRST_TOUCHES * (double)part->resident_bytes / touched, 0) : 0;
}

static bool *find_directives(const ParspanSites *sites, const ParspanOrigins *origins) {
  g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (const ParspanSite *site = sites->at; site < sites->at + sites->count; site++)
    if (site->name.file && (site->kind == PARSPAN_SITE_PARALLEL ||
                            (site->kind == PARSPAN_SITE_LOOP && !site->is_found)))
      g_hash_table_add(places, g_strdup_printf("%u %s", site->name.line, site->name.file));
  bool *is_directive = g_new0(bool, origins->spots.count);
  for (uint32_t i = 1; i < origins->spots.count; i++) {
    const ParspanSpot *spot = &origins->spots.at[i];
    g_autofree char *place = g_strdup_printf("%u %s", spot->line, spot->file ? spot->file : "");
    is_directive[i] = g_hash_table_contains(places, place);
  }
  return is_directive;
}

typedef struct {
  uint64_t samples;
  double all_ns;
  double clauses_ns;
  double locked_ns;
  double cost_ns;
} Sum;

/* In a run that keeps giving memory back, the long system calls are taken to be the ones that do.
 */
static bool hides_unmapping(const ParspanPart *part, const ParspanGraph *graph) {
  return !part->samples->sees_kernel && part->clock != PARSPAN_CLOCK_WALL &&
         !graph->totals.is_folded && parspan_part_churn(part) > MOSTLY;
}

ParspanMakeup *parspan_makeups_new(const ParspanPart *part, const ParspanGraph *graph,
                                   const ParspanSites *sites, const ParspanOrigins *origins) {
  ParspanMakeup *makeups = g_new0(ParspanMakeup, graph->n_sites);
  if (!graph->hits.count)
    return makeups;
  g_autofree bool *is_directive = find_directives(sites, origins);
  g_autofree Sum *sums = g_new0(Sum, graph->n_sites);
  for (const ParspanHit *hit = graph->hits.at; hit < graph->hits.at + graph->hits.count; hit++) {
    Sum *sum = &sums[parspan_graph_site_of(graph, hit->strand)];
    const ParspanOrigin *origin = &origins->by_stack[hit->stack];
    bool is_clause = is_directive[origin->line] && !origin->is_in_runtime;
    sum->samples += hit->samples;
    sum->all_ns += (double)hit->weight_ns;
    sum->clauses_ns += is_clause ? (double)hit->weight_ns : 0;
    sum->locked_ns += !is_clause && hit->is_locked ? (double)hit->weight_ns : 0;
  }
  for (uint32_t i = hides_unmapping(part, graph) ? 1 : UINT32_MAX; i < graph->strands.count; i++)
    sums[parspan_graph_site_of(graph, i)].cost_ns += graph->strands.at[i].cost_ns;
  for (uint32_t site = 0; site < graph->n_sites; site++) {
    const Sum *sum = &sums[site];
    if (sites->at[site].kind == PARSPAN_SITE_PARALLEL && sum->samples >= LEAST_SAMPLES)
      makeups[site] = (ParspanMakeup){.clauses = (float)(sum->clauses_ns / MAX(sum->all_ns, 1)),
                                      .locked = (float)(sum->locked_ns / MAX(sum->all_ns, 1))};
    if (sites->at[site].kind == PARSPAN_SITE_SERIAL &&
        sum->cost_ns - sum->all_ns > LEAST_UNSAMPLED_NS)
      makeups[site].unmapping = (float)(1 - sum->all_ns / sum->cost_ns);
  }
  return makeups;
}
