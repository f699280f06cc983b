/* A simulated runtime, which steps a random thread at a time and writes what it does as events. */
#include "program.h"

#define VARIED_REGIONS 2

typedef struct Scope {
  guint pending;
  struct Scope *outer;
} Scope;

typedef struct {
  uint64_t id;
  guint size;
  guint arrived;
  guint barriers;
  Scope scope;
  bool claimed[]; /* by op */
} Team;

typedef struct Task {
  const Op *op; /* the one that made it; NULL for the main thread's */
  const GArray *body;
  guint next;
  uint64_t id;
  uint64_t event; /* its first ID, which names its detach event */
  bool waiting;
  bool complete;
  guint unmet; /* the end of its body, and its event */
  guint barriers;
  bool is_master;
  Team *team;
  Scope *home;
  Scope *scope;
  struct Task *parent, *last_child, *elder, *thread, *below;
} Task;

typedef struct {
  Thread *thread;
  Task *top;
} Worker;

typedef struct {
  Script *script;
  GRand *random;
  guint team_size;
  uint64_t skew_ns;
  GPtrArray *workers;
  GPtrArray *pool;  /* Task that has yet to begin, or is suspended */
  GPtrArray *owned; /* everything allocated */
} Player;

static void *allocate(Player *player, size_t size) {
  void *memory = g_malloc0(size);
  g_ptr_array_add(player->owned, memory);
  return memory;
}

/* Time that is not the program's own. */
static uint64_t delay_ns(Player *player) {
  return random_below(player->random, 50 * US);
}

static Task *task_new(Player *player, const Op *op, uint64_t id) {
  Task *task = allocate(player, sizeof *task);
  *task = (Task){op, op->body, .id = id, .event = id, .unmet = 1 + op->detached};
  return task;
}

static void push(Worker *worker, Task *task) {
  task->below = worker->top;
  worker->top = task;
}

static Worker *add_worker(Player *player, Thread *thread) {
  Worker *worker = allocate(player, sizeof *worker);
  worker->thread = thread;
  g_ptr_array_add(player->workers, worker);
  return worker;
}

static Worker *idle_worker(Player *player) {
  for (guint i = 0; i < player->workers->len; i++)
    if (!((Worker *)player->workers->pdata[i])->top)
      return player->workers->pdata[i];
  uint64_t start_ns = random_below(player->random, (guint)player->skew_ns + 1);
  return add_worker(player, script_add_thread(player->script, start_ns));
}

/* Uses each of the three ways to name a task. */
static void begin(Player *player, Worker *worker, Task *task, uint64_t after_ns) {
  Thread *thread = worker->thread;
  if (task->id % PARSPAN_ID_STEP != thread->stream)
    EMIT(thread, after_ns, BEGIN, task->id);
  else if (task->id != thread->last_id)
    EMIT(thread, after_ns, BEGIN_OWN, (thread->last_id - task->id) / PARSPAN_ID_STEP);
  else
    EMIT(thread, after_ns, BEGIN_LAST);
  push(worker, task);
}

static bool elders_allow(const Task *youngest, const Op *op) {
  for (const Task *task = youngest; task; task = task->elder)
    if (!task->complete && (op->kind == OP_TASKWAIT || ops_conflict(task->op, op)))
      return false;
  return true;
}

static void meet(Task *task) {
  task->complete = --task->unmet == 0;
  if (task->complete && task->home)
    task->home->pending--;
}

static void emit_accesses(Thread *thread, const Op *op) {
  for (guint i = 0; i < op->n_accesses; i++)
    EMIT(thread, 0, DEPEND, op->accesses[i].type, op->accesses[i].address);
}

static void work_variedly(GRand *random, Thread *thread, uint64_t work_ns) {
  guint region = random_below(random, 4) ? 0 : 1 + random_below(random, VARIED_REGIONS);
  bool locks = !random_below(random, 8);
  if (region)
    EMIT(thread, 0, BEGIN_REGION, region);
  if (locks)
    EMIT(thread, 0, LOCK, SITE(LOCK), 64);
  thread_run(thread, work_ns, "main > work@a.c:1");
  if (locks)
    EMIT(thread, 0, UNLOCK, 64);
  if (!random_below(random, 16)) {
    uint64_t asleep_ns = 1 + random_below(random, 300 * US);
    EMIT(thread, 0, TICK);
    thread_clock(thread, 0, asleep_ns, 0);
    EMIT(thread, asleep_ns, TICK);
  }
  if (region && random_below(random, 2))
    EMIT(thread, 0, END_REGION, region);
}

