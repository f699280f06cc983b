/* What mpirun, mpiexec and srun tell the processes that they start. */
#pragma once

#include <stdint.h>

typedef struct {
  uint32_t rank;
  uint32_t size; /* 0: this process is no rank of a job */
} ParspanRank;

ParspanRank parspan_rank_from_environment(void);
/* 0 where the launcher does not say. */
uint64_t parspan_ranks_on_this_host(void);
/* A hash that all ranks of the job agree on. Jobs of one size share it if they have no IDs. */
uint64_t parspan_job_hash(ParspanRank rank);
