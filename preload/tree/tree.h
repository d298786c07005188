/*
 * A thread's call tree. Its nodes, with their counts and sums, are in shared memory; what is needed
 * to find them is private. A cache of edges lets a hook take its step with one lookup.
 */
#ifndef PMCB_TREE_H
#define PMCB_TREE_H

#include "arena.h"
#include "control/rules.h"
#include "tree/map.h"

struct module;

enum { ROOT = 0 };

/* The private side of a node. */
struct branch {
    struct node *node;
    uint64_t identity; /* of its function, whatever the path */
    uint32_t parent;
    uint16_t depth;
    uint8_t kind;
    bool is_exact;     /* its segments are read at both ends */
    uint32_t triggers; /* as in struct rule */
    uint32_t span;     /* its NODE_EXACT */
};

/*
 * Calling `key` from a parent leads to `child`. An edge holds only at the stack distance at which it
 * was checked, so the same comparison notices a jump, a signal or a change of stack.
 */
struct edge {
    uintptr_t key; /* a function's address, or the hash of an unwound chain */
    uint64_t *calls;
    uint64_t from; /* see edge_origin() */
    union {
        struct {
            uint32_t child, is_skipped;
        };
        uint64_t step; /* both, for copying to a frame */
    };
};

struct tree {
    struct branch *branches;
    uint32_t count, capacity;
    struct map *index; /* of children, texts and modules */
    struct chain_page *node_page, *note_page;
    uint32_t node_offset, modules, texts;

    struct edge *edge_tables[2]; /* for recording off and on; only the second counts calls */
    uint32_t edges_added;
    uint64_t uncounted;
    bool has_gaps; /* uninstrumented code has called instrumented code */
};

/* What a node stands for. */
struct target {
    enum node_kind kind;
    const struct module *module;
    uintptr_t address;
    const char *text; /* in place of an address */
    uint64_t text_hash;
    size_t text_length;
    struct rule rule;
};

/* Runs aside, and empties a tree that was used before. */
bool tree_start(struct thread *thread);

/* The node for `target` under `parent`, made if need be. With no memory for it, ROOT. */
uint32_t tree_child(struct thread *thread, uint32_t parent, const struct target *target);

/* Adds a field to the thread's chunk: bytes, or with none the number `size`. Runs aside. */
bool tree_note(struct thread *thread, enum thread_field id, const void *bytes, size_t size);

/* Two stacks are never an exact multiple of 16 TiB apart by chance. */
static inline uint64_t edge_origin(uint32_t parent, uintptr_t distance)
{
    return distance << 20 | parent;
}
_Static_assert(MAX_NODES <= 1 << 20, "a parent must fit");

/* To be masked with the thread's edge_mask. */
static inline uintptr_t edge_offset(uintptr_t key, uint64_t from)
{
    return ((key + from) * UINT64_C(0x9e3779b97f4a7c15)) >> 42;
}

/* Edges (edges.c). */
bool edges_start(struct thread *thread);
void edges_add(struct thread *thread, struct edge edge);
void edges_select(struct thread *thread, bool recording);
void edges_forget(struct thread *thread);

#endif
