/* A row for each model at each setting that was asked for, or for each model alone. */
#include "verbs/model/model.h"

#include <math.h>

static void add_time(GString *csv, double ns, char end) {
  if (isfinite(ns))
    g_string_append_printf(csv, "%.0f", ns);
  g_string_append_c(csv, end);
}

static void add_row(GString *csv, const ParspanModel *model, const ParspanCurve *curve,
                    const ParspanOutlook *outlook) {
  const ParspanStudySite *site = curve->site;
  bool is_program_span = outlook && curve == model->program[PARSPAN_QUANTITY_SPAN];
  g_autofree char *formula = parspan_curve_describe(curve, model);
  g_autofree char *line = site && site->line ? g_strdup_printf("%u", site->line) : NULL;
  g_autofree char *at = outlook ? parspan_study_describe(model->study, &outlook->at) : NULL;
  const char *cells[] = {at,
                         parspan_quantity_name(curve->quantity),
                         site ? site->kind : "program",
                         site ? site->file : NULL,
                         line,
                         site ? site->function : NULL,
                         parspan_basis_name(is_program_span ? outlook->basis : curve->basis),
                         formula};
  for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
    parspan_csv_text(csv, cells[i], ',');
  g_string_append_printf(csv, "%.4f,", curve->error);
  ParspanEstimate estimate =
      outlook ? outlook->by_curve[curve->index] : (ParspanEstimate){NAN, NAN, NAN};
  add_time(csv, estimate.ns, ',');
  add_time(csv, estimate.lower_ns, ',');
  add_time(csv, estimate.upper_ns, '\n');
}

char *parspan_model_to_csv(const ParspanModel *model) {
  GString *csv = g_string_new(
      "at,metric,kind,file,line,function,basis,formula,error,predicted_ns,lower_ns,upper_ns\n");
  const GArray *outlooks = model->outlooks;
  for (guint i = 0; i < MAX(outlooks->len, 1); i++)
    for (guint j = 0; j < model->curves->len; j++)
      add_row(csv, model, model->curves->pdata[j],
              outlooks->len ? &g_array_index(outlooks, ParspanOutlook, i) : NULL);
  return g_string_free(csv, FALSE);
}
