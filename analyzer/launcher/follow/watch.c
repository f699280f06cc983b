#include "launcher/follow/watch.h"

#include "format/arch.h"
#include "format/folder.h"
#include "format/writer.h"
#include "launcher/follow/feed.h"
#include "launcher/follow/follower.h"
#include "launcher/follow/liveness.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define QUIET_NS 40000000U
#define IDLE_NS 20000000U
#define BUSY_NS 1000000U
#define FIRST_REST_NS 4000000U
/* A part that grows by this many bytes a nanosecond is surveyed more often. */
#define QUICK_GROWTH 0.02
#define REST_PER_SURVEY_COST 50U
/* All the ranks of a job together list their shared folder about a thousand times a second. */
#define REST_PER_OTHER_PART_NS UINT64_C(1000000)

typedef struct {
  uint64_t time_ns;
  uint64_t size; /* that a part had handed out */
} Sighting;

struct ParspanWatch {
  const char *profile;
  ParspanBound bound;
  ParspanSampler *sampler;
  ParspanCalibrator *calibrator;
  GHashTable *followers; /* by path */
  GHashTable *settled;   /* paths that need no more looking at */
  GPtrArray *folded;     /* paths */
  uint32_t n_parts;      /* of this launch, at the last survey */
  uint32_t n_settled;    /* of those */
  guint n_others;        /* other ranks' parts */
  uint64_t next_survey_ns;
  uint64_t start_ns;
  Sighting latest, earlier;
  int error;
};

ParspanWatch *parspan_watch_new(const char *profile, ParspanBound bound, ParspanSampler *sampler,
                                ParspanCalibrator *calibrator) {
  ParspanWatch *watch = g_new(ParspanWatch, 1);
  *watch = (ParspanWatch){.profile = profile,
                          .bound = bound,
                          .sampler = sampler,
                          .calibrator = calibrator,
                          .followers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                             (GDestroyNotify)parspan_follower_free),
                          .settled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .folded = g_ptr_array_new(),
                          .start_ns = parspan_clock_ns(CLOCK_MONOTONIC)};
  return watch;
}

typedef union {
  ParspanPartHeader header;
  uint8_t bytes[PARSPAN_BLOCK_SIZE];
} FirstBlock;

static bool read_first_block(const char *path, FirstBlock *block) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return false;
  bool is_whole = read(fd, block, sizeof *block) == sizeof *block;
  close(fd);
  return is_whole;
}

/* Returns whether the part is this launch's, and is still to be watched. */
static bool examine(ParspanWatch *watch, const char *path, uint64_t samples_size) {
  FirstBlock block;
  if (!read_first_block(path, &block) || block.header.size <= (uint64_t)getpagesize())
    return false;
  bool is_ours = parspan_exchange_of(&block.header)->keeper ==
                 parspan_hash(watch->bound.keeper, strlen(watch->bound.keeper));
  uint64_t threshold = parspan_fold_threshold(watch->bound.max_size);
  bool is_small = block.header.size + samples_size < threshold;
  bool is_live = is_ours && ((is_small && parspan_part_has_process(path)) ||
                             parspan_file_is_locked(AT_FDCWD, path));
  if (is_live && is_small) {
    watch->latest.size = block.header.size;
    return true;
  }
  ParspanFollower *follower =
      is_live ? parspan_follower_new(path, watch->bound.max_size, watch->sampler, watch->calibrator)
              : NULL;
  if (is_live && !follower && block.header.size < threshold)
    return true;
  char *kept = g_strdup(path);
  g_hash_table_add(watch->settled, kept);
  watch->n_settled += is_ours;
  if (follower)
    g_hash_table_insert(watch->followers, kept, follower);
  else if (is_live)
    parspan_feed_refuse(path);
  return false;
}

