/* One process's part of a profile: its facts, and its chunks of events, checked but not decoded. */
#pragma once

#include "format/records.h"

#include <glib.h>
#include <stdbool.h>

typedef struct {
  ParspanChunkHeader header; /* a copy, since a live part's own keeps changing */
  const uint8_t *records;
  uint64_t offset;
  bool continues; /* these records follow those of the last one, in the same chunk */
} ParspanChunk;

typedef struct {
  char *path;
  GBytes *build_id;
  uint64_t modified_s;
} ParspanRecordedModule;

typedef struct {
  uint32_t module; /* 0: unknown */
  uint64_t offset;
} ParspanAddress;

/* NULL and 0 stand for what is not known. */
typedef struct {
  char *file;
  uint32_t line;
  char *function;
  bool is_internal;    /* only a library's own code leads to it */
  bool is_approximate; /* the line is near the pragma's, and may be another site's too */
} ParspanSourceName;

/* A variable that holds one of oneTBB's mutexes, from its line to the end of its block. */
typedef struct {
  uint32_t level; /* how many times the function that has it was inlined, at the code in question */
  uint32_t line;  /* 0: there is none */
} ParspanGuard;

/* That function, among ParspanSourceName with the innermost first; or NULL. */
static inline const ParspanSourceName *parspan_guard_frame(ParspanGuard guard,
                                                           const GArray *frames) {
  return guard.line && frames && guard.level < frames->len
             ? &g_array_index(frames, ParspanSourceName, frames->len - 1 - guard.level)
             : NULL;
}

typedef struct {
  ParspanSiteKind kind;
  ParspanAddress call;
  ParspanAddress body;
  char *location;
  GArray *callers; /* ParspanAddress: the call and those above it, if it may be from a header */
  bool named;
  ParspanSourceName name;
} ParspanRecordedSite;

/* A site that has no events, and that samples found in the machine code. */
typedef struct {
  uint32_t number;
  ParspanFoundKind kind;
  uint32_t flags;
  uint64_t offset;
  ParspanRecordedModule module;
  uint32_t after; /* how many recorded sites came before it */
  bool named;
  ParspanSourceName name;
} ParspanFoundSite;

typedef struct {
  ParspanNotice code;
  uint64_t number;
  char *text;
} ParspanRecordedNotice;

/* One that --events counted. Runs of one profile may count different ones: match them by name. */
typedef struct {
  const char *name;
  ParspanEventRole role;
} ParspanRecordedEvent;

/* The CPU time that a thread used between its last clock record and the end of the process. */
typedef struct {
  uint32_t stream;
  uint64_t asked_ticks;
  uint64_t cpu_ns;
} ParspanTail;

typedef struct {
  uint32_t hardware_threads;
  uint32_t threads_per_core;
  uint32_t allowed_cpus; /* when recording began */
  uint32_t used_cpus;    /* in the union of the threads' own masks; 0 if none was recorded */
  uint32_t quota_millicpus;
  uint64_t throttled_ns;
} ParspanGrant;

/* Where and when the process ran. */
typedef struct {
  uint32_t rank;
  uint32_t size;          /* 0: it is no rank of a job */
  char *host;             /* or NULL */
  uint64_t birth_real_ns; /* on its host's calendar clock; 0: not known */
  uint64_t on_host;       /* the ranks there; likewise */
} ParspanJob;

/* What recording adds to an event, as `parspan record` measured it. */
typedef struct {
  uint32_t ps;    /* 0: not measured */
  uint32_t share; /* of the time, in thousandths, where a program does nothing else */
} ParspanEventCost;

typedef struct {
  bool are_known;
  ParspanEventCost of[256]; /* by tag; the first is for any event without its own */
} ParspanOwnCosts;

typedef struct ParspanSamples ParspanSamples;

