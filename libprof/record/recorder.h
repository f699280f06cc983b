/* The recorder's interface to the runtime adapters. The hot path is inline, and touches only the
 * calling thread's own state and the read-only site table. */
#pragma once

#include "format/arch.h"
#include "format/encoding.h"
#include "format/records.h"
#include "record/counter.h"
#include "record/cputime.h"
#include "record/guest.h"
#include "record/holds-state.h"
#include "record/tally.h"

/* The longest event, with the records that may stand before it. */
#define PARSPAN_EVENT_ROOM (112 + PARSPAN_COUNTS_ROOM + PARSPAN_HOLDS_ROOM)

typedef struct ParspanThread {
  uint8_t *cursor;
  uint8_t *inline_limit; /* `limit`, or NULL if no event can take the inline path */
  ParspanChunkHeader *chunk;
  uint64_t last_ticks;
  uint64_t long_ticks;   /* after an interval this long, ask the kernel for CPU time */
  uint64_t expiry_ticks; /* and after this moment in any case */
  uint64_t last_id;
  uint64_t last_address;
  bool is_in_task; /* in a oneTBB task's own code; other threads read it */
  bool counts_cycles;
  bool is_writing;               /* between opening an event and committing it */
  bool has_expired;              /* its last event, past the deadline, has been written */
  const uint8_t *attempt_cursor; /* where the last LOCK_WAIT ended */
  uint64_t attempt_ticks;
  uint64_t tokens[PARSPAN_SHORT_FORMS]; /* of this chunk's SPAWN_GROUPs, by parspan_token_slot() */

  uint32_t stream;
  uint32_t chunks;
  uint8_t *limit;    /* an event may start below this */
  bool has_counters; /* for cycles or --events, which every event must read */
  uint64_t next_speed_test_ticks;
  uint64_t mask_hash; /* of the affinity that it last recorded */
  unsigned masks;
  uint64_t asked_ticks;
  uint64_t preempted_ticks; /* up to then, with the switches and our long pauses */
  ParspanCpuTime cpu;
  ParspanCounter counter;
  ParspanCounter sample_guard; /* see guard_samples() */
  uint64_t stretch_cycles;     /* since `asked_ticks`, where `stretch_counted` */
  bool stretch_counted;
  uint64_t eventless_ticks; /* an interval this short holds no software event */
  bool has_task;            /* a root or user thread, whose life is a task */
  unsigned exit_rounds;
  clockid_t cpu_clock;
  struct ParspanThread *next, *previous;
  ParspanTally tally;
  ParspanHolds holds;

  /* Events go here once recording has stopped, so the hot path needs no test for that. */
  struct {
    ParspanChunkHeader header;
    uint8_t records[4 * PARSPAN_EVENT_ROOM];
  } sink;
} __attribute__((aligned(128))) ParspanThread;

/* NULL in a thread that is not being recorded. */
PARSPAN_EXPORT extern PARSPAN_THREAD_LOCAL ParspanThread *parspan_thread;

/* Each of these starts the recording if need be, and returns the calling thread's state or NULL.
 * A root runs the program's code, and all its CPU time so far counts. A worker has no task yet.
 * A child begins the task that SPAWN_THREAD made, and ends it when the thread ends. */
PARSPAN_EXPORT ParspanThread *parspan_thread_attach_root(void);
PARSPAN_EXPORT ParspanThread *parspan_thread_attach_worker(void);
PARSPAN_EXPORT ParspanThread *parspan_thread_attach_child(uint64_t id);
PARSPAN_EXPORT void parspan_thread_record_affinity(ParspanThread *thread);

/* Set during a call to MPI, and in MPI's own threads, whose locks and threads are not the
 * program's. */
PARSPAN_EXPORT extern PARSPAN_THREAD_LOCAL bool parspan_is_in_mpi;
/* The calling thread is MPI's own. */
PARSPAN_EXPORT void parspan_thread_become_helper(void);
/* It is one of oneTBB's, and attaches only if it ever gets a task. */
PARSPAN_EXPORT void parspan_thread_stand_by(void);

