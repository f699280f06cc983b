/* A best-first search of the formulas. It starts from the constant, changes one factor or term at a
 * time, and ends when the best few have no better neighbour. */
#include "verbs/model/fit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BEAM 5
#define MOST_STEPS 60
#define MOST_CANDIDATES 300U
#define IMPLAUSIBLE 9.0 /* surprise beyond the least */
#define MOST_LEVERAGE 0.95
/* Formulas are compared at this many times the data's values. A unit of score is worth this error
 * there. */
#define FAR 4
#define SCORE_LOSS 0.005

/* Rarities, on the scale of the shapes' own. */
#define TERM_RARITY 2.0
#define FURTHER_TERM_RARITY 1.5
#define SECOND_SHAPE_RARITY 2.0
#define FACTOR_RARITY 0.7
#define CONSTANT_RARITY 0.5
#define NEGATIVE_RARITY 1.5
#define UNFORESEEN_RARITY 3.0
#define HURDLE_RARITY 50.0
/* A site's own count makes a term's shapes as usual as can be. Another's leaves this share of their
 * rarity. A count's logarithm, as a tree or a sort has it, adds to that, except in a recursion. */
#define OTHER_COUNT_SHARE 0.5
#define LOGARITHM_RARITY 1.5
/* Once a site has an exact count, all other terms are this much rarer. */
#define UNCOUNTED_RARITY 3.5
/* The cost of one seldom goes on falling. A time is this much rarer if it falls behind its own
 * count by that factor on the way to the far values. */
#define CHEAPENING_RARITY 5.0
#define CHEAPENING 0.6
/* Counts stray from their formulas by rounding. */
#define COUNT_NOISE 0.005

/* How much dearer a site's work is in memory than in the cache. Prefetching hides most of it,
 * unless the accesses are scattered. */
static const struct {
  double penalty;
  double rarity;
} levels[] = {{0.1, 0}, {0.4, 0.8}, {1, 1.6}, {2, 2.4}, {4, 3.6}};

/* Terms are in falling order, so the constant is last and equal forms have equal bytes. */
typedef struct {
  uint8_t count;
  ParspanTerm terms[PARSPAN_MAX_TERMS];
} Form;

typedef struct {
  ParspanCandidate candidate;
  Form form;
  bool is_expanded;
  bool is_spare; /* the same form does better with another penalty */
} Node;

typedef struct {
  const ParspanEvidence *evidence;
  const double *scales;
  uint32_t most_columns;
  double *factors; /* by parameter, shape and datum */
  bool is_allowed[PARSPAN_MAX_PARAMETERS][PARSPAN_N_SHAPES];
  double *misses; /* by datum */
  double *rows;   /* of the last form that was solved: each datum's terms, over its scale */
  double *matrix;
  GHashTable *seen;
  GArray *nodes;
  double least_surprise;
  ParspanSetting most;
  ParspanSetting far;
} Search;

static double *factors_of(const Search *search, size_t parameter, size_t shape) {
  return search->factors + (parameter * PARSPAN_N_SHAPES + shape) * search->evidence->count;
}

/* A shape must vary over the data, and a logarithm must not change its sign. */
static void tabulate(Search *search, size_t parameter) {
  const ParspanEvidence *evidence = search->evidence;
  for (size_t shape = 1; shape < PARSPAN_N_SHAPES; shape++) {
    double *factors = factors_of(search, parameter, shape);
    bool varies = false;
    bool is_valid = true;
    for (uint32_t i = 0; i < evidence->count; i++) {
      double x = evidence->data[i].at.of[parameter];
      factors[i] = parspan_shape_value(&parspan_shapes[shape], x);
      varies |= factors[i] != factors[0];
      is_valid &= isfinite(factors[i]) && (x >= 1 || !parspan_shapes[shape].logs);
    }
    search->is_allowed[parameter][shape] = varies && is_valid;
  }
  search->is_allowed[parameter][PARSPAN_SHAPE_NONE] = true;
}

static double *row_of(const Search *search, size_t datum) {
  return search->rows + datum * PARSPAN_MAX_TERMS;
}

