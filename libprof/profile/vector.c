#include "profile/vector.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIRST_CAPACITY 64U
#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define LARGE_BYTES (4 * HUGE_PAGE_BYTES)
/* Room for the allocator's header. The kernel aligns a mapping to huge pages only if its size is a
 * multiple of them, and splits those of one that it moves to a place that is not aligned. */
#define HEADER_BYTES 64U

typedef struct {
  char *start;
  size_t size;
} Pages;

static Pages pages_of(char *memory, size_t size) {
  size_t lead = (uintptr_t)memory % (size_t)getpagesize();
  return (Pages){memory - lead, lead + size};
}

/* Faulting in small pages would take a fifth of an analysis. The advice covers the allocator's
 * whole mapping, which it could not move if that were split. */
static void advise_huge_pages(char *memory, size_t size) {
  Pages pages = pages_of(memory, size);
  madvise(pages.start, pages.size, MADV_HUGEPAGE);
}

/* It changes no byte, so it does no harm if the array has moved or gone meanwhile. */
static void *populate(void *data) {
  g_autofree Pages *pages = data;
  madvise(pages->start, pages->size, MADV_POPULATE_WRITE);
  return NULL;
}

/* Clearing even huge pages takes a sixth of an analysis, so another thread does it ahead of time.
 * That thread takes no signals: the launcher waits for them, to pass them on. */
static void populate_soon(char *memory, size_t size) {
  Pages *pages = g_new(Pages, 1);
  *pages = pages_of(memory, size);
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t how;
  pthread_attr_init(&how);
  pthread_attr_setdetachstate(&how, PTHREAD_CREATE_DETACHED);
  pthread_attr_setsigmask_np(&how, &all);
  pthread_t thread;
  if (pthread_create(&thread, &how, populate, pages) != 0)
    g_free(pages);
  pthread_attr_destroy(&how);
}

void *parspan_large_new0(size_t count, size_t element_size) {
  char *memory = g_malloc0_n(count, element_size);
  size_t size = count * element_size;
  if (size >= LARGE_BYTES) {
    advise_huge_pages(memory, size);
    populate_soon(memory + HUGE_PAGE_BYTES, size - HUGE_PAGE_BYTES);
  }
  return memory;
}

/* A large vector's memory doubles too, but its capacity grows by a huge page at a time. Each such
 * step prepares the page that the next one will need. */
void *parspan_vector_grow(void *elements, uint32_t *capacity, size_t element_size) {
  g_assert(*capacity < UINT32_MAX); /* the builder refuses a profile long before this */
  if (2 * (size_t)*capacity * element_size < LARGE_BYTES) {
    *capacity = MAX(2 * *capacity, FIRST_CAPACITY);
    return g_realloc_n(elements, *capacity, element_size);
  }
  *capacity = (uint32_t)MIN(*capacity + HUGE_PAGE_BYTES / element_size, UINT32_MAX);
  size_t usable = *capacity * element_size;
  size_t size =
      ((size_t)1 << g_bit_storage(usable + HUGE_PAGE_BYTES + HEADER_BYTES)) - HEADER_BYTES;
  char *memory = malloc_usable_size(elements) < size ? g_realloc(elements, size) : elements;
  advise_huge_pages(memory, size);
  populate_soon(memory + usable, HUGE_PAGE_BYTES);
  return memory;
}

#define ASCENDING(name, Type)                                                                      \
  int name(const void *a, const void *b) {                                                         \
    return (*(const Type *)a > *(const Type *)b) - (*(const Type *)a < *(const Type *)b);          \
  }

ASCENDING(parspan_ascending_u32, uint32_t)
ASCENDING(parspan_ascending_u64, uint64_t)
ASCENDING(parspan_ascending_double, double)
