/* Taskloops. libgomp makes their tasks without calling us, so we work out how it divides a loop. */
#include "tasks.h"

#include <string.h>

/* libgomp runs all of a loop's tasks at once if it has more than this many for each thread. */
#define MOST_QUEUED 64

typedef void Taskloop(ParspanGnuBody *body, void *data, ParspanGnuCopy *copy, long size,
                      long alignment, unsigned flags, unsigned long tasks, int priority,
                      uint64_t from, uint64_t to, uint64_t step);

typedef struct {
  uint64_t from;
  uint64_t stride; /* the step without its sign */
  bool counts_up;
  uint64_t trips;
  uint64_t tasks;
  uint64_t least;  /* iterations in each task, but for the last of a strict loop */
  uint64_t longer; /* the first tasks, which have one more */
} Division;

/* The data of tasks that were all spawned beforehand. The header has the first one's ID. */
typedef struct {
  ParspanTaskHeader header;
  Division division;
} Spawned;

static void divide(Division *loop, unsigned flags, uint64_t asked, unsigned threads) {
  bool is_strict = flags & PARSPAN_GNU_GRAINSIZE && flags & PARSPAN_GNU_STRICT && asked;
  uint64_t tasks = !asked                          ? threads
                   : is_strict                     ? parspan_divide_up(loop->trips, asked)
                   : flags & PARSPAN_GNU_GRAINSIZE ? loop->trips / asked
                                                   : asked;
  loop->tasks = tasks < 1 ? 1 : tasks > loop->trips ? loop->trips : tasks;
  loop->least = is_strict ? asked : loop->trips / loop->tasks;
  loop->longer = is_strict ? 0 : loop->trips % loop->tasks;
}

static void run_spawned(void *data) {
  Spawned *task = data;
  const Division *loop = &task->division;
  uint64_t first = task->header.filled[0];
  uint64_t before = (loop->counts_up ? first - loop->from : loop->from - first) / loop->stride;
  uint64_t index = before < loop->longer * (loop->least + 1)
                       ? before / (loop->least + 1)
                       : (before - loop->longer) / loop->least;
  parspan_gnu_run_as(&task->header, (task->header.id + index * PARSPAN_ID_STEP) & PARSPAN_ID_MASK);
}

static uint64_t spawn_all(ParspanThread *thread, uint32_t site, uint64_t count) {
  uint64_t first = (thread->last_id + PARSPAN_ID_STEP) & PARSPAN_ID_MASK;
  for (uint64_t i = 0; i < count; i++) {
    parspan_emit1(thread, PARSPAN_EVENT_SPAWN, site);
    parspan_issue_id(thread);
  }
  return first;
}

/* A call to either entry point. */
typedef struct {
  ParspanTaskRequest request;
  Taskloop *real;
  size_t alignment;
  unsigned flags;
  unsigned long asked;
  int priority;
  uint64_t to;
  uint64_t step;
  Division division;
} Call;

static void pass_on(const Call *call, ParspanGnuBody *body, ParspanTaskHeader *data,
                    ParspanGnuCopy *copy) {
  parspan_gnu_begin_wait(call->request.frame, PARSPAN_EVENT_WAIT);
  call->real(body, data, copy, (long)(data->offset + call->request.size), (long)call->alignment,
             call->flags, call->asked, call->priority, call->division.from, call->to, call->step);
}

/* For tasks that libgomp copies as bytes, none of which it will drop. */
static void create_as_bytes(Call *call, bool may_be_queued) {
  const ParspanTaskRequest *request = &call->request;
  size_t offset = parspan_align_up(sizeof(Spawned), call->alignment);
  Spawned *task = PARSPAN_ALLOCA_ALIGNED(offset + request->size, call->alignment);
  *task = (Spawned){.header = request->header, .division = call->division};
  task->header.offset = (uint32_t)offset;
  memcpy((char *)task + offset, request->data, request->size);
  if (may_be_queued)
    task->header.id = spawn_all(parspan_thread, task->header.site, call->division.tasks);
  pass_on(call, may_be_queued ? run_spawned : parspan_gnu_run_task, &task->header, NULL);
}

