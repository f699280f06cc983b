/* A sample's visit to a line is confirmed if another thread touched that line both shortly before
 * and shortly after, and one of them writes. A line that is only handed over fails that test. A
 * table of atomic counters has too many lines for it, so its size comes from how often two threads'
 * samples at one instruction happen to share a line. So has an array whose elements are dealt to
 * the threads in turn: there, a line's last writer is as often another thread as the same one. */
#include "launcher/sampler/contention.h"

#include "profile/demangle.h"
#include "profile/vector.h"

#include <string.h>

#define NEAR_NS 20000000U
#define TABLE_NS 50000000U
#define KEPT_VISITS 8U
#define KEPT_ATOMICS 32U
#define SAMPLES_BETWEEN_SWEEPS 512U
#define MOST_LINES_OF_A_STACK 256U
/* A line counts from this many confirmed samples, and this share of all: of stalled ones, or of
 * those that only show two writers. */
#define LEAST_SAMPLES 3U
#define LEAST_STALLED 0.005
#define LEAST_WRITING 0.05
/* A line that is handed over looks like a table of fewer lines. In one of more, a line has left its
 * cache before another thread wants it. */
#define SMALLEST_TABLE 8U
#define LARGEST_TABLE 4096U
/* Interleaved writes count from this many samples. Shares that only meet at their ends have many
 * times as many revisits, and data that is handed over has overlaps. */
#define LEAST_CROSSINGS 8U
#define REVISITS_TO_A_CROSSING 3U
#define CROSSINGS_TO_AN_OVERLAP 4U

typedef struct {
  uint64_t ns;
  uint32_t tid;
  uint32_t stack;
  ParspanTouch touch;
  ParspanTouch others; /* what other threads touched around it */
  bool is_stalled;
  bool is_waiting; /* for another thread to come after it */
} Visit;

typedef struct {
  Visit visits[KEPT_VISITS];
  uint32_t count;
} Line;

typedef struct {
  ParspanBinary *binary; /* NULL unless it is in a global variable */
  uint64_t address;
} Variable;

/* One stack's confirmed visits to one line. */
typedef struct {
  uint32_t stalled;
  uint32_t writing; /* while another thread writes too */
  uint32_t true_votes;
  uint32_t false_votes;
  uint32_t slot_bytes; /* that this thread writes, if both do */
  Variable variable;
} Meetings;

/* Who wrote to a line shortly before a sample writes to it. */
typedef enum {
  REVISITED = 1, /* the same thread */
  CROSSED,       /* another, at other bytes */
  OVERLAPPED,    /* another, at the same bytes */
  N_PRECEDENTS
} Precedent;

/* Samples seldom meet in a large array, so all of a loop's count together. */
typedef struct {
  uint32_t samples;
  uint32_t precedents[N_PRECEDENTS];
  GHashTable *crossed_lines; /* the first few hundred */
  uint64_t crossed_line;     /* the first */
  Variable crossed;
} Loop;

typedef struct {
  uint32_t samples;
  uint32_t stalled;     /* at a line that the thread writes to */
  Loop *loop;           /* that its first sample was in */
  GHashTable *meetings; /* by line, or NULL */
  Visit *atomics;       /* the latest that stalled at one, or NULL */
  uint32_t n_atomics;
  uint64_t pairs;
  uint32_t matches;
  uint64_t matched_line;
  Variable table;
} Stack;

struct ParspanContention {
  GHashTable *lines; /* by process and line */
  GHashTable *loops; /* by address; a stack that is in none has one of its own, by number */
  GArray *stacks;    /* by number */
  uint64_t samples;
};

static void free_loop(void *loop) {
  g_hash_table_unref(((Loop *)loop)->crossed_lines);
  g_free(loop);
}

ParspanContention *parspan_contention_new(void) {
  ParspanContention *contention = g_new(ParspanContention, 1);
  *contention =
      (ParspanContention){.lines = g_hash_table_new_full(parspan_pair_hash, NULL, NULL, g_free),
                          .loops = g_hash_table_new_full(NULL, NULL, NULL, free_loop),
                          .stacks = g_array_new(FALSE, TRUE, sizeof(Stack))};
  return contention;
}

static uint64_t bytes_of(const ParspanTouch *touch) {
  return touch->read | touch->written;
}

static Variable locate(const ParspanSpace *space, const ParspanTouch *touch) {
  Variable variable = {.address = touch->line * PARSPAN_LINE_BYTES +
                                  (unsigned)__builtin_ctzll(bytes_of(touch))};
  variable.binary = space ? parspan_space_find_data(space, &variable.address) : NULL;
  return variable;
}

