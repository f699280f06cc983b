#include "whatif/job/graph.h"

/* In an arc's `to`, before hubs have their points. */
#define IS_HUB (1U << 31)

ParspanJobGraph *parspan_job_graph_new(void) {
  ParspanJobGraph *job = g_new(ParspanJobGraph, 1);
  *job = (ParspanJobGraph){.hub_numbers = g_hash_table_new(parspan_pair_hash, NULL),
                           .unpriced = g_ptr_array_new()};
  return job;
}

static void drop_letters(ParspanJobGraph *job) {
  for (uint32_t i = 0; i < job->members.count; i++) {
    g_clear_pointer(&job->members.at[i].sends, g_array_unref);
    g_clear_pointer(&job->members.at[i].receives, g_array_unref);
  }
  g_clear_pointer(&job->hub_numbers, g_hash_table_unref);
  g_clear_pointer(&job->departures.at, g_free);
}

void parspan_job_graph_free(ParspanJobGraph *job) {
  drop_letters(job);
  for (uint32_t i = 0; i < job->members.count; i++)
    g_free(job->members.at[i].path);
  g_free(job->members.at);
  g_free(job->arcs.at);
  g_free(job->costs.at);
  g_free(job->hubs.at);
  g_free(job->order.at);
  g_ptr_array_unref(job->unpriced);
  g_free(job);
}

static uint32_t find_hub(ParspanJobGraph *job, uint64_t key) {
  guint number = GPOINTER_TO_UINT(g_hash_table_lookup(job->hub_numbers, GSIZE_TO_POINTER(key)));
  if (!number) {
    number = 1 + PARSPAN_VECTOR_PUSH(job->hubs, 0);
    g_hash_table_insert(job->hub_numbers, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(number));
  }
  return number - 1;
}

typedef struct {
  ParspanLetter letter;
  uint32_t number;
} Posting;

static int by_channel(const ParspanLetter *first, const ParspanLetter *second) {
  return first->peer != second->peer ? parspan_ascending_u32(&first->peer, &second->peer)
                                     : parspan_ascending_u32(&first->label, &second->label);
}

static int by_channel_and_number(const void *a, const void *b) {
  return by_channel(a, b)
             ?: parspan_ascending_u32(&((const Posting *)a)->number, &((const Posting *)b)->number);
}

static void post(GArray *postings, const ParspanPort *port, uint32_t place, uint32_t number) {
  Posting posting = {.letter = {.peer = (uint32_t)(port->key % PARSPAN_MAX_RANKS),
                                .label = (uint32_t)(port->key / PARSPAN_MAX_RANKS),
                                .place = place},
                     .number = number};
  g_array_append_val(postings, posting);
}

/* A GArray that grows would take up to twice the room. */
static GArray *sort_letters(GArray *postings) {
  g_array_sort(postings, by_channel_and_number);
  GArray *letters = g_array_sized_new(FALSE, FALSE, sizeof(ParspanLetter), postings->len);
  for (guint i = 0; i < postings->len; i++)
    g_array_append_val(letters, g_array_index(postings, Posting, i).letter);
  return letters;
}

static void add_ports(ParspanJobGraph *job, ParspanMember *member, const ParspanCut *cut) {
  g_autoptr(GArray) sends = g_array_new(FALSE, FALSE, sizeof(Posting));
  g_autoptr(GArray) receives = g_array_new(FALSE, FALSE, sizeof(Posting));
  uint32_t arc = member->first_arc + member->n_own_arcs;
  for (uint32_t i = 0; i < cut->n_ports; i++) {
    const ParspanPort *port = &cut->graph->ports.at[i];
    uint32_t point = member->first_point + cut->point_of[port->strand];
    if (port->kind == PARSPAN_PORT_SEND) {
      post(sends, port, arc++, i);
    } else if (port->kind == PARSPAN_PORT_RECEIVE) {
      post(receives, port, point, port->number);
    } else if (port->kind == PARSPAN_PORT_ARRIVE) {
      uint32_t hub = find_hub(job, port->key);
      job->hubs.at[hub].arrivals++;
      job->arcs.at[arc++].to = IS_HUB | hub;
    } else {
      uint32_t hub = find_hub(job, port->key);
      job->hubs.at[hub].needed = port->number;
      job->hubs.at[hub].departures++;
      PARSPAN_VECTOR_PUSH(job->departures, hub, point);
    }
  }
  member->sends = sort_letters(sends);
  member->receives = sort_letters(receives);
}

