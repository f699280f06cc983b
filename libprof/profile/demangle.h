#pragma once

/* The qualified name in a symbol, without parameters, template arguments or the suffixes of
 * outlined and cloned code. NULL if that leaves nothing. */
char *parspan_symbol_tidy(const char *symbol);
