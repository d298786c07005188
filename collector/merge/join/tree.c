#include "merge/join/tree.h"

#include "base/memory.h"
#include <math.h>

/* A longer path keeps its two ends, and the last nodes are kept for leaves. */
enum { KEPT_OUTER = MAX_PATH_DEPTH / 4, KEPT_INNER = MAX_PATH_DEPTH / 2, ROOMY_NODES = MAX_NODES / 8 * 7 };

static void make_room(struct joined_tree *tree, size_t node)
{
    tree->calls = grow_for_append(tree->calls, node, sizeof *tree->calls);
    tree->costs = grow_for_append(tree->costs, node, tree->kinds * sizeof *tree->costs);
}

static uint32_t add_node(struct joined_tree *tree, struct tree_frame node)
{
    make_room(tree, tree->nodes.count);
    return frame_tree_append(&tree->nodes, node);
}

static unsigned kind_of_column(unsigned column)
{
    return column ? SAMPLE_FIRST_EVENT + column - 1 : SAMPLE_CPU;
}

struct joined_tree joined_tree_read(const struct stored_thread *thread)
{
    struct joined_tree tree = {frame_tree_new(), .kinds = SAMPLE_FIRST_EVENT + thread->event_count};
    make_room(&tree, 0);
    struct node_reader rows = node_reader(thread);
    for (struct stored_node row; node_reader_next(&rows, &row);) {
        uint32_t node = rows.count == 1
                            ? 0
                            : add_node(&tree, (struct tree_frame){row.parent, row.module, row.kind, row.key});
        tree.calls[node] = row.calls;
        cost_of(&tree, node, SAMPLE_BLOCKED)->sum = (int64_t)row.blocked;
        cost_of(&tree, node, SAMPLE_PREEMPTED)->sum = (int64_t)row.preempted;
        for (unsigned column = 0; column <= thread->event_count; column++)
            *cost_of(&tree, node, kind_of_column(column)) =
                (struct node_cost){row.sum[column], row.variance[column]};
    }
    tree.stored_count = tree.nodes.count;
    return tree;
}

/* Its last bits mean nothing, and would not compress. */
static void add_variance(struct byte_buffer *rows, double variance)
{
    enum { KEPT_BITS = 8 };
    int exponent;
    double fraction = frexp(fmin(variance, 0x1p127), &exponent);
    variance = ldexp(round(ldexp(fraction, KEPT_BITS)), exponent - KEPT_BITS);
    buffer_add_varint(rows, (uint64_t)fmod(variance, 0x1p64));
    buffer_add_varint(rows, (uint64_t)(variance / 0x1p64));
}

void joined_tree_write(const struct joined_tree *tree, struct byte_buffer *rows)
{
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        const struct tree_frame *frame = &tree->nodes.frames[node];
        const uint64_t row[] = {frame->kind,
                                frame->parent,
                                frame->module,
                                frame->address,
                                tree->calls[node],
                                (uint64_t)cost_of(tree, node, SAMPLE_BLOCKED)->sum,
                                (uint64_t)cost_of(tree, node, SAMPLE_PREEMPTED)->sum};
        for (size_t i = 0; i < COUNT_OF(row); i++)
            buffer_add_varint(rows, row[i]);
        for (unsigned column = 0; column <= tree->kinds - SAMPLE_FIRST_EVENT; column++) {
            const struct node_cost *cost = cost_of(tree, node, kind_of_column(column));
            buffer_add_varint(rows, zigzag(cost->sum));
            add_variance(rows, cost->variance);
        }
    }
}

void joined_tree_free(struct joined_tree *tree)
{
    frame_tree_free(&tree->nodes);
    free(tree->calls);
    free(tree->costs);
}

uint32_t joined_tree_child(struct joined_tree *tree, uint32_t parent, unsigned kind, uint32_t module,
                           uint64_t key)
{
    struct tree_frame node = {parent, module, kind, key};
    tree->has_merged |= kind == NODE_MERGED && key == STANDS_FOR_MERGED;
    return frame_tree_find(&tree->nodes, node)
               ?: tree->nodes.count < MAX_NODES ? add_node(tree, node)
                                                : parent;
}

uint32_t joined_tree_path(struct joined_tree *tree, uint32_t parent, const struct tree_frame *frames,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct tree_frame frame = frames[i];
        frame.parent = parent;
        bool is_crowded =
            tree->nodes.count >= ROOMY_NODES && i + 1 < count && !frame_tree_find(&tree->nodes, frame);
        if (is_crowded || (i == KEPT_OUTER && count > KEPT_OUTER + KEPT_INNER)) {
            parent = joined_tree_child(tree, parent, NODE_MERGED, 0, STANDS_FOR_MERGED);
            i = count - (is_crowded ? 1 : KEPT_INNER);
        }
        parent = joined_tree_child(tree, parent, frames[i].kind, frames[i].module, frames[i].address);
    }
    return parent;
}