/* Called by a preloaded library's constructor: the process starts now, and has wrappers. */
PARSPAN_EXPORT void parspan_process_mark_preloaded(void);
PARSPAN_EXPORT bool parspan_process_is_preloaded(void);
/* Records a notice, once for each code and text. */
PARSPAN_EXPORT void parspan_notice(ParspanNotice notice, uint64_t number, const char *text);
/* Its place in MPI_COMM_WORLD, which overrules what the environment said. */
PARSPAN_EXPORT void parspan_process_set_rank(uint32_t rank, uint32_t size);

/* The loaded object that holds an address. */
typedef struct {
  uintptr_t start;
  uintptr_t end;
  uintptr_t bias;
  const char *name; /* the loader's; empty for the program itself */
  const uint8_t *build_id;
  size_t build_id_size;
} ParspanModule;

PARSPAN_EXPORT bool parspan_module_find(const void *address, ParspanModule *module);
/* Records a notice whose text is the module's real path. */
PARSPAN_EXPORT void parspan_notice_module(ParspanNotice notice, const ParspanModule *module);
/* A runtime's own threads and locks are not the program's. */
PARSPAN_EXPORT void parspan_module_mark_runtime(const ParspanModule *module);
PARSPAN_EXPORT bool parspan_address_is_in_runtime(const void *address);

static inline bool parspan_module_holds(const ParspanModule *module, const void *address) {
  return (uintptr_t)address - module->start < module->end - module->start;
}

/* Where a construct stands in the program. Any member may be NULL. */
typedef struct {
  const void *call;     /* a return address */
  const void *body;     /* the function that the compiler made of the construct */
  const char *location; /* the compiler's ";file;function;line;column;;" */
} ParspanPlace;

typedef struct {
  ParspanPlace place;
  uint32_t kind;
  uint32_t site; /* 0 while the slot is empty; written last */
} ParspanSiteSlot;

#define PARSPAN_SITE_SLOT_BITS 17
PARSPAN_EXPORT extern ParspanSiteSlot parspan_site_slots[1 << PARSPAN_SITE_SLOT_BITS];

/* The return addresses above a place's call, innermost first. */
typedef struct {
  size_t count;
  const void *at[PARSPAN_MAX_CALLERS];
} ParspanCallers;

/* `kind` may have any bits above its lowest eight, to tell apart sites with one place.
 * `callers` is NULL unless the call may be from a library's header. */
PARSPAN_EXPORT uint32_t parspan_site_register(uint32_t kind, const ParspanPlace *place,
                                              const ParspanCallers *callers);

/* The slot that holds a site, or the empty one where it belongs. */
static inline ParspanSiteSlot *parspan_site_find(uint32_t kind, const ParspanPlace *place,
                                                 uint32_t *site) {
  uint64_t key = (uintptr_t)place->call + 3 * (uintptr_t)place->body + (uintptr_t)place->location;
  size_t index = (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - PARSPAN_SITE_SLOT_BITS);
  for (;; index = (index + 1) % (1 << PARSPAN_SITE_SLOT_BITS)) {
    ParspanSiteSlot *slot = &parspan_site_slots[index];
    *site = __atomic_load_n(&slot->site, __ATOMIC_ACQUIRE);
    if (!*site || (slot->place.call == place->call && slot->place.body == place->body &&
                   slot->place.location == place->location && slot->kind == kind))
      return slot;
  }
}

static inline uint32_t parspan_site(ParspanSiteKind kind, const ParspanPlace *place) {
  uint32_t site;
  parspan_site_find(kind, place, &site);
  return PARSPAN_UNLIKELY(!site) ? parspan_site_register(kind, place, NULL) : site;
}

static inline uint32_t parspan_site_at(ParspanSiteKind kind, const void *call) {
  return parspan_site(kind, &(ParspanPlace){.call = call});
}

/* Writes an event's tag and time where the inline path cannot. */
PARSPAN_EXPORT uint8_t *parspan_event_open_slowly(ParspanThread *thread, ParspanTag tag,
                                                  uint64_t now);

PARSPAN_EXPORT void parspan_stream_turn_early(ParspanThread *thread);

/* Takes the next chunk now, if this one has less room. Getting one may mean a long wait for the
 * launcher, which should not fall where other threads spin until this one goes on. */
