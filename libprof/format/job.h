/* What mpirun, srun and their like tell the processes that they start. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint32_t rank;
  uint32_t size; /* 0 if there is no job, or if its launcher does not say */
} ParspanRank;

typedef struct {
  ParspanRank rank;
  bool has_rank;
  uint32_t on_host; /* the ranks on this host; 0 where the launcher does not say */
  uint32_t hosts;   /* likewise */
  uint64_t hash;    /* all ranks agree on it. Jobs of one size share it if they have no IDs. */
} ParspanJobPlace;

ParspanJobPlace parspan_job_find_place(void);
/* Whether some variable looks like a rank, as one from a launcher that we do not know would. */
bool parspan_job_is_hinted(void);
/* A hash of the batch system's ID for the allocation, whichever system that is. */
uint64_t parspan_job_hash_allocation(void);
