/* The messages that wait in a node. One that there is no memory for is dropped, and so is unseen.
 */
#include "flow.h"

#include <stdlib.h>

#define FIRST_SIZE 4

typedef struct Match {
  struct Match *next;
  uint64_t hash;
  uint64_t key;
  unsigned arrived;
} Match;

typedef struct ParspanMatches {
  size_t size; /* a power of two */
  size_t count;
  Match *lists[];
} Matches;

static void *allocate(size_t size) {
  PARSPAN_VISIT();
  return calloc(1, size);
}

void parspan_message_share(ParspanThread *thread, uint64_t *key) {
  if (!*key)
    return;
  uint64_t next = parspan_tbb_new_key(thread);
  parspan_emit2(thread, PARSPAN_EVENT_FOLLOW, *key, next);
  *key = next;
}

void parspan_message_take(ParspanThread *thread, uint64_t key) {
  if (key)
    parspan_emit2(thread, PARSPAN_EVENT_FOLLOW, key, 0);
}

void parspan_message_drop(ParspanThread *thread, uint64_t key) {
  parspan_message_take(thread, key);
  if (key)
    parspan_emit2(thread, PARSPAN_EVENT_PASS, 0, PARSPAN_PASS_ON);
}

uint64_t parspan_message_pass(ParspanThread *thread) {
  uint64_t key = parspan_tbb_new_key(thread);
  parspan_emit2(thread, PARSPAN_EVENT_PASS, key, PARSPAN_PASS_ON);
  return key;
}

static ParspanHeld *place_of(const ParspanRing *ring, size_t number) {
  return &ring->at[number & (ring->size - 1)];
}

uint64_t *parspan_ring_find(const ParspanRing *ring, size_t number) {
  ParspanHeld *held = ring->size ? place_of(ring, number) : NULL;
  return held && held->key && held->number == number ? &held->key : NULL;
}

static bool grow(ParspanRing *ring) {
  ParspanRing old = *ring;
  size_t size = old.size ? 2 * old.size : FIRST_SIZE;
  ParspanHeld *at = allocate(size * sizeof *at);
  if (!at)
    return false;
  ring->at = at;
  ring->size = size;
  for (size_t i = 0; i < old.size; i++)
    if (old.at[i].key)
      *place_of(ring, old.at[i].number) = old.at[i];
  free(old.at);
  return true;
}

static bool has_room(const ParspanRing *ring, size_t number, size_t head) {
  const ParspanHeld *held = ring->size ? place_of(ring, number) : NULL;
  return held && (!held->key || held->number == number || held->number < head);
}

void parspan_ring_put(ParspanThread *thread, ParspanRing *ring, size_t number, uint64_t key,
                      size_t head) {
  while (!has_room(ring, number, head)) {
    if (!grow(ring)) {
      parspan_message_drop(thread, key);
      return;
    }
  }
  parspan_message_drop(thread, place_of(ring, number)->key);
  *place_of(ring, number) = (ParspanHeld){.number = number, .key = key};
}

void parspan_ring_push(ParspanThread *thread, ParspanRing *ring, uint64_t key) {
  parspan_ring_put(thread, ring, ring->tail++, key, ring->head);
}

static uint64_t take(ParspanRing *ring, size_t number) {
  uint64_t *held = parspan_ring_find(ring, number);
  uint64_t key = held ? *held : 0;
  if (held)
    *held = 0;
  return key;
}

uint64_t parspan_ring_pop(ParspanRing *ring) {
  return ring->head < ring->tail ? take(ring, ring->head++) : 0;
}

uint64_t parspan_ring_withdraw(ParspanRing *ring, uint64_t key) {
  if (ring->head == ring->tail)
    return 0;
  uint64_t newest = take(ring, --ring->tail);
  for (size_t number = ring->tail; newest != key && number-- > ring->head;) {
    uint64_t *held = parspan_ring_find(ring, number);
    if (held && *held == key) {
      *held = newest;
      return key;
    }
  }
  return newest;
}

void parspan_ring_clear(ParspanThread *thread, ParspanRing *ring) {
  for (size_t i = 0; i < ring->size; i++)
    parspan_message_drop(thread, ring->at[i].key);
  free(ring->at);
  *ring = (ParspanRing){.arriving = ring->arriving};
}

static Match **list_of(Matches *matches, uint64_t hash) {
  return &matches->lists[(hash * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (matches->size - 1)];
}

static void make_room(ParspanNode *node) {
  Matches *old = node->matches;
  size_t size = old ? 2 * old->size : FIRST_SIZE;
  Matches *matches =
      !old || old->count > old->size ? allocate(sizeof *old + size * sizeof(Match *)) : NULL;
  if (!matches)
    return;
  *matches = (Matches){.size = size, .count = old ? old->count : 0};
  for (size_t i = 0; old && i < old->size; i++) {
    for (Match *match; (match = old->lists[i]);) {
      old->lists[i] = match->next;
      match->next = *list_of(matches, match->hash);
      *list_of(matches, match->hash) = match;
    }
  }
  free(old);
  node->matches = matches;
}

/* Where the list has it, or NULL without memory. */
static Match **find_match(ParspanNode *node, uint64_t hash) {
  make_room(node);
  Match **link = node->matches ? list_of(node->matches, hash) : NULL;
  while (link && *link && (*link)->hash != hash)
    link = &(*link)->next;
  if (link && !*link && (*link = allocate(sizeof **link))) {
    (*link)->hash = hash;
    node->matches->count++;
  }
  return link && *link ? link : NULL;
}

uint64_t parspan_match_add(ParspanThread *thread, ParspanNode *node, uint64_t hash) {
  Match **link = find_match(node, hash);
  if (!link) {
    parspan_message_drop(thread, parspan_message_pass(thread));
    return 0;
  }
  Match *match = *link;
  parspan_message_take(thread, match->key);
  uint64_t key = match->key = parspan_message_pass(thread);
  if (++match->arrived < node->shape->n_ports)
    return 0;
  *link = match->next;
  node->matches->count--;
  free(match);
  return key;
}

void parspan_matches_clear(ParspanThread *thread, ParspanNode *node) {
  for (size_t i = 0; node->matches && i < node->matches->size; i++) {
    for (Match *match; (match = node->matches->lists[i]); free(match)) {
      node->matches->lists[i] = match->next;
      parspan_message_drop(thread, match->key);
    }
  }
  free(node->matches);
  node->matches = NULL;
}
