#include "verbs/loops/input.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the child: its output is the copy, and its descriptor 3 the pipe. */
static void connect_relay(gpointer data) {
  const int *outputs = data;
  dup2(outputs[0], STDOUT_FILENO);
  dup2(outputs[1], 3);
  fcntl(3, F_SETFD, 0);
}

/* tee writes its standard output first, so the copy never lacks what the program has read. */
static gboolean start_relay(ParspanInput *input, GError **error) {
  int ends[2];
  char *argv[] = {"tee", "/dev/fd/3", NULL};
  if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
    return FALSE;
  gboolean has_started =
      g_spawn_async(NULL, argv, NULL,
                    G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN |
                        G_SPAWN_STDERR_TO_DEV_NULL,
                    connect_relay, (int[]){input->copy, ends[1]}, &input->relay, error);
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
