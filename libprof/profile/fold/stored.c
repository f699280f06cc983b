/* Each element of each of the graph's arrays is a record, whose fields are these columns. A column
 * may be added at the end of a table, but none may move. */
#include "profile/fold/stored.h"

#include "profile/error.h"
#include "profile/fields.h"
#include "profile/fold/fold.h"
#include "profile/samples.h"

#include <math.h>
#include <string.h>

#define MOST_COLUMNS 64

typedef struct {
  size_t offset;
  size_t size;
  char type; /* 'b'ool, 'd'ouble or 'n'umber */
} Column;

#define COLUMN(member)                                                                             \
  {                                                                                                \
    offsetof(ROW, member), sizeof(((ROW *)0)->member),                                             \
        _Generic(((ROW *)0)->member, bool                                                          \
                 : 'b', double                                                                     \
                 : 'd', default                                                                    \
                 : 'n')                                                                            \
  }

typedef struct {
  uint32_t sites;
  uint64_t rows; /* the records that follow this one */
  ParspanTotals totals;
} Heading;

typedef struct {
  ParspanStrand strand;
  uint32_t context;
} StrandRow;

typedef struct {
  uint32_t parent;
  uint32_t site;
  uint32_t kind;
  bool is_outside;
  bool is_summary;
} NodeRow;

typedef struct {
  uint32_t site;
  ParspanSiteFacts facts;
} SiteRow;

typedef struct {
  uint64_t ns;
} UncountedRow;

typedef struct {
  uint32_t stream;
} LaneRow;

typedef struct {
  uint32_t index;
  ParspanCell cell;
} CellRow;

#define BLAME(member)                                                                              \
  COLUMN(member.elapsed_ns), COLUMN(member.busy_ns) // NOLINT(bugprone-macro-parentheses)

// clang-format off
#define ROW Heading
static const Column heading_columns[] = {
    COLUMN(sites), COLUMN(rows), COLUMN(totals.tasks), COLUMN(totals.pieces),
    COLUMN(totals.barriers), COLUMN(totals.arrivals), COLUMN(totals.overhead_ns),
    COLUMN(totals.idle_ns), COLUMN(totals.lock_wait_ns), COLUMN(totals.blocked_ns),
    COLUMN(totals.preempted_ns), COLUMN(totals.paused_ns), COLUMN(totals.uncounted_ns),
    COLUMN(totals.outside_ns), COLUMN(totals.elapsed_ns), COLUMN(totals.run_ns),
    COLUMN(totals.locked_ns), COLUMN(totals.top_lock_held_ns), COLUMN(totals.top_lock_site),
    COLUMN(totals.threads), COLUMN(totals.largest_team), COLUMN(totals.final_strand),
    COLUMN(totals.unfinished_tasks), COLUMN(totals.missing_events), COLUMN(totals.unknown_events),
    COLUMN(totals.unnamed_regions), COLUMN(totals.damaged),
    BLAME(totals.idleness.preempted), BLAME(totals.idleness.paused), COLUMN(totals.idleness.preempted_ns),
    COLUMN(totals.idleness.outsiders_ns), COLUMN(totals.idleness.busiest_ns),
    COLUMN(totals.idleness.most_running), {0}};
#undef ROW
#define ROW StrandRow
static const Column strand_columns[] = {
    COLUMN(strand.cost_ns), COLUMN(strand.previous), COLUMN(strand.node), COLUMN(context), {0}};
#undef ROW
#define ROW ParspanEdge
static const Column edge_columns[] = {COLUMN(from), COLUMN(to), {0}};
#undef ROW
#define ROW NodeRow
static const Column node_columns[] = {
    COLUMN(parent), COLUMN(site), COLUMN(kind), COLUMN(is_outside), COLUMN(is_summary), {0}};
#undef ROW
#define ROW ParspanNote
static const Column note_columns[] = {
    COLUMN(strand), COLUMN(parts), COLUMN(lead_in_ns), COLUMN(lead_in_of), COLUMN(lead_in_blocked_ns),
    COLUMN(blocked_ns), COLUMN(is_pool), COLUMN(pooled_ns), {0}};
#undef ROW
#define ROW ParspanHold
static const Column hold_columns[] = {COLUMN(strand), COLUMN(site), COLUMN(held_ns), {0}};
#undef ROW
#define ROW ParspanHit
static const Column hit_columns[] = {
    COLUMN(stack), COLUMN(strand), COLUMN(weight_ns), COLUMN(samples), COLUMN(is_locked), {0}};
