/* Finds the stretches of a track that were slow, and joins those of different threads. */
#include "verbs/variance/variance.h"

#include "format/arch.h"
#include "render/render.h"

#include <math.h>

#define LEAST_STEPS 2U
#define LEAST_NS 100000000U
#define LONGEST_BREAK 1U
#define LASTING_STEPS 4U

static void clear_episode(void *data) {
  ParspanEpisode *episode = data;
  g_array_unref(episode->threads);
  g_array_unref(episode->processes);
}

GArray *parspan_episodes_new(void) {
  GArray *episodes = g_array_new(FALSE, FALSE, sizeof(ParspanEpisode));
  g_array_set_clear_func(episodes, clear_episode);
  return episodes;
}

ParspanEpisode parspan_episode_new(uint64_t start_ns, uint64_t end_ns, double slowdown,
                                   ParspanSlowCause cause, uint32_t process) {
  return (ParspanEpisode){
      .start_ns = start_ns,
      .end_ns = end_ns,
      .slowdown = slowdown,
      .cause = cause,
      .threads = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
      .processes = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(uint32_t)), process)};
}

static double slowdown_of(ParspanBeat beat, bool is_sure) {
  if (is_sure)
    return parspan_beat_slowdown(beat);
  return beat.cause == PARSPAN_SLOW_UNCONFIRMED ? beat.on_cpu : 0;
}

/* Each step is equally long, so the whole is slowed by the harmonic mean. */
static ParspanEpisode describe(const ParspanTrack *track, guint first, guint end, bool is_sure,
                               uint32_t process) {
  double weights[PARSPAN_N_SLOW_CAUSES] = {0};
  double steps = 0;
  double progress = 0;
  for (guint i = first; i < end; i++) {
    ParspanBeat beat = g_array_index(track->beats, ParspanBeat, i);
    if (slowdown_of(beat, is_sure) == 0)
      continue;
    steps++;
    progress += 1 / slowdown_of(beat, is_sure);
    weights[PARSPAN_SLOW_OFF_CPU] += log((double)MAX(beat.off_cpu, 1));
    weights[beat.cause] += log((double)MAX(beat.on_cpu, 1));
  }
  ParspanSlowCause cause = PARSPAN_SLOW_OFF_CPU;
  for (int other = 0; other < PARSPAN_SLOW_UNCONFIRMED; other++)
    cause = weights[other] > weights[cause] ? (ParspanSlowCause)other : cause;
  return parspan_episode_new(track->origin_ns + first * track->step_ns,
                             track->origin_ns + end * track->step_ns, steps / progress,
                             is_sure ? cause : PARSPAN_SLOW_UNCONFIRMED, process);
}

static ParspanSlowCause chief_cause(ParspanBeat beat, bool is_sure) {
  if (!is_sure)
    return PARSPAN_SLOW_UNCONFIRMED;
  return beat.cause != PARSPAN_SLOW_UNCONFIRMED && beat.on_cpu > beat.off_cpu
             ? beat.cause
             : PARSPAN_SLOW_OFF_CPU;
}

typedef struct {
  guint end;
  guint slow; /* steps */
} Stretch;

/* The slow steps from `first`, until a break or until another cause lastingly takes over. */
static Stretch stretch_from(const ParspanTrack *track, guint first, bool is_sure) {
  Stretch stretch = {.end = first};
  Stretch before_streak = stretch;
  ParspanSlowCause lasting = PARSPAN_N_SLOW_CAUSES;
  ParspanSlowCause latest = PARSPAN_N_SLOW_CAUSES;
  for (guint i = first;
       i < track->beats->len && i <= stretch.end + (stretch.slow ? LONGEST_BREAK : 0); i++) {
    ParspanBeat beat = g_array_index(track->beats, ParspanBeat, i);
    if (slowdown_of(beat, is_sure) < PARSPAN_NOTABLE_SLOWDOWN)
      continue;
    if (chief_cause(beat, is_sure) != latest)
      before_streak = stretch;
    latest = chief_cause(beat, is_sure);
    stretch = (Stretch){i + 1, stretch.slow + 1};
    if (stretch.slow - before_streak.slow < LASTING_STEPS)
      continue;
    if (lasting != PARSPAN_N_SLOW_CAUSES && lasting != latest)
      return before_streak;
    lasting = latest;
  }
  return stretch;
}

