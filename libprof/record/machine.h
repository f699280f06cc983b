/* What the kernel grants this process: CPUs, a quota, and time lost to either. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Room for 8,192 CPUs. */
typedef struct {
  uint64_t words[128];
} ParspanCpuMask;

typedef struct {
  uint32_t hardware_threads;
  uint32_t threads_per_core;
  uint32_t allowed_cpus;
  uint32_t quota_millicpus; /* the tightest of the cgroup and its ancestors; 0: none */
  uint64_t throttled_ns;    /* of that cgroup, since it was made */
} ParspanMachine;

/* `root` is put before every path in /proc and /sys: "" outside tests. */
ParspanMachine parspan_machine_read(const char *root);

/* Whether that many busy threads would each have a CPU, and stay within the quota. */
static inline bool parspan_machine_fits(const ParspanMachine *machine, uint64_t threads) {
  return threads <= machine->allowed_cpus &&
         (!machine->quota_millicpus || 1000 * threads <= machine->quota_millicpus);
}

/* Fills in the calling thread's mask and returns how many of its bytes are in use. */
size_t parspan_affinity_read(ParspanCpuMask *mask);

/* The most memory that the process has had resident, in KiB; 0 if that cannot be read. */
uint64_t parspan_peak_resident_kib(void);

/* Reads the start of a small file as text, and returns its length: 0 if it cannot be read. */
size_t parspan_small_file_read(const char *path, char *text, size_t size);

#define PARSPAN_THREAD_PATH_SIZE 64
/* One of the calling thread's files. Aside, /proc/thread-self would be another thread's. */
void parspan_thread_path(const char *name, char path[PARSPAN_THREAD_PATH_SIZE]);
