/* What the loaded modules take from other modules, as the loader has bound it so far. */
#pragma once

#include "format/names.h"
#include "record/recorder.h"

typedef struct {
  const char *name;
  const void *target; /* lies in the importing module itself until a lazy binding is made */
} ParspanImport;

/* Returns true to end the search. It runs under the loader's lock. */
typedef bool ParspanImportFunc(const ParspanImport *import, const void *data);

/* Searches one module, or all of them if `module` is NULL. */
bool parspan_imports_find(const ParspanModule *module, ParspanImportFunc *matches,
                          const void *data);

bool parspan_library_is_loaded(ParspanLibrary library);
/* Whether it was linked to a library of that one's name. */
bool parspan_module_needs(const ParspanModule *module, const ParspanModule *library);
bool parspan_module_is_older(const ParspanModule *one, const ParspanModule *other);