static inline void parspan_stream_make_room(ParspanThread *thread, ptrdiff_t bytes) {
  if (PARSPAN_UNLIKELY(thread->limit - thread->cursor < bytes))
    parspan_stream_turn_early(thread);
}

static inline void parspan_event_set_writing(ParspanThread *thread, bool is_writing) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  thread->is_writing = is_writing;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline bool parspan_event_may_be_inline(const ParspanThread *thread) {
  return thread->cursor < thread->inline_limit;
}

static inline bool parspan_event_is_slow(const ParspanThread *thread, uint64_t now) {
  return now - thread->last_ticks > thread->long_ticks || now > thread->expiry_ticks ||
         !parspan_event_may_be_inline(thread);
}

/* For a thread that is writing, and may do so inline. No time that fits in a byte is long. */
PARSPAN_INLINE bool parspan_event_try_put(ParspanThread *thread, ParspanTag tag, uint64_t now,
                                          uint8_t **end) {
  uint64_t delta = now - thread->last_ticks;
  uint8_t *at = thread->cursor;
  if (PARSPAN_UNLIKELY(now > thread->expiry_ticks))
    return false;
  if (PARSPAN_UNLIKELY(delta >= 0x80)) {
    if (PARSPAN_UNLIKELY(delta > thread->long_ticks))
      return false;
    *at = (uint8_t)tag;
    *end = parspan_varint_put(at + 1, delta);
  } else {
    *end = parspan_pair_put(at, tag, (unsigned)delta);
  }
  thread->last_ticks = now;
  return true;
}

/* The inline path alone, for callers that are to call nothing. Each parspan_try_...() likewise
 * returns false, having written nothing, if the event needs the other path. */
PARSPAN_INLINE bool parspan_event_try_open_at(ParspanThread *thread, ParspanTag tag, uint64_t now,
                                              uint8_t **end) {
  parspan_event_set_writing(thread, true);
  if (PARSPAN_LIKELY(parspan_event_may_be_inline(thread) &&
                     parspan_event_try_put(thread, tag, now, end)))
    return true;
  parspan_event_set_writing(thread, false);
  return false;
}

PARSPAN_INLINE bool parspan_event_try_open(ParspanThread *thread, ParspanTag tag, uint8_t **end) {
  parspan_event_set_writing(thread, true);
  if (PARSPAN_LIKELY(parspan_event_may_be_inline(thread) && /* spare the clock */
                     parspan_event_try_put(thread, tag, parspan_arch_ticks(), end)))
    return true;
  parspan_event_set_writing(thread, false);
  return false;
}

static inline uint8_t *parspan_event_open_at(ParspanThread *thread, ParspanTag tag, uint64_t now) {
  uint8_t *end;
  parspan_event_set_writing(thread, true);
  return PARSPAN_UNLIKELY(!parspan_event_may_be_inline(thread) ||
                          !parspan_event_try_put(thread, tag, now, &end))
             ? parspan_event_open_slowly(thread, tag, now)
             : end;
}

static inline uint8_t *parspan_event_open(ParspanThread *thread, ParspanTag tag) {
  return parspan_event_open_at(thread, tag, parspan_arch_ticks());
}

/* Reading the clock is an event's dearest step. A prompt event goes without, and takes the time of
 * the one before, so the caller must know that only a few steps of the runtime lie between them. */
static inline uint8_t *parspan_event_open_promptly(ParspanThread *thread, ParspanTag tag) {
  parspan_event_set_writing(thread, true);
  return parspan_pair_put(thread->cursor, tag, 0);
}

static inline uint8_t *parspan_event_open_if(ParspanThread *thread, ParspanTag tag,
                                             bool is_prompt) {
  return is_prompt && parspan_event_may_be_inline(thread) ? parspan_event_open_promptly(thread, tag)
                                                          : parspan_event_open(thread, tag);
}

/* In a process that has never had a second thread, a runtime has nobody to wait for or to wake. */
static inline bool parspan_is_alone(void) {
  return parspan_is_single_threaded();
}

static inline void parspan_event_commit(ParspanThread *thread, uint8_t *end) {
  ParspanChunkHeader *chunk = thread->chunk;
  thread->cursor = end;
  __atomic_store_n(&chunk->length, (uint32_t)(end - (uint8_t *)(chunk + 1)), __ATOMIC_RELEASE);
  parspan_event_set_writing(thread, false);
}

