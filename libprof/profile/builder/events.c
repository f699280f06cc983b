/* Feeds a thread's chunks through the decoder, and the events to their handlers. */
#include "profile/builder/intervals.h"

/* How far one thread may get ahead of the others before they have a turn. */
#define LEAD_NS 100000

static void on_nothing(ParspanBuilder *builder, Stream *stream) {}

static void on_wait(ParspanBuilder *builder, Stream *stream) {
  stream->top->state = TASK_WAITING;
}

static void on_manage(ParspanBuilder *builder, Stream *stream) {
  stream->top->state = TASK_MANAGING;
}

static void on_opaque_wait(ParspanBuilder *builder, Stream *stream) {
  on_wait(builder, stream);
  stream->opaque_site = site_operand(builder, stream);
  builder->graph->facts[stream->opaque_site].waits += !builder->graph->is_outside;
}

static void on_end(ParspanBuilder *builder, Stream *stream) {
  if (G_UNLIKELY(stream->unexplained.task == stream->top)) {
    parspan_hand_overs_settle(builder, stream);
    stream->unexplained.task = NULL;
  }
  if (G_UNLIKELY(stream->top->is_thread))
    parspan_watchers_note_end(builder, stream);
  parspan_on_end(builder, stream);
}

static void on_unlock(ParspanBuilder *builder, Stream *stream) {
  if (G_UNLIKELY(stream->was_cancelled)) {
    stream->was_cancelled = false;
    stream->top->state = TASK_RUNNING;
  }
  parspan_on_unlock(builder, stream);
}

typedef struct {
  EventFunc *apply;
  ReadyFunc *is_ready;
  bool needs_no_task;
} Handler;