#undef ROW
#define ROW ParspanCount
static const Column count_columns[] = {COLUMN(strand), COLUMN(event), COLUMN(count), {0}};
#undef ROW
#define ROW ParspanContext
static const Column context_columns[] = {
    COLUMN(outer), COLUMN(region), COLUMN(usage.tasks), COLUMN(usage.overhead_ns),
    COLUMN(usage.lock_wait_ns), {0}};
#undef ROW
#define ROW ParspanRemnant
static const Column remnant_columns[] = {COLUMN(node), COLUMN(folded_ns), {0}};
#undef ROW
#define ROW SiteRow
static const Column site_columns[] = {
    COLUMN(site), COLUMN(facts.folded.instances), COLUMN(facts.folded.strands),
    COLUMN(facts.folded.span_ns), COLUMN(facts.usage.tasks), COLUMN(facts.usage.overhead_ns),
    COLUMN(facts.usage.lock_wait_ns), COLUMN(facts.estimated), COLUMN(facts.as_scheduled),
    COLUMN(facts.unmodelled), COLUMN(facts.unjoined), COLUMN(facts.team_choices),
    COLUMN(facts.marks), COLUMN(facts.largest_team), COLUMN(facts.slowest_part_ns),
    COLUMN(facts.mean_part_ns), COLUMN(facts.timed_tasks), COLUMN(facts.pieces),
    COLUMN(facts.blocked_ns), COLUMN(facts.waits), COLUMN(facts.held_ns), COLUMN(facts.wait_ns),
    BLAME(facts.idleness.running), BLAME(facts.idleness.creating), BLAME(facts.idleness.blocked),
    BLAME(facts.idleness.gaps), COLUMN(facts.idleness.blocked_ns), COLUMN(facts.idleness.parts),
    COLUMN(facts.idleness.barriers), COLUMN(facts.idleness.region), COLUMN(facts.idleness.is_ordered),
    BLAME(facts.idleness.brief), COLUMN(facts.iterations), COLUMN(facts.is_uncounted),
    COLUMN(facts.evenness), COLUMN(facts.explained_ns), COLUMN(facts.repeated_ns),
    COLUMN(facts.surplus_ns), COLUMN(facts.queued), COLUMN(facts.barriers),
    COLUMN(facts.usage.cycles), COLUMN(facts.usage.counted_ns),
    {0}};
#undef ROW
#define ROW ParspanRegionFacts
static const Column region_columns[] = {COLUMN(count), COLUMN(unended), COLUMN(stray_ends), {0}};
#undef ROW
#define ROW UncountedRow
static const Column uncounted_columns[] = {COLUMN(ns), {0}};
#undef ROW
#define ROW ParspanTimeBins
static const Column time_bins_columns[] = {COLUMN(bin_ns), COLUMN(n_bins), {0}};
#undef ROW
#define ROW LaneRow
static const Column lane_columns[] = {COLUMN(stream), {0}};
#undef ROW
#define ROW CellRow
static const Column cell_columns[] = {
    COLUMN(index), COLUMN(cell.cpu_ns), COLUMN(cell.work_ns), COLUMN(cell.preempted_ns),
    COLUMN(cell.speed_test_ticks), COLUMN(cell.speed_tests), COLUMN(cell.sensed_ns), COLUMN(cell.expected_ns),
    COLUMN(cell.counted_ns), COLUMN(cell.faults), {0}};
#undef ROW
#define ROW ParspanSensor
static const Column sensor_columns[] = {
    COLUMN(site), COLUMN(shape), COLUMN(count), COLUMN(sum_ns), {0}};
#undef ROW
// clang-format on

/* A double is stored in whole nanoseconds, and zeros at the end of a row are left out. */
static size_t fields_of(const Column *columns, const void *row, ParspanField *fields) {
  size_t used = 0;
  for (size_t i = 0; columns[i].size; i++) {
    const char *member = (const char *)row + columns[i].offset;
    fields[i] = (ParspanField){0};
    if (columns[i].type == 'd')
      fields[i].number = (uint64_t)CLAMP(round(*(const double *)member), 0, PARSPAN_LONGEST_NS);
    else
      memcpy(&fields[i].number, member, columns[i].size);
    used = fields[i].number ? i + 1 : used;
  }
  return used;
}

static void put(GByteArray *records, ParspanTag tag, const Column *columns, const void *row) {
  ParspanField fields[MOST_COLUMNS];
  parspan_records_append(records, tag, fields, fields_of(columns, row, fields));
}

