/* What a thread's samples found in the kernel. Private to analysis/. */
#ifndef PMCB_ANALYSIS_KERNEL_PARTS_H
#define PMCB_ANALYSIS_KERNEL_PARTS_H

#include "analysis/profile/thread_reader.h"

enum { MAX_KERNEL_FRAMES = 128 };

/* A part of the costs that a node's path has. */
struct kernel_part {
    uint32_t node, frame;
    int64_t sum[1 + MAX_EVENTS]; /* as in struct stored_node */
};

/* Once all its nodes are read. The caller frees the result. */
struct kernel_part *kernel_parts_of(const struct thread_reader *reader, size_t *count);

/* The functions of a part, from the innermost. Returns how many. */
unsigned kernel_part_functions(const struct thread_reader *reader, const struct kernel_part *part,
                               const struct named_function *functions[MAX_KERNEL_FRAMES]);

/* Gives the reader one more NODE_PART, whose path goes on into the kernel. */
const struct thread_node *kernel_part_add(struct thread_reader *reader, const struct kernel_part *part,
                                          struct stored_node *row);

#endif
