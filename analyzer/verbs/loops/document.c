#include "verbs/loops/loops.h"

#include "profiles/document.h"

#define SHOWN_DETAILS 5U
#define RATIO(ratio) (parspan_figure_ratio(ratio).text)
#define COUNT(count) (parspan_figure_count(count).text)

const char *parspan_loop_verdict_name(ParspanLoopVerdict verdict) {
  static const char *const names[] = {"refused", "memory", "compute", "division", "balanced"};
  return names[verdict];
}

const char *parspan_variant_name(ParspanVariant variant) {
  static const char *const names[PARSPAN_N_VARIANTS] = {
      "reference", "memory",        "arithmetic", "cached",     "no_division", "no_reduction",
      "control",   "no_subnormals", "no_calls",   "reciprocal", "decided"};
  return names[variant];
}

const char *parspan_fate_name(ParspanFate fate) {
  static const char *const names[PARSPAN_N_FATES] = {"not-run",  "timed",         "crashed", "hung",
                                                     "diverged", "shared-memory", "no-child"};
  return names[fate];
}

char *parspan_loop_where(const ParspanLoop *loop) {
  return parspan_site_where(&(ParspanSite){.kind = PARSPAN_SITE_LOOP,
                                           .name = {.file = loop->file, .line = loop->line},
                                           .module = loop->module,
                                           .offset = loop->offset});
}

/* A count for JSON, and its words in a list for people. */
static void put_tally(ParspanItem *object, const char *key, uint32_t count, GString *text,
                      const char *one, const char *plural) {
  parspan_put_count(object, key, count);
  if (count)
    g_string_append_printf(text, "%s%u %s%s", text->len ? ", " : "", count, one,
                           count == 1 ? "" : plural);
}

static void put_code(ParspanItem *code, const ParspanLoopView *view) {
  g_autoptr(GString) text = g_string_new(NULL);
  put_tally(code, "instructions", view->instructions, text, "instruction", "s");
  put_tally(code, "arithmetic", view->arithmetic, text, "floating-point or vector", "");
  put_tally(code, "integer", view->integer, text, "integer", "");
  put_tally(code, "divisions", view->divisions, text, "division", "s");
  put_tally(code, "roots", view->roots, text, "root", "s");
  put_tally(code, "branches", view->branches, text, "branch", "es");
  put_tally(code, "calls", view->calls, text, "call", "s");
  parspan_put_count(code, "reductions", view->reductions);
  parspan_put_flag(code, "branches_on_data", view->branches_on_data);
  parspan_put_flag(code, "exits_on_data", view->exits_on_data);
  parspan_put_count(code, "vector_bits", view->vector_bits);
  double packed = parspan_ratio(view->packed, view->arithmetic);
  parspan_put_share(code, "vector_ratio", parspan_known_if(view->arithmetic, packed));
  g_string_append_printf(text, view->vector_bits ? "; %u-bit vectors" : "; scalar",
                         view->vector_bits);
  if (view->vector_bits && view->arithmetic)
    g_string_append_printf(text, " in %s of the arithmetic", parspan_figure_percent(packed).text);
  parspan_put_text(code, NULL, text->str, .heading = "Code");
}

static void put_accesses(ParspanItem *code, const ParspanLoopView *view) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_autoptr(GString) steps = g_string_new(NULL);
  put_tally(code, "loads", view->loads, text, "load", "s");
  put_tally(code, "stores", view->stores, text, "store", "s");
  put_tally(code, "gathers", view->gathers, text, "by a vector of indices", "");
  ParspanItem *strides = parspan_put_object(code, "strides");
  put_tally(strides, "fixed", view->strides[PARSPAN_STRIDE_FIXED], steps, "fixed", "");
  put_tally(strides, "unit", view->strides[PARSPAN_STRIDE_UNIT], steps, "in order", "");
  put_tally(strides, "constant", view->strides[PARSPAN_STRIDE_CONSTANT], steps, "strided", "");
  parspan_put_count(code, "longest_stride_bytes", parspan_unless_zero(view->longest_stride));
  if (view->longest_stride)
    g_string_append_printf(steps, " (up to %s bytes)", COUNT(view->longest_stride));
  put_tally(strides, "irregular", view->strides[PARSPAN_STRIDE_IRREGULAR], steps, "irregular", "");
  parspan_put_flag(code, "pointer_chasing", view->is_chasing);
  g_string_append_printf(text, "%s%s%s", text->len ? ": " : "none", steps->str,
                         view->is_chasing ? "; pointer chasing" : "");
  parspan_put_text(code, NULL, text->str, .heading = "Accesses");
}