PARSPAN_INLINE bool parspan_try_emit_at(ParspanThread *thread, ParspanTag tag, uint64_t now) {
  uint8_t *end;
  if (!parspan_event_try_open_at(thread, tag, now, &end))
    return false;
  parspan_event_commit(thread, end);
  return true;
}

static inline void parspan_emit_at(ParspanThread *thread, ParspanTag tag, uint64_t now) {
  parspan_event_commit(thread, parspan_event_open_at(thread, tag, now));
}

static inline void parspan_emit(ParspanThread *thread, ParspanTag tag) {
  parspan_emit_at(thread, tag, parspan_arch_ticks());
}

PARSPAN_EXPORT void parspan_emit_slowly(ParspanThread *thread, ParspanTag tag);

/* The same as a function's last step, where the slow path is a jump. */
PARSPAN_INLINE void parspan_emit_last(ParspanThread *thread, ParspanTag tag) {
  uint8_t *end;
  if (parspan_event_try_open(thread, tag, &end))
    parspan_event_commit(thread, end);
  else
    parspan_emit_slowly(thread, tag);
}

static inline void parspan_emit_if(ParspanThread *thread, ParspanTag tag, bool is_prompt) {
  parspan_event_commit(thread, parspan_event_open_if(thread, tag, is_prompt));
}

static inline void parspan_emit1(ParspanThread *thread, ParspanTag tag, uint64_t operand) {
  parspan_event_commit(thread, parspan_varint_put(parspan_event_open(thread, tag), operand));
}

/* With the time of the event before it. */
static inline void parspan_emit1_promptly(ParspanThread *thread, ParspanTag tag, uint64_t operand) {
  parspan_event_commit(thread,
                       parspan_varint_put(parspan_event_open_if(thread, tag, true), operand));
}

static inline void parspan_emit2(ParspanThread *thread, ParspanTag tag, uint64_t first,
                                 uint64_t second) {
  uint8_t *at = parspan_varint_put(parspan_event_open(thread, tag), first);
  parspan_event_commit(thread, parspan_varint_put(at, second));
}

static inline uint8_t *parspan_address_put(ParspanThread *thread, uint8_t *at, uint64_t address) {
  uint64_t step = address - thread->last_address;
  thread->last_address = address;
  return parspan_varint_put(at, parspan_zigzag(step));
}

/* For an event whose last operand is an address; `first` is left out of one-operand events. Not for
 * SPAWN_GROUP, whose token must go into its slot. */
static inline void parspan_emit_address(ParspanThread *thread, ParspanTag tag, uint64_t first,
                                        uint64_t address) {
  uint8_t *at = parspan_event_open(thread, tag);
  if (PARSPAN_TAG_SHAPE(tag) == 2)
    at = parspan_varint_put(at, first);
  parspan_event_commit(thread, parspan_address_put(thread, at, address));
}

/* Ends a SPAWN_GROUP that has its site. */
PARSPAN_INLINE void parspan_event_commit_group(ParspanThread *thread, uint8_t *at, uint64_t token) {
  uint64_t step = token - thread->last_address;
  thread->last_address = thread->tokens[parspan_token_slot(token)] = token;
  parspan_event_commit(thread, parspan_varint_put_wide(at, parspan_zigzag(step)));
}

static inline void parspan_emit_spawn_group(ParspanThread *thread, uint32_t site, uint64_t token) {
  uint8_t *at = parspan_event_open(thread, PARSPAN_EVENT_SPAWN_GROUP);
  parspan_event_commit_group(thread, parspan_varint_put(at, site), token);
}

/* Only in the short form, and for an ID of the thread's own. */
PARSPAN_INLINE bool parspan_try_continue_promptly(ParspanThread *thread, uint64_t id,
                                                  uint64_t token) {
  unsigned slot = parspan_token_slot(token);
  if (thread->tokens[slot] != token || !parspan_event_may_be_inline(thread))
    return false;
  uint64_t code = ((thread->last_id - id) & PARSPAN_ID_MASK) / (PARSPAN_ID_STEP / 2);
  uint8_t *at = parspan_event_open_promptly(thread, PARSPAN_EVENT_CONTINUE_SHORT + slot);
  parspan_event_commit(thread, parspan_varint_put(at, code));
  return true;
}

