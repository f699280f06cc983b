/* Takes in the threads' chunks, gives the threads their turns, and closes what they leave open. */
#include "profile/builder/state.h"

#include "profile/error.h"

#include <sys/mman.h>
#include <unistd.h>

#define EVENTS_BETWEEN_REPORTS (1 << 20)
/* No event is under two bytes, and none adds more than one of anything for each of its bytes. */
#define MAX_EVENT_BYTES (UINT64_C(3) << 30)

static GHashTable *table_new(GDestroyNotify free_value) {
  return g_hash_table_new_full(parspan_pair_hash, NULL, NULL, free_value);
}

static void stream_free(void *data) {
  Stream *stream = data;
  g_queue_clear(&stream->chunks);
  g_free(stream->accesses.at);
  g_free(stream->locks.at);
  g_array_unref(stream->samples);
  parspan_scout_clear(&stream->scout);
  parspan_leg_plan_clear(&stream->plan);
  g_free(stream);
}

ParspanBuilder *parspan_builder_new(const ParspanPart *part, const ParspanSites *sites,
                                    ParspanPhase phase, GDestroyNotify release_chunk) {
  phase.until_ns = phase.until_ns ? phase.until_ns : UINT64_MAX;
  if (part->duration_ns)
    phase.until_ns = MIN(phase.until_ns, part->duration_ns);
  ParspanBuilder *builder = g_new(ParspanBuilder, 1);
  *builder = (ParspanBuilder){
      .part = part,
      .sites = sites,
      .phase = phase,
      .has_phase = phase.since_ns || phase.until_ns < UINT64_MAX || phase.region,
      .graph = parspan_graph_new_for(part, sites),
      .release_chunk = release_chunk,
      .all_gates = g_ptr_array_new_with_free_func(g_free),
      .all_tasks = g_ptr_array_new_with_free_func(g_free),
      .streams = table_new(stream_free),
      .sleepers = table_new(NULL),
      .unbegun = table_new(NULL),
      .detached = table_new(NULL),
      .fulfilled = table_new(NULL),
      .ended_threads = table_new(NULL),
      .watchers = table_new(NULL),
      .teams = table_new(NULL),
      .signals = table_new(NULL),
      .locks = table_new(g_free),
      .contexts = table_new(NULL),
      .candidates = table_new(g_free),
      .shapes = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)g_array_unref, NULL),
      .horizon_ns = UINT64_MAX};
  if (part->samples && part->samples->shows_teams)
    builder->leg_pools = parspan_leg_pools_new(part, &builder->sites);
  builder->is_plain = !builder->has_phase && !phase.is_timed && part->clock != PARSPAN_CLOCK_CYCLES;
  builder->graph->time_bins = phase.is_watched ? parspan_time_bins_new(PARSPAN_MOST_CELLS) : NULL;
  PARSPAN_VECTOR_PUSH(builder->cells, 0);
  return builder;
}

void parspan_builder_add_chunk(ParspanBuilder *builder, const ParspanChunk *chunk) {
  Stream *stream = g_hash_table_lookup(builder->streams, as_key(chunk->header.stream));
  if (!stream) {
    stream = g_new0(Stream, 1);
    stream->number = chunk->header.stream;
    stream->now_ns = parspan_part_ticks_to_ns(builder->part, chunk->header.base_ticks);
    stream->birth_ns = stream->asked_ns = stream->now_ns;
    stream->cut_ns = UINT64_MAX;
    parspan_hits_start(builder, stream);
    g_hash_table_insert(builder->streams, as_key(chunk->header.stream), stream);
  }
  if (builder->leg_pools)
    parspan_slices_read_ahead(builder, stream, chunk);
  builder->bytes_added += chunk->header.length;
  g_queue_push_tail(&stream->chunks, (void *)chunk);
  if (stream->has_event)
    return;
  parspan_stream_read(builder, stream);
  if (stream->has_event)
    parspan_schedule_add(builder, stream);
}

static bool has_due_event(const ParspanBuilder *builder) {
  return builder->queue.count > 0 && earliest_stream(builder)->event_ns <= builder->horizon_ns;
}

bool parspan_builder_advance(ParspanBuilder *builder, uint64_t budget) {
  while (budget > 0 && has_due_event(builder)) {
    uint64_t applied =
        parspan_stream_take_turn(builder, parspan_schedule_take(builder), budget, false);
    budget -= MIN(applied, budget);
  }
  return has_due_event(builder);
}

