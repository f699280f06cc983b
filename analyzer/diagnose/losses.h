/* All of one process's threads' time that was not work, in pieces that each have one source. */
#pragma once

#include "report/report.h"

typedef enum {
  PARSPAN_LOSS_IDLE = 1 << 0,     /* while the site's code ran */
  PARSPAN_LOSS_CREATING = 1 << 1, /* while it created tasks */
  PARSPAN_LOSS_GAP = 1 << 2,      /* while nothing ran: its runtime calls, or its wait */
  PARSPAN_LOSS_OVERHEAD = 1 << 3,
  PARSPAN_LOSS_LOCK = 1 << 4,
  PARSPAN_LOSS_BLOCKED =
      1 << 5, /* with the threads that were idle meanwhile, as for the next two */
  PARSPAN_LOSS_NO_CPU = 1 << 6,
  PARSPAN_LOSS_RECORDER = 1 << 7,
  PARSPAN_LOSS_UNEXPLAINED = 1 << 8,
  PARSPAN_LOSS_INLINE_OVERHEAD = 1 << 9, /* what samples find the runtime doing inside strands */
} ParspanLossSource;

typedef struct {
  const ParspanReport *report;
  ParspanLossSource source;
  const ParspanRow *row; /* NULL for no CPU, the recorder and the unexplained */
  double ns;
} ParspanLoss;

typedef struct {
  uint32_t threads;
  double total_ns; /* the work and the losses add up to it */
  double work_ns;
  GArray *losses;
} ParspanBalance;

ParspanBalance parspan_balance_draw(const ParspanReport *report);
/* The threads that the program could have kept busy. */
uint32_t parspan_balance_count_threads(const ParspanReport *report);
