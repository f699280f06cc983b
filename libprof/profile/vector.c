#include "profile/vector.h"

#include <sys/mman.h>
#include <unistd.h>

#define FIRST_CAPACITY 64U
#define LARGE_BYTES (8U << 20)

/* Faulting in small pages would take a fifth of an analysis. The advice covers the allocator's
 * whole mapping, which it could not move if that were split. */
static void *advise_huge_pages(void *memory, size_t size) {
  size_t lead = (uintptr_t)memory % (size_t)getpagesize();
  if (size >= LARGE_BYTES)
    madvise((char *)memory - lead, lead + size, MADV_HUGEPAGE);
  return memory;
}

void *parspan_large_new0(size_t count, size_t element_size) {
  return advise_huge_pages(g_malloc0_n(count, element_size), count * element_size);
}

void *parspan_vector_grow(void *elements, uint32_t *capacity, size_t element_size) {
  g_assert(*capacity < UINT32_MAX); /* the builder refuses a profile long before this */
  *capacity = (uint32_t)CLAMP(2 * (uint64_t)*capacity, FIRST_CAPACITY, UINT32_MAX);
  return advise_huge_pages(g_realloc_n(elements, *capacity, element_size),
                           *capacity * element_size);
}

#define ASCENDING(name, Type)                                                                      \
  int name(const void *a, const void *b) {                                                         \
    return (*(const Type *)a > *(const Type *)b) - (*(const Type *)a < *(const Type *)b);          \
  }

ASCENDING(parspan_ascending_u32, uint32_t)
ASCENDING(parspan_ascending_u64, uint64_t)
ASCENDING(parspan_ascending_double, double)
