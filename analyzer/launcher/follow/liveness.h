/* Whether a part is still being written. On NFS, trying its lock first writes all its dirty pages
 * to the server, and the program then faults on each again. So while a process has the part's ID,
 * the lock is tried only once a second there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero at first. */
typedef struct {
  bool is_on_nfs;
  uint64_t next_try_ns; /* 0 before the first */
} ParspanLiveness;

bool parspan_liveness_check(ParspanLiveness *liveness, const char *path);
/* Never tries the lock. It is a hint, since an ID outlives exec() and may be of another namespace.
 */
bool parspan_part_has_process(const char *path);
