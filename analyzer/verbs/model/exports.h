/* The files that an experiment's measurements are exported to. */
#pragma once

#include "verbs/model/study.h"

/* Fails if writing to `path`, which may be NULL, would replace a file of the experiment in `folder`
 * or one that its runs read. */
gboolean parspan_study_check_export(const ParspanStudy *study, const char *folder, const char *path,
                                    GError **error);
/* The same for the sources of its sites, which are known once its runs have been read. */
gboolean parspan_study_check_sources(const ParspanStudy *study, const char *path, GError **error);
