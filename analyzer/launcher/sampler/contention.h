/* Finds the cache lines that threads take from each other, from what their samples touch. */
#pragma once

#include "launcher/sampler/windows.h"

typedef struct ParspanContention ParspanContention;

ParspanContention *parspan_contention_new(void);
/* Samples come in order of time. `space` may be NULL, and then no variable is named. */
void parspan_contention_add(ParspanContention *contention, const ParspanSpace *space,
                            const ParspanSighting *sighting, const ParspanGlance *glance);
/* Stores what it found, and frees it. */
void parspan_contention_finish(ParspanContention *contention, ParspanStore *store);