static bool solve(Search *search, const Form *form, ParspanCandidate *candidate) {
  const ParspanEvidence *evidence = search->evidence;
  size_t count = evidence->count;
  candidate->formula.n_terms = form->count;
  memcpy(candidate->formula.terms, form->terms, sizeof form->terms);
  for (size_t i = 0; i < count; i++) {
    for (uint32_t j = 0; j < form->count; j++) {
      double value =
          parspan_formula_level(&candidate->formula, j, search->misses[i]) / search->scales[i];
      for (size_t p = 0; p < evidence->n_parameters; p++)
        value *= form->terms[j].shapes[p] ? factors_of(search, p, form->terms[j].shapes[p])[i] : 1;
      row_of(search, i)[j] = search->matrix[j * count + i] = value;
    }
    search->matrix[form->count * count + i] = evidence->data[i].ns / search->scales[i];
  }
  if (!parspan_solve(search->matrix, (int)count, form->count, &candidate->solution))
    return false;
  memcpy(candidate->formula.coefficients, candidate->solution.coefficients,
         sizeof candidate->formula.coefficients);
  return true;
}

/* Leaving a datum out divides its residual by 1 - leverage. Both are over its scale. */
static double residual_of(const Search *search, const ParspanCandidate *candidate, size_t datum,
                          double *held_out) {
  const double *row = row_of(search, datum);
  int columns = (int)candidate->formula.n_terms;
  double residual = search->evidence->data[datum].ns / search->scales[datum];
  for (int j = 0; j < columns; j++)
    residual -= row[j] * candidate->formula.coefficients[j];
  double leverage = parspan_solution_leverage(&candidate->solution, row, columns);
  *held_out = residual / (1 - MIN(leverage, MOST_LEVERAGE));
  return residual;
}

static double shapes_rarity(const ParspanEvidence *evidence, const ParspanTerm *term) {
  double rarity = TERM_RARITY;
  for (size_t p = 0; p < evidence->n_parameters; p++) {
    ParspanParameterEffect effect = evidence->effects ? evidence->effects[p] : PARSPAN_EFFECT_ANY;
    bool is_foreseen = effect == PARSPAN_EFFECT_ANY || (effect == PARSPAN_EFFECT_REPEATS &&
                                                        term->shapes[p] == PARSPAN_SHAPE_LINEAR);
    if (term->shapes[p])
      rarity += FACTOR_RARITY + parspan_shapes[term->shapes[p]].rarity +
                (is_foreseen ? 0 : UNFORESEEN_RARITY);
  }
  return rarity;
}

/* Infinite unless the term is the count's, or that times a logarithm. */
static double rarity_beside(const ParspanEvidence *evidence, const ParspanTerm *term,
                            const ParspanTerm *count) {
  double logarithm = evidence->is_recursive ? 0 : LOGARITHM_RARITY;
  double rarity = parspan_term_is_constant(count) ? INFINITY : TERM_RARITY;
  for (size_t p = 0; p < PARSPAN_MAX_PARAMETERS; p++) {
    const ParspanShape *own = &parspan_shapes[term->shapes[p]];
    const ParspanShape *its = &parspan_shapes[count->shapes[p]];
    if (own != its)
      rarity += own->numerator == its->numerator && own->denominator == its->denominator &&
                        own->logs == its->logs + 1
                    ? logarithm
                    : INFINITY;
  }
  return rarity;
}

/* A time is a count times the cost of one, which is nearly flat. */
static double term_rarity(const ParspanEvidence *evidence, const ParspanTerm *term) {
  const GArray *counted = evidence->counted;
  const ParspanFormula *own = evidence->own_count;
  double rarity = shapes_rarity(evidence, term) + (evidence->has_counts ? UNCOUNTED_RARITY : 0);
  for (uint32_t j = 0; own && j < own->n_terms; j++)
    rarity = fmin(rarity, rarity_beside(evidence, term, &own->terms[j]));
  for (guint j = 0; counted && j < counted->len; j++) {
    const ParspanTerm *other = &g_array_index(counted, ParspanSummand, j).term;
    double shapes = shapes_rarity(evidence, other) - TERM_RARITY;
    rarity = fmin(rarity, OTHER_COUNT_SHARE * shapes + rarity_beside(evidence, term, other));
  }
  return rarity;
}

