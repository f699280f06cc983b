/* Loops that a partitioner divides by the number of threads. A task of one calls the body on
 * pieces of its range. On more cores those would have gone to other tasks, so each starts from
 * where its task stopped splitting, and stands for its share of the task's grains.
 *
 * Whether a piece's grains may count as equal shows only beside the pieces around it, so the
 * strands get their parts once the loop has ended. Until then they are whole. */
#include "profile/builder/state.h"

#include <math.h>

/* What an adaptive partitioner makes for each thread, if nothing is stolen. */
#define PIECES_PER_THREAD 64
/* The estimate goes no finer than the partitioner would on this many. */
#define MODELLED_THREADS 64
#define MOST_PARTS (PIECES_PER_THREAD * MODELLED_THREADS)
#define MOST_HALVINGS 64
/* Bodies are split and joined at about this many levels of the tree for those threads. */
#define JOIN_LEVELS 8
/* Finding a thread for a part takes several microseconds. */
#define SHORTEST_PART_NS 10000.0

/* A piece stands out if its grains took this many times as long as those around it, and it is
 * this many times as long as a piece of an even loop. */
#define NEIGHBOURS 2U
#define TIMES_NEIGHBOURS 2
#define TIMES_EVEN 1.5
/* Calls are logged together only while they are short, so several that took this long differed. */
#define MIXED_NS 150000
/* Such pieces limit a site if they are longer than an interrupt, and hold this share of it. */
#define NOTABLE_PIECE_NS 1e6
#define NOTABLE_SHARE (2.0 / MODELLED_THREADS)
/* A static partitioner's share is heavy above this many times the mean. */
#define HEAVY_SHARE 1.1

/* What one task ran itself. */
typedef struct {
  uint64_t size; /* 0 until it has ended, or if it is not known */
  uint32_t next; /* the leaf that follows it in the range; 0 after the last */
  uint32_t position;
  int halvings;    /* of the size of its calls, since the first */
  bool has_called; /* since it last gave a part away */
  double calls;
  double weight;
  double grains;
  double even_ns; /* in its pieces that can be divided */
} Leaf;

/* One or more calls of the body: the strands after `start`, up to `last`. */
typedef struct {
  uint32_t start;
  uint32_t last;
  uint32_t leaf;
  uint32_t position; /* of its leaf */
  double calls;
  double weight; /* its size, where its task's first call has 1 */
  double ns;
  bool has_waited;
  bool stands_out;
} Piece;

typedef struct {
  Gate *group;
  ParspanRangeKind kind;
  uint32_t site;
  uint32_t threads;
  uint32_t first_note; /* no earlier one is on its strands */
  uint64_t grain;      /* in elements, where sizes are in bytes */
  uint64_t unit;       /* divides all those sizes, so an element is no larger */
  PARSPAN_VECTOR(Leaf) leaves;
  PARSPAN_VECTOR(Piece) pieces;
  double work_ns; /* in those */
  double longest_ns;
  double grains;
  uint32_t longest_join; /* its strand */
  double longest_join_ns;
  double joins_ns;
} Loop;

typedef struct {
  double work_ns;
  double whole_ns; /* the longest piece of each instance that stood out */
} Totals;

struct Ranges {
  ParspanMap loops;  /* by their group's address */
  GArray *totals;    /* by site */
  GHashTable *notes; /* of the loop that is being settled, counting from 1, by strand */
};

static Loop *loop_of(const ParspanBuilder *builder, const Gate *group) {
  return builder->ranges ? parspan_map_get(&builder->ranges->loops, (uintptr_t)group) : NULL;
}

static RangeTask *range_of(const Task *task) {
  return task->extras && task->extras->range.start ? &task->extras->range : NULL;
}

static void set_start(ParspanBuilder *builder, Task *task, uint32_t strand) {
  RangeTask *range = &task->extras->range;
  parspan_gate_clear(builder, range->start);
  parspan_gate_add(builder, range->start, strand);
  range->busy_ns = task->busy_ns;
}

