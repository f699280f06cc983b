/* Names, JSON and CSV. */
#include "verbs/loops/loops.h"

const char *parspan_loop_verdict_name(ParspanLoopVerdict verdict) {
  static const char *const names[] = {"refused", "memory", "compute", "division", "balanced"};
  return names[verdict];
}

const char *parspan_variant_name(ParspanVariant variant) {
  static const char *const names[PARSPAN_N_VARIANTS] = {"reference", "memory",       "arithmetic",
                                                        "cached",    "no_division",  "no_reduction",
                                                        "control",   "no_subnormals"};
  return names[variant];
}

const char *parspan_fate_name(ParspanFate fate) {
  static const char *const names[PARSPAN_N_FATES] = {"not-run",  "timed",         "crashed", "hung",
                                                     "diverged", "shared-memory", "no-child"};
  return names[fate];
}

char *parspan_loop_where(const ParspanLoop *loop) {
  return parspan_site_where(&(ParspanSite){.kind = PARSPAN_SITE_LOOP,
                                           .name = {loop->file, loop->line},
                                           .module = loop->module,
                                           .offset = loop->offset});
}

static void begin_member(JsonBuilder *json, const char *key) {
  json_builder_begin_object(json_builder_set_member_name(json, key));
}

static void add_known(JsonBuilder *json, const char *key, bool is_known, double ratio) {
  if (is_known)
    parspan_json_ratio(json, key, ratio);
  else
    parspan_json_text(json, key, NULL);
}

static void add_view(JsonBuilder *json, const ParspanLoopView *view) {
  static const char *const strides[PARSPAN_N_STRIDES] = {"fixed", "unit", "constant", "irregular"};
  begin_member(json, "static");
  parspan_json_count(json, "instructions", view->instructions);
  parspan_json_count(json, "loads", view->loads);
  parspan_json_count(json, "stores", view->stores);
  parspan_json_count(json, "arithmetic", view->arithmetic);
  parspan_json_count(json, "integer", view->integer);
  parspan_json_count(json, "divisions", view->divisions);
  parspan_json_count(json, "roots", view->roots);
  parspan_json_count(json, "branches", view->branches);
  parspan_json_count(json, "calls", view->calls);
  parspan_json_count(json, "reductions", view->reductions);
  parspan_json_count(json, "vector_bits", view->vector_bits);
  add_known(json, "vector_ratio", view->arithmetic, parspan_ratio(view->packed, view->arithmetic));
  parspan_json_flag(json, "pointer_chasing", view->is_chasing);
  parspan_json_flag(json, "branches_on_data", view->branches_on_data);
  parspan_json_known_count(json, "longest_stride_bytes", view->longest_stride);
  begin_member(json, "strides");
  for (size_t i = 0; i < PARSPAN_N_STRIDES; i++)
    parspan_json_count(json, strides[i], view->strides[i]);
  json_builder_end_object(json_builder_end_object(json));
}

static void add_variants(JsonBuilder *json, const ParspanLoop *loop) {
  begin_member(json, "saturation");
  for (ParspanVariant i = PARSPAN_VARIANT_MEMORY; i < PARSPAN_N_VARIANTS; i++)
    add_known(json, parspan_variant_name(i), parspan_loop_has(loop, i),
              loop->timing.saturations[i]);
  begin_member(json_builder_end_object(json), "variants");
  for (ParspanVariant i = 0; i < PARSPAN_N_VARIANTS; i++)
    parspan_json_text(json, parspan_variant_name(i), parspan_fate_name(loop->timing.fates[i]));
  json_builder_end_object(json);
}

static void add_iterations(JsonBuilder *json, const ParspanLoop *loop) {
  const ParspanLoopTiming *timing = &loop->timing;
  begin_member(json, "trips");
  parspan_json_known_count(json, "entries", loop->trips.entries);
  add_known(json, "mean", loop->trips.entries, loop->trips.mean);
  parspan_json_known_count(json, "least", loop->trips.least);
  parspan_json_known_count(json, "most", loop->trips.most);
  begin_member(json_builder_end_object(json), "iteration");
  parspan_json_count(json, "captures", timing->captures);
  add_known(json, "program_ns", timing->program_ns > 0, timing->program_ns);
  add_known(json, "replay_ns", timing->captures, timing->replay_ns);
  add_known(json, "warm_ns", timing->captures, timing->warm_ns);
  add_known(json, "cold_ns", timing->captures, timing->cold_ns);
  add_known(json, "cold_share", timing->captures, timing->cold_share);
  json_builder_end_object(json);
}