/* n + n^3 explains any slow last run, so it takes more evidence than n + m. */
static double further_rarity(const ParspanFormula *formula, uint32_t term) {
  const uint8_t *own = formula->terms[term].shapes;
  for (uint32_t j = 0; j < term; j++)
    for (size_t p = 0; p < PARSPAN_MAX_PARAMETERS; p++)
      if (own[p] && formula->terms[j].shapes[p] && own[p] != formula->terms[j].shapes[p])
        return FURTHER_TERM_RARITY + SECOND_SHAPE_RARITY;
  return term ? FURTHER_TERM_RARITY : 0;
}

/* Infinite if a term is negative: it would turn the curve round somewhere beyond the data. */
static double rarity_of(const ParspanEvidence *evidence, const ParspanFormula *formula) {
  const ParspanDatum *hurdle = evidence->hurdle;
  double rarity =
      hurdle && parspan_formula_value(formula, &hurdle->at) < hurdle->ns ? HURDLE_RARITY : 0;
  for (uint32_t j = 0; j < formula->n_terms; j++) {
    bool is_negative = formula->coefficients[j] < 0;
    if (parspan_term_is_constant(&formula->terms[j]))
      rarity += CONSTANT_RARITY + (is_negative ? NEGATIVE_RARITY : 0);
    else
      rarity += is_negative
                    ? INFINITY
                    : term_rarity(evidence, &formula->terms[j]) + further_rarity(formula, j);
  }
  return rarity;
}

static double far_growth(const Search *search, const ParspanFormula *formula) {
  return parspan_formula_value(formula, &search->far) /
         fmax(parspan_formula_value(formula, &search->most), 1);
}

static bool cheapens(const Search *search, const ParspanFormula *formula) {
  const ParspanFormula *count = search->evidence->own_count;
  return count && far_growth(search, formula) < CHEAPENING * far_growth(search, count);
}

/* With an unknown variance, the likelihood goes as the sum of squares to the power -n / 2. */
static bool judge(const Search *search, ParspanCandidate *candidate, double rarity) {
  rarity += rarity_of(search->evidence, &candidate->formula);
  rarity += cheapens(search, &candidate->formula) ? CHEAPENING_RARITY : 0;
  if (isinf(rarity))
    return false;
  double noise = search->evidence->is_exact ? COUNT_NOISE : PARSPAN_USUAL_NOISE;
  double squares = PARSPAN_PRIOR_POINTS * noise * noise;
  double held_out_squares = squares;
  for (size_t i = 0; i < search->evidence->count; i++) {
    double held_out;
    double residual = residual_of(search, candidate, i, &held_out);
    squares += residual * residual;
    held_out_squares += held_out * held_out;
  }
  double points = search->evidence->count + PARSPAN_PRIOR_POINTS;
  candidate->score = (points - 1) / 2 * log(held_out_squares) + rarity;
  candidate->surprise = (points - 1) / 2 * log(squares) + rarity;
  candidate->freedom = points - candidate->formula.n_terms;
  candidate->deviation = sqrt(squares / candidate->freedom);
  return isfinite(candidate->score);
}

static int by_falling_bytes(const void *a, const void *b) {
  return memcmp(b, a, sizeof(ParspanTerm));
}

static guint hash_form(const void *form) {
  guint hash = 0;
  for (size_t i = 0; i < sizeof(Form); i++)
    hash = hash * 131 + ((const uint8_t *)form)[i];
  return hash;
}

static gboolean equal_forms(const void *a, const void *b) {
  return memcmp(a, b, sizeof(Form)) == 0;
}

static void try_level(Search *search, const Form *form, size_t level) {
  const ParspanMemory *memory = search->evidence->memory;
  Node node = {
      .form = *form,
      .is_spare = true,
      .candidate.formula = {.memory = memory, .penalty = memory ? levels[level].penalty : 0}};
  if (!solve(search, form, &node.candidate) ||
      !judge(search, &node.candidate, levels[level].rarity))
    return;
  search->least_surprise = MIN(search->least_surprise, node.candidate.surprise);
  if (node.candidate.surprise < search->least_surprise + IMPLAUSIBLE || search->nodes->len < BEAM)
    g_array_append_val(search->nodes, node);
}

