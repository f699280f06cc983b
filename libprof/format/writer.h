/* Appends chunks to a part through shared mappings, so what was written outlives a kill.
 * No descriptor stays open, and chunks are mapped aside. So must a part be made, in the program. */
#pragma once

#include "format/encoding.h"
#include "format/exchange.h"

#include <limits.h>
#include <sys/types.h>

#define PARSPAN_CHUNK_DOUBLINGS 6U
#define PARSPAN_LARGEST_CHUNK ((size_t)PARSPAN_BLOCK_SIZE << PARSPAN_CHUNK_DOUBLINGS)

/* Chunks start small, for programs with many short threads. */
static inline size_t parspan_chunk_size(uint32_t earlier_chunks) {
  return earlier_chunks < PARSPAN_CHUNK_DOUBLINGS ? (size_t)PARSPAN_BLOCK_SIZE << earlier_chunks
                                                  : PARSPAN_LARGEST_CHUNK;
}

typedef struct {
  char path[PATH_MAX];
  ParspanPartHeader *header;
  ParspanBound bound; /* on its chunks of events */
  /* On NFS, the file is grown ahead of the chunks, by one thread at a time. */
  uint64_t grown_size; /* 0 elsewhere */
  bool is_growing;
} ParspanWriter;

/* Finds the latest part of a process with this ID. */
bool parspan_writer_find_part(const char *folder, pid_t pid, const char *suffix,
                              char path[PATH_MAX]);

bool parspan_is_on_nfs(int fd);

/* These return 0 or an errno value. */

/* Makes a new part or samples file in `folder`, locked for as long as the process keeps it mapped.
 */
int parspan_writer_create(ParspanWriter *writer, const char *folder, const char *suffix);
/* Opens a part that nobody is writing; EWOULDBLOCK if somebody is. */
int parspan_writer_reopen(ParspanWriter *writer, const char *path);
/* Maps a new chunk of at least `size` bytes with `fields` as its header. Thread-safe. Under a
 * bound, a chunk of events may be smaller, and may have to be waited for. */
int parspan_writer_add_chunk(ParspanWriter *writer, size_t size, const ParspanChunkHeader *fields,
                             ParspanChunkHeader **chunk);
/* Adds a sized record to the facts chunk `*chunk`, which is replaced when NULL or full. */
int parspan_writer_add_fact(ParspanWriter *writer, ParspanChunkHeader **chunk, uint8_t tag,
                            const ParspanField *fields, size_t count);
/* Adds whole records as a sealed chunk of facts. It has the anchor and rates of `clocks`, if given.
 */
int parspan_writer_add_facts(ParspanWriter *writer, const uint8_t *records, uint32_t length,
                             const ParspanChunkHeader *clocks);
/* Stores the checksum of a chunk that its process left unsealed. */
int parspan_writer_seal_at(const ParspanWriter *writer, uint64_t offset, uint64_t checksum);
void parspan_writer_set_bound(ParspanWriter *writer, ParspanBound bound);
/* Cuts off any padding. */
void parspan_writer_close(ParspanWriter *writer);

static inline uint8_t *parspan_chunk_records(const ParspanChunkHeader *chunk) {
  return (uint8_t *)(chunk + 1);
}

uint64_t parspan_hash(const void *bytes, size_t length);
/* Never 0. */
uint64_t parspan_chunk_checksum(const ParspanChunkHeader *chunk);
/* Seals and unmaps; NULL is allowed. */
void parspan_chunk_close(ParspanChunkHeader *chunk);
