#include "record/machine.h"

#include "format/aside.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  const char *path;
  char *text;
  size_t size;
  ssize_t length;
} SmallFile;

static int read_small_file(void *data) {
  SmallFile *file = data;
  int fd = open(file->path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return errno;
  file->length = read(fd, file->text, file->size - 1);
  close(fd);
  return 0;
}

size_t parspan_small_file_read(const char *path, char *text, size_t size) {
  SmallFile file = {.path = path, .text = text, .size = size};
  parspan_aside(read_small_file, &file);
  size_t length = file.length < 0 ? 0 : (size_t)file.length;
  text[length] = '\0';
  return length;
}

/* The link has the thread's ID as /proc knows it, which gettid() need not. */
void parspan_thread_path(const char *name, char path[PARSPAN_THREAD_PATH_SIZE]) {
  char thread[32] = "";
  *path = '\0';
  if (readlink("/proc/thread-self", thread, sizeof thread - 1) > 0)
    snprintf(path, PARSPAN_THREAD_PATH_SIZE, "/proc/%s/%s", thread, name);
}

static size_t read_in(const char *folder, const char *name, char *text, size_t size) {
  char path[PATH_MAX + NAME_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return parspan_small_file_read(path, text, size);
}

static uint64_t number_after(const char *text, const char *key) {
  const char *found = strstr(text, key);
  return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

uint64_t parspan_peak_resident_kib(void) {
  char status[2048];
  parspan_small_file_read("/proc/self/status", status, sizeof status);
  return number_after(status, "\nVmHWM:");
}

/* Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file; version 1 has two, and -1 for none. */
static uint32_t quota_of(const char *folder) {
  char text[64];
  char *rest = text;
  long long quota;
  if (read_in(folder, "cpu.max", text, sizeof text)) {
    quota = strtoll(text, &rest, 10);
  } else {
    read_in(folder, "cpu.cfs_quota_us", text, sizeof text);
    quota = strtoll(text, NULL, 10);
    if (quota > 0)
      read_in(folder, "cpu.cfs_period_us", text, sizeof text);
  }
  long long period = strtoll(rest, NULL, 10);
  return quota > 0 && period > 0 ? (uint32_t)(quota * 1000 / period) : 0;
}

/* A container sees its own cgroup at the mount point, so folders on the way may be missing. */
static void read_cgroup(ParspanMachine *machine, const char *root, const char *mount,
                        const char *group) {
  char folder[PATH_MAX];
  size_t top = (size_t)snprintf(folder, sizeof folder, "%s%s", root, mount);
  snprintf(folder + top, sizeof folder - top, "%s", strcmp(group, "/") == 0 ? "" : group);
  for (char *slash = folder; slash; slash = strrchr(folder + top, '/')) {
    if (slash != folder)
      *slash = '\0';
    uint32_t quota = quota_of(folder);
    if (quota && (!machine->quota_millicpus || quota < machine->quota_millicpus)) {
      char text[512];
      read_in(folder, "cpu.stat", text, sizeof text);
      machine->quota_millicpus = quota;
      machine->throttled_ns =
          number_after(text, "throttled_usec ") * 1000 + number_after(text, "throttled_time ");
    }
  }
}

static bool lists_cpu(char *controllers) {
  for (char *name; (name = strsep(&controllers, ","));)
    if (strcmp(name, "cpu") == 0)
      return true;
  return false;
}

static void read_cgroups(ParspanMachine *machine, const char *root) {
  char text[4096];
  read_in(root, "proc/self/cgroup", text, sizeof text);
  char *lines = text;
  for (char *line; (line = strsep(&lines, "\n"));) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (line && !*controllers)
      read_cgroup(machine, root, "/sys/fs/cgroup", line);
    else if (line && lists_cpu(controllers))
      read_cgroup(machine, root, "/sys/fs/cgroup/cpu", line);
  }
}

static uint32_t threads_per_core(const char *root) {
  char mask[2400];
  uint32_t count = 0;
  read_in(root, "sys/devices/system/cpu/cpu0/topology/thread_siblings", mask, sizeof mask);
  for (const char *at = mask; *at; at++) {
    char digit[2] = {*at};
    count += (uint32_t)__builtin_popcountl(strtoul(digit, NULL, 16));
  }
  return count ? count : 1;
}

size_t parspan_affinity_read(ParspanCpuMask *mask) {
  size_t words = sizeof mask->words / sizeof *mask->words;
  if (sched_getaffinity(0, sizeof *mask, (cpu_set_t *)mask) != 0)
    *mask = (ParspanCpuMask){0};
  while (words > 0 && !mask->words[words - 1])
    words--;
  return words * sizeof *mask->words;
}

static uint32_t count_mask(const ParspanCpuMask *mask) {
  return (uint32_t)CPU_COUNT_S(sizeof *mask, (const cpu_set_t *)mask);
}

typedef struct {
  const char *root;
  ParspanMachine machine;
} Survey;

/* sysconf() too opens a file. */
static int survey_machine(void *data) {
  Survey *survey = data;
  survey->machine.hardware_threads = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
  survey->machine.threads_per_core = threads_per_core(survey->root);
  read_cgroups(&survey->machine, survey->root);
  return 0;
}

ParspanMachine parspan_machine_read(const char *root) {
  ParspanCpuMask mask;
  parspan_affinity_read(&mask);
  Survey survey = {root, {.allowed_cpus = count_mask(&mask)}};
  parspan_aside(survey_machine, &survey);
  return survey.machine;
}
