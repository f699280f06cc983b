/* The file that `parspan loops` shares with its agent: a plan, and then each loop's code and
 * fixups. The agent writes its findings into the plan, so they outlive a program that is killed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PARSPAN_ENV_LOOPS "PARSPAN_LOOPS_PLAN"
#define PARSPAN_MAX_LOOPS 32U
#define PARSPAN_MAX_CAPTURES 5U
#define PARSPAN_LINE_SIZE 64U
#define PARSPAN_JUMP_SIZE 5U
/* Half of the smallest first-level cache. A load waits for any store that has the same place in
 * another page, so each page's first lines are for loads and its last for stores. */
#define PARSPAN_PAGE_LINES 64U
#define PARSPAN_LOAD_LINES 48U
#define PARSPAN_N_CELLS 256U

typedef enum {
  PARSPAN_VARIANT_REFERENCE,
  PARSPAN_VARIANT_MEMORY,
  PARSPAN_VARIANT_ARITHMETIC,
  PARSPAN_VARIANT_CACHED,
  PARSPAN_VARIANT_NO_DIVISION,
  PARSPAN_VARIANT_NO_REDUCTION,
  PARSPAN_VARIANT_CONTROL,       /* only what the branches and addresses need */
  PARSPAN_VARIANT_NO_SUBNORMALS, /* run only where the reference meets some */
  PARSPAN_VARIANT_NO_CALLS,
  PARSPAN_VARIANT_RECIPROCAL, /* only the divisions that a reciprocal can replace go */
  PARSPAN_VARIANT_DECIDED,    /* it follows the tape, as all but the reference do, and no more */
  PARSPAN_N_VARIANTS,
  PARSPAN_ROUTINE_EMPTY = PARSPAN_N_VARIANTS, /* the cost of timing */
  PARSPAN_ROUTINE_TRACE,                      /* notes each access, and writes the tape */
  PARSPAN_ROUTINE_WATCH,                      /* the only one that the program itself runs */
  PARSPAN_N_ROUTINES
} ParspanVariant;

/* Whether it computes what the program does. */
static inline bool parspan_variant_is_faithful(ParspanVariant variant) {
  return variant == PARSPAN_VARIANT_REFERENCE || variant == PARSPAN_ROUTINE_TRACE;
}

typedef enum {
  PARSPAN_FATE_ABSENT,
  PARSPAN_FATE_TIMED,
  PARSPAN_FATE_CRASHED,
  PARSPAN_FATE_HUNG,
  PARSPAN_FATE_DIVERGED, /* it made another number of iterations than the reference */
  PARSPAN_FATE_SHARED,   /* it touched a writable shared mapping */
  PARSPAN_FATE_NO_CHILD,
  PARSPAN_N_FATES
} ParspanFate;

/* The start of a loop's image in memory, which its code follows. */
typedef struct {
  _Alignas(4096) uint8_t cells[PARSPAN_N_CELLS][PARSPAN_LINE_SIZE];
  uint8_t gap[PARSPAN_LOAD_LINES][PARSPAN_LINE_SIZE];    /* `left` is stored to */
  uint64_t filler[PARSPAN_LINE_SIZE / sizeof(uint64_t)]; /* stands in for loaded vectors */
  union {
    int32_t narrow[16];
    int64_t wide[8];
  } indices;      /* of the gather or scatter that is being noted */
  uint8_t *row;   /* of the tape. The head moves on to the next, so the first is not used. */
  uint64_t stack; /* the stack pointer, while its register points at the tape */
  uint64_t left;  /* a routine counts it down at the loop's head, and stops at 0 */
  void (*hook)(void);
  void (*note)(void);
  void (*done)(void);
} ParspanImageData;

/* A thread's own counters for one loop. */
typedef struct {
  int64_t skip; /* entries until the next one that is counted */
  int64_t left; /* iterations until the next tick */
  uint64_t gap; /* what `skip` began at */
  uint64_t weight;
  uint64_t entries;
  uint64_t trips;
} ParspanWatchCounters;

