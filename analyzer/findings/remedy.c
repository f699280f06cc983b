#include "findings/remedy.h"

#include "findings/functions.h"
#include "profiles/order.h"
#include "profiles/source.h"
#include "whatif/fixes.h"

#include <math.h>
#include <string.h>

#define PARTS_PER_CORE 4
#define LESS_TRAFFIC 2
/* Unless one site has this share of the regions, others run between its own, and only a few can be
 * merged. So it is with the barriers within one region, which separate steps that depend on each
 * other. */
#define ONLY_REGION 0.8
#define MOST_MERGED 4
#define MOST_FUNCTIONS 4
/* Page faults and interrupts make the longest of equal chunks up to this many times their mean. */
#define EQUAL_CHUNKS 2.5

typedef struct {
  const ParspanWaste *loss;
  const ParspanReport *report;
  const ParspanRow *row;
  uint32_t cores;
  bool is_step;
  ParspanRemedy *remedy;
} Case;

static double power_of_two(double least) {
  return CLAMP(exp2(ceil(log2(MAX(least, 1)))), 2, exp2(floor(log2(PARSPAN_MAX_FACTOR))));
}

static void change(const Case *own, ParspanChangeKind kind, ParspanTarget *target, double factor) {
  if (target)
    g_array_append_vals(
        own->remedy->changes,
        &(ParspanChange){.kind = kind, .target = target, .factor = factor, .width = 1}, 1);
}

/* A barrier's code is its region's. */
static uint32_t site_of(const Case *own) {
  return own->row->site->kind == PARSPAN_SITE_BARRIER
             ? own->row->facts.idleness.region
             : parspan_outcome_site_of(own->report->outcome, own->row);
}

static ParspanTarget *target_of(const Case *own, bool is_own) {
  return own->loss->n_others ? parspan_target_parse(own->report->run, PARSPAN_ALL_SITES, NULL)
                             : parspan_target_of_site(own->report->run, site_of(own), is_own);
}

/* Takes ownership of `text`. */
static void advise(const Case *own, char *text) {
  g_free(own->remedy->advice);
  own->remedy->advice = text;
}

static void divide(const Case *own) {
  if (own->row->site->is_parallel_stage)
    advise(own, g_strdup("That stage is parallel already, so allow more tokens, or divide the work "
                         "on each item. The gain is for the second."));
  else if (own->row->site->stage)
    advise(own, g_strdup("That stage is serial. Make it parallel, or move work out of it."));
  if (own->row->own_basis != PARSPAN_BASIS_AS_SCHEDULED || !own->loss->cores)
    change(own, PARSPAN_CHANGE_PARALLELIZE, target_of(own, true), PARTS_PER_CORE * own->cores);
}

static bool is_interpreters(const ParspanReport *report) {
  for (guint i = 0; i < MIN(report->functions->len, 3); i++)
    if (parspan_module_is_interpreter(
            g_array_index(report->functions, ParspanCodeRow, i).spot->module))
      return true;
  return false;
}

static bool is_workshare(const Case *own) {
  g_autofree char *text =
      parspan_source_line(own->report->part, own->remedy->file, own->remedy->line);
  return own->row->site->kind == PARSPAN_SITE_SINGLE && text && strcasestr(text, "workshare");
}

static void leave_whole(const Case *own, const ParspanFix *fix) {
  g_autofree char *what = fix->is_function ? parspan_function_describe(own->report, fix) : NULL;
  advise(own,
         g_strdup_printf("%s%s runs for under %g us at a time, which is too short to pay for a "
                         "parallel construct. Make it faster, or %s.",
                         what ?: "", what ? ". It" : "That code", PARSPAN_LEAST_DIVIDED_NS / 1e3,
                         own->row->site->kind == PARSPAN_SITE_SERIAL
                             ? "move it into the parallel code next to it"
                             : "let more of it run at once"));
  own->remedy->is_too_short = true;
  if (fix->inner) {
    own->remedy->function = fix->inner->function;
    own->remedy->file = fix->inner->file;
    own->remedy->line = fix->inner->line;
  }
  parspan_target_free(fix->change.target);
}

