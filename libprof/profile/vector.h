/* Arrays of many millions of small elements. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PARSPAN_VECTOR(Type)                                                                       \
  struct {                                                                                         \
    Type *at;                                                                                      \
    uint32_t count;                                                                                \
    uint32_t capacity;                                                                             \
  }

/* Appends and gives the index. GArray would cost a call and a copy for each of many millions. */
#define PARSPAN_VECTOR_PUSH(vector, ...)                                                           \
  ({                                                                                               \
    if (G_UNLIKELY((vector).count == (vector).capacity))                                           \
      (vector).at = parspan_vector_grow((vector).at, &(vector).capacity, sizeof *(vector).at);     \
    if (!(vector).at) /* for the static analyser */                                                \
      __builtin_unreachable();                                                                     \
    (vector).at[(vector).count] = (__typeof__(*(vector).at)){__VA_ARGS__};                         \
    (vector).count++;                                                                              \
  })

void *parspan_vector_grow(void *elements, uint32_t *capacity, size_t element_size);
/* Zeroed, for an array that is about to be filled. g_free() frees it. */
void *parspan_large_new0(size_t count, size_t element_size);
/* Comparisons that sort numbers from the least. */
int parspan_ascending_u32(const void *a, const void *b);
int parspan_ascending_u64(const void *a, const void *b);
int parspan_ascending_double(const void *a, const void *b);
/* A GHashFunc for a pointer that holds two 32-bit numbers, or numbers a stride apart. */
static inline guint parspan_pair_hash(const void *key) {
  return (guint)((GPOINTER_TO_SIZE(key) * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
}
