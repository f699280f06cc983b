/* Locks add no edges. Their held and waiting times are summed by site, and by lock for the bound.
 */
#include "profile/builder/state.h"

#include "profile/fields.h"

#include <string.h>

/* Keeps a search short where a thread takes locks that other threads release. */
#define MAX_HELD 1024U

typedef struct {
  uint64_t held_ns;
  uint64_t epoch;
  uint64_t epoch_held_ns;
  uint64_t drawn_epoch; /* 1 + the last in which it stood for several locks */
  uint64_t longest_ns;
  uint32_t site; /* of the longest hold */
  uint32_t number;
} LockTotal;

void parspan_locks_end_epoch(ParspanBuilder *builder) {
  builder->graph->totals.locked_ns += builder->epoch_held_ns;
  builder->epoch_held_ns = 0;
  builder->epoch++;
}

static void add_held(void *address, void *total, void *sum_ns) {
  *(uint64_t *)sum_ns += ((LockTotal *)total)->held_ns;
}

static gboolean is_held_less(void *address, void *total, void *mean_ns) {
  return ((LockTotal *)total)->held_ns <= *(uint64_t *)mean_ns;
}

void parspan_locks_forget(ParspanBuilder *builder) {
  if (g_hash_table_size(builder->locks) <= MOST_REMEMBERED)
    return;
  uint64_t mean_ns = 0;
  g_hash_table_foreach(builder->locks, add_held, &mean_ns);
  mean_ns /= g_hash_table_size(builder->locks);
  g_hash_table_foreach_remove(builder->locks, is_held_less, &mean_ns);
}

static LockTotal *total_of(ParspanBuilder *builder, uint64_t address) {
  LockTotal *total = g_hash_table_lookup(builder->locks, as_key(address));
  if (!total) {
    total = g_new0(LockTotal, 1);
    total->number = builder->graph->n_locks++;
    g_hash_table_insert(builder->locks, as_key(address), total);
  }
  return total;
}

/* A strand keeps only the lock that has been held longest so far in the whole run. */
static void note_hold(ParspanGraph *graph, Stream *stream, const LockTotal *total, uint32_t site,
                      uint64_t held_ns) {
  uint32_t strand = stream->top->strand;
  uint32_t now_ns = graph->strands.at[strand].cost_ns;
  ParspanHold fresh = {.strand = strand,
                       .lock = total->number,
                       .site = site,
                       .held_ns = held_ns,
                       .first_ns = now_ns - (uint32_t)MIN(held_ns, now_ns),
                       .last_ns = now_ns};
  ParspanHold *hold = stream->hold ? &graph->holds.at[stream->hold - 1] : NULL;
  const LockTotal *kept = stream->held_lock;
  if (!hold || hold->strand != strand) {
    stream->hold = 1 + PARSPAN_VECTOR_PUSH(graph->holds, 0);
    graph->holds.at[stream->hold - 1] = fresh;
  } else if (kept == total) {
    hold->held_ns += held_ns;
    hold->last_ns = now_ns;
  } else if (total->held_ns > 2 * kept->held_ns) { /* two that are alike must not take turns */
    *hold = fresh;
  } else {
    return;
  }
  stream->held_lock = total;
}

static const LockTotal *add_hold(ParspanBuilder *builder, uint64_t address, uint32_t site,
                                 uint64_t held_ns, bool is_serial_code) {
  LockTotal *total = total_of(builder, address);
  total->held_ns += held_ns;
  if (!is_serial_code) {
    total->epoch_held_ns = held_ns + (total->epoch == builder->epoch ? total->epoch_held_ns : 0);
    total->epoch = builder->epoch;
    builder->epoch_held_ns = MAX(builder->epoch_held_ns, total->epoch_held_ns);
  }
  if (held_ns >= total->longest_ns) {
    total->longest_ns = held_ns;
    total->site = site;
  }
  ParspanTotals *totals = &builder->graph->totals;
  if (total->held_ns > totals->top_lock_held_ns) {
    totals->top_lock_held_ns = total->held_ns;
    totals->top_lock_site = total->site;
  }
  return total;
}

void parspan_lock_add_task(ParspanBuilder *builder, uint64_t address, uint32_t site,
                           const Task *task) {
  add_hold(builder, address, site, task->busy_ns, false);
}

static HeldLock *find_held(const Stream *stream, uint64_t address) {
  for (uint32_t i = stream->locks.count; i > 0; i--)
    if (stream->locks.at[i - 1].address == address)
      return &stream->locks.at[i - 1];
  return NULL;
}

static void drop(Stream *stream, HeldLock *lock) {
  const HeldLock *end = stream->locks.at + --stream->locks.count;
  memmove(lock, lock + 1, (size_t)(end - lock) * sizeof *lock);
}

