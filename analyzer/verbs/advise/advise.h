/* The `advise` analysis: which fixes give enough parallelism, and what else stands in the way. */
#pragma once

#include "profiles/report.h"
#include "whatif/fixes.h"

/* Its figures are those after it and all the steps before it. */
typedef struct {
  ParspanFix fix;
  char *text;
  uint64_t span_ns;
  double parallelism;
  uint64_t time_ns;
  double speedup;
} ParspanAdviceStep;

/* Something that more parallel code would not cure. */
typedef struct {
  const char *kind;
  char *text;
  bool comes_first; /* it holds the program back more than its span does */
} ParspanLimit;

typedef struct {
  const ParspanReport *report;
  uint32_t cores;
  double goal; /* the parallelism that is enough for them */
  uint64_t time_ns;
  double speedup;
  bool is_reached;
  GArray *changes; /* owns the steps' targets */
  GArray *steps;   /* ParspanAdviceStep */
  GArray *limits;  /* ParspanLimit */
  char *verdict;
  char *command;
  GPtrArray *warnings;
} ParspanAdvice;

/* `source` is the arguments that name the profile and its phase in a command. */
ParspanAdvice *parspan_advice_new(const ParspanReport *report, uint32_t cores, char *const *source);
void parspan_advice_free(ParspanAdvice *advice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanAdvice, parspan_advice_free)

/* Gives a report its first piece of advice, without evaluating it. */
void parspan_report_add_advice(ParspanReport *report, uint32_t cores, char *const *source);

/* limits.c */
GArray *parspan_limits_find(const ParspanReport *report, uint32_t cores);
/* Adds the recorded run's own failure to scale, if it did fail. */
void parspan_limits_add_shortfall(GArray *limits, const ParspanReport *report);

char *parspan_advice_to_text(const ParspanAdvice *advice, bool color, bool all_rows);
char *parspan_advice_to_json(const ParspanAdvice *advice);
char *parspan_advice_to_csv(const ParspanAdvice *advice);
