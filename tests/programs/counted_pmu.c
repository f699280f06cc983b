/* Preloaded, gives each thread two simulated counters, which may not count in the kernel. A process
 * with no real counter may not use rdpmc, so the handler of that fault answers for it. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNTERS 2

static __thread long events;
static __thread void *pages[COUNTERS];
static __thread int new_fd = -1;

void simulate_events(long count) {
  events += count;
}

static void answer_rdpmc(int number, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  if (memcmp((const void *)registers[REG_RIP], "\x0f\x33", 2) != 0)
    _exit(128 + number);
  registers[REG_RAX] = events;
  registers[REG_RDX] = 0;
  registers[REG_RIP] += 2;
}

static int find_counter(const void *page) {
  for (int i = 0; i < COUNTERS; i++)
    if (pages[i] == page)
      return i;
  return -1;
}

/* With LARGE_CORE, only that CPU counts, and a thread is elsewhere unless it is bound to it. */
static int is_on_small_core(void) {
  const char *large = getenv("LARGE_CORE");
  cpu_set_t cpus;
  return large && sched_getaffinity(0, sizeof cpus, &cpus) == 0 &&
         (CPU_COUNT(&cpus) > 1 || !CPU_ISSET(strtol(large, NULL, 10), &cpus));
}

static int open_counter(const struct perf_event_attr *attr) {
  errno = EACCES;
  if (!attr->exclude_kernel)
    return -1;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer_rdpmc, .sa_flags = SA_SIGINFO},
            NULL);
  struct perf_event_mmap_page page = {.index = is_on_small_core() ? 0 : find_counter(NULL) + 1,
                                      .pmc_width = 48,
                                      .cap_user_rdpmc = 1};
  new_fd = memfd_create("perf page", MFD_CLOEXEC);
  return write(new_fd, &page, sizeof page) < 0 ? -1 : new_fd;
}

long syscall(long number, ...) {
  long a[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++)
    a[i] = va_arg(arguments, long);
  va_end(arguments);
  const struct perf_event_attr *attr = (const void *)a[0];
  if (number == SYS_perf_event_open && attr->type != PERF_TYPE_SOFTWARE)
    return open_counter(attr);
  return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a[0], a[1], a[2], a[3], a[4],
                                                            a[5]);
}

void *mmap64(void *at, size_t size, int protection, int flags, int fd, off_t offset) {
  void *page = mmap(at, size, protection, flags, fd, offset);
  if (fd >= 0 && fd == new_fd && find_counter(NULL) >= 0)
    pages[find_counter(NULL)] = page;
  new_fd = -1;
  return page;
}

int munmap(void *at, size_t size) {
  if (find_counter(at) >= 0)
    pages[find_counter(at)] = NULL;
  return (int)syscall(SYS_munmap, at, size);
}
