/* Writes a samples file. After a failed write it stores nothing more, and says so in the header. */
#pragma once

#include "launcher/sampler/activity.h"

typedef struct ParspanStore ParspanStore;

typedef struct {
  uint32_t pid;
  uint32_t tid;
  uint64_t ticks;
  uint32_t weight_ns;
} ParspanMoment;

/* NULL, with errno set, if the file cannot be made. */
ParspanStore *parspan_store_new(const char *profile, bool by_timer, bool sees_kernel,
                                bool emulates);
void parspan_store_free(ParspanStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanStore, parspan_store_free)
const char *parspan_store_path(const ParspanStore *store);
uint64_t parspan_store_size(const ParspanStore *store);
void parspan_store_limit(ParspanStore *store, uint64_t size);
/* By process ID: the GArray of ParspanDivertedSample that takes its samples. */
GHashTable *parspan_store_diversions(ParspanStore *store);

/* A sample without its time, its weight or its glimpse. Its stack is 0 at the limit of the size,
 * where it counts as lost. */
ParspanSample parspan_store_describe(ParspanStore *store, const ParspanTrace *trace,
                                     ParspanThreadMode mode, const ParspanReading *reading);
/* Each thread's come in order. */
void parspan_store_sample(ParspanStore *store, ParspanMoment moment, const ParspanSample *sample);
void parspan_store_spin(ParspanStore *store, ParspanFrame *frame);
void parspan_store_sharing(ParspanStore *store, uint32_t stack, ParspanSharing sharing,
                           const char *variable);
void parspan_store_bandwidth(ParspanStore *store, double bytes_per_ns);
/* The FOUND record with this number. */
const GByteArray *parspan_store_found(const ParspanStore *store, uint32_t number);
/* From this tick, the ID is another process's or another program's. */
void parspan_store_image(ParspanStore *store, uint32_t pid, uint64_t ticks);
void parspan_store_gave_way(ParspanStore *store, uint32_t pid, uint64_t ticks);
void parspan_store_lost(ParspanStore *store, uint64_t count);
void parspan_store_names(ParspanStore *store, const ParspanSamples *samples);
