#pragma once

#include "findings/document.h"

ParspanDocument *parspan_advice_document(const ParspanAdvice *advice);