static void find(GArray *episodes, const ParspanTrack *track, bool is_sure, uint32_t process,
                 uint32_t thread) {
  for (guint first = 0; first < track->beats->len;) {
    Stretch stretch = stretch_from(track, first, is_sure);
    if (stretch.slow >= (track->step_ns >= PARSPAN_NS_PER_S ? 1 : LEAST_STEPS) &&
        stretch.slow * track->step_ns >= LEAST_NS) {
      ParspanEpisode episode = describe(track, first, stretch.end, is_sure, process);
      g_array_append_val(episode.threads, thread);
      g_array_append_val(episodes, episode);
    }
    first = MAX(stretch.end, first + 1);
  }
}

void parspan_episodes_find(GArray *episodes, const ParspanTrack *track, uint32_t process,
                           uint32_t thread) {
  find(episodes, track, true, process, thread);
  find(episodes, track, false, process, thread);
}

static int by_cause_and_start(const void *a, const void *b) {
  const ParspanEpisode *first = a;
  const ParspanEpisode *second = b;
  return first->cause != second->cause ? (int)first->cause - (int)second->cause
                                       : parspan_descending(second->start_ns, first->start_ns);
}

static void make_set(GArray *numbers) {
  guint kept = 0;
  g_array_sort(numbers, parspan_ascending_u32);
  for (guint i = 0; i < numbers->len; i++)
    if (!kept || g_array_index(numbers, uint32_t, i) != g_array_index(numbers, uint32_t, kept - 1))
      g_array_index(numbers, uint32_t, kept++) = g_array_index(numbers, uint32_t, i);
  g_array_set_size(numbers, kept);
}

/* A process that was slow all along must not swallow the others' short episodes. */
static bool belong_together(const ParspanEpisode *first, const ParspanEpisode *next) {
  if (first->cause != next->cause || next->start_ns >= first->end_ns)
    return false;
  bool is_one_process = first->processes->len == 1 &&
                        parspan_ascending_u32(first->processes->data, next->processes->data) == 0;
  return is_one_process || 2 * (MIN(first->end_ns, next->end_ns) - next->start_ns) >=
                               MAX(first->end_ns, next->end_ns) - first->start_ns;
}

static void absorb(ParspanEpisode *first, ParspanEpisode *next) {
  double own = (double)(first->end_ns - first->start_ns) * first->threads->len;
  double other = (double)(next->end_ns - next->start_ns) * next->threads->len;
  first->slowdown = (first->slowdown * own + next->slowdown * other) / MAX(own + other, 1);
  first->end_ns = MAX(first->end_ns, next->end_ns);
  g_array_append_vals(first->threads, next->threads->data, next->threads->len);
  if (parspan_ascending_u32(first->processes->data, next->processes->data) != 0)
    g_array_append_vals(first->processes, next->processes->data, next->processes->len);
  clear_episode(next);
}

void parspan_episodes_merge(GArray *episodes) {
  g_array_sort(episodes, by_cause_and_start);
  ParspanEpisode *all = (ParspanEpisode *)episodes->data;
  guint kept = 0;
  for (guint i = 0; i < episodes->len; i++) {
    if (kept && belong_together(&all[kept - 1], &all[i]))
      absorb(&all[kept - 1], &all[i]);
    else
      all[kept++] = all[i];
  }
  episodes->len = kept;
  for (guint i = 0; i < kept; i++) {
    make_set(all[i].threads);
    make_set(all[i].processes);
  }
}
