#pragma once

#include "findings/document.h"

ParspanDocument *parspan_diagnosis_document(const ParspanDiagnosis *diagnosis);
