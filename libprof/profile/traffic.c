/* A working set is counted in chunks, which double until most have been seen by two samples. Chao's
 * estimate adds those that none saw. */
#include "profile/traffic.h"

#include <stdlib.h>

#define MOST_SIGHTS 60000U
#define MOST_SITES 48U
#define KEPT_WINDOWS 16U
#define FEWEST_INSTRUCTIONS 1000000U
#define LEAST_SAMPLES 6U
#define SEEN_ONCE 0.3
#define LARGEST_CHUNK_BITS 20U
/* The emulator's cache. */
#define CACHED_BYTES (UINT64_C(4) << 20)
/* What an instruction usually takes. */
#define INSTRUCTION_NS 0.12
/* Over the rate of the launcher's short triad, which sees no write-backs. */
#define FASTEST_STREAMING 1.5
/* A mean that is this far above the median comes from a window that went astray. */
#define ASTRAY 3
/* A window is longer than this only if its time was taken wrongly. */
#define SLOWEST_INSTRUCTION_NS 3.0
#define SLOWEST_LINE_NS 150.0
/* The sample itself is much of a shorter one. */
#define SHORTEST_WINDOW_NS 50000U
/* For a run that had no use for measuring it. */
#define USUAL_BYTES_PER_NS 12.0

/* One page that one sample touched. */
typedef struct {
  uint32_t page;
  uint32_t glimpse;
} Sight;

typedef struct {
  uint32_t site;
  uint32_t samples;
  uint64_t first_ns;
  uint64_t last_ns;
  double instructions; /* of all its windows */
  double bytes;
  uint32_t n_paces;
  double paces[KEPT_WINDOWS]; /* instructions in a nanosecond, of those that have a time */
  uint32_t n_densities;
  double densities[KEPT_WINDOWS]; /* bytes to an instruction */
} Tally;

static void add_window(Tally *tally, const ParspanWindow *window) {
  tally->instructions += window->instructions;
  tally->bytes += (double)window->lines * PARSPAN_LINE_BYTES;
  if (window->instructions >= FEWEST_INSTRUCTIONS && tally->n_densities < KEPT_WINDOWS)
    tally->densities[tally->n_densities++] =
        (double)window->lines * PARSPAN_LINE_BYTES / window->instructions;
  if (window->ns >= SHORTEST_WINDOW_NS && tally->n_paces < KEPT_WINDOWS &&
      window->ns < SLOWEST_INSTRUCTION_NS * window->instructions + SLOWEST_LINE_NS * window->lines)
    tally->paces[tally->n_paces++] = (double)window->instructions / window->ns;
}

static Tally *tally_sites(const ParspanGraph *graph) {
  Tally *tallies = g_new(Tally, graph->n_sites);
  for (uint32_t i = 0; i < graph->n_sites; i++)
    tallies[i] = (Tally){.site = i, .first_ns = UINT64_MAX};
  for (uint32_t i = 0; i < graph->hits.count; i++)
    tallies[parspan_graph_site_of(graph, graph->hits.at[i].strand)].samples++;
  for (uint32_t i = 0; i < graph->glimpses.count; i++) {
    const ParspanStrandGlimpse *own = &graph->glimpses.at[i];
    Tally *tally = &tallies[parspan_graph_site_of(graph, own->strand)];
    tally->first_ns = MIN(tally->first_ns, own->time_ns);
    tally->last_ns = MAX(tally->last_ns, own->time_ns);
    if (own->glimpse.window.end)
      add_window(tally, &own->glimpse.window);
  }
  return tallies;
}

/* Sorted by page. A long run has an even sample of its glimpses. */
static GArray *list_sights(const ParspanGraph *graph) {
  GArray *sights = g_array_new(FALSE, FALSE, sizeof(Sight));
  uint32_t step = 1 + graph->glimpses.count / (MOST_SIGHTS / PARSPAN_GLIMPSED_PAGES);
  for (uint32_t i = 0; i < graph->glimpses.count; i += step)
    for (uint32_t j = 0; j < PARSPAN_GLIMPSED_PAGES && graph->glimpses.at[i].glimpse.pages[j]; j++)
      g_array_append_vals(sights, &(Sight){graph->glimpses.at[i].glimpse.pages[j], i}, 1);
  g_array_sort(sights, parspan_ascending_u32);
  return sights;
}

