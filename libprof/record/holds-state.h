/* What a thread keeps about the locks that it takes. holds.h has the rules. */
#pragma once

#include "record/guest.h"

#include <stdint.h>

#define PARSPAN_LOCK_SITE_BITS 7
#define PARSPAN_MOST_HOLDS 8U
#define PARSPAN_MOST_PENDING 16U
/* For a HOLDS record. */
#define PARSPAN_HOLDS_ROOM (3 + 26 * PARSPAN_MOST_PENDING)

typedef struct {
  const void *caller;
  const void *quick_caller; /* the same while it is pending and need not log, and else NULL */
  uint32_t to_log;          /* how many of its next holds must be logged */
  uint32_t counted;         /* holds that are in no record yet */
  uintptr_t lock;           /* of its last logged hold */
  uint32_t site;
  bool is_mixed; /* a counted one was of another */
  bool is_shared;
  bool is_pending;
  uint8_t timings; /* behind `mean_ticks` */
  float mean_ticks;
  float owed_ticks;      /* estimated, and more than the time so far had room for */
  uint64_t long_ticks;   /* of a counted hold that turned out to be long */
  const void *long_lock; /* of its last long hold */
} __attribute__((aligned(64))) ParspanLockSite;

typedef struct {
  const void *lock;
  ParspanLockSite *site;
  uint64_t since_ticks;     /* if it is only counted, those of the last logged one */
  uint64_t preempted_ticks; /* the thread's, then */
  uint32_t jiffy;           /* then; or one of the next values, which no nanoseconds have */
} ParspanOpenHold;

#define PARSPAN_HOLD_LOGGED (UINT32_MAX - 1)
#define PARSPAN_HOLD_TIMED UINT32_MAX /* logged, and it stands for those that are not */

/* What every hold reads. After a lock's atomic step each load in a chain shows in the time, so this
 * is thread-local itself. All zero in a thread that is not being recorded. */
typedef struct {
  int32_t to_count; /* before the next that is logged */
  uint32_t jiffy;   /* at the last that was */
  const volatile uint32_t *jiffy_word;
  const void *top_lock; /* of the latest hold, if that was counted and is not in `open` yet */
  ParspanLockSite *top_site;
  ParspanLockSite *sites;
} ParspanHoldCounter;

PARSPAN_EXPORT extern PARSPAN_THREAD_LOCAL ParspanHoldCounter parspan_hold_counter;

typedef struct {
  uint32_t depth;
  uint32_t n_pending;
  uint64_t jiffy_ticks; /* of the last logged hold */
  uint64_t jiffy_preempted_ticks;
  ParspanOpenHold open[PARSPAN_MOST_HOLDS];
  ParspanLockSite *pending[PARSPAN_MOST_PENDING];

  uint32_t mean_gap; /* of `to_count`; 0 unless the thread takes locks very often */
  uint32_t round_logged;
  uint64_t round_counted;
  uint64_t round_ticks;
  uint64_t random;
  uint64_t forgotten; /* logged holds that `open` had no room for; never too low */
  ParspanLockSite sites[1 << PARSPAN_LOCK_SITE_BITS];
} ParspanHolds;
