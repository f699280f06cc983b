/* Keeps a part within its size. In the part's first block, the launcher that folds it hands back
 * the chunks that it has read, and the recorder waits for them. Nothing here is a lock. */
#pragma once

#include "format/records.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#define PARSPAN_EXCHANGE_OFFSET 64U
#define PARSPAN_EXCHANGE_GRANTS 200U
#define PARSPAN_MAX_PADDING (UINT64_C(8) << 20)

/* Values of `stop_errno` that no system call gave. */
#define PARSPAN_STOP_AT_LIMIT ENOBUFS
#define PARSPAN_STOP_UNFOLLOWED EOWNERDEAD

typedef struct {
  uint64_t offset;
  uint64_t size;
} ParspanRoom;

typedef struct {
  uint64_t keeper;      /* the hash of the bound's */
  uint32_t is_open;     /* chunks have been handed back, so only the snapshot is whole */
  uint32_t is_given_up; /* no more will be */
  uint64_t waiting;     /* threads */
  uint64_t raised_cap;  /* on the size of a part whose every chunk is some thread's */
  uint64_t granted;
  uint64_t taken;
  ParspanRoom grants[PARSPAN_EXCHANGE_GRANTS];
  uint64_t unused;
  uint32_t is_padded;    /* the file may be longer than what has been handed out */
  uint32_t is_dismissed; /* another process of the same program sent this one a fatal SIGTERM */
} ParspanExchange;
static_assert(PARSPAN_EXCHANGE_OFFSET + sizeof(ParspanExchange) <= PARSPAN_BLOCK_SIZE,
              "it shares a block with the header");

typedef struct {
  uint64_t max_size;  /* 0: none */
  const char *keeper; /* a file that the launcher holds locked while it lives, or NULL */
} ParspanBound;

static inline ParspanExchange *parspan_exchange_of(const ParspanPartHeader *header) {
  return (ParspanExchange *)((char *)header + PARSPAN_EXCHANGE_OFFSET);
}

/* Folding begins a little before the recorder must wait, and leaves room for the snapshots. */
static inline uint64_t parspan_fold_threshold(uint64_t max_size) {
  return max_size / 16 * 11;
}

bool parspan_exchange_is_open(const void *part, size_t size);
bool parspan_exchange_is_dismissed(const void *part, size_t size);
/* The size of a part's file of `size` bytes, without its padding. */
size_t parspan_exchange_used_size(const void *part, size_t size);

/* The recorder's side: finds room for a chunk of events. It may be of another size than was asked
 * for. Returns false if the part has reached its bound, and nobody will make room. Thread-safe. */
bool parspan_exchange_take(ParspanPartHeader *header, ParspanBound bound, ParspanRoom *room);
/* The launcher's side. Returns false if there is no place for another grant yet. */
bool parspan_exchange_grant(ParspanExchange *exchange, ParspanRoom room);
