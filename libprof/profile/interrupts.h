/* Takes interrupts out of a run: a strand that took a little less in another run had one. */
#pragma once

#include "profile/run.h"

/* What an interrupt adds to a strand. A greater difference is taken to be the program's own. */
#define PARSPAN_INTERRUPT_LEAST_NS 2000
#define PARSPAN_INTERRUPT_MOST_NS 300000

typedef struct ParspanInterrupts ParspanInterrupts;

ParspanInterrupts *parspan_interrupts_new(ParspanRun *run);
void parspan_interrupts_free(ParspanInterrupts *interrupts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanInterrupts, parspan_interrupts_free)

/* `other` is a run of the same build, and is not needed afterwards. */
void parspan_interrupts_compare(ParspanInterrupts *interrupts, const ParspanRun *other);
/* The work that has been found to be interrupts so far. */
uint64_t parspan_interrupts_total_ns(const ParspanInterrupts *interrupts);
/* Lowers the costs of the run's strands. Call it before anything has evaluated them. */
void parspan_interrupts_remove(const ParspanInterrupts *interrupts);