/* Returns false if a number does not fit its column. */
static bool take(ParspanCursor fields, const Column *columns, void *row) {
  for (const Column *column = columns; column->size; column++) {
    char *member = (char *)row + column->offset;
    uint64_t number = parspan_cursor_number(&fields);
    if (number > (column->type == 'b' ? 1 : UINT64_MAX >> (64 - 8 * column->size)))
      return false;
    if (column->type == 'd')
      *(double *)member = (double)number;
    else
      memcpy(member, &number, column->size);
  }
  return true;
}

#define PUT_ALL(records, tag, columns, vector, first)                                              \
  for (uint32_t i = first; i < (vector).count; i++)                                                \
  put(records, PARSPAN_RECORD_##tag, columns, &(vector).at[i])

static void put_time_bins(const ParspanTimeBins *time_bins, GByteArray *records) {
  put(records, PARSPAN_RECORD_TIME_BINS, time_bins_columns, time_bins);
  PUT_ALL(records, LANE, lane_columns, time_bins->streams, 0);
  for (uint32_t i = 0; i < time_bins->streams.count * time_bins->n_bins; i++)
    if (time_bins->cells[i].cpu_ns + time_bins->cells[i].preempted_ns > 0)
      put(records, PARSPAN_RECORD_CELL, cell_columns, &(CellRow){i, time_bins->cells[i]});
  PUT_ALL(records, SENSOR, sensor_columns, time_bins->sensors, 0);
}

static void put_tables(const ParspanGraph *graph, GByteArray *records) {
  PUT_ALL(records, CONTEXT, context_columns, graph->contexts, 1);
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    ParspanNode node = graph->nodes.at[i];
    put(records, PARSPAN_RECORD_NODE, node_columns,
        &(NodeRow){.parent = node.parent,
                   .site = node.site,
                   .kind = node.kind,
                   .is_outside = node.is_outside,
                   .is_summary = node.is_summary});
  }
  for (uint32_t i = 1; i < graph->strands.count; i++)
    put(records, PARSPAN_RECORD_STRAND, strand_columns,
        &(StrandRow){graph->strands.at[i], parspan_graph_context_of(graph, i)});
  PUT_ALL(records, EDGE, edge_columns, graph->edges, 0);
  PUT_ALL(records, NOTE, note_columns, graph->notes, 0);
  PUT_ALL(records, HOLD, hold_columns, graph->holds, 0);
  PUT_ALL(records, HIT, hit_columns, graph->hits, 0);
  PUT_ALL(records, COUNT, count_columns, graph->counts, 0);
  PUT_ALL(records, REMNANT, remnant_columns, graph->remnants, 0);
  for (uint32_t i = 0; i < graph->n_sites; i++)
    put(records, PARSPAN_RECORD_SITE_FACTS, site_columns, &(SiteRow){i, graph->facts[i]});
  for (uint32_t i = 0; i < graph->n_regions; i++)
    put(records, PARSPAN_RECORD_REGION_FACTS, region_columns, &graph->regions[i]);
  for (uint32_t i = 0; i < graph->n_events; i++)
    put(records, PARSPAN_RECORD_UNCOUNTED, uncounted_columns, &graph->uncounted_ns[i]);
}

void parspan_graph_store(const ParspanGraph *graph, const ParspanTotals *totals,
                         GByteArray *records) {
  g_autoptr(GByteArray) tables = g_byte_array_new();
  put_tables(graph, tables);
  if (graph->time_bins)
    put_time_bins(graph->time_bins, tables);
  Heading heading = {.sites = graph->n_sites, .rows = 0, .totals = *totals};
  ParspanCursor rows = {.at = tables->data, .end = tables->data + tables->len};
  ParspanCursor fields;
  for (uint8_t tag; parspan_records_next(&rows, &tag, &fields);)
    heading.rows++;
  put(records, PARSPAN_RECORD_GRAPH, heading_columns, &heading);
  g_byte_array_append(records, tables->data, tables->len);
}

/* A row refers only to those before it. */
typedef struct {
  const ParspanPart *part;
  ParspanGraph *graph;
  Heading heading;
  uint32_t regions;
  uint32_t events;
  double lead_ins_ns; /* a sum that overflowed would pass for a short span */
} Loader;

static bool load_heading(Loader *loader, ParspanCursor fields) {
  return !loader->heading.sites && take(fields, heading_columns, &loader->heading) &&
         loader->heading.sites == loader->graph->n_sites;
}

static bool load_context(Loader *loader, ParspanCursor fields) {
  ParspanGraph *graph = loader->graph;
  uint32_t index = PARSPAN_VECTOR_PUSH(graph->contexts, 0);
  ParspanContext *row = &graph->contexts.at[index];
  return take(fields, context_columns, row) && row->outer < index &&
         row->region < graph->n_regions &&
         g_array_index(loader->part->regions, char *, row->region) &&
         !parspan_context_has(graph, row->outer, row->region);
}

