#include "verbs/whatif/whatif.h"

#include "profiles/text.h"
#include "render/json.h"

#include <inttypes.h>

#define SHOWN_ROWS 6U
#define SHOWN_SHARE 0.02

/* Something that holds part of the critical path, before or after. */
typedef struct {
  uint64_t critical_ns[2];
  char *name;
} Holder;

static void clear_holder(void *holder) {
  g_free(((Holder *)holder)->name);
}

static void add_holder(GArray *holders, GHashTable *places, const void *key, int side,
                       uint64_t critical_ns, const char *name) {
  guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
  if (!critical_ns)
    return;
  if (!place) {
    place = g_array_append_vals(holders, &(Holder){.name = g_strdup(name)}, 1)->len;
    g_hash_table_insert(places, (void *)key, GUINT_TO_POINTER(place));
  }
  g_array_index(holders, Holder, place - 1).critical_ns[side] = critical_ns;
}

typedef void Gather(GArray *holders, GHashTable *places, const ParspanReport *report, int side);

static void gather_sites(GArray *holders, GHashTable *places, const ParspanReport *report,
                         int side) {
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    g_autofree char *name = parspan_row_describe(row);
    add_holder(holders, places, row->site, side, row->cost.critical_ns, name);
  }
}

static void gather_regions(GArray *holders, GHashTable *places, const ParspanReport *report,
                           int side) {
  for (guint i = 0; i < report->regions->len; i++) {
    const ParspanRegionRow *row = &g_array_index(report->regions, ParspanRegionRow, i);
    add_holder(holders, places, row->name, side, row->critical_ns, row->name);
  }
}

static void gather_functions(GArray *holders, GHashTable *places, const ParspanReport *report,
                             int side) {
  for (guint i = 0; i < report->functions->len; i++) {
    const ParspanCodeRow *row = &g_array_index(report->functions, ParspanCodeRow, i);
    add_holder(holders, places, row->spot, side, row->critical_ns, row->spot->function);
  }
}

static double greater_share(const Holder *holder, const ParspanWhatif *whatif) {
  return MAX(parspan_ratio(holder->critical_ns[0], whatif->before->span_ns),
             parspan_ratio(holder->critical_ns[1], whatif->after->span_ns));
}

static int by_share(const void *a, const void *b, void *whatif) {
  return (greater_share(a, whatif) < greater_share(b, whatif)) -
         (greater_share(a, whatif) > greater_share(b, whatif));
}

static void print_holders(ParspanPage *page, const ParspanWhatif *whatif, Gather *gather,
                          const char *title) {
  g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(Holder));
  g_array_set_clear_func(holders, clear_holder);
  g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
  gather(holders, places, whatif->before, 0);
  gather(holders, places, whatif->after, 1);
  g_array_sort_with_data(holders, by_share, (void *)whatif);
  for (guint i = 0; i < holders->len; i++) {
    const Holder *holder = &g_array_index(holders, Holder, i);
    if (!page->all_rows && (i == SHOWN_ROWS || greater_share(holder, whatif) < SHOWN_SHARE))
      return;
    if (i == 0) {
      parspan_page_heading(page, title);
      parspan_page_print(page, "          before           after\n");
    }
    parspan_page_print(page, "  %5s %8s  %5s %8s  ",
                       PARSPAN_PERCENT(holder->critical_ns[0], whatif->before->span_ns),
                       PARSPAN_TIME(holder->critical_ns[0]),
                       PARSPAN_PERCENT(holder->critical_ns[1], whatif->after->span_ns),
                       PARSPAN_TIME(holder->critical_ns[1]));
    parspan_page_finish_line(page, holder->name);
  }
}

static char *describe_change(const ParspanChange *change) {
  if (change->kind == PARSPAN_CHANGE_SCHEDULE)
    return g_strdup("scheduled dynamically");
  if (change->kind != PARSPAN_CHANGE_SWAP)
    return g_strdup_printf("%g times as %s", change->factor,
                           change->kind == PARSPAN_CHANGE_SPEEDUP ? "fast" : "parallel");
  return g_strdup_printf("as in %s, with %s times the work and %s times the span", change->profile,
                         parspan_figure_ratio(1 / change->factor).text,
                         parspan_figure_ratio(1 / change->factor / change->width).text);
}

static void print_changes(ParspanPage *page, const GArray *changes) {
  for (guint i = 0; i < changes->len; i++) {
    const ParspanChange *change = &g_array_index(changes, ParspanChange, i);
    g_autofree char *how = describe_change(change);
    g_autofree char *text =
        g_strdup_printf("the %s \"%s\" were %s", parspan_target_kind_name(change->target->kind),
                        change->target->text, how);
    parspan_text_wrap(page->out, i ? "  and " : "  if  ", text);
  }
}

static void print_pair(ParspanPage *page, const char *name, const char *before, const char *after,
                       const char *note) {
  parspan_page_print(page, "  %-12s %9s %s%9s%s%s\n", name, before, page->bold, after, page->plain,
                     note);
}

