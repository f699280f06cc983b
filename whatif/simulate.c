/* A core runs what is tied to it, else the newest task that it made, else the oldest of anyone's.
 * An OpenMP task stays on the core that began it, and while it waits, that core runs only tasks
 * that descend from it. A strand is one job, or a serial job and then a job for each part. Locks
 * serve in turn. A job that a flow graph's node has no room for waits without a core. */
#include "whatif/simulate.h"

#include "profile/heap.h"

#include <math.h>

#define PARTS_PER_CORE 8
/* A core that has a task waiting looks at this many ready jobs. */
#define MOST_LOOKS 16U
/* Nobody would cut code into parts that are not well above the cost of starting them. */
#define STARTS_PER_PART 20

typedef struct Core Core;

typedef struct {
  ParspanHeapItem item; /* among the ready jobs, or the running ones */
  GList link;           /* in its core's lists, or the free one */
  Core *core;           /* the one that made it, or that runs it; NULL for a lead-in */
  uint32_t strand;
  bool is_part;
  bool is_whole; /* it is its strand's only job */
  double duration_ns;
  double end_ns;  /* if it never waits */
  double held_ns; /* 0 once it has had its lock */
  double lead_ns;
  double tail_ns;
  uint32_t lock;
  const ParspanTurn *turn; /* that it needs, or NULL */
} Job;

/* The jobs in a flow graph's node, and those that wait for it. */
typedef struct {
  uint32_t inside;
  GQueue waiting;
} Room;

struct Core {
  GList link; /* among the idle ones */
  GQueue tied;
  GQueue made;
  GQueue waiting; /* the nodes of its tasks that wait, the innermost first */
  bool is_idle;
};

typedef struct {
  const ParspanLayout *layout;
  const ParspanGraph *graph;
  const ParspanScenario *scenario;
  const ParspanNet *net; /* the one being played */
  double start_ns;
  double work_ns; /* of the strands that have become ready */
  uint32_t n_cores;
  Core *cores;
  uint32_t *pending; /* by vertex: its predecessors, and then its parts */
  Core **homes;      /* by vertex: the core that its task is tied to, or NULL */
  double *lock_free_ns;
  Room *rooms; /* by lock */
  double now_ns;
  ParspanHeap ready;
  ParspanHeap running;
  GQueue idle;
  GQueue free_jobs;
  PARSPAN_VECTOR(uint32_t) done; /* vertices whose successors have yet to hear of it */
} Machine;

static uint32_t *pending_of(const Machine *machine, uint32_t strand) {
  return &machine->pending[strand - machine->net->stage.before];
}

/* The job has `share` of its strand's time under the lock. */
static void add_hold(const Machine *machine, Job *job, const ParspanCost *cost, double share) {
  const ParspanGraph *graph = machine->graph;
  uint32_t index = PARSPAN_VECTOR_SEEK(graph->holds, job->strand);
  double recorded_ns = graph->strands.at[job->strand].cost_ns;
  if (index == graph->holds.count || graph->holds.at[index].strand != job->strand ||
      recorded_ns == 0 || parspan_scenario_lifts(machine->scenario, graph->holds.at[index].site))
    return;
  const ParspanHold *hold = &graph->holds.at[index];
  job->lock = hold->lock;
  job->held_ns =
      MIN(MIN((double)hold->held_ns, recorded_ns + cost->blocked_ns) * cost->held * share,
          job->duration_ns);
  double free_ns = job->duration_ns - job->held_ns;
  double recorded_free_ns = MAX(recorded_ns - (double)hold->held_ns, 1);
  job->lead_ns = free_ns * MIN(hold->first_ns / recorded_free_ns, 1);
  job->tail_ns =
      MIN(free_ns * (recorded_ns - hold->last_ns) / recorded_free_ns, free_ns - job->lead_ns);
}

static Job *job_new(Machine *machine, uint32_t strand, double duration_ns) {
  GList *link = g_queue_pop_head_link(&machine->free_jobs);
  Job *job = link ? link->data : g_new(Job, 1);
  *job = (Job){.link.data = job, .strand = strand, .duration_ns = duration_ns};
  return job;
}

static Core **home_of(const Machine *machine, uint32_t strand) {
  return &machine->homes[strand - machine->net->stage.before];
}

