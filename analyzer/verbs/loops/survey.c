#include "verbs/loops/survey.h"

#include <sys/stat.h>

static const uint8_t *read_code(void *module, uint64_t address, size_t *size) {
  return parspan_debug_info_read_code(((ParspanSurveyedModule *)module)->info, address, size);
}

static uint64_t find_start(void *module, uint64_t address) {
  return parspan_debug_info_find_start(((ParspanSurveyedModule *)module)->info, address);
}

static const char *find_import(void *module, uint64_t address) {
  const ParspanText *text = parspan_module_text(((ParspanSurveyedModule *)module)->imports);
  return text->find_import(text->data, address);
}

static ParspanModuleText *open_imports(const char *path) {
  struct stat file = {0};
  stat(path, &file);
  return parspan_module_text_new(path, file.st_ino, (uint64_t)file.st_mtime);
}

static ParspanSurveyedModule *open_module(ParspanSurvey *survey, const ParspanCode *code) {
  ParspanSurveyedModule *module = &survey->modules[code->module_index];
  if (!module->path) {
    ParspanDebugInfo *info = parspan_debug_info_open(
        &g_array_index(survey->samples->modules, ParspanRecordedModule, code->module_index),
        !code->is_library);
    *module = (ParspanSurveyedModule){
        .path = code->module,
        .info = info,
        .imports = open_imports(code->module),
        .text = {.read = read_code,
                 .find_start = find_start,
                 .find_import = find_import,
                 .data = module},
        .flows = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)parspan_flow_free)};
  }
  return module;
}

static ParspanFlow *find_flow(const ParspanSurveyedModule *module, uint64_t address) {
  uint64_t start = module->info ? parspan_debug_info_find_start(module->info, address) : 0;
  ParspanFlow *flow = g_hash_table_lookup(module->flows, GSIZE_TO_POINTER(start));
  if (start && !flow)
    g_hash_table_insert(module->flows, GSIZE_TO_POINTER(start),
                        flow = parspan_flow_new(&module->text, start));
  return flow;
}

static uint32_t find_key(ParspanSurvey *survey, const ParspanCode *code) {
  if (!code->module || parspan_module_role(code->module) > PARSPAN_ROLE_SYSTEM)
    return PARSPAN_KEY_NO_LOOP;
  const ParspanSurveyedModule *module = open_module(survey, code);
  ParspanFlow *flow = find_flow(module, code->offset);
  bool is_looping = false;
  const ParspanCycle *cycle = flow ? parspan_flow_find(flow, code->offset, &is_looping) : NULL;
  if (!cycle)
    return is_looping ? PARSPAN_KEY_OUTER_LOOP : PARSPAN_KEY_NO_LOOP;
  if (!g_hash_table_contains(survey->keys, cycle)) {
    g_hash_table_insert(survey->keys, (void *)cycle, GUINT_TO_POINTER(survey->loops->len));
    g_array_append_vals(survey->loops, &(ParspanSurveyedLoop){module, cycle}, 1);
  }
  return GPOINTER_TO_UINT(g_hash_table_lookup(survey->keys, cycle));
}

/* A sample in no loop belongs to one that called it directly, or through a library. A loop further
 * up is a driver, such as the one over time steps. */
static uint32_t inherit_key(const ParspanSamples *samples, const uint32_t *by_code,
                            uint32_t stack) {
  for (unsigned own_frames = 0; stack && own_frames < 2;) {
    const ParspanStack *frame = &g_array_index(samples->stacks, ParspanStack, stack);
    const ParspanCode *code = &g_array_index(samples->codes, ParspanCode, frame->code);
    if (by_code[frame->code] != PARSPAN_KEY_NO_LOOP)
      return by_code[frame->code];
    if (code->is_library && parspan_module_role(code->module) == PARSPAN_ROLE_RUNTIME)
      break;
    own_frames += own_frames || !code->is_library;
    stack = frame->caller;
  }
  return PARSPAN_KEY_NO_LOOP;
}

ParspanSurvey *parspan_survey_new(const ParspanSamples *samples) {
  ParspanSurvey *survey = g_new(ParspanSurvey, 1);
  *survey = (ParspanSurvey){.samples = samples,
                            .modules = g_new0(ParspanSurveyedModule, samples->modules->len),
                            .loops = g_array_new(FALSE, TRUE, sizeof(ParspanSurveyedLoop)),
                            .keys = g_hash_table_new(NULL, NULL),
                            .key_of_stack = g_new0(uint32_t, samples->stacks->len)};
  g_array_set_size(survey->loops, PARSPAN_KEY_FIRST_LOOP);
  uint32_t *by_code = survey->key_of_code = g_new(uint32_t, samples->codes->len);
  for (guint i = 0; i < samples->codes->len; i++)
    by_code[i] = find_key(survey, &g_array_index(samples->codes, ParspanCode, i));
  for (guint i = 1; i < samples->stacks->len; i++)
    survey->key_of_stack[i] = inherit_key(samples, by_code, i);
  return survey;
}

void parspan_survey_free(ParspanSurvey *survey) {
  for (guint i = 0; i < survey->samples->modules->len; i++) {
    g_clear_pointer(&survey->modules[i].flows, g_hash_table_unref);
    g_clear_pointer(&survey->modules[i].imports, parspan_module_text_free);
    parspan_debug_info_free(survey->modules[i].info);
  }
  g_free(survey->modules);
  g_array_unref(survey->loops);
  g_hash_table_unref(survey->keys);
  g_free(survey->key_of_code);
  g_free(survey->key_of_stack);
  g_free(survey);
}

const ParspanCode *parspan_survey_find_frame(const ParspanSurvey *survey, uint32_t stack,
                                             uint32_t key) {
  while (stack) {
    const ParspanStack *frame = &g_array_index(survey->samples->stacks, ParspanStack, stack);
    if (survey->key_of_code[frame->code] == key)
      return &g_array_index(survey->samples->codes, ParspanCode, frame->code);
    stack = frame->caller;
  }
  return NULL;
}
