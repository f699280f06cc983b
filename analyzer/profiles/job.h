/* The ranks of a job, side by side. */
#pragma once

#include "profiles/report.h"
#include "render/render.h"

/* A rank that waits in MPI for this share of its time mostly waits. */
#define PARSPAN_MOSTLY_WAITING 0.5

typedef enum {
  PARSPAN_RANK_HEAVY,      /* it has far more work than the median rank */
  PARSPAN_RANK_LIGHT,      /* far less */
  PARSPAN_RANK_WAITING,    /* in MPI, for most of its time */
  PARSPAN_RANK_DIED,       /* it never reached exit() */
  PARSPAN_RANK_FAILED,     /* it exited with a status other than 0 */
  PARSPAN_RANK_INCOMPLETE, /* for another reason than dying */
  PARSPAN_RANK_UNSEEN,     /* none of its calls to MPI was intercepted */
  PARSPAN_N_RANK_TRAITS
} ParspanRankTrait;

typedef struct ParspanJobOrder ParspanJobOrder;

struct ParspanJobReport {
  uint32_t size;
  /* ParspanProcessRow, by rank. Each is the rank's busiest process, with the sums of them all. The
   * report's `processes` own their strings. */
  GArray *ranks;
  GArray *missing; /* ParspanRankRange, in order */
  uint32_t n_missing;
  uint32_t n_hosts;
  uint64_t work_ns;
  uint64_t median_work_ns;
  GArray *with[PARSPAN_N_RANK_TRAITS]; /* uint32_t: ranks, in order */
  ParspanJobOrder *order;
};

typedef struct {
  uint32_t first;
  uint32_t last;
} ParspanRankRange;

/* `processes` is sorted by work. `present` has the number of each rank that left a part, with or
 * without a row. NULL if no process is one of several ranks. Otherwise it takes `*order`, which has
 * them all. */
ParspanJobReport *parspan_job_report_new(const GArray *processes, GArray *present,
                                         ParspanJobOrder **order);
void parspan_job_report_free(ParspanJobReport *job);
/* NULL if it has no row. */
const ParspanProcessRow *parspan_job_find_rank(const ParspanJobReport *job, uint32_t rank);
bool parspan_rank_has(const ParspanJobReport *job, const ParspanProcessRow *row,
                      ParspanRankTrait trait);

/* job-words.c: "rank 3", or "ranks 1, 4-7 and 90 more", of uint32_t in order. */
char *parspan_numbers_describe(const char *noun, const GArray *numbers);
/* Adds the job's warnings, and clears `complete` if a rank is not. */
void parspan_report_warn_of_job(ParspanReport *report);
/* The sentences that the verdict begins with. */
void parspan_job_add_verdict(const ParspanReport *report, GString *verdict);
