/*
 * Edges let a hook step through the tree by itself. Programs repeat themselves, so each edge names
 * the one that followed it last time, and a hook checks that guess with two comparisons. Only a
 * wrong guess costs a hash lookup. Edges are named by their offset in bytes; edge 0 matches nothing.
 */
#ifndef PMCB_EDGES_H
#define PMCB_EDGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct thread;

/*
 * Calling `key` from a node leads to `child`. An edge holds only at the stack distance at which it
 * was checked, so the same comparison notices a jump, a signal or a change of stack.
 */
struct edge {
    uintptr_t key; /* a function's address, or the hash of an unwound chain */
    uint64_t *calls;
    uint32_t distance;
    uint32_t child;
    uint32_t first, next; /* the guesses: the child's first call, and the caller's next */
};

struct edge_entry {
    uint32_t parent, edge;
};

/* Arrays that are outgrown stay until the thread ends, as an interrupted hook may still be in one. */
struct edges {
    uint8_t *in_use;
    struct edge_entry *index;
    uint32_t index_mask, count, capacity;
    uint32_t epoch;         /* changes when all are forgotten */
    struct edge *tables[2]; /* the same edges for recording off and on; only the second counts calls */
    uint64_t uncounted;
};

/* An edge that was found. */
struct step_in {
    uint64_t *calls;
    uint32_t edge, child;
};

/* A frame's link names the guess for its next call: an edge's `first` or, 4 bytes on, its `next`. */
static inline uint32_t link_into(uint32_t edge)
{
    return edge;
}

static inline uint32_t link_after(uint32_t edge)
{
    return edge + sizeof(uint32_t);
}

static inline uint32_t *edge_guess(uint8_t *edges, uint32_t link)
{
    return (uint32_t *)(edges + link + offsetof(struct edge, first));
}

static inline uint32_t edge_distance(uintptr_t caller_sp, uintptr_t sp)
{
    uintptr_t distance = caller_sp - sp;
    __asm__("" : "+r"(distance)); /* or gcc truncates the stack pointer by way of memory */
    return (uint32_t)distance;
}

static inline uint32_t edge_hash(uint32_t parent, uintptr_t key, uint32_t distance)
{
    return (uint32_t)((key + ((uint64_t)distance << 20 | parent)) * UINT64_C(0x9e3779b97f4a7c15) >> 40);
}

/* Runs aside. */
bool edges_start(struct thread *thread);

/* Adds an edge from the top frame. Returns the link for the new frame, or 0. */
uint32_t edges_add(struct thread *thread, struct edge edge);

void edges_select(struct thread *thread, bool recording);
void edges_forget(struct thread *thread);

#endif
