/* An experiment's folder: a profile and a log for each run, and a journal that says whose they are
 * and how each ended. A run counts once the journal has it, and that is replaced atomically. */
#pragma once

#include "launcher/launch.h"
#include "verbs/model/study.h"

#define PARSPAN_DEFAULT_EXPERIMENT "parspan.model"

typedef struct {
  char *folder;
  GKeyFile *keys;
  int lock_fd; /* or -1 */
  bool is_new; /* it has no run yet */
  bool made_folder;
} ParspanJournal;

/* Starts an experiment, or resumes it if the command, options and programs are as they were. */
ParspanJournal *parspan_journal_claim(const char *folder, ParspanStudy *study,
                                      const ParspanLaunch *launch, GError **error);
/* For reading only. Gives the empty `study` its command and parameters. */
ParspanJournal *parspan_journal_open(const char *folder, ParspanStudy *study, GError **error);
/* One that never got a run leaves nothing behind. */
void parspan_journal_free(ParspanJournal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanJournal, parspan_journal_free)

/* The path of the run's profile, with `suffix`. */
char *parspan_journal_path(const ParspanJournal *journal, const ParspanStudy *study,
                           const ParspanTake *take, const char *suffix);
/* ParspanTake: the stored runs at the study's own values, in the order in which they were made. */
GArray *parspan_journal_list(const ParspanJournal *journal, const ParspanStudy *study);
/* Why a stored run failed, or NULL. */
char *parspan_journal_failure(const ParspanJournal *journal, const ParspanStudy *study,
                              const ParspanTake *take);
/* `failure` is NULL for a whole run. */
gboolean parspan_journal_enter(ParspanJournal *journal, const ParspanStudy *study,
                               const ParspanTake *take, const char *failure, GError **error);
/* Notes a program's or library's contents, to be stored with the next entry. Fails if they are not
 * what earlier runs had. */
gboolean parspan_journal_watch(ParspanJournal *journal, const char *path, GError **error);
gboolean parspan_journal_save(const ParspanJournal *journal, GError **error);
