/* A part of format 1.1 whose launcher was killed may end in zeros. */
#include "files.h"

#include "format/writer.h"
#include "profile/chunks.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#define CHUNK PARSPAN_LARGEST_CHUNK
#define RECORD_BYTES (CHUNK - sizeof(ParspanChunkHeader))
#define PADDED_FLAG_OFFSET 3320

static void create(ParspanWriter *writer) {
  g_assert_cmpint(parspan_writer_create(writer, ".", PARSPAN_PART_SUFFIX), ==, 0);
}

static void add_full_chunk(ParspanWriter *writer) {
  ParspanChunkHeader *chunk;
  g_assert_cmpint(
      parspan_writer_add_chunk(writer, CHUNK, &(ParspanChunkHeader){.stream = 1}, &chunk), ==, 0);
  memset(parspan_chunk_records(chunk), PARSPAN_EVENT_TICK, RECORD_BYTES);
  chunk->length = RECORD_BYTES;
  parspan_chunk_close(chunk);
}

/* As a reader finds it once its process has ended. */
static void assert_reads(const ParspanWriter *writer, guint n_chunks, bool is_damaged) {
  g_autoptr(GBytes) bytes = parspan_chunks_map(writer->path, &(bool){false}, NULL);
  bool damaged = false;
  g_autoptr(GArray) chunks = parspan_chunks_find(bytes, false, false, &damaged);
  g_assert_cmpuint(chunks->len, ==, n_chunks);
  g_assert_cmpint(damaged, ==, is_damaged);
}

static void test_padding(void) {
  ParspanWriter writer;
  create(&writer);
  add_full_chunk(&writer);
  g_assert_no_errno(truncate(writer.path, (off_t)(writer.header->size + PARSPAN_MAX_PADDING)));
  assert_reads(&writer, 1, true);
  ((char *)writer.header)[PADDED_FLAG_OFFSET] = 1;
  assert_reads(&writer, 1, false);
  g_assert_no_errno(truncate(writer.path, (off_t)(writer.header->size + 2 * PARSPAN_MAX_PADDING)));
  assert_reads(&writer, 1, true);
  parspan_writer_close(&writer);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_test_with_folder("/padding/is-no-damage-if-flagged", test_padding);
  return g_test_run();
}
