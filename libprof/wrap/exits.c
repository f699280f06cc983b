/* The calls that end a program without running the recorder's destructor. Inside the C library none
 * of them goes through another's wrapper. */
#include "wrap/next.h"

#include "record/ending.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* Each is looked up at the start, since its first caller may be a signal handler or a vfork()
 * child.
 */
#define DECLARE_NEXT(name)                                                                         \
  static __typeof__(name) *next_##name(void) {                                                     \
    return PARSPAN_NEXT(name);                                                                     \
  }                                                                                                \
  __attribute__((constructor)) static void find_##name(void) {                                     \
    next_##name();                                                                                 \
  }

#define WRAP_EXIT(name)                                                                            \
  DECLARE_NEXT(name)                                                                               \
  PARSPAN_EXPORT void name(int status) {                                                           \
    parspan_ending_now();                                                                          \
    next_##name()(status);                                                                         \
    __builtin_unreachable();                                                                       \
  }

WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)

static bool announce_exec(void) {
  parspan_ending_check_successor();
  return parspan_ending_announce();
}

static int stay(bool was_announced, int result) {
  if (was_announced)
    parspan_ending_revoke();
  return result;
}

#define WRAP_EXEC(name, parameters, ...)                                                           \
  DECLARE_NEXT(name)                                                                               \
  PARSPAN_EXPORT int name parameters {                                                             \
    bool was_announced = announce_exec();                                                          \
    return stay(was_announced, next_##name()(__VA_ARGS__));                                        \
  }

WRAP_EXEC(execv, (const char *path, char *const words[]), path, words)
WRAP_EXEC(execvp, (const char *file, char *const words[]), file, words)
WRAP_EXEC(execve, (const char *path, char *const words[], char *const settings[]), path, words,
          settings)
WRAP_EXEC(execvpe, (const char *file, char *const words[], char *const settings[]), file, words,
          settings)
WRAP_EXEC(fexecve, (int fd, char *const words[], char *const settings[]), fd, words, settings)
WRAP_EXEC(execveat,
          (int folder, const char *path, char *const words[], char *const settings[], int flags),
          folder, path, words, settings, flags)

/* It returns in a child, or if there is none. */
DECLARE_NEXT(daemon)
PARSPAN_EXPORT int daemon(int keeps_directory, int keeps_streams) {
  bool was_announced = parspan_ending_announce();
  return stay(was_announced, next_daemon()(keeps_directory, keeps_streams));
}

static size_t count_words(const char *word, va_list *rest) {
  va_list copy;
  va_copy(copy, *rest);
  size_t count = 0;
  for (; word; word = va_arg(copy, const char *))
    count++;
  va_end(copy);
  return count;
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list *rest,
                     bool has_settings) {
  size_t count = count_words(first, rest);
  char *words[count + 1];
  words[0] = (char *)first;
  for (size_t i = 1; i <= count; i++)
    words[i] = va_arg(*rest, char *);
  return exec(path, words, has_settings ? va_arg(*rest, char **) : environ);
}

/* Not through the exported names, which the program or a library before ours may have wrapped. */
#define WRAP_EXEC_LIST(name, exec, has_settings)                                                   \
  PARSPAN_EXPORT int name(const char *path, const char *first, ...) {                              \
    bool was_announced = announce_exec();                                                          \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    int result = exec_list(next_##exec(), path, first, &rest, has_settings);                       \
    va_end(rest);                                                                                  \
    return stay(was_announced, result);                                                            \
  }

WRAP_EXEC_LIST(execl, execve, false)
WRAP_EXEC_LIST(execle, execve, true)
WRAP_EXEC_LIST(execlp, execvpe, false)

DECLARE_NEXT(kill)
PARSPAN_EXPORT int kill(pid_t pid, int number) {
  if (pid > 0 && number == SIGTERM)
    parspan_ending_dismiss(pid);
  return next_kill()(pid, number);
}
