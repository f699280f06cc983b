/* parallel_pipeline. Its tasks follow the schedule, so the filters are wrapped instead: each call
 * follows its item's last stage, a serial filter's last call, and the item that freed its token. */
#include "sites.h"

#include <stdlib.h>

typedef struct Pipeline Pipeline;

/* Goes through the library in place of the user's item. Kept until the pipeline ends. */
typedef struct Item {
  void *real;
  uint64_t key; /* the signal of its last stage */
  struct Item *next_done, *next_made;
} Item;

typedef struct {
  TbbFilterNode leaf;
  TbbFilterNode branch;
  const TbbFilterNode *tree; /* this leaf and all that follow */
  const TbbFilterNode *real_leaf;
  TbbTableHead head;
  TbbFilterMethods methods;
  const TbbFilterMethods *real;
  Pipeline *pipeline;
  unsigned mode;
  uint32_t site;
  bool is_first, is_last, is_serial;
  uint64_t chain; /* the signal that its next call follows, or 0 */
} Stage;

struct Pipeline {
  ParspanSpinLock lock; /* for the items */
  size_t tokens;
  size_t free_tokens; /* that no item has used yet */
  Item *first_done, *last_done;
  Item *made;
  void *(*allocate)(size_t size); /* the library's, which throws as it does for the user's items */
  void (*release)(void *memory);
  const void *caller;
  uint32_t site;
  bool reused_tokens;
  size_t count;
  Stage stages[];
};

static __thread bool input_ended;

PARSPAN_TBB_WRAPPER(TBB_END_INPUT, void, tbb_end_input, (TbbFilter * filter)) {
  input_ended = true;
  PARSPAN_TBB_REAL(TBB_END_INPUT, tbb_end_input, parspan_tbb_runtime(PARSPAN_CALLER()))(filter);
}

PARSPAN_AFTER_LIBRARY static bool take_input_ended(void) {
  bool ended = input_ended;
  input_ended = false;
  return ended;
}

static Stage *stage_of(const TbbFilter *filter) {
  return (Stage *)((const char *)filter->methods - offsetof(Stage, methods));
}

static uint64_t signal_now(ParspanThread *thread) {
  uint64_t key = thread ? parspan_tbb_new_key(thread) : 0;
  if (key)
    parspan_emit1(thread, PARSPAN_EVENT_SIGNAL, key);
  return key;
}

static void receive(ParspanThread *thread, uint64_t key) {
  if (thread && key)
    parspan_emit1(thread, PARSPAN_EVENT_RECEIVE, key);
}

/* A reused item keeps the signal of its earlier life, which is the one that freed its token. */
static Item *take_token(Pipeline *pipeline) {
  parspan_spin_lock(&pipeline->lock);
  Item *item = pipeline->free_tokens == 0 ? pipeline->first_done : NULL;
  pipeline->free_tokens -= pipeline->free_tokens > 0;
  if (item) {
    pipeline->first_done = item->next_done;
    pipeline->reused_tokens = true;
  }
  parspan_spin_unlock(&pipeline->lock);
  if (!item) {
    item = pipeline->allocate(sizeof *item);
    *item = (Item){.next_made = __atomic_exchange_n(&pipeline->made, item, __ATOMIC_RELAXED)};
  }
  return item;
}

static void return_token(Pipeline *pipeline, Item *item) {
  parspan_spin_lock(&pipeline->lock);
  item->next_done = NULL;
  *(pipeline->first_done ? &pipeline->last_done->next_done : &pipeline->first_done) = item;
  pipeline->last_done = item;
  parspan_spin_unlock(&pipeline->lock);
}

typedef struct {
  Stage *stage;
  Item *item;
  ParspanTbbFrame *outer;
  bool is_done; /* the item goes no further */
} Call;

