/* Reads a profile's runs and their processes one at a time, on the way to its report. That is of
 * the process with the most work, in the run with the middle work. */
#pragma once

#include "profiles/report.h"

typedef struct ParspanReader ParspanReader;

ParspanReader *parspan_reader_new(const char *folder, const ParspanRequest *request);
void parspan_reader_free(ParspanReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanReader, parspan_reader_free)

/* Each of these gives a report that lasts until the reader's next call, or NULL at the end. A
 * reader may be asked for one or the other. The first gives each run as it was recorded, and the
 * second each process of the run that is reported. */
const ParspanReport *parspan_reader_next_run(ParspanReader *reader);
const ParspanReport *parspan_reader_next_process(ParspanReader *reader);
/* Reads whatever is left, and hands over the report, or the error that ended the reading. */
ParspanReport *parspan_reader_finish(ParspanReader *reader, GError **error);

/* All of that at once. */
ParspanReport *parspan_report_profile(const char *folder, const ParspanRequest *request,
                                      GError **error);