/* The short form needs the token's spawn in the same chunk, so there must be room in this one. */
static inline void parspan_emit_continue(ParspanThread *thread, uint64_t id, uint64_t token,
                                         bool is_prompt) {
  unsigned slot = parspan_token_slot(token);
  bool is_short = thread->tokens[slot] == token && thread->cursor < thread->limit;
  ParspanTag tag = is_short ? PARSPAN_EVENT_CONTINUE_SHORT + slot : PARSPAN_EVENT_CONTINUE;
  uint8_t *at = parspan_varint_put(parspan_event_open_if(thread, tag, is_prompt),
                                   parspan_id_encode(thread->last_id, id));
  parspan_event_commit(thread, is_short ? at : parspan_address_put(thread, at, token));
}

static inline bool parspan_is_trying_lock(const ParspanThread *thread) {
  return thread->cursor == thread->attempt_cursor;
}

/* Logs LOCK_WAIT. Tries less than about 5 microseconds apart are one spin, and so one wait. */
static inline void parspan_emit_lock_attempt(ParspanThread *thread) {
  uint64_t now = parspan_arch_ticks();
  if (!parspan_is_trying_lock(thread)) {
    parspan_event_commit(thread, parspan_event_open_at(thread, PARSPAN_EVENT_LOCK_WAIT, now));
  } else if (now - thread->attempt_ticks > thread->long_ticks / 10) {
    uint64_t spun = thread->attempt_ticks - thread->last_ticks;
    parspan_event_commit(
        thread,
        parspan_varint_put(parspan_event_open_at(thread, PARSPAN_EVENT_LOCK_SPUN, now), spun));
  }
  thread->attempt_cursor = thread->cursor;
  parspan_hold_counter.to_count = 0; /* only a logged hold can end the wait */
  thread->attempt_ticks = now > thread->last_ticks ? now : thread->last_ticks;
}

/* Call after each event that issues an ID: SPAWN, SPAWN_SIBLING, SPAWN_THREAD, SPAWN_GROUP,
 * SPAWN_PART, CALL, SUSPEND and FORK. The reader counts along, so the ID itself is not stored. */
static inline uint64_t parspan_issue_id(ParspanThread *thread) {
  thread->last_id = (thread->last_id + PARSPAN_ID_STEP) & PARSPAN_ID_MASK;
  return thread->last_id;
}

/* Only for one of the thread's own latest tasks. */
PARSPAN_INLINE bool parspan_try_begin_promptly(ParspanThread *thread, uint64_t id) {
  uint64_t back = thread->last_id - id;
  if (back & ~((PARSPAN_SHORT_FORMS - 1) * PARSPAN_ID_STEP) || !back ||
      !parspan_event_may_be_inline(thread))
    return false;
  ParspanTag tag = PARSPAN_EVENT_BEGIN_SHORT + back / PARSPAN_ID_STEP;
  parspan_event_commit(thread, parspan_event_open_promptly(thread, tag));
  return true;
}

PARSPAN_INLINE void parspan_emit_begin_if(ParspanThread *thread, uint64_t id, bool is_prompt) {
  uint64_t back = (thread->last_id - id) & PARSPAN_ID_MASK;
  uint64_t ids = back / PARSPAN_ID_STEP;
  if (PARSPAN_UNLIKELY(back % PARSPAN_ID_STEP))
    parspan_emit1(thread, PARSPAN_EVENT_BEGIN, id);
  else if (ids < PARSPAN_SHORT_FORMS)
    parspan_emit_if(thread, ids ? PARSPAN_EVENT_BEGIN_SHORT + ids : PARSPAN_EVENT_BEGIN_LAST,
                    is_prompt);
  else
    parspan_event_commit(
        thread,
        parspan_varint_put(parspan_event_open_if(thread, PARSPAN_EVENT_BEGIN_OWN, is_prompt), ids));
}

static inline void parspan_emit_begin(ParspanThread *thread, uint64_t id) {
  parspan_emit_begin_if(thread, id, false);
}
