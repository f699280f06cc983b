/* Finds the function that a caller would have reached without our wrapper of it. */
#pragma once

#include "record/recorder.h"

typedef struct ParspanMpiBinding {
  ParspanModule callers;
  void *real;
  struct ParspanMpiBinding *next;
} ParspanMpiBinding;

typedef struct {
  const char *name;
  void *global;             /* where the global scope has one, every caller is bound to it */
  ParspanMpiBinding *local; /* each plug-in may bring its own; the list only grows */
} ParspanMpiEntry;

/* NULL if no library in the process has it. */
void *parspan_mpi_bind(ParspanMpiEntry *entry, const void *caller);
/* A function or variable of the caller's MPI that we do not wrap, or NULL. */
void *parspan_mpi_find(const char *name, const void *caller);
