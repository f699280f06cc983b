/* The advice for functions that run on one thread: which loop to change, and what is in the way. */
#pragma once

#include "findings/remedy.h"
#include "whatif/fixes.h"

/* Points the remedy, which has the first fix's change, at that function's loop. It takes the other
 * fixes' changes, and adds those that the advice names. */
char *parspan_functions_advise(const ParspanReport *report, const ParspanFix *fixes, uint32_t count,
                               ParspanRemedy *remedy);
