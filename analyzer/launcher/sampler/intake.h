/* What becomes of each sample: it is unwound, read, emulated and stored. */
#pragma once

#include "launcher/sampler/contention.h"
#include "launcher/sampler/windows.h"

typedef struct {
  ParspanSpaces *spaces;
  ParspanStore *store;
  ParspanContention *contention;
  ParspanWindows *windows;
  uint64_t first_ticks;
  uint64_t first_ns;
  double ns_per_tick;
  uint64_t glances;
} ParspanIntake;

/* `store` must outlive it. */
void parspan_intake_init(ParspanIntake *intake, ParspanStore *store);
/* Stores what it has held back or summed up. It may be called again. */
void parspan_intake_clear(ParspanIntake *intake);
/* Call before each batch of samples. */
void parspan_intake_tell_time(ParspanIntake *intake);
void parspan_intake_sample(ParspanIntake *intake, ParspanMoment moment,
                           const ParspanSnapshot *snapshot);