/* A thread of oneTBB takes any task while it waits, and its tasks seldom work after a wait. */
static bool is_tied(const Machine *machine, uint32_t strand) {
  const ParspanRun *run = machine->scenario->run;
  return run->graph->totals.largest_team &&
         run->sites->at[parspan_graph_site_of(run->graph, strand)].kind == PARSPAN_SITE_TASK;
}

static void start(Machine *machine, Core *core, Job *job) {
  if (core && job->is_whole && is_tied(machine, job->strand))
    *home_of(machine, job->strand) = core;
  job->core = core;
  job->end_ns = machine->now_ns + job->duration_ns;
  parspan_heap_add(&machine->running, &job->item,
                   job->held_ns > 0 ? machine->now_ns + job->lead_ns : job->end_ns);
}

/* Tasks are as old as the strand that spawned them, and pieces go in their recorded order. */
static void offer(Machine *machine, Core *maker, Job *job) {
  bool is_piece = parspan_strand_find_source(machine->graph, job->strand);
  parspan_heap_add(&machine->ready, &job->item,
                   is_piece ? job->strand : machine->graph->strands.at[job->strand].previous);
  job->core = is_piece ? NULL : maker;
  if (job->core)
    g_queue_push_tail_link(&maker->made, &job->link);
}

/* Of several limits, only the narrowest is played. */
static const ParspanTurn *turn_of(const Machine *machine, uint32_t strand) {
  const ParspanGraph *graph = machine->graph;
  uint32_t node = graph->strands.at[strand].node;
  const ParspanTurn *narrowest = NULL;
  for (uint32_t i = PARSPAN_VECTOR_SEEK(graph->turns, node);
       i < graph->turns.count && graph->turns.at[i].node == node; i++)
    if (!parspan_scenario_lifts(machine->scenario, graph->turns.at[i].site) &&
        (!narrowest || graph->turns.at[i].limit < narrowest->limit))
      narrowest = &graph->turns.at[i];
  return narrowest;
}

/* A task that has begun goes on before the next one begins. */
static void offer_in_turn(Machine *machine, Core *maker, Job *job) {
  const ParspanStrand *strands = machine->graph->strands.at;
  Room *room = &machine->rooms[job->turn->lock];
  if (room->inside < job->turn->limit) {
    room->inside++;
    offer(machine, maker, job);
  } else if (strands[strands[job->strand].previous].node == job->turn->node) {
    g_queue_push_head_link(&room->waiting, &job->link);
  } else {
    g_queue_push_tail_link(&room->waiting, &job->link);
  }
}

static void end_turn(Machine *machine, Core *core, const ParspanTurn *turn) {
  Room *room = &machine->rooms[turn->lock];
  GList *next = g_queue_pop_head_link(&room->waiting);
  if (next)
    offer(machine, core, next->data);
  else
    room->inside--;
}

static void tie(Machine *machine, Core *core, Job *job) {
  if (!core->is_idle) {
    g_queue_push_tail_link(&core->tied, &job->link);
    return;
  }
  core->is_idle = false;
  g_queue_unlink(&machine->idle, &core->link);
  start(machine, core, job);
}

static Job *add_part(Machine *machine, uint32_t strand, const ParspanCost *cost, double share,
                     double start_ns) {
  double whole_ns = cost->work_ns + cost->blocked_ns;
  double part_ns = share * (whole_ns - cost->serial_ns);
  Job *job = job_new(machine, strand, part_ns + start_ns);
  job->is_part = true;
  add_hold(machine, job, cost, part_ns / whole_ns);
  ++*pending_of(machine, strand);
  return job;
}

static void offer_parts(Machine *machine, Core *maker, uint32_t strand, const ParspanCost *cost) {
  double start_ns = machine->start_ns;
  double work_ns = cost->work_ns + cost->blocked_ns - cost->serial_ns;
  double width = work_ns / MAX(cost->span_ns + cost->blocked_span_ns - cost->serial_ns, 1);
  double rounds = floor(work_ns / MAX(STARTS_PER_PART * start_ns, 1) / machine->n_cores);
  uint32_t count =
      (uint32_t)MAX(MIN(round(width), CLAMP(rounds, 1, PARTS_PER_CORE) * machine->n_cores), 1);
  for (uint32_t i = 0; i < count; i++)
    offer(machine, maker, add_part(machine, strand, cost, 1.0 / count, start_ns));
}

static double cost_before(const ParspanTeamSlot *share, uint64_t part) {
  double place = (double)(part - share->first_part) / (double)share->parts;
  return share->shape ? parspan_shape_cost(share->shape, place) : place;
}

