/* Gates collect the ends of tasks until something waits for them. */
#include "profile/builder/state.h"

Gate *parspan_gate_new(ParspanBuilder *builder) {
  Gate *gate = builder->free_gates;
  if (gate)
    builder->free_gates = gate->outer;
  else
    g_ptr_array_add(builder->all_gates, gate = g_new(Gate, 1));
  *gate = (Gate){.references = 1};
  return gate;
}

void parspan_gate_free(ParspanBuilder *builder, Gate *gate) {
  do {
    Gate *outer = gate->outer;
    parspan_gate_clear(builder, gate);
    gate->outer = builder->free_gates;
    builder->free_gates = gate;
    gate = outer;
  } while (gate && --gate->references == 0);
}

void parspan_gate_add(ParspanBuilder *builder, Gate *gate, uint32_t strand) {
  uint32_t cell = builder->free_cell;
  if (cell)
    builder->free_cell = builder->cells.at[cell].next;
  else
    cell = PARSPAN_VECTOR_PUSH(builder->cells, 0);
  builder->cells.at[cell] = (Cell){strand, gate->first_cell};
  if (!gate->first_cell)
    gate->last_cell = cell;
  gate->first_cell = cell;
}

void parspan_gate_arrive(ParspanBuilder *builder, Gate *gate, uint32_t strand, uint64_t now_ns) {
  if (!gate)
    return;
  if (strand)
    parspan_gate_add(builder, gate, strand);
  gate->ready_ns = MAX(gate->ready_ns, now_ns);
  if (--gate->pending == 0 && gate->watched) {
    gate->watched = false;
    parspan_schedule_wake(builder, (uintptr_t)gate);
  }
  parspan_gate_unref(builder, gate);
}

bool parspan_gate_is_open(ParspanBuilder *builder, Gate *gate, uint64_t *ready_ns) {
  if (!gate)
    return true;
  if (gate->pending > 0) {
    gate->watched = true;
    return not_until(builder, (uintptr_t)gate);
  }
  *ready_ns = MAX(*ready_ns, gate->ready_ns);
  return true;
}

void parspan_gate_clear(ParspanBuilder *builder, Gate *gate) {
  if (!gate || !gate->first_cell)
    return;
  builder->cells.at[gate->last_cell].next = builder->free_cell;
  builder->free_cell = gate->first_cell;
  gate->first_cell = 0;
}

void parspan_gate_move(ParspanBuilder *builder, Gate *from, Gate *to) {
  if (!from || !from->first_cell || !to)
    return;
  builder->cells.at[from->last_cell].next = to->first_cell;
  if (!to->first_cell)
    to->last_cell = from->last_cell;
  to->first_cell = from->first_cell;
  from->first_cell = 0;
}

void parspan_gate_join(ParspanBuilder *builder, Gate *gate) {
  for (uint32_t cell = gate ? gate->first_cell : 0; cell; cell = builder->cells.at[cell].next)
    parspan_graph_add_edge(builder->graph, builder->cells.at[cell].strand);
  parspan_gate_clear(builder, gate);
}

uint32_t parspan_gate_collapse(ParspanBuilder *builder, Gate *gate) {
  if (!gate || !gate->first_cell)
    return 0;
  if (gate->first_cell != gate->last_cell) {
    uint32_t strand = parspan_graph_add_strand(builder->graph, 0, 0);
    parspan_gate_join(builder, gate);
    parspan_gate_add(builder, gate, strand);
  }
  return builder->cells.at[gate->first_cell].strand;
}