static void add_loop(JsonBuilder *json, const ParspanLoop *loop) {
  parspan_json_text(json_builder_begin_object(json), "function", loop->function);
  parspan_json_text(json, "file", loop->file);
  parspan_json_known_count(json, "line", loop->line);
  parspan_json_text(json, "module", loop->module);
  parspan_json_count(json, "offset", loop->offset);
  parspan_json_count(json, "work_ns", (uint64_t)loop->share.work_ns);
  parspan_json_count(json, "critical_ns", (uint64_t)loop->share.critical_ns);
  parspan_json_count(json, "samples", loop->share.hits);
  parspan_json_text(json, "verdict", parspan_loop_verdict_name(loop->verdict));
  parspan_json_text(json, "limit", parspan_loop_limit_name(loop->limit));
  parspan_json_text(json, "reason", loop->refusal);
  parspan_json_text(json, "evidence", loop->evidence);
  parspan_json_text(json, "doubt", loop->doubt);
  parspan_json_text(json, "advice", loop->advice);
  add_known(json, "gain", loop->gain > 0, loop->gain);
  add_known(json, "program_gain", loop->gain > 0, loop->program_gain);
  parspan_json_known_count(json, "work_after_ns", loop->work_after_ns);
  parspan_json_known_count(json, "span_after_ns", loop->span_after_ns);
  add_variants(json, loop);
  add_iterations(json, loop);
  add_view(json, &loop->view);
  json_builder_end_object(json);
}

char *parspan_loops_to_json(const ParspanLoops *loops) {
  JsonBuilder *json = parspan_json_begin("parspan-loops-1", loops->warnings);
  parspan_json_text(json, "scope", PARSPAN_LOOPS_SCOPE);
  parspan_json_count(json, "work_ns", loops->report->work_ns);
  parspan_json_count(json, "span_ns", loops->report->span_ns);
  parspan_json_count(json, "cores", loops->cores);
  parspan_json_count(json, "innermost_ns", loops->innermost_ns);
  parspan_json_count(json, "outer_ns", loops->outer_ns);
  parspan_json_count(json, "analysed_ns", loops->analysed_ns);
  parspan_json_count(json, "refused_ns", loops->refused_ns);
  parspan_json_begin_list(json, "loops");
  for (guint i = 0; i < loops->loops->len; i++)
    add_loop(json, &g_array_index(loops->loops, ParspanLoop, i));
  json_builder_end_array(json);
  return parspan_json_end(json);
}

static void add_cell(GString *csv, bool is_known, double ratio) {
  if (is_known)
    g_string_append_printf(csv, "%.4f", ratio);
  g_string_append_c(csv, ',');
}

static void add_row(GString *csv, const ParspanLoop *loop) {
  parspan_csv_text(csv, loop->function, ',');
  parspan_csv_text(csv, loop->file, ',');
  g_string_append_printf(csv, "%.0u,%.0f,%.0f,%s,", loop->line, loop->share.work_ns,
                         loop->share.critical_ns, parspan_loop_verdict_name(loop->verdict));
  parspan_csv_text(csv, parspan_loop_limit_name(loop->limit), ',');
  add_cell(csv, loop->gain > 0, loop->gain);
  add_cell(csv, loop->gain > 0, loop->program_gain);
  add_cell(csv, loop->trips.entries, loop->trips.mean);
  for (ParspanVariant i = PARSPAN_VARIANT_MEMORY; i < PARSPAN_N_VARIANTS; i++)
    add_cell(csv, parspan_loop_has(loop, i), loop->timing.saturations[i]);
  parspan_csv_text(csv, loop->refusal, ',');
  parspan_csv_text(csv, loop->doubt, '\n');
}

char *parspan_loops_to_csv(const ParspanLoops *loops) {
  GString *csv =
      g_string_new("function,file,line,work_ns,critical_ns,verdict,limit,gain,program_gain,trips,");
  for (ParspanVariant i = PARSPAN_VARIANT_MEMORY; i < PARSPAN_N_VARIANTS; i++)
    parspan_csv_text(csv, parspan_variant_name(i), ',');
  g_string_append(csv, "reason,doubt\n");
  for (guint i = 0; i < loops->loops->len; i++)
    add_row(csv, &g_array_index(loops->loops, ParspanLoop, i));
  return g_string_free(csv, FALSE);
}
