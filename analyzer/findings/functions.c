#include "findings/functions.h"

#include "findings/loop.h"
#include "profiles/source.h"

#include <string.h>

#define IF_INDEPENDENT ", if its iterations can be made independent"
#define IF_MANY ", if it has many iterations and they can be made independent"
/* A loop with less of its function's time cannot give the function's gain. */
#define WHOLE_SHARE 0.85
/* With this much of it, the loop stands for the function. */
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

/* Of the function's samples in the fix's site. */
static double share_in_lines(const ParspanRun *run, const ParspanFix *fix, uint32_t first,
                             uint32_t last) {
  uint64_t samples[2] = {0};
  for (uint32_t i = 0; i < run->graph->hits.count; i++) {
    const ParspanHit *hit = &run->graph->hits.at[i];
    const ParspanOrigin *origin = &run->origins->by_stack[hit->stack];
    uint32_t line = run->origins->spots.at[origin->owner_line].line;
    if (line && origin->owner == fix->owner &&
        parspan_graph_site_of(run->graph, hit->strand) == fix->site)
      samples[line >= first && line <= last] += hit->samples;
  }
  return samples[false] ? parspan_ratio(samples[true], samples[true] + samples[false]) : 1;
}

static char *point_at_own_loop(const ParspanReport *report, const ParspanFix *fix,
                               const ParspanFixLoop *loop) {
  double share = share_in_lines(report->run, fix, loop->first, loop->last);
  g_autofree char *rest =
      share < WHOLE_SHARE
          ? g_strdup_printf(". That loop is %s of the function, and the gain is for the rest of "
                            "the function too",
                            parspan_figure_percent(share).text)
          : g_strdup("");
  return g_strdup_printf("Make its loop at %s:%u parallel" IF_INDEPENDENT "%s", basename(fix->file),
                         loop->first, rest);
}

static char *point_at_loop(const ParspanReport *report, const ParspanFix *fix,
                           const ParspanFixLoop *loop) {
  if (fix->library)
    return g_strdup_printf("%s() calls it, so replace that call at %s:%u with a parallel one",
                           fix->library, basename(fix->caller->file), fix->caller->line);
  if (loop->kind == PARSPAN_FIX_LOOP_OWN)
    return point_at_own_loop(report, fix, loop);
  if (loop->kind == PARSPAN_FIX_LOOP_INLINED)
    return g_strdup_printf("Make the loop in `%s` at %s:%u parallel" IF_INDEPENDENT,
                           fix->inner->function, basename(loop->file), loop->first);
  if (loop->kind == PARSPAN_FIX_LOOP_CALLER)
    return g_strdup_printf("Make the loop that calls it, at %s:%u, parallel" IF_MANY,
                           basename(loop->file), loop->first);
  return fix->line
             ? g_strdup_printf("Make it parallel, above all %s:%u", basename(fix->file), fix->line)
             : g_strdup("Make it parallel");
}

char *parspan_function_describe(const ParspanReport *report, const ParspanFix *fix) {
  return g_strdup_printf("%s of the critical path is in %s`%s`",
                         PARSPAN_PERCENT(fix->critical_ns, report->span_ns),
                         parspan_fix_is_lambda(report, fix) ? "a lambda in " : "", fix->function);
}

static GString *advise_function(const ParspanReport *report, const ParspanFix *fix,
                                const ParspanFixLoop *loop, ParspanRemedy *remedy) {
  g_autofree char *what = parspan_function_describe(report, fix);
  g_autofree char *how = point_at_loop(report, fix, loop);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%s, on one thread. %s.%s", what, how, caution_for(report, fix));
  g_array_append_val(remedy->changes, fix->change);
  return text;
}

/* One edit divides all that the loop runs, so it is one fix. The remedy takes `lines`. */
static GString *advise_loop(const ParspanReport *report, const ParspanFix *fix,
                            const ParspanFixLoop *loop, ParspanTarget *lines,
                            ParspanRemedy *remedy) {
  ParspanFix whole = parspan_fix_retarget(report->outcome->trial, fix, lines);
  double share = parspan_fix_share_under(report->run, fix, lines);
  GString *text = g_string_new(NULL);
  g_string_printf(text,
                  "%s of the critical path is in the loop at %s:%u and what it calls, on one "
                  "thread, and most of all in `%s`. Make that loop parallel%s.",
                  PARSPAN_PERCENT(whole.critical_ns, report->span_ns), basename(loop->file),
                  loop->first, fix->function,
                  loop->kind == PARSPAN_FIX_LOOP_CALLER ? IF_MANY : IF_INDEPENDENT);
  if (share < WHOLE_SHARE)
    g_string_append_printf(text, " It has %s of `%s`, and the gain is for the rest of that too.",
                           parspan_figure_percent(share).text, fix->function);
  if (share < ALL_SHARE)
    g_array_append_val(remedy->changes, fix->change);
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
                      const ParspanTarget *lines, ParspanRemedy *remedy, GString *text) {
  g_autoptr(GPtrArray) peers = g_ptr_array_new_with_free_func(g_free);
  for (const ParspanFix *fix = fixes; fix < fixes + count; fix++) {
    if (uses_stream(report, fix) ||
        (lines && parspan_fix_share_under(report->run, fix, lines) > 0.5)) {
      parspan_target_free(fix->change.target);
      continue;
    }
    g_array_append_val(remedy->changes, fix->change);
    g_ptr_array_add(peers, describe_peer(report, fix));
  }
  for (guint i = 0; i < peers->len; i++)
    g_string_append_printf(text, "%s %s%s",
                           !i                   ? " For this gain,"
                           : i + 1 < peers->len ? ","
                                                : " and",
                           (const char *)peers->pdata[i],
                           i + 1 < peers->len ? "" : " must run in parallel too.");
}

char *parspan_functions_advise(const ParspanReport *report, const ParspanFix *fixes, uint32_t count,
                               ParspanRemedy *remedy) {
  ParspanFixLoop loop = fixes->library ? (ParspanFixLoop){0} : parspan_fix_find_loop(report, fixes);
  if (fixes->library || loop.kind) {
    remedy->file = loop.kind ? loop.file : fixes->caller->file;
    remedy->line = loop.kind ? loop.first : fixes->caller->line;
  }
  ParspanTarget *lines = parspan_fix_find_wider(report->run, fixes, &loop);
  GString *text = lines ? advise_loop(report, fixes, &loop, lines, remedy)
                        : advise_function(report, fixes, &loop, remedy);
  add_peers(report, fixes + 1, count - 1, lines, remedy, text);
  return g_string_free(text, FALSE);
}
