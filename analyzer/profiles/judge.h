/* The tests behind a report's verdict and warnings, so that the two agree. */
#pragma once

#include "profiles/report.h"
#include "render/render.h"

/* The machine that the verdict speaks of. */
#define PARSPAN_MANY_CORES 64
/* With this many times more parallelism than cores, the span costs at most a tenth. */
#define PARSPAN_AMPLE 10

/* A rank that waits in MPI for this share of its time mostly waits. */
#define PARSPAN_MOSTLY 0.5

/* code.c: the regions, functions and lines. */
void parspan_report_add_code(ParspanReport *report);

typedef struct {
  const char *kind;
  char *clause; /* about the program, as "it" */
  const char *remedy;
} ParspanDoubt;

/* doubts.c */
GArray *parspan_report_list_doubts(const ParspanReport *report);
/* verdict.c */
void parspan_report_add_verdict(ParspanReport *report);
/* warn-*.c */
void parspan_report_warn_of_code(ParspanReport *report);
void parspan_report_warn_of_recording(ParspanReport *report);
void parspan_report_warn_of_model(ParspanReport *report);
void parspan_report_warn_of_run(ParspanReport *report);
void parspan_report_warn(ParspanReport *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* judge.c. Each that gives a row gives the worst such row if it matters, or else NULL. */
const ParspanRow *parspan_judge_capped(const ParspanReport *report);
/* The span that is as it is only because of how this run divided the work. */
uint64_t parspan_judge_capped_ns(const ParspanReport *report);
const ParspanRow *parspan_judge_skewed(const ParspanReport *report);
const ParspanRow *parspan_judge_unmodelled(const ParspanReport *report);
/* The condition variable or the like that was waited on longest. */
const ParspanRow *parspan_judge_opaque_wait(const ParspanReport *report);
const ParspanRow *parspan_judge_fixed_team(const ParspanReport *report);
/* A loop whose pieces are as many as the threads, by chance or by design. */
const ParspanRow *parspan_judge_piece_per_thread(const ParspanReport *report);
/* Where the critical path blocks most, if it blocks enough to matter. */
const ParspanRow *parspan_judge_most_blocked(const ParspanReport *report);
/* The share of the elapsed time that went to MPI, if that matters; or else 0. */
double parspan_judge_mpi_share(const ParspanReport *report);
bool parspan_judge_saw_runtime(const ParspanReport *report);
bool parspan_judge_limited_team(const ParspanReport *report);
bool parspan_judge_kernel_heavy(const ParspanReport *report);
bool parspan_judge_unfollowed(const ParspanReport *report);
bool parspan_judge_blocks(const ParspanReport *report);
/* Whether that may only be waiting for the kernel's locks, whose holders had no CPU. */
bool parspan_judge_crowded_blocking(const ParspanReport *report);
/* A region with most of the work in code that all its threads run, and may merely repeat. */
const ParspanRow *parspan_judge_per_thread_code(const ParspanReport *report);
/* The time for which threads take turns at locks. */
uint64_t parspan_judge_held_ns(const ParspanReport *report);
/* Turns at a lock outlast the span, and more by their own time than by the serial code around. */
bool parspan_judge_lock_bound(const ParspanReport *report);
/* The mean work of a task or chunk, or between barriers, if that is too little; or else 0. */
uint64_t parspan_judge_fine_tasks_ns(const ParspanReport *report);
uint64_t parspan_judge_fine_regions_ns(const ParspanReport *report);
/* The ceiling if all calls that take locks which only samples show took one, or 0 if they are few.
 * `most` gets the row with most of them, and may be NULL. */
double parspan_judge_ceiling_if_shared(const ParspanReport *report, const ParspanRow **most);
/* What the slowest thread's share of a static loop took beyond another's. At worst that is one
 * iteration, which no schedule divides. */
double parspan_row_excess_ns(const ParspanRow *row);
double parspan_row_skew(const ParspanRow *row);
/* The speed-up that the run should have reached, if it fell far short of it; or else 0. */
double parspan_judge_missed_speedup(const ParspanReport *report);
bool parspan_row_matters(const ParspanReport *report, const ParspanRow *row);