static void divide_unsampled(const Case *own, const ParspanFix *fix) {
  g_array_append_val(own->remedy->changes, fix->change);
  if (fix->change.target->kind == PARSPAN_TARGET_REGION)
    advise(own, g_strdup_printf("The region \"%s\" runs on one thread. Make it parallel.",
                                fix->change.target->text));
  else if (own->row->site->kind == PARSPAN_SITE_SERIAL)
    advise(
        own,
        g_strdup("Make it parallel, or faster: `parspan loops` says what holds its loops back."));
}

static void divide_code(const Case *own) {
  const ParspanOutcome *outcome = own->report->outcome;
  if (is_workshare(own)) {
    change(own, PARSPAN_CHANGE_PARALLELIZE, target_of(own, true), PARTS_PER_CORE * own->cores);
    advise(own, g_strdup("The compiler gives this workshare to one thread. Write it as a loop, "
                         "with `!$omp do`."));
    return;
  }
  ParspanFix fixes[MOST_FUNCTIONS];
  uint32_t count = parspan_fixes_find(outcome->trial, site_of(own),
                                      (double)outcome->work_ns / (PARSPAN_AMPLE * own->cores),
                                      fixes, own->is_step ? 1 : MOST_FUNCTIONS);
  if (!count) {
    if (own->row->site->kind == PARSPAN_SITE_SERIAL && is_interpreters(own->report))
      advise(own, g_strdup("It is the interpreter's own code. If that is its start-up, leave it "
                           "out with --since or --region."));
    return;
  }
  ParspanFix fix = fixes[0];
  own->remedy->function = fix.function;
  own->remedy->file = fix.file;
  own->remedy->line = fix.line;
  own->remedy->names_code = fix.is_function || fix.change.target->kind == PARSPAN_TARGET_REGION;
  if (fix.is_too_short)
    leave_whole(own, &fix);
  else if (fix.is_function)
    advise(own, parspan_functions_advise(own->report, fixes, count, own->remedy));
  else
    divide_unsampled(own, &fix);
}

/* Its parts would be too fine if they were only halved. */
static void widen(const Case *own) {
  double parts = MAX(parspan_row_parts(own->row), 1);
  double each_ns = parspan_ratio(own->row->cost.own_work_ns, own->row->cost.instances) / parts;
  own->remedy->is_too_short = each_ns < 2 * PARSPAN_FINE_TASK_NS && own->row->cost.own_work_ns;
  if (own->remedy->is_too_short)
    advise(own,
           g_strdup_printf("They take only %s each, which is too short to divide. Give the loop "
                           "more work, or merge it with another.",
                           PARSPAN_TIME(parspan_whole(each_ns))));
  else
    change(own, PARSPAN_CHANGE_PARALLELIZE, target_of(own, true),
           power_of_two(PARSPAN_ITERATIONS_TO_A_CORE * own->cores / parts));
}

/* A chunk should be long enough to pay for itself, and leave several to each core. */
static uint64_t choose_chunk(const Case *own) {
  double parts = parspan_row_parts(own->row);
  double each_ns = parspan_ratio(own->row->cost.work_ns, own->row->cost.instances) / MAX(parts, 1);
  double least = PARSPAN_GOOD_TASK_NS / MAX(each_ns, 0.1);
  return (uint64_t)exp2(floor(log2(MAX(MIN(least, parts / own->cores / 2), 1))));
}

static bool is_static(const Case *own) {
  const ParspanGraph *graph = own->report->run->graph;
  for (uint32_t i = 0; i < graph->bindings.count; i++)
    if (graph->nodes.at[graph->bindings.at[i].node].site == site_of(own))
      return own->row->site->kind == PARSPAN_SITE_LOOP && !own->report->totals.is_folded;
  return false;
}

/* The longest of equal chunks is longer only by chance. */
static bool has_equal_chunks(const Case *own) {
  const ParspanRow *row = own->row;
  return !is_static(own) && !row->facts.estimated && parspan_row_parts(row) >= 2 &&
         parspan_row_parts(row) * (double)row->cost.span_ns <
             EQUAL_CHUNKS * (double)row->cost.work_ns;
}

