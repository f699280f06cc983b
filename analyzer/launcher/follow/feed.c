#include "launcher/follow/feed.h"

#include "profile/chunks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A chunk's place in the file. Events use it again and again. */
typedef struct {
  ParspanRoom room;
  ParspanChunkHeader seen;
  uint32_t taken; /* bytes of its records */
} Slot;

struct ParspanFeed {
  int fd;
  uint8_t *bytes;
  size_t size;
  uint64_t scanned;
  bool has_ended;
  bool damaged;
  ParspanChunkHeader clocks;
  GQueue facts;              /* Slot, in order */
  GHashTable *written;       /* Slot that the recorder has, or may take at any time */
  GQueue noted;              /* those of them with something new */
  GQueue spare;              /* Slot to be handed back */
  GHashTable *next_sequence; /* by stream */
};

static ParspanPartHeader *header_of(const ParspanFeed *feed) {
  return (ParspanPartHeader *)feed->bytes;
}

static ParspanChunkHeader *chunk_at(const ParspanFeed *feed, uint64_t offset) {
  return (ParspanChunkHeader *)(feed->bytes + offset);
}

static bool map_all(ParspanFeed *feed) {
  struct stat status;
  if (fstat(feed->fd, &status) != 0 || (size_t)status.st_size <= feed->size)
    return feed->bytes;
  size_t size = (size_t)status.st_size;
  void *bytes = feed->bytes ? mremap(feed->bytes, feed->size, size, MREMAP_MAYMOVE)
                            : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, feed->fd, 0);
  if (bytes == MAP_FAILED)
    return false;
  feed->bytes = bytes;
  feed->size = size;
  return true;
}

ParspanFeed *parspan_feed_open(const char *path) {
  g_autoptr(ParspanFeed) feed = g_new(ParspanFeed, 1);
  *feed = (ParspanFeed){.written = g_hash_table_new_full(NULL, NULL, g_free, NULL),
                        .next_sequence = g_hash_table_new(NULL, NULL),
                        .scanned = (uint64_t)getpagesize(),
                        .fd = open(path, O_RDWR | O_CLOEXEC)};
  return feed->fd >= 0 && map_all(feed) ? g_steal_pointer(&feed) : NULL;
}

void parspan_feed_free(ParspanFeed *feed) {
  if (feed->bytes) {
    __atomic_store_n(&parspan_exchange_of(header_of(feed))->is_given_up, 1, __ATOMIC_RELAXED);
    munmap(feed->bytes, feed->size);
  }
  if (feed->fd >= 0)
    close(feed->fd);
  g_queue_clear_full(&feed->facts, g_free);
  g_queue_clear_full(&feed->spare, g_free);
  g_queue_clear(&feed->noted);
  g_hash_table_unref(feed->written);
  g_hash_table_unref(feed->next_sequence);
  g_free(feed);
}

void parspan_feed_refuse(const char *path) {
  ParspanFeed *feed = parspan_feed_open(path);
  g_clear_pointer(&feed, parspan_feed_free);
}

static void add_slot(ParspanFeed *feed, const ParspanChunkHeader *header) {
  Slot *slot = g_new0(Slot, 1);
  slot->room = (ParspanRoom){feed->scanned, header->size};
  if (header->stream == PARSPAN_STREAM_FACTS)
    g_queue_push_tail(&feed->facts, slot);
  else
    g_hash_table_add(feed->written, slot);
  if (!feed->clocks.magic)
    feed->clocks = *header;
  feed->scanned += header->size;
}

/* Finds the chunks that have been appended. Returns false at one that is still being made. */
static bool scan(ParspanFeed *feed) {
  uint64_t end = __atomic_load_n(&header_of(feed)->size, __ATOMIC_ACQUIRE);
  if (feed->size < end)
    map_all(feed);
  while (feed->scanned < MIN(end, feed->size / PARSPAN_BLOCK_SIZE * PARSPAN_BLOCK_SIZE)) {
    ParspanChunkHeader header = parspan_chunk_copy_header(chunk_at(feed, feed->scanned));
    if (header.magic == PARSPAN_CHUNK_MAGIC && header.size &&
        header.size % PARSPAN_BLOCK_SIZE == 0 && header.size <= feed->size - feed->scanned)
      add_slot(feed, &header);
    else if (feed->has_ended)
      feed->scanned += PARSPAN_BLOCK_SIZE;
    else
      return false;
  }
  return feed->has_ended || feed->scanned >= end;
}

/* Returns whether it has anything new. */
static bool see(ParspanFeed *feed, Slot *slot) {
  const ParspanChunkHeader *chunk = chunk_at(feed, slot->room.offset);
  slot->seen = parspan_chunk_copy_header(chunk);
  return slot->seen.magic == PARSPAN_CHUNK_MAGIC &&
         (slot->seen.length > slot->taken || slot->seen.checksum);
}

static int by_age(const void *a, const void *b, void *unused) {
  const ParspanChunkHeader *first = &((const Slot *)a)->seen;
  const ParspanChunkHeader *second = &((const Slot *)b)->seen;
  return (first->anchor_ns > second->anchor_ns) - (first->anchor_ns < second->anchor_ns);
}

