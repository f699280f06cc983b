#include "verbs/loops/loops.h"

#include "profiles/text.h"

#include <string.h>

#define SHOWN_DETAILS 5U

static ParspanFigure figure_saturation(const ParspanLoop *loop, ParspanVariant variant) {
  return parspan_loop_has(loop, variant) ? parspan_figure_ratio(loop->timing.saturations[variant])
                                         : (ParspanFigure){"-"};
}

static ParspanFigure figure_gain(const ParspanLoop *loop, double gain) {
  return loop->gain > 0 ? parspan_figure_ratio(gain) : (ParspanFigure){"-"};
}

static void print_row(ParspanPage *page, const ParspanLoops *loops, const ParspanLoop *loop) {
  g_autofree char *where = parspan_loop_where(loop);
  g_autofree char *verdict =
      g_strconcat(parspan_loop_verdict_name(loop->verdict), loop->doubt ? "?" : "", NULL);
  parspan_page_print(page, "  %5s %5s  %s%-9s%s %5s %7s  ",
                     PARSPAN_PERCENT((uint64_t)loop->share.critical_ns, loops->report->span_ns),
                     PARSPAN_PERCENT((uint64_t)loop->share.work_ns, loops->report->work_ns),
                     page->bold, verdict, page->plain, figure_gain(loop, loop->gain).text,
                     figure_gain(loop, loop->program_gain).text);
  parspan_page_finish_place(page, where, loop->function);
}

static void print_item(ParspanPage *page, const char *name, const char *text) {
  g_autofree char *lead = g_strdup_printf("  %-12s", name);
  if (text)
    parspan_text_wrap(page->out, lead, text);
}

static void add_count(GString *text, uint32_t count, const char *one, const char *several) {
  if (count)
    g_string_append_printf(text, "%s%u %s", text->len ? ", " : "", count,
                           count == 1 || !several ? one : several);
}

static void print_code(ParspanPage *page, const ParspanLoopView *view) {
  g_autoptr(GString) text = g_string_new(NULL);
  add_count(text, view->instructions, "instruction", "instructions");
  add_count(text, view->arithmetic, "floating-point or vector", NULL);
  add_count(text, view->integer, "integer", NULL);
  add_count(text, view->divisions, "division", "divisions");
  add_count(text, view->roots, "root", "roots");
  add_count(text, view->branches, "branch", "branches");
  add_count(text, view->calls, "call", "calls");
  if (view->vector_bits)
    g_string_append_printf(text, "; %u-bit vectors", view->vector_bits);
  else
    g_string_append(text, "; scalar");
  if (view->vector_bits && view->arithmetic)
    g_string_append_printf(text, " in %s of the arithmetic",
                           PARSPAN_PERCENT(view->packed, view->arithmetic));
  print_item(page, "Code", text->str);
}

static void print_accesses(ParspanPage *page, const ParspanLoopView *view) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_autoptr(GString) strides = g_string_new(NULL);
  add_count(text, view->loads, "load", "loads");
  add_count(text, view->stores, "store", "stores");
  add_count(strides, view->strides[PARSPAN_STRIDE_FIXED], "fixed", NULL);
  add_count(strides, view->strides[PARSPAN_STRIDE_UNIT], "in order", NULL);
  add_count(strides, view->strides[PARSPAN_STRIDE_CONSTANT], "strided", NULL);
  if (view->longest_stride)
    g_string_append_printf(strides, " (up to %s bytes)",
                           parspan_figure_count(view->longest_stride).text);
  add_count(strides, view->strides[PARSPAN_STRIDE_IRREGULAR], "irregular", NULL);
  g_string_append_printf(text, "%s%s%s", text->len ? ": " : "none", strides->str,
                         view->is_chasing ? "; pointer chasing" : "");
  print_item(page, "Accesses", text->str);
}

static void print_trips(ParspanPage *page, const ParspanLoop *loop) {
  const ParspanTrips *trips = &loop->trips;
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "%s", parspan_figure_ratio(trips->mean).text);
  if (trips->least != trips->most)
    g_string_append_printf(text, " on average (%s to %s)", parspan_figure_count(trips->least).text,
                           parspan_figure_count(trips->most).text);
  if (trips->entries > 1)
    g_string_append_printf(text, " in each of about %s entries",
                           parspan_figure_count(trips->entries).text);
  if (loop->timing.program_ns > 0)
    g_string_append_printf(text, "; %s ns each, and %s ns in the replays",
                           parspan_figure_ratio(loop->timing.program_ns).text,
                           parspan_figure_ratio(loop->timing.replay_ns).text);
  print_item(page, "Iterations", text->str);
}

