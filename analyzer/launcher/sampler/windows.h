/* Chooses the samples from which a thread is emulated to its next, within a budget of time. */
#pragma once

#include "launcher/sampler/store.h"

typedef struct ParspanWindows ParspanWindows;

/* A sample on its way to the store. */
typedef struct {
  ParspanMoment moment;
  uint64_t ns;
  ParspanSample sample;
  const ParspanFrame *outermost;   /* of its task or body */
  const ParspanThreadState *state; /* NULL unless it is running the program's code */
  bool is_in_kernel;
} ParspanSighting;

ParspanWindows *parspan_windows_new(ParspanSpaces *spaces, ParspanStore *store);
/* Stores the sample, now or when its thread's next has come. */
void parspan_windows_add(ParspanWindows *windows, const ParspanSighting *sighting);
/* Stores a sample that it still holds. */
void parspan_windows_flush(ParspanWindows *windows);
/* The same, and the machine's bandwidth if a window has had use for it. Frees it. */
void parspan_windows_finish(ParspanWindows *windows);
