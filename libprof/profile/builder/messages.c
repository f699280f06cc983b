/* A rank's messages and collectives, as ports. Ports with no work between them share a strand. */
#include "profile/builder/state.h"

static bool is_outgoing(const ParspanPort *port) {
  return port->kind == PARSPAN_PORT_SEND || port->kind == PARSPAN_PORT_ARRIVE;
}

/* The latest port, if the task has done nothing since; else NULL. */
static const ParspanPort *find_adjacent(const ParspanGraph *graph, const Task *task) {
  const ParspanPort *last = graph->ports.count ? &graph->ports.at[graph->ports.count - 1] : NULL;
  const ParspanStrand *strand = &graph->strands.at[task->strand];
  if (!last || strand->cost_ns || task->note || task->strand != graph->strands.count - 1)
    return NULL;
  bool has_edges = graph->edges.count && graph->edges.at[graph->edges.count - 1].to == task->strand;
  return last->strand == (is_outgoing(last) && !has_edges ? strand->previous : task->strand) ? last
                                                                                             : NULL;
}

void parspan_on_outgoing(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  const ParspanPort *last = find_adjacent(builder->graph, task);
  uint32_t strand = last && is_outgoing(last) ? last->strand : task->strand;
  PARSPAN_VECTOR_PUSH(builder->graph->ports, stream->event.operands[0], strand,
                      stream->event.tag == PARSPAN_EVENT_SEND ? PARSPAN_PORT_SEND
                                                              : PARSPAN_PORT_ARRIVE);
  if (strand == task->strand)
    parspan_task_continue(builder, task, strand);
}

void parspan_on_incoming(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  if (!find_adjacent(builder->graph, task))
    parspan_task_continue(builder, task, task->strand);
  PARSPAN_VECTOR_PUSH(builder->graph->ports, stream->event.operands[0], task->strand,
                      stream->event.tag == PARSPAN_EVENT_RECEIVED ? PARSPAN_PORT_RECEIVE
                                                                  : PARSPAN_PORT_DEPART,
                      (uint32_t)stream->event.operands[1]);
}

void parspan_on_unmatched(ParspanBuilder *builder, Stream *stream) {
  ParspanTotals *totals = &builder->graph->totals;
  if (!totals->unmatched_site && !builder->graph->is_outside)
    totals->unmatched_site = site_operand(builder, stream);
}
