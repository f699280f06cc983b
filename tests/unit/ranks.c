#include "script.h"

#include "format/folder.h"

#define NUMBER PARSPAN_NUMBER
#define RANKS_ON_A_HOST 100

static Script *begin_rank(uint32_t rank, uint32_t size) {
  Script *script = script_new(PARSPAN_CLOCK_CPU);
  g_autofree char *host = g_strdup_printf("node%u", rank / RANKS_ON_A_HOST);
  FACT(script, PARSPAN_RECORD_JOB, NUMBER(rank), NUMBER(size), parspan_field_text(host),
       NUMBER(1234), NUMBER(0));
  return script;
}

Script *script_new_member(uint32_t rank, uint32_t size) {
  Script *script = begin_rank(rank, size);
  FACT(script, PARSPAN_RECORD_NOTICE, NUMBER(PARSPAN_NOTICE_MPI));
  FACT(script, PARSPAN_RECORD_NOTICE, NUMBER(PARSPAN_NOTICE_MESSAGES));
  return script;
}

void thread_send(Thread *thread, uint32_t to, uint32_t tag) {
  EMIT(thread, 0, SEND, parspan_channel(to, tag));
}

void thread_receive(Thread *thread, uint64_t wait_ns, uint32_t from, uint32_t tag,
                    uint32_t posted) {
  EMIT(thread, 0, OPAQUE_WAIT, SITE(MPI));
  EMIT(thread, wait_ns, RESUME);
  EMIT(thread, 0, RECEIVED, parspan_channel(from, tag), posted);
}

void thread_meet(Thread *thread, uint64_t wait_ns, uint64_t key, uint32_t size) {
  EMIT(thread, 0, ARRIVE, key);
  EMIT(thread, 0, OPAQUE_WAIT, SITE(MPI));
  EMIT(thread, wait_ns, RESUME);
  EMIT(thread, 0, DEPART, key, size);
}

Script *script_new_rank(RankScript rank) {
  Script *script = begin_rank(rank.rank, rank.size);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (uint32_t i = 0; i < rank.tasks; i++)
    thread_run_task(team[i % 2], rank.task_ns, NULL);
  script_join(team, 2);
  if (rank.wait_ns) {
    FACT(script, PARSPAN_RECORD_NOTICE, NUMBER(PARSPAN_NOTICE_MPI));
    EMIT(script->main, 0, OPAQUE_WAIT, SITE(MPI));
    EMIT(script->main, rank.wait_ns, RESUME);
  }
  script->exits = !rank.dies;
  return script;
}

static void write_file(const char *folder, const char *name, const void *data, size_t size) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  g_assert_true(
      g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

void script_write_rank(Script *script, const char *folder, uint32_t rank) {
  g_autoptr(GBytes) bytes = script_bytes(script);
  g_autofree char *name = g_strdup_printf("42-0.rank-%u" PARSPAN_PART_SUFFIX, rank);
  g_assert_no_errno(g_mkdir_with_parents(folder, 0700));
  if (!parspan_folder_is_profile(folder))
    write_file(folder, PARSPAN_MARKER, "job", 3);
  write_file(folder, name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
  script_free(script);
}

void rank_write(const char *folder, RankScript rank) {
  script_write_rank(script_new_rank(rank), folder, rank.rank);
}
