#include "verbs/export/outline.h"

#include "profiles/cycles.h"
#include "render/render.h"

#include <stdlib.h>

/* Of the work, or of the span. */
#define LEAST_SHARE 0.005
/* A link is shown from this share of the commonest out of its tail, or into its head. */
#define LEAST_LINK_SHARE 0.25

#define FOR_EACH_BOX(box, set)                                                                     \
  for (uint64_t left_ = (set), box; left_ && ((box) = (uint64_t)__builtin_ctzll(left_), true);     \
       left_ &= left_ - 1)

typedef struct {
  ParspanBox box;
  uint32_t cycle;
  double share;
} Candidate;

static uint64_t only(uint64_t box) {
  return UINT64_C(1) << box;
}

static int by_share(const void *a, const void *b) {
  const Candidate *first = a;
  const Candidate *second = b;
  return (first->share < second->share) - (first->share > second->share);
}

static void add_row(ParspanBox *box, const ParspanRow *row) {
  if (!box->row || row->cost.own_work_ns > box->row->cost.own_work_ns)
    box->row = row;
  box->n_sites++;
  box->instances += row->cost.instances;
  box->work_ns += row->cost.own_work_ns;
  box->critical_ns += row->cost.critical_ns;
}

static Candidate *rank_cycles(const ParspanReport *report, const uint32_t *cycles) {
  Candidate *candidates = g_new0(Candidate, report->run->graph->n_sites);
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    Candidate *candidate = &candidates[cycles[row - report->outcome->all_rows]];
    add_row(&candidate->box, row);
    candidate->cycle = cycles[row - report->outcome->all_rows];
    candidate->share = MAX(parspan_ratio(candidate->box.work_ns, report->work_ns),
                           parspan_ratio(candidate->box.critical_ns, report->span_ns));
  }
  qsort(candidates, report->run->graph->n_sites, sizeof *candidates, by_share);
  return candidates;
}

/* Gives each site's box, or 0 if it is left out. */
static uint8_t *choose_boxes(ParspanOutline *outline, uint32_t limit) {
  const ParspanReport *report = outline->report;
  uint32_t n_sites = report->run->graph->n_sites;
  g_autofree uint32_t *cycles = parspan_cycles_find(report->run->graph);
  g_autofree Candidate *candidates = rank_cycles(report, cycles);
  uint8_t *box_of = g_new0(uint8_t, n_sites);
  limit = MIN(MIN(limit, n_sites), PARSPAN_MOST_BOXES - PARSPAN_BOX_FIRST_SITE);
  for (uint32_t i = 0; i < limit && candidates[i].share >= LEAST_SHARE; i++) {
    box_of[candidates[i].cycle] = (uint8_t)outline->n_boxes;
    outline->boxes[outline->n_boxes++] = candidates[i].box;
  }
  for (uint32_t site = 0; site < n_sites; site++) {
    box_of[site] = box_of[cycles[site]];
    if (!box_of[site] && report->outcome->all_rows[site].cost.own_work_ns)
      add_row(&outline->rest, &report->outcome->all_rows[site]);
  }
  return box_of;
}

/* A pool has none, since it has no place in the order. */
static uint64_t time_of(const ParspanGraph *graph, uint32_t strand) {
  const ParspanNote *note = graph->totals.is_folded ? parspan_graph_note_of(graph, strand) : NULL;
  if (note && note->is_pool)
    return 0;
  return graph->strands.at[strand].cost_ns + (note ? note->lead_in_ns : 0);
}

/* The serial code at the end takes in the few steps from the last spawn to its wait. */
static void place_box(ParspanBox *box, uint32_t strand) {
  if (!box->place || (box->row->site->kind == PARSPAN_SITE_SERIAL && !box->row->before))
    box->place = strand;
}

/* A wait follows both the spawner and what it spawned, but a link from the spawner adds nothing. */
static uint64_t without_implied(const uint64_t *successors, uint64_t own, uint64_t joined) {
  FOR_EACH_BOX(box, own) {
    if (successors[box] & joined)
      own &= ~only(box);
  }
  return own | joined;
}

static void add_links(ParspanOutline *outline, uint64_t *successors, uint64_t from, uint32_t to) {
  FOR_EACH_BOX(box, from & ~only(to)) {
    outline->links[box][to].count++;
    successors[box] |= only(to);
  }
}