static void confirm(ParspanContention *contention, const ParspanSpace *space, void *key,
                    const Visit *visit) {
  const ParspanTouch *own = &visit->touch;
  const ParspanTouch *others = &visit->others;
  bool both_write = own->written && others->written;
  if (!(visit->is_stalled ? own->written | others->written : both_write))
    return;
  Stack *stack = &g_array_index(contention->stacks, Stack, visit->stack);
  if (!stack->meetings)
    stack->meetings = g_hash_table_new_full(parspan_pair_hash, NULL, NULL, g_free);
  Meetings *meetings = g_hash_table_lookup(stack->meetings, key);
  if (!meetings && g_hash_table_size(stack->meetings) == MOST_LINES_OF_A_STACK)
    return;
  if (!meetings) {
    g_hash_table_insert(stack->meetings, key, meetings = g_new0(Meetings, 1));
    meetings->variable = locate(space, own);
  }
  meetings->stalled += visit->is_stalled;
  meetings->writing += both_write && !own->is_atomic;
  bool is_true = own->written & bytes_of(others) || others->written & bytes_of(own);
  ++*(is_true ? &meetings->true_votes : &meetings->false_votes);
  if (both_write)
    meetings->slot_bytes =
        (uint32_t)MAX(__builtin_popcountll(own->written), (int)meetings->slot_bytes);
}

static void add_others(Visit *visit, const ParspanTouch *touch) {
  visit->others.read |= touch->read;
  visit->others.written |= touch->written;
}

static void add_visit(ParspanContention *contention, const ParspanSpace *space, void *key,
                      Visit visit) {
  Line *line = g_hash_table_lookup(contention->lines, key);
  if (!line && !visit.is_stalled && !visit.touch.written)
    return;
  if (!line)
    g_hash_table_insert(contention->lines, key, line = g_new0(Line, 1));
  for (Visit *earlier = line->visits; earlier < line->visits + MIN(line->count, KEPT_VISITS);
       earlier++) {
    if (earlier->tid == visit.tid || visit.ns - earlier->ns > NEAR_NS)
      continue;
    add_others(&visit, &earlier->touch);
    add_others(earlier, &visit.touch);
    if (earlier->is_waiting)
      confirm(contention, space, key, earlier);
    earlier->is_waiting = false;
    visit.is_waiting = true;
  }
  line->visits[line->count++ % KEPT_VISITS] = visit;
}

static Precedent find_precedent(const ParspanContention *contention, void *key,
                                const Visit *visit) {
  const Line *line = visit->touch.written ? g_hash_table_lookup(contention->lines, key) : NULL;
  Precedent most = 0;
  for (uint32_t i = 0; line && i < MIN(line->count, KEPT_VISITS); i++) {
    const Visit *earlier = &line->visits[i];
    if (earlier->touch.written && visit->ns - earlier->ns <= NEAR_NS)
      most = MAX(most, earlier->tid == visit->tid                      ? REVISITED
                       : earlier->touch.written & visit->touch.written ? OVERLAPPED
                                                                       : CROSSED);
  }
  return most;
}

static void add_atomic(Stack *stack, const ParspanSpace *space, void *key, Visit visit) {
  if (!stack->atomics)
    stack->atomics = g_new0(Visit, KEPT_ATOMICS);
  visit.others.line = GPOINTER_TO_SIZE(key);
  for (const Visit *earlier = stack->atomics;
       earlier < stack->atomics + MIN(stack->n_atomics, KEPT_ATOMICS); earlier++) {
    if (earlier->tid == visit.tid || visit.ns - earlier->ns > TABLE_NS)
      continue;
    stack->pairs++;
    if (earlier->others.line == visit.others.line && !stack->matches++) {
      stack->table = locate(space, &visit.touch);
      stack->matched_line = visit.others.line;
    }
  }
  stack->atomics[stack->n_atomics++ % KEPT_ATOMICS] = visit;
}

static gboolean is_stale(void *key, void *value, void *now_ns) {
  const Line *line = value;
  return *(uint64_t *)now_ns - line->visits[(line->count - 1) % KEPT_VISITS].ns > NEAR_NS;
}

static Loop *loop_of(ParspanContention *contention, const ParspanGlance *glance, uint32_t number) {
  void *key = GSIZE_TO_POINTER(glance->loop ? 2 * glance->loop : 2 * (uint64_t)number + 1);
  Loop *loop = g_hash_table_lookup(contention->loops, key);
  if (!loop) {
    g_hash_table_insert(contention->loops, key, loop = g_new0(Loop, 1));
    loop->crossed_lines = g_hash_table_new(parspan_pair_hash, NULL);
  }
  return loop;
}

