/* The frames that one address stands for, once inlined functions count as frames. Private to analysis/. */
#ifndef PMCB_ANALYSIS_INLINED_H
#define PMCB_ANALYSIS_INLINED_H

#include "format/names.h"

struct node_frame {
    const struct named_function *function;
    const struct source_place *place; /* NULL if unknown */
    unsigned inlined_depth;           /* how many of the place's inlined functions lie within this frame */
};

struct inlined_functions;

/* The table must hold all its addresses by the first call of inlined_expand(). */
struct inlined_functions *inlined_functions_new(struct name_table *names);
void inlined_functions_free(struct inlined_functions *functions);

/*
 * The frame of an address below the hooked function `caller`, which may be NULL. A compiler that inlines a
 * function keeps its hooks, so the address can be the caller's own though its symbol is another's.
 */
struct node_frame inlined_frame_of(const struct named_address *address, const struct named_function *caller);

/* Splits a frame into its function and those inlined there, from the innermost. Returns how many. */
unsigned inlined_expand(struct inlined_functions *functions, struct node_frame frame,
                        struct node_frame frames[MAX_INLINED_DEPTH]);

#endif