/* Each strand has the set of the boxes that come last at or before it. */
static void follow_edges(ParspanOutline *outline, const ParspanGraph *graph,
                         const uint8_t *box_of) {
  g_autofree uint64_t *latest = parspan_large_new0(graph->strands.count, sizeof *latest);
  uint64_t successors[PARSPAN_MOST_BOXES] = {0};
  latest[0] = only(PARSPAN_BOX_START);
  for (uint32_t strand = 1, edge = 0; strand < graph->strands.count; strand++) {
    uint64_t joined = 0;
    for (; edge < graph->edges.count && graph->edges.at[edge].to == strand; edge++)
      joined |= latest[graph->edges.at[edge].from];
    latest[strand] =
        without_implied(successors, latest[graph->strands.at[strand].previous], joined);
    uint32_t box = time_of(graph, strand) ? box_of[parspan_graph_site_of(graph, strand)] : 0;
    if (!box)
      continue;
    add_links(outline, successors, latest[strand], box);
    latest[strand] = only(box);
    place_box(&outline->boxes[box], strand);
  }
  add_links(outline, successors, latest[graph->totals.final_strand], PARSPAN_BOX_END);
}

static void follow_path(ParspanOutline *outline, const ParspanGraph *graph, const uint8_t *box_of) {
  const ParspanEvaluation *evaluation = outline->report->outcome->trial->evaluation;
  uint32_t next = PARSPAN_BOX_END;
  for (uint32_t i = 0; i < evaluation->path.count; i++) {
    ParspanStep step = parspan_path_step(evaluation, i);
    uint32_t box = step.span_ns ? box_of[parspan_graph_site_of(graph, step.strand)] : 0;
    if (box && box != next) {
      outline->links[box][next].critical_count++;
      next = box;
    }
  }
  outline->links[PARSPAN_BOX_START][next].critical_count++;
}

/* The most that any link into or out of one box has of each count. */
static void find_commonest(const ParspanOutline *outline, ParspanLink *outs, ParspanLink *ins) {
  for (uint32_t from = 0; from < outline->n_boxes; from++) {
    for (uint32_t to = 0; to < outline->n_boxes; to++) {
      const ParspanLink *link = &outline->links[from][to];
      outs[from] =
          (ParspanLink){.count = MAX(outs[from].count, link->count),
                        .critical_count = MAX(outs[from].critical_count, link->critical_count)};
      ins[to] = (ParspanLink){.count = MAX(ins[to].count, link->count),
                              .critical_count = MAX(ins[to].critical_count, link->critical_count)};
    }
  }
}

static void choose_links(ParspanOutline *outline) {
  ParspanLink outs[PARSPAN_MOST_BOXES] = {0};
  ParspanLink ins[PARSPAN_MOST_BOXES] = {0};
  find_commonest(outline, outs, ins);
  for (uint32_t from = 0; from < outline->n_boxes; from++) {
    for (uint32_t to = 0; to < outline->n_boxes; to++) {
      ParspanLink *link = &outline->links[from][to];
      link->is_shown =
          parspan_ratio(link->count, MIN(outs[from].count, ins[to].count)) >= LEAST_LINK_SHARE ||
          parspan_ratio(link->critical_count,
                        MIN(outs[from].critical_count, ins[to].critical_count)) >= LEAST_LINK_SHARE;
    }
  }
}

/* For each box, those that its shown links lead to without ever going back. */
static void find_reach(const ParspanOutline *outline, uint64_t *reach) {
  for (uint32_t from = 0; from < outline->n_boxes; from++)
    for (uint32_t to = 0; to < outline->n_boxes; to++)
      if (outline->links[from][to].is_shown && parspan_outline_is_forward(outline, from, to))
        reach[from] |= only(to);
  for (uint32_t middle = 0; middle < outline->n_boxes; middle++)
    for (uint32_t from = 0; from < outline->n_boxes; from++)
      reach[from] |= reach[from] & only(middle) ? reach[middle] : 0;
}

/* A link off the critical path adds nothing where others lead the same way. */
static void hide_implied_links(ParspanOutline *outline) {
  uint64_t reach[PARSPAN_MOST_BOXES] = {0};
  find_reach(outline, reach);
  for (uint32_t from = 0; from < outline->n_boxes; from++) {
    uint64_t implied = 0;
    FOR_EACH_BOX(middle, reach[from]) {
      implied |= reach[middle];
    }
    for (uint32_t to = 0; to < outline->n_boxes; to++) {
      ParspanLink *link = &outline->links[from][to];
      link->is_shown &= link->critical_count || !(implied & only(to));
      outline->n_hidden_links += (link->count || link->critical_count) && !link->is_shown;
    }
  }
}

ParspanOutline *parspan_outline_new(const ParspanReport *report, uint32_t limit) {
  ParspanOutline *outline = g_new0(ParspanOutline, 1);
  outline->report = report;
  outline->n_boxes = PARSPAN_BOX_FIRST_SITE;
  outline->boxes[PARSPAN_BOX_END].place = UINT32_MAX;
  g_autofree uint8_t *box_of = choose_boxes(outline, limit);
  follow_edges(outline, report->run->graph, box_of);
  follow_path(outline, report->run->graph, box_of);
  choose_links(outline);
  hide_implied_links(outline);
  return outline;
}
