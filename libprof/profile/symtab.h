/* A module's functions by address, from its symbols and its unwinding table. */
#pragma once

#include <elfutils/libdwfl.h>

typedef struct ParspanSymtab ParspanSymtab;

typedef struct {
  uint64_t start;   /* 0: not known */
  const char *name; /* NULL without a symbol; of several, the one that programs call it by */
} ParspanSymbol;

/* Nothing is read until it is needed. */
ParspanSymtab *parspan_symtab_new(Dwfl_Module *module);
void parspan_symtab_free(ParspanSymtab *symtab);
ParspanSymbol parspan_symtab_find(ParspanSymtab *symtab, uint64_t address);
/* The function that is closest to an address outside all of them, or NULL if none is close. */
const char *parspan_symtab_find_nearest(ParspanSymtab *symtab, uint64_t address);
