#include "packed.h"

#include "format/writer.h"
#include "profile/chunks.h"

#include <string.h>

void packed_add_file(GByteArray *packed, GBytes *file) {
  ParspanPartHeader header = *(const ParspanPartHeader *)g_bytes_get_data(file, NULL);
  header.size = 0;
  g_byte_array_append(packed, (const guint8 *)&header, sizeof header);
  bool damaged = false;
  g_autoptr(GArray) chunks = parspan_chunks_find(file, false, false, &damaged);
  for (guint i = 0; i < chunks->len; i++) {
    const ParspanChunk *chunk = &g_array_index(chunks, ParspanChunk, i);
    ParspanChunkHeader open = chunk->header;
    open.checksum = open.size = open.length = 0;
    g_byte_array_append(packed, (const guint8 *)&open, sizeof open);
    g_byte_array_append(packed, chunk->records, chunk->header.length);
  }
}

/* The bytes up to the next header that has this magic at `offset`, or all of them. */
static size_t size_before_next(const guint8 *bytes, size_t size, const void *magic,
                               size_t magic_size, size_t offset) {
  const guint8 *found =
      size > offset + 1 ? memmem(bytes + offset + 1, size - offset - 1, magic, magic_size) : NULL;
  return found ? (size_t)(found - offset - bytes) : size;
}

/* `size` bytes of the chunk are given, and padded to whole blocks. */
static void fill_in(ParspanChunkHeader *chunk, size_t size) {
  uint32_t length = (uint32_t)(MAX(size, sizeof *chunk) - sizeof *chunk);
  if (!chunk->size) {
    chunk->size = (uint32_t)(size + -size % PARSPAN_BLOCK_SIZE);
    chunk->length = length;
  }
  if (chunk->checksum == 1)
    chunk->checksum = 0;
  else if (!chunk->checksum && chunk->length <= length)
    chunk->checksum = parspan_chunk_checksum(chunk);
}

static void add_blocks(GByteArray *file, const guint8 *bytes, size_t size) {
  static const guint8 zeros[PARSPAN_BLOCK_SIZE];
  guint start = file->len;
  g_byte_array_append(file, bytes, (guint)size);
  g_byte_array_append(file, zeros, -size % PARSPAN_BLOCK_SIZE);
  if (start)
    fill_in((ParspanChunkHeader *)(file->data + start), size);
}

GByteArray *packed_take_marker(const guint8 **packed, size_t *size) {
  size_t taken = size_before_next(*packed, *size, PARSPAN_PART_MAGIC, sizeof PARSPAN_PART_MAGIC, 0);
  GByteArray *marker = g_byte_array_append(g_byte_array_new(), *packed, (guint)taken);
  *packed += taken;
  *size -= taken;
  return marker;
}

GByteArray *packed_take_file(const guint8 **packed, size_t *size) {
  static const uint32_t chunk_magic = PARSPAN_CHUNK_MAGIC;
  size_t left = size_before_next(*packed, *size, PARSPAN_PART_MAGIC, sizeof PARSPAN_PART_MAGIC, 0);
  *size -= left;
  GByteArray *file = g_byte_array_new();
  while (left > 0) {
    size_t taken = size_before_next(*packed, left, &chunk_magic, sizeof chunk_magic,
                                    offsetof(ParspanChunkHeader, magic));
    add_blocks(file, *packed, taken);
    *packed += taken;
    left -= taken;
  }
  ParspanPartHeader *header = (ParspanPartHeader *)file->data;
  if (file->len && !header->size)
    header->size = file->len;
  return file;
}