/* Gives each core its block of the loop's iterations, as far as the strand has them. */
static void tie_parts(Machine *machine, uint32_t strand, ParspanCost cost,
                      const ParspanTeamSlot *share, double start_ns) {
  uint64_t first = share->first_part;
  uint64_t count = share->parts;
  uint64_t all = share->all_parts;
  uint64_t least = all / machine->n_cores;
  uint64_t longer = all % machine->n_cores;
  uint64_t core =
      first < longer * (least + 1) ? first / (least + 1) : (first - longer) / MAX(least, 1);
  cost.serial_ns = 0;
  for (uint64_t at = first, end; at < first + count; at = end, core++) {
    end = MIN((core + 1) * least + MIN(core + 1, longer), first + count);
    tie(machine, &machine->cores[core],
        add_part(machine, strand, &cost, cost_before(share, end) - cost_before(share, at),
                 start_ns));
  }
}

static bool is_divisible(const ParspanCost *cost) {
  return cost->span_ns + cost->blocked_span_ns + 1 < cost->work_ns + cost->blocked_ns;
}

/* With a larger input, each instance of a loop may have more iterations. */
static ParspanTeamSlot grow_slot(const Machine *machine, uint32_t strand, ParspanTeamSlot slot) {
  if (!machine->scenario->growths)
    return slot;
  const ParspanSiteGrowth *growth =
      &machine->scenario->growths[parspan_graph_site_of(machine->graph, strand)];
  uint64_t times = (uint64_t)CLAMP(round(growth->work / growth->chain), 1, PARSPAN_MAX_FACTOR);
  slot.first_part *= times;
  slot.parts *= times;
  slot.all_parts *= times;
  return slot;
}

/* A share of unknown parts is taken to merge with its neighbours on fewer cores, and to stay whole
 * on more. Returns false if the strand is free to run anywhere. */
static bool place_bound(Machine *machine, uint32_t strand, const ParspanCost *cost,
                        double *start_ns) {
  const ParspanTeamSlot *team_slot = parspan_layout_team_slot_of(machine->layout, strand);
  uint64_t cores = machine->n_cores;
  if (!team_slot || !team_slot->is_outermost || cost->is_unbound)
    return false;
  *start_ns *= MIN(1, (double)cores / team_slot->siblings);
  ParspanTeamSlot grown = grow_slot(machine, strand, *team_slot);
  if (team_slot->all_parts && (team_slot->parts <= 1 || is_divisible(cost)))
    tie_parts(machine, strand, *cost, &grown, *start_ns);
  else if (cores < team_slot->siblings)
    tie_parts(machine, strand, *cost,
              &(ParspanTeamSlot){.first_part = team_slot->position * cores,
                                 .parts = cores,
                                 .all_parts = team_slot->siblings * cores},
              *start_ns);
  return *pending_of(machine, strand) > 0;
}

/* Tasks that take less than one core's block in all cannot delay the loop much. */
static bool makes_tasks(const Machine *machine, uint32_t strand) {
  const ParspanTeamSlot *team_slot = parspan_layout_team_slot_of(machine->layout, strand);
  return team_slot && team_slot->spawned_ns > team_slot->cost_ns / machine->n_cores;
}

/* A thread of the program's own gives up its core when it blocks. In a static loop that makes
 * tasks, no thread waits for the others between two of them, so a strand takes only its span. */
static ParspanCost cost_on_core(const Machine *machine, uint32_t strand) {
  ParspanCost cost = parspan_scenario_cost(machine->scenario, strand);
  const ParspanSites *sites = machine->scenario->run->sites;
  if (cost.blocked_ns > 0 &&
      sites->at[parspan_graph_site_of(machine->graph, strand)].kind == PARSPAN_SITE_THREAD)
    cost.blocked_ns = cost.blocked_span_ns = 0;
  if (is_divisible(&cost) && makes_tasks(machine, strand)) {
    cost.work_ns = cost.span_ns;
    cost.blocked_ns = cost.blocked_span_ns;
  }
  return cost;
}

