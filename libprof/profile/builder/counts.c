/* Gives the cycles, and the counts of --events, to the strands that were running. */
#include "profile/builder/state.h"

void parspan_counts_take(ParspanBuilder *builder, const Stream *stream, const Interval *interval,
                         uint64_t whole_ns) {
  ParspanGraph *graph = builder->graph;
  ParspanCursor fields = stream->event.counts;
  if (!interval->end_ns) /* it is outside the phase */
    return;
  for (uint32_t event = 0; event < graph->n_events; event++) {
    uint64_t count_plus_one = parspan_cursor_number(&fields);
    uint64_t count = count_plus_one - 1;
    if (interval->wall_ns < whole_ns)
      count = (uint64_t)(((unsigned __int128)count * interval->wall_ns + whole_ns / 2) / whole_ns);
    if (!count_plus_one)
      graph->uncounted_ns[event] += interval->cost_ns;
    else if (count)
      PARSPAN_VECTOR_PUSH(graph->counts, stream->top->strand, event, count);
  }
}

void parspan_counts_take_cycles(ParspanBuilder *builder, const Stream *stream,
                                const Interval *interval) {
  ParspanTaskUsage *usage = &facts_of_node(builder, stream->top->node)->usage;
  if (stream->cycles_per_ns < 0) {
    builder->graph->totals.uncounted_ns += interval->cost_ns;
    return;
  }
  usage->cycles += parspan_whole((double)interval->cost_ns * stream->cycles_per_ns);
  usage->counted_ns += interval->cost_ns;
}

void parspan_counts_miss(ParspanBuilder *builder, const Interval *interval) {
  for (uint32_t event = 0; event < builder->graph->n_events; event++)
    builder->graph->uncounted_ns[event] += interval->cost_ns;
}
