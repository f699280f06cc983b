/* The `whatif` analysis: a report before and after some changes. */
#pragma once

#include "profiles/report.h"
#include "render/document.h"

/* Both speed-ups are over the unchanged program on one core. */
typedef struct {
  uint32_t cores;
  uint64_t before_ns;
  uint64_t after_ns;
  double before_speedup;
  double after_speedup;
  double gain;
} ParspanGain;

typedef struct {
  const ParspanReport *before;
  ParspanReport *after;
  const GArray *changes; /* ParspanChange */
  GArray *gains;         /* ParspanGain */
  bool is_simulated;
  char *verdict;
  GPtrArray *warnings;
} ParspanWhatif;

/* `before` and `changes` must outlive the result. `cores` is a list of uint32_t, not empty. */
ParspanWhatif *parspan_whatif_new(const ParspanReport *before, const GArray *changes,
                                  const GArray *cores, GError **error);
void parspan_whatif_free(ParspanWhatif *whatif);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanWhatif, parspan_whatif_free)

/* Measures a swap's target in `other`, which is the report of its profile. */
gboolean parspan_whatif_measure_swap(ParspanChange *swap, const ParspanNamedReport *before,
                                     const ParspanReport *other, GPtrArray *warnings,
                                     GError **error);

ParspanDocument *parspan_whatif_document(const ParspanWhatif *whatif);
/* holders.c */
void parspan_whatif_put_holders(ParspanDocument *document, const ParspanWhatif *whatif);