static void print_saturations(ParspanPage *page, const ParspanLoop *loop) {
  g_autoptr(GString) text = g_string_new(NULL);
  for (ParspanVariant i = PARSPAN_VARIANT_MEMORY; i < PARSPAN_N_VARIANTS; i++)
    if (loop->timing.fates[i] != PARSPAN_FATE_ABSENT)
      g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", parspan_variant_name(i),
                             figure_saturation(loop, i).text);
  print_item(page, "Saturation", g_strdelimit(text->str, "_", ' '));
}

static void print_gain(ParspanPage *page, const ParspanLoops *loops, const ParspanLoop *loop) {
  g_autofree char *text = g_strdup_printf(
      "Without that limit it could be %s times as fast. The span would go from %s to %s, and the "
      "program on %u core%s would be %s times as fast.",
      parspan_figure_ratio(loop->gain).text, PARSPAN_TIME(loops->report->span_ns),
      PARSPAN_TIME(loop->span_after_ns), loops->cores, parspan_plural(loops->cores),
      parspan_figure_ratio(loop->program_gain).text);
  print_item(page, "Gain", text);
}

static void print_details(ParspanPage *page, const ParspanLoops *loops, const ParspanLoop *loop) {
  g_autofree char *where = parspan_loop_where(loop);
  g_autofree char *title = g_strjoin(" ", where, loop->function, NULL);
  g_autofree char *fitted = parspan_text_fit(title, PARSPAN_COLUMNS);
  g_autofree char *verdict =
      g_strconcat(parspan_loop_verdict_name(loop->verdict), loop->refusal ? ": " : ". ",
                  loop->refusal ? loop->refusal : loop->evidence, loop->refusal ? "." : "", NULL);
  parspan_page_heading(page, fitted);
  print_item(page, "Verdict", verdict);
  print_item(page, "Doubt", loop->doubt);
  print_item(page, "Advice", loop->advice);
  if (loop->gain > 0)
    print_gain(page, loops, loop);
  if (loop->timing.captures)
    print_saturations(page, loop);
  if (loop->trips.entries)
    print_trips(page, loop);
  print_code(page, &loop->view);
  print_accesses(page, &loop->view);
}

static void print_coverage(ParspanPage *page, const ParspanLoops *loops) {
  uint64_t work_ns = loops->report->work_ns;
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "Innermost loops have %s of the work, and the loops around them %s. ",
                  PARSPAN_PERCENT(loops->innermost_ns, work_ns),
                  PARSPAN_PERCENT(loops->outer_ns, work_ns));
  if (loops->loops->len)
    g_string_append_printf(
        text, "Of the innermost ones' time, %s was analysed and %s refused. " PARSPAN_LOOPS_SCOPE,
        PARSPAN_PERCENT(loops->analysed_ns, loops->innermost_ns),
        PARSPAN_PERCENT(loops->refused_ns, loops->innermost_ns));
  else
    g_string_append(text, "None has enough samples to be analysed. `parspan report` shows where "
                          "the time goes.");
  parspan_page_paragraph(page, text->str);
}

char *parspan_loops_to_text(const ParspanLoops *loops, bool color, bool all_rows) {
  ParspanPage page = parspan_page_begin(color, all_rows);
  guint count = loops->loops->len;
  guint shown = all_rows ? count : MIN(count, SHOWN_DETAILS);
  parspan_report_print_title(&page, "Loops of", loops->report);
  if (count)
    parspan_page_print(&page, "\n   span  work  verdict    gain program  loop\n");
  for (guint i = 0; i < count; i++)
    print_row(&page, loops, &g_array_index(loops->loops, ParspanLoop, i));
  print_coverage(&page, loops);
  for (guint i = 0; i < shown; i++)
    print_details(&page, loops, &g_array_index(loops->loops, ParspanLoop, i));
  parspan_page_print(&page, "%s", count > shown ? "\n" : "");
  parspan_page_more(&page, count - shown);
  parspan_page_warnings(&page, loops->warnings);
  return parspan_page_end(&page);
}
