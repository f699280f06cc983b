/* The parts of a document that `report` shares with `diagnose` and `advise`. */
#pragma once

#include "findings/advice.h"
#include "findings/diagnosis.h"
#include "render/document.h"

typedef enum {
  PARSPAN_BY_SEVERITY,
  PARSPAN_BY_GAIN, /* on the diagnosis's cores */
} ParspanProblemOrder;

void parspan_diagnosis_put_findings(ParspanItem *parent, const ParspanDiagnosis *diagnosis,
                                    ParspanProblemOrder order);
/* The parts of the threads' time, and the POP efficiencies. */
void parspan_diagnosis_put_time(ParspanItem *parent, const ParspanDiagnosis *diagnosis);
/* The steps, their command and the limits. */
void parspan_advice_put_steps(ParspanItem *parent, const ParspanAdvice *advice);