/* The processes share one file of samples. */
static void survey(ParspanWatch *watch) {
  g_autoptr(GPtrArray) paths =
      parspan_profile_list_own(watch->profile, watch->bound.keeper, &watch->n_others);
  uint64_t samples_size =
      watch->sampler ? parspan_sampler_size(watch->sampler) / MAX(watch->n_parts, 1) : 0;
  uint32_t watched = 0;
  watch->earlier = watch->latest;
  watch->latest = (Sighting){.time_ns = parspan_clock_ns(CLOCK_MONOTONIC)};
  for (guint i = 0; paths && i < paths->len; i++)
    watched += !g_hash_table_contains(watch->settled, paths->pdata[i]) &&
               examine(watch, paths->pdata[i], samples_size);
  watch->n_parts = watched + watch->n_settled;
  if (watch->sampler)
    parspan_sampler_limit(watch->sampler, MAX(watch->n_parts, 1) * (watch->bound.max_size / 4 * 3));
}

/* In bytes a nanosecond. */
static double growth(const ParspanWatch *watch) {
  return ((double)watch->latest.size - (double)watch->earlier.size) /
         (double)(watch->latest.time_ns - watch->earlier.time_ns);
}

/* Each time that it wakes, the launcher may take a CPU from the program. */
static uint64_t longest_rest_ns(const ParspanWatch *watch, uint64_t now_ns) {
  bool is_quiet = growth(watch) < QUICK_GROWTH && !g_hash_table_size(watch->followers);
  return CLAMP((now_ns - watch->start_ns) / 2, FIRST_REST_NS, is_quiet ? QUIET_NS : IDLE_NS);
}

static void put_in_place(const char *path) {
  g_autofree char *snapshot = parspan_part_snapshot_path(path);
  if (!parspan_file_is_locked(AT_FDCWD, path))
    rename(snapshot, path);
}

static gboolean finish_follower(void *path, void *follower, void *data) {
  ParspanWatch *watch = data;
  int error = parspan_follower_finish(follower);
  watch->error = error ? error : watch->error;
  if (!error) {
    g_ptr_array_add(watch->folded, path);
    put_in_place(path);
  }
  return TRUE;
}

uint64_t parspan_watch_attend(ParspanWatch *watch) {
  static const uint64_t rests_ns[] = {[PARSPAN_FOLLOWER_IDLE] = IDLE_NS,
                                      [PARSPAN_FOLLOWER_BUSY] = BUSY_NS,
                                      [PARSPAN_FOLLOWER_BEHIND] = 0,
                                      [PARSPAN_FOLLOWER_DONE] = IDLE_NS};
  uint64_t now_ns = parspan_clock_ns(CLOCK_MONOTONIC);
  if (now_ns >= watch->next_survey_ns) {
    uint64_t cpu_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    survey(watch);
    cpu_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    watch->next_survey_ns = now_ns +
                            CLAMP(REST_PER_SURVEY_COST * cpu_ns, FIRST_REST_NS, PARSPAN_NS_PER_S) +
                            watch->n_others * REST_PER_OTHER_PART_NS;
  }
  uint64_t rest_ns = longest_rest_ns(watch, now_ns);
  GHashTableIter followers;
  g_hash_table_iter_init(&followers, watch->followers);
  for (void *path, *follower; g_hash_table_iter_next(&followers, &path, &follower);) {
    ParspanFollowerState state = parspan_follower_step(follower);
    rest_ns = MIN(rest_ns, rests_ns[state]);
    if (state == PARSPAN_FOLLOWER_DONE && finish_follower(path, follower, watch))
      g_hash_table_iter_remove(&followers);
  }
  return rest_ns;
}

void parspan_watch_stop(ParspanWatch *watch) {
  g_hash_table_foreach_remove(watch->followers, finish_follower, watch);
}

int parspan_watch_finish(ParspanWatch *watch) {
  parspan_watch_stop(watch);
  for (guint i = 0; i < watch->folded->len; i++)
    put_in_place(watch->folded->pdata[i]);
  int error = watch->error;
  g_hash_table_unref(watch->followers);
  g_ptr_array_unref(watch->folded);
  g_hash_table_unref(watch->settled);
  g_free(watch);
  return error;
}