/* A parallel first stage passes its chain on at once, so that every call follows the start. */
static void begin_call(const Call *call) {
  Stage *stage = call->stage;
  ParspanThread *thread = parspan_tbb_worker();
  if (!thread)
    return;
  bool passes_on = stage->is_first && !stage->is_serial;
  uint64_t next = passes_on ? parspan_tbb_new_key(thread) : 0;
  uint64_t chain = stage->is_first || stage->is_serial
                       ? __atomic_exchange_n(&stage->chain, next, __ATOMIC_RELAXED)
                       : 0;
  parspan_emit2(thread, PARSPAN_EVENT_ADOPT, stage->site, chain ? chain : call->item->key);
  if (passes_on)
    parspan_emit1(thread, PARSPAN_EVENT_SIGNAL, next);
  receive(thread, chain ? call->item->key : 0);
}

PARSPAN_AFTER_LIBRARY static void end_call(Call *call) {
  ParspanThread *thread = parspan_thread;
  call->item->key = signal_now(thread);
  if (call->stage->is_serial)
    call->stage->chain = signal_now(thread);
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_END);
  if (call->is_done)
    return_token(call->stage->pipeline, call->item);
  parspan_frame_set(call->outer);
}

static void *call_filter(TbbFilter *filter, void *input) {
  Stage *stage = stage_of(filter);
  Item *item = stage->is_first ? take_token(stage->pipeline) : input;
  __attribute__((cleanup(end_call)))
  Call call = {.stage = stage, .item = item, .outer = parspan_tbb.frame};
  parspan_frame_set(NULL);
  begin_call(&call);
  void *output = stage->real->call(filter, stage->is_first ? input : item->real);
  bool ended = stage->is_first && !output &&
               (take_input_ended() || !(filter->mode & TBB_FILTER_MAY_EMIT_NULL));
  item->real = output;
  call.is_done = ended || stage->is_last;
  return call.is_done ? output : item;
}

static void discard_item(TbbFilter *filter, void *input) {
  const Stage *stage = stage_of(filter);
  void *real = stage->is_first ? input : ((Item *)input)->real;
  if (real)
    stage->real->discard(filter, real);
}

static TbbFilter *create_filter(const TbbFilterNode *leaf) {
  Stage *stage = (Stage *)leaf;
  const Pipeline *pipeline = stage->pipeline;
  TbbFilter *filter = stage->real_leaf->methods->create(stage->real_leaf);
  stage->is_serial = filter->mode & TBB_FILTER_SERIAL;
  stage->mode = filter->mode;
  ParspanPlace place = {.call = pipeline->caller,
                        .body = (const void *)filter->methods->call,
                        .location = parspan_tbb_stage_location(
                            (size_t)(stage - pipeline->stages) + 1, stage->is_serial)};
  stage->site = parspan_tbb_stage_site(pipeline->site, &place);
  stage->real = filter->methods;
  stage->head = *tbb_table_head(filter->methods);
  stage->methods = *filter->methods;
  stage->methods.call = call_filter;
  stage->methods.discard = discard_item;
  filter->methods = &stage->methods;
  return filter;
}

/* Returns the number of leaves so far, and fills in their stages where there are any. The library
 * walks the same tree in the same way. */
// NOLINTNEXTLINE(misc-no-recursion)
static size_t list_leaves(const TbbFilterNode *node, Stage *stages, size_t count) {
  if (node->left && node->right)
    return list_leaves(node->right, stages, list_leaves(node->left, stages, count));
  if (stages)
    stages[count].real_leaf = node;
  return count + 1;
}

