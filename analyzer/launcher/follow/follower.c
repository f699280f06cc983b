#include "launcher/follow/follower.h"

#include "format/arch.h"
#include "format/folder.h"
#include "launcher/follow/feed.h"
#include "launcher/follow/liveness.h"
#include "launcher/follow/snapshot.h"
#include "profile/builder/builder.h"
#include "profile/fields.h"
#include "profile/fold/fold.h"
#include "profile/found.h"
#include "profile/symbols.h"

#include <fcntl.h>

#define STEP_BYTES (1U << 20)
#define EVENTS_BETWEEN_CHECKS (1U << 16)
#define STRANDS_BETWEEN_FOLDS (1U << 18)
#define LONG_STRANDS 2048U
/* With this much waiting for it, an event is taken never to come. */
#define MOST_UNAPPLIED_BYTES (32U << 20)
#define SNAPSHOT_NS PARSPAN_NS_PER_S
#define REST_PER_SNAPSHOT_COST 20U
#define MAX_SIZE_PER_CELL 1024U
#define SNAPSHOTS_IN_MAX_SIZE 16U

struct ParspanFollower {
  uint64_t max_size;
  ParspanSampler *sampler;
  GArray *diverted; /* ParspanDivertedSample */
  ParspanFeed *feed;
  ParspanPart *part;
  GByteArray *facts;
  GHashTable *streams;      /* the latest of each thread ID */
  GByteArray *found_so_far; /* the records of the sites found before it began */
  GHashTable *met;          /* the numbers of the found sites that it has asked the sampler for */
  ParspanCalibrator *calibrator;
  guint calibrated_notices;
  ParspanSites *sites;
  ParspanBuilder *builder;
  uint32_t n_long;
  uint32_t folded_locks; /* how many had been met at the last fold */
  uint32_t folded_strands;
  ParspanLiveness liveness;
  uint64_t next_snapshot_ns; /* 0 before the first */
  bool has_news;
  bool has_ended;
  int error;
};

static void renumber_stacks(void *stream, void *own, void *samples) {
  for (guint i = 0; i < ((GArray *)own)->len; i++) {
    uint32_t *stack = &g_array_index((GArray *)own, ParspanSample, i).stack;
    *stack = g_array_index(((ParspanSamples *)samples)->stacks, ParspanStack, *stack).number;
  }
}

/* Its facts will come through the feed. Its samples' stacks have the file's numbers, as later ones
 * will. */
static ParspanPart *start_part(ParspanPart *so_far) {
  g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
  ParspanPart *part = parspan_part_new(so_far->path, nothing);
  part->ns_per_tick = so_far->ns_per_tick;
  part->ns_per_cycle = so_far->ns_per_cycle;
  part->planned_ns = so_far->planned_ns;
  part->samples = parspan_samples_new();
  part->samples->shows_teams = so_far->samples;
  if (so_far->samples) {
    g_hash_table_foreach(so_far->samples->by_stream, renumber_stacks, so_far->samples);
    g_hash_table_unref(part->samples->by_stream);
    part->samples->by_stream = g_hash_table_ref(so_far->samples->by_stream);
  }
  return part;
}

static void read_facts(ParspanFollower *follower, const GByteArray *facts) {
  parspan_part_read_facts(
      follower->part, &(ParspanChunk){.header = {.length = facts->len}, .records = facts->data});
  ParspanCursor records = {.at = facts->data, .end = facts->data + facts->len};
  ParspanCursor fields;
  const uint8_t *start = records.at;
  for (uint8_t tag; parspan_records_next(&records, &tag, &fields); start = records.at) {
    if (tag == PARSPAN_RECORD_THREAD) {
      void *stream = GUINT_TO_POINTER(parspan_cursor_small(&fields));
      g_hash_table_insert(follower->streams, GUINT_TO_POINTER(parspan_cursor_small(&fields)),
                          stream);
    } else if (tag != PARSPAN_RECORD_AFFINITY && tag != PARSPAN_RECORD_TAIL) {
      g_byte_array_append(follower->facts, start, (guint)(records.at - start));
    }
  }
}

static void start_builder(ParspanFollower *follower) {
  ParspanPhase phase = {.until_ns = follower->part->planned_ns, .is_watched = true};
  follower->builder = parspan_builder_new(follower->part, follower->sites, phase, g_free);
  parspan_builder_graph(follower->builder)->time_bins->most_cells =
      (uint32_t)MIN(follower->max_size / MAX_SIZE_PER_CELL, PARSPAN_MOST_CELLS);
}

/* A runtime gives notice when it is first used, which may be at any time. */
static void calibrate(ParspanFollower *follower) {
  if (follower->calibrated_notices == follower->part->notices->len)
    return;
  follower->calibrated_notices = follower->part->notices->len;
  g_autoptr(GByteArray) costs = g_byte_array_new();
  parspan_calibrator_add_facts(follower->calibrator, follower->part, costs);
  read_facts(follower, costs);
}

