/* Writes a real part in memory from each thread's events. A tick is a nanosecond. */
#pragma once

#include "findings/diagnosis.h"
#include "format/encoding.h"

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)
#define SCRIPT_BIRTH_TICKS (UINT64_C(1) << 40)

/* Every script has one site of each kind, whose number and line are that kind. */
#define SITE(kind) PARSPAN_SITE_##kind

typedef struct Script Script;

typedef struct {
  Script *script;
  uint32_t stream;
  uint64_t now_ns; /* since the process began */
  uint64_t last_id;
  uint64_t cycles_plus_one; /* for the next event only */
  ParspanActivity activity; /* of its samples from now on */

  GPtrArray *chunks; /* GByteArray, header first */
  uint64_t written_ns;
  uint64_t address;
  uint64_t pause_ns;
  bool has_clock; /* a clock record, which must share a chunk with its event */
} Thread;

/* The settings may change until the first event, and those of the process until the end. */
struct Script {
  ParspanClock clock;
  size_t chunk_bytes; /* a chunk ends once it has this many */
  bool sealed;
  bool exits;
  bool is_varied; /* a program played into it has more sites, and regions, locks and sleep */
  ParspanGrant grant;
  uint64_t unfollowed_ns;

  ParspanSamples *samples; /* until the part takes them */
  Thread *main;            /* has begun its root task */
  GPtrArray *threads;      /* Thread, by stream: the facts come first */
};

/* Under the cycles clock, a cycle is half a nanosecond. */
Script *script_new(ParspanClock clock);
void script_free(Script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)

Thread *script_add_thread(Script *script, uint64_t start_ns);
void script_add_site(Script *script, uint32_t number, ParspanSiteKind kind, const char *file,
                     uint32_t line);

/* Writes an event `after_ns` later than the thread's last, and gives the thread's latest ID. */
uint64_t thread_emit(Thread *thread, uint64_t after_ns, uint8_t tag, const uint64_t operands[2]);
#define EMIT(thread, after_ns, tag, ...)                                                           \
  thread_emit(thread, after_ns, PARSPAN_EVENT_##tag, (uint64_t[3]){0, __VA_ARGS__} + 1)

void thread_record(Thread *thread, uint8_t tag, const ParspanField *fields, size_t count);
/* The clock record for the next event. */
void thread_clock(Thread *thread, uint64_t cpu_ns, uint64_t blocked_ns, uint64_t pause_ns);
#define FACT(script, tag, ...)                                                                     \
  thread_record((script)->threads->pdata[0], tag, PARSPAN_FIELDS(__VA_ARGS__))

/* Forks a region from the main thread, and fills `team` with it and new workers. */
void script_fork(Script *script, uint64_t after_ns, Thread **team, uint32_t size);
/* Takes a team through its last barrier, at once, and joins it. */
void script_join(Thread **team, uint32_t size);

/* sampled.c. A stack is like "outer > caller + inlined@file.c:12 > libc_function@". It is sampled
 * in the middle of each millisecond. */
void thread_run(Thread *thread, uint64_t ns, const char *stack);
/* Spawns a task and runs it at once. `stack` may be NULL. */
void thread_run_task(Thread *thread, uint64_t ns, const char *stack);
void script_add_region(Script *script, uint32_t number, const char *name);
/* Pairs of words: "/K" parallelizes the target after it, "*K" speeds it up, "+K" coarsens it,
 * "!" unshares it, and "~" schedules it. */
GArray *changes_parse(const ParspanReport *report, const char *text);

/* ranks.c: a rank that runs tasks in a team of two, and then waits in MPI. */
typedef struct {
  uint32_t rank;
  uint32_t size;
  uint32_t tasks;
  uint64_t task_ns;
  uint64_t wait_ns; /* 0: its calls are not intercepted */
  bool dies;
} RankScript;

Script *script_new_rank(RankScript rank);
/* Makes the profile if need be. */
void rank_write(const char *folder, RankScript rank);
/* A rank whose messages are recorded, and that has done nothing yet. */
Script *script_new_member(uint32_t rank, uint32_t size);
/* Ends the rank's process, and frees its script. */
void script_write_rank(Script *script, const char *folder, uint32_t rank);
/* Calls of MPI that wait for `wait_ns`. A receive follows `posted` earlier ones. */
void thread_send(Thread *thread, uint32_t to, uint32_t tag);
void thread_receive(Thread *thread, uint64_t wait_ns, uint32_t from, uint32_t tag, uint32_t posted);
void thread_meet(Thread *thread, uint64_t wait_ns, uint64_t key, uint32_t size);

/* Each of these ends the process with the main thread's last event, so only one may be called. */
GBytes *script_bytes(Script *script);
ParspanPart *script_part(Script *script);
ParspanReport *script_report(Script *script);

/* The row of one of the sites that every script has. */
const ParspanRow *report_row(const ParspanReport *report, ParspanSiteKind site);
/* Gives the report its forecast on 64 cores and its advice, as `parspan report` does. */
ParspanDiagnosis *report_diagnose(ParspanReport *report);
bool report_warns(const ParspanReport *report, const char *words);

#define assert_figures(report, work, span)                                                         \
  G_STMT_START {                                                                                   \
    g_assert_cmpuint((report)->work_ns, ==, work);                                                 \
    g_assert_cmpuint((report)->span_ns, ==, span);                                                 \
  }                                                                                                \
  G_STMT_END

#define assert_contains(text, words) g_assert_cmpstr(strstr(text, words) ? words : text, ==, words)

/* Takes ownership of `part`, which has the request's region. */
ParspanReport *script_report_part(ParspanPart *part, const ParspanRequest *request, GError **error);