/* The word that is passed to the hook is the loop's index times PARSPAN_N_HOOKS, plus one of these.
 */
enum {
  PARSPAN_HOOK_ENTER,
  PARSPAN_HOOK_TICK,
  PARSPAN_HOOK_LEAVE,
  PARSPAN_N_HOOKS
};

/* The word that describes an access to the tracer. */
enum {
  PARSPAN_NOTE_SIZE = 0xff,
  PARSPAN_NOTE_STORE = 0x100,
  PARSPAN_NOTE_FIXED = 0x200,
  PARSPAN_NOTE_THREAD = 0x400,   /* the address counts from the thread pointer */
  PARSPAN_NOTE_WIDE = 0x800,     /* its indices have 64 bits */
  PARSPAN_NOTE_SCALE_SHIFT = 12, /* 4 bits */
  PARSPAN_NOTE_CELL_SHIFT = 16,  /* 9 bits */
  PARSPAN_NOTE_LANES_SHIFT = 25, /* the number of its indices; 0 unless it gathers or scatters */
};

/* A 32-bit field of the image, to which the agent adds where the module or the counters are. */
typedef struct {
  uint32_t at;
  uint32_t is_counter;
} ParspanFixup;

enum {
  PARSPAN_CACHE_WARM,
  PARSPAN_CACHE_COLD,
  PARSPAN_N_CACHE_STATES
};

/* Whether a speed test of `counts` shared its core with another hardware thread. */
static inline bool parspan_speed_test_is_crowded(uint64_t counts, uint64_t least) {
  return 10 * counts > 13 * least;
}

/* The replays from one state of the program. */
typedef struct {
  uint64_t position; /* the loop's iterations before it */
  uint64_t trips;
  uint64_t speed_test; /* the quickest one's counts, for the variant that was least lucky */
  uint32_t lines;      /* that it touches; one that is read and written counts twice */
  uint32_t carried;    /* the trips that load what the one before stored, at no fixed address */
  uint8_t is_middle;   /* of an entry, and not its start */
  uint8_t is_cut;      /* the replays stopped before the loop's end */
  uint32_t fates[PARSPAN_N_VARIANTS];
  uint64_t time_ps[PARSPAN_N_CACHE_STATES][PARSPAN_N_VARIANTS];
} ParspanCapture;

typedef struct {
  uint32_t is_patched;
  int32_t owner; /* the first process to enter the loop; no other is watched */
  uint64_t entries;
  uint64_t iterations; /* both are estimates, from the entries that were counted */
  uint64_t least_trips;
  uint64_t most_trips;
  uint32_t n_captures;
  ParspanCapture captures[PARSPAN_MAX_CAPTURES];
} ParspanFindings;

/* Places in the image, or 0 where there is none. */
typedef struct {
  uint32_t counted[PARSPAN_N_ROUTINES];
  uint32_t bare[PARSPAN_N_VARIANTS]; /* without the counter, which would slow the shortest loops */
} ParspanRoutines;

typedef struct {
  uint64_t device, inode, modified_ns; /* of the module's file */
  uint64_t head;                       /* the address in it to patch */
  uint8_t head_bytes[PARSPAN_JUMP_SIZE];
  bool is_chasing;
  bool has_calls;
  uint32_t row_size; /* of the tape */
  uint64_t sampled_ns;
  uint32_t code_at, code_size; /* in this file */
  uint32_t fixups_at, n_fixups;
  ParspanRoutines routines;
  ParspanFindings findings;
} ParspanLoopPlan;

typedef struct {
  uint32_t n_loops;
  uint64_t least_speed_test; /* the counts of the quickest in the whole run */
  ParspanLoopPlan loops[PARSPAN_MAX_LOOPS];
} ParspanLoopsPlan;