/* The samples' found sites become facts as they are first met, which fixes the order of sites. */
static void add_found(ParspanFollower *follower, GByteArray *facts) {
  for (guint i = 0; i < 2 * follower->diverted->len; i++) {
    uint32_t doing = g_array_index(follower->diverted, ParspanDivertedSample, i / 2)
                         .sample.activities[i % 2]
                         .doing;
    if (doing >= PARSPAN_FIRST_FOUND && g_hash_table_add(follower->met, GUINT_TO_POINTER(doing))) {
      const GByteArray *record = parspan_sampler_found(follower->sampler, doing);
      g_byte_array_append(facts, record->data, record->len);
    }
  }
}

static bool take_facts(ParspanFollower *follower) {
  g_autoptr(GByteArray) facts = g_byte_array_new();
  bool has_all = parspan_feed_take_facts(follower->feed, facts);
  if (facts->len || follower->builder) {
    g_byte_array_append(facts, follower->found_so_far->data, follower->found_so_far->len);
    g_byte_array_set_size(follower->found_so_far, 0);
    add_found(follower, facts);
  }
  if (!facts->len)
    return has_all;
  read_facts(follower, facts);
  calibrate(follower);
  parspan_part_name_sites(follower->part);
  G_GNUC_UNUSED g_autoptr(ParspanSites) old = follower->sites;
  follower->sites = parspan_sites_new(follower->part);
  if (follower->builder)
    parspan_builder_update(follower->builder, follower->sites);
  else
    start_builder(follower);
  follower->has_news = true;
  return has_all;
}

ParspanFollower *parspan_follower_new(const char *path, uint64_t max_size, ParspanSampler *sampler,
                                      ParspanCalibrator *calibrator) {
  g_autoptr(ParspanPart) so_far = parspan_part_open(path, NULL);
  ParspanFeed *feed = so_far && !so_far->is_folded ? parspan_feed_open(path) : NULL;
  if (!feed)
    return NULL;
  ParspanFollower *follower = g_new(ParspanFollower, 1);
  *follower =
      (ParspanFollower){.max_size = max_size,
                        .sampler = sampler,
                        .diverted = g_array_new(FALSE, FALSE, sizeof(ParspanDivertedSample)),
                        .feed = feed,
                        .part = start_part(so_far),
                        .facts = g_byte_array_new(),
                        .streams = g_hash_table_new(NULL, NULL),
                        .found_so_far = g_byte_array_new(),
                        .met = g_hash_table_new(NULL, NULL),
                        .calibrator = calibrator,
                        .n_long = LONG_STRANDS};
  parspan_records_append_all_found(follower->found_so_far, so_far);
  if (sampler)
    parspan_sampler_divert(sampler, (uint32_t)so_far->pid, follower->diverted);
  return follower;
}

void parspan_follower_free(ParspanFollower *follower) {
  if (follower->sampler)
    parspan_sampler_end_diversion(follower->sampler, follower->diverted);
  if (follower->builder)
    parspan_graph_free(parspan_builder_finish(follower->builder));
  g_array_unref(follower->diverted);
  parspan_feed_free(follower->feed);
  g_clear_pointer(&follower->sites, parspan_sites_free);
  parspan_part_free(follower->part);
  g_byte_array_unref(follower->facts);
  g_hash_table_unref(follower->streams);
  g_byte_array_unref(follower->found_so_far);
  g_hash_table_unref(follower->met);
  g_free(follower);
}

static void take_samples(ParspanFollower *follower) {
  for (guint i = 0; i < follower->diverted->len; i++) {
    ParspanDivertedSample *own = &g_array_index(follower->diverted, ParspanDivertedSample, i);
    uint32_t stream =
        GPOINTER_TO_UINT(g_hash_table_lookup(follower->streams, GUINT_TO_POINTER(own->tid)));
    own->sample.time_ns = parspan_part_ticks_to_ns(follower->part, own->ticks);
    if (stream)
      parspan_builder_add_sample(follower->builder, stream, own->sample);
  }
  g_array_set_size(follower->diverted, 0);
}

static void fold(ParspanFollower *follower) {
  parspan_builder_fold(follower->builder, follower->n_long);
  follower->folded_strands = parspan_builder_graph(follower->builder)->strands.count;
  follower->folded_locks = parspan_builder_graph(follower->builder)->n_locks;
}

static void apply_events(ParspanFollower *follower) {
  const ParspanGraph *graph = parspan_builder_graph(follower->builder);
  for (bool has_more = true; has_more;) {
    has_more = parspan_builder_advance(follower->builder, EVENTS_BETWEEN_CHECKS);
    if (graph->strands.count / 2 >= follower->folded_strands + STRANDS_BETWEEN_FOLDS / 2 ||
        graph->n_locks - follower->folded_locks >= STRANDS_BETWEEN_FOLDS)
      fold(follower);
  }
}

