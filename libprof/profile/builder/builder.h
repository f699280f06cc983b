/* Turns the threads' events into the graph, a chunk at a time. An event is applied once those that
 * it depends on have been, so the result does not depend on how chunks arrive, or on the threads'
 * clocks agreeing. */
#pragma once

#include "profile/graph.h"
#include "profile/sites.h"

typedef struct ParspanBuilder ParspanBuilder;

/* The part of a run that counts. All zero is the whole. */
typedef struct {
  uint64_t since_ns;
  uint64_t until_ns;
  uint32_t region; /* its number */
} ParspanPhase;

/* `part` gives the clocks, tails and samples. It and `sites` must outlive the builder. */
ParspanBuilder *parspan_builder_new(const ParspanPart *part, const ParspanSites *sites,
                                    ParspanPhase phase);
/* Each stream's chunks come in order, and stay valid until the builder is finished. */
void parspan_builder_add_chunk(ParspanBuilder *builder, const ParspanChunk *chunk);
/* Applies what can be applied, and returns true if it stopped early after about `budget` events. */
bool parspan_builder_advance(ParspanBuilder *builder, uint64_t budget);
/* Applies the rest, doing without any event that never came, and frees the builder. */
ParspanGraph *parspan_builder_finish(ParspanBuilder *builder);

typedef void (*ParspanProgressFunc)(double fraction, void *data);

/* Builds the graph of a whole part. `progress` may be NULL. */
ParspanGraph *parspan_graph_build(const ParspanPart *part, const ParspanSites *sites,
                                  ParspanPhase phase, ParspanProgressFunc progress, void *data,
                                  GError **error);
