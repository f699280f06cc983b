/* Copies a part's records out as its process writes them, and hands the chunks back. */
#pragma once

#include "format/exchange.h"
#include "profile/part.h"

typedef struct ParspanFeed ParspanFeed;

/* NULL, with errno set, if the part cannot be opened. */
ParspanFeed *parspan_feed_open(const char *path);
/* The recorder waits for nothing after this. */
void parspan_feed_free(ParspanFeed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanFeed, parspan_feed_free)
/* Tells the recorder the same of a part that is not followed. */
void parspan_feed_refuse(const char *path);

/* Notes the events that have been written. `has_ended` says that no more will be. */
void parspan_feed_look(ParspanFeed *feed, bool has_ended);
/* Appends the new facts. Returns false if some that the noted events need may still be hidden. */
bool parspan_feed_take_facts(ParspanFeed *feed, GByteArray *facts);
/* The next run of noted events, oldest first, or NULL. g_free() frees it with its records. */
ParspanChunk *parspan_feed_take_events(ParspanFeed *feed);
/* When the oldest noted chunk that has not been taken was begun, or 0 if there is none. */
uint64_t parspan_feed_next_ticks(const ParspanFeed *feed);
/* Lets the recorder write over what has been taken. The part needs its snapshot from then on. */
void parspan_feed_hand_back(ParspanFeed *feed);

/* For a part that has ended and been taken: whether any of it was unreadable. */
bool parspan_feed_is_damaged(const ParspanFeed *feed);
int parspan_feed_stop_errno(const ParspanFeed *feed);
bool parspan_feed_is_dismissed(const ParspanFeed *feed);
/* The header of the part's first chunk, with the cycles and CPU time of all that were sealed. */
ParspanChunkHeader parspan_feed_clocks(const ParspanFeed *feed);
