/* The map against a plain array, under random changes. */
#include "profile/map.h"

#include <glib.h>

#define N_KEYS 3000
#define STEPS 200000

static void test_against_array(void) {
  static void *expected[N_KEYS];
  static uint64_t keys[N_KEYS];
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (size_t i = 1; i < N_KEYS; i++)
    keys[i] = (uint64_t)g_rand_int(random) << 32 | i;
  ParspanMap map = {0};
  size_t count = 0;
  g_assert_null(parspan_map_take(&map, 0));
  for (size_t step = 1; step <= STEPS; step++) {
    int i = g_rand_int_range(random, 0, N_KEYS);
    void *value = g_rand_int_range(random, 0, 3) ? GSIZE_TO_POINTER(step) : NULL;
    g_assert_true(parspan_map_get(&map, keys[i]) == expected[i]);
    void *old = value ? parspan_map_put(&map, keys[i], value) : parspan_map_take(&map, keys[i]);
    g_assert_true(old == expected[i]);
    count += (value != NULL) - (old != NULL);
    expected[i] = value;
    g_assert_cmpuint(map.count, ==, count);
  }
  g_free(map.slots);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/map/against-array", test_against_array);
  return g_test_run();
}
