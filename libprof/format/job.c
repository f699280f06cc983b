#include "format/job.h"

#include "format/writer.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Slurm numbers its batch, external and interactive steps from here. */
#define FIRST_SPECIAL_STEP 0xfffffff0U
#define MOST_IDS 3
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* UINT64_MAX if it is not a number. `variable` may be NULL. */
static uint64_t number_in(const char *variable) {
  const char *text = variable ? getenv(variable) : NULL;
  return text && *text && !text[strspn(text, "0123456789")] ? strtoull(text, NULL, 10) : UINT64_MAX;
}

/* `srun --pty bash` makes the shell rank 0 of a step, and its commands inherit that. A step that
 * is started from the shell inherits SLURM_PTY_PORT, but its task leads no session. A task that is
 * no interactive shell keeps its commands in its own process group. */
static bool is_typed_in_slurm_shell(void) {
  if (!getenv("SLURM_PTY_PORT") || number_in("SLURM_PROCID") != 0)
    return false;
  uint64_t task = number_in("SLURM_TASK_PID");
  pid_t session = task <= INT32_MAX ? getsid((pid_t)task) : -1;
  return session < 0 || (session == (pid_t)task && getpgrp() != session);
}

/* Slurm's plug-ins set the variables of PMI, PMIx and PALS too. */
static bool is_outside_slurm_shell(void) {
  return !is_typed_in_slurm_shell();
}

static bool is_from_hydra(void) {
  return getenv("MPI_LOCALNRANKS");
}

/* A batch script has SLURM_PROCID too, but it is no step. */
static bool is_slurm_step(void) {
  return number_in("SLURM_STEP_ID") < FIRST_SPECIAL_STEP && is_outside_slurm_shell();
}

/* The names of a launcher's variables. */
typedef struct {
  const char *rank, *size, *on_host, *hosts;
  const char *ids[MOST_IDS];
  bool (*applies)(void);
} Launcher;

/* One that may run inside another comes before it, since its ranks inherit the other's variables.
 */
static const Launcher launchers[] = {
    /* Open MPI 4's namespace has only 16 bits that vary, but its transport key is random. */
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", .on_host = "OMPI_COMM_WORLD_LOCAL_SIZE",
     .ids = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"PMI_RANK", "PMI_SIZE", .on_host = "MPI_LOCALNRANKS", .applies = is_from_hydra},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", .hosts = "FLUX_JOB_NNODES",
     .ids = {"FLUX_JOB_ID", "FLUX_JOB_ID_PATH"}},
    {"PMI_RANK", "PMI_SIZE", .on_host = "PMI_LOCAL_SIZE", .applies = is_outside_slurm_shell},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .hosts = "SLURM_STEP_NUM_NODES",
     .ids = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}, .applies = is_slurm_step},
    {"PALS_RANKID", .on_host = "PALS_LOCAL_SIZE", .ids = {"PALS_APID"},
     .applies = is_outside_slurm_shell},
    {"PMIX_RANK", .ids = {"PMIX_NAMESPACE"}, .applies = is_outside_slurm_shell},
};

static uint64_t mix_in(uint64_t hash, const char *const *variables, size_t count) {
  for (size_t i = 0; i < count && variables[i]; i++) {
    const char *text = getenv(variables[i]);
    uint64_t both[] = {hash, text ? parspan_hash(text, strlen(text)) : 0};
    hash = parspan_hash(both, sizeof both);
  }
  return hash;
}

static uint32_t count_in(const char *variable) {
  uint64_t count = number_in(variable);
  return count <= PARSPAN_MAX_RANKS ? (uint32_t)count : 0;
}

static ParspanJobPlace ask(const Launcher *launcher) {
  uint64_t rank = number_in(launcher->rank);
  uint32_t size = count_in(launcher->size);
  if (rank >= (launcher->size ? size : PARSPAN_MAX_RANKS) ||
      (launcher->applies && !launcher->applies()))
    return (ParspanJobPlace){0};
  uint32_t on_host = count_in(launcher->on_host);
  return (ParspanJobPlace){.rank = {(uint32_t)rank, size},
                           .has_rank = true,
                           .on_host = !size || on_host <= size ? on_host : 0,
                           .hosts = count_in(launcher->hosts),
                           .hash = mix_in(0, launcher->ids, MOST_IDS)};
}

/* PMI has no ID, so it takes that of the launcher which serves it. */
ParspanJobPlace parspan_job_find_place(void) {
  ParspanJobPlace place = {0};
  for (size_t i = 0; i < COUNT(launchers) && !place.hash; i++) {
    ParspanJobPlace next = ask(&launchers[i]);
    if (!place.has_rank) {
      place = next;
    } else if (next.has_rank && (!next.rank.size || next.rank.size == place.rank.size)) {
      place.on_host = place.on_host ? place.on_host : next.on_host;
      place.hosts = next.hosts;
      place.hash = next.hash;
    }
  }
  place.hash += place.rank.size;
  return place;
}

bool parspan_job_is_hinted(void) {
  static const char *const patterns[] = {"RANK=[0-9]*",        "*_RANK=[0-9]*", "*RANKID=[0-9]*",
                                         "*_RANK_ID=[0-9]*",   "PMI_ID=[0-9]*", "MP_CHILD=[0-9]*",
                                         "ALPS_APP_PE=[0-9]*", "MPI*_ID=[0-9]*"};
  for (char **variable = environ; variable && *variable; variable++)
    for (size_t i = 0; i < COUNT(patterns); i++)
      if (fnmatch(patterns[i], *variable, 0) == 0)
        return true;
  return false;
}

uint64_t parspan_job_hash_allocation(void) {
  static const char *const ids[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID",
                                    "COBALT_JOBID"};
  return mix_in(0, ids, COUNT(ids));
}
