/* Samples the processes that the launcher starts, from outside, into a file in their profile. */
#pragma once

#include "profile/samples.h"

typedef enum {
  PARSPAN_SAMPLING_AUTO,
  PARSPAN_SAMPLING_PERF,
  PARSPAN_SAMPLING_TIMER,
  PARSPAN_SAMPLING_NONE,
} ParspanSampling;

typedef struct ParspanSampler ParspanSampler;

/* Whatever this process starts from now on is sampled, once it calls exec(). `ranks` is how many
 * launchers do the same on this host, with this one. */
ParspanSampler *parspan_sampler_start(ParspanSampling sampling, const char *profile, uint32_t ranks,
                                      GError **error);
/* Takes an environment, and returns it with what the recorder must know. NULL is no sampler. */
GStrv parspan_sampler_announce(const ParspanSampler *sampler, GStrv environment);
/* Whether it samples only the CPUs that this process may use. */
bool parspan_sampler_is_per_cpu(const ParspanSampler *sampler);
void parspan_sampler_drain(ParspanSampler *sampler);
/* How soon it must be drained again. */
uint64_t parspan_sampler_rest_ns(const ParspanSampler *sampler);
/* The bytes that it has stored, and those past which it counts samples as lost. */
uint64_t parspan_sampler_size(const ParspanSampler *sampler);
void parspan_sampler_limit(ParspanSampler *sampler, uint64_t size);

typedef struct {
  uint64_t ticks;
  uint32_t tid;
  ParspanSample sample; /* without its time, and with its stack's number in the samples file */
} ParspanDivertedSample;

/* The process's samples go to `samples`, and only their stacks to the file, until it calls exec().
 */
void parspan_sampler_divert(ParspanSampler *sampler, uint32_t pid, GArray *samples);
void parspan_sampler_end_diversion(ParspanSampler *sampler, GArray *samples);
/* The record of a found site that a sample names. */
const GByteArray *parspan_sampler_found(const ParspanSampler *sampler, uint32_t number);

/* Drains for the last time. It may be called again. */
void parspan_sampler_stop(ParspanSampler *sampler);
/* Stores the names that were looked up for one process's samples. */
void parspan_sampler_store_names(ParspanSampler *sampler, const ParspanSamples *samples);
void parspan_sampler_free(ParspanSampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanSampler, parspan_sampler_free)

/* 0 if perf_event can sample here, or else an errno value. */
int parspan_perf_check(bool *sees_kernel);
/* Why it cannot, in words. */
const char *parspan_perf_explain(int error);
