/* An outline in Graphviz's language. The critical path is heavy as well as coloured. */
#include "verbs/export/outline.h"

#include "profiles/document.h"
#include "profiles/flame.h"

#include <math.h>

#define NAME_COLUMNS 48
#define CRITICAL_STYLE "color=\"#c2410c\", penwidth=2.5"

/* Appends a line of a label. Graphviz reads entities as well as backslashes in one. */
G_GNUC_PRINTF(2, 3) static void add_line(GString *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autofree char *printable = parspan_text_printable(text);
  g_autoptr(GString) line = g_string_new(printable);
  g_string_replace(line, "\\", "\\\\", 0);
  g_string_replace(line, "\"", "\\\"", 0);
  g_string_replace(line, "&", "&amp;", 0);
  g_string_append_printf(out, "%s\\n", line->str);
}

/* The picture may travel without the warnings, so it says itself what it is of. */
static void add_title(GString *out, const ParspanReport *report) {
  g_autoptr(ParspanDocument) document = parspan_document_new(NULL, NULL);
  parspan_report_put_title(document, report->complete ? "Profile of" : "Incomplete profile of",
                           report, true);
  g_autofree char *title = parspan_document_to_text(document, false, false);
  g_auto(GStrv) lines = g_strsplit(title, "\n", -1);
  for (char **line = lines; *line && **line; line++)
    add_line(out, "%s", *line);
}

static void add_heading(GString *out, const ParspanOutline *outline) {
  const ParspanReport *report = outline->report;
  const ParspanBox *rest = &outline->rest;
  g_string_append(out, "  label=\"");
  add_title(out, report);
  add_line(out, "Work %s, span %s, parallelism %s (%s)", PARSPAN_TIME(report->work_ns),
           PARSPAN_TIME(report->span_ns), PARSPAN_RATIO(report->work_ns, report->span_ns),
           parspan_basis_name(report->basis));
  add_line(out, "Heavy orange: the critical path. Dashed: back to earlier code.");
  if (rest->n_sites)
    add_line(out, "Left out: %u site%s with %s of the work and %s of the span.", rest->n_sites,
             parspan_plural(rest->n_sites), PARSPAN_PERCENT(rest->work_ns, report->work_ns),
             PARSPAN_PERCENT(rest->critical_ns, report->span_ns));
  if (outline->n_hidden_links)
    add_line(out, "Left out: %u rare or implied arrow%s.", outline->n_hidden_links,
             parspan_plural(outline->n_hidden_links));
  g_string_append(out, " \";\n");
}

static void add_place(GString *out, const ParspanBox *box) {
  g_autofree char *title = parspan_row_title(box->row);
  g_autofree char *short_title = parspan_text_fit(title, NAME_COLUMNS);
  add_line(out, "%s", short_title);
  if (box->n_sites > 1)
    add_line(out, "and %u more in its recursion", box->n_sites - 1);
  if (box->row->site->name.function) {
    g_autofree char *function = parspan_text_fit(box->row->site->name.function, NAME_COLUMNS);
    add_line(out, "in %s", function);
  }
}

static void add_box(GString *out, const ParspanOutline *outline, uint32_t number) {
  const ParspanReport *report = outline->report;
  const ParspanBox *box = &outline->boxes[number];
  g_string_append_printf(out, "  n%u [label=\"", number);
  add_place(out, box);
  add_line(out, "%s of work (%s) in %s instance%s", PARSPAN_TIME(box->work_ns),
           PARSPAN_PERCENT(box->work_ns, report->work_ns),
           parspan_figure_count(box->instances).text, parspan_plural(box->instances));
  if (box->critical_ns)
    add_line(out, "%s on the critical path (%s)", PARSPAN_TIME(box->critical_ns),
             PARSPAN_PERCENT(box->critical_ns, report->span_ns));
  g_string_append_c(out, '"');
  if (box->critical_ns)
    g_string_append_printf(out, ", " CRITICAL_STYLE ", fillcolor=\"0.08 %.2f 1\"",
                           0.7 * sqrt(parspan_ratio(box->critical_ns, report->span_ns)));
  g_string_append(out, "];\n");
}

/* Every edge is written forwards, so that the boxes lie in the order in which they first ran. */
static void add_link(GString *out, const ParspanOutline *outline, uint32_t from, uint32_t to) {
  bool goes_back = !parspan_outline_is_forward(outline, from, to);
  g_string_append_printf(out, "  n%u -> n%u [%s%s];\n", goes_back ? to : from,
                         goes_back ? from : to, goes_back ? "dir=back, style=dashed, " : "",
                         outline->links[from][to].critical_count ? CRITICAL_STYLE ", weight=8"
                                                                 : "color=gray45");
}

char *parspan_outline_to_dot(const ParspanOutline *outline) {
  GString *out =
      g_string_new("digraph parspan {\n"
                   "  graph [fontname=Helvetica, fontsize=12, labelloc=t, ranksep=0.3, pad=0.2];\n"
                   "  node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\",\n"
                   "        color=gray45, fillcolor=gray96];\n"
                   "  edge [arrowsize=0.7];\n");
  add_heading(out, outline);
  g_string_append_printf(out, "  n%d [label=start, shape=oval, height=0.3];\n", PARSPAN_BOX_START);
  g_string_append_printf(out, "  n%d [label=end, shape=oval, height=0.3];\n", PARSPAN_BOX_END);
  for (uint32_t i = PARSPAN_BOX_FIRST_SITE; i < outline->n_boxes; i++)
    add_box(out, outline, i);
  for (uint32_t from = 0; from < outline->n_boxes; from++)
    for (uint32_t to = 0; to < outline->n_boxes; to++)
      if (outline->links[from][to].is_shown)
        add_link(out, outline, from, to);
  return g_string_free(g_string_append(out, "}\n"), FALSE);
}
