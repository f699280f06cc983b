/* The parts of a document that `report` shares with `diagnose` and `advise`. */
#pragma once

#include "findings/advice.h"
#include "findings/diagnosis.h"
#include "render/document.h"

/* By severity. */
void parspan_diagnosis_put_findings(ParspanItem *parent, const ParspanDiagnosis *diagnosis);
/* The same by their gain, of which a report shows the first few that are worth fixing. */
void parspan_diagnosis_put_obstacles(ParspanItem *parent, const ParspanDiagnosis *diagnosis,
                                     bool all_rows);
/* The parts of the threads' time, and the POP efficiencies. */
void parspan_diagnosis_put_time(ParspanItem *parent, const ParspanDiagnosis *diagnosis);
/* The steps, their command and the limits. */
void parspan_advice_put_steps(ParspanItem *parent, const ParspanAdvice *advice);
