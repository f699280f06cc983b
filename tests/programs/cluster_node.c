/* Preloaded, shows the launcher a node with NODE_CPUS, of which it may use the first NODE_ALLOWED.
 * The events of CPUs that this machine lacks have rings, but never count. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static long setting(const char *name) {
  const char *text = getenv(name);
  return text && strcmp(program_invocation_short_name, "parspan") == 0 ? strtol(text, NULL, 10) : 0;
}

long sysconf(int name) {
  long cpus =
      name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN ? setting("NODE_CPUS") : 0;
  return cpus ? cpus : REAL(sysconf)(name);
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpus) {
  if (!setting("NODE_ALLOWED"))
    return REAL(sched_getaffinity)(pid, size, cpus);
  CPU_ZERO_S(size, cpus);
  for (long cpu = 0; cpu < setting("NODE_ALLOWED"); cpu++)
    CPU_SET_S(cpu, size, cpus);
  return 0;
}

long syscall(long number, ...) {
  long a[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++)
    a[i] = va_arg(arguments, long);
  va_end(arguments);
  if (number == SYS_perf_event_open && (int)a[2] >= REAL(sysconf)(_SC_NPROCESSORS_ONLN)) {
    ((struct perf_event_attr *)a[0])->enable_on_exec = 0;
    a[2] = 0;
  }
  return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
