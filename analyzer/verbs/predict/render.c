#include "verbs/predict/predict.h"

#include "profiles/text.h"
#include "render/json.h"

#include <inttypes.h>

#define SHOWN_GROWTHS 5U

static void print_points(ParspanPage *page, const ParspanPrediction *prediction) {
  parspan_page_print(page, "\n  cores      time  speed-up   shortest   longest\n");
  for (guint i = 0; i < prediction->points->len; i++) {
    const ParspanPoint *point = &g_array_index(prediction->points, ParspanPoint, i);
    parspan_page_print(page, "  %5u %9s %s%9s%s  %9s %9s%s\n", point->forecast.cores,
                       PARSPAN_TIME(point->forecast.time_ns), page->bold,
                       parspan_figure_ratio(point->forecast.speedup).text, page->plain,
                       PARSPAN_TIME(point->forecast.shortest_ns),
                       PARSPAN_TIME(point->forecast.longest_ns),
                       point->is_ceiling && point->forecast.cores > 1 ? "  ceiling" : "");
  }
}

static void print_checks(ParspanPage *page, const ParspanPrediction *prediction) {
  parspan_page_heading(page, "Against what was recorded");
  parspan_page_print(page, "  cores simulated  measured   error      work  profile\n");
  for (guint i = 0; i < prediction->checks->len; i++) {
    const ParspanCheckedRun *check = &g_array_index(prediction->checks, ParspanCheckedRun, i);
    parspan_page_print(page, "  %5u %9s %9s %+6.1f%% %9s  ", check->cores,
                       PARSPAN_TIME(check->predicted_ns), PARSPAN_TIME(check->measured_ns),
                       100 * parspan_check_error(check), PARSPAN_TIME(check->work_ns));
    parspan_page_finish_line(page, check->profile);
  }
}

static void print_growths(ParspanPage *page, const ParspanPrediction *prediction) {
  const GArray *growths = prediction->growths;
  if (!growths->len)
    return;
  g_autofree char *title = g_strdup_printf("Inflation from %u to %u threads",
                                           prediction->fewest_threads, prediction->most_threads);
  parspan_page_heading(page, title);
  guint shown = page->all_rows ? growths->len : MIN(growths->len, SHOWN_GROWTHS);
  for (guint i = 0; i < shown; i++) {
    const ParspanGrowth *growth = &g_array_index(growths, ParspanGrowth, i);
    g_autofree char *place = parspan_row_describe(growth->row);
    parspan_page_print(page, "  %5s %-10s ", parspan_figure_ratio(growth->inflation).text,
                       growth->is_saturating ? "saturating" : "");
    parspan_page_finish_line(page, place);
  }
  parspan_page_more(page, growths->len - shown);
}

char *parspan_prediction_to_text(const ParspanPrediction *prediction, bool color, bool all_rows) {
  ParspanPage page = parspan_page_begin(color, all_rows);
  parspan_report_print_title(&page, "Prediction for", prediction->report);
  print_points(&page, prediction);
  parspan_page_paragraph(&page, prediction->verdict);
  print_growths(&page, prediction);
  print_checks(&page, prediction);
  parspan_page_warnings(&page, prediction->warnings);
  return parspan_page_end(&page);
}

static void add_points(JsonBuilder *json, const GArray *points) {
  parspan_json_begin_list(json, "points");
  for (guint i = 0; i < points->len; i++) {
    const ParspanPoint *point = &g_array_index(points, ParspanPoint, i);
    parspan_json_count(json_builder_begin_object(json), "cores", point->forecast.cores);
    parspan_json_count(json, "time_ns", point->forecast.time_ns);
    parspan_json_count(json, "lower_ns", point->forecast.shortest_ns);
    parspan_json_count(json, "upper_ns", point->forecast.longest_ns);
    parspan_json_ratio(json, "speedup", point->forecast.speedup);
    parspan_json_flag(json, "ceiling", point->is_ceiling);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_checks(JsonBuilder *json, const GArray *checks) {
  parspan_json_begin_list(json, "checks");
  for (guint i = 0; i < checks->len; i++) {
    const ParspanCheckedRun *check = &g_array_index(checks, ParspanCheckedRun, i);
    parspan_json_text(json_builder_begin_object(json), "profile", check->profile);
    parspan_json_count(json, "cores", check->cores);
    parspan_json_count(json, "predicted_ns", check->predicted_ns);
    parspan_json_count(json, "measured_ns", check->measured_ns);
    parspan_json_ratio(json, "error", parspan_check_error(check));
    parspan_json_count(json, "work_ns", check->work_ns);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

char *parspan_prediction_to_json(const ParspanPrediction *prediction) {
  JsonBuilder *json = parspan_json_begin("parspan-predict-1", prediction->warnings);
  parspan_json_text(json, "verdict", prediction->verdict);
  parspan_json_text(json, "basis", parspan_basis_name(prediction->report->basis));
  add_points(json, prediction->points);
  add_checks(json, prediction->checks);
  parspan_json_begin_list(json, "sites");
  for (guint i = 0; i < prediction->growths->len; i++) {
    const ParspanGrowth *growth = &g_array_index(prediction->growths, ParspanGrowth, i);
    parspan_row_begin_json(json, growth->row);
    parspan_json_ratio(json, "inflation", growth->inflation);
    parspan_json_flag(json, "saturating", growth->is_saturating);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
  return parspan_json_end(json);
}

char *parspan_prediction_to_csv(const ParspanPrediction *prediction) {
  GString *csv = g_string_new("cores,time_ns,lower_ns,upper_ns,speedup,ceiling\n");
  for (guint i = 0; i < prediction->points->len; i++) {
    const ParspanPoint *point = &g_array_index(prediction->points, ParspanPoint, i);
    g_string_append_printf(csv, "%u,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%.4f,%s\n",
                           point->forecast.cores, point->forecast.time_ns,
                           point->forecast.shortest_ns, point->forecast.longest_ns,
                           point->forecast.speedup, point->is_ceiling ? "true" : "false");
  }
  return g_string_free(csv, FALSE);
}