typedef struct {
  char *path;
  GBytes *bytes;
  bool is_mapped;     /* they are its file's */
  bool is_folded;     /* it has a graph in place of events */
  GArray *hit_stacks; /* uint32_t: the numbers, in the samples file, that such a graph has */
  GArray *chunks;     /* ParspanChunk of events: each stream's, up to its first gap */
  GArray *fact_chunks;
  GArray *unsealed;          /* ParspanChunk of any stream */
  GArray *modules;           /* ParspanRecordedModule, by index */
  GArray *sites;             /* ParspanRecordedSite, by number */
  GArray *found;             /* ParspanFoundSite, in the order in which they came */
  GHashTable *found_indices; /* 1 + their indices, by number */
  GArray *regions;           /* char *: their names, by number; NULL where one is missing */
  GArray *notices;           /* ParspanRecordedNotice */
  GArray *tails;             /* ParspanTail: those of the EXIT */
  GArray *next_tails;        /* those that no EXIT has followed yet */
  GArray *events;            /* ParspanRecordedEvent */
  GHashTable *cpu_masks;     /* GBytes, by stream */
  GArray *cpu_users;         /* uint32_t: how many of those have each CPU */
  GPtrArray *stale_modules;  /* paths that had changed when their names were looked up */
  ParspanSamples *samples;   /* NULL if the process was not sampled */
  char *samples_name;        /* of their file, unchecked */
  GHashTable *thread_ids;    /* by stream */

  uint64_t pid; /* 0 until the process record is read */
  GStrv command;
  ParspanClock clock;
  bool preloaded;
  ParspanGrant grant;
  ParspanJob job;
  uint64_t birth_ticks;
  double ns_per_tick;
  double ns_per_cycle; /* the mean over all threads; 0 without cycles */

  bool is_live;         /* its process was still writing when it was read */
  uint64_t duration_ns; /* if --duration has run out: when, since the process began */
  uint64_t planned_ns;  /* the same, run out or not */
  uint64_t deadline_ns; /* of --duration, run out or not, on the anchors' clock; 0: none */

  bool exited;
  bool is_dismissed; /* as its first block says */
  uint64_t exit_ticks;
  uint64_t unfollowed_ns;
  uint64_t kernel_ns; /* of `cpu_ns`, the whole process's */
  uint64_t cpu_ns;
  uint64_t page_faults;
  uint64_t resident_bytes; /* at its most; 0 if that is not known */

  uint64_t launch_elapsed_ns;
  int launch_status;
  uint32_t launch_threads;
  uint64_t launch_blank_bytes; /* `blank_bytes` when the program ended */
  ParspanOwnCosts costs;
  bool launched;

  bool damaged;
  int stop_errno;
  uint64_t blank_bytes; /* after the first chunk, and in no chunk */
  uint64_t unknown_records;
} ParspanPart;

/* One that knows nothing yet. */
ParspanPart *parspan_part_new(const char *path, GBytes *bytes);
ParspanPart *parspan_part_open(const char *path, GError **error);
/* For a caller that will not decode the events, whose checksums it leaves untested. */
ParspanPart *parspan_part_skim(const char *path, GError **error);
/* `bytes` must be aligned to 8. `path` is only for messages, and no samples are read. */
ParspanPart *parspan_part_read(const char *path, GBytes *bytes, GError **error);
void parspan_part_free(ParspanPart *part);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanPart, parspan_part_free)

char *parspan_part_snapshot_path(const char *path);
/* Whether folding has begun since a live part was opened, so that its chunks may have changed. */
bool parspan_part_is_overwritten(const ParspanPart *part);

/* "rank 3", or "process 1234". */
char *parspan_part_describe(const ParspanPart *part);
/* The first notice with this code, or NULL. */
const ParspanRecordedNotice *parspan_part_find_notice(const ParspanPart *part, ParspanNotice code);
/* Whether it exited, or was a worker that its own program ended in a run that went well. Samples
 * then stand for its last stretch. Parallel work may still have been cut off. */
bool parspan_part_has_ended(const ParspanPart *part);
/* Whether an OpenMP runtime ran in the process, observed or not. A rank may do with MPI alone. */
bool parspan_part_uses_runtime(const ParspanPart *part);
/* It does, or it starts threads of its own. */
bool parspan_part_is_parallel(const ParspanPart *part);

#define PARSPAN_LONGEST_NS 3.2e18

/* The time since the process began. A damaged one is cut to a century, so sums stay defined. */
static inline uint64_t parspan_part_ticks_to_ns(const ParspanPart *part, uint64_t ticks) {
  double ns = (double)(int64_t)(ticks - part->birth_ticks) * part->ns_per_tick;
  return (uint64_t)(int64_t)CLAMP(ns, 0, PARSPAN_LONGEST_NS);
}

/* The paths of a profile's parts, sorted. It may have none. */
GPtrArray *parspan_profile_list(const char *folder, GError **error);
/* Those that the launcher with this keeper owns. `others` gets the number of the rest, or is NULL.
 */
GPtrArray *parspan_profile_list_own(const char *folder, const char *keeper, guint *others);
/* The folders of a profile's runs: its own, then each run-K that holds a profile, in order. */
GStrv parspan_profile_list_runs(const char *folder);

/* facts.c */
void parspan_part_read_facts(ParspanPart *part, const ParspanChunk *chunk);

void parspan_recorded_module_clear(ParspanRecordedModule *module);
void parspan_source_name_clear(ParspanSourceName *name);
/* An empty array of ParspanSourceName, which owns them. */
GArray *parspan_source_names_new(void);