static void put_variants(ParspanItem *card, const ParspanLoop *loop) {
  static const char *const labels[PARSPAN_N_VARIANTS] = {
      NULL,          "accesses alone",     "arithmetic alone",   "data in the L1 cache",
      "no division", "no reduction chain", "loop control alone", "no subnormals",
      "no calls",    "reciprocals",        "decisions known"};
  g_autoptr(GString) text = g_string_new(NULL);
  ParspanItem *shares = parspan_put_object(card, "saturation", .not_in = PARSPAN_IN_TEXT);
  ParspanItem *fates = parspan_put_object(card, "variants");
  for (ParspanVariant i = 0; i < PARSPAN_N_VARIANTS; i++) {
    const char *name = parspan_variant_name(i);
    const char *fate = parspan_fate_name(loop->timing.fates[i]);
    bool is_timed = parspan_loop_has(loop, i);
    bool is_tried = loop->timing.fates[i] != PARSPAN_FATE_ABSENT;
    parspan_put_text(fates, name, fate);
    if (i < PARSPAN_VARIANT_MEMORY)
      continue;
    parspan_put_share(shares, name, parspan_known_if(is_timed, loop->timing.saturations[i]),
                      .column = name, .heading = is_tried ? labels[i] : NULL,
                      .shown = is_timed ? NULL : fate, .remark = "of the loop's time");
    if (is_tried)
      g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", name,
                             is_timed ? RATIO(loop->timing.saturations[i]) : "-");
  }
  if (loop->timing.captures)
    parspan_put_text(card, NULL, g_strdelimit(text->str, "_", ' '), .heading = "Saturation",
                     .not_in = PARSPAN_IN_PAGE);
}

static char *describe_iterations(const ParspanTrips *trips, double program_ns, double replay_ns) {
  GString *text = g_string_new(RATIO(trips->mean));
  if (trips->least != trips->most)
    g_string_append_printf(text, " on average (%s to %s)", COUNT(trips->least), COUNT(trips->most));
  if (trips->entries > 1)
    g_string_append_printf(text, " in each of about %s entries", COUNT(trips->entries));
  if (program_ns > 0)
    g_string_append_printf(text, "; %s ns each, and %s ns in the replays", RATIO(program_ns),
                           RATIO(replay_ns));
  return g_string_free(text, FALSE);
}

static void put_iterations(ParspanItem *card, const ParspanLoop *loop) {
  const ParspanTrips *trips = &loop->trips;
  const ParspanLoopTiming *timing = &loop->timing;
  double program_ns = timing->program_ns / (1 - loop->fault_share);
  if (trips->entries)
    parspan_put_text(card, NULL,
                     parspan_keep(card, describe_iterations(trips, program_ns, timing->replay_ns)),
                     .heading = "Iterations");
  ParspanItem *counts = parspan_put_object(card, "trips");
  parspan_put_count(counts, "entries", parspan_unless_zero(trips->entries));
  parspan_put_ratio(counts, "mean", parspan_known_if(trips->entries, trips->mean),
                    .column = "trips");
  parspan_put_count(counts, "least", parspan_unless_zero(trips->least));
  parspan_put_count(counts, "most", parspan_unless_zero(trips->most));
  ParspanItem *one = parspan_put_object(card, "iteration");
  parspan_put_count(one, "captures", timing->captures);
  parspan_put_ratio(one, "program_ns", parspan_unless_zero(program_ns));
  parspan_put_share(one, "fault_share", loop->fault_share);
  parspan_put_ratio(one, "replay_ns", parspan_known_if(timing->captures, timing->replay_ns));
  parspan_put_ratio(one, "warm_ns", parspan_known_if(timing->captures, timing->warm_ns));
  parspan_put_ratio(one, "cold_ns", parspan_known_if(timing->captures, timing->cold_ns));
  parspan_put_share(one, "cold_share", parspan_known_if(timing->captures, timing->cold_share));
}