static const Handler handlers[256] = {
    [PARSPAN_EVENT_TICK] = {on_nothing, NULL, true},
    [PARSPAN_EVENT_PLACE] = {on_nothing, NULL, true},
    [PARSPAN_EVENT_ROOT] = {parspan_on_root, NULL, true},
    [PARSPAN_EVENT_BEGIN_LAST] = {parspan_on_begin, parspan_begin_is_ready, true},
    [PARSPAN_EVENT_BEGIN_OWN] = {parspan_on_begin, parspan_begin_is_ready, true},
    [PARSPAN_EVENT_BEGIN] = {parspan_on_begin, parspan_begin_is_ready, true},
    [PARSPAN_EVENT_ENTER_TEAM] = {parspan_on_enter_team, parspan_enter_is_ready, true},
    [PARSPAN_EVENT_SPAWN] = {parspan_on_spawn},
    [PARSPAN_EVENT_CALL] = {parspan_on_spawn},
    [PARSPAN_EVENT_SPAWN_SIBLING] = {parspan_on_spawn_sibling},
    [PARSPAN_EVENT_SPAWN_THREAD] = {parspan_on_spawn_thread},
    [PARSPAN_EVENT_SPAWN_GROUP] = {parspan_on_spawn_group},
    [PARSPAN_EVENT_SPAWN_PART] = {parspan_on_spawn_part},
    [PARSPAN_EVENT_MARK] = {parspan_on_mark},
    [PARSPAN_EVENT_RANGE] = {parspan_on_range},
    [PARSPAN_EVENT_RANGE_CALLS] = {parspan_on_range_calls},
    [PARSPAN_EVENT_END_RANGE] = {parspan_on_end_range},
    [PARSPAN_EVENT_CONTINUE] = {parspan_on_continue, parspan_continue_is_ready, true},
    [PARSPAN_EVENT_SIGNAL] = {parspan_on_signal},
    [PARSPAN_EVENT_RECEIVE] = {parspan_on_receive, parspan_signal_is_ready},
    [PARSPAN_EVENT_ADOPT] = {parspan_on_adopt, parspan_signal_is_ready, true},
    [PARSPAN_EVENT_HAND_OVER] = {parspan_on_hand_over, parspan_hand_over_is_ready, true},
    [PARSPAN_EVENT_TAKE_OVER] = {parspan_on_take_over, parspan_hand_over_is_ready},
    [PARSPAN_EVENT_SEND] = {parspan_on_outgoing},
    [PARSPAN_EVENT_ARRIVE] = {parspan_on_outgoing},
    [PARSPAN_EVENT_RECEIVED] = {parspan_on_incoming},
    [PARSPAN_EVENT_DEPART] = {parspan_on_incoming},
    [PARSPAN_EVENT_UNMATCHED] = {parspan_on_unmatched},
    [PARSPAN_EVENT_FOLLOW] = {parspan_on_follow, parspan_follow_is_ready, true},
    [PARSPAN_EVENT_PASS] = {parspan_on_pass, NULL, true},
    [PARSPAN_EVENT_DOUBT] = {parspan_on_doubt, NULL, true},
    [PARSPAN_EVENT_ADMIT] = {parspan_on_admit, NULL, true},
    [PARSPAN_EVENT_RELEASE] = {parspan_on_release, NULL, true},
    [PARSPAN_EVENT_BEGIN_TURN] = {parspan_on_begin_turn},
    [PARSPAN_EVENT_END_TURN] = {parspan_on_end_turn},
    [PARSPAN_EVENT_END] = {on_end},
    [PARSPAN_EVENT_SUSPEND] = {parspan_on_suspend},
    [PARSPAN_EVENT_DETACH] = {parspan_on_detach},
    [PARSPAN_EVENT_FULFIL] = {parspan_on_fulfil},
    [PARSPAN_EVENT_WAIT] = {on_wait},
    [PARSPAN_EVENT_MANAGE] = {on_manage},
    [PARSPAN_EVENT_OPAQUE_WAIT] = {on_opaque_wait},
    [PARSPAN_EVENT_RESUME] = {parspan_on_resume, parspan_resume_is_ready},
    [PARSPAN_EVENT_DEPEND] = {parspan_on_depend},
    [PARSPAN_EVENT_JOIN_CHILDREN] = {parspan_on_join_children, parspan_children_are_ready},
    [PARSPAN_EVENT_OPEN_SCOPE] = {parspan_on_open_scope},
    [PARSPAN_EVENT_JOIN_SCOPE] = {parspan_on_join_scope, parspan_scope_is_ready},
    [PARSPAN_EVENT_JOIN_THREAD] = {parspan_watchers_join, parspan_thread_is_ready},
    [PARSPAN_EVENT_BATCH] = {parspan_on_batch},
    [PARSPAN_EVENT_END_BATCH] = {parspan_on_end_batch},
    [PARSPAN_EVENT_FORK] = {parspan_on_fork},
    [PARSPAN_EVENT_BARRIER] = {parspan_on_barrier},
    [PARSPAN_EVENT_EXPLICIT_BARRIER] = {parspan_on_barrier},
    [PARSPAN_EVENT_JOIN_BARRIER] = {parspan_on_join_barrier, parspan_barrier_is_ready},
    [PARSPAN_EVENT_LEAVE_TEAM] = {parspan_on_leave_team},
    [PARSPAN_EVENT_JOIN_TEAM] = {parspan_on_join_team, parspan_team_is_ready},
    [PARSPAN_EVENT_CONSTRUCT] = {parspan_on_construct},
    [PARSPAN_EVENT_SOLO] = {parspan_on_solo},
    [PARSPAN_EVENT_PIECE] = {parspan_on_piece},
    [PARSPAN_EVENT_SHARE] = {parspan_on_piece},
    [PARSPAN_EVENT_END_CONSTRUCT] = {parspan_on_end_construct},
    [PARSPAN_EVENT_ITERATIONS] = {parspan_on_iterations},
    [PARSPAN_EVENT_POST] = {parspan_on_post},
    [PARSPAN_EVENT_AWAIT] = {parspan_on_await, parspan_await_is_ready},
    [PARSPAN_EVENT_LOCK_WAIT] = {on_nothing},
    [PARSPAN_EVENT_LOCK_SPUN] = {on_nothing},
    [PARSPAN_EVENT_LOCK] = {parspan_on_lock},
    [PARSPAN_EVENT_LOCK_SHARED] = {parspan_on_lock},
    [PARSPAN_EVENT_UNLOCK] = {on_unlock},
    [PARSPAN_EVENT_BEGIN_REGION] = {parspan_on_begin_region},
    [PARSPAN_EVENT_END_REGION] = {parspan_on_end_region},
    [PARSPAN_EVENT_RANK] = {parspan_on_rank, NULL, true},
};

static bool issues_id(uint8_t tag) {
  return tag == PARSPAN_EVENT_SPAWN || tag == PARSPAN_EVENT_CALL ||
         tag == PARSPAN_EVENT_SPAWN_SIBLING || tag == PARSPAN_EVENT_SPAWN_THREAD ||
         tag == PARSPAN_EVENT_SPAWN_GROUP || tag == PARSPAN_EVENT_SPAWN_PART ||
         tag == PARSPAN_EVENT_SUSPEND || tag == PARSPAN_EVENT_FORK;
}

void parspan_stream_flush(ParspanBuilder *builder, Stream *stream) {
  if (stream->accesses.count)
    parspan_resolve_accesses(builder, stream);
  if (stream->fresh)
    parspan_publish_fresh(builder, stream);
}

static void credit_since(ParspanBuilder *builder, const Stream *stream, ParspanTaskUsage before) {
  const ParspanTotals *totals = &builder->graph->totals;
  ParspanTaskUsage used = {.overhead_ns = totals->overhead_ns - before.overhead_ns,
                           .lock_wait_ns = totals->lock_wait_ns - before.lock_wait_ns};
  if ((used.overhead_ns | used.lock_wait_ns) && stream->top)
    credit_usage(builder, stream->top, used);
}