void parspan_feed_look(ParspanFeed *feed, bool has_ended) {
  feed->has_ended = has_ended;
  scan(feed);
  g_queue_clear(&feed->noted);
  GHashTableIter slots;
  g_hash_table_iter_init(&slots, feed->written);
  for (void *slot; g_hash_table_iter_next(&slots, &slot, NULL);)
    if (see(feed, slot))
      g_queue_push_tail(&feed->noted, slot);
  g_queue_sort(&feed->noted, by_age, NULL);
}

/* Gives the slot's new records. A chunk that does not check has none. */
static const uint8_t *take_records(ParspanFeed *feed, Slot *slot, uint32_t *length) {
  const ParspanChunkHeader *chunk = chunk_at(feed, slot->room.offset);
  bool checks =
      slot->seen.length >= slot->taken && parspan_chunk_checks(&slot->seen, chunk, slot->room.size);
  feed->damaged |= !checks;
  *length = checks ? slot->seen.length - slot->taken : 0;
  slot->taken += *length;
  return (const uint8_t *)(chunk + 1) + slot->taken - *length;
}

bool parspan_feed_take_facts(ParspanFeed *feed, GByteArray *facts) {
  bool has_all = scan(feed);
  for (Slot *slot; (slot = g_queue_peek_head(&feed->facts)) && see(feed, slot);) {
    uint32_t length;
    const uint8_t *records = take_records(feed, slot, &length);
    g_byte_array_append(facts, records, length);
    if (!slot->seen.checksum)
      break;
    g_free(g_queue_pop_head(&feed->facts));
  }
  return has_all;
}

static void retire(ParspanFeed *feed, Slot *slot) {
  g_hash_table_insert(feed->next_sequence, GUINT_TO_POINTER(slot->seen.stream),
                      GUINT_TO_POINTER(slot->seen.sequence + 1));
  feed->clocks.rate_cycles += slot->seen.rate_cycles;
  feed->clocks.rate_ns += slot->seen.rate_ns;
  g_hash_table_steal(feed->written, slot);
  g_queue_push_tail(&feed->spare, slot);
}

ParspanChunk *parspan_feed_take_events(ParspanFeed *feed) {
  for (Slot *slot; (slot = g_queue_pop_head(&feed->noted));) {
    if (slot->seen.sequence != GPOINTER_TO_UINT(g_hash_table_lookup(
                                   feed->next_sequence, GUINT_TO_POINTER(slot->seen.stream))))
      continue; /* the one before it was sealed after it was seen */
    ParspanChunk piece = {.header = slot->seen, .continues = slot->taken > 0};
    const uint8_t *records = take_records(feed, slot, &piece.header.length);
    if (slot->seen.checksum)
      retire(feed, slot);
    if (!piece.header.length)
      continue;
    ParspanChunk *copy = g_malloc(sizeof piece + piece.header.length);
    *copy = piece;
    copy->records = memcpy(copy + 1, records, piece.header.length);
    return copy;
  }
  return NULL;
}

uint64_t parspan_feed_next_ticks(const ParspanFeed *feed) {
  return feed->noted.head ? ((const Slot *)feed->noted.head->data)->seen.anchor_ticks : 0;
}

void parspan_feed_hand_back(ParspanFeed *feed) {
  ParspanExchange *exchange = parspan_exchange_of(header_of(feed));
  __atomic_store_n(&exchange->is_open, 1, __ATOMIC_SEQ_CST);
  if (!feed->spare.length && !feed->noted.length &&
      __atomic_load_n(&exchange->taken, __ATOMIC_ACQUIRE) == exchange->granted) {
    uint64_t waiting = __atomic_load_n(&exchange->waiting, __ATOMIC_RELAXED);
    uint64_t size = __atomic_load_n(&header_of(feed)->size, __ATOMIC_RELAXED);
    if (waiting)
      __atomic_store_n(&exchange->raised_cap, size + waiting * (uint64_t)getpagesize(),
                       __ATOMIC_RELAXED);
  }
  for (Slot *slot; (slot = g_queue_peek_head(&feed->spare));) {
    chunk_at(feed, slot->room.offset)->magic = slot->taken = 0;
    if (!parspan_exchange_grant(exchange, slot->room))
      break;
    g_hash_table_add(feed->written, g_queue_pop_head(&feed->spare));
  }
}

static gboolean is_untaken(void *slot, void *same, void *unused) {
  return ((Slot *)slot)->seen.magic == PARSPAN_CHUNK_MAGIC &&
         ((Slot *)slot)->seen.length > ((Slot *)slot)->taken;
}

bool parspan_feed_is_damaged(const ParspanFeed *feed) {
  return feed->damaged || (feed->has_ended && g_hash_table_find(feed->written, is_untaken, NULL));
}

int parspan_feed_stop_errno(const ParspanFeed *feed) {
  return (int)header_of(feed)->stop_errno;
}

bool parspan_feed_is_dismissed(const ParspanFeed *feed) {
  return parspan_exchange_is_dismissed(feed->bytes, feed->size);
}

ParspanChunkHeader parspan_feed_clocks(const ParspanFeed *feed) {
  return feed->clocks;
}
