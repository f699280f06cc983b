#include "verbs/doctor/doctor.h"

#include "render/html.h"
#include "render/json.h"

#define DETAIL_COLUMN 31

static const char *const health_names[] = {"ok", "limited", "broken"};

static char *to_json(const ParspanCheck *checks, guint count) {
  JsonBuilder *json = parspan_json_begin("parspan-doctor-1", NULL);
  parspan_json_begin_list(json, "checks");
  for (const ParspanCheck *check = checks; check < checks + count; check++) {
    json_builder_begin_object(json);
    parspan_json_text(json, "name", check->name);
    parspan_json_text(json, "status", health_names[check->health]);
    parspan_json_text(json, "detail", check->detail);
    parspan_json_text(json, "remedy", check->remedy);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
  return parspan_json_end(json);
}

static char *to_html(const ParspanCheck *checks, guint count) {
  return parspan_html_wrap(to_json(checks, count), NULL);
}

static char *to_csv(const ParspanCheck *checks, guint count) {
  GString *csv = g_string_new("name,status,detail,remedy\n");
  for (const ParspanCheck *check = checks; check < checks + count; check++) {
    parspan_csv_text(csv, check->name, ',');
    parspan_csv_text(csv, health_names[check->health], ',');
    parspan_csv_text(csv, check->detail, ',');
    parspan_csv_text(csv, check->remedy, '\n');
  }
  return g_string_free(csv, FALSE);
}

static char *to_text(const ParspanCheck *checks, guint count) {
  GString *text = g_string_new(NULL);
  for (const ParspanCheck *check = checks; check < checks + count; check++) {
    g_autofree char *lead =
        g_strdup_printf("%-21s %-8s ", check->name, health_names[check->health]);
    g_autofree char *indent = g_strnfill(DETAIL_COLUMN, ' ');
    parspan_text_wrap(text, lead, check->detail);
    if (check->remedy)
      parspan_text_wrap(text, indent, check->remedy);
  }
  return g_string_free(text, FALSE);
}

char *parspan_doctor_render(const GArray *checks, ParspanFormat format) {
  static char *(*const renderers[])(const ParspanCheck *,
                                    guint) = {[PARSPAN_FORMAT_TEXT] = to_text,
                                              [PARSPAN_FORMAT_JSON] = to_json,
                                              [PARSPAN_FORMAT_CSV] = to_csv,
                                              [PARSPAN_FORMAT_HTML] = to_html};
  return renderers[format]((const ParspanCheck *)checks->data, checks->len);
}