static void try_form(Search *search, Form form) {
  if (!form.count || form.count > search->most_columns)
    return;
  qsort(form.terms, form.count, sizeof *form.terms, by_falling_bytes);
  if (!g_hash_table_add(search->seen, g_memdup2(&form, sizeof form)))
    return;
  bool may_miss = search->evidence->memory && !parspan_term_is_constant(form.terms);
  guint first = search->nodes->len;
  for (size_t level = 0; level < (may_miss ? G_N_ELEMENTS(levels) : 1); level++)
    try_level(search, &form, level);
  Node *best = NULL;
  for (guint i = first; i < search->nodes->len; i++) {
    Node *node = &g_array_index(search->nodes, Node, i);
    best = best && best->candidate.score <= node->candidate.score ? best : node;
  }
  if (best)
    best->is_spare = false;
}

static Form with_term(Form form, ParspanTerm term) {
  if (form.count < PARSPAN_MAX_TERMS)
    form.terms[form.count++] = term;
  return form;
}

static Form without_term(Form form, size_t term) {
  form.terms[term] = form.terms[--form.count];
  form.terms[form.count] = (ParspanTerm){0};
  return form;
}

/* Tries the form with one more term, which is `term` but for one factor. */
static void try_beside(Search *search, Form form, ParspanTerm term, size_t n_shapes) {
  for (size_t p = 0; p < search->evidence->n_parameters; p++) {
    for (size_t shape = 0; shape < n_shapes; shape++) {
      ParspanTerm changed = term;
      changed.shapes[p] = (uint8_t)shape;
      if (search->is_allowed[p][shape])
        try_form(search, with_term(form, changed));
    }
  }
}

static void expand(Search *search, Form form) {
  try_beside(search, form, (ParspanTerm){0}, PARSPAN_N_USUAL_SHAPES);
  for (size_t j = 0; j < form.count; j++) {
    try_form(search, without_term(form, j));
    try_beside(search, without_term(form, j), form.terms[j], PARSPAN_N_SHAPES);
    try_beside(search, form, form.terms[j], PARSPAN_N_USUAL_SHAPES);
  }
}

static int by_score(const void *a, const void *b) {
  double first = ((const Node *)a)->candidate.score;
  double second = ((const Node *)b)->candidate.score;
  return (first > second) - (first < second);
}

static int by_surprise(const void *a, const void *b) {
  double first = ((const Node *)a)->candidate.surprise;
  double second = ((const Node *)b)->candidate.surprise;
  return (first > second) - (first < second);
}

/* Leaves the nodes in the order of their scores. */
static Node *next_node(Search *search) {
  g_array_sort(search->nodes, by_score);
  for (guint i = 0, forms = 0; i < search->nodes->len && forms < BEAM; i++) {
    Node *node = &g_array_index(search->nodes, Node, i);
    if (!node->is_spare && !node->is_expanded)
      return node;
    forms += !node->is_spare;
  }
  return NULL;
}

static ParspanSetting times_most(const ParspanEvidence *evidence, double factor) {
  ParspanSetting far = {0};
  for (uint32_t i = 0; i < evidence->count; i++)
    for (size_t p = 0; p < evidence->n_parameters; p++)
      far.of[p] = fmax(far.of[p], factor * evidence->data[i].at.of[p]);
  return far;
}

/* A higher power and a dearer level explain the same rise, each in many ways, so the best formula
 * may be an extreme one. Puts first a good one that lies among the others, far beyond the data. */
