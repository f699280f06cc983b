/* The advice for functions that run on one thread: which loop to change, and what is in the way. */
#pragma once

#include "findings/remedy.h"
#include "whatif/fixes.h"

/* "12% of the critical path is in `name`" */
char *parspan_function_describe(const ParspanReport *report, const ParspanFix *fix);
/* Points the remedy at the first function's loop. It takes the fixes' changes, and gives the remedy
 * those that the advice names. */
char *parspan_functions_advise(const ParspanReport *report, const ParspanFix *fixes, uint32_t count,
                               ParspanRemedy *remedy);
