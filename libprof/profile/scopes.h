/* A module's DWARF by address: units, functions and what was inlined into them. libdw's own
 * look-ups walk a whole unit each time, so each level is indexed when it is first needed. */
#pragma once

#include "profile/part.h"

#include <elfutils/libdwfl.h>
#include <glib.h>
#include <stdbool.h>

typedef struct ParspanScopes ParspanScopes;

ParspanScopes *parspan_scopes_new(Dwfl_Module *module);
void parspan_scopes_free(ParspanScopes *scopes);

/* NULL if there is none. `*address` becomes the unit's own. */
Dwarf_Die *parspan_scopes_find_unit(ParspanScopes *scopes, Dwarf_Addr *address);
/* The functions whose code holds `address`, outermost first. Returns their count. */
size_t parspan_scopes_find_functions(ParspanScopes *scopes, Dwarf_Die *unit, Dwarf_Addr address,
                                     Dwarf_Die functions[PARSPAN_MAX_INLINED]);
/* The guards in whose scope `address` lies, outermost first. Returns their count. */
size_t parspan_scopes_find_guards(ParspanScopes *scopes, Dwarf_Die *unit, Dwarf_Addr address,
                                  ParspanGuard guards[PARSPAN_MAX_INLINED]);
/* The last function that the unit defines at or above a line and that `is_wanted`, or NULL. The
 * answers of `is_wanted` are remembered. */
Dwarf_Die *parspan_scopes_find_above(ParspanScopes *scopes, Dwarf_Die *unit, const char *file,
                                     Dwarf_Word line, bool (*is_wanted)(Dwarf_Die *, void *),
                                     void *data);
/* The namespaces and classes that a function is declared in, as "a::b", or NULL. */
const char *parspan_scopes_name_parent(ParspanScopes *scopes, Dwarf_Die *unit, Dwarf_Die *function);

/* An attribute of an entry or of its declaration; NULL or 0 if neither has it. */
const char *parspan_die_string(Dwarf_Die *die, unsigned name);
Dwarf_Word parspan_die_number(Dwarf_Die *die, unsigned name);
const char *parspan_die_file(Dwarf_Die *unit, Dwarf_Die *die, unsigned name);
