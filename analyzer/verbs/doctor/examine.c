#include "verbs/doctor/doctor.h"

#include "config.h"
#include "launcher/events/events.h"
#include "launcher/install/install.h"
#include "launcher/sampler/sampler.h"
#include "record/counter.h"
#include "record/machine.h"

#include <string.h>

static ParspanCheck check_libraries(void) {
  g_autoptr(GError) error = NULL;
  char *path = parspan_install_find(PARSPAN_LIBRARY_OMPT, &error);
  if (path)
    return (ParspanCheck){.name = "tool library", .health = PARSPAN_HEALTH_OK, .detail = path};
  return (ParspanCheck){
      .name = "tool library", .health = PARSPAN_HEALTH_BROKEN, .detail = g_strdup(error->message)};
}

static ParspanCheck check_cycles(void) {
  ParspanCounterAssessment check = parspan_counter_assess();
  const char *why_not = check.unusable ? check.unusable : check.inferior;
  if (!why_not)
    return (ParspanCheck){.name = "cycles clock",
                          .health = PARSPAN_HEALTH_OK,
                          .detail = g_strdup("available, and the default")};
  return (ParspanCheck){
      .name = "cycles clock",
      .health = PARSPAN_HEALTH_LIMITED,
      .detail = g_strdup_printf("%s, so the default clock is cpu", why_not),
      .remedy = "The cpu clock gives every figure. For cycles, use a machine or VM that "
                "exposes its counters, "
                "and set kernel.perf_event_paranoid to 1."};
}

