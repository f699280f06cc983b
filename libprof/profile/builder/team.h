/* A team's state, shared by teams.c and constructs.c. */
#pragma once

#include "profile/builder/state.h"

/* One instance of a worksharing construct. */
typedef struct {
  uint32_t node;
  uint32_t n_ended;   /* members that have left it */
  uint32_t n_inside;  /* those that are in it now */
  uint64_t found_key; /* for one that samples found: its site, and the constructs before it */
  bool may_be_noise;  /* its members' times differ only by chance */
  uint32_t n_timed;   /* members that ran estimated pieces, and their times for one part */
  double sum_part_ns;
  double slowest_part_ns;
  GHashTable *posts; /* strands, by key */
} Construct;

/* The stretch up to one barrier. */
typedef struct Phase {
  uint32_t references;
  Gate *members;         /* pending until they reach the barrier */
  GPtrArray *scopes;     /* Gate: the phase's own tasks, then any taskgroups open at its end */
  GPtrArray *constructs; /* in the order in which every member meets them */
  GPtrArray *found;      /* the constructs that samples found, or NULL */
  uint32_t n_forgotten;  /* before those, which every member has left */
  uint32_t end;          /* the strand that follows it all, once it is over */
  struct Phase *next;
} Phase;

struct Team {
  uint32_t references;
  uint32_t node;
  uint32_t fork_strand;
  uint32_t size; /* 0 until a member says */
  uint32_t entered;
  uint32_t left;
  uint64_t fork_ns;
  Phase *first; /* until all have entered */
  Phase *last;  /* the one in which the forking thread left */
  bool ends_in_barrier;
  bool is_serial;    /* so its one member runs in the forking task's place */
  bool is_outermost; /* forked by the main thread's serial code */
};

struct Member {
  Team *team;
  Phase *phase;
  uint32_t node;
  uint32_t rank;
  bool arrived;
  uint32_t barriers;          /* that it has passed */
  ParspanBlame since_barrier; /* on its own code */

  uint32_t n_constructs; /* met in this phase */
  bool in_construct;
  Construct *construct; /* NULL in one that the others do not meet */
  bool in_piece;
  bool is_share;
  bool has_pieces;
  uint32_t entry;        /* its last strand before the construct */
  uint64_t construct_ns; /* its estimated pieces' time, and their parts */
  uint64_t construct_parts;
  uint32_t binding;         /* of its share, counting from 1 */
  bool is_in_slice;         /* its construct is one that samples found */
  ParspanEvenness evenness; /* of its loop */
  double peak; /* how much longer the slowest of many threads would take over this share */

  /* Pieces that any thread could have run start from the anchor, not from each other. */
  Gate *pieces;
  uint32_t anchor;          /* 0 while it has run none since the last barrier */
  uint64_t lead_in_ns;      /* span of its own code since the anchor */
  uint32_t lead_in_of;      /* the strand with most of that, */
  uint64_t lead_in_most_ns; /* and how much */
  uint64_t lead_in_busy_ns; /* `busy_ns` when that was last brought up to date */
};

static inline Member *parspan_task_member(const Task *task) {
  return task->extras ? task->extras->member : NULL;
}

void parspan_construct_free(void *construct);
/* Ends the member's construct, if it is in one. */
void parspan_member_end_construct(ParspanBuilder *builder, Task *task);
void parspan_member_begin_solo(ParspanBuilder *builder, Task *task, uint32_t site);
/* `chunks` is 0 if they are not known. */
void parspan_member_begin_found_share(ParspanBuilder *builder, Task *task, uint32_t site,
                                      uint64_t chunks);