__attribute__((noinline)) static void charge_and_apply(ParspanBuilder *builder, Stream *stream,
                                                       EventFunc *apply, uint64_t ready_ns) {
  const ParspanTotals *totals = &builder->graph->totals;
  ParspanTaskUsage before = {
      .tasks = 0, .overhead_ns = totals->overhead_ns, .lock_wait_ns = totals->lock_wait_ns};
  uint64_t busy_ns = stream->top ? stream->top->busy_ns : 0;
  parspan_interval_charge(builder, stream, ready_ns);
  if (G_UNLIKELY(stream->event.holds.at) && stream->top)
    parspan_locks_take_counted(builder, stream, stream->top->busy_ns - busy_ns);
  /* The runtime's time is that of the task which it starts or resumes, or of the team it ends. */
  bool ends_team = stream->event.tag == PARSPAN_EVENT_LEAVE_TEAM;
  if (ends_team)
    credit_since(builder, stream, before);
  if (apply)
    apply(builder, stream);
  else if (issues_id(stream->event.tag))
    issue_id(stream); /* a worker between tasks may start a thread from a destructor */
  if (G_UNLIKELY(builder->phase.is_watched))
    parspan_account_event(builder, stream);
  if (!ends_team)
    credit_since(builder, stream, before);
}

/* Returns false if the event is not ready, unless `overrule`. */
static inline bool apply_event(ParspanBuilder *builder, Stream *stream, bool overrule) {
  uint8_t tag = stream->event.tag;
  const Handler *handler = &handlers[tag];
  if (G_UNLIKELY(!handler->apply)) { /* it must not part a spawn from its dependences */
    builder->graph->totals.unknown_events++;
    parspan_interval_skip(builder, stream);
    return true;
  }
  if (G_UNLIKELY(stream->accesses.count) && tag != PARSPAN_EVENT_DEPEND)
    parspan_resolve_accesses(builder, stream);
  if (stream->fresh && tag != PARSPAN_EVENT_DEPEND && tag != PARSPAN_EVENT_MARK &&
      tag != PARSPAN_EVENT_BEGIN_LAST)
    parspan_publish_fresh(builder, stream);

  bool applies = stream->top || handler->needs_no_task;
  uint64_t ready_ns = applies && handler->is_ready ? 0 : UINT64_MAX;
  if (applies && handler->is_ready && !handler->is_ready(builder, stream, &ready_ns) && !overrule)
    return false;
  if (!applies || !parspan_interval_charge_plainly(builder, stream)) {
    charge_and_apply(builder, stream, applies ? handler->apply : NULL, ready_ns);
    return true;
  }
  handler->apply(builder, stream);
  /* The second half of a SPAWN_BEGUN has nothing to wait for, and took no time. */
  if (parspan_decoder_pay_begin(&stream->decoder, &stream->event))
    parspan_on_begin(builder, stream);
  return true;
}

__attribute__((noinline)) static bool next_chunk(ParspanBuilder *builder, Stream *stream) {
  builder->graph->totals.damaged |= stream->decoder.cursor.overrun;
  if (stream->chunk && builder->release_chunk)
    builder->release_chunk((void *)stream->chunk);
  const ParspanChunk *chunk = stream->chunk = g_queue_pop_head(&stream->chunks);
  if (!chunk)
    return false;
  parspan_decoder_start(&stream->decoder, chunk);
  stream->last_id = chunk->continues ? stream->last_id : chunk->header.last_id;
  stream->begins_chunk = !chunk->continues;
  builder->bytes_read += chunk->header.length;
  return true;
}

__attribute__((always_inline)) static inline void read_event(ParspanBuilder *builder,
                                                             Stream *stream) {
  uint64_t earlier_ticks = stream->event.ticks;
  stream->begins_chunk = false;
  do
    stream->has_event = parspan_decoder_next(&stream->decoder, &stream->event);
  while (!stream->has_event && next_chunk(builder, stream));
  uint64_t event_ns = stream->event.ticks == earlier_ticks
                          ? stream->event_ns
                          : parspan_part_ticks_to_ns(builder->part, stream->event.ticks);
  stream->event_ns = MAX(event_ns, stream->now_ns);
}

void parspan_stream_read(ParspanBuilder *builder, Stream *stream) {
  read_event(builder, stream);
}

uint64_t parspan_stream_take_turn(ParspanBuilder *builder, Stream *stream, uint64_t budget,
                                  bool overrule) {
  uint64_t applied = 0;
  uint64_t lead_ns = builder->phase.is_watched ? 0 : LEAD_NS;
  while (stream->has_event) {
    if (applied > 0 && (applied >= budget || stream->event_ns > builder->horizon_ns ||
                        (builder->queue.count > 0 &&
                         stream->event_ns > earliest_stream(builder)->event_ns + lead_ns))) {
      parspan_schedule_add(builder, stream);
      break;
    }
    if (!apply_event(builder, stream, overrule && applied == 0)) {
      parspan_schedule_sleep(builder, stream);
      break;
    }
    applied++;
    read_event(builder, stream);
  }
  return applied;
}
