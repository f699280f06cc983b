/* Holds of locks. Two events cost several times as much as an uncontended lock, so a thread that
 * takes locks very often logs a random few of its holds, and only counts the rest. Each of those is
 * taken to be as long as its site's logged ones.
 *
 * A wrapper that can see that it will not wait starts with parspan_hold_try_count(). Otherwise it
 * asks parspan_hold_may_count(), and counts the hold if a try gets the lock. Any other hold is
 * logged. A release goes to parspan_hold_try_end(), and if that fails, to parspan_hold_end(). The
 * two tries call nothing, so that a wrapper can do without a frame. */
#pragma once

#include "record/recorder.h"

/* A caller has this one or its neighbour. */
static inline size_t parspan_lock_site_index(const void *caller) {
  return (uint32_t)(uintptr_t)caller * 0x9e3779b1U >> (32 - PARSPAN_LOCK_SITE_BITS);
}

PARSPAN_INLINE bool parspan_hold_sees_new_jiffy(void) {
  return *parspan_hold_counter.jiffy_word != parspan_hold_counter.jiffy;
}

/* NULL if the hold must be logged. `thread` may be NULL, but `caller` may not. */
PARSPAN_INLINE ParspanLockSite *parspan_hold_may_count(ParspanThread *thread, const void *caller) {
  if (PARSPAN_UNLIKELY(!thread || parspan_hold_counter.to_count <= 0))
    return NULL;
  ParspanHolds *holds = &thread->holds;
  size_t index = parspan_lock_site_index(caller);
  ParspanLockSite *site = &holds->sites[index];
  if (PARSPAN_UNLIKELY(site->caller != caller) &&
      (site = &holds->sites[index ^ 1])->caller != caller)
    return NULL;
  return PARSPAN_UNLIKELY(site->to_log || parspan_hold_sees_new_jiffy()) ? NULL : site;
}

PARSPAN_EXPORT void parspan_hold_count(ParspanThread *thread, ParspanLockSite *site,
                                       const void *lock);

/* Makes the latest hold's release go to parspan_hold_end(). */
PARSPAN_EXPORT void parspan_hold_forgo_try(ParspanThread *thread);

PARSPAN_INLINE void parspan_hold_put_on_top(ParspanLockSite *site, const void *lock) {
  parspan_hold_counter.to_count--;
  parspan_hold_counter.top_site = site;
  parspan_hold_counter.top_lock = lock;
  site->counted++;
  if (site->lock != (uintptr_t)lock)
    site->is_mixed = true;
}

PARSPAN_INLINE bool parspan_hold_try_count(const void *caller, const void *lock) {
  if (PARSPAN_UNLIKELY(parspan_hold_counter.to_count <= 0 || parspan_hold_counter.top_lock))
    return false;
  ParspanLockSite *site = &parspan_hold_counter.sites[parspan_lock_site_index(caller)];
  if (PARSPAN_UNLIKELY(site->quick_caller != caller || parspan_hold_sees_new_jiffy()))
    return false;
  parspan_hold_put_on_top(site, lock);
  return true;
}

PARSPAN_INLINE bool parspan_hold_try_end(const void *lock) {
  if (PARSPAN_UNLIKELY(parspan_hold_counter.top_lock != lock || parspan_hold_sees_new_jiffy()))
    return false;
  parspan_hold_counter.top_lock = NULL;
  return true;
}

typedef struct {
  const void *caller;
  const void *lock;
  uint32_t site;
  bool is_shared;
  bool has_waited; /* so it is not like those that are counted */
} ParspanTaken;

PARSPAN_EXPORT void parspan_hold_log(ParspanThread *thread, const ParspanTaken *taken);
PARSPAN_EXPORT bool parspan_hold_is_open(ParspanThread *thread, const void *lock);
/* Returns false, having written nothing, if the thread cannot have logged or counted the hold.
 * `caller` is NULL unless the lock may be a runtime's own. */
PARSPAN_EXPORT bool parspan_hold_end(ParspanThread *thread, const void *lock, const void *caller);

/* For a lock that cannot be tried, such as a critical section's. Each thread puts its name on the
 * lock before it waits and after, so one that finds its own there has no rival. */
typedef struct {
  const ParspanThread *thread;
} __attribute__((aligned(64))) ParspanLockUser;

PARSPAN_EXPORT extern ParspanLockUser parspan_lock_users[256];

static inline ParspanLockUser *parspan_lock_user(const void *lock) {
  return &parspan_lock_users[(uint32_t)(uintptr_t)lock * 0x9e3779b1U >> 24];
}

PARSPAN_INLINE bool parspan_lock_is_claimed(const ParspanThread *thread, const void *lock) {
  return __atomic_load_n(&parspan_lock_user(lock)->thread, __ATOMIC_RELAXED) == thread;
}

/* Counts a hold of such a lock, which the thread is about to take, unless it must be logged. */
static inline bool parspan_hold_count_untried(ParspanThread *thread, const void *caller,
                                              const void *lock) {
  ParspanLockSite *site = parspan_hold_may_count(thread, caller);
  if (!site || !parspan_lock_is_claimed(thread, lock))
    return false;
  parspan_hold_count(thread, site, lock);
  return true;
}

/* Call before and after waiting for such a lock. */
PARSPAN_EXPORT void parspan_lock_claim(ParspanThread *thread, const void *lock);