/* An OpenMP lock that this thread took and never released was released by another: a signal. */
static bool is_handed_over(const ParspanBuilder *builder, const HeldLock *lock) {
  return builder->sites->at[lock->site].kind == PARSPAN_SITE_LOCK;
}

void parspan_locks_close(ParspanBuilder *builder, Stream *stream) {
  for (uint32_t i = 0; builder->part->exited && i < stream->locks.count; i++)
    builder->graph->facts[stream->locks.at[i].site].unmodelled |=
        is_handed_over(builder, &stream->locks.at[i]);
  parspan_locks_end_epoch(builder);
}

void parspan_on_lock(ParspanBuilder *builder, Stream *stream) {
  uint32_t site = site_operand(builder, stream);
  uint64_t address = stream->event.operands[1];
  builder->graph->facts[site].waits += !builder->graph->is_outside;
  builder->graph->facts[site].wait_ns += stream->lock_wait_ns;
  stream->lock_wait_ns = 0;
  HeldLock *again = find_held(stream, address);
  if (again && is_handed_over(builder, again))
    builder->graph->facts[again->site].unmodelled = true;
  else if (again && again->holder == stream->top) {
    again->depth++;
    return;
  }
  if (again || stream->locks.count == MAX_HELD)
    drop(stream, again ? again : stream->locks.at);
  PARSPAN_VECTOR_PUSH(stream->locks, address, site, 1,
                      stream->event.tag == PARSPAN_EVENT_LOCK_SHARED, stream->top,
                      stream->top->path_ns);
}

typedef struct {
  uint32_t site;
  uint64_t count;
  bool is_mixed;
  uint64_t ticks;
  uint64_t address;
} CountedHolds;

static bool read_counted(const ParspanBuilder *builder, ParspanCursor *fields,
                         CountedHolds *holds) {
  holds->site = parspan_sites_find(builder->sites, parspan_cursor_number(fields));
  uint32_t code = parspan_cursor_small(fields);
  holds->count = code / 2;
  holds->is_mixed = code % 2;
  holds->ticks = parspan_cursor_number(fields);
  holds->address = parspan_cursor_number(fields);
  return !fields->overrun;
}

uint64_t parspan_locks_number_counted(const ParspanBuilder *builder, const Stream *stream) {
  ParspanCursor fields = stream->event.holds;
  uint64_t count = 0;
  for (CountedHolds holds; read_counted(builder, &fields, &holds);)
    count += holds.count;
  return count;
}

/* The one lock that stands for several was drawn at random, so on average each gets its due. Among
 * very many, any that is drawn would seem the busiest, so the first time in a stretch is let go. */
static bool stands_for(ParspanBuilder *builder, const CountedHolds *holds) {
  if (!holds->is_mixed)
    return true;
  LockTotal *total = total_of(builder, holds->address);
  bool was_drawn = total->drawn_epoch == builder->epoch + 1;
  total->drawn_epoch = builder->epoch + 1;
  return was_drawn;
}

/* Time with no count is that of an earlier hold, which has turned out to be long. */
void parspan_locks_take_counted(ParspanBuilder *builder, Stream *stream, uint64_t busy_ns) {
  const ParspanPart *part = builder->part;
  const Task *task = stream->top;
  ParspanCursor fields = stream->event.holds;
  for (CountedHolds holds; !builder->graph->is_outside && read_counted(builder, &fields, &holds);) {
    uint64_t held_ns = MIN(parspan_part_ticks_to_ns(part, part->birth_ticks + holds.ticks),
                           holds.count ? busy_ns : task->path_ns);
    builder->graph->facts[holds.site].waits += holds.count;
    builder->graph->facts[holds.site].held_ns += held_ns;
    if (holds.address && held_ns && stands_for(builder, &holds))
      note_hold(builder->graph, stream,
                add_hold(builder, holds.address, holds.site, held_ns, task->is_main), holds.site,
                held_ns);
  }
}

/* A hold is the holder's own time and the span of the tasks that it waits for meanwhile. A team
 * that it starts is left out, since that one's time follows its size. */
void parspan_on_unlock(ParspanBuilder *builder, Stream *stream) {
  HeldLock *lock = find_held(stream, stream->event.operands[0]);
  if (!lock || --lock->depth > 0)
    return;
  const Task *task = stream->top;
  uint64_t held_ns =
      lock->holder == task && task->path_ns > lock->path_ns ? task->path_ns - lock->path_ns : 0;
  builder->graph->facts[lock->site].held_ns += held_ns;
  if (!lock->shared && held_ns)
    note_hold(builder->graph, stream,
              add_hold(builder, lock->address, lock->site, held_ns, task->is_main), lock->site,
              held_ns);
  drop(stream, lock);
}
