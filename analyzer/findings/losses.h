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
  PARSPAN_WASTE_BRIEF = 1 << 10,    /* idle while it ran for only some microseconds at a time */
  PARSPAN_WASTE_REPEATED = 1 << 11, /* work that another thread does too */
  PARSPAN_WASTE_ANY_IDLE = PARSPAN_WASTE_IDLE | PARSPAN_WASTE_BRIEF,
} ParspanWasteSource;

typedef struct {
  const ParspanReport *report;
  ParspanWasteSource source;
  const ParspanRow *row;  /* NULL for no CPU, the recorder and the unexplained */
  const ParspanRow *host; /* the site whose own work includes it, or NULL */
  double ns;
  double region_cost_ns; /* what the process's threads lose to the runtime for each barrier */
} ParspanWaste;

typedef struct {
  uint32_t threads;
  double total_ns; /* the work and the losses add up to it */
  double work_ns;
  GArray *losses;
} ParspanBalance;

ParspanBalance parspan_balance_draw(const ParspanReport *report);
