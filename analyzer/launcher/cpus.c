#include "launcher/cpus.h"

#include <unistd.h>

ParspanCpus parspan_cpus_allowed(void) {
  ParspanCpus cpus = {0};
  if (sched_getaffinity(0, sizeof cpus, cpus.sets) != 0)
    for (long cpu = sysconf(_SC_NPROCESSORS_ONLN); cpu-- > 0;)
      CPU_SET_S(cpu, sizeof cpus, cpus.sets);
  return cpus;
}

bool parspan_cpus_has(const ParspanCpus *cpus, unsigned cpu) {
  return CPU_ISSET_S(cpu, sizeof *cpus, cpus->sets);
}

unsigned parspan_cpus_count(const ParspanCpus *cpus) {
  return (unsigned)CPU_COUNT_S(sizeof *cpus, cpus->sets);
}

void parspan_cpus_bind(const ParspanCpus *cpus) {
  sched_setaffinity(0, sizeof *cpus, cpus->sets);
}

void parspan_cpus_bind_to(unsigned cpu) {
  ParspanCpus one = {0};
  CPU_SET_S(cpu, sizeof one, one.sets);
  parspan_cpus_bind(&one);
}