static void put_verdict(ParspanItem *card, const ParspanLoop *loop) {
  const char *verdict = parspan_loop_verdict_name(loop->verdict);
  parspan_put_text(card, "verdict", verdict, .heading = "Verdict",
                   .shown = loop->refusal ? parspan_words(card, "%s: %s.", verdict, loop->refusal)
                                          : parspan_words(card, "%s. %s", verdict, loop->evidence));
  parspan_put_text(card, "limit", parspan_loop_limit_name(loop->limit));
  parspan_put_text(card, "reason", loop->refusal);
  parspan_put_text(card, "evidence", loop->evidence);
  parspan_put_text(card, "doubt", loop->doubt, .heading = "Doubt");
  parspan_put_text(card, "advice", loop->advice, .heading = "Advice");
}

static void put_gain(ParspanItem *card, const ParspanLoops *loops, const ParspanLoop *loop) {
  parspan_put_text(card, "fix", loop->fix, .heading = "Fix");
  parspan_put_ratio(card, "bound", parspan_unless_zero(loop->bound));
  parspan_put_ratio(card, "gain", parspan_unless_zero(loop->gain));
  parspan_put_ratio(card, "program_gain", parspan_known_if(loop->gain > 0, loop->program_gain));
  parspan_put_time(card, "work_after_ns", parspan_unless_zero(loop->work_after_ns));
  parspan_put_time(card, "span_after_ns", parspan_unless_zero(loop->span_after_ns));
  g_autofree char *gain = g_strdup_printf(
      "With that fix it would be %s times as fast. The span would go from %s to %s, and the "
      "program on %u core%s would be %s times as fast.",
      RATIO(loop->gain), PARSPAN_TIME(loops->report->span_ns), PARSPAN_TIME(loop->span_after_ns),
      loops->cores, parspan_plural(loops->cores), RATIO(loop->program_gain));
  parspan_put_text(card, NULL, loop->gain > 0 ? gain : NULL, .heading = "Gain");
}

static void put_cores(ParspanItem *card, const ParspanLoops *loops, const ParspanLoop *loop) {
  parspan_put_count(card, "useful_cores", parspan_unless_zero(loop->useful_cores));
  if (!loop->useful_cores)
    return;
  const char *machine = loops->report->outcome->machine->name;
  parspan_put_text(
      card, NULL,
      loop->useful_cores < loops->target_cores
          ? parspan_words(
                card, "Its part of the program saturates memory at %u of %u cores (machine: %s).",
                loop->useful_cores, loops->target_cores, machine)
          : parspan_words(
                card,
                "Its part of the program does not saturate memory on %u core%s (machine: %s).",
                loops->target_cores, parspan_plural(loops->target_cores), machine),
      .heading = "Cores");
}

static void put_callees(ParspanItem *code, const GPtrArray *callees) {
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < callees->len; i++)
    g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)callees->pdata[i]);
  parspan_put_text(code, "callees", text->len ? text->str : NULL, .heading = "Calls");
}

static void put_card(ParspanItem *cards, const ParspanLoops *loops, const ParspanLoop *loop) {
  g_autofree char *where = parspan_loop_where(loop);
  g_autofree char *title = g_strjoin(" ", where, loop->function, NULL);
  ParspanItem *card = parspan_put_object(cards, NULL, .heading = title, .record = "loop");
  parspan_put_text(card, "function", loop->function);
  parspan_put_text(card, "file", loop->file);
  parspan_put_count(card, "line", parspan_unless_zero(loop->line));
  parspan_put_text(card, "module", loop->module);
  parspan_put_count(card, "offset", loop->offset);
  parspan_put_time(card, "work_ns", floor(loop->share.work_ns));
  parspan_put_time(card, "critical_ns", floor(loop->share.critical_ns));
  parspan_put_count(card, "samples", loop->share.hits);
  parspan_put_count(card, "working_set_bytes", parspan_unless_zero(loop->working_set_bytes));
  put_verdict(card, loop);
  put_gain(card, loops, loop);
  put_cores(card, loops, loop);
  put_variants(card, loop);
  put_iterations(card, loop);
  ParspanItem *code = parspan_put_object(card, "static");
  put_code(code, &loop->view);
  put_callees(code, loop->callees);
  put_accesses(code, &loop->view);
}