void parspan_builder_set_horizon(ParspanBuilder *builder, uint64_t horizon_ns) {
  builder->horizon_ns = horizon_ns;
}

static void flush_ended_stream(void *number, void *stream, void *builder) {
  if (!((Stream *)stream)->has_event)
    parspan_stream_flush(builder, stream);
}

bool parspan_builder_overrule(ParspanBuilder *builder) {
  g_hash_table_foreach(builder->streams, flush_ended_stream, builder);
  if (builder->queue.count > 0 || parspan_hand_overs_give_up(builder))
    return true;
  Stream *stream = parspan_schedule_take_sleeper(builder);
  if (!stream)
    return false;
  builder->graph->totals.missing_events++;
  parspan_stream_take_turn(builder, stream, 1, true);
  return true;
}

static void charge_tail(ParspanBuilder *builder, Stream *stream, Interval tail) {
  if (!stream->top || stream->top->state != TASK_RUNNING || stream->wants_lock)
    return;
  stream->now_ns = stream->top->ready_ns = tail.end_ns;
  if (builder->has_phase)
    parspan_phase_clip(builder, stream, &tail);
  parspan_counts_miss(builder, &tail);
  stream->event = (ParspanEvent){.tag = PARSPAN_EVENT_TICK};
  stream->event_ns = stream->now_ns;
  parspan_slices_charge(builder, stream, tail, tail.wall_ns);
}

static void add_tail(ParspanBuilder *builder, const ParspanTail *tail) {
  Stream *stream = g_hash_table_lookup(builder->streams, as_key(tail->stream));
  if (!stream || stream->asked_ticks != tail->asked_ticks)
    return;
  uint64_t seen_ns = stream->now_ns - stream->asked_ns;
  uint64_t exit_ns = parspan_part_ticks_to_ns(builder->part, builder->part->exit_ticks);
  uint64_t end_ns = MAX(stream->now_ns, exit_ns);
  if (tail->cpu_ns > seen_ns)
    charge_tail(builder, stream,
                (Interval){.wall_ns = end_ns - stream->now_ns,
                           .cost_ns = tail->cpu_ns - seen_ns,
                           .end_ns = end_ns});
}

static void add_sampled_tail(void *number, void *stream, void *builder) {
  charge_tail(builder, stream, parspan_hits_tail(stream));
}

/* A process that has not exited gave no tails. If none of its events is lost, its samples do. */
static void add_tails(ParspanBuilder *builder) {
  const ParspanPart *part = builder->part;
  for (guint i = 0; i < part->tails->len; i++)
    add_tail(builder, &g_array_index(part->tails, ParspanTail, i));
  if (!part->exited && !part->damaged && !part->stop_errno && !builder->graph->totals.damaged)
    g_hash_table_foreach(builder->streams, add_sampled_tail, builder);
}

static void close_stream(void *number, void *value, void *data) {
  ParspanBuilder *builder = data;
  Stream *stream = value;
  ParspanTotals *totals = &builder->graph->totals;
  parspan_locks_close(builder, stream);
  parspan_hand_overs_settle(builder, stream);
  totals->unknown_events += stream->decoder.unknown_records;
  totals->run_ns = MAX(totals->run_ns, stream->now_ns);
  while (stream->top) {
    Task *task = parspan_stream_pop(stream);
    parspan_task_end_parts(builder, task);
    if (task->is_main && task->state == TASK_RUNNING)
      totals->final_strand = task->strand;
    totals->unfinished_tasks +=
        task->siblings || task->home || (task->extras && task->extras->forked);
    parspan_task_free(builder, task);
  }
}

/* Runtimes end and start threads as their teams change. One with a tail lived until the exit. */
static uint32_t count_most_threads(const ParspanBuilder *builder) {
  const ParspanPart *part = builder->part;
  g_autoptr(GHashTable) survivors = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < part->tails->len; i++)
    g_hash_table_add(survivors, as_key(g_array_index(part->tails, ParspanTail, i).stream));
  g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(uint64_t)); /* odd for an end */
  GHashTableIter streams;
  g_hash_table_iter_init(&streams, builder->streams);
  for (Stream *stream; g_hash_table_iter_next(&streams, NULL, (void **)&stream);) {
    bool has_ended = part->exited && !g_hash_table_contains(survivors, as_key(stream->number));
    uint64_t life[] = {2 * stream->birth_ns, 2 * stream->now_ns + 1};
    g_array_append_vals(changes, life, 1 + has_ended);
  }
  g_array_sort(changes, parspan_ascending_u64);
  uint32_t most = 0;
  for (guint i = 0, alive = 0; i < changes->len; i++) {
    alive += g_array_index(changes, uint64_t, i) % 2 ? -1U : 1;
    most = MAX(most, alive);
  }
  return MAX(most, MIN(builder->graph->totals.largest_team, g_hash_table_size(builder->streams)));
}

