/* A thread's counts of the events of --events, from one of its records to the next. */
#pragma once

#include "format/countable.h"
#include "format/encoding.h"
#include "record/counter.h"

#define PARSPAN_COUNTS_ROOM (3 + PARSPAN_MAX_EVENTS * PARSPAN_VARINT_MAX)

/* The kernel's totals for a thread. All zero at its birth. */
typedef struct {
  uint64_t minor_faults;
  uint64_t major_faults;
  uint64_t switches;
  uint64_t migrations;
  uint64_t own_switches; /* from waiting for the count of migrations, and left out above */
  uint64_t own_migrations;
  int cpu_plus_one; /* 0: not known */
} ParspanUsage;

typedef struct {
  const ParspanCountables *events;
  bool has_hardware;
  bool has_software;
  bool has_migrations;
  ParspanUsage usage;
  uint32_t missed; /* a bit for each event that was not counted all the time */
  uint64_t counts[PARSPAN_MAX_EVENTS];
  ParspanCounter counters[PARSPAN_MAX_EVENTS];
} ParspanTally;

/* Counts from the calling thread's birth, which hardware events cannot. `events` must outlive it.
 */
void parspan_tally_init(ParspanTally *tally, const ParspanCountables *events);
/* An event that gets no counter is never counted. */
void parspan_tally_open(ParspanTally *tally);
void parspan_tally_close(ParspanTally *tally);

/* These add what has happened since the last reading. The second makes a system call. */
void parspan_tally_read_hardware(ParspanTally *tally, ParspanReadPmc read_pmc);
void parspan_tally_read_software(ParspanTally *tally);
/* These leave it out. */
void parspan_tally_skip_hardware(ParspanTally *tally, ParspanReadPmc read_pmc);
void parspan_tally_skip_software(ParspanTally *tally);

/* Writes a COUNTS record unless every count is a true 0, and starts again from there. */
uint8_t *parspan_tally_put(ParspanTally *tally, uint8_t *at);