/* How many chunks one sample saw, two, and more. */
static void count_chunks(const Sight *sights, guint count, unsigned bits, double *seen) {
  for (guint first = 0, end = 0; first < count; first = end) {
    uint32_t other = sights[first].glimpse;
    unsigned samples = 1;
    for (; end < count && sights[end].page >> bits == sights[first].page >> bits; end++) {
      if (samples == 3 || sights[end].glimpse == sights[first].glimpse ||
          sights[end].glimpse == other)
        continue;
      other = sights[end].glimpse;
      samples++;
    }
    seen[samples - 1]++;
  }
}

static uint64_t estimate_bytes(const GArray *sights) {
  for (unsigned bits = 0;; bits++) {
    double seen[3] = {0};
    count_chunks((const Sight *)sights->data, sights->len, bits, seen);
    double chunks = seen[0] + seen[1] + seen[2];
    double unseen = MIN(seen[0] * (seen[0] - 1) / (2 * (seen[1] + 1)), seen[0]);
    if (seen[0] <= SEEN_ONCE * chunks || bits == LARGEST_CHUNK_BITS)
      return (uint64_t)(chunks + unseen) * PARSPAN_PAGE_BYTES << bits;
  }
}

uint64_t parspan_traffic_size_stacks(const ParspanSamples *samples, const bool *covers) {
  g_autoptr(GArray) sights = g_array_new(FALSE, FALSE, sizeof(Sight));
  uint32_t count = 0;
  GHashTableIter streams;
  g_hash_table_iter_init(&streams, samples->by_stream);
  for (GArray *stream; g_hash_table_iter_next(&streams, NULL, (void **)&stream);) {
    for (guint i = 0; i < stream->len && sights->len < MOST_SIGHTS; i++) {
      const ParspanSample *own = &g_array_index(stream, ParspanSample, i);
      const uint32_t *pages = own->glimpse.pages;
      for (uint32_t j = 0; covers[own->stack] && j < PARSPAN_GLIMPSED_PAGES && pages[j]; j++)
        g_array_append_vals(sights, &(Sight){pages[j], count}, 1);
      count += covers[own->stack] && pages[0];
    }
  }
  g_array_sort(sights, parspan_ascending_u32);
  return count < LEAST_SAMPLES ? 0 : estimate_bytes(sights);
}

static void size_up(const ParspanPart *part, const ParspanGraph *graph, const GArray *sights,
                    const Tally *tally, ParspanSiteTraffic *site) {
  g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(Sight));
  g_autoptr(GArray) between = g_array_new(FALSE, FALSE, sizeof(Sight));
  for (const Sight *sight = (const Sight *)sights->data;
       sight && sight < (const Sight *)sights->data + sights->len; sight++) {
    const ParspanStrandGlimpse *glimpse = &graph->glimpses.at[sight->glimpse];
    if (glimpse->time_ns < tally->first_ns || glimpse->time_ns > tally->last_ns)
      continue;
    g_array_append_vals(between, sight, 1);
    if (parspan_graph_site_of(graph, glimpse->strand) == tally->site)
      g_array_append_vals(own, sight, 1);
  }
  uint64_t most = part->resident_bytes ? part->resident_bytes : UINT64_MAX;
  uint64_t revisit_bytes = estimate_bytes(between);
  uint64_t own_bytes = estimate_bytes(own);
  site->revisit_bytes = CLAMP(revisit_bytes, 1, most);
  site->working_set_bytes = MIN(own_bytes, site->revisit_bytes);
}

