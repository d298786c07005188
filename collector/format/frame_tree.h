/* A tree of frames in which each is numbered once, in the order of arrival. Frame 0 is the root. */
#ifndef PMCB_FORMAT_FRAME_TREE_H
#define PMCB_FORMAT_FRAME_TREE_H

#include <stddef.h>
#include <stdint.h>

struct tree_frame {
    uint32_t parent;
    uint32_t module : 24, kind : 8;
    uint64_t address;
};

/* Start with frame_tree_new(). There may be millions, so it does without uthash's 56 bytes an entry. */
struct frame_tree {
    struct tree_frame *frames;
    size_t count;
    uint32_t *slots;
    size_t slot_count;
};

struct frame_tree frame_tree_new(void);
void frame_tree_free(struct frame_tree *tree);

/* 0 if it is not there. */
uint32_t frame_tree_find(const struct frame_tree *tree, struct tree_frame frame);

/* Gives it the next number, even if an equal one is there. */
uint32_t frame_tree_append(struct frame_tree *tree, struct tree_frame frame);

static inline uint32_t frame_tree_intern(struct frame_tree *tree, struct tree_frame frame)
{
    return frame_tree_find(tree, frame) ?: frame_tree_append(tree, frame);
}

#endif
