/* What this machine can measure. */
#pragma once

#include "render/render.h"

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
char *parspan_doctor_render(const GArray *checks, ParspanFormat format);