static void add_crossing(Loop *loop, const ParspanSpace *space, void *key,
                         const ParspanTouch *touch) {
  if (!loop->crossed_line) {
    loop->crossed_line = GPOINTER_TO_SIZE(key);
    loop->crossed = locate(space, touch);
  }
  if (g_hash_table_size(loop->crossed_lines) < MOST_LINES_OF_A_STACK)
    g_hash_table_add(loop->crossed_lines, key);
}

/* A plain store waits only when earlier ones fill the core's queue, which may be at other code. */
void parspan_contention_add(ParspanContention *contention, const ParspanSpace *space,
                            const ParspanSighting *sighting, const ParspanGlance *glance) {
  uint32_t number = sighting->sample.stack;
  g_array_set_size(contention->stacks, MAX(contention->stacks->len, number + 1));
  Stack *stack = &g_array_index(contention->stacks, Stack, number);
  stack->samples++;
  Loop *loop = stack->loop = stack->loop ?: loop_of(contention, glance, number);
  loop->samples++;
  uint32_t votes[N_PRECEDENTS] = {0};
  for (const ParspanTouch *touch = glance->touches; touch < glance->touches + glance->n_touches;
       touch++) {
    void *key = GSIZE_TO_POINTER((uint64_t)sighting->moment.pid << 42 ^ touch->line);
    Visit visit = {.ns = sighting->ns,
                   .tid = sighting->moment.tid,
                   .stack = number,
                   .touch = *touch,
                   .is_stalled = touch->line == glance->stalled.line && bytes_of(&glance->stalled)};
    if (!bytes_of(touch))
      continue;
    Precedent precedent = find_precedent(contention, key, &visit);
    votes[precedent]++;
    stack->stalled += visit.is_stalled && touch->written;
    if (precedent == CROSSED)
      add_crossing(loop, space, key, touch);
    add_visit(contention, space, key, visit);
    if (visit.is_stalled && glance->stalled.is_atomic)
      add_atomic(stack, space, key, visit);
  }
  Precedent winner = REVISITED;
  for (Precedent other = CROSSED; other < N_PRECEDENTS; other++)
    winner = votes[other] >= votes[winner] ? other : winner;
  loop->precedents[winner] += votes[winner] > 0;
  if (++contention->samples % SAMPLES_BETWEEN_SWEEPS == 0)
    g_hash_table_foreach_remove(contention->lines, is_stale, &(uint64_t){sighting->ns});
}

/* Over all stacks. */
typedef struct {
  uint32_t stalled;
  uint32_t writing;
  uint32_t group;
} Total;

typedef struct {
  const ParspanContention *contention;
  GHashTable *totals; /* by line */
  uint32_t groups;
} Summary;

static Total *total_of(const Summary *summary, void *line) {
  Total *total = g_hash_table_lookup(summary->totals, line);
  if (!total)
    g_hash_table_insert(summary->totals, line, total = g_new0(Total, 1));
  return total;
}

static void add_to_total(void *line, void *meetings, void *summary) {
  total_of(summary, line)->stalled += ((Meetings *)meetings)->stalled;
  total_of(summary, line)->writing += ((Meetings *)meetings)->writing;
}

static bool reaches(const Summary *summary, uint32_t count, double share) {
  return count >= LEAST_SAMPLES && count >= share * (double)summary->contention->samples;
}

/* A stack's meetings on the lines that count. The rest is that of the busiest line. */
typedef struct {
  Meetings sum;
  uint32_t lines;
  void *busiest;
} Verdict;

static Verdict judge_lines(const Summary *summary, const Stack *stack) {
  Verdict verdict = {0};
  uint64_t most = 0;
  GHashTableIter lines;
  void *line;
  const Meetings *own;
  for (g_hash_table_iter_init(&lines, stack->meetings);
       g_hash_table_iter_next(&lines, &line, (void **)&own);) {
    const Total *total = total_of(summary, line);
    uint32_t stalled = reaches(summary, total->stalled, LEAST_STALLED) ? own->stalled : 0;
    /* Plain stores to the same bytes are under some lock, which is then the cause. */
    bool is_unpriced = own->writing && own->false_votes > own->true_votes &&
                       reaches(summary, total->writing, LEAST_WRITING);
    if (!stalled && !is_unpriced)
      continue;
    verdict.lines += stalled > 0;
    verdict.sum.stalled += stalled;
    if (((uint64_t)stalled << 32 | own->writing) > most) {
      most = (uint64_t)stalled << 32 | own->writing;
      verdict.busiest = line;
      stalled = verdict.sum.stalled;
      verdict.sum = *own;
      verdict.sum.stalled = stalled;
    }
  }
  return verdict;
}

