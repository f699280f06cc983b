/* Locks add no edges. Their held and waiting times are summed by site, and by lock for the bound.
 */
#include "profile/builder/state.h"

#include <string.h>

/* Keeps a search short where a thread takes locks that other threads release. */
#define MAX_HELD 1024U

typedef struct {
  uint64_t held_ns;
  uint64_t longest_ns;
  uint32_t site; /* of the longest hold */
} LockTotal;

void parspan_lock_add_hold(ParspanBuilder *builder, uint64_t address, uint32_t site,
                           uint64_t held_ns) {
  LockTotal *total = g_hash_table_lookup(builder->locks, as_key(address));
  if (!total) {
    total = g_new0(LockTotal, 1);
    g_hash_table_insert(builder->locks, as_key(address), total);
  }
  total->held_ns += held_ns;
  if (held_ns >= total->longest_ns) {
    total->longest_ns = held_ns;
    total->site = site;
  }
  ParspanTotals *totals = &builder->graph->totals;
  if (total->held_ns > totals->top_lock_held_ns) {
    totals->top_lock_held_ns = total->held_ns;
    totals->top_lock_site = total->site;
  }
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

void parspan_on_lock(ParspanBuilder *builder, Stream *stream) {
  uint32_t site = site_operand(builder, stream);
  uint64_t address = stream->event.operands[1];
  builder->graph->facts[site].waits++;
  builder->graph->facts[site].wait_ns += stream->lock_wait_ns;
  HeldLock *again = find_held(stream, address);
  if (again && again->holder == stream->top) {
    again->depth++;
    return;
  }
  if (again || stream->locks.count == MAX_HELD)
    drop(stream, again ? again : stream->locks.at);
  PARSPAN_VECTOR_PUSH(stream->locks, address, site, 1,
                      stream->event.tag == PARSPAN_EVENT_LOCK_SHARED, stream->top,
                      stream->top->busy_ns);
}

/* Only the holder's own time counts: tasks and teams that it starts meanwhile can run in parallel.
 */
void parspan_on_unlock(ParspanBuilder *builder, Stream *stream) {
  HeldLock *lock = find_held(stream, stream->event.operands[0]);
  if (!lock || --lock->depth > 0)
    return;
  const Task *task = stream->top;
  uint64_t held_ns =
      lock->holder == task && task->busy_ns > lock->busy_ns ? task->busy_ns - lock->busy_ns : 0;
  builder->graph->facts[lock->site].held_ns += held_ns;
  if (!lock->shared)
    parspan_lock_add_hold(builder, lock->address, lock->site, held_ns);
  drop(stream, lock);
}
