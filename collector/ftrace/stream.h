/* Gathers kernel events into KERNEL chunks (format/kernel_events.h). */
#ifndef PMCB_FTRACE_STREAM_H
#define PMCB_FTRACE_STREAM_H

#include "base/memory.h"
#include "format/kernel_events.h"
#include "format/writer.h"
#include <uthash.h>

enum { TASK_NAME_BYTES = 16 };

struct stream_task {
    uint32_t tid, pid, own_tid;
    char name[TASK_NAME_BYTES]; /* is stored, so leave it empty for a task that is none of our business */
    bool traced;
    bool alive;     /* the others are forgotten with each chunk */
    bool mentioned; /* by an event in this chunk */
    UT_hash_handle hh;
};

/* The text must outlive the stream; it may be NULL. */
struct stream_origin {
    uint64_t run;
    const char *host, *boot_id, *file;
    enum trace_clock clock;
    uint64_t ticks_per_second, resolution;
};

struct stream;

/* The caller finishes the writer. `origin` is read again for each chunk. */
struct stream *stream_new(struct chunk_writer *writer, const struct stream_origin *origin);
void stream_free(struct stream *stream);

/* Tasks and the numbers of names hold until the next stream_add() or stream_flush(). */
struct stream_task *stream_task(struct stream *stream, uint32_t tid);
struct stream_task *stream_find_task(struct stream *stream, uint32_t tid);
void stream_task_set_name(struct stream_task *task, const char *name, size_t size);
uint32_t stream_name(struct stream *stream, const char *text, size_t size);

/* Cuts text that is too long. */
void stream_add(struct stream *stream, struct kernel_event event);

/* Notes that events were being watched for at this time, even if there were none. */
void stream_cover(struct stream *stream, uint64_t time);

void stream_add_lost(struct stream *stream, uint64_t count);
void stream_notice(struct stream *stream, const char *format, ...) PRINTF_LIKE(2);

/* Writes a chunk, if there is anything new. */
void stream_flush(struct stream *stream);

#endif