static void print_figures(ParspanPage *page, const ParspanReport *before,
                          const ParspanReport *after) {
  static const char *const bases[] = {"", "   estimated", "   as scheduled", "   at most"};
  parspan_page_print(page, "\n                  before     after\n");
  print_pair(page, "Work", PARSPAN_TIME(before->work_ns), PARSPAN_TIME(after->work_ns), "");
  print_pair(page, "Span", PARSPAN_TIME(before->span_ns), PARSPAN_TIME(after->span_ns), "");
  print_pair(page, "Parallelism", PARSPAN_RATIO(before->work_ns, before->span_ns),
             PARSPAN_RATIO(after->work_ns, after->span_ns),
             bases[MAX(before->basis, after->basis)]);
}

static void print_gains(ParspanPage *page, const ParspanWhatif *whatif) {
  parspan_page_heading(page,
                       whatif->is_simulated
                           ? "Predicted time, and speed-up over today's program on one core"
                           : "Time from the bounds, and speed-up over today's program on one core");
  parspan_page_print(page, "  cores            before             after    gain\n");
  for (guint i = 0; i < whatif->gains->len; i++) {
    const ParspanGain *gain = &g_array_index(whatif->gains, ParspanGain, i);
    parspan_page_print(page, "  %5u  %9s %6s  %9s %6s  %s%6s%s\n", gain->cores,
                       PARSPAN_TIME(gain->before_ns),
                       parspan_figure_ratio(gain->before_speedup).text,
                       PARSPAN_TIME(gain->after_ns), parspan_figure_ratio(gain->after_speedup).text,
                       page->bold, parspan_figure_ratio(gain->gain).text, page->plain);
  }
}

char *parspan_whatif_to_text(const ParspanWhatif *whatif, bool color, bool all_rows) {
  ParspanPage page = parspan_page_begin(color, all_rows);
  parspan_report_print_title(&page, "Profile of", whatif->before);
  print_changes(&page, whatif->changes);
  print_figures(&page, whatif->before, whatif->after);
  parspan_page_paragraph(&page, whatif->verdict);
  print_gains(&page, whatif);
  print_holders(&page, whatif, gather_sites, "Critical path by site");
  print_holders(&page, whatif, gather_regions, "By region");
  print_holders(&page, whatif, gather_functions, "By function");
  parspan_page_warnings(&page, whatif->warnings);
  return parspan_page_end(&page);
}

static void add_changes(JsonBuilder *json, const GArray *changes) {
  parspan_json_begin_list(json, "changes");
  for (guint i = 0; i < changes->len; i++) {
    const ParspanChange *change = &g_array_index(changes, ParspanChange, i);
    parspan_json_text(json_builder_begin_object(json), "change",
                      parspan_change_kind_name(change->kind));
    parspan_json_text(json, "target", change->target->text);
    parspan_json_text(json, "kind", parspan_target_kind_name(change->target->kind));
    parspan_json_ratio(json, "factor", change->factor);
    if (change->kind == PARSPAN_CHANGE_SWAP) {
      parspan_json_text(json, "profile", change->profile);
      parspan_json_ratio(json, "span_factor", change->factor * change->width);
    }
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_gains(JsonBuilder *json, const GArray *gains) {
  parspan_json_begin_list(json, "points");
  for (guint i = 0; i < gains->len; i++) {
    const ParspanGain *gain = &g_array_index(gains, ParspanGain, i);
    parspan_json_count(json_builder_begin_object(json), "cores", gain->cores);
    parspan_json_count(json, "before_ns", gain->before_ns);
    parspan_json_count(json, "after_ns", gain->after_ns);
    parspan_json_ratio(json, "before_speedup", gain->before_speedup);
    parspan_json_ratio(json, "after_speedup", gain->after_speedup);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

char *parspan_whatif_to_json(const ParspanWhatif *whatif) {
  JsonBuilder *json = parspan_json_begin("parspan-whatif-1", whatif->warnings);
  parspan_json_text(json, "verdict", whatif->verdict);
  add_changes(json, whatif->changes);
  parspan_json_flag(json, "simulated", whatif->is_simulated);
  add_gains(json, whatif->gains);
  parspan_report_add_json(json, "before", whatif->before);
  parspan_report_add_json(json, "after", whatif->after);
  return parspan_json_end(json);
}

char *parspan_whatif_to_csv(const ParspanWhatif *whatif) {
  const ParspanReport *before = whatif->before;
  const ParspanReport *after = whatif->after;
  GString *csv = g_string_new("figure,cores,before,after\n");
  g_string_append_printf(csv,
                         "work_ns,,%" PRIu64 ",%" PRIu64 "\nspan_ns,,%" PRIu64 ",%" PRIu64
                         "\nparallelism,,%.4f,%.4f\n",
                         before->work_ns, after->work_ns, before->span_ns, after->span_ns,
                         parspan_ratio(before->work_ns, before->span_ns),
                         parspan_ratio(after->work_ns, after->span_ns));
  for (guint i = 0; i < whatif->gains->len; i++) {
    const ParspanGain *gain = &g_array_index(whatif->gains, ParspanGain, i);
    g_string_append_printf(csv, "time_ns,%u,%" PRIu64 ",%" PRIu64 "\nspeedup,%u,%.4f,%.4f\n",
                           gain->cores, gain->before_ns, gain->after_ns, gain->cores,
                           gain->before_speedup, gain->after_speedup);
  }
  return g_string_free(csv, FALSE);
}
