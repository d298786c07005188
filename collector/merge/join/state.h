/* What the steps of joining samples to a thread share. Private to merge/. */
#ifndef PMCB_JOIN_STATE_H
#define PMCB_JOIN_STATE_H

#include "format/sample_log.h"
#include "merge/join/tree.h"
#include "merge/state.h"

/* Maps three numbers to one that is not 0. Start with {frame_tree_new()}. */
struct number_map {
    struct frame_tree keys;
    uint32_t *values;
    size_t count;
};

uint32_t map_get(const struct number_map *map, uint32_t first, uint32_t module, uint64_t address);
void map_add(struct number_map *map, uint32_t first, uint32_t module, uint64_t address,
             uint32_t value); /* if new */
void map_replace(struct number_map *map, uint32_t first, uint32_t module, uint64_t address, uint32_t value);
void map_free(struct number_map *map);

struct module_facts {
    struct module_identity identity;
    bool is_shim, is_runtime, is_unwinder, is_generated, is_patched;
    struct byte_buffer
        shims_fields;           /* with no build id its path tells it, so all threads must spell that alike */
    struct symbol_module *file; /* as that thread names it */
    uint32_t number, numbered_for; /* among the modules of that thread, counted from 1 */
};

/* A run's log, and what is worked out once for all its threads. */
struct joined_run {
    struct merge *merge;
    const struct sample_log *log;
    struct module_facts *modules;
    struct number_map kernel_names; /* by address, to 1 + an index of the log's names */
    bool has_samples_of[SAMPLE_KINDS];
    struct tree_frame *chain; /* scratch: the frames of one sample */
    size_t chain_capacity;
};

enum sample_home {
    HOME_NONE, /* in a call that the tree does not show */
    HOME_SHIM,
    HOME_ROOT,   /* outside all that the shim measures */
    HOME_PART,   /* in what counts as the self cost of a measured node */
    HOME_CALLEE, /* in other code that a library call ran, or a function that was hooked at run time */
    HOME_LEAF,   /* in code that the shim's own ticks set apart from a hooked function */
};

/* Where a frame of the log belongs in the thread's tree. */
struct placement {
    enum sample_home home;
    uint32_t frame;
    uint32_t measured; /* the innermost NODE_FUNCTION or NODE_CALL on its path, or 0 */
    uint32_t first;    /* the place of that node's own frame in the chain */
    bool is_patched;   /* that node was hooked at run time */
    uint32_t node;     /* 0 until it is made */
    uint32_t module;   /* of the leaf, by the thread's numbers */
    uint64_t function; /* its start, if the thread has hooks */
};

struct placed_sample {
    struct stored_sample stored; /* its kind is by the thread's events */
    uint32_t placement, logged_kernel_frame;
    enum sample_home home; /* at first its placement's */
};

/* The first keys of `traits`. */
enum {
    WRAPPED_FUNCTION,
    LEAF_FUNCTION,
    COUNTED_FUNCTION,
    EXACT_FUNCTION,
    HOOKED_MODULE,
    CALLED_MODULE,
    CALL_FROM_FRAME,
    STALE_POOL,
    FIRST_NODE /* of a measured function */
};

#define OFF_TREE UINT32_MAX

/* In `measured`: which is meant depends on the frames between. */
#define SEVERAL_NODES UINT32_MAX

/* This many hooked functions in a row may have a node and no frame. */
enum { MAX_INLINED_NODES = 6 };

struct joined_thread {
    struct joined_run *run;
    const struct logged_thread *logged;
    struct stored_thread *stored;
    struct joined_tree tree;
    size_t stored_modules;

    /* index.c and placement.c */
    bool has_hooks, has_counted;
    bool has_leaves[SAMPLE_KINDS]; /* the shim itself has set some of that cost apart from measured nodes */
    struct number_map seen;        /* the hooked functions that were a frame of some sample */
    uint64_t *functions;           /* by stored node: the start of its function */
    struct number_map measured;    /* by a measured node and a function: where a call from there leads */
    struct number_map traits;      /* what is known of functions, modules and call sites */
    struct number_map placed;      /* by frame of the log, to 1 + an index of `placements` */
    struct placement *placements;
    size_t placement_count;

