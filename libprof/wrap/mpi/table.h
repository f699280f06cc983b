/* What we keep for a handle. Each bucket has its own lock, so threads seldom meet. */
#pragma once

#include "record/guest.h"
#include "wrap/mpi/abi.h"

#define PARSPAN_MPI_BUCKET_BITS 12

/* The first member of whatever a table holds. */
typedef struct ParspanMpiItem {
  ParspanMpiHandle handle;
  struct ParspanMpiItem *next;
} ParspanMpiItem;

typedef struct {
  ParspanSpinLock lock;
  ParspanMpiItem *first;
} ParspanMpiBucket;

typedef struct {
  ParspanMpiBucket buckets[1 << PARSPAN_MPI_BUCKET_BITS];
} ParspanMpiTable;

/* These two give the caller the item that had the handle, or NULL. */
void *parspan_mpi_table_put(ParspanMpiTable *table, ParspanMpiHandle handle, ParspanMpiItem *item);
void *parspan_mpi_table_take(ParspanMpiTable *table, ParspanMpiHandle handle);
/* Calls `visit` under the lock, and returns its result; NULL if there is no such item. */
void *parspan_mpi_table_visit(ParspanMpiTable *table, ParspanMpiHandle handle,
                              void *(*visit)(void *item));
