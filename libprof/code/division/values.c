#include "code/division/values.h"

#include <string.h>

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

struct ParspanValues {
  GArray *symbols;     /* ParspanUnknown */
  GArray *plain;       /* ParspanValue: each symbol by itself */
  GHashTable *names;   /* symbols, by node and purpose */
  GPtrArray *sums;     /* by value */
  GHashTable *numbers; /* values, by sum */
};

static guint hash_sum(const void *key) {
  const ParspanSum *sum = key;
  uint64_t hash = (uint64_t)sum->constant * GOLDEN;
  for (unsigned i = 0; i < PARSPAN_MOST_TERMS; i++)
    hash = (hash + sum->symbols[i] + ((uint64_t)sum->factors[i] << 24)) * GOLDEN;
  return (guint)(hash >> 32);
}

static gboolean are_equal(const void *a, const void *b) {
  return memcmp(a, b, sizeof(ParspanSum)) == 0;
}

static guint hash_name(const void *key) {
  return (guint)(GPOINTER_TO_SIZE(key) * GOLDEN >> 32);
}

ParspanValues *parspan_values_new(void) {
  ParspanValues *values = g_new(ParspanValues, 1);
  *values = (ParspanValues){
      .symbols = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ParspanUnknown)), 1),
      .plain = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ParspanValue)), 1),
      .names = g_hash_table_new(hash_name, NULL),
      .sums = g_ptr_array_new_with_free_func(g_free),
      .numbers = g_hash_table_new(hash_sum, are_equal)};
  g_ptr_array_add(values->sums, g_new0(ParspanSum, 1));
  return values;
}

void parspan_values_free(ParspanValues *values) {
  g_array_unref(values->symbols);
  g_array_unref(values->plain);
  g_hash_table_unref(values->names);
  g_hash_table_unref(values->numbers);
  g_ptr_array_unref(values->sums);
  g_free(values);
}

static ParspanValue intern(ParspanValues *values, const ParspanSum *sum) {
  ParspanValue value = GPOINTER_TO_UINT(g_hash_table_lookup(values->numbers, sum));
  if (!value) {
    value = values->sums->len;
    g_ptr_array_add(values->sums, g_memdup2(sum, sizeof *sum));
    g_hash_table_insert(values->numbers, values->sums->pdata[value], GUINT_TO_POINTER(value));
  }
  return value;
}

uint32_t parspan_values_name(ParspanValues *values, uint32_t node, uint32_t purpose) {
  void *key = GSIZE_TO_POINTER((uint64_t)node << 32 | purpose);
  uint32_t symbol = GPOINTER_TO_UINT(g_hash_table_lookup(values->names, key));
  if (!symbol) {
    symbol = values->symbols->len;
    ParspanValue value = intern(values, &(ParspanSum){.factors = {1}, .symbols = {symbol}});
    g_array_append_vals(values->symbols, &(ParspanUnknown){.node = node}, 1);
    g_array_append_val(values->plain, value);
    g_hash_table_insert(values->names, key, GUINT_TO_POINTER(symbol));
  }
  return symbol;
}

ParspanUnknown *parspan_values_symbol(const ParspanValues *values, uint32_t symbol) {
  return &g_array_index(values->symbols, ParspanUnknown, symbol);
}

ParspanValue parspan_value_of_symbol(ParspanValues *values, uint32_t symbol) {
  return g_array_index(values->plain, ParspanValue, symbol);
}

ParspanValue parspan_value_of_number(ParspanValues *values, int64_t number) {
  return intern(values, &(ParspanSum){.constant = number});
}

const ParspanSum *parspan_value_sum(const ParspanValues *values, ParspanValue value) {
  return values->sums->pdata[value];
}

static int64_t add_wrapping(int64_t first, int64_t factor, int64_t second) {
  return (int64_t)((uint64_t)first + (uint64_t)factor * (uint64_t)second);
}

ParspanValue parspan_value_add(ParspanValues *values, ParspanValue first, int64_t factor,
                               ParspanValue second) {
  if (!first || !second)
    return 0;
  const ParspanSum *a = parspan_value_sum(values, first);
  const ParspanSum *b = parspan_value_sum(values, second);
  ParspanSum sum = {.constant = add_wrapping(a->constant, factor, b->constant)};
  unsigned n_a = parspan_sum_count(a);
  unsigned n_b = parspan_sum_count(b);
  for (unsigned i = 0, j = 0, count = 0; i < n_a || j < n_b;) {
    uint32_t symbol =
        MIN(i < n_a ? a->symbols[i] : UINT32_MAX, j < n_b ? b->symbols[j] : UINT32_MAX);
    int64_t own = i < n_a && a->symbols[i] == symbol ? a->factors[i++] : 0;
    own = add_wrapping(own, factor, j < n_b && b->symbols[j] == symbol ? b->factors[j++] : 0);
    if (!own)
      continue;
    if (count == PARSPAN_MOST_TERMS)
      return 0;
    sum.symbols[count] = symbol;
    sum.factors[count++] = own;
  }
  return intern(values, &sum);
}

ParspanMarks parspan_value_marks(const ParspanValues *values, ParspanValue value) {
  ParspanMarks marks = value ? 0 : PARSPAN_FROM_ELSEWHERE;
  for (unsigned i = 0; i < PARSPAN_MOST_TERMS; i++)
    marks |= parspan_values_symbol(values, parspan_value_sum(values, value)->symbols[i])->marks;
  return marks;
}

double parspan_value_rate(const ParspanValues *values, ParspanValue value) {
  const ParspanSum *sum = parspan_value_sum(values, value);
  double rate = 0;
  for (unsigned i = 0; i < PARSPAN_MOST_TERMS; i++)
    rate += (double)sum->factors[i] * parspan_values_symbol(values, sum->symbols[i])->rate;
  return rate;
}

bool parspan_value_is_number(const ParspanValues *values, ParspanValue value) {
  return value && !parspan_value_sum(values, value)->symbols[0];
}

uint32_t parspan_value_find_base(const ParspanValues *values, ParspanValue value) {
  const ParspanSum *sum = parspan_value_sum(values, value);
  return sum->factors[0] == 1 && !sum->symbols[1] ? sum->symbols[0] : 0;
}

int64_t parspan_value_find_factor(const ParspanValues *values, ParspanValue value,
                                  uint32_t symbol) {
  const ParspanSum *sum = parspan_value_sum(values, value);
  for (unsigned i = 0; i < PARSPAN_MOST_TERMS; i++)
    if (sum->symbols[i] == symbol)
      return sum->factors[i];
  return 0;
}