    /* pools.c */
    struct frame_tree paths;  /* as views show them: of functions, with no call sites or recursion */
    uint32_t *path_of, *pool; /* by stored node: its path, and the node that stands for its pool */
    uint32_t *pool_on;        /* by path: that node, if a measured function ends the path */

    /* probed_calls.c */
    const struct logged_call *calls;
    uint32_t *call_nodes;
    size_t call_count;

    struct placed_sample *samples;
    size_t sample_count;
};

/* index.c */
void index_tree(struct joined_thread *thread);
uint32_t measured_above(const struct joined_tree *tree, uint32_t node);
uint32_t node_for_function(const struct joined_thread *thread, uint32_t node); /* one stands for all */
uint64_t function_at(const struct joined_thread *thread, const struct tree_frame *node);
struct symbol_module *file_of(const struct joined_thread *thread, uint32_t module);

/* pools.c */
void pools_make(struct joined_thread *thread);
void pools_free(struct joined_thread *thread);

/* The path that a call to the function leads to, or OFF_TREE if the shim saw none. */
uint32_t path_after(const struct joined_thread *thread, uint32_t path, uint32_t module, uint64_t function);

/* placement.c */
uint32_t place_frame(struct joined_thread *thread, uint32_t frame);

/* A whole path as NODE_FRAMEs, outermost first, in scratch memory. */
struct tree_frame *frame_nodes(struct joined_thread *thread, uint32_t frame, size_t *count);

/* The leaf of a placement, which is made on first use. */
uint32_t placement_node(struct joined_thread *thread, struct placement *placement);

/* Puts the frames between a placement's measured node and its leaf below `parent`. Returns the last. */
uint32_t placement_callers(struct joined_thread *thread, const struct placement *placement, uint32_t parent);

/* stale_nodes.c */
bool is_stale(const struct joined_thread *thread, uint32_t node);
void place_again_past_stale_nodes(struct joined_thread *thread);

/* shares.c: the most that samples of this weight can account for. */
double reach_of(const struct joined_thread *thread, unsigned kind, double weight);

/* shares.c: gives the samples their nodes and final amounts, and moves costs to match. */
void share_out_root(struct joined_thread *thread, unsigned kind);
void prefer_samples_to_leaves(struct joined_thread *thread); /* these two come before complete_leaves() */
void share_out_overflow(struct joined_thread *thread, unsigned kind);
void share_out_measured(struct joined_thread *thread, unsigned kind);

/* unsampled.c: comes before share_out_measured(). */
void set_apart_unsampled_callees(struct joined_thread *thread, unsigned kind);

/* cut_samples.c: comes before share_out_root(). */
void place_cut_samples(struct joined_thread *thread);

/* probed_calls.c: nodes come before the samples are placed, and costs after. */
void sort_probed_calls(struct sample_log *log);
void add_probed_nodes(struct joined_thread *thread);
void add_probed_costs(struct joined_thread *thread);

/* leaves.c: puts unwound frames above the leaves of the shim's own ticks and faults. */
void complete_leaves(struct joined_thread *thread);

/* A thread's recording was off in these, which are in order. */
struct off_times {
    uint64_t *edges; /* start, end, start, ...; an odd count leaves it off */
    size_t count;
    uint64_t known_until, next_record;
};

/* shares.c: the shim does not time the locks that it only counts, so ticks add them to its share. */
void charge_counted_locks(struct joined_thread *thread);

/* pairing.c: for each thread of the log, the shim's or NULL. The caller frees the array. */
struct merged_thread **pair_threads(const struct merge *merge, const struct merged_run *run);

/* off_times.c: reads them from the timelines, for the threads whose `off` is set. */
void find_off_times(struct merge *merge);
bool is_off_at(const struct off_times *off, uint64_t time);

/* thread.c. `stored` is the shim's thread, or one with no nodes; it is changed. Returns the new chunk. */
struct byte_buffer join_thread(struct joined_run *run, const struct logged_thread *logged,
                               const struct logged_sample *samples, size_t count,
                               struct stored_thread *stored, struct slice chunk,
                               const struct merged_thread *merged);

#endif