static bool load_node(Loader *loader, ParspanCursor fields) {
  ParspanGraph *graph = loader->graph;
  NodeRow row;
  if (!take(fields, node_columns, &row) || row.parent >= graph->nodes.count ||
      row.site >= graph->n_sites || row.kind > PARSPAN_NODE_PART)
    return false;
  PARSPAN_VECTOR_PUSH(graph->nodes, row.parent, row.site, row.kind, row.is_outside, row.is_summary);
  return true;
}

static bool load_strand(Loader *loader, ParspanCursor fields) {
  ParspanGraph *graph = loader->graph;
  StrandRow row;
  if (!take(fields, strand_columns, &row) || row.strand.previous >= graph->strands.count ||
      row.strand.node >= graph->nodes.count || row.context >= graph->contexts.count)
    return false;
  parspan_graph_set_context(
      graph,
      PARSPAN_VECTOR_PUSH(graph->strands, row.strand.cost_ns, row.strand.previous, row.strand.node),
      row.context);
  return true;
}

/* Gives the new row of a table that is sorted by `key`, or NULL unless that is below `limit`. */
#define TAKE_SORTED(vector, columns, key, limit)                                                   \
  ({                                                                                               \
    uint32_t index = PARSPAN_VECTOR_PUSH(vector, 0);                                               \
    __typeof__((vector).at) new = &(vector).at[index];                                             \
    take(fields, columns, new) && new->key < (limit) && (!index || new[-1].key <= new->key)        \
        ? new                                                                                      \
        : NULL;                                                                                    \
  })

static bool load_edge(Loader *loader, ParspanCursor fields) {
  const ParspanEdge *row =
      TAKE_SORTED(loader->graph->edges, edge_columns, to, loader->graph->strands.count);
  return row && row->from < row->to;
}

static bool load_note(Loader *loader, ParspanCursor fields) {
  ParspanGraph *graph = loader->graph;
  const ParspanNote *row = TAKE_SORTED(graph->notes, note_columns, strand, graph->strands.count);
  if (!row)
    return false;
  loader->lead_ins_ns += (double)row->lead_in_ns;
  bool has_span = row->lead_in_ns || row->lead_in_blocked_ns;
  return row->strand && row->parts && row->lead_in_of < graph->strands.count &&
         !(row->is_pool && has_span) && loader->lead_ins_ns < PARSPAN_LONGEST_NS &&
         (row == graph->notes.at || row[-1].strand < row->strand);
}

static bool load_hold(Loader *loader, ParspanCursor fields) {
  const ParspanHold *row =
      TAKE_SORTED(loader->graph->holds, hold_columns, strand, loader->graph->strands.count);
  return row && row->site < loader->graph->n_sites;
}

/* One whose stack was lost with the samples file is left out. */
static bool load_hit(Loader *loader, ParspanCursor fields) {
  const ParspanSamples *samples = loader->part->samples;
  ParspanHit *row =
      TAKE_SORTED(loader->graph->hits, hit_columns, strand, loader->graph->strands.count);
  if (!row || !row->samples)
    return false;
  row->stack = samples ? GPOINTER_TO_UINT(g_hash_table_lookup(samples->folded_stacks,
                                                              GUINT_TO_POINTER(row->stack)))
                       : 0;
  loader->graph->hits.count -= !row->stack;
  return true;
}

static bool load_count(Loader *loader, ParspanCursor fields) {
  const ParspanCount *row =
      TAKE_SORTED(loader->graph->counts, count_columns, strand, loader->graph->strands.count);
  return row && row->event < loader->graph->n_events;
}

static bool load_remnant(Loader *loader, ParspanCursor fields) {
  return TAKE_SORTED(loader->graph->remnants, remnant_columns, node, loader->graph->nodes.count);
}

static bool load_site(Loader *loader, ParspanCursor fields) {
  SiteRow row = {0};
  if (!take(fields, site_columns, &row) || row.site >= loader->graph->n_sites ||
      row.facts.idleness.region >= loader->graph->n_sites)
    return false;
  loader->graph->facts[row.site] = row.facts;
  return true;
}

static bool load_region(Loader *loader, ParspanCursor fields) {
  uint32_t region = loader->regions++;
  return region < loader->graph->n_regions &&
         take(fields, region_columns, &loader->graph->regions[region]) &&
         (g_array_index(loader->part->regions, char *, region) ||
          !(loader->graph->regions[region].count | loader->graph->regions[region].unended |
            loader->graph->regions[region].stray_ends));
}