static void offer_whole(Machine *machine, Core *maker, uint32_t strand, const ParspanCost *cost) {
  double start_ns = parspan_strand_is_start(machine->graph, strand) ? machine->start_ns : 0;
  if (place_bound(machine, strand, cost, &start_ns))
    return;
  bool has_parts = is_divisible(cost);
  if (has_parts && cost->serial_ns <= 0) {
    offer_parts(machine, maker, strand, cost);
    return;
  }
  double whole_ns = cost->work_ns + cost->blocked_ns;
  Job *job = job_new(machine, strand, start_ns + (has_parts ? cost->serial_ns : whole_ns));
  job->is_part = job->is_whole = !has_parts;
  *pending_of(machine, strand) = job->is_part;
  add_hold(machine, job, cost, has_parts ? cost->serial_ns / whole_ns : 1);
  if (job->is_whole && *home_of(machine, strand))
    tie(machine, *home_of(machine, strand), job);
  else if (machine->rooms && (job->turn = turn_of(machine, strand)))
    offer_in_turn(machine, maker, job);
  else
    offer(machine, maker, job);
}

static void make_ready(Machine *machine, Core *maker, uint32_t vertex) {
  const ParspanStage *stage = &machine->net->stage;
  ParspanCost cost = vertex <= parspan_stage_size(stage)
                         ? cost_on_core(machine, stage->before + vertex)
                         : (ParspanCost){0};
  machine->work_ns += cost.work_ns + cost.blocked_ns;
  if (cost.work_ns + cost.blocked_ns > 0)
    offer_whole(machine, maker, stage->before + vertex, &cost);
  else if (cost.lead_in_ns > 0)
    start(machine, NULL, job_new(machine, stage->before + vertex, cost.lead_in_ns));
  else
    PARSPAN_VECTOR_PUSH(machine->done, vertex);
}

/* Hands a task's core on to its next strand. The task waits there if that needs more. */
static void keep_home(const Machine *machine, uint32_t vertex, uint32_t next) {
  const ParspanStage *stage = &machine->net->stage;
  if (!machine->homes[vertex] || next > parspan_stage_size(stage))
    return;
  const ParspanStrand *strand = &machine->graph->strands.at[stage->before + next];
  if (strand->previous != stage->before + vertex ||
      strand->node != machine->graph->strands.at[strand->previous].node)
    return;
  machine->homes[next] = machine->homes[vertex];
  if (machine->pending[next] > 1)
    g_queue_push_head(&machine->homes[next]->waiting, GUINT_TO_POINTER(strand->node));
}

static void end_wait(const Machine *machine, uint32_t vertex) {
  if (machine->homes[vertex])
    g_queue_remove(
        &machine->homes[vertex]->waiting,
        GUINT_TO_POINTER(machine->graph->strands.at[machine->net->stage.before + vertex].node));
}

/* Successors are listed latest first, so a task's own next strand is the newest that it makes. */
static void announce_done(Machine *machine, Core *core) {
  const ParspanNet *net = machine->net;
  while (machine->done.count) {
    uint32_t vertex = machine->done.at[--machine->done.count];
    for (uint32_t i = net->first_successor[vertex]; i < net->first_successor[vertex + 1]; i++) {
      uint32_t next = net->successors[i];
      keep_home(machine, vertex, next);
      if (machine->pending[next] > 0 && --machine->pending[next] == 0) {
        end_wait(machine, next);
        make_ready(machine, core, next);
      }
    }
  }
}

/* A parent comes before its children. */
static bool may_take(const Machine *machine, const Core *core, const Job *job) {
  uint32_t waiting = core->waiting.head ? GPOINTER_TO_UINT(core->waiting.head->data) : 0;
  uint32_t node = waiting ? machine->graph->strands.at[job->strand].node : 0;
  while (node > waiting)
    node = machine->graph->nodes.at[node].parent;
  return node == waiting;
}

static Job *find_job(const Machine *machine, const Core *core) {
  if (core->made.tail && may_take(machine, core, core->made.tail->data))
    return core->made.tail->data;
  for (uint32_t i = 0; i < MIN(machine->ready.count, MOST_LOOKS); i++)
    if (may_take(machine, core, (Job *)machine->ready.at[i]))
      return (Job *)machine->ready.at[i];
  return NULL;
}

static Job *take_job(Machine *machine, Core *core) {
  GList *tied = g_queue_pop_head_link(&core->tied);
  if (tied)
    return tied->data;
  Job *job = find_job(machine, core);
  if (!job)
    return NULL;
  parspan_heap_remove(&machine->ready, &job->item);
  if (job->core)
    g_queue_unlink(&job->core->made, &job->link);
  return job;
}

static void employ(Machine *machine, Core *core) {
  Job *job = take_job(machine, core);
  core->is_idle = !job;
  if (job)
    start(machine, core, job);
  else
    g_queue_push_tail_link(&machine->idle, &core->link);
}

