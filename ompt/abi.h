/* Whether LLVM's runtime can stand in for libgomp: it lacks some of libgomp's versioned symbols.
 * Needs only libc, since the loader's audit library uses it as well as the launcher. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool parspan_abi_exports(const char *library, const char *name);

/* Returns the number of symbols that the file `object` takes from libgomp and the file `runtime`
 * does not define, and lists as many as fit in `names`. A file that cannot be read imports none. */
size_t parspan_abi_find_missing(const char *object, const char *runtime, char *names, size_t size);