/* A window may take an earlier state for the next sample's, so the faster of two paces counts. One
 * that has no time was never checked and may have gone astray, so there the median counts. */
static void find_rate(const ParspanTraffic *traffic, Tally *tally, ParspanSiteTraffic *site) {
  bool is_cached = site->revisit_bytes && site->revisit_bytes <= CACHED_BYTES;
  double mean = tally->bytes / MAX(tally->instructions, 1);
  qsort(tally->densities, tally->n_densities, sizeof(double), parspan_ascending_double);
  double density = tally->n_densities > 2 ? tally->densities[tally->n_densities / 2] : mean;
  qsort(tally->paces, tally->n_paces, sizeof *tally->paces, parspan_ascending_double);
  if (tally->n_paces && !is_cached) {
    site->basis = PARSPAN_TRAFFIC_MEASURED;
    site->bytes_per_ns = MIN(MIN(mean, ASTRAY * density) * tally->paces[tally->n_paces / 2],
                             FASTEST_STREAMING * traffic->bytes_per_ns);
  } else if (tally->instructions > 0 && !is_cached) {
    site->basis = PARSPAN_TRAFFIC_ROUGH;
    site->bytes_per_ns = density / (INSTRUCTION_NS + density / traffic->bytes_per_ns);
  } else if (site->revisit_bytes && site->working_set_bytes <= CACHED_BYTES) {
    site->basis = PARSPAN_TRAFFIC_MEASURED;
  }
}

static int by_samples(const void *a, const void *b) {
  return parspan_ascending_u32(&((const Tally *)b)->samples, &((const Tally *)a)->samples);
}

/* A site with too few samples for figures of its own is taken to be like the other parallel ones.
 */
static void fill_in_the_rest(ParspanTraffic *traffic, const ParspanSites *sites,
                             const Tally *tallies, uint32_t count) {
  double samples = DBL_MIN;
  double rate = 0;
  double revisit_bytes = 0;
  for (uint32_t i = 0; i < count; i++) {
    const ParspanSiteTraffic *site = &traffic->sites[tallies[i].site];
    double weight = site->basis && sites->at[tallies[i].site].kind != PARSPAN_SITE_SERIAL
                        ? tallies[i].samples
                        : 0;
    samples += weight;
    rate += weight * site->bytes_per_ns;
    revisit_bytes += weight * (double)site->revisit_bytes;
  }
  for (ParspanSiteTraffic *site = traffic->sites; site < traffic->sites + count; site++) {
    site->bytes_per_ns = site->basis ? site->bytes_per_ns : rate / samples;
    site->revisit_bytes =
        site->revisit_bytes ? site->revisit_bytes : (uint64_t)(revisit_bytes / samples);
  }
}

ParspanTraffic *parspan_traffic_new(const ParspanPart *part, const ParspanGraph *graph,
                                    const ParspanSites *sites) {
  ParspanTraffic *traffic = g_malloc0(sizeof *traffic + graph->n_sites * sizeof *traffic->sites);
  const ParspanSamples *samples = part->samples;
  traffic->is_known = samples && samples->is_emulated && !graph->totals.is_folded;
  traffic->bytes_per_ns =
      samples && samples->bytes_per_ns > 0 ? samples->bytes_per_ns : USUAL_BYTES_PER_NS;
  if (!traffic->is_known)
    return traffic;
  g_autofree Tally *tallies = tally_sites(graph);
  g_autoptr(GArray) sights = list_sights(graph);
  qsort(tallies, graph->n_sites, sizeof *tallies, by_samples);
  for (uint32_t i = 0; i < graph->n_sites && tallies[i].samples; i++) {
    ParspanSiteTraffic *site = &traffic->sites[tallies[i].site];
    if (i < MOST_SITES && tallies[i].samples >= LEAST_SAMPLES)
      size_up(part, graph, sights, &tallies[i], site);
    find_rate(traffic, &tallies[i], site);
  }
  fill_in_the_rest(traffic, sites, tallies, graph->n_sites);
  return traffic;
}