static void spawn(Player *player, Worker *worker, const Op *op) {
  Task *parent = worker->top;
  static const ParspanSiteKind sites[] = {SITE(TASK), SITE(TASKLOOP), SITE(STAGE)};
  ParspanSiteKind site =
      sites[player->script->is_varied ? random_below(player->random, G_N_ELEMENTS(sites)) : 0];
  Task *task = task_new(player, op,
                        op->kind == OP_CALL ? EMIT(worker->thread, 0, CALL, site)
                                            : EMIT(worker->thread, 0, SPAWN, site));
  emit_accesses(worker->thread, op);
  task->parent = parent;
  task->team = parent->team;
  task->home = task->scope = parent->scope;
  task->home->pending++;
  task->elder = parent->last_child;
  parent->last_child = task;
  if (op->kind == OP_CALL ||
      (random_below(player->random, 3) == 0 && elders_allow(task->elder, op)))
    begin(player, worker, task, delay_ns(player));
  else
    g_ptr_array_add(player->pool, task);
}

static void fork_team(Player *player, Worker *master, const Op *op) {
  Team *team = allocate(player, sizeof *team + op->body->len * sizeof(bool));
  team->id = EMIT(master->thread, 0, FORK, SITE(PARALLEL), PARSPAN_TEAM_DEFAULT);
  team->size = master->top->team ? MIN(player->team_size, 2) : player->team_size;
  for (guint i = 0; i < team->size; i++) {
    Worker *worker = i ? idle_worker(player) : master;
    Task *member = task_new(player, op, 0);
    member->team = team;
    member->scope = &team->scope;
    member->is_master = i == 0;
    EMIT(worker->thread, delay_ns(player), ENTER_TEAM, team->id, team->size);
    push(worker, member);
  }
}

static void end(Player *player, Worker *worker) {
  Task *task = worker->top;
  worker->top = task->below;
  meet(task);
  if (task->op && task->op->kind == OP_REGION) {
    EMIT(worker->thread, delay_ns(player), LEAVE_TEAM);
    if (task->is_master)
      EMIT(worker->thread, delay_ns(player), JOIN_TEAM);
  } else if (task->op && task->op->detached) {
    EMIT(worker->thread, 0, DETACH, task->event);
  } else {
    EMIT(worker->thread, 0, END);
  }
}

static void claim(Player *player, Worker *worker, const Op *op) {
  Task *task = worker->top;
  bool *claimed = &task->team->claimed[task->next - 1];
  if (*claimed)
    task->next = op->skip_to;
  else if (op->kind == OP_SINGLE)
    EMIT(worker->thread, 0, SOLO, SITE(SINGLE));
  else
    EMIT(worker->thread, 0, PIECE, 1);
  *claimed = true;
}

static void start_op(Player *player, Worker *worker, const Op *op) {
  Task *task = worker->top;
  Thread *thread = worker->thread;
  switch (op->kind) {
  case OP_WORK:
    if (player->script->is_varied)
      work_variedly(player->random, thread, op->work_ns);
    else
      thread->now_ns += op->work_ns;
    break;
  case OP_SPAWN:
  case OP_CALL:
    spawn(player, worker, op);
    break;
  case OP_FULFIL:
    g_assert(task->last_child);
    EMIT(thread, 0, FULFIL, task->last_child->event);
    meet(task->last_child);
    break;
  case OP_OPEN_SCOPE: {
    Scope *scope = allocate(player, sizeof *scope);
    scope->outer = task->scope;
    task->scope = scope;
    EMIT(thread, 0, OPEN_SCOPE);
    break;
  }
  case OP_YIELD:
    if (task->op->kind == OP_SPAWN) {
      task->id = EMIT(thread, 0, SUSPEND);
      worker->top = task->below;
      g_ptr_array_add(player->pool, task);
    }
    break;
  case OP_THREAD:
    task->thread = task_new(player, op, EMIT(thread, 0, SPAWN_THREAD, SITE(THREAD)));
    begin(player, add_worker(player, script_add_thread(player->script, 0)), task->thread, 0);
    break;
  case OP_REGION:
    fork_team(player, worker, op);
    break;
  case OP_SINGLE:
  case OP_PIECE:
    claim(player, worker, op);
    break;
  case OP_LOOP:
    EMIT(thread, 0, CONSTRUCT, SITE(LOOP));
    break;
  case OP_END_CONSTRUCT:
    EMIT(thread, 0, END_CONSTRUCT);
    break;
  case OP_BARRIER:
    EMIT(thread, 0, BARRIER);
    task->team->arrived++;
    task->waiting = true;
    break;
  default:
    EMIT(thread, 0, WAIT);
    emit_accesses(thread, op);
    task->waiting = true;
  }
}

