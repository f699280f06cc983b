/* All of one process's threads' time that was not work, in pieces that each have one source. */
#pragma once

#include "profiles/report.h"

typedef enum {
  PARSPAN_WASTE_IDLE = 1 << 0,     /* while the site's code ran */
  PARSPAN_WASTE_CREATING = 1 << 1, /* while it created tasks */
  PARSPAN_WASTE_GAP = 1 << 2,      /* while nothing ran: its runtime calls, or its wait */
  PARSPAN_WASTE_OVERHEAD = 1 << 3,
  PARSPAN_WASTE_LOCK = 1 << 4,
  PARSPAN_WASTE_BLOCKED = 1 << 5, /* with those that were idle meanwhile, as for the next two */
  PARSPAN_WASTE_NO_CPU = 1 << 6,
  PARSPAN_WASTE_RECORDER = 1 << 7,
  PARSPAN_WASTE_UNEXPLAINED = 1 << 8,
  PARSPAN_WASTE_INLINE_OVERHEAD = 1 << 9, /* what samples find the runtime doing inside strands */
  PARSPAN_WASTE_BRIEF = 1 << 10,     /* idle while it ran for only some microseconds at a time */
  PARSPAN_WASTE_REPEATED = 1 << 11,  /* work that another thread does too */
  PARSPAN_WASTE_STALL = 1 << 12,     /* its row is that of a stall */
  PARSPAN_WASTE_BANDWIDTH = 1 << 13, /* only a forecast has this */
  PARSPAN_WASTE_MERGE = 1 << 14,
  PARSPAN_WASTE_FAULTS = 1 << 15, /* on memory that is kept; only a forecast has this */
  PARSPAN_WASTE_RANKS = 1 << 20,  /* of a whole job, to unequal work; its row is the late code's */
  PARSPAN_WASTE_ANY_IDLE = PARSPAN_WASTE_IDLE | PARSPAN_WASTE_BRIEF,
} ParspanWasteSource;

typedef struct {
  const ParspanReport *report;
  ParspanWasteSource source;
  const ParspanRow *row;  /* NULL for no CPU, the recorder and the unexplained */
  const ParspanRow *host; /* the site whose own work includes it, or NULL */
  double ns;
  double region_cost_ns; /* what the process's threads lose to the runtime for each barrier */
  const struct ParspanKind *kind; /* once it is settled */
  uint32_t cores;    /* of the forecast that expects it; 0 if the recorded run had it */
  uint32_t n_others; /* sites whose like losses it stands for too */
} ParspanWaste;

typedef struct {
  uint32_t threads;
  double total_ns; /* the work and the losses add up to it */
  double work_ns;
  GArray *losses;
} ParspanBalance;

ParspanBalance parspan_balance_draw(const ParspanReport *report);
/* expected.c: roughly what the cores of a forecast would lose, most first. It only says where to
 * look: a fix's gain comes from the forecast. */
GArray *parspan_losses_expect(const ParspanReport *report, uint32_t cores);

/* The threads that it is a loss of. */
static inline uint32_t parspan_waste_threads(const ParspanWaste *loss) {
  return loss->cores ? loss->cores : parspan_run_threads(loss->report->run);
}
