/* The container that parts and samples files share: a header, then chunks. */
#pragma once

#include "profile/part.h"

/* Maps a file, and tells whether its writer still holds it. */
GBytes *parspan_chunks_map(const char *path, bool *is_live, GError **error);
gboolean parspan_chunks_check_header(const char *path, GBytes *bytes, GError **error);
/* The ParspanChunk that check, in the file's order. In a live file, what is still being added is
 * left out, and is not damage. `skims` leaves the checksums of events untested. */
GArray *parspan_chunks_find(GBytes *bytes, bool is_live, bool skims, bool *damaged);
/* Takes in the records that a live chunk has gained since it was found. */
void parspan_chunk_catch_up(ParspanChunk *chunk, GBytes *bytes);

/* For a chunk that its writer may be changing. */
ParspanChunkHeader parspan_chunk_copy_header(const ParspanChunkHeader *shared);
/* Whether the chunk at `start`, with `room` bytes from there, fits and has its checksum. */
bool parspan_chunk_checks(const ParspanChunkHeader *header, const void *start, size_t room);
