/* Drains the ring that the recorder's timers fill. The program can write anything there. */
#include "launcher/sampler/sources.h"

#include "format/arch.h"
#include "format/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct ParspanTimers {
  int fd;
  char *path;
  ParspanRing *ring;
};

static ParspanRing *map_ring(int fd) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(ParspanRing)) {
    errno = EFBIG; /* growing it would raise SIGXFSZ */
    return MAP_FAILED;
  }
  if (ftruncate(fd, sizeof(ParspanRing)) != 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
    return MAP_FAILED;
  return mmap(NULL, sizeof(ParspanRing), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

/* A file in memory keeps stacks off the disk, and leaves nothing behind if the launcher is killed.
 */
ParspanTimers *parspan_timers_open(void) {
  int fd = memfd_create("parspan-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0)
    return NULL;
  ParspanRing *ring = map_ring(fd);
  if (ring == MAP_FAILED) {
    int error = errno;
    close(fd);
    errno = error;
    return NULL;
  }
  ring->launcher = getpid();
  ring->magic = PARSPAN_RING_MAGIC;
  ParspanTimers *timers = g_new(ParspanTimers, 1);
  *timers = (ParspanTimers){
      .fd = fd, .path = g_strdup_printf("/proc/%d/fd/%d", getpid(), fd), .ring = ring};
  return timers;
}

const char *parspan_timers_path(const ParspanTimers *timers) {
  return timers->path;
}

void parspan_timers_close(ParspanTimers *timers) {
  __atomic_store_n(&timers->ring->is_closed, true, __ATOMIC_RELAXED);
  munmap(timers->ring, sizeof *timers->ring);
  close(timers->fd);
  g_free(timers->path);
  g_free(timers);
}

/* The page faults since the thread's last sample become one of their own. */
static void take_sample(const ParspanSlot *slot, size_t size, ParspanIntake *intake) {
  ParspanMoment moment = {.pid = slot->pid, .tid = slot->tid, .ticks = slot->ticks};
  ParspanSnapshot snapshot = {.registers = slot->registers,
                              .stack = slot->bytes,
                              .stack_size = size,
                              .pid = moment.pid,
                              .ticks = moment.ticks,
                              .mode = PARSPAN_MODE_FAULT};
  uint32_t weight_ns = slot->weight_ns;
  parspan_space_refresh(parspan_spaces_get(intake->spaces, moment.pid));
  if ((moment.weight_ns = slot->fault_ns < weight_ns ? slot->fault_ns : 0))
    parspan_intake_sample(intake, moment, &snapshot);
  moment.weight_ns = weight_ns - moment.weight_ns;
  snapshot.mode = PARSPAN_MODE_USER;
  parspan_intake_sample(intake, moment, &snapshot);
}

static void take_slot(const ParspanSlot *slot, ParspanIntake *intake) {
  size_t size = __atomic_load_n(&slot->size, __ATOMIC_RELAXED);
  size = MIN(size, sizeof slot->bytes);
  if (slot->kind == PARSPAN_SLOT_SAMPLE) {
    take_sample(slot, size, intake);
  } else if (slot->kind == PARSPAN_SLOT_EXEC) {
    g_autofree char *maps = g_strndup((const char *)slot->bytes, size);
    parspan_spaces_forget(intake->spaces, slot->pid);
    parspan_space_parse(parspan_spaces_get(intake->spaces, slot->pid), maps);
    parspan_store_image(intake->store, slot->pid, slot->ticks);
  } else if (slot->kind == PARSPAN_SLOT_FORK) {
    parspan_spaces_fork(intake->spaces, slot->tid, slot->pid);
    parspan_store_image(intake->store, slot->pid, slot->ticks);
  } else if (slot->kind == PARSPAN_SLOT_GAVE_WAY) {
    parspan_store_gave_way(intake->store, slot->pid, slot->ticks);
  }
}

typedef struct {
  uint64_t ticks;
  size_t slot;
} Arrival;

static int compare_arrivals(const void *a, const void *b) {
  uint64_t first = ((const Arrival *)a)->ticks;
  uint64_t second = ((const Arrival *)b)->ticks;
  return (first > second) - (first < second);
}

/* In order of time, and only up to now: a later slot may follow one that was passed as unfilled. */
void parspan_timers_drain(ParspanTimers *timers, ParspanIntake *intake) {
  ParspanRing *ring = timers->ring;
  uint64_t now = parspan_arch_ticks();
  Arrival arrivals[PARSPAN_RING_SLOTS];
  size_t count = 0;
  for (size_t i = 0; i < PARSPAN_RING_SLOTS; i++)
    if (__atomic_load_n(&ring->states[i], __ATOMIC_ACQUIRE) == PARSPAN_SLOT_FULL &&
        ring->slots[i].ticks <= now)
      arrivals[count++] = (Arrival){ring->slots[i].ticks, i};
  qsort(arrivals, count, sizeof *arrivals, compare_arrivals);
  for (size_t i = 0; i < count; i++) {
    take_slot(&ring->slots[arrivals[i].slot], intake);
    __atomic_store_n(&ring->states[arrivals[i].slot], PARSPAN_SLOT_FREE, __ATOMIC_RELEASE);
  }
  __atomic_store_n(&ring->next, 0, __ATOMIC_RELAXED);
  parspan_store_lost(intake->store, __atomic_exchange_n(&ring->lost, 0, __ATOMIC_RELAXED));
}
