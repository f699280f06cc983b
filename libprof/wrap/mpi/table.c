#include "wrap/mpi/table.h"

static ParspanMpiBucket *lock_bucket(ParspanMpiTable *table, ParspanMpiHandle handle) {
  ParspanMpiBucket *bucket =
      &table->buckets[handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PARSPAN_MPI_BUCKET_BITS)];
  parspan_spin_lock(&bucket->lock);
  return bucket;
}

static ParspanMpiItem **find_link(ParspanMpiBucket *bucket, ParspanMpiHandle handle) {
  ParspanMpiItem **link = &bucket->first;
  while (*link && (*link)->handle != handle)
    link = &(*link)->next;
  return link;
}

void *parspan_mpi_table_put(ParspanMpiTable *table, ParspanMpiHandle handle, ParspanMpiItem *item) {
  ParspanMpiBucket *bucket = lock_bucket(table, handle);
  ParspanMpiItem **link = find_link(bucket, handle);
  ParspanMpiItem *old = *link;
  *item = (ParspanMpiItem){.handle = handle, .next = old ? old->next : NULL};
  *link = item;
  parspan_spin_unlock(&bucket->lock);
  return old;
}

void *parspan_mpi_table_take(ParspanMpiTable *table, ParspanMpiHandle handle) {
  ParspanMpiBucket *bucket = lock_bucket(table, handle);
  ParspanMpiItem **link = find_link(bucket, handle);
  ParspanMpiItem *item = *link;
  if (item)
    *link = item->next;
  parspan_spin_unlock(&bucket->lock);
  return item;
}

void *parspan_mpi_table_visit(ParspanMpiTable *table, ParspanMpiHandle handle,
                              void *(*visit)(void *item)) {
  ParspanMpiBucket *bucket = lock_bucket(table, handle);
  ParspanMpiItem *item = *find_link(bucket, handle);
  void *result = item ? visit(item) : NULL;
  parspan_spin_unlock(&bucket->lock);
  return result;
}
