/* The slow side of writing a thread's events: CPU time, cycles and new chunks. */
#include "record/process.h"

#define LONG_INTERVAL_NS 50000.0
#define EXPIRY_NS 1000000.0
/* Chunks start small, for programs with many short threads, and double up to this many times. */
#define CHUNK_DOUBLINGS 6U

static void write_into(ParspanThread *thread, ParspanChunkHeader *chunk, size_t size) {
  thread->chunk = chunk;
  thread->cursor = parspan_chunk_records(chunk);
  thread->limit = (uint8_t *)chunk + size - PARSPAN_EVENT_ROOM;
  thread->last_address = 0;
}

void parspan_stream_close(ParspanThread *thread) {
  if (thread->chunk != &thread->sink.header)
    parspan_chunk_close(thread->chunk);
  write_into(thread, &thread->sink.header, sizeof thread->sink);
}

/* Past the deadline, a thread that has been writing may still need room for its last event. */
static void next_chunk(ParspanThread *thread) {
  bool was_writing = thread->chunk != &thread->sink.header;
  parspan_stream_close(thread);
  if (!parspan_process_is_recording() && !(was_writing && parspan_process_check_deadline()))
    return;
  ParspanChunkHeader *chunk;
  ParspanChunkHeader header = {.flags = thread->counts_cycles ? PARSPAN_CHUNK_CYCLES : 0,
                               .stream = thread->stream,
                               .sequence = thread->chunks,
                               .base_ticks = thread->last_ticks,
                               .last_id = thread->last_id};
  size_t size = (size_t)PARSPAN_BLOCK_SIZE
                << (thread->chunks < CHUNK_DOUBLINGS ? thread->chunks : CHUNK_DOUBLINGS);
  int error = parspan_writer_add_chunk(&parspan_process.writer, size, &header, &chunk);
  if (error) {
    parspan_process_fail(error);
    return;
  }
  thread->chunks++;
  write_into(thread, chunk, chunk->size);
}

/* The cycles since the last event, plus one; 0 tells the reader to use CPU time. */
static uint64_t read_cycles(ParspanThread *thread) {
  uint64_t cycles = 0;
  bool counted = parspan_counter_advance(&thread->counter, parspan_arch_rdpmc, &cycles);
  thread->stretch_counted &= counted;
  thread->stretch_cycles += cycles;
  return counted ? cycles + 1 : 0;
}

/* Restarts the clocks, so that the recorder's own time is charged to nobody. */
static void resume_clocks(ParspanThread *thread, uint64_t earliest) {
  uint64_t now = parspan_arch_ticks();
  now = now > earliest ? now : earliest;
  read_cycles(thread);
  thread->stretch_counted = true;
  thread->stretch_cycles = 0;
  thread->last_ticks = now;
  thread->asked_ticks = now;
  thread->expiry_ticks = now + (uint64_t)(EXPIRY_NS * parspan_process.ticks_per_ns);
}

static uint8_t *put_event(const ParspanThread *thread, uint8_t *at, ParspanTag tag, uint64_t delta,
                          uint64_t cycles) {
  *at++ = (uint8_t)tag;
  at = parspan_varint_put(at, delta);
  return thread->counts_cycles ? parspan_varint_put(at, cycles) : at;
}

static uint8_t *put_clock(ParspanThread *thread, uint64_t now, ParspanStretch stretch) {
  resume_clocks(thread, now);
  return parspan_record_put(thread->cursor, PARSPAN_RECORD_CLOCK,
                            PARSPAN_FIELDS(PARSPAN_NUMBER(stretch.cpu_ns),
                                           PARSPAN_NUMBER(stretch.blocked_ns),
                                           PARSPAN_NUMBER(thread->last_ticks - now)));
}

static uint8_t *ask_kernel(ParspanThread *thread, uint64_t now) {
  PARSPAN_VISIT();
  double wall_ns = (double)(now - thread->asked_ticks) / parspan_process.ticks_per_ns;
  ParspanStretch stretch = parspan_cpu_time_advance(&thread->cpu, (uint64_t)wall_ns);
  bool is_full = thread->cursor >= thread->limit;
  if (is_full)
    next_chunk(thread);
  /* A system call is a likely place to be pre-empted, and that must not excuse a later sleep. */
  if (is_full || parspan_arch_ticks() - now > thread->long_ticks)
    parspan_cpu_time_restart(&thread->cpu);
  if (thread->counts_cycles && thread->stretch_counted) {
    thread->chunk->rate_cycles += thread->stretch_cycles;
    thread->chunk->rate_ns += stretch.cpu_ns;
  }
  return put_clock(thread, now, stretch);
}

/* Only the time of the first event past the deadline is kept. No later one asks the kernel. */
static void expire(ParspanThread *thread, uint8_t *at, uint64_t delta, uint64_t cycles) {
  PARSPAN_VISIT();
  parspan_event_commit(thread, put_event(thread, at, PARSPAN_EVENT_TICK, delta, cycles));
  thread->is_writing = true;
  thread->has_expired = true;
  thread->counts_cycles = false;
  thread->long_ticks = thread->expiry_ticks = UINT64_MAX;
  parspan_stream_close(thread);
}

uint8_t *parspan_event_open_slowly(ParspanThread *thread, ParspanTag tag, uint64_t now) {
  if (thread->has_expired) {
    parspan_stream_close(thread);
    return thread->cursor;
  }
  now = now > thread->last_ticks ? now : thread->last_ticks; /* cores' counters may differ */
  uint64_t delta = now - thread->last_ticks;
  uint64_t cycles = read_cycles(thread);
  if (delta <= thread->long_ticks && now <= thread->expiry_ticks &&
      thread->cursor < thread->limit) {
    thread->last_ticks = now;
    return put_event(thread, thread->cursor, tag, delta, cycles);
  }
  bool is_late = parspan_process_check_deadline();
  uint8_t *at = ask_kernel(thread, now);
  if (!is_late)
    return put_event(thread, at, tag, delta, cycles);
  expire(thread, at, delta, cycles);
  return thread->cursor;
}

void parspan_stream_init(ParspanThread *thread, uint64_t birth_ticks) {
  thread->chunk = &thread->sink.header;
  thread->last_id = thread->stream;
  thread->last_ticks = birth_ticks;
  thread->asked_ticks = birth_ticks;
  thread->long_ticks = (uint64_t)(LONG_INTERVAL_NS * parspan_process.ticks_per_ns);
  thread->counts_cycles = parspan_process.clock == PARSPAN_CLOCK_CYCLES;
  /* A thread that gets no counter, for want of a descriptor say, is measured in CPU time. */
  if (thread->counts_cycles)
    parspan_counter_open(&thread->counter, parspan_process.kernel_cycles);
  next_chunk(thread);
}

void parspan_stream_begin_root(ParspanThread *thread, uint64_t now, ParspanStretch prefix) {
  uint64_t life = now - thread->last_ticks;
  thread->cursor = put_event(thread, thread->cursor, PARSPAN_EVENT_ROOT, 0, 0);
  parspan_cpu_time_restart(&thread->cpu);
  uint8_t *at = put_clock(thread, now, prefix);
  parspan_event_commit(thread, put_event(thread, at, PARSPAN_EVENT_TICK, life, 0));
}
