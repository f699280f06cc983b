/* Samples the processes that the launcher starts, from outside, into a file in their profile. */
#pragma once

#include "profile/samples.h"

/* How often the launcher must drain. */
#define PARSPAN_SAMPLER_DRAIN_NS 20000000

typedef enum {
  PARSPAN_SAMPLING_AUTO,
  PARSPAN_SAMPLING_PERF,
  PARSPAN_SAMPLING_TIMER,
  PARSPAN_SAMPLING_NONE,
} ParspanSampling;

typedef struct ParspanSampler ParspanSampler;

/* Whatever this process starts from now on is sampled, once it calls exec(). */
ParspanSampler *parspan_sampler_start(ParspanSampling sampling, const char *profile,
                                      GError **error);
/* Takes an environment, and returns it with what the recorder must know. NULL is no sampler. */
GStrv parspan_sampler_announce(const ParspanSampler *sampler, GStrv environment);
void parspan_sampler_drain(ParspanSampler *sampler);
/* Drains for the last time. It may be called again. */
void parspan_sampler_stop(ParspanSampler *sampler);
/* Stores the names that were looked up for one process's samples. */
void parspan_sampler_store_names(ParspanSampler *sampler, const ParspanSamples *samples);
void parspan_sampler_free(ParspanSampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanSampler, parspan_sampler_free)

/* 0 if perf_event can sample here, or else an errno value. */
int parspan_perf_probe(bool *sees_kernel);
/* Why it cannot, in words. */
const char *parspan_perf_explain(int error);
