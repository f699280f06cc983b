/* What a loop's machine code shows without being run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  PARSPAN_STRIDE_FIXED,     /* one address throughout */
  PARSPAN_STRIDE_UNIT,      /* with its neighbours, it covers every byte that it passes */
  PARSPAN_STRIDE_CONSTANT,  /* equal steps, with gaps or of a size that only the run knows */
  PARSPAN_STRIDE_IRREGULAR, /* loaded or computed anew each time */
  PARSPAN_N_STRIDES
} ParspanStride;

/* Counts are of instructions, over all paths through one iteration. */
typedef struct {
  uint32_t instructions;
  uint32_t loads;
  uint32_t stores;
  uint32_t arithmetic; /* on floating-point numbers or vectors, divisions and roots included */
  uint32_t packed;     /* of that, on more than one element */
  uint32_t integer;
  uint32_t divisions;
  uint32_t roots;
  uint32_t branches;
  uint32_t calls;
  uint32_t gathers;     /* and scatters */
  uint32_t vector_bits; /* of the widest packed instruction; 0: it is scalar */
  uint32_t strides[PARSPAN_N_STRIDES];
  uint64_t longest_stride; /* in bytes, of the constant ones that are known */
  uint32_t reductions;     /* values that each iteration computes from the last one's */
  bool is_chasing;         /* a load's address comes from what it loaded before */
  bool branches_on_data;   /* within the body */
  bool exits_on_data;
  /* What branches and addresses depend on, and so stays in every variant. */
  uint32_t kept_loads;
  uint32_t kept_divisions;
  uint32_t kept_calls;
} ParspanLoopView;
