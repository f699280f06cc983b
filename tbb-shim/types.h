/* What C++'s run-time type information says about the program's objects. */
#pragma once

#include "layout.h"

/* Whether these bytes can be read. `start` must be aligned as a pointer is. */
bool parspan_is_readable(const void *start, size_t size);

static inline const TbbType *parspan_type_of(const void *object) {
  return tbb_table_head(*(const void *const *)object)->type;
}

/* Whether that can be read, for what may be no object at all. */
bool parspan_has_type(const void *object);
/* The type of such a thing. NULL unless it is of one of oneTBB's classes. */
const TbbType *parspan_type_guess(const void *object);
/* Whether it is oneTBB's class or template of that name. */
bool parspan_type_is(const TbbType *type, const char *name);
/* The type itself or its first such base that is not virtual, or NULL. `offset` may be NULL. */
const TbbType *parspan_type_find(const TbbType *type, const char *name, size_t *offset);
