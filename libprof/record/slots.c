#include "record/slots.h"

#include "format/arch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The path is one of the launcher's descriptors, and may be any file once the launcher has gone. */
ParspanRing *parspan_ring_open(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size != sizeof(ParspanRing))
    return NULL;
  int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0)
    return NULL;
  ParspanRing *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  if (ring == MAP_FAILED)
    return NULL;
  madvise(ring, sizeof *ring, MADV_DONTDUMP);
  if (ring->magic == PARSPAN_RING_MAGIC && !parspan_ring_is_closed(ring))
    return ring;
  munmap(ring, sizeof *ring);
  return NULL;
}

bool parspan_ring_is_closed(const ParspanRing *ring) {
  return __atomic_load_n(&ring->is_closed, __ATOMIC_RELAXED);
}

ParspanSlot *parspan_ring_take(ParspanRing *ring, ParspanSlotKind kind, int pid) {
  uint32_t first = __atomic_fetch_add(&ring->next, 1, __ATOMIC_RELAXED);
  for (uint32_t i = 0; i < PARSPAN_RING_SLOTS; i++) {
    uint32_t index = (first + i) % PARSPAN_RING_SLOTS;
    uint8_t state = __atomic_load_n(&ring->states[index], __ATOMIC_RELAXED);
    if (state == PARSPAN_SLOT_FREE &&
        __atomic_compare_exchange_n(&ring->states[index], &state, PARSPAN_SLOT_TAKEN, false,
                                    __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
      ParspanSlot *slot = &ring->slots[index];
      slot->kind = kind;
      slot->pid = (uint32_t)pid;
      slot->ticks = parspan_arch_ticks();
      slot->size = 0;
      return slot;
    }
  }
  __atomic_fetch_add(&ring->lost, 1, __ATOMIC_RELAXED);
  if (kill(ring->launcher, 0) != 0 && errno == ESRCH)
    __atomic_store_n(&ring->is_closed, true, __ATOMIC_RELAXED);
  return NULL;
}

void parspan_ring_post(ParspanRing *ring, const ParspanSlot *slot) {
  __atomic_store_n(&ring->states[slot - ring->slots], PARSPAN_SLOT_FULL, __ATOMIC_RELEASE);
}

void parspan_slot_fill_with_maps(ParspanSlot *slot) {
  int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return;
  uint8_t block[1024];
  size_t end = 0; /* of the line so far, which follows the lines that are kept */
  for (ssize_t count; (count = read(fd, block, sizeof block)) > 0;) {
    for (ssize_t i = 0; i < count && end < sizeof slot->bytes; i++) {
      slot->bytes[end++] = block[i];
      if (block[i] == '\n' && memmem(slot->bytes + slot->size, end - slot->size, "xp ", 3))
        slot->size = end;
      else if (block[i] == '\n')
        end = slot->size;
    }
  }
  close(fd);
}