static void create_tasks(Call *call) {
  ParspanTaskRequest *request = &call->request;
  bool may_be_queued = !(request->header.flags & PARSPAN_HEADER_CALLED) &&
                       call->division.tasks <= MOST_QUEUED * (uint64_t)request->frame->size;
  if (!request->copy && !(may_be_queued && PARSPAN_ASK(omp_get_cancellation, request->runtime))) {
    create_as_bytes(call, may_be_queued);
    return;
  }
  request->spawns = may_be_queued;
  request->header.offset = (uint32_t)parspan_align_up(sizeof request->header, call->alignment);
  request->header.flags |= request->copy ? 0 : PARSPAN_HEADER_DISCARDS;
  pass_on(call, parspan_gnu_run_task, &request->header, parspan_gnu_copy);
}

/* Without a size, each task stands for its iterations, which more threads would have divided. */
static void run_loop(Call *call) {
  ParspanTaskHeader *header = &call->request.header;
  ParspanFrame *frame = call->request.frame;
  Division *loop = &call->division;
  bool has_group = !(call->flags & PARSPAN_GNU_NO_GROUP);
  divide(loop, call->flags, call->asked, frame->size);
  header->n_filled = 2;
  if (call->flags & PARSPAN_GNU_REDUCES)
    header->reductions = ((const ParspanTaskHeader *)call->request.data)->reductions;
  if (has_group)
    parspan_emit(parspan_thread, PARSPAN_EVENT_OPEN_SCOPE);
  uint64_t parts = call->asked ? 1 : parspan_divide_up(loop->trips, loop->tasks);
  parspan_emit2(parspan_thread, PARSPAN_EVENT_BATCH, header->site,
                2 * parts + !!(header->flags & PARSPAN_HEADER_CALLED));
  create_tasks(call);
  if (parspan_gnu_still_recorder(frame))
    parspan_emit_if(parspan_thread, PARSPAN_EVENT_END_BATCH, true);
  parspan_gnu_end_wait(frame, has_group ? PARSPAN_EVENT_JOIN_SCOPE : PARSPAN_EVENT_RESUME);
}

#define WRAP_TASKLOOP(name, Index, is_up)                                                          \
  PARSPAN_EXPORT void name(ParspanGnuBody *body, void *data, ParspanGnuCopy *copy, long size,      \
                           long alignment, unsigned flags, unsigned long tasks, int priority,      \
                           uint64_t from, uint64_t to, uint64_t step) {                            \
    ParspanRuntime *runtime = parspan_gnu_runtime(body);                                           \
    ParspanFrame *frame = parspan_gnu_frame(runtime);                                              \
    ParspanPlace place = {.call = PARSPAN_CALLER(), .body = body};                                 \
    Taskloop *real = PARSPAN_REAL(name, runtime);                                                  \
    bool up = is_up;                                                                               \
    if (!parspan_is_libgomp(runtime))                                                              \
      parspan_omp.hints.task = place;                                                              \
    if (!frame || !step || (up ? (Index)from >= (Index)to : (Index)from <= (Index)to)) {           \
      real(body, data, copy, size, alignment, flags, tasks, priority, from, to, step);             \
      return;                                                                                      \
    }                                                                                              \
    uint32_t site = parspan_site(PARSPAN_SITE_TASKLOOP, &place);                                   \
    uint64_t stride = up ? step : 0 - step;                                                        \
    run_loop(                                                                                      \
        &(Call){.request = {.header = parspan_gnu_header(frame, body, site,                        \
                                                         flags & PARSPAN_GNU_IF, flags),           \
                            .runtime = runtime,                                                    \
                            .frame = frame,                                                        \
                            .data = data,                                                          \
                            .copy = copy,                                                          \
                            .size = (size_t)size},                                                 \
                .real = real,                                                                      \
                .alignment = parspan_gnu_alignment(alignment),                                     \
                .flags = flags,                                                                    \
                .asked = tasks,                                                                    \
                .priority = priority,                                                              \
                .to = to,                                                                          \
                .step = step,                                                                      \
                .division = {.from = from,                                                         \
                             .stride = stride,                                                     \
                             .counts_up = up,                                                      \
                             .trips = parspan_divide_up(up ? to - from : from - to, stride)}});    \
  }

WRAP_TASKLOOP(GOMP_taskloop, int64_t, (int64_t)step > 0)
WRAP_TASKLOOP(GOMP_taskloop_ull, uint64_t, flags &PARSPAN_GNU_COUNTS_UP)
