/* The shared memory in which the timer's samples go from the program's processes to the launcher.
 * It is never stored, so both sides are always of one build. */
#pragma once

#include "format/registers.h"

#include <stddef.h>

/* Not a round number, which a program's own rhythm might keep step with. */
#define PARSPAN_SAMPLE_PERIOD_NS 1993000U
#define PARSPAN_SAMPLE_STACK_SIZE 8192U
#define PARSPAN_RING_MAGIC UINT64_C(0x31676e6972737270)
#define PARSPAN_RING_SLOTS 2048U

/* A writer takes any free slot, so one that is stopped or killed in a slot holds up nobody. */
typedef enum {
  PARSPAN_SLOT_FREE,
  PARSPAN_SLOT_TAKEN,
  PARSPAN_SLOT_FULL,
} ParspanSlotState;

typedef enum {
  PARSPAN_SLOT_SAMPLE,   /* `bytes` is the stack, from its pointer up */
  PARSPAN_SLOT_EXEC,     /* `bytes` is the lines of /proc/PID/maps that are of code */
  PARSPAN_SLOT_FORK,     /* `tid` is the parent's process ID */
  PARSPAN_SLOT_GAVE_WAY, /* the program took the signal for itself */
} ParspanSlotKind;

typedef struct {
  uint32_t kind;
  uint32_t pid;
  uint32_t tid;
  uint32_t weight_ns;
  uint32_t fault_ns; /* of that, in page faults */
  uint64_t ticks;
  ParspanRegisters registers;
  uint64_t size;
  uint8_t bytes[PARSPAN_SAMPLE_STACK_SIZE];
} ParspanSlot;

typedef struct {
  uint64_t magic;
  int32_t launcher; /* its process ID */
  uint32_t is_closed;
  uint32_t next; /* where to look for a free slot; each drain resets it, so few pages are touched */
  uint64_t lost;
  uint8_t states[PARSPAN_RING_SLOTS];
  ParspanSlot slots[PARSPAN_RING_SLOTS];
} ParspanRing;
