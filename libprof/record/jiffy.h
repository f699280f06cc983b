/* The cheapest clock: a word that the kernel changes at each of its ticks, every 1 to 10 ms. */
#pragma once

#include <stdint.h>

/* If the word cannot be found, this gives one that never changes. */
const volatile uint32_t *parspan_jiffy_find(void);
uint64_t parspan_jiffy_ns(void);
