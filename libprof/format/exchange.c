#include "format/exchange.h"

#include "format/aside.h"
#include "format/folder.h"

#include <fcntl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

/* Each thread holds a chunk, so a small bound needs small ones. */
#define LEAST_CHUNKS 256U
#define PAUSE_NS 250000U
#define WAITERS_PER_PAUSE 2U
#define LONGEST_PAUSE_NS 250000000U
#define PAUSES_BETWEEN_CHECKS 16U

bool parspan_exchange_is_open(const void *part, size_t size) {
  return size >= PARSPAN_BLOCK_SIZE &&
         __atomic_load_n(&parspan_exchange_of(part)->is_open, __ATOMIC_ACQUIRE) == 1;
}

bool parspan_exchange_is_dismissed(const void *part, size_t size) {
  return size >= PARSPAN_BLOCK_SIZE && parspan_exchange_of(part)->is_dismissed == 1;
}

size_t parspan_exchange_used_size(const void *part, size_t size) {
  if (size < PARSPAN_BLOCK_SIZE ||
      __atomic_load_n(&parspan_exchange_of(part)->is_padded, __ATOMIC_ACQUIRE) != 1)
    return size;
  uint64_t used = __atomic_load_n(&((const ParspanPartHeader *)part)->size, __ATOMIC_ACQUIRE);
  return used >= PARSPAN_BLOCK_SIZE && size - used <= PARSPAN_MAX_PADDING ? used : size;
}

static bool take_grant(ParspanExchange *exchange, ParspanRoom *room) {
  uint64_t taken = __atomic_load_n(&exchange->taken, __ATOMIC_ACQUIRE);
  while (taken != __atomic_load_n(&exchange->granted, __ATOMIC_ACQUIRE)) {
    ParspanRoom grant = exchange->grants[taken % PARSPAN_EXCHANGE_GRANTS];
    if (__atomic_compare_exchange_n(&exchange->taken, &taken, taken + 1, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
      *room = grant;
      return true;
    }
  }
  return false;
}

static bool append(ParspanPartHeader *header, uint64_t cap, ParspanRoom *room) {
  room->offset = __atomic_load_n(&header->size, __ATOMIC_RELAXED);
  while (room->offset + room->size <= cap)
    if (__atomic_compare_exchange_n(&header->size, &room->offset, room->offset + room->size, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return true;
  return false;
}

static bool take_at_once(ParspanPartHeader *header, ParspanBound bound, ParspanRoom *room) {
  ParspanExchange *exchange = parspan_exchange_of(header);
  uint64_t raised_cap = __atomic_load_n(&exchange->raised_cap, __ATOMIC_RELAXED);
  return take_grant(exchange, room) ||
         append(header, MAX(bound.max_size / 4 * 3, raised_cap), room);
}

/* The more threads wait, the longer each sleeps, or their waking would starve the launcher. */
static void pause_among(uint64_t waiting) {
  uint64_t pause_ns = MIN(howmany(waiting, WAITERS_PER_PAUSE) * PAUSE_NS, LONGEST_PAUSE_NS);
  nanosleep(&(struct timespec){.tv_nsec = (long)pause_ns}, NULL);
}

static int look_for_keeper(void *path) {
  errno = 0;
  if (parspan_file_is_locked(AT_FDCWD, path))
    return 0;
  return errno == EMFILE ? EMFILE : PARSPAN_STOP_UNFOLLOWED;
}

static bool wait_for_room(ParspanPartHeader *header, ParspanBound bound, ParspanRoom *room) {
  ParspanExchange *exchange = parspan_exchange_of(header);
  bool has_room = false;
  __atomic_fetch_add(&exchange->waiting, 1, __ATOMIC_RELAXED);
  for (unsigned pauses = 1; !has_room && !__atomic_load_n(&exchange->is_given_up, __ATOMIC_RELAXED);
       pauses++) {
    if (pauses % PAUSES_BETWEEN_CHECKS == 0 &&
        parspan_aside(look_for_keeper, (void *)bound.keeper) != 0)
      __atomic_store_n(&exchange->is_given_up, 1, __ATOMIC_RELAXED);
    pause_among(__atomic_load_n(&exchange->waiting, __ATOMIC_RELAXED));
    has_room = take_at_once(header, bound, room);
  }
  __atomic_fetch_sub(&exchange->waiting, 1, __ATOMIC_RELAXED);
  return has_room;
}

bool parspan_exchange_take(ParspanPartHeader *header, ParspanBound bound, ParspanRoom *room) {
  uint64_t page = (uint64_t)getpagesize();
  room->size = MIN(room->size, MAX(bound.max_size / LEAST_CHUNKS / page, 1) * page);
  if (bound.keeper && take_at_once(header, bound, room))
    return true;
  ParspanRoom least = {.size = page};
  if (!bound.keeper || !wait_for_room(header, bound, &least))
    return append(header, bound.max_size / 8 * 7, room); /* the rest is for facts and samples */
  *room = least;
  return true;
}

bool parspan_exchange_grant(ParspanExchange *exchange, ParspanRoom room) {
  if (exchange->granted - __atomic_load_n(&exchange->taken, __ATOMIC_ACQUIRE) >=
      PARSPAN_EXCHANGE_GRANTS)
    return false;
  exchange->grants[exchange->granted % PARSPAN_EXCHANGE_GRANTS] = room;
  __atomic_store_n(&exchange->granted, exchange->granted + 1, __ATOMIC_RELEASE);
  return true;
}