static bool pass_barrier(Task *member) {
  Team *team = member->team;
  if (team->arrived == team->size && team->scope.pending == 0) {
    team->arrived = 0;
    team->barriers++;
  }
  if (member->barriers == team->barriers)
    return false;
  member->barriers++;
  return true;
}

static bool finish_wait(Player *player, Worker *worker, const Op *op) {
  Task *task = worker->top;
  Thread *thread = worker->thread;
  if (op->kind == OP_TASKWAIT && elders_allow(task->last_child, op)) {
    EMIT(thread, delay_ns(player), JOIN_CHILDREN);
  } else if (op->kind == OP_AWAIT_ACCESSES && elders_allow(task->last_child, op)) {
    EMIT(thread, delay_ns(player), RESUME);
  } else if (op->kind == OP_JOIN_SCOPE && task->scope->pending == 0) {
    EMIT(thread, delay_ns(player), JOIN_SCOPE);
    task->scope = task->scope->outer;
  } else if (op->kind == OP_JOIN_THREAD && task->thread->complete) {
    EMIT(thread, delay_ns(player), JOIN_THREAD, task->thread->id);
  } else if (op->kind == OP_BARRIER && pass_barrier(task)) {
    if (task->next < task->body->len)
      EMIT(thread, delay_ns(player), JOIN_BARRIER);
  } else {
    return false;
  }
  return true;
}

static bool descends(const Task *task, const Task *ancestor) {
  while (task && task != ancestor)
    task = task->parent;
  return task != NULL;
}

/* Outside a barrier, a thread takes only the waiting task's descendants, or it could deadlock. */
static void help(Player *player, Worker *worker, const Op *wait) {
  GPtrArray *pool = player->pool;
  guint first = pool->len ? random_below(player->random, pool->len) : 0;
  for (guint i = 0; i < pool->len; i++) {
    guint index = (first + i) % pool->len;
    Task *task = pool->pdata[index];
    if (task->team == worker->top->team &&
        (wait->kind == OP_BARRIER || descends(task, worker->top)) &&
        elders_allow(task->elder, task->op)) {
      begin(player, worker, g_ptr_array_remove_index_fast(pool, index), delay_ns(player));
      return;
    }
  }
}

static void step(Player *player, Worker *worker) {
  Task *task = worker->top;
  if (task->waiting) {
    const Op *wait = &g_array_index(task->body, Op, task->next - 1);
    task->waiting = !finish_wait(player, worker, wait);
    if (task->waiting)
      help(player, worker, wait);
  } else if (task->next == task->body->len) {
    end(player, worker);
  } else {
    start_op(player, worker, &g_array_index(task->body, Op, task->next++));
  }
}

void program_play(const GArray *program, Script *script, GRand *random, guint team_size,
                  uint64_t skew_ns) {
  g_autoptr(GPtrArray) workers = g_ptr_array_new();
  g_autoptr(GPtrArray) pool = g_ptr_array_new();
  g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
  Player player = {script, random, team_size, skew_ns, workers, pool, owned};
  for (uint32_t i = 1; script->is_varied && i <= VARIED_REGIONS; i++)
    script_add_region(script, i, i == 1 ? "one" : "two");
  Task root = {.body = program, .unmet = 1};
  push(add_worker(&player, script->main), &root);
  for (bool busy = true; busy;) {
    busy = false;
    for (guint i = 0; i < workers->len; i++) {
      Worker *worker = workers->pdata[i];
      for (guint steps = random_below(random, 4); steps > 0 && worker->top; steps--)
        step(&player, worker);
      busy |= worker->top != NULL;
    }
  }
}
