/* Finds the code that repeats with fixed work, and keeps each thread's time bins. Instances are
 * grouped by what the events say of them, and never by how long they took. */
#include "profile/builder/team.h"

#include "format/writer.h"

#include <math.h>
#include <stdlib.h>

/* Shorter code is mostly the noise of measuring it. */
#define SHORTEST_NS 2000U
#define BLOCK 5U
/* An instance is steady if it is this close to the one before. */
#define STEADY 0.15
#define BARRIERS_TOLD_APART 16U
/* Instruction counts that are within about 2% of each other are the same work. */
#define CLASSES_PER_DOUBLING 32
#define MOST_SPEED_TEST_OVER_BEST 4U

typedef struct {
  uint32_t sensor; /* in the time bins, counting from 1; 0 until it has proved steady */
  uint64_t count;
  uint64_t steady;
  uint64_t latest_ns[BLOCK];
  uint64_t best_ns; /* the least median of a block */
} Candidate;

static uint64_t count_of(const ParspanBuilder *builder, const Stream *stream,
                         ParspanEventRole role) {
  ParspanCursor fields = stream->event.counts;
  for (uint32_t event = 0; fields.at && event < builder->graph->n_events; event++) {
    uint64_t count_plus_one = parspan_cursor_number(&fields);
    if (g_array_index(builder->part->events, ParspanRecordedEvent, event).role == role)
      return count_plus_one - (count_plus_one > 0);
  }
  return 0;
}

/* Serial code is known by the region that it leads to. */
static uint32_t site_of(const ParspanBuilder *builder, const Stream *stream) {
  if (!stream->top->is_main)
    return builder->graph->nodes.at[stream->top->node].site;
  uint8_t tag = stream->event.tag;
  return tag == PARSPAN_EVENT_FORK || tag == PARSPAN_EVENT_SPAWN_GROUP
             ? site_operand(builder, stream)
             : 0;
}

/* A thread's own share of a loop need not be as large as another's. */
static uint64_t shape_of(const Stream *stream, uint64_t instructions) {
  const Task *task = stream->top;
  const Member *member = parspan_task_member(task);
  bool is_own = member && member->node == task->node;
  uint64_t shape[] = {stream->thread_account.last_tag,
                      stream->event.tag,
                      task->is_main,
                      task->extras ? task->extras->parts : 0,
                      member && (is_own || member->is_share) ? member->rank + 1 : 0,
                      is_own ? MIN(member->barriers, BARRIERS_TOLD_APART) : 0,
                      instructions ? (uint64_t)(log2((double)instructions) * CLASSES_PER_DOUBLING)
                                   : 0};
  return parspan_hash(shape, sizeof shape);
}

/* Returns whether the candidate is a sensor now. */
static bool observe(Candidate *candidate, uint64_t ns) {
  uint64_t before_ns = candidate->latest_ns[(candidate->count + BLOCK - 1) % BLOCK];
  candidate->steady += (double)(MAX(ns, before_ns) - MIN(ns, before_ns)) <= STEADY * (double)ns;
  candidate->latest_ns[candidate->count++ % BLOCK] = ns;
  if (candidate->count % BLOCK == 0) {
    qsort(candidate->latest_ns, BLOCK, sizeof ns, parspan_ascending_u64);
    uint64_t median_ns = candidate->latest_ns[BLOCK / 2];
    candidate->best_ns = candidate->best_ns ? MIN(candidate->best_ns, median_ns) : median_ns;
    candidate->latest_ns[BLOCK - 1] = ns;
  }
  return candidate->count >= 2 * (uint64_t)BLOCK && 2 * candidate->steady >= candidate->count;
}

static Candidate *find_candidate(ParspanBuilder *builder, uint32_t site, uint64_t shape) {
  Candidate *candidate = g_hash_table_lookup(builder->candidates, as_key(shape + site));
  if (!candidate && g_hash_table_size(builder->candidates) < PARSPAN_MOST_SENSORS) {
    candidate = g_new0(Candidate, 1);
    g_hash_table_insert(builder->candidates, as_key(shape + site), candidate);
  }
  return candidate;
}

static void sense(ParspanBuilder *builder, const Stream *stream, ParspanCell *cell) {
  ParspanTimeBins *time_bins = builder->graph->time_bins;
  uint64_t instructions = count_of(builder, stream, PARSPAN_ROLE_INSTRUCTIONS);
  uint32_t site = site_of(builder, stream);
  uint64_t shape = shape_of(stream, instructions);
  Candidate *candidate = find_candidate(builder, site, shape);
  if (!candidate || !observe(candidate, (uint64_t)cell->work_ns))
    return;
  if (!candidate->sensor)
    candidate->sensor = 1 + PARSPAN_VECTOR_PUSH(time_bins->sensors, site, shape);
  time_bins->sensors.at[candidate->sensor - 1].count++;
  time_bins->sensors.at[candidate->sensor - 1].sum_ns += (uint64_t)cell->work_ns;
  cell->sensed_ns = cell->work_ns;
  cell->expected_ns = (double)candidate->best_ns;
  cell->counted_ns = instructions ? cell->work_ns : 0;
  cell->faults = (double)count_of(builder, stream, PARSPAN_ROLE_PAGE_FAULTS);
}

/* One that an interrupt fell into would outweigh hundreds. */
static void add_speed_test(ThreadAccount *thread_account, uint64_t ticks, ParspanCell *cell) {
  thread_account->best_speed_test =
      thread_account->best_speed_test ? MIN(thread_account->best_speed_test, ticks) : ticks;
  cell->speed_test_ticks =
      MIN((double)ticks, MOST_SPEED_TEST_OVER_BEST * (double)thread_account->best_speed_test);
  cell->speed_tests = 1;
}

static void add_wait(ParspanBuilder *builder, const Stream *stream, uint64_t end_ns, uint64_t ns) {
  if (stream->thread_account.lane && ns)
    parspan_time_bins_add(builder->graph->time_bins, stream->thread_account.lane - 1, end_ns, ns,
                          &(ParspanCell){.preempted_ns = (double)ns});
}

void parspan_sensors_take(ParspanBuilder *builder, Stream *stream, const Interval *interval,
                          bool is_work, uint64_t late_ns) {
  ThreadAccount *thread_account = &stream->thread_account;
  ParspanCell cell = {
      .cpu_ns = (double)(interval->wall_ns - MIN(interval->absent_ns, interval->wall_ns)),
      .preempted_ns = is_work ? (double)(interval->absent_ns - interval->blocked_ns) : 0};
  cell.work_ns = is_work ? cell.cpu_ns : 0;
  if (cell.work_ns >= SHORTEST_NS)
    sense(builder, stream, &cell);
  thread_account->last_tag = stream->event.tag;
  if (stream->event.has_clock && stream->event.speed_test_ticks)
    add_speed_test(thread_account, stream->event.speed_test_ticks, &cell);
  if (!thread_account->lane && is_work && thread_account->takes_part)
    thread_account->lane =
        1 + parspan_time_bins_add_lane(builder->graph->time_bins, stream->number);
  if (thread_account->lane && interval->wall_ns)
    parspan_time_bins_add(builder->graph->time_bins, thread_account->lane - 1, interval->end_ns,
                          interval->wall_ns, &cell);
  add_wait(builder, stream, interval->end_ns, late_ns);
  add_wait(builder, stream, stream->now_ns, stream->held_up_ns);
}
