/* What a sampled thread was doing for its team. */
#pragma once

#include "launcher/sampler/unwind.h"

typedef struct {
  ParspanActivity activity; /* `doing` counts only where nothing was found */
  ParspanFoundCode found;
  ParspanBinary *binary; /* of what was found */
} ParspanTeamWork;

typedef struct {
  ParspanTeamWork inner; /* in the innermost body on the stack */
  ParspanTeamWork outer; /* the outermost that was found in any other */
} ParspanReading;

ParspanReading parspan_activity_read(ParspanSpace *space, const ParspanSnapshot *snapshot,
                                     const ParspanWalk *walk);