static bool is_interleaved(const Summary *summary, const Stack *stack) {
  const Loop *loop = stack->loop;
  uint32_t crossed = loop ? loop->precedents[CROSSED] : 0;
  return !stack->n_atomics && crossed >= LEAST_CROSSINGS &&
         reaches(summary, loop->samples, LEAST_WRITING) &&
         crossed * REVISITS_TO_A_CROSSING >= loop->precedents[REVISITED] &&
         crossed >= CROSSINGS_TO_AN_OVERLAP * loop->precedents[OVERLAPPED];
}

static Verdict judge(const Summary *summary, const Stack *stack) {
  uint64_t lines = stack->matches >= LEAST_SAMPLES ? stack->pairs / stack->matches : 0;
  if (lines >= SMALLEST_TABLE && lines <= LARGEST_TABLE &&
      reaches(summary, stack->n_atomics, LEAST_STALLED))
    return (Verdict){
        .sum = {.stalled = stack->n_atomics, .true_votes = 1, .variable = stack->table},
        .lines = (uint32_t)lines,
        .busiest = GSIZE_TO_POINTER(stack->matched_line)};
  Verdict verdict = stack->meetings ? judge_lines(summary, stack) : (Verdict){0};
  if (!is_interleaved(summary, stack) ||
      (verdict.lines && 2 * verdict.sum.stalled > stack->stalled))
    return verdict;
  return (Verdict){
      .sum = {.stalled = stack->stalled, .false_votes = 1, .variable = stack->loop->crossed},
      .lines = g_hash_table_size(stack->loop->crossed_lines),
      .busiest = GSIZE_TO_POINTER(stack->loop->crossed_line)};
}

static char *name_variable(Variable variable) {
  g_autofree char *symbol =
      variable.binary && parspan_binary_any_code(variable.binary)
          ? parspan_module_text_name_data(variable.binary->text, variable.address)
          : NULL;
  return parspan_symbol_tidy(symbol);
}

static void store_verdict(Summary *summary, ParspanStore *store, uint32_t number) {
  const Stack *stack = &g_array_index(summary->contention->stacks, Stack, number);
  Verdict verdict = judge(summary, stack);
  if (!verdict.busiest && reaches(summary, stack->n_atomics, LEAST_STALLED))
    parspan_store_sharing(store, number, (ParspanSharing){.kind = PARSPAN_SHARING_ATOMIC}, NULL);
  if (!verdict.busiest)
    return;
  Total *total = total_of(summary, verdict.busiest);
  total->group = total->group ? total->group : ++summary->groups;
  bool is_false = verdict.sum.false_votes > verdict.sum.true_votes;
  g_autofree char *variable = name_variable(verdict.sum.variable);
  parspan_store_sharing(
      store, number,
      (ParspanSharing){.group = total->group,
                       .kind = is_false           ? PARSPAN_SHARING_FALSE
                               : stack->n_atomics ? PARSPAN_SHARING_ATOMIC
                                                  : PARSPAN_SHARING_TRUE,
                       .stalled = (uint32_t)(UINT64_C(1000) * verdict.sum.stalled / stack->samples),
                       .lines = MAX(verdict.lines, 1),
                       .sharers = is_false && verdict.sum.slot_bytes
                                      ? MAX(PARSPAN_LINE_BYTES / verdict.sum.slot_bytes, 2)
                                      : 0},
      variable);
}

void parspan_contention_finish(ParspanContention *contention, ParspanStore *store) {
  g_autoptr(GHashTable) totals = g_hash_table_new_full(parspan_pair_hash, NULL, NULL, g_free);
  Summary summary = {.contention = contention, .totals = totals};
  for (guint i = 0; i < contention->stacks->len; i++)
    if (g_array_index(contention->stacks, Stack, i).meetings)
      g_hash_table_foreach(g_array_index(contention->stacks, Stack, i).meetings, add_to_total,
                           &summary);
  for (guint i = 0; i < contention->stacks->len; i++) {
    Stack *stack = &g_array_index(contention->stacks, Stack, i);
    store_verdict(&summary, store, i);
    g_clear_pointer(&stack->meetings, g_hash_table_unref);
    g_free(stack->atomics);
  }
  g_array_unref(contention->stacks);
  g_hash_table_unref(contention->lines);
  g_hash_table_unref(contention->loops);
  g_free(contention);
}
