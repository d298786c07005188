#include "format/frame_tree.h"

#include "base/tables.h"

enum { FIRST_SLOTS = 64 };

_Static_assert(sizeof(struct tree_frame) == 16, "frames are compared as bytes");

struct frame_tree frame_tree_new(void)
{
    struct frame_tree tree = {.slots = xcalloc(FIRST_SLOTS, sizeof *tree.slots), .slot_count = FIRST_SLOTS};
    (void)APPEND(tree.frames, tree.count);
    return tree;
}

void frame_tree_free(struct frame_tree *tree)
{
    free(tree->frames);
    free(tree->slots);
}

static uint32_t *slot_of(const struct frame_tree *tree, const struct tree_frame *frame)
{
    for (size_t at = hash_words(frame, sizeof *frame);; at++) {
        uint32_t *slot = &tree->slots[at & (tree->slot_count - 1)];
        if (!*slot || memcmp(&tree->frames[*slot], frame, sizeof *frame) == 0)
            return slot;
    }
}

uint32_t frame_tree_find(const struct frame_tree *tree, struct tree_frame frame)
{
    return *slot_of(tree, &frame);
}

uint32_t frame_tree_append(struct frame_tree *tree, struct tree_frame frame)
{
    uint32_t number = (uint32_t)tree->count, first_new = number;
    *APPEND(tree->frames, tree->count) = frame;
    if (2 * tree->count > tree->slot_count) {
        free(tree->slots);
        tree->slots = xcalloc(tree->slot_count *= 2, sizeof *tree->slots);
        first_new = 1;
    }
    for (uint32_t i = first_new; i <= number; i++) {
        uint32_t *slot = slot_of(tree, &tree->frames[i]);
        *slot = *slot ?: i;
    }
    return number;
}