static bool load_uncounted(Loader *loader, ParspanCursor fields) {
  return loader->events < loader->graph->n_events &&
         take(fields, uncounted_columns, &loader->graph->uncounted_ns[loader->events++]);
}

static bool load_time_bins(Loader *loader, ParspanCursor fields) {
  ParspanTimeBins *time_bins = loader->graph->time_bins;
  return !time_bins->streams.count && take(fields, time_bins_columns, time_bins) &&
         time_bins->n_bins - 1 < PARSPAN_MOST_BINS &&
         time_bins->bin_ns - 1 < (uint64_t)PARSPAN_LONGEST_NS / time_bins->n_bins;
}

static bool load_lane(Loader *loader, ParspanCursor fields) {
  ParspanTimeBins *time_bins = loader->graph->time_bins;
  LaneRow row;
  if (!take(fields, lane_columns, &row) ||
      (time_bins->streams.count + 1) * time_bins->n_bins > time_bins->most_cells)
    return false;
  parspan_time_bins_add_lane(time_bins, row.stream);
  return true;
}

static bool load_cell(Loader *loader, ParspanCursor fields) {
  ParspanTimeBins *time_bins = loader->graph->time_bins;
  CellRow row;
  if (!take(fields, cell_columns, &row) ||
      row.index >= time_bins->streams.count * time_bins->n_bins)
    return false;
  time_bins->cells[row.index] = row.cell;
  return true;
}

static bool load_sensor(Loader *loader, ParspanCursor fields) {
  ParspanTimeBins *time_bins = loader->graph->time_bins;
  uint32_t index = PARSPAN_VECTOR_PUSH(time_bins->sensors, 0);
  ParspanSensor *row = &time_bins->sensors.at[index];
  return take(fields, sensor_columns, row) && row->count && row->site < loader->graph->n_sites;
}

static bool load_chunk(Loader *loader, const ParspanChunk *chunk, uint64_t *rows) {
  static bool (*const loaders[256])(Loader *, ParspanCursor) = {
      [PARSPAN_RECORD_GRAPH] = load_heading,       [PARSPAN_RECORD_CONTEXT] = load_context,
      [PARSPAN_RECORD_NODE] = load_node,           [PARSPAN_RECORD_STRAND] = load_strand,
      [PARSPAN_RECORD_EDGE] = load_edge,           [PARSPAN_RECORD_NOTE] = load_note,
      [PARSPAN_RECORD_HOLD] = load_hold,           [PARSPAN_RECORD_HIT] = load_hit,
      [PARSPAN_RECORD_COUNT] = load_count,         [PARSPAN_RECORD_REMNANT] = load_remnant,
      [PARSPAN_RECORD_SITE_FACTS] = load_site,     [PARSPAN_RECORD_REGION_FACTS] = load_region,
      [PARSPAN_RECORD_UNCOUNTED] = load_uncounted, [PARSPAN_RECORD_TIME_BINS] = load_time_bins,
      [PARSPAN_RECORD_LANE] = load_lane,           [PARSPAN_RECORD_CELL] = load_cell,
      [PARSPAN_RECORD_SENSOR] = load_sensor,
  };
  ParspanCursor records = {.at = chunk->records, .end = chunk->records + chunk->header.length};
  ParspanCursor fields;
  for (uint8_t tag; parspan_records_next(&records, &tag, &fields);) {
    if (loaders[tag] && !loaders[tag](loader, fields))
      return false;
    *rows += tag > PARSPAN_RECORD_GRAPH;
  }
  return true;
}

ParspanGraph *parspan_graph_load(const ParspanPart *part, const ParspanSites *sites,
                                 GError **error) {
  g_autoptr(ParspanGraph) graph = parspan_graph_new_for(part, sites);
  Loader loader = {.part = part, .graph = graph};
  graph->time_bins = parspan_time_bins_new(PARSPAN_MOST_CELLS);
  uint64_t rows = 0;
  bool is_whole = true;
  for (guint i = 0; is_whole && i < part->fact_chunks->len; i++)
    is_whole = load_chunk(&loader, &g_array_index(part->fact_chunks, ParspanChunk, i), &rows);
  graph->totals = loader.heading.totals;
  graph->totals.is_folded = true;
  if (is_whole && loader.heading.sites && rows == loader.heading.rows &&
      graph->totals.final_strand < graph->strands.count &&
      graph->totals.top_lock_site < graph->n_sites && parspan_graph_span_is_possible(graph))
    return g_steal_pointer(&graph);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
              "the folded graph in %s is cut off or damaged. " PARSPAN_RECORD_AGAIN, part->path);
  return NULL;
}
