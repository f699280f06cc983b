/* Threads that sleep until they are told to stop, such as a progress meter or one that listens on a
 * pipe. Their sleep lasts as long as the others' work, and so must not hold up their joiner. */
#include "profile/builder/state.h"

#define SHORTEST_LIFE_NS 5000000
/* It is off its CPU for all but this part of its life, */
#define AWAKE_PART 20
/* and ends within this part of it from the moment when it is joined. */
#define STOPPING_PART 10

static uint64_t life_of(const Stream *stream) {
  return stream->now_ns - stream->birth_ns;
}

void parspan_watchers_note_end(ParspanBuilder *builder, Stream *stream) {
  uint64_t life_ns = life_of(stream);
  if (life_ns >= SHORTEST_LIFE_NS && stream->absent_ns >= life_ns - life_ns / AWAKE_PART &&
      stream->blocked_ns >= life_ns / 2)
    g_hash_table_insert(builder->watchers, as_key(stream->top->thread_id), stream);
}

static bool ends_near(const Stream *sleeper, uint64_t time_ns) {
  return MAX(sleeper->now_ns, time_ns) - MIN(sleeper->now_ns, time_ns) <=
         life_of(sleeper) / STOPPING_PART;
}

/* Threads that all do the same I/O also end as they are joined, but the first kept its joiner. */
void parspan_watchers_join(ParspanBuilder *builder, Stream *stream) {
  void *id = as_key(stream->event.operands[0]);
  Stream *sleeper = NULL;
  g_hash_table_steal_extended(builder->watchers, id, NULL, (void **)&sleeper);
  if (sleeper && (!ends_near(sleeper, stream->top->ready_ns) ||
                  ends_near(sleeper, stream->joined_sleeper_ns))) {
    stream->joined_sleeper_ns = sleeper->now_ns;
    sleeper = NULL;
  }
  if (!sleeper) {
    parspan_on_join_thread(builder, stream);
    return;
  }
  uint32_t last = GPOINTER_TO_UINT(g_hash_table_lookup(builder->ended_threads, id));
  ParspanSiteFacts *facts = &builder->graph->facts[parspan_graph_site_of(builder->graph, last)];
  g_hash_table_remove(builder->ended_threads, id);
  facts->unmodelled = true;
  facts->wait_ns += sleeper->blocked_ns;
  stream->top->state = TASK_RUNNING;
}