static Pipeline *mirror(const ParspanRuntime *runtime, const TbbFilterNode *root, size_t tokens,
                        const void *caller) {
  static const struct TbbFilterNodeMethods methods = {create_filter};
  PARSPAN_VISIT();
  size_t count = list_leaves(root, NULL, 0);
  Pipeline *pipeline = calloc(1, sizeof *pipeline + count * sizeof(Stage));
  if (!pipeline)
    return NULL;
  *pipeline = (Pipeline){.tokens = tokens,
                         .free_tokens = tokens,
                         .allocate = PARSPAN_REAL_NAMED(TBB_ALLOCATE_MEMORY, runtime),
                         .release = PARSPAN_REAL_NAMED(TBB_FREE_MEMORY, runtime),
                         .caller = caller,
                         .count = count};
  list_leaves(root, pipeline->stages, 0);
  for (Stage *stage = pipeline->stages; stage < pipeline->stages + count; stage++) {
    stage->pipeline = pipeline;
    stage->is_first = stage == pipeline->stages;
    stage->is_last = stage == pipeline->stages + count - 1;
    stage->leaf.methods = &methods;
    stage->tree = stage->is_last ? &stage->leaf : &stage->branch;
    stage->branch.left = &stage->leaf;
    if (!stage->is_first)
      stage[-1].branch.right = stage->tree;
  }
  return pipeline;
}

/* An out-of-order filter, or tokens freed in no fixed order, make this one of several graphs. */
static bool follows_schedule(const Pipeline *pipeline) {
  bool out_of_order = false;
  for (size_t i = 1; i < pipeline->count; i++)
    out_of_order |=
        pipeline->stages[i].is_serial && pipeline->stages[i].mode & TBB_FILTER_OUT_OF_ORDER;
  return out_of_order ||
         (pipeline->reused_tokens && !pipeline->stages[pipeline->count - 1].is_serial);
}

static bool lacks_tokens(const Pipeline *pipeline) {
  for (size_t i = 0; pipeline->reused_tokens && i < pipeline->count; i++)
    if (!pipeline->stages[i].is_serial)
      return true;
  return false;
}

typedef struct {
  Pipeline *pipeline;
  ParspanAway caller;
  ParspanAway task; /* the pipeline's own, under which the calls stand */
} Run;

PARSPAN_AFTER_LIBRARY static void end_pipeline(Run *run) {
  Pipeline *pipeline = run->pipeline;
  parspan_away_return(&run->task);
  ParspanThread *thread = parspan_thread;
  for (size_t i = 0; i < pipeline->count; i++)
    receive(thread, pipeline->stages[i].chain);
  for (Item *item; (item = pipeline->made); pipeline->release(item)) {
    receive(thread, item->key);
    pipeline->made = item->next_made;
  }
  if (thread && follows_schedule(pipeline))
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_ONE_ORDER, 0);
  if (thread && lacks_tokens(pipeline))
    parspan_emit2(thread, PARSPAN_EVENT_MARK, PARSPAN_MARK_FEW_TOKENS, pipeline->tokens);
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_END);
  parspan_away_return(&run->caller);
  free(pipeline);
}

PARSPAN_TBB_WRAPPER(TBB_PIPELINE, void, tbb_pipeline,
                    (TbbContext * context, size_t tokens, const TbbFilterNode *root)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(PARSPAN_CALLER());
  __auto_type real = PARSPAN_TBB_REAL(TBB_PIPELINE, tbb_pipeline, runtime);
  ParspanThread *thread = parspan_tbb_recorder(runtime);
  Pipeline *pipeline = thread ? mirror(runtime, root, tokens, PARSPAN_CALLER()) : NULL;
  if (!pipeline) {
    real(context, tokens, root);
    return;
  }
  TbbWait group = {0};
  pipeline->site = parspan_tbb_site(PARSPAN_SITE_PIPELINE, PARSPAN_CALL(), NULL);
  parspan_emit_spawn_group(thread, pipeline->site, parspan_group_token(&group, 0));
  uint64_t id = parspan_issue_id(thread);
  __attribute__((cleanup(end_pipeline)))
  Run run = {.pipeline = pipeline, .caller = parspan_away_leave(thread, &group)};
  parspan_emit_begin(thread, id);
  pipeline->stages[0].chain = signal_now(thread);
  run.task = parspan_away_leave(thread, NULL);
  real(context, tokens, pipeline->stages[0].tree);
}
