/* Even a call for the coarse clock takes a quarter as long as an uncontended lock. It reads a page
 * that the kernel maps into every process. That page has no fixed layout, so the clock's
 * nanoseconds are found by their value. */
#include "record/jiffy.h"

#include "format/aside.h"
#include "record/guest.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SEARCHED_WORDS 1024U
#define TRIES 3
#define LONGEST_LINE 256

typedef const volatile uint32_t Word;

static int find_page(void *page) {
  char text[4096];
  char line[LONGEST_LINE];
  size_t length = 0;
  int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return errno;
  for (ssize_t size; (size = read(fd, text, sizeof text)) > 0;) {
    for (ssize_t i = 0; i < size; i++) {
      line[length] = (char)(text[i] == '\n' ? '\0' : text[i]);
      if (text[i] == '\n' && strstr(line, " [vvar]") && !strchr(line, '/'))
        *(Word **)page = (Word *)strtoul(line, NULL, 16);
      length = text[i] == '\n' ? 0 : length + (length + 1 < sizeof line);
    }
  }
  close(fd);
  return 0;
}

static Word *search(void) {
  static const uint32_t still;
  Word *page = NULL;
  parspan_aside(find_page, (void *)&page);
  /* The kernel says EFAULT where reading would raise a signal. */
  if (page && access((const char *)page, F_OK) != 0 && errno == EFAULT)
    return &still;
  for (int try = 0; page && try < TRIES; try++) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    for (size_t i = 0; now.tv_nsec && i < SEARCHED_WORDS; i++)
      if (page[i] == now.tv_nsec)
        return &page[i];
  }
  return &still;
}

Word *parspan_jiffy_find(void) {
  static Word *found;
  PARSPAN_VISIT();
  if (!__atomic_load_n(&found, __ATOMIC_RELAXED))
    __atomic_store_n(&found, search(), __ATOMIC_RELAXED);
  return __atomic_load_n(&found, __ATOMIC_RELAXED);
}

uint64_t parspan_jiffy_ns(void) {
  struct timespec length;
  clock_getres(CLOCK_MONOTONIC_COARSE, &length);
  return (uint64_t)length.tv_nsec;
}
