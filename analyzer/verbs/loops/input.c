#include "verbs/loops/input.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* tee writes its standard output first, so the copy never lacks what the program has read. */
static gboolean start_relay(ParspanInput *input, GError **error) {
  int ends[2];
  const char *argv[] = {"tee", "/dev/fd/3", NULL};
  if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
    return FALSE;
  gboolean has_started = g_spawn_async_with_pipes_and_fds(
      NULL, argv, NULL,
      G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN |
          G_SPAWN_STDERR_TO_DEV_NULL,
      NULL, NULL, -1, input->copy, -1, &ends[1], &(int){3}, 1, &input->relay, NULL, NULL, NULL,
      error);
  if (has_started)
    dup2(ends[0], STDIN_FILENO);
  close(ends[0]);
  close(ends[1]);
  return has_started;
}

gboolean parspan_input_keep(ParspanInput *input, GError **error) {
  struct stat status;
  *input = (ParspanInput){0};
  if (fstat(STDIN_FILENO, &status) != 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
    return TRUE;
  g_autofree char *path = NULL;
  input->copy = g_file_open_tmp("parspan-input-XXXXXX", &path, error);
  if (input->copy < 0)
    return FALSE;
  g_unlink(path);
  fcntl(input->copy, F_SETFD, FD_CLOEXEC);
  return start_relay(input, error);
}

void parspan_input_rewind(ParspanInput *input) {
  if (!input->relay)
    return;
  kill(input->relay, SIGKILL);
  waitpid(input->relay, NULL, 0);
  lseek(input->copy, 0, SEEK_SET);
  dup2(input->copy, STDIN_FILENO);
  close(input->copy);
}