static void choose_central(Search *search) {
  Node *nodes = (Node *)search->nodes->data;
  guint count = MIN(search->nodes->len, MOST_CANDIDATES);
  double logs[MOST_CANDIDATES];
  double weights[MOST_CANDIDATES];
  double total = 0;
  for (guint i = 0; i < count; i++) {
    logs[i] = log(fmax(parspan_formula_value(&nodes[i].candidate.formula, &search->far), 1));
    total += weights[i] = exp(nodes[0].candidate.score - nodes[i].candidate.score);
  }
  guint best = 0;
  double least_loss = INFINITY;
  for (guint i = 0; i < count; i++) {
    double loss = SCORE_LOSS * nodes[i].candidate.score;
    for (guint j = 0; j < count; j++)
      loss += weights[j] / total * fabs(logs[i] - logs[j]);
    best = loss < least_loss ? i : best;
    least_loss = fmin(loss, least_loss);
  }
  Node central = nodes[best];
  nodes[best] = nodes[0];
  nodes[0] = central;
}

static GArray *list_plausible(Search *search) {
  Node *nodes = (Node *)search->nodes->data;
  qsort(nodes + 1, search->nodes->len - 1, sizeof *nodes, by_surprise);
  GArray *candidates = g_array_new(FALSE, FALSE, sizeof(ParspanCandidate));
  double total = 0;
  for (guint i = 0; i < MIN(search->nodes->len, MOST_CANDIDATES); i++) {
    double surprise = nodes[i].candidate.surprise - search->least_surprise;
    if (i > 0 && surprise > IMPLAUSIBLE)
      break;
    total += nodes[i].candidate.weight = exp(-surprise);
    g_array_append_val(candidates, nodes[i].candidate);
  }
  for (guint i = 0; i < candidates->len; i++)
    g_array_index(candidates, ParspanCandidate, i).weight /= total;
  return candidates;
}

static void hold_out(Search *search, Node *best, double *held_out_ns) {
  solve(search, &best->form, &best->candidate);
  for (size_t i = 0; i < search->evidence->count; i++) {
    double held_out;
    residual_of(search, &best->candidate, i, &held_out);
    held_out_ns[i] = MAX(search->evidence->data[i].ns - held_out * search->scales[i], 0);
  }
}

/* One setting is always left over to judge by. */
static uint32_t most_columns(const ParspanEvidence *evidence) {
  uint32_t settings = 0;
  for (uint32_t i = 0; i < evidence->count; i++) {
    uint32_t first = 0;
    while (!parspan_setting_equal(&evidence->data[first].at, &evidence->data[i].at))
      first++;
    settings += first == i;
  }
  return CLAMP(settings - 1, 1, MIN(evidence->n_parameters + 2, PARSPAN_MAX_TERMS));
}

GArray *parspan_search(const ParspanEvidence *evidence, const double *scales, double *held_out_ns) {
  size_t count = evidence->count;
  g_autofree double *factors = g_new(double, count *PARSPAN_MAX_PARAMETERS *PARSPAN_N_SHAPES);
  g_autofree double *misses = g_new(double, count);
  g_autofree double *rows = g_new0(double, count *PARSPAN_MAX_TERMS);
  g_autofree double *matrix = g_new(double, count *(PARSPAN_MAX_TERMS + 1));
  g_autoptr(GHashTable) seen = g_hash_table_new_full(hash_form, equal_forms, g_free, NULL);
  g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(Node));
  Search search = {.evidence = evidence,
                   .scales = scales,
                   .most_columns = most_columns(evidence),
                   .factors = factors,
                   .is_allowed = {{0}},
                   .misses = misses,
                   .rows = rows,
                   .matrix = matrix,
                   .seen = seen,
                   .nodes = nodes,
                   .least_surprise = INFINITY,
                   .most = times_most(evidence, 1),
                   .far = times_most(evidence, FAR)};
  for (size_t p = 0; p < evidence->n_parameters; p++)
    tabulate(&search, p);
  for (size_t i = 0; i < count; i++)
    misses[i] = parspan_memory_miss(evidence->memory, &evidence->data[i].at);
  try_form(&search, (Form){.count = 1});
  Node *node;
  for (int step = 0; (node = next_node(&search)) && step < MOST_STEPS; step++) {
    node->is_expanded = true;
    expand(&search, node->form);
  }
  if (evidence->memory)
    choose_central(&search);
  hold_out(&search, &g_array_index(nodes, Node, 0), held_out_ns);
  return list_plausible(&search);
}
