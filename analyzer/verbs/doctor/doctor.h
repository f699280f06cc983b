/* What this machine can measure. */
#pragma once

#include "render/document.h"

typedef enum {
  PARSPAN_HEALTH_OK,
  PARSPAN_HEALTH_LIMITED,
  PARSPAN_HEALTH_BROKEN, /* recording cannot work */
} ParspanHealth;

typedef struct {
  const char *name;
  ParspanHealth health;
  char *detail;
  const char *remedy; /* NULL if none is needed */
} ParspanCheck;

/* An array of ParspanCheck. */
GArray *parspan_doctor_examine(void);
ParspanDocument *parspan_doctor_document(const GArray *checks);
