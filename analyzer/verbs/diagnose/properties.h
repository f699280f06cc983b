/* The performance properties: what a loss is called, and what to do about it. */
#pragma once

#include "verbs/diagnose/losses.h"

/* The parts of all threads' time. */
typedef enum {
  PARSPAN_TIME_WORK,
  PARSPAN_TIME_IMBALANCE,
  PARSPAN_TIME_LIMITED_PARALLELISM,
  PARSPAN_TIME_SYNCHRONISATION,
  PARSPAN_TIME_MANAGEMENT,
  PARSPAN_TIME_NO_CPU,
  PARSPAN_TIME_RECORDER,
  PARSPAN_TIME_UNEXPLAINED,
  PARSPAN_N_TIME_PARTS
} ParspanTimePart;

/* How its fix is modelled. */
typedef enum {
  PARSPAN_CURE_DIVIDE,
  PARSPAN_CURE_RESCHEDULE, /* or divide, if it is no static loop */
  PARSPAN_CURE_COARSEN,
  PARSPAN_CURE_LIFT,     /* the site's lock or sleep is gone */
  PARSPAN_CURE_TAKE_OFF, /* the lost time comes off the elapsed time */
} ParspanCure;

typedef struct {    // NOLINT(clang-analyzer-optin.performance.Padding): in the order of reading
  const char *name; /* NULL: its time is shown, but it is no finding */
  unsigned sources;
  unsigned kinds; /* a bit for each kind of site that it is about; 0 for any */
  bool (*holds)(const ParspanWaste *loss); /* a further condition, or NULL */
  ParspanTimePart part;
  double confidence;
  ParspanCure cure;
  const char *problem; /* the place follows it, if there is one */
  const char *advice;
} ParspanProperty;

/* The first whose conditions the loss meets. There always is one. */
const ParspanProperty *parspan_property_of(const ParspanWaste *loss);