bool parspan_job_graph_add(ParspanJobGraph *job, const ParspanOutcome *recorded) {
  const ParspanRun *run = recorded->run;
  g_autoptr(ParspanCut) cut = parspan_cut_new(run->graph);
  /* No job has more points than arcs and departures. */
  if ((uint64_t)job->arcs.count + job->departures.count + cut->arcs.count + cut->n_ports >=
      IS_HUB / 2)
    return false;
  ParspanMember member = {.rank = run->part->job.rank,
                          .path = g_strdup(run->part->path),
                          .phase = run->phase,
                          .first_point = job->n_member_points,
                          .n_points = cut->firsts.count,
                          .first_arc = job->arcs.count,
                          .n_own_arcs = cut->n_own_arcs,
                          .n_arcs = cut->arcs.count,
                          .slowness = parspan_slowness_estimate(recorded)};
  for (uint32_t i = 0; i < cut->arcs.count; i++)
    PARSPAN_VECTOR_PUSH(job->arcs, member.first_point + cut->arcs.at[i].from,
                        i < cut->n_own_arcs ? member.first_point + cut->arcs.at[i].to
                                            : PARSPAN_NOWHERE);
  while (job->costs.count < job->arcs.count)
    PARSPAN_VECTOR_PUSH(job->costs, 0);
  parspan_cut_price(cut, recorded->trial->scenario, &job->costs.at[member.first_arc]);
  add_ports(job, &member, cut);
  uint32_t index = PARSPAN_VECTOR_PUSH(job->members, 0);
  job->members.at[index] = member;
  job->n_member_points += member.n_points;
  job->n_member_arcs = job->arcs.count;
  job->n_strands += cut->graph->strands.count;
  return true;
}

