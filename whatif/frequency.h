/* A trial in hardware cycles. Each site's own code runs at the frequency that was counted there. */
#pragma once

#include "whatif/trial.h"

/* An evaluation whose costs are cycles, or NULL if the run counted none. */
ParspanEvaluation *parspan_trial_in_cycles(const ParspanTrial *trial);
/* Whether enough were counted, in the kernel too, to tell the frequency. */
bool parspan_run_knows_frequency(const ParspanRun *run);