/* Samples and facts are taken after the events are noted, and so cover them. */
static ParspanFollowerState take_news(ParspanFollower *follower) {
  follower->has_ended =
      follower->has_ended || !parspan_liveness_check(&follower->liveness, follower->part->path);
  parspan_feed_look(follower->feed, follower->has_ended || parspan_feed_stop_errno(follower->feed));
  if (follower->sampler)
    parspan_sampler_drain(follower->sampler);
  if (!take_facts(follower) || !follower->builder)
    return PARSPAN_FOLLOWER_BUSY;
  take_samples(follower);
  uint64_t bytes = 0;
  for (ParspanChunk *piece;
       bytes < STEP_BYTES && (piece = parspan_feed_take_events(follower->feed));) {
    bytes += piece->header.length;
    parspan_builder_add_chunk(follower->builder, piece);
  }
  follower->has_news |= bytes > 0;
  uint64_t next_ticks = parspan_feed_next_ticks(follower->feed);
  parspan_builder_set_horizon(follower->builder,
                              next_ticks ? parspan_part_ticks_to_ns(follower->part, next_ticks)
                                         : UINT64_MAX);
  apply_events(follower);
  if (next_ticks)
    return PARSPAN_FOLLOWER_BEHIND;
  parspan_builder_catch_up(follower->builder);
  while (parspan_builder_count_unapplied(follower->builder) > MOST_UNAPPLIED_BYTES &&
         parspan_builder_overrule(follower->builder))
    apply_events(follower);
  return bytes >= PARSPAN_BLOCK_SIZE ? PARSPAN_FOLLOWER_BUSY : PARSPAN_FOLLOWER_IDLE;
}

/* Returns whether it was small enough, or as small as it can be. */
static bool store(ParspanFollower *follower, const ParspanGraph *graph, ParspanTotals totals,
                  int stop_errno) {
  uint64_t size = 0;
  totals.damaged |= parspan_feed_is_damaged(follower->feed) || follower->part->damaged;
  follower->error =
      parspan_snapshot_write(&(ParspanFoldedPart){.part = follower->part,
                                                  .facts = follower->facts,
                                                  .clocks = parspan_feed_clocks(follower->feed),
                                                  .graph = graph,
                                                  .totals = totals,
                                                  .stop_errno = stop_errno},
                             &size);
  if (size <= follower->max_size / SNAPSHOTS_IN_MAX_SIZE || !follower->n_long)
    return true;
  follower->n_long /= 2;
  return false;
}

static void take_snapshot(ParspanFollower *follower) {
  uint64_t start_ns = parspan_clock_ns(CLOCK_MONOTONIC);
  if (!follower->has_news || start_ns < follower->next_snapshot_ns)
    return;
  do
    fold(follower);
  while (!store(follower, parspan_builder_graph(follower->builder),
                parspan_builder_totals(follower->builder),
                parspan_feed_stop_errno(follower->feed)));
  if (follower->error && !follower->next_snapshot_ns)
    return;
  uint64_t end_ns = parspan_clock_ns(CLOCK_MONOTONIC);
  follower->next_snapshot_ns =
      end_ns + MAX(SNAPSHOT_NS, REST_PER_SNAPSHOT_COST * (end_ns - start_ns));
  follower->has_news = false;
}

ParspanFollowerState parspan_follower_step(ParspanFollower *follower) {
  ParspanFollowerState state = take_news(follower);
  if (follower->has_ended)
    return state == PARSPAN_FOLLOWER_BEHIND ? state : PARSPAN_FOLLOWER_DONE;
  take_snapshot(follower);
  if (follower->next_snapshot_ns)
    parspan_feed_hand_back(follower->feed);
  return follower->error && !follower->next_snapshot_ns ? PARSPAN_FOLLOWER_DONE : state;
}

int parspan_follower_finish(ParspanFollower *follower) {
  ParspanPart *part = follower->part;
  if (!follower->next_snapshot_ns) /* nothing was written over */
    return follower->error;
  follower->liveness = (ParspanLiveness){0};
  while (take_news(follower) == PARSPAN_FOLLOWER_BEHIND)
    ;
  bool has_expired = parspan_part_find_notice(part, PARSPAN_NOTICE_EXPIRED) ||
                     (part->deadline_ns && !follower->has_ended &&
                      parspan_clock_ns(CLOCK_MONOTONIC_RAW) >= part->deadline_ns);
  part->duration_ns = has_expired ? part->planned_ns : 0;
  if (has_expired)
    parspan_records_append(follower->facts, PARSPAN_RECORD_NOTICE,
                           PARSPAN_FIELDS(PARSPAN_NUMBER(PARSPAN_NOTICE_EXPIRED)));
  part->is_dismissed = parspan_feed_is_dismissed(follower->feed);
  part->stop_errno = parspan_feed_stop_errno(follower->feed);
  if (!part->stop_errno && !has_expired && !follower->has_ended)
    part->stop_errno = PARSPAN_STOP_UNFOLLOWED;
  g_autoptr(ParspanGraph) graph = parspan_builder_finish(g_steal_pointer(&follower->builder));
  do
    parspan_graph_fold(graph, part->clock == PARSPAN_CLOCK_WALL, follower->n_long);
  while (!store(follower, graph, graph->totals, part->stop_errno));
  return follower->error;
}