static void drop_task(void *id, void *task, void *data) {
  ParspanBuilder *builder = data;
  builder->graph->totals.unfinished_tasks += !((Task *)task)->is_thread;
  parspan_task_free(builder, task);
}

static void drop_team(void *id, void *team, void *builder) {
  parspan_team_unref(builder, team);
}

static void builder_free(ParspanBuilder *builder) {
  GHashTable *tables[] = {builder->streams,  builder->sleepers,      builder->unbegun,
                          builder->detached, builder->fulfilled,     builder->teams,
                          builder->locks,    builder->ended_threads, builder->signals,
                          builder->contexts, builder->candidates,    builder->shapes,
                          builder->watchers};
  for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
    g_hash_table_unref(tables[i]);
  g_clear_pointer(&builder->leg_pools, parspan_leg_pools_free);
  g_ptr_array_unref(builder->all_gates);
  g_ptr_array_unref(builder->all_tasks);
  parspan_hand_overs_free(builder);
  g_free(builder->groups.slots);
  g_free(builder->queue.at);
  g_free(builder->cells.at);
  g_free(builder->stretches.at);
  g_free(builder);
}

static void measure_elapsed(ParspanBuilder *builder) {
  const ParspanPart *part = builder->part;
  ParspanTotals *totals = &builder->graph->totals;
  if (part->duration_ns)
    totals->run_ns = part->duration_ns;
  else if (part->exited)
    totals->run_ns = parspan_part_ticks_to_ns(part, part->exit_ticks);
  totals->elapsed_ns = parspan_phase_elapsed_ns(builder, totals->run_ns);
}

ParspanGraph *parspan_builder_finish(ParspanBuilder *builder) {
  ParspanGraph *graph = builder->graph;
  builder->horizon_ns = UINT64_MAX;
  do
    parspan_builder_advance(builder, UINT64_MAX);
  while (parspan_builder_overrule(builder));
  add_tails(builder);
  graph->totals.threads = count_most_threads(builder);
  parspan_groups_close(builder);
  g_hash_table_foreach(builder->streams, close_stream, builder);
  parspan_tasks_file_recent(builder);
  g_hash_table_foreach(builder->unbegun, drop_task, builder);
  g_hash_table_foreach(builder->detached, drop_task, builder);
  g_hash_table_foreach(builder->teams, drop_team, builder);
  measure_elapsed(builder);
  builder_free(builder);
  parspan_graph_sort(graph);
  parspan_graph_merge_counts(graph);
  return graph;
}

/* The pages of a mapped part come back from its file if they are needed again. */
static void drop_pages(void *data) {
  const ParspanChunk *chunk = data;
  size_t page = (size_t)getpagesize();
  if (chunk->offset % page == 0)
    madvise((uint8_t *)chunk->records - sizeof chunk->header, chunk->header.length / page * page,
            MADV_DONTNEED);
}

ParspanGraph *parspan_graph_build(const ParspanPart *part, const ParspanSites *sites,
                                  ParspanPhase phase, ParspanProgressFunc progress, void *data,
                                  GError **error) {
  uint64_t total_bytes = 0;
  for (guint i = 0; i < part->chunks->len; i++)
    total_bytes += g_array_index(part->chunks, ParspanChunk, i).header.length;
  if (total_bytes > MAX_EVENT_BYTES) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "%s has more than the 3 GiB of events that can be analysed. "
                "Record a shorter run, or a smaller input.",
                part->path);
    return NULL;
  }
  ParspanBuilder *builder =
      parspan_builder_new(part, sites, phase, part->is_mapped ? drop_pages : NULL);
  for (guint i = 0; i < part->chunks->len; i++)
    parspan_builder_add_chunk(builder, &g_array_index(part->chunks, ParspanChunk, i));
  while (parspan_builder_advance(builder, EVENTS_BETWEEN_REPORTS))
    if (progress)
      progress((double)builder->bytes_read / (double)total_bytes, data);
  return parspan_builder_finish(builder);
}
