/* Each site's memory traffic and working set, from what emulation showed of its samples. */
#pragma once

#include "profile/mixes.h"
#include "profile/samples.h"

typedef enum {
  PARSPAN_TRAFFIC_UNKNOWN, /* the rate is the mean of the other parallel sites */
  PARSPAN_TRAFFIC_ROUGH,   /* its windows had no time, which was guessed from their instructions */
  PARSPAN_TRAFFIC_MEASURED,
} ParspanTrafficBasis;

typedef struct {
  ParspanTrafficBasis basis;
  double bytes_per_ns;        /* of one thread: lines filled and written back */
  uint64_t working_set_bytes; /* these two are 0 if they are not known */
  uint64_t revisit_bytes;     /* what all sites touch from its first sample to its last */
} ParspanSiteTraffic;

typedef struct {
  bool is_known;       /* the profile has glimpses, if its program touches any memory */
  double bytes_per_ns; /* that one thread streams on the recording's machine */
  ParspanSiteTraffic sites[];
} ParspanTraffic;

/* It is freed with g_free(). */
ParspanTraffic *parspan_traffic_new(const ParspanPart *part, const ParspanGraph *graph,
                                    const ParspanSites *sites);

/* The working set of the samples whose stacks are in `covers`, or 0 if too few show theirs. */
uint64_t parspan_traffic_size_stacks(const ParspanSamples *samples, const bool *covers);

/* The share of a site's time that its traffic alone would take. */
static inline double parspan_traffic_share(const ParspanTraffic *traffic, uint32_t site) {
  return MIN(traffic->sites[site].bytes_per_ns / traffic->bytes_per_ns, 1);
}
