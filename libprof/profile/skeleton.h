/* What the evaluator needs of a graph that no cost changes. All evaluations of it share one. */
#pragma once

#include "profile/graph.h"

/* The evaluator takes strands in blocks of this many, a multiple of a word's bits. */
#define PARSPAN_BLOCK 2048U
/* In `head_of`: the node is an instance with one strand and no children, and needs no head. */
#define PARSPAN_IS_LONE (1U << 31)

/* A node whose totals are needed: a site's instance that lies in no other of the same site, or a
 * member's part of a shared one. The heads above a node show every site that is above it. */
typedef struct {
  uint32_t parent; /* a head */
  uint32_t node;
} ParspanHead;

typedef struct {
  uint64_t instances;
  uint64_t own_strands;
} ParspanSiteCount;

/* Of 64 strands, those that a strand in a later block follows. Only they are remembered once their
 * own block is done, and in most programs they are few. */
typedef struct {
  uint64_t bits;
  uint32_t earlier; /* how many such strands come before these */
} ParspanCarried;

typedef struct {
  const ParspanGraph *graph;
  PARSPAN_VECTOR(ParspanHead) heads; /* the program's is first; a parent precedes its children */
  uint32_t *head_of;                 /* by node: the nearest at or above it */
  ParspanSiteCount *sites;
  ParspanCarried *carried;
  uint32_t n_carried;
} ParspanSkeleton;

/* `with_lone` gives heads to the lone instances too. */
ParspanSkeleton *parspan_skeleton_new(const ParspanGraph *graph, bool with_lone);
void parspan_skeleton_free(ParspanSkeleton *skeleton);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanSkeleton, parspan_skeleton_free)

static inline uint32_t parspan_head_of(const ParspanSkeleton *skeleton, uint32_t node) {
  return skeleton->head_of[node] & ~PARSPAN_IS_LONE;
}

static inline const ParspanNode *parspan_head_node(const ParspanSkeleton *skeleton, uint32_t head) {
  return &skeleton->graph->nodes.at[skeleton->heads.at[head].node];
}

/* A carried strand's place among them all. */
static inline uint32_t parspan_carried_rank(const ParspanSkeleton *skeleton, uint32_t strand) {
  const ParspanCarried *word = &skeleton->carried[strand / 64];
  return word->earlier +
         (uint32_t)__builtin_popcountll(word->bits & ((UINT64_C(1) << strand % 64) - 1));
}
