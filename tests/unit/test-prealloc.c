/* The zeros that the launcher writes ahead of a part. */
#include "files.h"

#include "format/writer.h"
#include "launcher/follow/prealloc.h"
#include "profile/chunks.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/resource.h>

#define CHUNK PARSPAN_LARGEST_CHUNK
#define RECORD_BYTES (CHUNK - sizeof(ParspanChunkHeader))
#define RACED_CHUNKS 100U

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

static uint64_t file_size(const ParspanWriter *writer) {
  GStatBuf file;
  g_assert_no_errno(g_stat(writer->path, &file));
  return (uint64_t)file.st_size;
}

static bool has_next_chunk_in_prealloc(const ParspanWriter *writer) {
  return parspan_exchange_is_in_prealloc(writer->header,
                                         (ParspanRoom){writer->header->size, CHUNK});
}

/* As a reader finds it once its process has ended. */
static void assert_reads(const ParspanWriter *writer, guint n_chunks, bool is_damaged) {
  g_autoptr(GBytes) bytes = parspan_chunks_map(writer->path, &(bool){false}, NULL);
  bool damaged = false;
  g_autoptr(GArray) chunks = parspan_chunks_find(bytes, false, false, &damaged);
  g_assert_cmpuint(chunks->len, ==, n_chunks);
  g_assert_cmpint(damaged, ==, is_damaged);
}

static void test_use_and_drop(void) {
  ParspanWriter writer;
  create(&writer);
  uint64_t start = writer.header->size;
  g_assert_false(has_next_chunk_in_prealloc(&writer));
  parspan_prealloc_fill(writer.path, start + 2 * CHUNK + 1);
  g_assert_cmpuint(file_size(&writer), ==, start + 2 * CHUNK);
  for (int i = 0; i < 3; i++) {
    g_assert_cmpint(has_next_chunk_in_prealloc(&writer), ==, i < 2);
    add_full_chunk(&writer);
  }
  parspan_prealloc_fill(writer.path, start + 5 * CHUNK);
  assert_reads(&writer, 3, false); /* as if the launcher had been killed */
  parspan_prealloc_drop(writer.path, writer.header);
  g_assert_cmpuint(file_size(&writer), ==, start + 3 * CHUNK);
  g_assert_false(has_next_chunk_in_prealloc(&writer));
  assert_reads(&writer, 3, false);
  writer.header->size -= CHUNK;
  assert_reads(&writer, 3, true);
  parspan_writer_close(&writer);
}

/* One thread has its room, but another was the first to lengthen the file. */
static void test_hole_is_not_preallocated(void) {
  ParspanWriter writer;
  create(&writer);
  parspan_prealloc_fill(writer.path, writer.header->size + CHUNK);
  add_full_chunk(&writer);
  ParspanRoom hole = {writer.header->size, CHUNK};
  writer.header->size += CHUNK;
  add_full_chunk(&writer);
  parspan_prealloc_fill(writer.path, writer.header->size + CHUNK);
  g_assert_true(has_next_chunk_in_prealloc(&writer));
  g_assert_false(parspan_exchange_is_in_prealloc(writer.header, hole));
  parspan_exchange_of(writer.header)->is_open = 1;
  g_assert_false(has_next_chunk_in_prealloc(&writer));
  parspan_writer_close(&writer);
}

static void test_limits(void) {
  ParspanWriter writer;
  create(&writer);
  uint64_t start = writer.header->size;
  struct rlimit old;
  getrlimit(RLIMIT_FSIZE, &old);
  g_assert_no_errno(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2 * CHUNK, old.rlim_max}));
  parspan_prealloc_fill(writer.path, UINT64_MAX);
  g_assert_no_errno(setrlimit(RLIMIT_FSIZE, &old));
  g_assert_cmpuint(file_size(&writer), ==, start + CHUNK);
  parspan_prealloc_fill(writer.path, UINT64_MAX);
  g_assert_cmpuint(file_size(&writer), ==, start + PARSPAN_MAX_PREALLOC);
  assert_reads(&writer, 0, false);
  parspan_writer_close(&writer);
}

/* A recorder that could write nothing leaves one. */
static void test_empty_part(void) {
  put_file("empty.part", "");
  ParspanWriter writer;
  g_assert_cmpint(parspan_writer_reopen(&writer, "empty.part"), ==, 0);
  parspan_prealloc_drop(writer.path, writer.header);
  g_assert_cmpuint(file_size(&writer), ==, 0);
  parspan_writer_close(&writer);
}

static void *add_chunks(void *writer) {
  for (guint i = 0; i < RACED_CHUNKS / 2; i++)
    add_full_chunk(writer);
  return NULL;
}

static void test_race_loses_nothing(void) {
  ParspanWriter writer;
  create(&writer);
  GThread *threads[] = {g_thread_new("one", add_chunks, &writer),
                        g_thread_new("other", add_chunks, &writer)};
  for (uint64_t size = 0; size < RACED_CHUNKS * CHUNK;) {
    size = __atomic_load_n(&writer.header->size, __ATOMIC_RELAXED);
    parspan_prealloc_fill(writer.path, size + CHUNK);
  }
  for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
    g_thread_join(threads[i]);
  assert_reads(&writer, RACED_CHUNKS, false);
  parspan_writer_close(&writer);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_test_with_folder("/prealloc/use-and-drop", test_use_and_drop);
  add_test_with_folder("/prealloc/hole-is-not-preallocated", test_hole_is_not_preallocated);
  add_test_with_folder("/prealloc/limits", test_limits);
  add_test_with_folder("/prealloc/empty-part", test_empty_part);
  add_test_with_folder("/prealloc/race-loses-nothing", test_race_loses_nothing);
  return g_test_run();
}
