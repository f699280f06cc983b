#include "verbs/report/overview.h"

#include "verbs/advise/advise.h"
#include "verbs/export/flame.h"
#include "whatif/breadth.h"

#define BREADTH_BINS 400U
#define MOST_FLAME_NODES 1000U
/* The advice evaluates the graph for each of its steps. */
#define MOST_ADVISED_STRANDS 1000000U

static void add_breadth(JsonBuilder *json, const ParspanReport *report) {
  if (report->totals.is_folded)
    return;
  double parallelism[BREADTH_BINS];
  uint32_t sites[BREADTH_BINS];
  parspan_breadth_measure(report->outcome->trial, BREADTH_BINS, parallelism, sites);
  parspan_json_begin_list(json_builder_begin_object(json_builder_set_member_name(json, "breadth")),
                          "parallelism");
  for (uint32_t i = 0; i < BREADTH_BINS; i++)
    parspan_json_add_ratio(json, parallelism[i]);
  parspan_json_begin_list(json_builder_end_array(json), "stretches");
  for (uint32_t first = 0, end = 0; first < BREADTH_BINS; first = end) {
    while (end < BREADTH_BINS && sites[end] == sites[first])
      end++;
    parspan_row_begin_json(json, &report->outcome->all_rows[sites[first]]);
    parspan_json_ratio(json, "start_ns", (double)report->span_ns * first / BREADTH_BINS);
    parspan_json_ratio(json, "end_ns", (double)report->span_ns * end / BREADTH_BINS);
    json_builder_end_object(json);
  }
  json_builder_end_object(json_builder_end_array(json));
}

static void add_flame(JsonBuilder *json, const ParspanReport *report) {
  g_autoptr(ParspanFlame) flame = parspan_flame_new(report, MOST_FLAME_NODES);
  parspan_json_begin_list(json, "flame");
  for (const ParspanFlameNode *node = flame->nodes.at; node < flame->nodes.at + flame->nodes.count;
       node++) {
    parspan_json_count(json_builder_begin_object(json), "parent", node->parent);
    parspan_json_text(json, "name", node->name);
    parspan_json_text(json, "file", node->file);
    parspan_json_known_count(json, "line", node->line);
    parspan_json_flag(json, "is_function", node > flame->nodes.at && !node->is_site);
    parspan_json_count(json, "work_ns", node->work_ns);
    parspan_json_count(json, "critical_ns", node->critical_ns);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

char *parspan_overview_to_json(const ParspanReport *report, const ParspanDiagnosis *diagnosis,
                               char *const *source) {
  JsonBuilder *json = parspan_json_begin("parspan-page-1", report->warnings);
  parspan_json_embed(json, "report", parspan_report_to_json(report));
  parspan_json_embed(json, "diagnosis", parspan_diagnosis_to_json(diagnosis));
  if (report->run->graph->strands.count <= MOST_ADVISED_STRANDS) {
    g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, diagnosis->cores, source);
    parspan_json_embed(json, "advice", parspan_advice_to_json(advice));
  }
  parspan_json_count(json, "recorded_cores", parspan_outcome_cores(report->outcome));
  parspan_overview_add_grid(json, report, source);
  add_breadth(json, report);
  add_flame(json, report);
  parspan_overview_add_sources(json, report);
  return parspan_json_end(json);
}
