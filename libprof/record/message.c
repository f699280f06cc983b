#include "record/message.h"

#include "format/controls.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat first;
static bool was_open;

void parspan_message_init(void) {
  was_open = fstat(STDERR_FILENO, &first) == 0;
}

/* A program that closes its descriptors gets this number for a file of its own. */
static bool is_same_file(void) {
  struct stat now;
  return was_open && fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first.st_dev &&
         now.st_ino == first.st_ino;
}

/* One that was pending before the write is the program's. */
static void discard_signal(int number, const sigset_t *was_pending) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  if (!sigismember(was_pending, number))
    sigtimedwait(&only, NULL, &(struct timespec){0});
}

/* The locale is the program's, so the C library cannot be asked. No control takes four bytes. */
static size_t decode(const uint8_t *at, uint32_t *character) {
  size_t length = at[0] >> 5 == 6 ? 2 : at[0] >> 4 == 14 ? 3 : 1;
  *character = length > 1 ? at[0] & 0xff >> (length + 1) : at[0] < 0x80 ? at[0] : UINT32_MAX;
  for (size_t i = 1; i < length; i++) {
    if (at[i] >> 6 != 2)
      return i;
    *character = *character << 6 | (at[i] & 0x3f);
  }
  return length;
}

void parspan_message_clean(char *text) {
  char *end = text;
  for (size_t length; *text; text += length) {
    uint32_t character;
    length = decode((const uint8_t *)text, &character);
    if (parspan_is_control(character))
      *end++ = '?';
    else
      end = (char *)memmove(end, text, length) + length;
  }
  *end = '\0';
}

void parspan_message_print(const char *format, ...) {
  if (!is_same_file())
    return;
  sigset_t raised_by_write, mask, was_pending;
  sigemptyset(&raised_by_write);
  sigaddset(&raised_by_write, SIGPIPE);
  sigaddset(&raised_by_write, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &raised_by_write, &mask);
  sigpending(&was_pending);
  va_list arguments;
  va_start(arguments, format);
  if (vdprintf(STDERR_FILENO, format, arguments) < 0 && (errno == EPIPE || errno == EFBIG))
    discard_signal(errno == EPIPE ? SIGPIPE : SIGXFSZ, &was_pending);
  va_end(arguments);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
