/* How finely a loop could be divided. Its tasks start with their range, whose type is in the name
 * of their class. An adaptive partitioner calls the body many times in one task, and asks after
 * each call but the last whether the loop was cancelled, which shows how long the calls took. */
#include "state.h"

#include <string.h>

/* A partitioner makes about 16 calls in a task. With far more, it is the body that asks. */
#define MOST_CALLS 256U
/* Calls are logged together until they have taken this share of the recorder's long interval. */
#define SHORT_CALLS_DIVISOR 2
/* parallel_sort divides no fewer elements than this. */
#define SORT_GRAIN 500U

static bool skip(const char **name, const char *word) {
  bool is_there = strncmp(*name, word, strlen(word)) == 0;
  *name += is_there ? strlen(word) : 0;
  return is_there;
}

static bool skip_namespace(const char **name) {
  return skip(name, "NS1_") || skip(name, "NS0_2d1");
}

/* These two take a type's letter in a mangled name, and give 0 for any other type. */
static uint8_t integer_bytes(char code) {
  static const char codes[] = "cahstijlmxy";
  static const uint8_t sizes[] = {1, 1, 1, 2, 2, 4, 4, sizeof(long), sizeof(long), 8, 8};
  const char *found = code ? strchr(codes, code) : NULL;
  return found ? sizes[found - codes] : 0;
}

static uint8_t element_bytes(char code) {
  if (code == 'P')
    return sizeof(void *);
  return code == 'f' ? sizeof(float) : code == 'd' ? sizeof(double) : integer_bytes(code);
}

static ParspanRangeLayout parse_indices(const char *name, uint8_t dimensions, bool are_alike) {
  ParspanRangeLayout layout = {.dimensions = dimensions, .step = 1};
  for (size_t i = 0; i < dimensions; i++)
    if (!(layout.bytes[i] = integer_bytes(name[are_alike ? 0 : i])))
      return (ParspanRangeLayout){0};
  return layout;
}

/* The iterators of vectors and strings hold only a pointer. */
static ParspanRangeLayout parse_value(const char *name) {
  if (!skip(&name, "P") && !skip(&name, "N9__gnu_cxx17__normal_iteratorIP") &&
      !skip(&name, "NSt3__111__wrap_iterIP"))
    return parse_indices(name, 1, true);
  skip(&name, "K");
  return (ParspanRangeLayout){
      .dimensions = 1, .bytes = {sizeof(void *)}, .step = element_bytes(*name)};
}

static ParspanRangeLayout parse_range(const char *name) {
  if (skip(&name, "13blocked_rangeI"))
    return parse_value(name);
  if (skip(&name, "15blocked_range2dI"))
    return parse_indices(name, 2, false);
  if (skip(&name, "15blocked_range3dI"))
    return parse_indices(name, 3, false);
  if (skip(&name, "16blocked_nd_rangeI") && *name && strncmp(name + 1, "Lj", 2) == 0 &&
      name[3] >= '1' && name[3] <= '0' + PARSPAN_MOST_DIMENSIONS && name[4] == 'E')
    return parse_indices(name, (uint8_t)(name[3] - '0'), true);
  return (ParspanRangeLayout){0};
}

static bool ends_with(const char *name, const char *end) {
  return strlen(name) >= strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
}

/* The partitioner comes last, but only as a back reference if the body's name has it too. */
static bool may_be_static(const char *name) {
  return strstr(name, "18static_partitioner") && !ends_with(name, "16auto_partitionerEEE") &&
         !ends_with(name, "20affinity_partitionerEEE");
}

ParspanRangeLayout parspan_range_layout_of(const char *name) {
  skip(&name, "*"); /* gcc's mark on a local type */
  if (!(skip(&name, "N3tbb6detail2d1") || skip(&name, "N3tbb6detail2d2")) ||
      !(skip(&name, "9start_forI") || skip(&name, "12start_reduceI") ||
        skip(&name, "26start_deterministic_reduceI")) ||
      !skip_namespace(&name))
    return (ParspanRangeLayout){0};
  if (skip(&name, "16quick_sort_rangeI"))
    return (ParspanRangeLayout){.kind = PARSPAN_RANGE_SORT};
  ParspanRangeLayout layout = parse_range(name);
  if (layout.dimensions && !may_be_static(name))
    layout.kind = layout.step ? PARSPAN_RANGE_ADAPTIVE : PARSPAN_RANGE_BYTES;
  else if (layout.step)
    layout.kind = PARSPAN_RANGE_STATIC;
  return layout;
}

