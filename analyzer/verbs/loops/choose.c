/* Picks the loops that matter, reads them, and writes the agent's plan. */
#include "verbs/loops/loops.h"

#include "code/variants/rewrite.h"
#include "format/arch.h"
#include "profile/error.h"
#include "profile/makeup.h"
#include "profile/traffic.h"
#include "verbs/loops/survey.h"

#include <string.h>
#include <sys/stat.h>

/* Of the work or of the span. */
#define LEAST_SHARE 0.005
#define LEAST_SAMPLES 3
/* Of a loop's time with all that it calls. */
#define MOST_ELSEWHERE 0.2
#define MOST_FAULT_SHARE 0.99

static uint32_t append_bytes(GByteArray *file, const void *bytes, size_t size) {
  static const uint8_t padding[sizeof(uint64_t)];
  uint32_t start = file->len;
  g_byte_array_append(file, bytes, (guint)size);
  g_byte_array_append(file, padding, (guint)(-size % sizeof padding));
  return start;
}

static bool identify_head(ParspanLoopPlan *plan, const ParspanSurveyedLoop *found) {
  struct stat file;
  size_t size = 0;
  plan->head = found->cycle->head;
  memcpy(plan->head_bytes, parspan_debug_info_read_code(found->module->info, plan->head, &size),
         sizeof plan->head_bytes);
  if (stat(found->module->path, &file) != 0)
    return false;
  plan->device = file.st_dev;
  plan->inode = file.st_ino;
  plan->modified_ns =
      (uint64_t)file.st_mtim.tv_sec * PARSPAN_NS_PER_S + (uint64_t)file.st_mtim.tv_nsec;
  return true;
}

/* Returns the refusal, or NULL. */
static const char *add_to_plan(ParspanLoops *loops, const ParspanLoop *loop,
                               const ParspanSurveyedLoop *found, const ParspanBody *body) {
  g_autoptr(GByteArray) code = g_byte_array_new();
  g_autoptr(GArray) fixups = g_array_new(FALSE, FALSE, sizeof(ParspanFixup));
  ParspanLoopPlan plan = {.is_chasing = body->view.is_chasing,
                          .has_calls = body->view.calls,
                          .row_size = body->row_size,
                          .sampled_ns = loop->sampled_ns};
  if (!identify_head(&plan, found))
    return "its file is gone";
  parspan_image_write(&(ParspanAssembler){.code = code, .fixups = fixups}, body,
                      parspan_loops_count_planned(loops), &plan.routines);
  if (!plan.routines.counted[PARSPAN_VARIANT_REFERENCE] ||
      !plan.routines.counted[PARSPAN_ROUTINE_TRACE] ||
      !plan.routines.counted[PARSPAN_ROUTINE_WATCH])
    return "it has an instruction that cannot be moved";
  plan.code_size = code->len;
  plan.code_at = append_bytes(loops->plan, code->data, code->len);
  plan.n_fixups = fixups->len;
  plan.fixups_at = append_bytes(loops->plan, fixups->data, fixups->len * sizeof(ParspanFixup));
  ParspanLoopsPlan *all = (ParspanLoopsPlan *)loops->plan->data;
  all->loops[all->n_loops++] = plan;
  return NULL;
}

/* The test that ends a loop has the line of its `for`. One on data is more often a `break`. */
static uint64_t find_test(const ParspanBody *body) {
  const ParspanInstruction *test = NULL;
  for (uint32_t n = 0; n < body->count; n++) {
    const ParspanInstruction *own = parspan_body_nth(body, n);
    if (parspan_instruction_is_exit(own) && (!test || test->is_taped || !own->is_taped))
      test = own;
  }
  return (test ? test : &body->at[body->head])->address;
}

/* The line is the innermost of the user's, and the function the outermost. */
static void take_names(ParspanLoop *loop, const GArray *names) {
  const ParspanSourceName *place = NULL;
  const ParspanSourceName *owner = NULL;
  for (guint i = 0; i < names->len; i++) {
    const ParspanSourceName *name = &g_array_index(names, ParspanSourceName, i);
    bool is_users = !parspan_is_system_header(name->file);
    place = !place && is_users && name->line ? name : place;
    owner = is_users && name->function ? name : owner;
  }
  owner = owner ? owner : &g_array_index(names, ParspanSourceName, names->len - 1);
  place = place ? place : owner;
  loop->function = g_strdup(owner->function);
  loop->file = place->line ? g_strdup(place->file) : NULL;
  loop->line = place->line;
}

