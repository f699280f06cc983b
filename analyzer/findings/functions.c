#include "findings/functions.h"

#include "findings/loop.h"
#include "profiles/source.h"

#include <string.h>

#define IF_INDEPENDENT ", if its iterations can be made independent"
#define IF_MANY ", if it has many iterations and they can be made independent"
/* Loops with less of their function's time cannot give the function's gain. */
#define WHOLE_SHARE 0.85
/* With this much of it, one loop stands for the function. */
#define ALL_SHARE 0.97

static bool is_fortran_io(const ParspanReport *report, const char *file, uint32_t line) {
  g_autofree char *text = parspan_source_line(report->part, file, line);
  return parspan_source_is_fortran_io(file, text);
}

static bool uses_stream(const ParspanReport *report, const ParspanFix *fix) {
  return fix->uses_stream || is_fortran_io(report, fix->file, fix->line) ||
         (fix->inner && is_fortran_io(report, fix->inner->file, fix->inner->line));
}

static const char *caution_for(const ParspanReport *report, const ParspanFix *fix) {
  if (uses_stream(report, fix))
    return " It reads or writes a stream, and threads cannot share one. If that is a file of text, "
           "a binary format may gain more.";
  return fix->lock == PARSPAN_HIDDEN_RAND
             ? " It calls rand(), which has one lock, so each thread needs its own generator."
         : fix->lock == PARSPAN_HIDDEN_LIBRARY
             ? " It calls a function of the C library that has one lock."
         : fix->lock
             ? " It uses stdio, which locks the stream, so each thread needs its own buffer."
             : "";
}

static char *point_at_loop(const ParspanReport *report, const ParspanFix *fix,
                           const ParspanFixLoop *loop) {
  if (fix->library)
    return g_strdup_printf("%s() calls it, so replace that call at %s:%u with a parallel one",
                           fix->library, basename(fix->caller->file), fix->caller->line);
  if (loop->kind == PARSPAN_FIX_LOOP_OWN)
    return g_strdup_printf("Make its loop at %s:%u parallel" IF_INDEPENDENT, basename(loop->file),
                           loop->first);
  if (loop->kind == PARSPAN_FIX_LOOP_INLINED)
    return g_strdup_printf("Make the loop in `%s` at %s:%u parallel" IF_INDEPENDENT,
                           fix->inner->function, basename(loop->file), loop->first);
  if (loop->kind == PARSPAN_FIX_LOOP_CALLER)
    return g_strdup_printf("Make the loop that calls it, at %s:%u, parallel" IF_MANY,
                           basename(loop->file), loop->first);
  return fix->line ? g_strdup_printf(
                         "Make it parallel, or the code that calls it. Its busiest line is %s:%u",
                         basename(fix->file), fix->line)
                   : g_strdup("Make it parallel");
}

/* The bodies of lambdas and of gcc's tasks have the name of the function around them. */
static const char *part_of_function(const ParspanReport *report, const ParspanFix *fix) {
  const ParspanSite *site = &report->sites->at[fix->site];
  if (parspan_fix_is_lambda(report, fix))
    return "a lambda in ";
  return site->kind == PARSPAN_SITE_TASK && fix->change.target->kind != PARSPAN_TARGET_FUNCTION &&
                 g_strcmp0(site->name.function, fix->function) == 0
             ? "a task in "
             : "";
}

char *parspan_function_describe(const ParspanReport *report, const ParspanFix *fix) {
  return g_strdup_printf("%s of the critical path is in %s`%s`",
                         PARSPAN_PERCENT(fix->critical_ns, report->span_ns),
                         part_of_function(report, fix), fix->function);
}

/* Makes the function's fix, and lists what it divides beside `loop` in `others`. */
static void divide_function(const ParspanReport *report, const ParspanFix *fix,
                            const ParspanFixLoop *loop, ParspanRemedy *remedy, GPtrArray *others) {
  ParspanFixRest rest = parspan_fix_find_rest(report, fix, loop);
  double share = parspan_ratio(fix->critical_ns, report->span_ns);
  for (uint32_t i = 0; i < rest.count; i++)
    g_ptr_array_add(others, g_strdup_printf("the loop at %s:%u (%s)", basename(rest.loops[i].file),
                                            rest.loops[i].first,
                                            parspan_figure_percent(share * rest.shares[i]).text));
  if (rest.unnamed > 1 - WHOLE_SHARE)
    g_ptr_array_add(others, g_strdup_printf("the rest of `%s` (%s)", fix->function,
                                            parspan_figure_percent(share * rest.unnamed).text));
  g_array_append_val(remedy->changes, fix->change);
}