/* Each dimension has its end, its beginning and then its grain size. */
static size_t grain_offset(size_t bytes) {
  return 2 * bytes < sizeof(size_t) ? sizeof(size_t) : 2 * bytes;
}

static size_t range_bytes(const ParspanRangeLayout *layout) {
  size_t size = layout->kind == PARSPAN_RANGE_SORT ? sizeof(TbbSortRange) : 0;
  for (size_t i = 0; i < layout->dimensions; i++)
    size += grain_offset(layout->bytes[i]) + sizeof(size_t);
  return size;
}

/* Whether the two are signed makes no difference to this. */
#define LENGTH_AS(Type, at) ((Type)(((const Type *)(at))[0] - ((const Type *)(at))[1]))

static uint64_t read_length(const void *at, size_t bytes) {
  if (bytes >= sizeof(uint32_t))
    return bytes == sizeof(uint64_t) ? LENGTH_AS(uint64_t, at) : LENGTH_AS(uint32_t, at);
  return bytes == sizeof(uint16_t) ? LENGTH_AS(uint16_t, at) : LENGTH_AS(uint8_t, at);
}

/* How many pieces come of halving `count` elements until none has more than `grain`. */
static uint64_t count_grains(uint64_t count, uint64_t grain) {
  if (grain == 1)
    return count;
  unsigned depth = 0;
  while (count >> depth > grain)
    depth++;
  uint64_t pieces = UINT64_C(1) << depth;
  return count >> depth == grain ? pieces + count % pieces : pieces;
}

/* Sorting n elements takes about 1.1 n log2(n) comparisons, with 2.7 n in the longest chain. */
static uint64_t sort_parallelism(uint64_t count) {
  uint64_t parts = 2 * (uint64_t)(63 - __builtin_clzll(count | 1)) / 5;
  return count / SORT_GRAIN < parts ? 1 + count / SORT_GRAIN : parts + !parts;
}

typedef struct {
  uint64_t size; /* as END_RANGE has it; 0 if what was read cannot be a range */
  uint64_t count;
} Extent;

static Extent read_extent(const ParspanRangeLayout *layout, const TbbTask *task) {
  if (layout->kind == PARSPAN_RANGE_SORT)
    return (Extent){.size = sort_parallelism(((const TbbSortRange *)task->members)->size)};
  Extent extent = {.size = 1, .count = 1};
  const char *at = (const char *)task->members;
  for (size_t i = 0; i < layout->dimensions; i++) {
    uint64_t length = read_length(at, layout->bytes[i]);
    size_t grain;
    memcpy(&grain, at + grain_offset(layout->bytes[i]), sizeof grain);
    at += grain_offset(layout->bytes[i]) + sizeof grain;
    if (!length || length > INT64_MAX || !grain)
      return (Extent){0};
    if (!layout->step)
      return (Extent){.size = length, .count = grain};
    uint64_t count = length >> __builtin_ctz(layout->step);
    if (count * layout->step != length ||
        __builtin_mul_overflow(extent.count, count, &extent.count))
      return (Extent){0};
    extent.size *= count_grains(count, grain);
  }
  return extent;
}

/* An arena that the program has made smaller than the machine may be as small on any other. */
static bool follows_machine(uint32_t threads) {
  const ParspanTbbSettings *settings = parspan_tbb_settings();
  return threads >= (uint32_t)settings->cpus || (settings->threads && threads >= settings->threads);
}

void parspan_range_announce(ParspanThread *thread, ParspanTaskClass *class, const TbbTask *root,
                            size_t size, uint32_t threads) {
  const ParspanRangeLayout *layout = &class->range;
  bool fits = range_bytes(layout) && sizeof *root + range_bytes(layout) < size;
  Extent extent = fits ? read_extent(layout, root) : (Extent){0};
  ParspanRangeKind kind = PARSPAN_RANGE_MEASURED;
  if (threads && extent.size && follows_machine(threads))
    kind = layout->kind;
  if (kind != PARSPAN_RANGE_MEASURED && !parspan_class_care(class))
    __atomic_store_n(&class->care, PARSPAN_CARE_RANGE, __ATOMIC_RELAXED);
  uint64_t count = layout->step || kind == PARSPAN_RANGE_BYTES ? extent.count : 0;
  uint8_t *at = parspan_event_open_if(thread, PARSPAN_EVENT_RANGE, true);
  at = parspan_varint_put(at, (uint64_t)threads * PARSPAN_RANGE_KINDS + kind);
  parspan_event_commit(thread, parspan_varint_put(at, count));
}