static uint32_t start_of(const ParspanBuilder *builder, const RangeTask *range) {
  return builder->cells.at[range->start->first_cell].strand;
}

static void add_task(ParspanBuilder *builder, Loop *loop, Task *task, uint32_t next) {
  parspan_task_extras(task)->range = (RangeTask){
      .start = parspan_gate_new(builder), .leaf = PARSPAN_VECTOR_PUSH(loop->leaves, .next = next)};
  set_start(builder, task, task->strand);
}

static Loop *add_loop(ParspanBuilder *builder, Task *root) {
  if (!builder->ranges) {
    builder->ranges = g_new0(struct Ranges, 1);
    builder->ranges->totals = g_array_new(FALSE, TRUE, sizeof(Totals));
    builder->ranges->notes = g_hash_table_new(NULL, NULL);
  }
  Loop *loop = g_new(Loop, 1);
  *loop = (Loop){.group = parspan_gate_ref(root->home),
                 .site = builder->graph->nodes.at[root->node].site,
                 .first_note = builder->graph->notes.count};
  parspan_map_put(&builder->ranges->loops, (uintptr_t)loop->group, loop);
  add_task(builder, loop, root, 0);
  return loop;
}

void parspan_on_range(ParspanBuilder *builder, Stream *stream) {
  Task *root = parspan_task_find_unbegun(builder, stream->last_id);
  if (!root)
    return;
  ParspanSiteFacts *facts = facts_of_node(builder, root->node);
  uint64_t kind = stream->event.operands[0] % PARSPAN_RANGE_KINDS;
  uint32_t threads = (uint32_t)(stream->event.operands[0] / PARSPAN_RANGE_KINDS);
  uint64_t iterations = kind == PARSPAN_RANGE_BYTES ? 0 : stream->event.operands[1];
  facts->iterations += builder->graph->is_outside ? 0 : iterations;
  facts->is_uncounted |= !builder->graph->is_outside && !iterations;
  if (!threads)
    return;
  facts->marks |= 1U << PARSPAN_MARK_PARTITIONED;
  facts->largest_team = MAX(facts->largest_team, threads);
  if (kind == PARSPAN_RANGE_MEASURED || kind > PARSPAN_RANGE_SORT || root->started || !root->home ||
      loop_of(builder, root->home)) {
    facts->as_scheduled = true;
    return;
  }
  facts->estimated = true;
  Loop *loop = add_loop(builder, root);
  loop->kind = (ParspanRangeKind)kind;
  loop->threads = threads;
  loop->grain = MAX(stream->event.operands[1], 1);
}

/* A task's loop, if it has yet to finish its range. */
static Loop *open_loop(const ParspanBuilder *builder, const Task *task) {
  const RangeTask *range = range_of(task);
  Loop *loop = range && !range->has_ended ? loop_of(builder, task->home) : NULL;
  return loop && range->leaf < loop->leaves.count ? loop : NULL;
}

/* A task always gives away the end of what it has left. Until it has called the body, all that it
 * does is to split, and all the rest follows that. Later it gives a part to a thief, and makes its
 * own calls half as large. */
void parspan_range_note_split(ParspanBuilder *builder, Task *parent, Task *child) {
  Loop *loop = open_loop(builder, parent);
  if (!loop)
    return;
  const RangeTask *range = &parent->extras->range;
  if (!range->pieces)
    set_start(builder, parent, child->strand);
  add_task(builder, loop, child, loop->leaves.at[range->leaf].next);
  Leaf *leaf = &loop->leaves.at[range->leaf];
  leaf->next = child->extras->range.leaf;
  leaf->halvings += leaf->has_called && leaf->halvings < MOST_HALVINGS;
  leaf->has_called = false;
}

