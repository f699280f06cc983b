/* The calling thread's affinity, on machines with more CPUs than a cpu_set_t holds too. */
#pragma once

#include <sched.h>
#include <stdbool.h>

/* The most that Linux can be built for. */
#define PARSPAN_MOST_CPUS 8192

typedef struct {
  cpu_set_t sets[PARSPAN_MOST_CPUS / CPU_SETSIZE];
} ParspanCpus;

/* They are all online. */
ParspanCpus parspan_cpus_allowed(void);
bool parspan_cpus_has(const ParspanCpus *cpus, unsigned cpu);
unsigned parspan_cpus_count(const ParspanCpus *cpus);
void parspan_cpus_bind(const ParspanCpus *cpus);
void parspan_cpus_bind_to(unsigned cpu);
