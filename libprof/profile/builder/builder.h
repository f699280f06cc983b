/* Turns the threads' events into the graph, a chunk at a time. An event is applied once those that
 * it depends on have been, so the result does not depend on how chunks arrive, or on the threads'
 * clocks agreeing. */
#pragma once

#include "profile/graph.h"
#include "profile/samples.h"

typedef struct ParspanBuilder ParspanBuilder;

/* The part of a run that counts. All zero is the whole. */
typedef struct {
  uint64_t since_ns;
  uint64_t until_ns;
  uint32_t region; /* its number */
  bool is_watched; /* the graph gets its idleness and its time bins, which is slower */
  bool is_timed;   /* if it is watched, it gets its trace entries too, and must not be folded */
} ParspanPhase;

/* `part` gives the clocks, tails and samples. It and `sites` must outlive the builder. */
ParspanBuilder *parspan_builder_new(const ParspanPart *part, const ParspanSites *sites,
                                    ParspanPhase phase, GDestroyNotify release_chunk);
/* Each stream's chunks come in order, and stay valid until they are released, if they ever are. */
void parspan_builder_add_chunk(ParspanBuilder *builder, const ParspanChunk *chunk);
/* Applies what can be applied, and returns true if it stopped early after about `budget` events. */
bool parspan_builder_advance(ParspanBuilder *builder, uint64_t budget);
/* For a watched run, whose events must come in order: none after this time is applied for now. */
void parspan_builder_set_horizon(ParspanBuilder *builder, uint64_t horizon_ns);
/* Goes on without an event that has not come. Returns false if nothing was waiting. */
bool parspan_builder_overrule(ParspanBuilder *builder);
/* Applies the rest, doing without any event that never came, and frees the builder. */
ParspanGraph *parspan_builder_finish(ParspanBuilder *builder);

/* folding.c: folds the graph so far, and keeps its `n_long` longest strands. */
void parspan_builder_fold(ParspanBuilder *builder, uint32_t n_long);

/* live.c. The graph and its totals are as far as they have got. */
ParspanGraph *parspan_builder_graph(ParspanBuilder *builder);
ParspanTotals parspan_builder_totals(const ParspanBuilder *builder);
/* Call when the part has new facts. `sites` has those that it had, in their order, and perhaps
 * more. */
void parspan_builder_update(ParspanBuilder *builder, const ParspanSites *sites);
/* Before the events that follow it. */
void parspan_builder_add_sample(ParspanBuilder *builder, uint32_t stream, ParspanSample sample);
/* The bytes of the chunks that have been added, and not begun. */
uint64_t parspan_builder_count_unapplied(const ParspanBuilder *builder);
/* Call when all that the process had written has been added and applied. */
void parspan_builder_catch_up(ParspanBuilder *builder);

typedef void (*ParspanProgressFunc)(double fraction, void *data);

/* Builds the graph of a whole part. `progress` may be NULL. */
ParspanGraph *parspan_graph_build(const ParspanPart *part, const ParspanSites *sites,
                                  ParspanPhase phase, ParspanProgressFunc progress, void *data,
                                  GError **error);
