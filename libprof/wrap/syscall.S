/* Not in C, whose tail call would rewrite a last argument that the caller may not have passed, and
 * whose plain call would hide the caller from samples. */
#include "wrap/variadic.inc"

wrap syscall, parspan_before_syscall
