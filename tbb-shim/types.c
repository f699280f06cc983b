#include "types.h"

#include "record/guest.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How the mangled name of each class in tbb::detail::d1 or d2 begins, up to that digit. */
#define NAMESPACE "N3tbb6detail2d"
#define BASE_IS_VIRTUAL 1
#define BASE_OFFSET_SHIFT 8

typedef struct {
  TbbType type;
  const TbbType *base;
} OneBase;

typedef struct {
  TbbType type;
  unsigned flags;
  unsigned count;
  struct {
    const TbbType *type;
    long place;
  } bases[];
} ManyBases;

/* The kernel reads the new mask before it looks at the invalid request, and changes nothing. */
bool parspan_is_readable(const void *start, size_t size) {
  PARSPAN_VISIT();
  if (!start || (uintptr_t)start % sizeof(void *))
    return false;
  const char *ends[] = {start, (const char *)start + size - sizeof(uint64_t)};
  for (size_t i = 0; i < 2; i++)
    if (syscall(SYS_rt_sigprocmask, -1, ends[i], NULL, sizeof(uint64_t)) == 0 || errno != EINVAL)
      return false;
  return true;
}

/* The name without its namespace, or NULL if that is not oneTBB's. gcc stars a local type's. */
static const char *own_name(const TbbType *type) {
  const char *name = type->name + (*type->name == '*');
  return strncmp(name, NAMESPACE, strlen(NAMESPACE)) == 0 ? name + strlen(NAMESPACE) + 1 : NULL;
}

bool parspan_has_type(const void *object) {
  if (!parspan_is_readable(object, sizeof(void *)) ||
      !parspan_is_readable(tbb_table_head(*(const void *const *)object), sizeof(TbbTableHead)))
    return false;
  const TbbType *type = parspan_type_of(object);
  return parspan_is_readable(type, sizeof *type) &&
         parspan_is_readable(type->name - (uintptr_t)type->name % sizeof(void *),
                             4 * sizeof(void *));
}

const TbbType *parspan_type_guess(const void *object) {
  return parspan_has_type(object) && own_name(parspan_type_of(object)) ? parspan_type_of(object)
                                                                       : NULL;
}

bool parspan_type_is(const TbbType *type, const char *name) {
  const char *own = type ? own_name(type) : NULL;
  char *rest;
  return own && strtoul(own, &rest, 10) == strlen(name) && strncmp(rest, name, strlen(name)) == 0;
}

/* A type_info's own class tells how it lists the bases. */
static bool is_kind(const TbbType *type, const char *kind) {
  const TbbType *own = parspan_type_of(type);
  return own && strstr(own->name, kind);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the classes derive
const TbbType *parspan_type_find(const TbbType *type, const char *name, size_t *offset) {
  size_t inner = 0;
  offset = offset ? offset : &inner;
  *offset = 0;
  if (!type || parspan_type_is(type, name))
    return type;
  if (is_kind(type, "__si_class"))
    return parspan_type_find(((const OneBase *)type)->base, name, offset);
  const ManyBases *many = (const ManyBases *)type;
  for (unsigned i = 0; is_kind(type, "__vmi_class") && i < many->count; i++) {
    long place = many->bases[i].place;
    const TbbType *found =
        place & BASE_IS_VIRTUAL ? NULL : parspan_type_find(many->bases[i].type, name, offset);
    if (found) {
      *offset += (size_t)(place >> BASE_OFFSET_SHIFT);
      return found;
    }
  }
  return NULL;
}
