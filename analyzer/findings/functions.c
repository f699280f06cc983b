#include "findings/functions.h"

#include "profiles/source.h"

#include <string.h>

#define IF_INDEPENDENT ", if its iterations can be made independent"
/* A loop with less of its function's time cannot give the function's gain. */
#define WHOLE_SHARE 0.85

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

static uint32_t find_loop(const ParspanReport *report, const char *file, uint32_t line) {
  g_auto(GStrv) lines = line ? parspan_source_read(report->part, file, NULL) : NULL;
  return lines ? parspan_source_find_loop(lines, line) : 0;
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
                               char *const *lines, uint32_t loop) {
  double share = share_in_lines(report->run, fix, loop, parspan_source_end_of_loop(lines, loop));
  g_autofree char *rest =
      share < WHOLE_SHARE
          ? g_strdup_printf(". That loop is %s of the function, and the gain is for the rest of "
                            "the function too",
                            parspan_figure_percent(share).text)
          : g_strdup("");
  return g_strdup_printf("Make its loop at %s:%u parallel" IF_INDEPENDENT "%s", basename(fix->file),
                         loop, rest);
}

/* It names the function's own loop, or else one that is inlined into it, or that calls it. */
static char *point_at_loop(const ParspanReport *report, const ParspanFix *fix,
                           ParspanRemedy *remedy) {
  if (fix->library) {
    remedy->file = fix->caller->file;
    remedy->line = fix->caller->line;
    return g_strdup_printf("%s() calls it, so replace that call at %s:%u with a parallel one",
                           fix->library, basename(remedy->file), remedy->line);
  }
  g_auto(GStrv) lines = fix->line ? parspan_source_read(report->part, fix->file, NULL) : NULL;
  uint32_t loop = lines ? parspan_source_find_loop(lines, fix->line) : 0;
  uint32_t inner = !loop && fix->inner ? find_loop(report, fix->inner->file, fix->inner->line) : 0;
  remedy->line = loop ? loop : inner ? inner : fix->line;
  if (loop)
    return point_at_own_loop(report, fix, lines, loop);
  if (inner) {
    remedy->file = fix->inner->file;
    return g_strdup_printf("Make the loop in `%s` at %s:%u parallel" IF_INDEPENDENT,
                           fix->inner->function, basename(remedy->file), inner);
  }
  uint32_t outer = fix->caller ? find_loop(report, fix->caller->file, fix->caller->line) : 0;
  if (outer) {
    remedy->file = fix->caller->file;
    remedy->line = outer;
    return g_strdup_printf("Make the loop that calls it, at %s:%u, parallel, if it has many "
                           "iterations and they can be made independent",
                           basename(remedy->file), outer);
  }
  return fix->line
             ? g_strdup_printf("Make it parallel, above all %s:%u", basename(fix->file), fix->line)
             : g_strdup("Make it parallel");
}

static char *describe_peer(const ParspanReport *report, const ParspanFix *fix) {
  uint32_t line = find_loop(report, fix->file, fix->line) ?: fix->line;
  g_autofree char *place =
      line ? g_strdup_printf(", %s:%u", basename(fix->file), line) : g_strdup("");
  return g_strdup_printf("`%s` (%s%s)", fix->function,
                         PARSPAN_PERCENT(fix->critical_ns, report->span_ns), place);
}

char *parspan_functions_advise(const ParspanReport *report, const ParspanFix *fixes, uint32_t count,
                               ParspanRemedy *remedy) {
  g_autoptr(GPtrArray) peers = g_ptr_array_new_with_free_func(g_free);
  for (const ParspanFix *fix = fixes + 1; fix < fixes + count; fix++) {
    if (uses_stream(report, fix)) {
      parspan_target_free(fix->change.target);
      continue;
    }
    g_array_append_val(remedy->changes, fix->change);
    g_ptr_array_add(peers, describe_peer(report, fix));
  }
  g_autofree char *how = point_at_loop(report, fixes, remedy);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%s of the critical path is in `%s`, on one thread. %s.%s",
                  PARSPAN_PERCENT(fixes->critical_ns, report->span_ns), fixes->function, how,
                  caution_for(report, fixes));
  for (guint i = 0; i < peers->len; i++)
    g_string_append_printf(text, "%s %s%s",
                           !i                   ? " For this gain,"
                           : i + 1 < peers->len ? ","
                                                : " and",
                           (const char *)peers->pdata[i],
                           i + 1 < peers->len ? "" : " must run in parallel too.");
  return g_string_free(text, FALSE);
}
