/* One run's processes, one at a time. */
#pragma once

#include "profiles/report.h"

/* The same process in other runs, which show what interrupts it had in this one. */
typedef struct {
  const char *part;
  uint64_t work_ns;
  GPtrArray *other_parts;
  uint64_t removed_ns;
  bool costs_vary; /* by more than interrupts explain, so nothing was removed */
} ParspanRepeats;

typedef struct ParspanProcesses ParspanProcesses;

/* `repeats` may be NULL. The arguments must outlive the result. */
ParspanProcesses *parspan_processes_new(const char *folder, const ParspanRequest *request,
                                        ParspanRepeats *repeats);
void parspan_processes_free(ParspanProcesses *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanProcesses, parspan_processes_free)

/* The report lasts until the next call. NULL at the end. */
const ParspanReport *parspan_processes_next(ParspanProcesses *reading);
/* Reads the rest, and hands over the report of the process with the most work. */
ParspanReport *parspan_processes_finish(ParspanProcesses *reading, GError **error);
