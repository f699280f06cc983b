#include "script.h"

#include "format/folder.h"

#define NUMBER PARSPAN_NUMBER
#define RANKS_ON_A_HOST 100

Script *script_new_rank(RankScript rank) {
  Script *script = script_new(PARSPAN_CLOCK_CPU);
  g_autofree char *host = g_strdup_printf("node%u", rank.rank / RANKS_ON_A_HOST);
  FACT(script, PARSPAN_RECORD_JOB, NUMBER(rank.rank), NUMBER(rank.size), parspan_field_text(host),
       NUMBER(1234), NUMBER(0));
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

void rank_write(const char *folder, RankScript rank) {
  g_autoptr(Script) script = script_new_rank(rank);
  g_autoptr(GBytes) bytes = script_bytes(script);
  g_autofree char *name = g_strdup_printf("42-0.rank-%u" PARSPAN_PART_SUFFIX, rank.rank);
  g_assert_no_errno(g_mkdir_with_parents(folder, 0700));
  if (!parspan_folder_is_profile(folder))
    write_file(folder, PARSPAN_MARKER, "job", 3);
  write_file(folder, name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}
