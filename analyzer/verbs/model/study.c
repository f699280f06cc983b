#include "verbs/model/study.h"

#include <string.h>

static void free_site(void *data) {
  ParspanStudySite *site = data;
  g_free(site->description);
  g_free(site->file);
  g_free(site->function);
  g_free(site);
}

static void clear_reading(void *reading) {
  g_clear_pointer(&((ParspanReading *)reading)->through, g_array_unref);
}

static void free_observation(void *data) {
  ParspanObservation *run = data;
  g_free(run->failure);
  g_free(run->doubt);
  g_array_unref(run->readings);
  g_ptr_array_unref(run->warnings);
  g_free(run);
}

ParspanStudy *parspan_study_new(void) {
  ParspanStudy *study = g_new0(ParspanStudy, 1);
  study->repeat = 1;
  study->sites = g_ptr_array_new_with_free_func(free_site);
  study->site_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  study->runs = g_ptr_array_new_with_free_func(free_observation);
  study->failures = g_ptr_array_new_with_free_func(free_observation);
  return study;
}

void parspan_study_free(ParspanStudy *study) {
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    g_free(study->parameters[p].name);
    g_array_unref(study->parameters[p].values);
    g_ptr_array_unref(study->parameters[p].words);
  }
  g_strfreev(study->command);
  g_ptr_array_unref(study->sites);
  g_hash_table_unref(study->site_numbers);
  g_ptr_array_unref(study->runs);
  g_ptr_array_unref(study->failures);
  g_free(study);
}

ParspanParameter *parspan_study_add_parameter(ParspanStudy *study, const char *name) {
  g_assert(study->n_parameters < PARSPAN_MAX_PARAMETERS);
  ParspanParameter *parameter = &study->parameters[study->n_parameters];
  *parameter = (ParspanParameter){.name = g_strdup(name),
                                  .values = g_array_new(FALSE, FALSE, sizeof(double)),
                                  .words = g_ptr_array_new_with_free_func(g_free)};
  study->names[study->n_parameters++] = parameter->name;
  return parameter;
}

int parspan_study_find_parameter(const ParspanStudy *study, const char *name) {
  for (uint32_t p = 0; p < study->n_parameters; p++)
    if (strcmp(study->names[p], name) == 0)
      return (int)p;
  return -1;
}

void parspan_parameter_add_value(ParspanParameter *parameter, double value, const char *word) {
  guint level = 0;
  while (level < parameter->values->len && parspan_parameter_value(parameter, level) < value)
    level++;
  if (parspan_parameter_word(parameter, value))
    return;
  g_array_insert_val(parameter->values, level, value);
  g_ptr_array_insert(parameter->words, (int)level, g_strdup(word));
}

const char *parspan_parameter_word(const ParspanParameter *parameter, double value) {
  for (guint level = 0; level < parameter->values->len; level++)
    if (parspan_parameter_value(parameter, level) == value)
      return parameter->words->pdata[level];
  return NULL;
}

ParspanSetting parspan_study_corner(const ParspanStudy *study, bool is_top) {
  ParspanSetting corner = {0};
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    const ParspanParameter *parameter = &study->parameters[p];
    corner.of[p] = parspan_parameter_value(parameter, is_top ? parameter->values->len - 1 : 0);
  }
  return corner;
}

char *parspan_study_describe(const ParspanStudy *study, const ParspanSetting *at) {
  GString *text = g_string_new(NULL);
  for (uint32_t p = 0; p < study->n_parameters; p++)
    g_string_append_printf(text, "%s%s=%.15g", p ? "," : "", study->names[p], at->of[p]);
  return g_string_free(text, FALSE);
}

uint32_t parspan_study_site(ParspanStudy *study, const char *identity) {
  guint number = GPOINTER_TO_UINT(g_hash_table_lookup(study->site_numbers, identity));
  if (number)
    return number - 1;
  g_ptr_array_add(study->sites, g_new0(ParspanStudySite, 1));
  g_hash_table_insert(study->site_numbers, g_strdup(identity), GUINT_TO_POINTER(study->sites->len));
  return study->sites->len - 1;
}

ParspanObservation *parspan_study_add(ParspanStudy *study, const ParspanTake *take, char *failure) {
  ParspanObservation *run = g_new(ParspanObservation, 1);
  *run = (ParspanObservation){.take = *take,
                              .failure = failure,
                              .readings = g_array_new(FALSE, TRUE, sizeof(ParspanReading)),
                              .warnings = g_ptr_array_new_with_free_func(g_free)};
  g_array_set_clear_func(run->readings, clear_reading);
  g_ptr_array_add(failure ? study->failures : study->runs, run);
  return run;
}

static const ParspanObservation *find(const GPtrArray *runs, const ParspanTake *take) {
  for (guint i = 0; i < runs->len; i++) {
    const ParspanObservation *run = runs->pdata[i];
    if (run->take.take == take->take && parspan_setting_equal(&run->take.at, &take->at))
      return run;
  }
  return NULL;
}

const ParspanObservation *parspan_study_find(const ParspanStudy *study, const ParspanTake *take) {
  return find(study->runs, take);
}

bool parspan_study_has_tried(const ParspanStudy *study, const ParspanTake *take) {
  return find(study->runs, take) || find(study->failures, take);
}

guint parspan_study_largest_index(const ParspanStudy *study) {
  ParspanObservation *const *runs = (ParspanObservation **)study->runs->pdata;
  guint largest = 0;
  for (guint i = 1; i < study->runs->len; i++)
    largest = runs[i]->work_ns > runs[largest]->work_ns ? i : largest;
  return largest;
}

const ParspanObservation *parspan_study_largest(const ParspanStudy *study) {
  return study->runs->pdata[parspan_study_largest_index(study)];
}

ParspanReading *parspan_observation_reading(ParspanObservation *run, uint32_t site) {
  g_array_set_size(run->readings, MAX(run->readings->len, site + 1));
  return &g_array_index(run->readings, ParspanReading, site);
}

const ParspanReading *parspan_observation_read(const ParspanObservation *run, uint32_t site) {
  static const ParspanReading absent;
  return site < run->readings->len ? &g_array_index(run->readings, ParspanReading, site) : &absent;
}