/* Many short holds count as one, which the rest of the strand may overlap. */
static void take_lock(Machine *machine, Job *job) {
  double *free_ns = &machine->lock_free_ns[job->lock];
  *free_ns = MAX(*free_ns, machine->now_ns) + job->held_ns;
  job->held_ns = 0;
  parspan_heap_add(&machine->running, &job->item, MAX(job->end_ns, *free_ns + job->tail_ns));
}

static void finish(Machine *machine, Job *job) {
  Core *core = job->core;
  const ParspanTurn *turn = job->turn;
  if (core && !job->is_part) {
    ParspanCost cost = cost_on_core(machine, job->strand);
    offer_parts(machine, core, job->strand, &cost);
  } else if (!core || --*pending_of(machine, job->strand) == 0) {
    PARSPAN_VECTOR_PUSH(machine->done, job->strand - machine->net->stage.before);
  }
  g_queue_push_head_link(&machine->free_jobs, &job->link);
  announce_done(machine, core);
  if (turn)
    end_turn(machine, core, turn);
  if (core)
    employ(machine, core);
}

/* If nothing runs, a job is beyond every core's looks, and the rule on waiting tasks gives way. */
static void employ_idle(Machine *machine) {
  for (guint left = machine->idle.length; left && machine->ready.count; left--)
    employ(machine, g_queue_pop_head_link(&machine->idle)->data);
  if (machine->ready.count && !machine->running.count) {
    g_queue_clear(&((Core *)machine->idle.head->data)->waiting);
    employ(machine, g_queue_pop_head_link(&machine->idle)->data);
  }
}

static void play(Machine *machine) {
  PARSPAN_VECTOR_PUSH(machine->done, 0);
  announce_done(machine, NULL);
  for (;;) {
    employ_idle(machine);
    if (!machine->running.count)
      return;
    Job *job = (Job *)machine->running.at[0];
    parspan_heap_remove(&machine->running, &job->item);
    machine->now_ns = job->item.key;
    if (job->held_ns > 0)
      take_lock(machine, job);
    else
      finish(machine, job);
  }
}

/* A shared node opens when the first thread reaches it. */
static double play_net(Machine *machine, const ParspanNet *net) {
  g_autofree uint32_t *pending = machine->pending = g_new0(uint32_t, net->n_vertices);
  machine->homes = g_new0(Core *, net->n_vertices);
  for (uint32_t i = 0; i < net->first_successor[net->n_vertices]; i++) {
    uint32_t vertex = net->successors[i];
    pending[vertex] = vertex <= parspan_stage_size(&net->stage) ? pending[vertex] + 1 : 1;
  }
  double began_ns = machine->now_ns;
  machine->net = net;
  machine->work_ns = 0;
  play(machine);
  g_free(machine->homes);
  for (uint32_t i = 0; i < machine->n_cores; i++)
    g_queue_clear(&machine->cores[i].waiting);
  return machine->now_ns - began_ns - machine->work_ns / machine->n_cores;
}

double parspan_simulate_loss_ns(const ParspanLayout *layout, const ParspanScenario *scenario,
                                double overhead_ns, uint32_t cores) {
  g_autofree Core *all_cores = g_new0(Core, cores);
  g_autofree double *lock_free_ns = g_new0(double, layout->graph->n_locks + 1);
  g_autofree Room *rooms = g_new0(Room, layout->graph->turns.count ? layout->graph->n_locks : 0);
  Machine machine = {.layout = layout,
                     .graph = layout->graph,
                     .scenario = scenario,
                     .start_ns = layout->start_share * overhead_ns,
                     .n_cores = cores,
                     .cores = all_cores,
                     .lock_free_ns = lock_free_ns,
                     .rooms = rooms};
  for (uint32_t i = 0; i < cores; i++) {
    all_cores[i] = (Core){.link.data = &all_cores[i], .is_idle = true};
    g_queue_push_tail_link(&machine.idle, &all_cores[i].link);
  }
  double lost_ns = 0;
  for (uint32_t i = 0; i < layout->nets.count; i++)
    lost_ns += layout->nets.at[i].stage.weight * play_net(&machine, &layout->nets.at[i]);
  for (GList *link; (link = g_queue_pop_head_link(&machine.free_jobs));)
    g_free(link->data);
  g_free(machine.ready.at);
  g_free(machine.running.at);
  g_free(machine.done.at);
  return lost_ns;
}
