/* The slow side of writing a thread's events: CPU time, counters and new chunks. */
#include "record/process.h"

#define LONG_INTERVAL_NS 50000.0
#define EXPIRY_NS 1000000.0
/* No page fault or context switch is this quick. If one were, it would count for a later strand. */
#define EVENTLESS_NS 250.0
/* In a virtual machine, losing the CPU and getting it back can take this much CPU time. */
#define SWITCH_NS 200000.0
#define SPEED_TEST_ROUNDS 600U

static void allow_inline(ParspanThread *thread) {
  thread->inline_limit = thread->has_counters ? NULL : thread->limit;
}

static void write_into(ParspanThread *thread, ParspanChunkHeader *chunk, size_t size) {
  thread->chunk = chunk;
  thread->cursor = parspan_chunk_records(chunk);
  thread->limit = (uint8_t *)chunk + size - PARSPAN_EVENT_ROOM;
  allow_inline(thread);
  thread->last_address = 0;
  memset(thread->tokens, 0, sizeof thread->tokens);
}

/* A poll of MPI leaves its last event unpublished. */
void parspan_stream_close(ParspanThread *thread) {
  if (thread->chunk != &thread->sink.header) {
    __atomic_store_n(&thread->chunk->length,
                     (uint32_t)(thread->cursor - parspan_chunk_records(thread->chunk)),
                     __ATOMIC_RELEASE);
    parspan_chunk_close(thread->chunk);
  }
  write_into(thread, &thread->sink.header, sizeof thread->sink);
}

/* Before Linux 5.14 the writer cannot populate a chunk, and its faults would count for strands. */
static void take_faults(ParspanChunkHeader *chunk) {
  for (size_t offset = PARSPAN_BLOCK_SIZE; offset < chunk->size; offset += PARSPAN_BLOCK_SIZE)
    ((volatile uint8_t *)chunk)[offset] = 0;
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
  int error = parspan_writer_add_chunk(&parspan_process.writer, parspan_chunk_size(thread->chunks),
                                       &header, &chunk);
  if (error) {
    parspan_process_fail(error);
    return;
  }
  thread->chunks++;
  write_into(thread, chunk, chunk->size);
  if (thread->tally.events->count)
    take_faults(chunk);
}

/* The cycles since the last event, plus one; 0 if they were not counted. */
static uint64_t read_cycles(ParspanThread *thread) {
  uint64_t cycles = 0;
  bool counted = parspan_counter_advance(&thread->counter, parspan_arch_rdpmc, &cycles);
  thread->stretch_counted &= counted;
  thread->stretch_cycles += cycles;
  return counted ? cycles + 1 : 0;
}

static void note_absence(ParspanThread *thread, double ns) {
  if (ns > LONG_INTERVAL_NS)
    thread->preempted_ticks += (uint64_t)((ns + SWITCH_NS) * parspan_process.ticks_per_ns);
}

/* Writes the counts, then restarts the counters and the clock, so that what the recorder has done
 * since `now` is charged to nobody. */
static uint8_t *end_pause(ParspanThread *thread, uint64_t now) {
  uint8_t *at = parspan_tally_put(&thread->tally, thread->cursor);
  parspan_tally_skip_hardware(&thread->tally, parspan_arch_rdpmc);
  uint64_t ticks = parspan_arch_ticks();
  thread->last_ticks = ticks > now ? ticks : now;
  read_cycles(thread);
  return at;
}

/* Written by hand, since this much is charged to the next strand. */
static uint8_t *put_pause(ParspanThread *thread, uint64_t now) {
  uint8_t *at = end_pause(thread, now);
  uint8_t *end = parspan_varint_put(at + 2, thread->last_ticks - now);
  at[0] = PARSPAN_RECORD_PAUSE;
  at[1] = (uint8_t)(end - at - 2);
  return end;
}

static uint8_t *put_event(ParspanThread *thread, uint8_t *at, ParspanTag tag, uint64_t delta,
                          uint64_t cycles) {
  if (thread->holds.n_pending) {
    allow_inline(thread);
    at = parspan_holds_put(thread, at, delta);
  }
  *at++ = (uint8_t)tag;
  at = parspan_varint_put(at, delta);
  return thread->counts_cycles ? parspan_varint_put(at, cycles) : at;
}

/* Times a fixed piece of arithmetic, about once a millisecond. It fills the core's units, so it
 * slows with the clock and with a busy sibling thread, whatever the program is doing. */
static uint64_t speed_test(ParspanThread *thread, uint64_t now) {
  if (now < thread->next_speed_test_ticks)
    return 0;
  thread->next_speed_test_ticks = now + (uint64_t)(EXPIRY_NS * parspan_process.ticks_per_ns);
  uint64_t start = parspan_arch_ticks();
  uint64_t sums[6] = {0};
  for (uint64_t i = 0; i < SPEED_TEST_ROUNDS; i++) {
    __asm__ volatile(""
                     : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]), "+r"(sums[4]),
                       "+r"(sums[5]));
#pragma GCC unroll 6
    for (size_t j = 0; j < 6; j++)
      sums[j] += i;
  }
  return parspan_arch_ticks() - start;
}

static uint8_t *put_clock(ParspanThread *thread, uint64_t now, ParspanStretch stretch) {
  uint64_t speed_test_ticks = speed_test(thread, now);
  uint8_t *at = end_pause(thread, now);
  note_absence(thread, (double)(thread->last_ticks - now) / parspan_process.ticks_per_ns);
  thread->stretch_counted = true;
  thread->stretch_cycles = 0;
  thread->asked_ticks = thread->last_ticks;
  thread->expiry_ticks = thread->last_ticks + (uint64_t)(EXPIRY_NS * parspan_process.ticks_per_ns);
  return parspan_record_put(
      at, PARSPAN_RECORD_CLOCK,
      PARSPAN_FIELDS(PARSPAN_NUMBER(stretch.cpu_ns), PARSPAN_NUMBER(stretch.blocked_ns),
                     PARSPAN_NUMBER(thread->last_ticks - now), PARSPAN_NUMBER(speed_test_ticks)));
}