static void put_row(ParspanItem *row, const ParspanReport *report, const ParspanLoop *loop) {
  parspan_put_place(row, NULL, parspan_keep(row, parspan_loop_where(loop)), .heading = "loop",
                    .remark = loop->function);
  parspan_put_share(row, NULL, loop->share.critical_ns / (double)MAX(report->span_ns, 1),
                    .heading = "span", .is_hot = true);
  parspan_put_share(row, NULL, loop->share.work_ns / (double)MAX(report->work_ns, 1),
                    .heading = "work");
  parspan_put_text(row, NULL, parspan_loop_verdict_name(loop->verdict), .heading = "verdict",
                   .remark = loop->doubt ? "?" : NULL, .is_bold = true);
  parspan_put_ratio(row, NULL, parspan_unless_zero(loop->bound), .heading = "bound");
  parspan_put_ratio(row, NULL, parspan_unless_zero(loop->gain), .heading = "gain");
  parspan_put_ratio(row, NULL, parspan_known_if(loop->gain > 0, loop->program_gain),
                    .heading = "program");
}

static void put_coverage(ParspanDocument *document, const ParspanLoops *loops) {
  static const char scope[] =
      "These are one thread's saturations. Threads that contend for "
      "bandwidth or cache lines are for `parspan diff --threads 1,N` to find.";
  uint64_t work_ns = loops->report->work_ns;
  parspan_put_text(document, "scope", scope);
  parspan_put_time(document, "work_ns", work_ns);
  parspan_put_time(document, "span_ns", loops->report->span_ns);
  parspan_put_count(document, "cores", loops->cores);
  parspan_put_text(document, "machine", loops->report->outcome->machine->name);
  parspan_put_count(document, "target_cores", loops->target_cores);
  parspan_put_time(document, "innermost_ns", loops->innermost_ns);
  parspan_put_time(document, "outer_ns", loops->outer_ns);
  parspan_put_time(document, "analysed_ns", loops->analysed_ns);
  parspan_put_time(document, "refused_ns", loops->refused_ns);
  g_autofree char *analysed =
      g_strdup_printf("Of the innermost ones' time, %s was analysed and %s refused. %s",
                      PARSPAN_PERCENT(loops->analysed_ns, loops->innermost_ns),
                      PARSPAN_PERCENT(loops->refused_ns, loops->innermost_ns), scope);
  g_autofree char *text = g_strdup_printf(
      "Innermost loops have %s of the work, and the loops around them %s. %s",
      PARSPAN_PERCENT(loops->innermost_ns, work_ns), PARSPAN_PERCENT(loops->outer_ns, work_ns),
      loops->loops->len
          ? analysed
          : "None has enough samples to be analysed. `parspan report` shows where the time goes.");
  parspan_put_sentence(document, NULL, text);
}

static char *describe_best(const ParspanLoops *loops) {
  const ParspanLoop *best = NULL;
  for (guint i = 0; i < loops->loops->len; i++) {
    const ParspanLoop *loop = &g_array_index(loops->loops, ParspanLoop, i);
    if (loop->gain > 0 && (!best || loop->program_gain > best->program_gain))
      best = loop;
  }
  if (!best)
    return g_strdup("No loop has a fix whose gain could be timed.");
  g_autofree char *where = parspan_loop_where(best);
  return g_strdup_printf("The loop at %s has the best fix. Its verdict is %s, and with that fix "
                         "the program would be %s times as fast.%s",
                         where, parspan_loop_verdict_name(best->verdict),
                         parspan_figure_ratio(best->program_gain).text,
                         best->doubt ? " That is in doubt: see below." : "");
}

ParspanDocument *parspan_loops_document(const ParspanLoops *loops) {
  ParspanDocument *document = parspan_document_new(
      "parspan-loops-1",
      "function,file,line,work_ns,critical_ns,verdict,limit,gain,program_gain,trips,memory,"
      "arithmetic,cached,no_division,no_reduction,control,no_subnormals,reason,doubt,"
      "fix,bound,useful_cores,no_calls,reciprocal,decided");
  parspan_report_put_title(document, "Loops of", loops->report, true);
  parspan_put_verdict(document, NULL, parspan_keep(document, describe_best(loops)));
  ParspanItem *table = parspan_put_list(document, NULL, .heading = "");
  put_coverage(document, loops);
  ParspanItem *cards = parspan_put_list(document, "loops", .heading = "", .most = SHOWN_DETAILS);
  for (guint i = 0; i < loops->loops->len; i++) {
    const ParspanLoop *loop = &g_array_index(loops->loops, ParspanLoop, i);
    put_row(parspan_put_object(table, NULL), loops->report, loop);
    put_card(cards, loops, loop);
  }
  parspan_put_warnings(document, loops->warnings);
  return document;
}
