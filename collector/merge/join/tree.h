/* One thread's call tree, open to change. The shim's nodes keep their numbers. Private to merge/. */
#ifndef PMCB_JOIN_TREE_H
#define PMCB_JOIN_TREE_H

#include "format/frame_tree.h"
#include "format/samples.h"

struct node_cost {
    int64_t sum;
    double variance;
};

struct joined_tree {
    struct frame_tree nodes;
    size_t stored_count; /* those that the shim made */
    unsigned kinds;      /* of cost, by enum sample_kind */
    uint64_t *calls;
    struct node_cost *costs;
    bool has_merged;
};

/* A thread with no nodes gets a root. */
struct joined_tree joined_tree_read(const struct stored_thread *thread);
void joined_tree_write(const struct joined_tree *tree, struct byte_buffer *rows);
void joined_tree_free(struct joined_tree *tree);

static inline struct node_cost *cost_of(const struct joined_tree *tree, uint32_t node, unsigned kind)
{
    return &tree->costs[(size_t)node * tree->kinds + kind];
}

static inline enum node_kind kind_of(const struct joined_tree *tree, uint32_t node)
{
    return tree->nodes.frames[node].kind;
}

/* Finds or adds it. A full tree gives the parent. */
uint32_t joined_tree_child(struct joined_tree *tree, uint32_t parent, unsigned kind, uint32_t module,
                           uint64_t key);

/* The same for the frames of a path, outermost first, whose `parent` fields are not used. */
uint32_t joined_tree_path(struct joined_tree *tree, uint32_t parent, const struct tree_frame *frames,
                          size_t count);

#endif