static guint seek_channel(const GArray *letters, const ParspanLetter *wanted) {
  guint low = 0;
  for (guint high = letters->len; low < high;) {
    guint middle = low + (high - low) / 2;
    if (by_channel(&g_array_index(letters, ParspanLetter, middle), wanted) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* A channel's sends go to its receives in turn. */
static void deliver(ParspanJobGraph *job, const ParspanMember *receiver, GHashTable *senders) {
  const ParspanLetter *receives = (const ParspanLetter *)receiver->receives->data;
  const ParspanMember *sender = NULL;
  for (guint i = 0, next = 0; i < receiver->receives->len; i++, next++) {
    ParspanLetter wanted = {.peer = receiver->rank, .label = receives[i].label};
    if (i == 0 || by_channel(&receives[i - 1], &receives[i])) {
      sender = g_hash_table_lookup(senders, GUINT_TO_POINTER(receives[i].peer));
      next = sender ? seek_channel(sender->sends, &wanted) : 0;
    }
    const ParspanLetter *send = sender && next < sender->sends->len
                                    ? &g_array_index(sender->sends, ParspanLetter, next)
                                    : NULL;
    if (send && !by_channel(send, &wanted) && job->arcs.at[send->place].to == PARSPAN_NOWHERE) {
      job->arcs.at[send->place].to = receives[i].place;
      job->n_messages++;
    }
  }
}

static void match_messages(ParspanJobGraph *job) {
  g_autoptr(GHashTable) senders = g_hash_table_new(NULL, NULL);
  for (ParspanMember *member = job->members.at; member < job->members.at + job->members.count;
       member++) {
    job->n_unmatched += member->sends->len + member->receives->len;
    if (member->sends->len)
      g_hash_table_insert(senders, GUINT_TO_POINTER(member->rank), member);
  }
  for (uint32_t i = 0; i < job->members.count; i++)
    deliver(job, &job->members.at[i], senders);
  job->n_unmatched -= 2 * job->n_messages;
}

static void place_hubs(ParspanJobGraph *job) {
  for (uint32_t i = 0; i < job->n_member_arcs; i++) {
    uint32_t *to = &job->arcs.at[i].to;
    if (*to != PARSPAN_NOWHERE && *to & IS_HUB)
      *to = job->n_member_points + (*to & ~IS_HUB);
  }
  for (uint32_t i = 0; i < job->departures.count; i++)
    PARSPAN_VECTOR_PUSH(job->arcs, job->n_member_points + job->departures.at[i].from,
                        job->departures.at[i].to);
  for (uint32_t i = 0; i < job->hubs.count; i++)
    job->n_unmatched +=
        job->hubs.at[i].departures && job->hubs.at[i].arrivals != job->hubs.at[i].needed;
}

/* A point's arcs form a list, and `waiting` counts those into it that are not yet in order. */
typedef struct {
  ParspanJobGraph *job;
  uint32_t *first_out;
  uint32_t *next_out;
  uint32_t *waiting;
  PARSPAN_VECTOR(uint32_t) ready;
} Sorter;

#define IS_SORTED UINT32_MAX

static void sort_from(Sorter *sorter, uint32_t start) {
  ParspanJobGraph *job = sorter->job;
  sorter->waiting[start] = IS_SORTED;
  for (PARSPAN_VECTOR_PUSH(sorter->ready, start); sorter->ready.count;) {
    uint32_t point = sorter->ready.at[--sorter->ready.count];
    for (uint32_t arc = sorter->first_out[point]; arc; arc = sorter->next_out[arc - 1]) {
      uint32_t to = job->arcs.at[arc - 1].to;
      if (sorter->waiting[to] == IS_SORTED) {
        job->n_unmatched++;
        continue;
      }
      PARSPAN_VECTOR_PUSH(job->order, arc - 1);
      if (--sorter->waiting[to] == 0) {
        sorter->waiting[to] = IS_SORTED;
        PARSPAN_VECTOR_PUSH(sorter->ready, to);
      }
    }
  }
}

/* Lost or damaged calls can make a cycle. It is broken at a rank's earliest point that is left,
 * which waits only for other ranks. */
static void sort_arcs(ParspanJobGraph *job) {
  uint32_t n_points = job->n_member_points + job->hubs.count;
  g_autofree uint32_t *first_out = g_new0(uint32_t, n_points + 1);
  g_autofree uint32_t *next_out = g_new0(uint32_t, job->arcs.count + 1);
  g_autofree uint32_t *waiting = g_new0(uint32_t, n_points + 1);
  for (uint32_t i = 0; i < job->arcs.count; i++) {
    ParspanArc arc = job->arcs.at[i];
    if (arc.to == PARSPAN_NOWHERE)
      continue;
    next_out[i] = first_out[arc.from];
    first_out[arc.from] = i + 1;
    waiting[arc.to]++;
  }
  Sorter sorter = {.job = job, .first_out = first_out, .next_out = next_out, .waiting = waiting};
  for (uint32_t point = 0; point < n_points; point++)
    if (!waiting[point])
      sort_from(&sorter, point);
  for (uint32_t point = 0; point < n_points; point++)
    if (waiting[point] != IS_SORTED)
      sort_from(&sorter, point);
  g_free(sorter.ready.at);
}

void parspan_job_graph_finish(ParspanJobGraph *job) {
  place_hubs(job);
  match_messages(job);
  drop_letters(job);
  sort_arcs(job);
}

uint32_t parspan_job_graph_member_of(const ParspanJobGraph *job, uint32_t arc) {
  return parspan_vector_seek(&job->members.at->first_arc, job->members.count,
                             sizeof *job->members.at, arc + 1) -
         1;
}

ParspanMemberView parspan_member_view(const ParspanMember *member, const ParspanRun *at_hand) {
  ParspanMemberView view = {.run = at_hand};
  if (!g_str_equal(member->path, at_hand->part->path)) {
    ParspanPart *part = parspan_part_open(member->path, NULL);
    view.run = view.owned = part ? parspan_run_new(part, member->phase, NULL) : NULL;
  }
  view.cut = view.run ? parspan_cut_new(view.run->graph) : NULL;
  if (view.cut &&
      (view.cut->arcs.count != member->n_arcs || view.cut->firsts.count != member->n_points))
    g_clear_pointer(&view.cut, parspan_cut_free);
  return view;
}

void parspan_member_view_clear(ParspanMemberView *view) {
  g_clear_pointer(&view->cut, parspan_cut_free);
  g_clear_pointer(&view->owned, parspan_run_free);
}