static void shrink_chunks(const Case *own) {
  const ParspanRow *row = own->row;
  double parts = parspan_row_parts(row);
  advise(
      own,
      g_strdup_printf(
          "It has %s chunks of about %s each, for %u cores. Make more of them, with a smaller %s.",
          parspan_figure_count(parspan_whole(parts)).text,
          PARSPAN_TIME(
              parspan_whole(parspan_ratio(row->cost.work_ns, row->cost.instances) / MAX(parts, 1))),
          own->cores,
          row->site->kind == PARSPAN_SITE_TASKLOOP ? "grainsize or a larger num_tasks"
                                                   : "chunk or grain size"));
  widen(own);
}

/* `schedule` is the one that the loop needs as well, or NULL. */
static void divide_longest(const Case *own, const char *schedule) {
  const ParspanRow *row = own->row;
  divide(own);
  advise(own, g_strdup_printf(
                  "Its longest iteration or chunk takes %s. Divide that one%s, %s%s.",
                  PARSPAN_TIME(row->cost.span_ns / MAX(row->cost.instances, 1)),
                  row->site->kind == PARSPAN_SITE_TASKLOOP ? ", as a smaller grainsize may" : "",
                  schedule ? "and give the loop " : "or start it first", schedule ?: ""));
}

/* A schedule is not enough where one iteration is longer than a core's share. */
static void reschedule(const Case *own) {
  const ParspanRow *row = own->row;
  if (row->own_basis == PARSPAN_BASIS_AS_SCHEDULED) { /* its span is a thread's share */
    divide(own);
    return;
  }
  bool reschedules = is_static(own) && parspan_row_is_uneven(row);
  uint64_t share_ns = row->cost.work_ns / own->cores;
  g_autofree char *schedule =
      row->facts.marks & 1U << PARSPAN_MARK_PARTITIONED
          ? g_strdup("auto_partitioner")
          : g_strdup_printf("schedule(dynamic, %" G_GUINT64_FORMAT ")", choose_chunk(own));
  if (reschedules)
    change(own, PARSPAN_CHANGE_SCHEDULE, target_of(own, false), 1);
  if (reschedules && row->cost.span_ns < share_ns) {
    g_autofree char *caveat = parspan_schedule_caveat(own->report, site_of(own));
    advise(own, g_strdup_printf("Its iterations differ in cost. Give it %s.%s", schedule, caveat));
  } else if (row->cost.span_ns * (is_static(own) ? 1 : PARSPAN_ITERATIONS_TO_A_CORE) >= share_ns &&
             row->cost.span_ns >= PARSPAN_GOOD_SHARE_NS * row->cost.instances) {
    if (has_equal_chunks(own))
      shrink_chunks(own);
    else
      divide_longest(own, reschedules ? schedule : NULL);
  }
}

static void share(const Case *own) {
  uint32_t team = own->row->facts.largest_team;
  if (team > 1)
    change(own, PARSPAN_CHANGE_SPEEDUP, target_of(own, true), team);
  change(own, PARSPAN_CHANGE_PARALLELIZE, target_of(own, true), PARTS_PER_CORE * own->cores);
}

