/* A flame graph as folded stacks. */
#pragma once

#include "profiles/flame.h"

/* A line for each node with time of its own, in nanoseconds of work or of the span. */
char *parspan_flame_to_folded(const ParspanFlame *flame, bool by_critical_path);
