/* The innermost loops that a profile's samples fell in. */
#pragma once

#include "code/flow.h"
#include "code/module.h"
#include "profile/debuginfo.h"
#include "profile/samples.h"

enum {
  PARSPAN_KEY_NO_LOOP,
  PARSPAN_KEY_OUTER_LOOP,
  PARSPAN_KEY_FIRST_LOOP,
};

typedef struct {
  const char *path;
  ParspanDebugInfo *info;     /* NULL if the file is gone or has changed */
  ParspanModuleText *imports; /* only for their names */
  ParspanText text;
  GHashTable *flows; /* by the function's start */
} ParspanSurveyedModule;

typedef struct {
  const ParspanSurveyedModule *module;
  const ParspanCycle *cycle;
} ParspanSurveyedLoop;

typedef struct {
  const ParspanSamples *samples;
  ParspanSurveyedModule *modules; /* by index, opened as they are needed */
  GArray *loops;                  /* ParspanSurveyedLoop, by key */
  GHashTable *keys;               /* by cycle */
  uint32_t *key_of_code;
  uint32_t *key_of_stack;
} ParspanSurvey;

ParspanSurvey *parspan_survey_new(const ParspanSamples *samples);
void parspan_survey_free(ParspanSurvey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanSurvey, parspan_survey_free)

/* The innermost frame of the stack that is in the loop with this key, or NULL. */
const ParspanCode *parspan_survey_find_frame(const ParspanSurvey *survey, uint32_t stack,
                                             uint32_t key);
