#include "launcher/sampler/sampler.h"

#include "format/names.h"
#include "launcher/sampler/sources.h"
#include "profile/error.h"

#include <errno.h>

#define PERF_REST_NS 40000000U
#define TIMER_REST_NS 20000000U /* all threads share its one ring */

/* It has one source until it stops. */
struct ParspanSampler {
  ParspanPerf *perf;
  ParspanTimers *timers;
  ParspanIntake intake;
  bool is_per_cpu;
};

static gboolean open_source(ParspanSampler *sampler, ParspanSampling sampling, uint32_t ranks,
                            bool *sees_kernel, GError **error) {
  if (sampling != PARSPAN_SAMPLING_TIMER)
    sampler->perf = parspan_perf_open(sampling == PARSPAN_SAMPLING_AUTO ? ranks : 1, sees_kernel);
  if ((sampler->is_per_cpu = sampler->perf))
    return TRUE;
  if (sampling == PARSPAN_SAMPLING_PERF)
    return parspan_fail(error, PARSPAN_ERROR_FAILED, "cannot sample: %s. Use --sampler timer.",
                        parspan_perf_explain(errno));
  *sees_kernel = false; /* the timer expires only in user mode */
  return (sampler->timers = parspan_timers_open()) ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "cannot sample: the timer's ring could not be made: %s. Use --no-sample.",
                      g_strerror(errno));
}

ParspanSampler *parspan_sampler_start(ParspanSampling sampling, const char *profile, uint32_t ranks,
                                      GError **error) {
  g_autoptr(ParspanSampler) sampler = g_new0(ParspanSampler, 1);
  bool sees_kernel = false;
  if (!open_source(sampler, sampling, ranks, &sees_kernel, error))
    return NULL;
  g_autoptr(ParspanEmulator) emulator = parspan_emulator_new((ParspanProcessView){0});
  ParspanStore *store = parspan_store_new(profile, sampler->timers, sees_kernel, emulator);
  if (!store) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "cannot store samples in %s: %s. Choose another path with -o.", profile,
                g_strerror(errno));
    return NULL;
  }
  parspan_intake_init(&sampler->intake, store);
  return g_steal_pointer(&sampler);
}

GStrv parspan_sampler_announce(const ParspanSampler *sampler, GStrv environment) {
  environment = g_environ_unsetenv(environment, PARSPAN_ENV_SAMPLES);
  environment = g_environ_unsetenv(environment, PARSPAN_ENV_RING);
  if (sampler)
    environment = g_environ_setenv(environment, PARSPAN_ENV_SAMPLES,
                                   parspan_store_path(sampler->intake.store), TRUE);
  if (sampler && sampler->timers)
    environment =
        g_environ_setenv(environment, PARSPAN_ENV_RING, parspan_timers_path(sampler->timers), TRUE);
  return environment;
}

bool parspan_sampler_is_per_cpu(const ParspanSampler *sampler) {
  return sampler->is_per_cpu;
}

void parspan_sampler_drain(ParspanSampler *sampler) {
  if (!sampler->intake.spaces)
    return;
  parspan_intake_tell_time(&sampler->intake);
  if (sampler->perf)
    parspan_perf_drain(sampler->perf, &sampler->intake);
  if (sampler->timers)
    parspan_timers_drain(sampler->timers, &sampler->intake);
  parspan_windows_flush(sampler->intake.windows);
}

uint64_t parspan_sampler_rest_ns(const ParspanSampler *sampler) {
  return sampler->timers ? TIMER_REST_NS : PERF_REST_NS;
}

uint64_t parspan_sampler_size(const ParspanSampler *sampler) {
  return parspan_store_size(sampler->intake.store);
}

void parspan_sampler_limit(ParspanSampler *sampler, uint64_t size) {
  parspan_store_limit(sampler->intake.store, size);
}

void parspan_sampler_divert(ParspanSampler *sampler, uint32_t pid, GArray *samples) {
  g_hash_table_insert(parspan_store_diversions(sampler->intake.store), GUINT_TO_POINTER(pid),
                      samples);
}

static gboolean is_diversion(void *pid, void *samples, void *wanted) {
  return samples == wanted;
}

void parspan_sampler_end_diversion(ParspanSampler *sampler, GArray *samples) {
  g_hash_table_foreach_remove(parspan_store_diversions(sampler->intake.store), is_diversion,
                              samples);
}

const GByteArray *parspan_sampler_found(const ParspanSampler *sampler, uint32_t number) {
  return parspan_store_found(sampler->intake.store, number);
}

static void close_source(ParspanSampler *sampler) {
  g_clear_pointer(&sampler->perf, parspan_perf_close);
  g_clear_pointer(&sampler->timers, parspan_timers_close);
  parspan_intake_clear(&sampler->intake);
}

void parspan_sampler_stop(ParspanSampler *sampler) {
  parspan_sampler_drain(sampler);
  close_source(sampler);
}

void parspan_sampler_store_names(ParspanSampler *sampler, const ParspanSamples *samples) {
  parspan_store_names(sampler->intake.store, samples);
}

void parspan_sampler_free(ParspanSampler *sampler) {
  close_source(sampler);
  g_clear_pointer(&sampler->intake.store, parspan_store_free);
  g_free(sampler);
}
