#include "profile/chunks.h"

#include "format/folder.h"
#include "format/writer.h"
#include "profile/error.h"

#include <fcntl.h>
#include <string.h>

GBytes *parspan_chunks_map(const char *path, bool *is_live, GError **error) {
  if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "%s is not a file. " PARSPAN_RECORD_AGAIN, path);
    return NULL;
  }
  *is_live = parspan_file_is_locked(AT_FDCWD, path);
  g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
  if (!file)
    return NULL;
  g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
  size_t size = parspan_exchange_used_size(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
  return g_bytes_new_from_bytes(bytes, 0, size);
}

gboolean parspan_chunks_check_header(const char *path, GBytes *bytes, GError **error) {
  size_t size;
  const ParspanPartHeader *header = g_bytes_get_data(bytes, &size);
  if (size < sizeof *header || memcmp(header->magic, PARSPAN_PART_MAGIC, sizeof header->magic) != 0)
    return parspan_fail(error, PARSPAN_ERROR_FAILED, "%s is %s. " PARSPAN_RECORD_AGAIN, path,
                        size < sizeof *header ? "empty or cut off" : "damaged, or not a profile");
  if (header->major != PARSPAN_FORMAT_MAJOR)
    return parspan_fail(error, PARSPAN_ERROR_NEWER_FORMAT,
                        "%s has format version %u.%u, and this parspan reads version %u. "
                        "Read it with a newer parspan.",
                        path, header->major, header->minor, PARSPAN_FORMAT_MAJOR);
  return TRUE;
}

/* The writer stores the magic after the other fields, and the checksum after the last length. */
ParspanChunkHeader parspan_chunk_copy_header(const ParspanChunkHeader *shared) {
  uint32_t magic = __atomic_load_n(&shared->magic, __ATOMIC_ACQUIRE);
  uint64_t checksum = __atomic_load_n(&shared->checksum, __ATOMIC_ACQUIRE);
  ParspanChunkHeader header = *shared;
  header.magic = magic;
  header.checksum = checksum;
  header.length = __atomic_load_n(&shared->length, __ATOMIC_ACQUIRE);
  return header;
}

bool parspan_chunk_checks(const ParspanChunkHeader *header, const void *start, size_t room) {
  return header->size >= PARSPAN_BLOCK_SIZE && header->size % PARSPAN_BLOCK_SIZE == 0 &&
         header->length <= MIN(header->size, room) - sizeof *header &&
         header->stream < PARSPAN_ID_STEP &&
         (!header->checksum || header->checksum == parspan_chunk_checksum(start));
}

static bool is_blank(const uint8_t *bytes, size_t size) {
  return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Blank blocks are space that was handed out just before a kill or a failed write. Chunks do not
 * overlap, so the search ends once those that fail claim twice the file: it stays linear. */
GArray *parspan_chunks_find(GBytes *bytes, bool is_live, bool skims, bool *damaged) {
  size_t size;
  const uint8_t *data = g_bytes_get_data(bytes, &size);
  const ParspanPartHeader *file = (const void *)data;
  *damaged |= !is_live && file->size != size && !file->stop_errno;
  GArray *chunks = g_array_new(FALSE, FALSE, sizeof(ParspanChunk));
  size_t failed_bytes = 0;
  for (size_t offset = PARSPAN_BLOCK_SIZE;
       offset + sizeof(ParspanChunkHeader) <= size && failed_bytes <= 2 * size;) {
    const uint8_t *start = data + offset;
    ParspanChunk chunk = {.header = parspan_chunk_copy_header((const void *)start),
                          .records = start + sizeof chunk.header,
                          .offset = offset};
    bool has_magic = chunk.header.magic == PARSPAN_CHUNK_MAGIC;
    ParspanChunkHeader tested = chunk.header;
    tested.checksum = skims && tested.stream != PARSPAN_STREAM_FACTS ? 0 : tested.checksum;
    if (has_magic && parspan_chunk_checks(&tested, start, size - offset)) {
      g_array_append_val(chunks, chunk);
      offset += chunk.header.size;
    } else {
      bool is_growing = is_live && (!has_magic || chunk.header.size > size - offset);
      *damaged |= !is_growing && !is_blank(start, MIN(PARSPAN_BLOCK_SIZE, size - offset));
      failed_bytes += has_magic && !is_growing ? MIN(chunk.header.length, size - offset) : 0;
      offset += PARSPAN_BLOCK_SIZE;
    }
  }
  return chunks;
}

void parspan_chunk_catch_up(ParspanChunk *chunk, GBytes *bytes) {
  const void *start = chunk->records - sizeof chunk->header;
  ParspanChunkHeader header = parspan_chunk_copy_header(start);
  if (!chunk->header.checksum &&
      parspan_chunk_checks(&header, start, g_bytes_get_size(bytes) - chunk->offset))
    chunk->header = header;
}
