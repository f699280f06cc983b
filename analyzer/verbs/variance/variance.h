/* The `variance` analysis: when, where and why a run was slower than its own best. */
#pragma once

#include "profiles/report.h"
#include "render/document.h"

#define PARSPAN_MAP_COLUMNS 80U
#define PARSPAN_NOTABLE_SLOWDOWN 1.25

typedef enum {
  PARSPAN_SLOW_OFF_CPU,
  PARSPAN_SLOW_ON_CPU,
  PARSPAN_SLOW_PAGE_FAULTS,
  PARSPAN_SLOW_ONE_HOST,
  PARSPAN_SLOW_UNCONFIRMED, /* the work may have grown: this is no episode */
  PARSPAN_N_SLOW_CAUSES
} ParspanSlowCause;

/* One thread, or one process, over one step of time. */
typedef struct {
  float off_cpu; /* the slowdown from waiting for a CPU; 0 if it did not work then */
  float on_cpu;  /* and that of its sensors; 0 if it ran none */
  uint8_t cause; /* of the latter */
} ParspanBeat;

typedef struct {
  char *name;
  uint64_t origin_ns; /* when its process began; once finished, since the first did */
  uint64_t step_ns;
  GArray *beats;
} ParspanTrack;

typedef struct {
  uint64_t start_ns;
  uint64_t end_ns;
  double slowdown;
  ParspanSlowCause cause;
  GArray *threads;   /* uint32_t, from 0 for the first that worked */
  GArray *processes; /* uint32_t: indices */
} ParspanEpisode;

typedef struct {
  char *name;
  ParspanJob job;
  uint64_t pid;
  uint64_t run_ns;
  uint32_t threads;
  double speed_test_ticks; /* its usual time for the recorder's fixed arithmetic, or 0 */
  GHashTable *sensors;     /* ParspanSensor, by their identity */
} ParspanRunner;

typedef struct {
  const ParspanReport *report; /* of the process with the most work */
  GArray *runners;             /* ParspanRunner */
  GArray *thread_tracks;       /* ParspanTrack, of the first process */
  GArray *process_tracks;
  const GArray *tracks; /* whichever of those the map shows */
  GArray *episodes;     /* by time lost */
  GArray *unconfirmed;
  uint64_t start_ns; /* of the map */
  uint64_t end_ns;
  uint64_t sensors;
  double work_ns;
  double sensed_ns;
  double counted_ns;
  bool is_crowded; /* a process, or the ranks of a host, have more threads than CPUs */
  char *verdict;
  GPtrArray *warnings;
} ParspanVariance;

ParspanVariance *parspan_variance_new(void);
void parspan_variance_free(ParspanVariance *variance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanVariance, parspan_variance_free)

/* Adds a process. The report's request must have `watches` set. */
void parspan_variance_add(ParspanVariance *variance, const ParspanReport *report);
void parspan_variance_finish(ParspanVariance *variance, const ParspanReport *report);
bool parspan_variance_has_sensors(const ParspanVariance *variance);
/* "threads 0-3", "rank 2 on node7". */
char *parspan_episode_who(const ParspanVariance *variance, const ParspanEpisode *episode);

/* What is sure of a beat's slowdown; 0 if nothing was measured. */
static inline double parspan_beat_slowdown(ParspanBeat beat) {
  return beat.off_cpu *
         (beat.on_cpu > 0 && beat.cause != PARSPAN_SLOW_UNCONFIRMED ? beat.on_cpu : 1.0);
}

/* tracks.c: a lane's beats, and the usual time of its speed test. With `is_crowded`, the wait for a
 * CPU that it usually has counts as normal. */
ParspanTrack parspan_track_new(const ParspanTimeBins *time_bins, uint32_t lane, uint64_t run_ns,
                               bool is_crowded, double *speed_test_ticks);
void parspan_track_clear(ParspanTrack *track);
/* Makes each of the track's beats the worse of its own and the other's, which has the same steps.
 */
void parspan_track_take_worse(ParspanTrack *track, const ParspanTrack *other);
/* The mean of its beats in one column of the map. */
ParspanBeat parspan_track_column(const ParspanVariance *variance, const ParspanTrack *track,
                                 uint32_t column);

/* episodes.c */
GArray *parspan_episodes_new(void);
ParspanEpisode parspan_episode_new(uint64_t start_ns, uint64_t end_ns, double slowdown,
                                   ParspanSlowCause cause, uint32_t process);
void parspan_episodes_find(GArray *episodes, const ParspanTrack *track, uint32_t process,
                           uint32_t thread);
/* Makes one of those that have one cause and about the same time. */
void parspan_episodes_merge(GArray *episodes);

/* hosts.c: adds the processes that are slow throughout, and blames a host where that fits. */
void parspan_variance_compare_processes(ParspanVariance *variance);

/* document.c */
extern const char *const parspan_slow_cause_names[PARSPAN_N_SLOW_CAUSES];
extern const char *const parspan_slow_cause_phrases[PARSPAN_N_SLOW_CAUSES];
/* Without `all_rows`, the map in text has a row for several tracks if there are many. */
ParspanDocument *parspan_variance_document(const ParspanVariance *variance, bool all_rows);
