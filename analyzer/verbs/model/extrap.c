/* The measurements for Extra-P. The program is the root of the call tree, and each site its child.
 * Times are in seconds. */
#include "verbs/model/study.h"

#include "render/json.h"
#include "render/render.h"

#include <string.h>

#define NS_PER_S 1e9
#define PROGRAM (-1)

enum {
  WORK,
  SPAN,
  COUNT,
  N_METRICS
};

static const char *const metrics[N_METRICS] = {"work", "span", "visits"};

static double value_of(const ParspanObservation *run, int site, int metric) {
  const ParspanReading whole = {.count = 1, .work_ns = run->work_ns, .chain_ns = run->span_ns};
  const ParspanReading *reading =
      site == PROGRAM ? &whole : parspan_observation_read(run, (uint32_t)site);
  return metric == COUNT ? reading->count
                         : (metric == WORK ? reading->work_ns : reading->chain_ns) / NS_PER_S;
}

/* Files in two folders may have one name, so a later namesake gets its number. */
static char *call_path(const ParspanStudy *study, int site) {
  if (site == PROGRAM)
    return g_strdup("program");
  ParspanStudySite *const *sites = (ParspanStudySite **)study->sites->pdata;
  g_autofree char *printable = parspan_text_printable(sites[site]->description);
  GString *path = g_string_new(printable);
  g_string_replace(path, "->", "-", 0);
  int first = 0;
  while (strcmp(sites[first]->description, sites[site]->description) != 0)
    first++;
  if (first < site)
    g_string_append_printf(path, " (%d)", site);
  return g_string_free(g_string_prepend(path, "program->"), FALSE);
}

static const ParspanSetting *setting_of(const ParspanStudy *study, guint run) {
  return &((const ParspanObservation *)study->runs->pdata[run])->take.at;
}

static bool is_first_take(const ParspanStudy *study, guint run) {
  guint first = 0;
  while (!parspan_setting_equal(setting_of(study, first), setting_of(study, run)))
    first++;
  return first == run;
}

static void add_points(GString *text, const ParspanStudy *study) {
  for (uint32_t p = 0; p < study->n_parameters; p++)
    g_string_append_printf(text, "PARAMETER %s\n", study->names[p]);
  g_string_append(text, "POINTS");
  for (guint run = 0; run < study->runs->len; run++) {
    if (!is_first_take(study, run))
      continue;
    g_string_append(text, " (");
    for (uint32_t p = 0; p < study->n_parameters; p++)
      g_string_append_printf(text, " %.15g", setting_of(study, run)->of[p]);
    g_string_append(text, " )");
  }
  g_string_append_c(text, '\n');
}

static void add_data(GString *text, const ParspanStudy *study, int site, int metric) {
  for (guint run = 0; run < study->runs->len; run++) {
    if (!is_first_take(study, run))
      continue;
    g_string_append(text, "DATA");
    for (guint take = run; take < study->runs->len; take++)
      if (parspan_setting_equal(setting_of(study, take), setting_of(study, run)))
        g_string_append_printf(text, " %.15g", value_of(study->runs->pdata[take], site, metric));
    g_string_append_c(text, '\n');
  }
}

char *parspan_study_to_extrap_text(const ParspanStudy *study) {
  GString *text = g_string_new(NULL);
  add_points(text, study);
  for (int site = PROGRAM; site < (int)study->sites->len; site++) {
    g_autofree char *path = call_path(study, site);
    for (int metric = 0; metric < N_METRICS; metric++) {
      g_string_append_printf(text, "\nREGION %s\nMETRIC %s\n", path, metrics[metric]);
      add_data(text, study, site, metric);
    }
  }
  return g_string_free(text, FALSE);
}

static void add_line(GString *text, const ParspanStudy *study, guint run, int site, int metric) {
  JsonBuilder *json = parspan_json_begin();
  g_autofree char *path = call_path(study, site);
  json_builder_begin_object(json_builder_set_member_name(json, "params"));
  for (uint32_t p = 0; p < study->n_parameters; p++)
    parspan_json_ratio(json, study->names[p], setting_of(study, run)->of[p]);
  parspan_json_text(json_builder_end_object(json), "callpath", path);
  parspan_json_text(json, "metric", metrics[metric]);
  parspan_json_ratio(json, "value", value_of(study->runs->pdata[run], site, metric));
  g_autofree char *line = parspan_json_end(json, false);
  g_string_append_printf(text, "%s\n", line);
}

char *parspan_study_to_extrap_lines(const ParspanStudy *study) {
  GString *text = g_string_new(NULL);
  for (guint run = 0; run < study->runs->len; run++)
    for (int site = PROGRAM; site < (int)study->sites->len; site++)
      for (int metric = 0; metric < N_METRICS; metric++)
        add_line(text, study, run, site, metric);
  return g_string_free(text, FALSE);
}
