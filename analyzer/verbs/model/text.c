#include "verbs/model/model.h"

#include "profile/command.h"
#include "render/page.h"

#include <math.h>

#define SHOWN_SITES 5U
#define SHOWN_SHARE 0.01

#define TIME(ns) (parspan_figure_estimate(ns).text)
#define COUNT(count) (parspan_figure_count(parspan_whole(count)).text)
#define RATIO(ratio) (parspan_figure_bound(ratio).text)

static const char *const titles[] = {"Work", "Span", "Lock bound", "Blocked"};

static void print_plan(ParspanPage *page, const ParspanModel *model) {
  g_autofree char *cost = parspan_design_describe_cost(model->design, model->study);
  parspan_page_heading(page, "Plan");
  parspan_page_print(page, "  %s\n", cost);
  for (guint i = 0; i < model->design->reasons->len; i++)
    parspan_text_wrap(page->out, "  - ", model->design->reasons->pdata[i]);
}

static void print_curve(ParspanPage *page, const ParspanModel *model, const ParspanCurve *curve) {
  g_autofree char *formula = parspan_curve_describe(curve, model);
  g_autofree char *lead = g_strdup_printf("  %-11s %5s  ", titles[curve->quantity],
                                          parspan_figure_percent(curve->error).text);
  g_autofree char *basis =
      curve->basis ? g_strdup_printf("  (%s)", parspan_basis_name(curve->basis)) : g_strdup("");
  g_autofree char *text =
      g_strconcat(formula, basis, curve->is_noise ? "  (noise floor)" : "", NULL);
  parspan_text_wrap(page->out, lead, text);
}

static void print_curves(ParspanPage *page, const ParspanModel *model) {
  parspan_page_heading(page, "Models");
  parspan_page_print(page, "  %-11s %5s\n", "", "error");
  guint n_sites = model->study->sites->len;
  guint hidden = page->all_rows ? 0 : n_sites - MIN(n_sites, SHOWN_SITES);
  for (guint i = 0; i < model->curves->len - 2 * hidden; i++) {
    const ParspanCurve *curve = model->curves->pdata[i];
    if (curve->site && curve->quantity == PARSPAN_QUANTITY_WORK) {
      parspan_page_print(page, "\n  In ");
      parspan_page_finish_place(page, curve->site->description, curve->site->function);
    }
    print_curve(page, model, curve);
  }
  parspan_page_more(page, hidden);
}

static void print_sites(ParspanPage *page, const ParspanOutlook *outlook) {
  double work_ns = fmax(outlook->estimates[PARSPAN_QUANTITY_WORK].ns, 1);
  double span_ns = fmax(outlook->estimates[PARSPAN_QUANTITY_SPAN].ns, 1);
  parspan_page_print(page, "\n  %9s %5s %9s %5s  site\n", "work", "share", "critical", "share");
  guint shown = 0;
  for (; shown < outlook->sites->len; shown++) {
    const ParspanOutlookSite *row = &g_array_index(outlook->sites, ParspanOutlookSite, shown);
    double shares[] = {row->work_ns / work_ns, row->critical_ns / span_ns};
    if (!page->all_rows && (shown == SHOWN_SITES || fmax(shares[0], shares[1]) < SHOWN_SHARE))
      break;
    parspan_page_print(page, "  %9s %5s %9s %5s  ", TIME(row->work_ns),
                       parspan_figure_percent(shares[0]).text, TIME(row->critical_ns),
                       parspan_figure_percent(shares[1]).text);
    parspan_page_finish_place(page, row->site->description, row->site->function);
  }
  parspan_page_more(page, outlook->sites->len - shown);
}

static void print_outlook(ParspanPage *page, const ParspanModel *model,
                          const ParspanOutlook *outlook) {
  g_autofree char *setting = parspan_study_describe(model->study, &outlook->at);
  g_autofree char *title = g_strconcat("At ", setting, NULL);
  g_autofree char *basis =
      outlook->basis ? g_strdup_printf("  (%s)", parspan_basis_name(outlook->basis)) : g_strdup("");
  parspan_page_heading(page, title);
  parspan_page_print(page, "  %-11s %9s   95%% interval\n", "", "");
  for (ParspanQuantity q = 0; q < PARSPAN_N_QUANTITIES; q++) {
    const ParspanEstimate *estimate = &outlook->estimates[q];
    if (model->program[q])
      parspan_page_print(page, "  %-11s %9s   %s to %s%s\n", titles[q], TIME(estimate->ns),
                         TIME(estimate->lower_ns), TIME(estimate->upper_ns),
                         q == PARSPAN_QUANTITY_SPAN ? basis : "");
  }
  parspan_page_print(page, "  Parallelism %s%9s%s   %s to %s%s\n", page->bold,
                     RATIO(outlook->parallelism), page->plain, RATIO(outlook->least_parallelism),
                     RATIO(outlook->most_parallelism), basis);
  parspan_page_print(page, "  Cores       %9s   at least %s; its structure keeps them 80%% busy\n",
                     COUNT(outlook->cores), COUNT(outlook->least_cores));
  parspan_page_paragraph(page, outlook->verdict);
  print_sites(page, outlook);
}

char *parspan_model_to_text(const ParspanModel *model, bool color, bool all_rows) {
  ParspanPage page = parspan_page_begin(color, all_rows);
  g_auto(GStrv) command = parspan_command_mask(model->study->command);
  parspan_page_title(&page, "Models of", command);
  print_plan(&page, model);
  print_curves(&page, model);
  for (guint i = 0; i < model->outlooks->len; i++)
    print_outlook(&page, model, &g_array_index(model->outlooks, ParspanOutlook, i));
  if (!model->outlooks->len)
    parspan_page_paragraph(&page, "Add --at NAME=VALUE to predict. The runs are not made again.");
  parspan_page_warnings(&page, model->warnings);
  return parspan_page_end(&page);
}