static bool is_fault(const ParspanReport *report, uint32_t stack) {
  return g_array_index(report->part->samples->stacks, ParspanStack, stack).mode ==
         PARSPAN_MODE_FAULT;
}

static double find_fault_share(const ParspanLoop *loop, const ParspanReport *report) {
  g_autofree uint32_t *keys = g_new(uint32_t, report->part->samples->stacks->len);
  for (guint i = 0; i < report->part->samples->stacks->len; i++)
    keys[i] = loop->covers[i] && is_fault(report, i);
  g_autofree ParspanShare *shares = parspan_trial_share(report->outcome->trial, keys, 2);
  return MIN(shares[true].work_ns / MAX(loop->share.work_ns, 1), MOST_FAULT_SHARE);
}

/* A folded profile has only those samples that its graph kept. */
static uint64_t sum_samples(const ParspanLoop *loop, const ParspanReport *report) {
  if (report->part->is_folded)
    return parspan_report_has_phase(report)
               ? 0
               : (uint64_t)(loop->share.work_ns * (1 - loop->fault_share));
  uint64_t sum_ns = 0;
  GHashTableIter streams;
  g_hash_table_iter_init(&streams, report->part->samples->by_stream);
  for (void *value; g_hash_table_iter_next(&streams, NULL, &value);) {
    const GArray *samples = value;
    for (guint i = 0; i < samples->len; i++) {
      const ParspanSample *sample = &g_array_index(samples, ParspanSample, i);
      sum_ns +=
          loop->covers[sample->stack] && !is_fault(report, sample->stack) ? sample->weight_ns : 0;
    }
  }
  return sum_ns;
}

enum {
  PLACE_OUTSIDE,
  PLACE_OWN,
  PLACE_DETOUR,
  PLACE_DEEPER, /* in a callee's loop, or in its callees */
  N_PLACES
};

/* The replays are checked against the loop's own samples, so both must be of the same code. Returns
 * the refusal, or NULL. */
static const char *check_samples(const ParspanLoops *loops, const ParspanSurvey *survey,
                                 uint32_t key, const ParspanBody *body) {
  g_autofree uint32_t *places = g_new(uint32_t, survey->samples->stacks->len);
  for (guint i = 0; i < survey->samples->stacks->len; i++) {
    const ParspanCode *code = parspan_survey_find_frame(survey, i, key);
    places[i] = !code                                                      ? PLACE_OUTSIDE
                : parspan_body_find(body, code->offset) == PARSPAN_NOWHERE ? PLACE_DETOUR
                : survey->key_of_stack[i] == key                           ? PLACE_OWN
                                                                           : PLACE_DEEPER;
  }
  g_autofree ParspanShare *shares =
      parspan_trial_share(loops->report->outcome->trial, places, N_PLACES);
  double most_ns = MOST_ELSEWHERE * (shares[PLACE_OWN].work_ns + shares[PLACE_DETOUR].work_ns +
                                     shares[PLACE_DEEPER].work_ns);
  if (body->detour && shares[PLACE_DETOUR].work_ns > most_ns)
    return body->detour;
  return body->view.calls && shares[PLACE_DEEPER].work_ns > most_ns
             ? "it calls a function that has loops or calls of its own, and the time is in those"
             : NULL;
}

static char *name_callee(const ParspanSurveyedModule *module, const ParspanInstruction *call) {
  if (call->import)
    return g_strdup(call->import);
  g_autoptr(GArray) names = parspan_debug_info_name_code(module->info, call->callee);
  return g_strdup(g_array_index(names, ParspanSourceName, names->len - 1).function);
}

static GPtrArray *name_callees(const ParspanSurveyedModule *module, const ParspanBody *body) {
  GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
  for (const ParspanInstruction *own = body->at; own < body->at + body->count; own++) {
    g_autofree char *name = own->import || own->callee ? name_callee(module, own) : NULL;
    if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
      g_ptr_array_add(names, g_steal_pointer(&name));
  }
  return names;
}

