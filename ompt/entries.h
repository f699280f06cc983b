/* The OpenMP runtimes' two sets of entry points, and the routines that we call ourselves. */
#pragma once

#include "wrap/runtime.h"

#include <omp-tools.h>

extern ParspanAbi parspan_gnu_abi;
extern ParspanAbi parspan_llvm_abi __attribute__((visibility("hidden")));

/* Called before a region starts: starts the runtime, and notes it if it will not report to us. */
void parspan_runtime_check(ParspanRuntime *runtime, const ParspanAbi *abi);

int parspan_runtime_max_threads(const ParspanRuntime *runtime);
int parspan_runtime_max_active_levels(const ParspanRuntime *runtime);
void parspan_runtime_schedule(const ParspanRuntime *runtime, unsigned *kind, int *chunk);

/* By the runtime's index; set when it starts the tool. */
extern ompt_get_task_info_t parspan_get_task_info[PARSPAN_MAX_RUNTIMES];
