/* Makes an experiment's runs, or reads them from its folder. */
#pragma once

#include "command/query.h"
#include "verbs/model/design.h"
#include "verbs/model/journal.h"

typedef struct {
  ParspanStudy *study;
  ParspanJournal *journal;
  const ParspanQuery *query;
  ParspanLaunch *launch; /* NULL if nothing is to be run */
  int interrupt;         /* the signal that stopped it, or 0 */
} ParspanExperiment;

/* Adds the stored runs to the study. Those that failed are left to be tried again, if it can run.
 */
gboolean parspan_experiment_load(ParspanExperiment *experiment, GError **error);
/* Makes the pilots and then the plan's runs, but for those that the study has. */
ParspanDesign *parspan_experiment_conduct(ParspanExperiment *experiment, GError **error);
/* NULL if the profile is unfit. Only a phase that it lacks is the user's mistake. */
ParspanReport *parspan_experiment_read(const ParspanExperiment *experiment, const ParspanTake *take,
                                       GError **error);
