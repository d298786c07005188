/* What RUN, THREAD and TIMELINE chunks hold. Slices point into the chunk. */
#ifndef PMCB_FORMAT_CONTENTS_H
#define PMCB_FORMAT_CONTENTS_H

#include "format.h"
#include "format/fields.h"
#include "format/reader.h"

/* Limits of one recording. */
enum { MAX_RUNS = 1 << 18, MAX_THREADS = 1 << 21 };

struct stored_run {
    uint64_t id, monotonic, realtime, boottime, clock_error;
    bool synchronised;
    struct slice host, boot_id, machine, kernel;
};

bool stored_run_parse(struct stored_run *run, const struct chunk *chunk);

struct stored_event {
    struct slice name;
    uint64_t method, total, shim, enabled, running;
};

/* Start with {0}; one can be parsed into again and again. */
struct stored_thread {
    uint64_t number[THREAD_RECORDS + 1]; /* by enum thread_field */
    struct slice name, command, host, nodes;
    struct slice samples; /* format/samples.h */
    struct slice *kernel_frames;
    size_t kernel_frame_count;
    struct stored_event events[MAX_EVENTS];
    unsigned event_count;
    struct slice *modules, *texts; /* numbered from 1 in nodes, but from 0 here */
    size_t module_count, text_count;
};

/* Returns false if the chunk is malformed or past a limit. */
bool stored_thread_parse(struct stored_thread *thread, const struct chunk *chunk);
void stored_thread_free(struct stored_thread *thread);

/* A row of THREAD_NODES. Column 0 is cpu, and the thread's events follow. */
struct stored_node {
    uint64_t kind; /* perhaps one that a later version added */
    uint32_t parent, module;
    uint64_t key, calls, blocked, preempted;
    int64_t sum[1 + MAX_EVENTS];
    double variance[1 + MAX_EVENTS];
};

struct node_reader {
    const struct stored_thread *thread;
    struct wire_reader in;
    uint32_t count; /* read so far */
};

struct node_reader node_reader(const struct stored_thread *thread);

/* Parent, module and text numbers are in range. Returns false at the end; damage sets `in.failed`. */
bool node_reader_next(struct node_reader *reader, struct stored_node *node);

static inline bool node_has_address(const struct stored_node *node)
{
    return node->kind == NODE_FUNCTION || node->kind == NODE_FRAME || node->kind == NODE_SAMPLE ||
           node->kind == NODE_PART || node->kind == NODE_EXACT || node->kind == NODE_COUNTED ||
           node->kind == NODE_DECLINED;
}

struct packet {
    struct packet_header header;
    const uint8_t *records;
};

/* Returns false at the end of a TIMELINE chunk; damage sets `failed`. */
bool get_packet(struct wire_reader *in, struct packet *packet);

#endif
