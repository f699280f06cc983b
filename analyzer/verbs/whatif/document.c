#include "verbs/whatif/whatif.h"

#include "profiles/document.h"
#include "profiles/order.h"

static char *describe_change(const ParspanChange *change) {
  static const char *const words[PARSPAN_N_CHANGE_KINDS] = {
      [PARSPAN_CHANGE_PARALLELIZE] = "parallel",
      [PARSPAN_CHANGE_SPEEDUP] = "fast",
      [PARSPAN_CHANGE_SCHEDULE] = "scheduled dynamically",
      [PARSPAN_CHANGE_COARSEN] = "coarse",
      [PARSPAN_CHANGE_TRAFFIC] = "light on memory",
      [PARSPAN_CHANGE_UNSHARE] = "not shared between threads",
      [PARSPAN_CHANGE_KEEP] = "to keep its memory",
      [PARSPAN_CHANGE_BALANCE] = "divided evenly among the ranks"};
  if (change->kind == PARSPAN_CHANGE_UNSHARE && change->target->is_node)
    return g_strdup("to take any number of messages at once");
  if (change->kind == PARSPAN_CHANGE_SCHEDULE || !parspan_change_has_value(change->kind))
    return g_strdup(words[change->kind]);
  if (change->kind != PARSPAN_CHANGE_SWAP)
    return g_strdup_printf("%g times as %s", change->factor, words[change->kind]);
  return g_strdup_printf("as in %s, with %s times the work and %s times the span", change->profile,
                         parspan_figure_ratio(1 / change->factor).text,
                         parspan_figure_ratio(1 / change->factor / change->width).text);
}

static void put_changes(ParspanDocument *document, const GArray *changes) {
  ParspanItem *list = parspan_put_list(document, "changes");
  for (guint i = 0; i < changes->len; i++) {
    const ParspanChange *change = &g_array_index(changes, ParspanChange, i);
    const char *kind = parspan_target_kind_name(change->target->kind);
    ParspanItem *object = parspan_put_object(list, NULL);
    parspan_put_text(object, "change", parspan_change_kind_name(change->kind));
    parspan_put_text(object, "target", change->target->text);
    parspan_put_text(object, "kind", kind);
    parspan_put_ratio(object, "factor", change->factor);
    if (change->kind == PARSPAN_CHANGE_SWAP) {
      parspan_put_text(object, "profile", change->profile);
      parspan_put_ratio(object, "span_factor", change->factor * change->width);
    }
    g_autofree char *how = describe_change(change);
    g_autofree char *what = change->target->kind == PARSPAN_TARGET_SITE &&
                                    g_str_equal(change->target->text, PARSPAN_ALL_SITES)
                                ? g_strdup("the whole program")
                                : g_strdup_printf("the %s \"%s\"", kind, change->target->text);
    g_autofree char *text = g_strdup_printf("%s %s were %s", i ? "and" : "if", what, how);
    parspan_put_text(document, NULL, text, .heading = "");
  }
}

/* A figure before and after, which is a line of the CSV. */
typedef struct {
  const char *name;
  ParspanItemKind kind;
  long double before;
  long double after;
} Pair;

static void put_figure(ParspanItem *list, const char *label, Pair pair, const char *note) {
  ParspanItem *row = parspan_put_object(list, NULL, .record = "figure");
  parspan_put_text(row, "figure", pair.name, .heading = "", .shown = label);
  PARSPAN_PUT(row, pair.kind, "before", .number = pair.before, .heading = "before");
  PARSPAN_PUT(row, pair.kind, "after", .number = pair.after, .heading = "after", .is_bold = true);
  parspan_put_text(row, NULL, note, .heading = "");
}

static void put_figures(ParspanItem *list, const ParspanReport *before,
                        const ParspanReport *after) {
  static const char *const bases[] = {[PARSPAN_BASIS_ESTIMATED] = "estimated",
                                      [PARSPAN_BASIS_AS_SCHEDULED] = "as scheduled",
                                      [PARSPAN_BASIS_LOWER_BOUND] = "at most"};
  Pair work = {.name = "work_ns",
               .kind = PARSPAN_ITEM_TIME,
               .before = before->work_ns,
               .after = after->work_ns};
  Pair span = {.name = "span_ns",
               .kind = PARSPAN_ITEM_TIME,
               .before = before->span_ns,
               .after = after->span_ns};
  Pair parallelism = {.name = "parallelism",
                      .kind = PARSPAN_ITEM_RATIO,
                      .before = parspan_ratio(before->work_ns, before->span_ns),
                      .after = parspan_ratio(after->work_ns, after->span_ns)};
  put_figure(list, "Work", work, NULL);
  put_figure(list, "Span", span, NULL);
  put_figure(list, "Parallelism", parallelism, bases[MAX(before->basis, after->basis)]);
  if (before->outcome->job)
    put_figure(list, "The job's span",
               (Pair){.name = "job_span_ns",
                      .kind = PARSPAN_ITEM_TIME,
                      .before = parspan_report_job_span_ns(before),
                      .after = parspan_report_job_span_ns(after)},
               before->job->order->basis == PARSPAN_BASIS_LOWER_BOUND ? "at least" : NULL);
}

static void put_gain(ParspanItem *row, const ParspanGain *gain) {
  parspan_put_count(row, "cores", gain->cores, .heading = "cores", .column = "cores");
  ParspanItem *time = parspan_put_object(row, NULL, .record = "figure");
  parspan_put_text(time, NULL, "time_ns", .column = "figure");
  parspan_put_time(time, "before_ns", gain->before_ns, .heading = "time now", .column = "before");
  parspan_put_time(time, "after_ns", gain->after_ns, .heading = "after", .column = "after");
  ParspanItem *speedup = parspan_put_object(row, NULL, .record = "figure");
  parspan_put_text(speedup, NULL, "speedup", .column = "figure");
  parspan_put_ratio(speedup, "before_speedup", gain->before_speedup, .heading = "speed-up now",
                    .column = "before");
  parspan_put_ratio(speedup, "after_speedup", gain->after_speedup, .heading = "after",
                    .column = "after");
  parspan_put_ratio(row, NULL, gain->gain, .heading = "gain", .is_bold = true);
}

static void put_gains(ParspanDocument *document, const ParspanWhatif *whatif) {
  g_autofree char *heading =
      g_strconcat(whatif->is_simulated ? "Predicted time" : "Time from the bounds",
                  ", and speed-up over today's program on one core", NULL);
  ParspanItem *section = parspan_put_object(document, NULL, .heading = heading);
  parspan_put_flag(section, "simulated", whatif->is_simulated);
  parspan_put_picture(section, "changedCurve");
  ParspanItem *list = parspan_put_list(section, "points", .heading = "");
  for (guint i = 0; i < whatif->gains->len; i++)
    put_gain(parspan_put_object(list, NULL), &g_array_index(whatif->gains, ParspanGain, i));
}

ParspanDocument *parspan_whatif_document(const ParspanWhatif *whatif) {
  ParspanDocument *document = parspan_document_new("parspan-whatif-1", "figure,cores,before,after");
  parspan_report_put_title(document, "Profile of", whatif->before, true);
  put_changes(document, whatif->changes);
  put_figures(parspan_put_list(document, NULL, .heading = ""), whatif->before, whatif->after);
  parspan_put_verdict(document, "verdict", whatif->verdict);
  put_gains(document, whatif);
  parspan_whatif_put_holders(document, whatif);
  parspan_put_warnings(document, whatif->warnings);
  parspan_report_put(document, "before", whatif->before);
  parspan_report_put(document, "after", whatif->after);
  return document;
}
