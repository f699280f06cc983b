#include "profile/samples.h"

static void clear_code(void *code) {
  g_clear_pointer(&((ParspanCode *)code)->names, g_array_unref);
}

ParspanSamples *parspan_samples_new(void) {
  ParspanSamples *samples = g_new0(ParspanSamples, 1);
  samples->codes = g_array_new(FALSE, TRUE, sizeof(ParspanCode));
  g_array_set_clear_func(samples->codes, clear_code);
  samples->stacks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ParspanStack)), 1);
  samples->by_stream = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
  return samples;
}

void parspan_samples_free(ParspanSamples *samples) {
  g_array_unref(samples->codes);
  g_array_unref(samples->stacks);
  g_hash_table_unref(samples->by_stream);
  g_free(samples);
}