static ParspanCheck check_ticks(void) {
  char source[64];
  parspan_small_file_read("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                          source, sizeof source);
  if (strstr(source, "tsc") || strstr(source, "arch_sys_counter"))
    return (ParspanCheck){.name = "cpu and wall clocks",
                          .health = PARSPAN_HEALTH_OK,
                          .detail = g_strdup("available")};
  return (ParspanCheck){.name = "cpu and wall clocks",
                        .health = PARSPAN_HEALTH_LIMITED,
                        .detail = g_strdup("the kernel does not vouch for the time-stamp counter"),
                        .remedy = "Short strands may be mistimed when a thread changes core. "
                                  "Set OMP_PROC_BIND=true."};
}

static ParspanCheck check_blocking(void) {
  char text[96];
  if (parspan_small_file_read("/proc/thread-self/schedstat", text, sizeof text))
    return (ParspanCheck){.name = "blocked time",
                          .health = PARSPAN_HEALTH_OK,
                          .detail =
                              g_strdup("sleep and I/O are told apart from waiting for a CPU")};
  return (ParspanCheck){
      .name = "blocked time",
      .health = PARSPAN_HEALTH_LIMITED,
      .detail = g_strdup("there is no schedstat in /proc, so a thread that sleeps is also "
                         "charged its wait for a CPU"),
      .remedy = "Record with no more threads than CPUs, on an idle machine."};
}

static ParspanCheck check_sampling(void) {
  bool sees_kernel = false;
  int error = parspan_perf_check(&sees_kernel);
  if (error)
    return (ParspanCheck){
        .name = "sampling",
        .health = PARSPAN_HEALTH_LIMITED,
        .detail = g_strdup_printf("%s, so a timer's signal takes the samples",
                                  parspan_perf_explain(error)),
        .remedy = "The timer gives fewer samples, and none in long system calls. For perf_event, "
                  "set kernel.perf_event_paranoid to 2 or less, and let the container call "
                  "perf_event_open."};
  if (!sees_kernel)
    return (ParspanCheck){.name = "sampling",
                          .health = PARSPAN_HEALTH_LIMITED,
                          .detail =
                              g_strdup("by perf_event, but not while a thread is in the kernel"),
                          .remedy = "To see which functions make system calls and page faults, set "
                                    "kernel.perf_event_paranoid to 1."};
  return (ParspanCheck){.name = "sampling",
                        .health = PARSPAN_HEALTH_OK,
                        .detail = g_strdup("by perf_event, with time in the kernel")};
}

static ParspanCheck check_events(const char *name, bool hardware, const char *example,
                                 const char *remedy) {
  g_autofree char *available = parspan_events_available(hardware);
  if (*available)
    return (ParspanCheck){
        .name = name, .health = PARSPAN_HEALTH_OK, .detail = g_steal_pointer(&available)};
  ParspanCountable event;
  const char *why_not =
      parspan_catalog_find(example, &event, NULL) ? parspan_event_check(&event) : NULL;
  return (ParspanCheck){.name = name,
                        .health = PARSPAN_HEALTH_LIMITED,
                        .detail =
                            g_strdup_printf("none, not even %s: %s", example,
                                            why_not ? why_not : "libpfm4 does not name it here"),
                        .remedy = remedy};
}

static ParspanCheck check_software_events(void) {
  return check_events("software events", false, "page-faults", "Record outside this sandbox.");
}

static ParspanCheck check_hardware_events(void) {
  return check_events("hardware events", true, "instructions",
                      "Use a machine or VM that exposes its counters, and set "
                      "kernel.perf_event_paranoid to 2 or less.");
}

static ParspanCheck check_event_names(void) {
  if (PARSPAN_HAS_LIBPFM)
    return (ParspanCheck){
        .name = "event names", .health = PARSPAN_HEALTH_OK, .detail = g_strdup("from libpfm4")};
  return (ParspanCheck){
      .name = "event names",
      .health = PARSPAN_HEALTH_LIMITED,
      .detail = g_strdup("only the generic ones, since parspan was built without libpfm4"),
      .remedy = "To count cache misses and this processor's own events, build it with libpfm4."};
}

static ParspanCheck check_machine_code(void) {
  if (PARSPAN_KNOWS_CODE)
    return (ParspanCheck){
        .name = "machine code", .health = PARSPAN_HEALTH_OK, .detail = g_strdup("read with Zydis")};
  return (ParspanCheck){
      .name = "machine code",
      .health = PARSPAN_HEALTH_LIMITED,
      .detail = g_strdup("not read, so reports lack gcc's static loops, spin loops, contended "
                         "lines and memory traffic"),
      .remedy =
          "Those and `parspan loops` need x86-64, and a parspan that was built with Zydis 4."};
}

static ParspanCheck check_cpus(const ParspanMachine *machine) {
  return (ParspanCheck){.name = "CPUs",
                        .health = PARSPAN_HEALTH_OK,
                        .detail = g_strdup_printf("%u of %u hardware threads allowed, %u to a core",
                                                  machine->allowed_cpus, machine->hardware_threads,
                                                  machine->threads_per_core)};
}

static ParspanCheck check_quota(const ParspanMachine *machine) {
  if (!machine->quota_millicpus)
    return (ParspanCheck){
        .name = "CPU quota", .health = PARSPAN_HEALTH_OK, .detail = g_strdup("none")};
  return (ParspanCheck){
      .name = "CPU quota",
      .health = PARSPAN_HEALTH_LIMITED,
      .detail = g_strdup_printf("%g CPUs", machine->quota_millicpus / 1000.0),
      .remedy = "Work and span are unaffected. Raise the cgroup's limit for a real speed-up."};
}

static void clear_check(void *check) {
  g_free(((ParspanCheck *)check)->detail);
}

GArray *parspan_doctor_examine(void) {
  ParspanMachine machine = parspan_machine_read("");
  const ParspanCheck all[] = {
      check_libraries(),    check_ticks(),           check_cycles(),          check_blocking(),
      check_sampling(),     check_software_events(), check_hardware_events(), check_event_names(),
      check_machine_code(), check_cpus(&machine),    check_quota(&machine)};
  GArray *checks = g_array_new(FALSE, FALSE, sizeof(ParspanCheck));
  g_array_set_clear_func(checks, clear_check);
  return g_array_append_vals(checks, all, G_N_ELEMENTS(all));
}