static GString *advise_function(const ParspanReport *report, const ParspanFix *fix,
                                const ParspanFixLoop *loop, ParspanRemedy *remedy,
                                GPtrArray *others) {
  g_autofree char *what = parspan_function_describe(report, fix);
  g_autofree char *how = point_at_loop(report, fix, loop);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%s, on one thread. %s.%s", what, how, caution_for(report, fix));
  divide_function(report, fix, loop, remedy, others);
  return text;
}

/* One edit divides all that the loop runs, so it is one fix. The remedy takes `lines`. */
static GString *advise_loop(const ParspanReport *report, const ParspanFix *fix,
                            const ParspanFixLoop *loop, ParspanTarget *lines, ParspanRemedy *remedy,
                            GPtrArray *others) {
  ParspanFix whole = parspan_fix_retarget(report->outcome->trial, fix, lines);
  GString *text = g_string_new(NULL);
  g_string_printf(text,
                  "%s of the critical path is in the loop at %s:%u and what it calls, on one "
                  "thread, and most of all in `%s`. Make that loop parallel%s.",
                  PARSPAN_PERCENT(whole.critical_ns, report->span_ns), basename(loop->file),
                  loop->first, fix->function,
                  loop->kind == PARSPAN_FIX_LOOP_CALLER ? IF_MANY : IF_INDEPENDENT);
  if (parspan_fix_share_under(report->run, fix, lines) < ALL_SHARE)
    divide_function(report, fix, loop, remedy, others);
  else
    parspan_target_free(fix->change.target);
  g_array_append_val(remedy->changes, whole.change);
  return g_string_append(text, caution_for(report, &whole));
}

static char *describe_peer(const ParspanReport *report, const ParspanFix *fix) {
  ParspanFixLoop loop = parspan_fix_find_loop(report, fix);
  uint32_t line = loop.kind == PARSPAN_FIX_LOOP_OWN ? loop.first : fix->line;
  g_autofree char *place =
      line ? g_strdup_printf(", %s:%u", basename(fix->file), line) : g_strdup("");
  return g_strdup_printf("`%s` (%s%s)", fix->function,
                         PARSPAN_PERCENT(fix->critical_ns, report->span_ns), place);
}

/* Those that run under `lines`, which may be NULL, are in the fix already. */
static void add_peers(const ParspanReport *report, const ParspanFix *fixes, uint32_t count,
                      const ParspanTarget *lines, ParspanRemedy *remedy, GPtrArray *others) {
  for (const ParspanFix *fix = fixes; fix < fixes + count; fix++) {
    if (uses_stream(report, fix) ||
        (lines && parspan_fix_share_under(report->run, fix, lines) > 0.5)) {
      parspan_target_free(fix->change.target);
      continue;
    }
    g_array_append_val(remedy->changes, fix->change);
    g_ptr_array_add(others, describe_peer(report, fix));
  }
}

static void list_others(const GPtrArray *others, GString *text) {
  for (guint i = 0; i < others->len; i++)
    g_string_append_printf(text, "%s %s%s",
                           !i                    ? " For this gain,"
                           : i + 1 < others->len ? ","
                                                 : " and",
                           (const char *)others->pdata[i],
                           i + 1 < others->len ? "" : " must run in parallel too.");
}

char *parspan_functions_advise(const ParspanReport *report, const ParspanFix *fixes, uint32_t count,
                               ParspanRemedy *remedy) {
  ParspanFixLoop loop = fixes->library ? (ParspanFixLoop){0} : parspan_fix_find_loop(report, fixes);
  if (fixes->library || loop.kind) {
    remedy->file = loop.kind ? loop.file : fixes->caller->file;
    remedy->line = loop.kind ? loop.first : fixes->caller->line;
  }
  ParspanTarget *lines = loop.kind ? parspan_fix_find_wider(report->run, fixes, &loop) : NULL;
  g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
  GString *text = lines ? advise_loop(report, fixes, &loop, lines, remedy, others)
                        : advise_function(report, fixes, &loop, remedy, others);
  add_peers(report, fixes + 1, count - 1, lines, remedy, others);
  list_others(others, text);
  return g_string_free(text, FALSE);
}
