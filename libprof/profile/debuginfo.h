/* One module's symbols and DWARF, from the file itself or a separate debug file. */
#pragma once

#include "profile/part.h"

typedef struct ParspanDebugInfo ParspanDebugInfo;

/* NULL if neither the module as it was in the run nor its debug file can be found.
 * Without `wants_lines` it gives only symbols, which is much quicker. */
ParspanDebugInfo *parspan_debug_info_open(const ParspanRecordedModule *recorded, bool wants_lines);
/* NULL is allowed. */
void parspan_debug_info_free(ParspanDebugInfo *info);

/* The call that returns to `offset`: a ParspanSourceName for each function that it was inlined
 * through, innermost first. There is at least one. */
GArray *parspan_debug_info_name_call(ParspanDebugInfo *info, uint64_t offset);
/* The same for the instruction at `offset`. */
GArray *parspan_debug_info_name_code(ParspanDebugInfo *info, uint64_t offset);
/* The user's outermost guard that is held at that instruction, which has these `frames`. */
ParspanGuard parspan_debug_info_find_guard(ParspanDebugInfo *info, uint64_t offset,
                                           const GArray *frames);
/* Where the function that holds `offset` starts, even without a symbol; 0 if that is not known. */
uint64_t parspan_debug_info_find_start(ParspanDebugInfo *info, uint64_t offset);
/* Whether it is in the table of stubs through which the module calls other modules. */
bool parspan_debug_info_is_stub(ParspanDebugInfo *info, uint64_t offset);
/* "near NAME" for code that has no symbol, or NULL. */
char *parspan_debug_info_name_nearest(ParspanDebugInfo *info, uint64_t offset);
/* The bytes from `offset` to the end of their section, or NULL. */
const uint8_t *parspan_debug_info_read_code(ParspanDebugInfo *info, uint64_t offset, size_t *size);
/* The first statements from `target` on, as offsets to pass to parspan_debug_info_name_call().
 * Returns how many it found. */
size_t parspan_debug_info_find_statements(ParspanDebugInfo *info, uint64_t target,
                                          uint64_t *offsets, size_t most);
/* Those that run if the call that returns to `offset` gives true. */
size_t parspan_debug_info_find_guarded(ParspanDebugInfo *info, uint64_t offset, uint64_t *offsets,
                                       size_t most);
/* The pragma whose outlined function starts at `offset`. */
ParspanSourceName parspan_debug_info_name_body(ParspanDebugInfo *info, uint64_t offset);
/* The first line of the function that makes the call that returns to `offset`. */
ParspanSourceName parspan_debug_info_name_start(ParspanDebugInfo *info, uint64_t offset);
/* The first line of the user's that was inlined into a header's function at `offset`. */
ParspanSourceName parspan_debug_info_name_inlined(ParspanDebugInfo *info, uint64_t offset);
/* Where the functor or lambda is declared that the header's member function at `offset` calls. It
 * is the last template argument of that function's class. */
ParspanSourceName parspan_debug_info_name_functor(ParspanDebugInfo *info, uint64_t offset);

/* Whether a file is the system's or a parallel library's, and so not the user's. NULL is. */
bool parspan_is_system_header(const char *file);
/* The full path of the source file that the unit holding `offset` knows by `name`, or NULL. */
char *parspan_debug_info_find_source(ParspanDebugInfo *info, uint64_t offset, const char *name);
