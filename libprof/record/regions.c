/* The annotations of parspan.h. A name is numbered by its bytes, since it may be built at run time.
 */
#include "record/process.h"

#include <string.h>

#define N_SLOTS ((size_t)2 * PARSPAN_MAX_REGIONS)

typedef struct {
  uint64_t hash;
  uint32_t number; /* 0 while the slot is empty; written last */
} Slot;

static struct {
  ParspanSpinLock lock;
  uint32_t last_number;
  Slot slots[N_SLOTS];
} names;

static Slot *find(uint64_t hash, uint32_t *number) {
  for (size_t index = hash % N_SLOTS;; index = (index + 1) % N_SLOTS) {
    *number = __atomic_load_n(&names.slots[index].number, __ATOMIC_ACQUIRE);
    if (!*number || names.slots[index].hash == hash)
      return &names.slots[index];
  }
}

/* 0 past the limit. */
static uint32_t number_of(const char *name, size_t length) {
  uint64_t hash = parspan_hash(name, length);
  uint32_t number;
  find(hash, &number);
  if (number || __atomic_load_n(&names.last_number, __ATOMIC_RELAXED) + 1 == PARSPAN_MAX_REGIONS)
    return number;
  parspan_spin_lock(&names.lock);
  Slot *slot = find(hash, &number);
  if (!number && names.last_number + 1 < PARSPAN_MAX_REGIONS) {
    number = __atomic_add_fetch(&names.last_number, 1, __ATOMIC_RELAXED);
    parspan_fact(PARSPAN_RECORD_REGION,
                 PARSPAN_FIELDS(PARSPAN_NUMBER(number), parspan_field_bytes(name, length)));
    slot->hash = hash;
    __atomic_store_n(&slot->number, number, __ATOMIC_RELEASE);
  }
  parspan_spin_unlock(&names.lock);
  return number;
}

/* Programs that were built with any release of parspan.h look this up by name. A `length` of
 * SIZE_MAX means that the name ends in a zero. */
PARSPAN_EXPORT void parspan_annotate_1(int begins, const char *name, size_t length) {
  if (!name || parspan_holds_spin_lock)
    return;
  ParspanThread *thread = parspan_thread_attach_root();
  if (thread && !thread->is_writing)
    parspan_emit1(
        thread, begins ? PARSPAN_EVENT_BEGIN_REGION : PARSPAN_EVENT_END_REGION,
        number_of(name, strnlen(name, length < PARSPAN_TEXT_MAX ? length : PARSPAN_TEXT_MAX)));
}

void parspan_regions_forget(void) {
  if (names.last_number || names.lock.held)
    memset(&names, 0, sizeof names);
}
