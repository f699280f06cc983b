#include "profile/vector.h"

#include <sys/mman.h>
#include <unistd.h>

#define FIRST_CAPACITY 64U
#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define LARGE_BYTES (4 * HUGE_PAGE_BYTES)
/* Room for the allocator's header. The kernel aligns a mapping to huge pages only if its size is a
 * multiple of them, and splits those of one that it moves to a place that is not aligned. */
#define HEADER_BYTES 64U

/* Faulting in small pages would take a fifth of an analysis. The advice covers the allocator's
 * whole mapping, which it could not move if that were split. */
static void advise_huge_pages(char *memory, size_t size) {
  size_t lead = (uintptr_t)memory % (size_t)getpagesize();
  madvise(memory - lead, lead + size, MADV_HUGEPAGE);
}

void *parspan_large_new0(size_t count, size_t element_size) {
  char *memory = g_malloc0_n(count, element_size);
  size_t size = count * element_size;
  if (size >= LARGE_BYTES)
    advise_huge_pages(memory, size);
  return memory;
}

void *parspan_vector_grow(void *elements, uint32_t *capacity, size_t element_size) {
  g_assert(*capacity < UINT32_MAX); /* the builder refuses a profile long before this */
  if (2 * (size_t)*capacity * element_size < LARGE_BYTES) {
    *capacity = MAX(2 * *capacity, FIRST_CAPACITY);
    return g_realloc_n(elements, *capacity, element_size);
  }
  size_t size =
      ((size_t)1 << g_bit_storage(*capacity * element_size + HUGE_PAGE_BYTES)) - HEADER_BYTES;
  *capacity = (uint32_t)MIN(size / element_size, UINT32_MAX);
  char *memory = g_realloc(elements, size);
  advise_huge_pages(memory, size);
  return memory;
}

#define ASCENDING(name, Type)                                                                      \
  int name(const void *a, const void *b) {                                                         \
    return (*(const Type *)a > *(const Type *)b) - (*(const Type *)a < *(const Type *)b);          \
  }

ASCENDING(parspan_ascending_u32, uint32_t)
ASCENDING(parspan_ascending_u64, uint64_t)
ASCENDING(parspan_ascending_double, double)
