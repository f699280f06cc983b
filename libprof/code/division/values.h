/* Whole numbers as sums of symbols. Widths and overflow are ignored, as a loop's counter allows. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PARSPAN_MOST_TERMS 8

/* What a number was computed from. Each division by the team's size has one of the higher bits. */
typedef uint64_t ParspanMarks;
#define PARSPAN_FROM_SIZE UINT64_C(1)
#define PARSPAN_FROM_THREAD UINT64_C(2)
#define PARSPAN_FROM_REMAINDER UINT64_C(4)
#define PARSPAN_FROM_ELSEWHERE UINT64_C(8)
#define PARSPAN_FROM_CALLERS_QUOTIENT UINT64_C(16)
#define PARSPAN_FROM_QUOTIENT (~UINT64_C(15))
#define PARSPAN_FROM_TEAM (PARSPAN_FROM_SIZE | PARSPAN_FROM_THREAD)

/* Equal sums have the same number. 0 is one that is not known. */
typedef uint32_t ParspanValue;

/* A number that is no sum of others: an argument, a load, a product, or one that depends on the
 * path to a node. */
typedef struct {
  uint32_t node; /* where it arises */
  ParspanMarks marks;
  ParspanMarks pointee_marks;
  double rate; /* how much it grows if the thread's share gets one more iteration at its end */
  bool is_stack;
  bool is_merged;
  uint32_t place; /* that it is merged in */
  /* For one that changes round a loop: its first value, and what each turn adds, if all do alike.
   */
  ParspanValue first;
  ParspanValue step;
  bool is_irregular;
} ParspanUnknown;

/* Terms are sorted by symbol. Symbol 0 ends them. */
typedef struct {
  int64_t constant;
  int64_t factors[PARSPAN_MOST_TERMS];
  uint32_t symbols[PARSPAN_MOST_TERMS];
} ParspanSum;

typedef struct ParspanValues ParspanValues;

ParspanValues *parspan_values_new(void);
void parspan_values_free(ParspanValues *values);

/* The same node and purpose always give the same symbol. */
uint32_t parspan_values_name(ParspanValues *values, uint32_t node, uint32_t purpose);
/* It holds until the next symbol is named. */
ParspanUnknown *parspan_values_symbol(const ParspanValues *values, uint32_t symbol);
ParspanValue parspan_value_of_symbol(ParspanValues *values, uint32_t symbol);
ParspanValue parspan_value_of_number(ParspanValues *values, int64_t number);
/* `first + factor * second`. It is unknown if either is, or if it has too many terms. */
ParspanValue parspan_value_add(ParspanValues *values, ParspanValue first, int64_t factor,
                               ParspanValue second);

const ParspanSum *parspan_value_sum(const ParspanValues *values, ParspanValue value);
ParspanMarks parspan_value_marks(const ParspanValues *values, ParspanValue value);
double parspan_value_rate(const ParspanValues *values, ParspanValue value);
bool parspan_value_is_number(const ParspanValues *values, ParspanValue value);
/* The symbol, if the value is that plus a constant, or else 0. */
uint32_t parspan_value_find_base(const ParspanValues *values, ParspanValue value);
int64_t parspan_value_find_factor(const ParspanValues *values, ParspanValue value, uint32_t symbol);

static inline unsigned parspan_sum_count(const ParspanSum *sum) {
  unsigned count = 0;
  while (count < PARSPAN_MOST_TERMS && sum->symbols[count])
    count++;
  return count;
}
