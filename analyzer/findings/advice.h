/* The fixes that gain most, one after another, and what else stands in the way. */
#pragma once

#include "findings/findings.h"

/* Its figures are those after it and all the steps before it. */
typedef struct {
  guint change; /* the last of its own, among the advice's */
  const char *property;
  const char *function; /* these three are where to make it */
  const char *file;
  uint32_t line;
  char *text;
  uint64_t span_ns;
  double parallelism;
  uint64_t time_ns;
  double speedup;
} ParspanAdviceStep;

typedef struct {
  const ParspanReport *report;
  ParspanReport *holder; /* of a job: another rank that holds it back, or NULL */
  uint32_t cores;
  double goal; /* the parallelism that is enough for them */
  uint64_t time_ns;
  double speedup;
  bool is_reached;
  GArray *changes;                   /* owns the steps' targets */
  GArray *steps;                     /* ParspanAdviceStep */
  GPtrArray *limits;                 /* ParspanFinding: what more parallel code would not cure */
  const ParspanFinding *first_limit; /* the one that the verdict states, or NULL */
  char *verdict;
  char *command;
  GPtrArray *warnings;
} ParspanAdvice;

/* `source` is the arguments that name the profile and its phase in a command. */
ParspanAdvice *parspan_advice_new(const ParspanReport *report, uint32_t cores, char *const *source);
void parspan_advice_free(ParspanAdvice *advice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanAdvice, parspan_advice_free)
