/* One profile for the ranks of a job, each of which has its own launcher. They may be on different
 * hosts, so this relies on O_EXCL, mkdir() and rename(), and never on process IDs. Only ranks that
 * have no numbers need flock(), and only among those of one host. */
#pragma once

#include "format/folder.h"
#include "format/job.h"

#include <limits.h>

typedef struct {
  const char *path;   /* the profile's folder, with no trailing slash */
  ParspanRank rank;   /* with a size of 0, the job is whichever ranks have joined */
  const char *run_id; /* the same for all ranks; an earlier job may have had it too */
  const char *host;
  /* Tells the job from earlier ones, but only among the ranks on this host. It may be empty. */
  const char *local_id;
  unsigned patience_ms; /* for a rank that was killed while it replaced the folder */
  bool is_unnumbered;   /* joining gives it the first number that is free */
} ParspanRosterEntry;

/* The file that the rank's launcher holds locked. */
void parspan_roster_keeper(const ParspanRosterEntry *roster_entry, char keeper[PATH_MAX]);
/* How the names end of the parts that a keeper's launcher owns. `keeper` may be empty. */
void parspan_roster_part_suffix(const char *keeper, char suffix[NAME_MAX]);

/* Joins the job's profile, or makes it. With PARSPAN_CLAIM_NEW, `keeper_fd` is open and locked. */
ParspanClaimStatus parspan_roster_join(ParspanRosterEntry *roster_entry, int *keeper_fd);
/* Whether this rank has been in the folder's job and left it. */
bool parspan_roster_has_left(const ParspanRosterEntry *roster_entry);

typedef enum {
  PARSPAN_LEFT_QUIETLY,
  PARSPAN_LEFT_FIRST, /* one rank, if it was not the last too */
  PARSPAN_LEFT_LAST,  /* one rank, once all have left, if the job has a profile */
  PARSPAN_LEFT_LATE,  /* after the last, in a job of unknown size */
} ParspanLeaving;

/* If the job has no profile, the last rank puts the earlier ones back. */
ParspanLeaving parspan_roster_leave(const ParspanRosterEntry *roster_entry, int keeper_fd,
                                    bool has_recorded);
