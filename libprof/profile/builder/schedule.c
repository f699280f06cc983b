/* Which thread's events to apply next. Keeping the threads abreast in time keeps few tasks live. */
#include "profile/builder/state.h"

void parspan_schedule_add(ParspanBuilder *builder, Stream *stream) {
  parspan_heap_add(&builder->queue, &stream->turn, (double)stream->event_ns);
}

Stream *parspan_schedule_take(ParspanBuilder *builder) {
  if (builder->queue.count == 0)
    return NULL;
  Stream *earliest = earliest_stream(builder);
  parspan_heap_remove(&builder->queue, &earliest->turn);
  return earliest;
}

/* Keys of different kinds may clash. That only wakes a stream, which tests again. */
void parspan_schedule_sleep(ParspanBuilder *builder, Stream *stream) {
  void *key = as_key(builder->awaited_key);
  stream->next_sleeper = g_hash_table_lookup(builder->sleepers, key);
  g_hash_table_insert(builder->sleepers, key, stream);
}

void parspan_schedule_wake(ParspanBuilder *builder, uint64_t key) {
  void *first = NULL;
  if (g_hash_table_size(builder->sleepers))
    g_hash_table_steal_extended(builder->sleepers, as_key(key), NULL, &first);
  for (Stream *stream = first; stream; stream = stream->next_sleeper)
    parspan_schedule_add(builder, stream);
}

Stream *parspan_schedule_take_sleeper(ParspanBuilder *builder) {
  GHashTableIter lists;
  void *key;
  void *first;
  void *earliest_key = NULL;
  uint64_t earliest_ns = UINT64_MAX;
  g_hash_table_iter_init(&lists, builder->sleepers);
  while (g_hash_table_iter_next(&lists, &key, &first)) {
    for (const Stream *stream = first; stream; stream = stream->next_sleeper) {
      if (stream->event_ns <= earliest_ns) {
        earliest_ns = stream->event_ns;
        earliest_key = key;
      }
    }
  }
  parspan_schedule_wake(builder, GPOINTER_TO_SIZE(earliest_key));
  return parspan_schedule_take(builder);
}
