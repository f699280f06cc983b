/* Wrappers for gcc's taskloops. libomp divides their ranges as if they were unsigned, rising and
 * not empty, and runs iterations that do not exist otherwise. It gets those loops renumbered. */
#include "gnu.h"

#include <string.h>

enum {
  COUNTS_UP = 1 << 8,
  HAS_REDUCTIONS = 1 << 12,
};

typedef void Copy(void *to, void *from);

/* How gcc's data for a taskloop's task begins. The runtime fills in the range. */
typedef struct {
  uint64_t first;
  uint64_t end;
  void *reductions; /* only with HAS_REDUCTIONS */
} Prefix;

/* The data of a loop that counts up from 0. The program's own data follows at `offset`. */
typedef struct {
  Prefix prefix;
  ParspanGnuBody body;
  Copy *copy;
  uint64_t from;
  uint64_t step;
  size_t offset;
} Renumbered;

typedef void Taskloop(ParspanGnuBody body, void *data, Copy *copy, long size, long alignment,
                      unsigned flags, unsigned long tasks, int priority, uint64_t from, uint64_t to,
                      uint64_t step);

static void run_renumbered(void *data) {
  const Renumbered *loop = data;
  uint64_t *range = (uint64_t *)((char *)data + loop->offset);
  range[0] = loop->from + loop->prefix.first * loop->step;
  range[1] = loop->from + loop->prefix.end * loop->step;
  loop->body(range);
}

static void copy_renumbered(void *to, void *from) {
  const Renumbered *loop = from;
  loop->copy((char *)to + loop->offset, (char *)from + loop->offset);
}

/* gcc does not extend the sign of a narrow unsigned index's negative step. */
static uint64_t as_negative(uint64_t step) {
  int zeros = __builtin_clzll(step | 1);
  return zeros ? step | ~(UINT64_MAX >> zeros) : step;
}

static void renumber(Taskloop *real, Renumbered loop, const void *data, long size, long alignment,
                     unsigned flags, unsigned long tasks, int priority, uint64_t count) {
  size_t aligned =
      (size_t)alignment > _Alignof(Renumbered) ? (size_t)alignment : _Alignof(Renumbered);
  loop.offset = parspan_divide_up(sizeof loop, aligned) * aligned;
  if (flags & HAS_REDUCTIONS)
    loop.prefix.reductions = ((const Prefix *)data)->reductions;
  _Alignas(Renumbered) char both[loop.offset + (size_t)size];
  memcpy(both, &loop, sizeof loop);
  memcpy(both + loop.offset, data, (size_t)size);
  real(run_renumbered, both, loop.copy ? copy_renumbered : NULL, (long)sizeof both, (long)aligned,
       flags | COUNTS_UP, tasks, priority, 0, count, 1);
}

#define WRAP_TASKLOOP(name, Index)                                                                 \
  PARSPAN_EXPORT void name(ParspanGnuBody body, void *data, Copy *copy, long size, long alignment, \
                           unsigned flags, unsigned long tasks, int priority, uint64_t from,       \
                           uint64_t to, uint64_t step) {                                           \
    ParspanRuntime *runtime = parspan_gnu_task(body, PARSPAN_CALLER());                            \
    Taskloop *real = PARSPAN_REAL(name, runtime);                                                  \
    bool up = flags & COUNTS_UP;                                                                   \
    bool runs = up ? (Index)from < (Index)to : (Index)from > (Index)to;                            \
    if ((up && runs && from < to) || !parspan_gnu_is_emulated(runtime)) {                          \
      real(body, data, copy, size, alignment, flags, tasks, priority, from, to, step);             \
      return;                                                                                      \
    }                                                                                              \
    step = up ? step : as_negative(step);                                                          \
    uint64_t count =                                                                               \
        runs ? parspan_divide_up(up ? to - from : from - to, up ? step : 0 - step) : 0;            \
    renumber(real, (Renumbered){.body = body, .copy = copy, .from = from, .step = step}, data,     \
             size, alignment, flags, tasks, priority, count);                                      \
  }

WRAP_TASKLOOP(GOMP_taskloop, int64_t)
WRAP_TASKLOOP(GOMP_taskloop_ull, uint64_t)