static void add_loop(ParspanLoops *loops, const ParspanSurvey *survey, uint32_t key,
                     ParspanShare share) {
  const ParspanSurveyedLoop *found = &g_array_index(survey->loops, ParspanSurveyedLoop, key);
  g_autoptr(ParspanBody) body = parspan_body_new(&found->module->text, found->cycle);
  g_autoptr(GArray) names = parspan_debug_info_name_code(found->module->info, find_test(body));
  ParspanLoop loop = {.module = found->module->path,
                      .offset = found->cycle->head,
                      .share = share,
                      .covers = g_new0(bool, survey->samples->stacks->len),
                      .callees = name_callees(found->module, body),
                      .view = body->view};
  take_names(&loop, names);
  if (!loop.function)
    loop.function =
        g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", basename(loop.module),
                        parspan_debug_info_find_start(found->module->info, loop.offset));
  for (guint i = 0; i < survey->samples->stacks->len; i++)
    loop.covers[i] = survey->key_of_stack[i] == key;
  loop.fault_share = find_fault_share(&loop, loops->report);
  loop.is_by_timer = survey->samples->by_timer;
  loop.churn = parspan_part_churn(loops->report->part);
  loop.working_set_bytes = parspan_traffic_size_stacks(survey->samples, loop.covers);
  loop.sampled_ns = loops->report->complete ? sum_samples(&loop, loops->report) : 0;
  loop.refusal = body->refusal ? body->refusal : check_samples(loops, survey, key, body);
  if (!loop.refusal)
    loop.refusal = add_to_plan(loops, &loop, found, body);
  g_array_append_val(loops->loops, loop);
}

static int compare_keys(const void *a, const void *b, void *data) {
  const uint64_t *weights_ns = data;
  return parspan_descending(weights_ns[*(const uint32_t *)a], weights_ns[*(const uint32_t *)b]);
}

static bool matters(const ParspanShare *share, const ParspanReport *report) {
  return share->hits >= LEAST_SAMPLES &&
         (share->work_ns >= LEAST_SHARE * (double)report->work_ns ||
          share->critical_ns >= LEAST_SHARE * (double)report->span_ns);
}

/* A parallel loop has hardly any critical time, and may still take most of the run. */
static void choose(ParspanLoops *loops, const ParspanSurvey *survey, uint32_t most) {
  g_autofree ParspanShare *shares =
      parspan_trial_share(loops->report->outcome->trial, survey->key_of_stack, survey->loops->len);
  g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  g_autofree uint64_t *weights_ns = g_new(uint64_t, survey->loops->len);
  loops->outer_ns = (uint64_t)shares[PARSPAN_KEY_OUTER_LOOP].work_ns;
  for (uint32_t key = PARSPAN_KEY_FIRST_LOOP; key < survey->loops->len; key++) {
    loops->innermost_ns += (uint64_t)shares[key].work_ns;
    weights_ns[key] = (uint64_t)(shares[key].critical_ns + shares[key].work_ns / loops->cores);
    if (matters(&shares[key], loops->report))
      g_array_append_val(keys, key);
  }
  g_array_sort_with_data(keys, compare_keys, weights_ns);
  for (guint i = 0; i < MIN(keys->len, most); i++)
    add_loop(loops, survey, g_array_index(keys, uint32_t, i),
             shares[g_array_index(keys, uint32_t, i)]);
}

/* A system library that was upgraded is not worth stopping for. */
static gboolean check_modules(const ParspanSurvey *survey, GError **error) {
  for (guint i = 0; i < survey->samples->modules->len; i++) {
    const ParspanSurveyedModule *module = &survey->modules[i];
    if (module->path && !module->info && parspan_module_role(module->path) == PARSPAN_ROLE_USER)
      return parspan_fail(error, PARSPAN_ERROR_FAILED,
                          "%s has changed or gone since it was recorded. " PARSPAN_RECORD_AGAIN,
                          module->path);
  }
  return TRUE;
}

ParspanLoops *parspan_loops_new(ParspanReport *report, uint32_t most, GError **error) {
  g_autoptr(ParspanLoops) loops = g_new(ParspanLoops, 1);
  *loops = (ParspanLoops){
      .report = report,
      .cores = MAX(report->totals.threads, 1),
      .loops = g_array_new(FALSE, FALSE, sizeof(ParspanLoop)),
      .warnings = g_ptr_array_new_with_free_func(g_free),
      .plan = g_byte_array_new_take(g_malloc0(sizeof(ParspanLoopsPlan)), sizeof(ParspanLoopsPlan))};
  g_array_set_clear_func(loops->loops, (GDestroyNotify)parspan_loop_clear);
  if (!report->part->samples) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "the profile has no samples to find loops by. Record it without --no-sample; "
                "`parspan doctor` says if this machine can sample.");
    return NULL;
  }
  g_autoptr(ParspanSurvey) survey = parspan_survey_new(report->part->samples);
  if (!check_modules(survey, error))
    return NULL;
  choose(loops, survey, most);
  return g_steal_pointer(&loops);
}
