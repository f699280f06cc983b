#include "format/job.h"

#include "format/writer.h"

#include <stdlib.h>
#include <string.h>

/* Slurm numbers its batch, external and interactive steps from here. */
#define FIRST_SPECIAL_STEP 0xfffffff0U

/* UINT64_MAX if it is not a number. */
static uint64_t number_in(const char *variable) {
  const char *text = getenv(variable);
  return text && *text && !text[strspn(text, "0123456789")] ? strtoull(text, NULL, 10) : UINT64_MAX;
}

static ParspanRank rank_in(const char *rank_variable, const char *size_variable) {
  uint64_t rank = number_in(rank_variable);
  uint64_t size = number_in(size_variable);
  return rank < size && size <= PARSPAN_MAX_RANKS ? (ParspanRank){(uint32_t)rank, (uint32_t)size}
                                                  : (ParspanRank){0};
}

static ParspanRank open_mpi_rank(void) {
  return rank_in("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
}

/* A batch script has SLURM_PROCID too, but it is no step. */
static ParspanRank slurm_rank(void) {
  return number_in("SLURM_STEP_ID") < FIRST_SPECIAL_STEP
             ? rank_in("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
             : (ParspanRank){0};
}

/* Under Slurm, mpirun starts its daemons as a step, whose variables the ranks inherit. */
ParspanRank parspan_rank_from_environment(void) {
  ParspanRank found = open_mpi_rank();
  found = found.size ? found : rank_in("PMI_RANK", "PMI_SIZE");
  return found.size ? found : slurm_rank();
}

uint64_t parspan_ranks_on_this_host(void) {
  uint64_t count =
      number_in(open_mpi_rank().size ? "OMPI_COMM_WORLD_LOCAL_SIZE" : "MPI_LOCALNRANKS");
  return count <= parspan_rank_from_environment().size ? count : 0;
}

static uint64_t mix_in(uint64_t hash, const char *variable) {
  const char *text = getenv(variable);
  uint64_t both[] = {hash, text ? parspan_hash(text, strlen(text)) : 0};
  return parspan_hash(both, sizeof both);
}

uint64_t parspan_job_hash(ParspanRank rank) {
  /* Open MPI 4's namespace has only 16 bits that vary, but its transport key is random. */
  if (open_mpi_rank().size)
    return mix_in(mix_in(rank.size, "PMIX_NAMESPACE"), "OMPI_MCA_orte_precondition_transports");
  if (slurm_rank().size == rank.size)
    return mix_in(mix_in(mix_in(rank.size, "SLURM_JOB_ID"), "SLURM_STEP_ID"),
                  "SLURM_RESTART_COUNT");
  return rank.size;
}