void parspan_range_enter(const ParspanThread *thread, ParspanTbbFrame *frame) {
  uint64_t size = read_extent(&frame->class->range, frame->task).size;
  frame->is_in_range = true;
  frame->range = (ParspanRangeRun){.whole = size, .kept = size, .since_ticks = thread->last_ticks};
  if (frame->class->range.kind != PARSPAN_RANGE_STATIC)
    parspan_watch_cancellation();
}

static void log_calls(ParspanThread *thread, ParspanRangeRun *run, uint64_t now) {
  uint8_t *at = parspan_event_open_at(thread, PARSPAN_EVENT_RANGE_CALLS, now);
  parspan_event_commit(thread, parspan_varint_put(at, run->unlogged));
  run->unlogged = 0;
  run->since_ticks = now;
}

/* The partitioner asks once more after it has given a part away, and may have just before. Neither
 * ends a call. Had the one before ended a long call, that would have been logged. */
static void discount_questions(ParspanRangeRun *run) {
  run->has_given = true;
  run->calls -= run->calls > 0;
  run->unlogged -= run->unlogged > 0;
}

/* A task gives away the end of its own range, or later a part of the copy that it works on. */
void parspan_range_split(ParspanThread *thread, ParspanTbbFrame *frame, const TbbTask *right) {
  ParspanRangeRun *run = &frame->range;
  const ParspanRangeLayout *layout = &frame->class->range;
  uint64_t whole = read_extent(layout, frame->task).size;
  if (layout->kind == PARSPAN_RANGE_SORT) {
    run->kept = whole;
    run->has_given = run->calls > 0;
  } else if (whole != run->whole) {
    run->whole = run->kept = whole;
  } else {
    uint64_t given = read_extent(layout, right).size;
    run->kept -= given < run->kept ? given : run->kept;
    discount_questions(run);
  }
  if (run->unlogged)
    log_calls(thread, run, parspan_arch_ticks());
}

static bool body_asks(const ParspanTaskClass *class) {
  return __atomic_load_n(&class->body_asks, __ATOMIC_RELAXED);
}

static void note_that_body_asks(const ParspanTaskClass *class) {
  if (!body_asks(class))
    __atomic_store_n(&((ParspanTaskClass *)class)->body_asks, true, __ATOMIC_RELAXED);
}

/* A body needs this to ask, unless the program gave the loop a context of its own. */
PARSPAN_TBB_WRAPPER(TBB_CURRENT_CONTEXT, TbbContext *, tbb_current_context, (void)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(PARSPAN_CALLER());
  if (parspan_range_is_open(parspan_tbb.frame))
    note_that_body_asks(parspan_tbb.frame->class);
  return PARSPAN_TBB_REAL(TBB_CURRENT_CONTEXT, tbb_current_context, runtime)();
}

/* While calls are short, the clock is read only after 1, 4, 16 and 64 of them. */
void parspan_range_end_call(ParspanThread *thread, ParspanTbbFrame *frame, bool is_cancelled) {
  ParspanRangeRun *run = &frame->range;
  bool is_sort = frame->class->range.kind == PARSPAN_RANGE_SORT;
  if (is_cancelled)
    run->whole = run->kept = 0;
  bool has_called = !run->has_given;
  run->has_given = false;
  if (!has_called || !run->kept || body_asks(frame->class))
    return;
  if (++run->calls >= MOST_CALLS || (!is_sort && run->calls >= run->kept)) {
    note_that_body_asks(frame->class);
    return;
  }
  run->unlogged++;
  if (is_sort || run->unlogged & (run->unlogged - 1) || __builtin_ctz(run->unlogged) % 2)
    return;
  uint64_t now = parspan_arch_ticks();
  if (now - run->since_ticks > thread->long_ticks / SHORT_CALLS_DIVISOR)
    log_calls(thread, run, now);
}

void parspan_range_leave(ParspanThread *thread, ParspanTbbFrame *frame, uint64_t now) {
  ParspanRangeRun *run = &frame->range;
  frame->is_in_range = false;
  uint8_t *at = parspan_event_open_at(thread, PARSPAN_EVENT_END_RANGE, now);
  at = parspan_varint_put(at, run->unlogged + 1U);
  parspan_event_commit(thread, parspan_varint_put(at, body_asks(frame->class) ? 0 : run->kept));
}
