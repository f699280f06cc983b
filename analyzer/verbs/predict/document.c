#include "verbs/predict/predict.h"

#include "profiles/document.h"

#define SHOWN_GROWTHS 5U

static void put_points(ParspanItem *list, const GArray *points) {
  for (guint i = 0; i < points->len; i++) {
    const ParspanPoint *point = &g_array_index(points, ParspanPoint, i);
    const ParspanForecast *forecast = &point->forecast;
    ParspanItem *row = parspan_put_object(list, NULL, .record = "point");
    parspan_put_count(row, "cores", forecast->cores, .heading = "cores");
    parspan_put_time(row, "time_ns", forecast->time_ns, .heading = "time");
    parspan_put_ratio(row, "speedup", forecast->speedup, .heading = "speed-up", .is_bold = true);
    parspan_put_time(row, "lower_ns", forecast->shortest_ns, .heading = "shortest");
    parspan_put_time(row, "upper_ns", forecast->longest_ns, .heading = "longest");
    parspan_put_flag(row, "ceiling", point->is_ceiling);
  }
}

static void put_growths(ParspanDocument *document, const ParspanPrediction *prediction) {
  g_autofree char *heading = g_strdup_printf("Inflation from %u to %u threads",
                                             prediction->fewest_threads, prediction->most_threads);
  ParspanItem *list =
      parspan_put_list(document, "sites", .heading = heading, .most = SHOWN_GROWTHS);
  for (guint i = 0; i < prediction->growths->len; i++) {
    const ParspanGrowth *growth = &g_array_index(prediction->growths, ParspanGrowth, i);
    ParspanItem *row = parspan_row_put(list, growth->row, NULL, "site");
    parspan_put_ratio(row, "inflation", growth->inflation, .heading = "inflation");
    parspan_put_flag(row, "saturating", growth->is_saturating, .heading = "saturating");
    parspan_put_text(row, NULL, parspan_row_kind_name(growth->row), .heading = "kind");
  }
}

static void put_checks(ParspanItem *list, const GArray *checks) {
  for (guint i = 0; i < checks->len; i++) {
    const ParspanCheckedRun *check = &g_array_index(checks, ParspanCheckedRun, i);
    ParspanItem *row = parspan_put_object(list, NULL);
    parspan_put_place(row, "profile", check->profile, .heading = "profile");
    parspan_put_count(row, "cores", check->cores, .heading = "cores");
    parspan_put_time(row, "predicted_ns", check->predicted_ns, .heading = "predicted");
    parspan_put_time(row, "elapsed_ns", check->elapsed_ns, .heading = "elapsed");
    parspan_put_time(row, "measured_ns", check->measured_ns, .heading = "less recorder",
                     .shown = check->shares_cpus ? "-" : NULL);
    parspan_put_share(row, "error", parspan_check_error(check), .heading = "error",
                      .shown = check->shares_cpus ? "crowded" : NULL, .is_signed = true);
    parspan_put_time(row, "work_ns", check->work_ns, .heading = "work");
  }
}

ParspanDocument *parspan_prediction_document(const ParspanPrediction *prediction) {
  ParspanDocument *document =
      parspan_document_new("parspan-predict-1", "cores,time_ns,lower_ns,upper_ns,speedup,ceiling");
  parspan_report_put_title(document, "Prediction for", prediction->report, true);
  ParspanItem *curve = parspan_put_object(document, NULL, .heading = "");
  parspan_put_picture(curve, "predictedCurve");
  put_points(parspan_put_list(curve, "points", .heading = ""), prediction->points);
  parspan_put_verdict(document, "verdict", prediction->verdict);
  parspan_put_text(document, "machine", prediction->report->outcome->machine->name);
  parspan_put_text(document, "basis", parspan_basis_name(prediction->report->basis));
  put_growths(document, prediction);
  put_checks(parspan_put_list(document, "checks", .heading = "Against what was recorded"),
             prediction->checks);
  parspan_put_warnings(document, prediction->warnings);
  return document;
}