/* It leaves enough of them for the cores. */
static void coarsen(const Case *own) {
  const ParspanRow *row = &own->report->outcome->all_rows[site_of(own)];
  const ParspanSiteFacts *facts = &row->facts;
  uint64_t parts = facts->usage.tasks + facts->pieces;
  bool are_regions =
      !parts || (row->site->kind == PARSPAN_SITE_PARALLEL && facts->barriers > parts);
  double count = (double)(are_regions ? MAX(MAX(row->cost.instances, facts->barriers), 1) : parts);
  double each_ns = (double)MAX(are_regions ? row->cost.work_ns : row->cost.own_work_ns, 1) / count;
  double wanted =
      (are_regions ? (double)PARSPAN_GOOD_SHARE_NS * own->cores : PARSPAN_GOOD_TASK_NS) / each_ns;
  double factor = power_of_two(
      MIN(wanted, are_regions ? count / 2 : count / own->cores / PARSPAN_ITERATIONS_TO_A_CORE));
  bool are_steps = facts->barriers > MOST_MERGED * row->cost.instances;
  if (are_regions && (are_steps || own->loss->n_others ||
                      count < ONLY_REGION * (double)own->report->totals.barriers))
    factor = MIN(factor, MOST_MERGED);
  change(own, PARSPAN_CHANGE_COARSEN, target_of(own, row->site->kind == PARSPAN_SITE_LOOP), factor);
  if (facts->team_choices == 1U << PARSPAN_TEAM_SERIAL)
    advise(own, g_strdup("It always has one thread, as inside another region. Remove its pragma."));
  else if (row->site->kind == PARSPAN_SITE_LOOP && facts->pieces && !facts->marks && !are_regions)
    advise(own, g_strdup_printf("Its chunks take %s each. Make them %g times as large, or use "
                                "schedule(static) if they cost the same.",
                                PARSPAN_TIME(parspan_whole(each_ns)), factor));
  else if (!are_regions && each_ns < PARSPAN_GOOD_TASK_NS)
    advise(own,
           g_strdup_printf(
               "They take %s each. Make them %g times as large, with a cut-off or a grain size.",
               PARSPAN_TIME(parspan_whole(each_ns)), factor));
  else if (are_regions)
    advise(own,
           g_strdup_printf(
               "%s The gain is for %g times fewer %s, if the program's dependences allow that.",
               own->remedy->advice, factor, are_steps ? "barriers" : "regions"));
}

static void unshare_place(const Case *own) {
  change(own, PARSPAN_CHANGE_UNSHARE, parspan_target_of_place(own->report->run, own->row->site), 1);
}

static void keep(const Case *own) {
  change(own, PARSPAN_CHANGE_KEEP, parspan_target_parse(own->report->run, PARSPAN_ALL_SITES, NULL),
         1);
}

static void lighten(const Case *own) {
  change(own, PARSPAN_CHANGE_TRAFFIC, target_of(own, true), LESS_TRAFFIC);
}

static void balance(const Case *own) {
  ParspanTarget *target = parspan_report_parse_target(
      own->report, parspan_report_order(own->report)->late.target, NULL);
  change(own, PARSPAN_CHANGE_BALANCE,
         target ?: parspan_target_parse(own->report->run, PARSPAN_ALL_SITES, NULL), 1);
}

ParspanRemedy parspan_remedy_find(const ParspanWaste *loss, uint32_t cores, bool is_step) {
  static void (*const cures[PARSPAN_N_CURES])(const Case *) = {
      [PARSPAN_CURE_DIVIDE] = divide,         [PARSPAN_CURE_DIVIDE_CODE] = divide_code,
      [PARSPAN_CURE_WIDEN] = widen,           [PARSPAN_CURE_RESCHEDULE] = reschedule,
      [PARSPAN_CURE_SHARE] = share,           [PARSPAN_CURE_COARSEN] = coarsen,
      [PARSPAN_CURE_UNSHARE] = unshare_place, [PARSPAN_CURE_KEEP] = keep,
      [PARSPAN_CURE_LIGHTEN] = lighten,       [PARSPAN_CURE_BALANCE] = balance};
  const ParspanKind *kind = parspan_kind_of(loss);
  const ParspanRow *row = loss->row;
  ParspanRemedy remedy = {.changes = parspan_changes_new(),
                          .advice = g_strdup(parspan_kind_advice(kind, row))};
  if (!row)
    return remedy;
  const ParspanSourceName *name = &(row->before ?: parspan_waste_shown_row(loss)->site)->name;
  remedy.function = name->function;
  remedy.file = name->file;
  remedy.line = name->line;
  if (cures[kind->cure])
    cures[kind->cure](&(Case){.loss = loss,
                              .report = loss->report,
                              .row = row,
                              .cores = cores,
                              .is_step = is_step,
                              .remedy = &remedy});
  return remedy;
}

void parspan_remedy_clear(ParspanRemedy *remedy) {
  g_clear_pointer(&remedy->changes, g_array_unref);
  g_clear_pointer(&remedy->advice, g_free);
}
