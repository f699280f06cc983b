/* The profile's folder: whose it is, and keeping the one before it. Files that the user saves in it
 * keep their paths, while the profiles around them move. */
#pragma once

#include <stdbool.h>

/* The file that marks a folder as a profile. It holds the run ID. */
#define PARSPAN_MARKER "parspan-run"
#define PARSPAN_RUN_ID_SIZE 64
/* Run K of a repetition, from the second on, is a whole profile in the subfolder run-K. */
#define PARSPAN_RUN_PREFIX "run-"
/* The files by which the ranks of a job share the folder. parspan_folder_owns_name() lists them. */
#define PARSPAN_ROSTER_SUFFIX ".job"

typedef enum {
  PARSPAN_CLAIM_NEW,          /* made for this run: settle it */
  PARSPAN_CLAIM_SHARED,       /* already this run's */
  PARSPAN_CLAIM_BUSY,         /* another run is still writing to it */
  PARSPAN_CLAIM_FOREIGN,      /* holds something other than a profile */
  PARSPAN_CLAIM_FOREIGN_OLD,  /* PATH.old does */
  PARSPAN_CLAIM_FOREIGN_TURN, /* PATH.claim does */
  PARSPAN_CLAIM_FAILED,       /* see errno */
} ParspanClaimStatus;

typedef struct {
  bool made_folder;
  bool moved_previous;
  int marker_fd; /* locked until the claim is settled */
} ParspanClaim;

void parspan_run_id_generate(char id[PARSPAN_RUN_ID_SIZE]);
bool parspan_folder_is_profile(const char *path);
bool parspan_folder_belongs_to(const char *path, const char *run_id);
/* Whether a recording gives a file this name. Any other file in the folder is the user's. */
bool parspan_folder_owns_name(const char *name);
/* The K of a subfolder's name, or 0 if it is not a run's. */
unsigned parspan_folder_run_number(const char *name);
/* Whether a writer holds the file. `folder` is a descriptor, as for openat(). */
bool parspan_file_is_locked(int folder, const char *name);

/* Makes `path`, which has no trailing slash, the profile of the run. */
ParspanClaimStatus parspan_folder_claim(const char *path, const char *run_id, ParspanClaim *claim);
/* The same, even if it has this ID already. The caller sees to it that claims take turns. */
ParspanClaimStatus parspan_folder_replace(const char *path, const char *run_id,
                                          ParspanClaim *claim);
/* Ends a new claim: drops the profile before the previous one, or else puts everything back. */
void parspan_folder_settle(const char *path, ParspanClaim *claim, bool keep);
/* The cause of a refused claim, in words. */
const char *parspan_claim_explain(ParspanClaimStatus status, int error);