static uint8_t *ask_kernel(ParspanThread *thread, uint64_t now) {
  PARSPAN_VISIT();
  double wall_ns = (double)(now - thread->asked_ticks) / parspan_process.ticks_per_ns;
  parspan_tally_read_software(&thread->tally);
  ParspanStretch stretch = parspan_cpu_time_advance(&thread->cpu, (uint64_t)wall_ns);
  double preempted_ns = wall_ns - (double)(stretch.cpu_ns + stretch.blocked_ns);
  note_absence(thread, preempted_ns);
  bool is_full = thread->cursor >= thread->limit;
  if (is_full)
    next_chunk(thread);
  if (thread->masks && preempted_ns > EXPIRY_NS && !parspan_holds_spin_lock)
    parspan_thread_record_affinity(thread); /* the program may have pinned it since */
  /* A system call is a likely place to be pre-empted, and that must not excuse a later sleep. */
  if (is_full || parspan_arch_ticks() - now > thread->long_ticks)
    parspan_cpu_time_restart(&thread->cpu);
  else if (thread->tally.has_software)
    parspan_cpu_time_skip(&thread->cpu);
  parspan_tally_skip_software(&thread->tally);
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
  thread->has_counters = thread->counts_cycles = false;
  thread->long_ticks = thread->expiry_ticks = UINT64_MAX;
  parspan_stream_close(thread);
}

/* Ends an interval without asking for CPU time, and returns where its event goes. Gives NULL if the
 * thread may have lost its CPU meanwhile. An event that is dated back leaves its cycles and counts
 * to the next. */
static uint8_t *end_short_interval(ParspanThread *thread, uint64_t now, uint64_t delta) {
  if (delta > thread->eventless_ticks) {
    parspan_tally_read_software(&thread->tally);
    return parspan_arch_ticks() - now > thread->long_ticks ? NULL : put_pause(thread, now);
  }
  if (delta && thread->tally.has_hardware)
    return put_pause(thread, now);
  thread->last_ticks = now;
  return thread->cursor;
}

uint8_t *parspan_event_open_slowly(ParspanThread *thread, ParspanTag tag, uint64_t now) {
  if (thread->has_expired) {
    parspan_stream_close(thread);
    return thread->cursor;
  }
  now = now > thread->last_ticks ? now : thread->last_ticks; /* cores' counters may differ */
  uint64_t delta = now - thread->last_ticks;
  uint64_t cycles = delta ? read_cycles(thread) : 1;
  if (delta && thread->tally.has_hardware)
    parspan_tally_read_hardware(&thread->tally, parspan_arch_rdpmc);
  bool is_short =
      delta <= thread->long_ticks && now <= thread->expiry_ticks && thread->cursor < thread->limit;
  uint8_t *at = is_short ? end_short_interval(thread, now, delta) : NULL;
  if (at)
    return put_event(thread, at, tag, delta, cycles);
  bool is_late = parspan_process_check_deadline();
  at = ask_kernel(thread, now);
  if (!is_late)
    return put_event(thread, at, tag, delta, cycles);
  expire(thread, at, delta, cycles);
  return thread->cursor;
}

void parspan_emit_slowly(ParspanThread *thread, ParspanTag tag) {
  parspan_emit(thread, tag);
}

void parspan_stream_turn_early(ParspanThread *thread) {
  if (thread->chunk == &thread->sink.header)
    return;
  thread->limit = thread->cursor;
  allow_inline(thread);
  parspan_emit(thread, PARSPAN_EVENT_TICK);
}

void parspan_stream_init(ParspanThread *thread, uint64_t birth_ticks) {
  thread->chunk = &thread->sink.header;
  thread->last_id = thread->stream;
  thread->last_ticks = birth_ticks;
  thread->asked_ticks = birth_ticks;
  thread->long_ticks = (uint64_t)(LONG_INTERVAL_NS * parspan_process.ticks_per_ns);
  thread->counts_cycles = parspan_process.clock == PARSPAN_CLOCK_CYCLES;
  /* A thread that gets no counter, for want of a descriptor say, has only its times. */
  if (thread->counts_cycles)
    parspan_counter_open(&thread->counter, parspan_process.kernel_cycles);
  thread->has_counters = thread->counts_cycles || thread->tally.events->count;
  thread->eventless_ticks = thread->tally.has_software
                                ? (uint64_t)(EVENTLESS_NS * parspan_process.ticks_per_ns)
                                : UINT64_MAX;
  parspan_tally_open(&thread->tally);
  parspan_holds_init(thread);
  next_chunk(thread);
  parspan_tally_skip_software(&thread->tally);
}

void parspan_stream_begin_root(ParspanThread *thread, uint64_t now, ParspanStretch prefix) {
  uint64_t life = now - thread->last_ticks;
  double ghz = parspan_process_take_early_ghz();
  uint64_t cycles = ghz > 0 ? (uint64_t)(ghz * (double)prefix.cpu_ns) + 1 : 0;
  thread->cursor = put_event(thread, thread->cursor, PARSPAN_EVENT_ROOT, 0, 0);
  parspan_cpu_time_restart(&thread->cpu);
  uint8_t *at = put_clock(thread, now, prefix);
  parspan_event_commit(thread, put_event(thread, at, PARSPAN_EVENT_TICK, life, cycles));
}