static void add_piece(ParspanBuilder *builder, Stream *stream, Loop *loop) {
  Task *task = stream->top;
  RangeTask *range = &task->extras->range;
  Leaf *leaf = &loop->leaves.at[range->leaf];
  double calls = (double)MAX(stream->event.operands[0], 1);
  double weight = ldexp(calls, -leaf->halvings);
  PARSPAN_VECTOR_PUSH(loop->pieces, .start = start_of(builder, range), .last = task->strand,
                      .leaf = range->leaf, .calls = calls, .weight = weight,
                      .ns = (double)(task->busy_ns - range->busy_ns),
                      .has_waited = task->extras->has_joined);
  leaf->calls += calls;
  leaf->weight += weight;
  leaf->has_called = true;
  range->busy_ns = task->busy_ns;
  task->extras->has_joined = false;
}

/* A sort's later pieces need the splitting that was done in its first, so they stay in order. */
void parspan_on_range_calls(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  Loop *loop = open_loop(builder, task);
  if (!loop)
    return;
  RangeTask *range = &task->extras->range;
  add_piece(builder, stream, loop);
  if (loop->kind == PARSPAN_RANGE_SORT) {
    set_start(builder, task, task->strand);
  } else {
    range->pieces = range->pieces ? range->pieces : parspan_gate_new(builder);
    parspan_gate_add(builder, range->pieces, task->strand);
  }
  parspan_task_continue(builder, task, start_of(builder, range));
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
  while (b) {
    uint64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

static void join_pieces(ParspanBuilder *builder, Task *task) {
  RangeTask *range = &task->extras->range;
  parspan_task_continue(builder, task, task->strand);
  parspan_gate_join(builder, range->pieces);
  range->has_ended = true;
}

void parspan_on_end_range(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  Loop *loop = open_loop(builder, task);
  if (!loop)
    return;
  uint64_t size = stream->event.operands[1];
  add_piece(builder, stream, loop);
  loop->leaves.at[task->extras->range.leaf].size = size;
  loop->unit = common_divisor(loop->unit, size);
  builder->graph->facts[loop->site].as_scheduled |= !size;
  join_pieces(builder, task);
}

void parspan_range_note_join(ParspanBuilder *builder, Task *task) {
  RangeTask *range = range_of(task);
  Loop *loop = range && range->has_ended ? loop_of(builder, task->home) : NULL;
  if (!loop)
    return;
  double ns = (double)(task->busy_ns - range->busy_ns);
  range->busy_ns = task->busy_ns;
  if (!task->extras->has_joined || ns < SHORTEST_PART_NS)
    return;
  loop->joins_ns += ns;
  if (ns > loop->longest_join_ns) {
    loop->longest_join_ns = ns;
    loop->longest_join = task->strand;
  }
}

/* One that was cancelled, or that threw, ran some unknown part of its range. */
void parspan_range_end_task(ParspanBuilder *builder, Task *task) {
  RangeTask *range = range_of(task);
  if (!range)
    return;
  parspan_range_note_join(builder, task);
  if (!range->has_ended) {
    facts_of_node(builder, task->node)->as_scheduled = true;
    join_pieces(builder, task);
  }
  parspan_gate_unref(builder, g_steal_pointer(&range->start));
  parspan_gate_unref(builder, g_steal_pointer(&range->pieces));
}

static void count_grains(Loop *loop) {
  loop->work_ns = loop->longest_ns = loop->grains = 0;
  for (uint32_t i = 0; i < loop->leaves.count; i++) {
    Leaf *leaf = &loop->leaves.at[i];
    leaf->even_ns = 0;
    leaf->grains = (double)leaf->size;
    if (loop->kind == PARSPAN_RANGE_BYTES && leaf->size)
      leaf->grains = ceil(leaf->grains / (double)loop->unit / (double)loop->grain);
    leaf->grains = MAX(leaf->grains, leaf->calls);
    loop->grains += leaf->grains;
  }
  for (uint32_t i = 0; i < loop->pieces.count; i++) {
    loop->work_ns += loop->pieces.at[i].ns;
    loop->longest_ns = MAX(loop->longest_ns, loop->pieces.at[i].ns);
  }
}

/* Each of the task's calls had at least one. */
static double grains_in(const Loop *loop, const Piece *piece) {
  const Leaf *leaf = &loop->leaves.at[piece->leaf];
  return piece->calls + (leaf->grains - leaf->calls) * piece->weight / leaf->weight;
}

static double grain_ns(const Loop *loop, const Piece *piece) {
  return piece->ns / grains_in(loop, piece);
}

/* The sizes of calls are known only roughly, so their times count as well. */
static bool is_about_as_heavy(const Loop *loop, const Piece *other, const Piece *piece) {
  if (other->calls > 1 && other->ns > MIXED_NS)
    return false;
  return TIMES_NEIGHBOURS * grain_ns(loop, other) >= grain_ns(loop, piece) ||
         TIMES_NEIGHBOURS * other->ns >= piece->ns;
}

/* A heavy piece with two like it is in a heavy stretch. Any other may owe its time to one
 * iteration. */
static bool stands_out(const Loop *loop, uint32_t index) {
  const Piece *piece = &loop->pieces.at[index];
  if (piece->ns <= TIMES_EVEN * loop->work_ns / PIECES_PER_THREAD / loop->threads)
    return false;
  uint32_t alike = 0;
  for (uint32_t i = index - MIN(index, NEIGHBOURS);
       i <= index + NEIGHBOURS && i < loop->pieces.count; i++)
    alike += i != index && is_about_as_heavy(loop, &loop->pieces.at[i], piece);
  return alike < NEIGHBOURS;
}

static int by_position(const void *a, const void *b) {
  const Piece *first = a;
  const Piece *second = b;
  uint64_t low = (uint64_t)first->position << 32 | first->last;
  uint64_t high = (uint64_t)second->position << 32 | second->last;
  return (low > high) - (low < high);
}

static void sort_pieces(Loop *loop) {
  for (uint32_t i = 0, leaf = 0; i < loop->leaves.count; i++, leaf = loop->leaves.at[leaf].next)
    loop->leaves.at[leaf].position = i;
  for (uint32_t i = 0; i < loop->pieces.count; i++)
    loop->pieces.at[i].position = loop->leaves.at[loop->pieces.at[i].leaf].position;
  qsort(loop->pieces.at, loop->pieces.count, sizeof(Piece), by_position);
}

static Totals *totals_of(const ParspanBuilder *builder, const Loop *loop) {
  GArray *totals = builder->ranges->totals;
  if (totals->len <= loop->site)
    g_array_set_size(totals, loop->site + 1);
  return &g_array_index(totals, Totals, loop->site);
}

static void find_uneven(const ParspanBuilder *builder, Loop *loop) {
  double whole_ns = 0;
  sort_pieces(loop);
  for (uint32_t i = 0; i < loop->pieces.count; i++) {
    Piece *piece = &loop->pieces.at[i];
    piece->stands_out = stands_out(loop, i);
    if (!piece->stands_out)
      loop->leaves.at[piece->leaf].even_ns += piece->ns;
    else if (grains_in(loop, piece) > 1 && piece->ns >= NOTABLE_PIECE_NS)
      whole_ns = MAX(whole_ns, piece->ns);
  }
  totals_of(builder, loop)->work_ns += loop->work_ns;
  totals_of(builder, loop)->whole_ns += whole_ns;
}

static void record_skew(ParspanSiteFacts *facts, const Loop *loop) {
  double slowest_ns = 0;
  for (uint32_t i = 0; i < loop->pieces.count; i++)
    slowest_ns = MAX(slowest_ns, grain_ns(loop, &loop->pieces.at[i]));
  facts->slowest_part_ns += slowest_ns;
  facts->mean_part_ns += loop->work_ns / loop->grains;
}

/* No thread takes over any of a static partitioner's heavy share. If the cost rises steadily, the
 * heaviest end of the share is twice as far above the mean as the whole of it is. */
static double static_parts(const Loop *loop, const Piece *piece) {
  double times_mean = grain_ns(loop, piece) * loop->grains / MAX(loop->work_ns, 1);
  double shares = (double)MODELLED_THREADS / loop->threads;
  return times_mean < HEAVY_SHARE
             ? grains_in(loop, piece)
             : MIN(grains_in(loop, piece), shares * times_mean / (2 * times_mean - 1));
}

static double equal_parts(const Loop *loop, const Piece *piece) {
  const Leaf *leaf = &loop->leaves.at[piece->leaf];
  if (!leaf->size || piece->stands_out)
    return 1;
  if (loop->kind == PARSPAN_RANGE_SORT)
    return (double)leaf->size;
  if (loop->kind == PARSPAN_RANGE_STATIC)
    return static_parts(loop, piece);
  /* Where some calls had one grain more than the others, their times tell which. */
  return MIN(leaf->grains * piece->ns / MAX(leaf->even_ns, 1), ceil(grains_in(loop, piece)));
}

/* Strands that blocked have a note already. */
static void index_notes(const ParspanBuilder *builder, const Loop *loop) {
  g_hash_table_remove_all(builder->ranges->notes);
  for (uint32_t i = loop->first_note; i < builder->graph->notes.count; i++) {
    const ParspanNote *note = &builder->graph->notes.at[i];
    if (parspan_graph_site_of(builder->graph, note->strand) == loop->site)
      g_hash_table_insert(builder->ranges->notes, as_key(note->strand), as_key(i + 1));
  }
}

static void divide(const ParspanBuilder *builder, const Piece *piece, uint64_t parts) {
  ParspanGraph *graph = builder->graph;
  uint32_t node = graph->strands.at[piece->last].node;
  for (uint32_t strand = piece->last;
       strand > piece->start && graph->strands.at[strand].node == node;
       strand = graph->strands.at[strand].previous) {
    uint32_t note = GPOINTER_TO_UINT(g_hash_table_lookup(builder->ranges->notes, as_key(strand)));
    if (note)
      graph->notes.at[note - 1].parts = (double)parts;
    else
      PARSPAN_VECTOR_PUSH(graph->notes, strand, parts);
  }
}

static bool has_only_plain_shares(const Loop *loop) {
  for (uint32_t i = 0; i < loop->pieces.count; i++)
    if (loop->pieces.at[i].has_waited || !loop->leaves.at[loop->pieces.at[i].leaf].size)
      return false;
  return loop->pieces.count == loop->leaves.count;
}

/* The tasks lie inside each other, and shares must be siblings, so each gets a node of its own. */
static void bind_share(ParspanGraph *graph, const Loop *loop, const Piece *piece) {
  uint32_t task = graph->strands.at[piece->last].node;
  uint32_t root = task;
  while (graph->nodes.at[root].kind == PARSPAN_NODE_PART)
    root = graph->nodes.at[root].parent;
  uint32_t share = parspan_graph_add_node(graph, root, loop->site, PARSPAN_NODE_PART);
  graph->nodes.at[share].is_outside = graph->nodes.at[task].is_outside;
  for (ParspanStrand *strand = &graph->strands.at[piece->last];
       strand > &graph->strands.at[piece->start] && strand->node == task;
       strand = &graph->strands.at[strand->previous])
    strand->node = share;
  double most = MAX(loop->work_ns / loop->pieces.count / SHORTEST_PART_NS, 1);
  PARSPAN_VECTOR_PUSH(graph->bindings, share, piece->position,
                      (uint64_t)MIN(grains_in(loop, piece), most));
}

static void bind_shares(ParspanGraph *graph, Loop *loop) {
  if (!has_only_plain_shares(loop))
    return;
  sort_pieces(loop);
  for (uint32_t i = 0; i < loop->pieces.count; i++)
    bind_share(graph, loop, &loop->pieces.at[i]);
}

static void settle(const ParspanBuilder *builder, Loop *loop) {
  ParspanSiteFacts *facts = &builder->graph->facts[loop->site];
  if (!loop->pieces.count)
    return;
  count_grains(loop);
  if (loop->kind == PARSPAN_RANGE_STATIC)
    record_skew(facts, loop);
  else if (loop->kind != PARSPAN_RANGE_SORT)
    find_uneven(builder, loop);
  index_notes(builder, loop);
  double shortest_ns = MAX(SHORTEST_PART_NS, loop->work_ns / MOST_PARTS);
  for (uint32_t i = 0; i < loop->pieces.count; i++) {
    const Piece *piece = &loop->pieces.at[i];
    uint64_t parts = (uint64_t)round(MIN(equal_parts(loop, piece), piece->ns / shortest_ns));
    if (piece->has_waited)
      facts->as_scheduled |= grains_in(loop, piece) > 1;
    else if (parts > 1)
      divide(builder, piece, parts);
  }
  if (loop->kind == PARSPAN_RANGE_STATIC)
    bind_shares(builder->graph, loop);
  loop->pieces.count = 0;
}

/* On many cores a reduction joins at each level of its tree, and here it did so only where work
 * was stolen. The levels that are missing add to the span, though never beyond the work. */
static uint32_t add_joins(const ParspanBuilder *builder, const Loop *loop, uint32_t end) {
  if (!loop->longest_join || !end)
    return end;
  ParspanGraph *graph = builder->graph;
  double levels = MIN(ceil(log2(MAX(loop->grains, 1))), JOIN_LEVELS) -
                  ceil(log2(1 + round(loop->joins_ns / loop->longest_join_ns)));
  double ns = MIN(levels * loop->longest_join_ns, loop->work_ns - loop->longest_ns);
  if (ns < 1)
    return end;
  end = parspan_graph_add_strand(graph, end, graph->strands.at[loop->longest_join].node);
  PARSPAN_VECTOR_PUSH(graph->notes, end, 1, 0, (uint64_t)ns, loop->longest_join);
  return end;
}

static void free_loop(ParspanBuilder *builder, Loop *loop) {
  parspan_gate_unref(builder, loop->group);
  g_free(loop->leaves.at);
  g_free(loop->pieces.at);
  g_free(loop);
}

uint32_t parspan_range_end_loop(ParspanBuilder *builder, const Gate *group, uint32_t end) {
  Loop *loop = parspan_map_take(&builder->ranges->loops, (uintptr_t)group);
  if (!loop)
    return end;
  settle(builder, loop);
  end = add_joins(builder, loop, end);
  free_loop(builder, loop);
  return end;
}

void parspan_ranges_settle(ParspanBuilder *builder) {
  for (size_t i = 0; builder->ranges && i < builder->ranges->loops.n_slots; i++) {
    Loop *loop = builder->ranges->loops.slots[i].value;
    if (!loop)
      continue;
    settle(builder, loop);
    loop->first_note = loop->longest_join = 0;
    loop->longest_join_ns = 0;
  }
}

void parspan_ranges_close(ParspanBuilder *builder) {
  struct Ranges *ranges = builder->ranges;
  if (!ranges)
    return;
  parspan_ranges_settle(builder);
  for (size_t i = 0; i < ranges->loops.n_slots; i++)
    if (ranges->loops.slots[i].value)
      free_loop(builder, ranges->loops.slots[i].value);
  for (guint site = 0; site < ranges->totals->len; site++) {
    const Totals *totals = &g_array_index(ranges->totals, Totals, site);
    builder->graph->facts[site].as_scheduled |= totals->whole_ns > NOTABLE_SHARE * totals->work_ns;
  }
  g_free(ranges->loops.slots);
  g_array_unref(ranges->totals);
  g_hash_table_unref(ranges->notes);
  g_clear_pointer(&builder->ranges, g_free);
}
