/* Futexes that the program uses through syscall(). */
#pragma once

#include <stdbool.h>

bool parspan_futex_is_followed(int operation, const void *caller);
/* Takes the place of syscall() for such a call. */
long parspan_futex_call(long number, void *word, int operation, long value, void *time, void *other,
                        long mask);
