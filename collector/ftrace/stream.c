#include "ftrace/stream.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { CHUNK_EVENT_BYTES = 64 << 10, MAX_NAME_BYTES = 128 };

struct name {
    uint32_t number;
    UT_hash_handle hh;
    char text[];
};

struct stream {
    struct chunk_writer *writer;
    const struct stream_origin *origin;
    uint64_t id, sequence, events_before, lost;
    char **notices;
    size_t notice_count;
    struct stream_task *tasks;

    /* Of the chunk being filled. */
    bool has_news;
    struct name *names;
    uint64_t start, end, previous_time, event_count;
    size_t size;
    uint8_t events[CHUNK_EVENT_BYTES + KERNEL_EVENT_MAX_BYTES];
};

struct stream *stream_new(struct chunk_writer *writer, const struct stream_origin *origin)
{
    struct stream *stream = xcalloc(1, sizeof *stream);
    stream->writer = writer;
    stream->origin = origin;
    if (getrandom(&stream->id, sizeof stream->id, GRND_NONBLOCK) != sizeof stream->id)
        stream->id = (uint64_t)time(NULL) << 32 | (uint32_t)getpid();
    return stream;
}

struct stream_task *stream_find_task(struct stream *stream, uint32_t tid)
{
    struct stream_task *task;
    HASH_FIND(hh, stream->tasks, &tid, sizeof tid, task);
    return task;
}

struct stream_task *stream_task(struct stream *stream, uint32_t tid)
{
    struct stream_task *task = stream_find_task(stream, tid);
    if (!task) {
        task = xcalloc(1, sizeof *task);
        task->tid = tid;
        HASH_ADD(hh, stream->tasks, tid, sizeof task->tid, task);
    }
    return task;
}

void stream_task_set_name(struct stream_task *task, const char *name, size_t size)
{
    size = strnlen(name, size < TASK_NAME_BYTES ? size : TASK_NAME_BYTES - 1);
    memcpy(task->name, name, size);
    task->name[size] = '\0';
}

uint32_t stream_name(struct stream *stream, const char *text, size_t size)
{
    size = strnlen(text, size < MAX_NAME_BYTES ? size : MAX_NAME_BYTES);
    struct name *name;
    HASH_FIND(hh, stream->names, text, size, name);
    if (!name) {
        name = xcalloc(1, sizeof *name + size + 1);
        memcpy(name->text, text, size);
        name->number = HASH_COUNT(stream->names) + 1;
        HASH_ADD_KEYPTR(hh, stream->names, name->text, size, name);
    }
    return name->number;
}

static void mention(struct stream *stream, uint32_t tid)
{
    struct stream_task *task = tid ? stream_find_task(stream, tid) : NULL;
    if (task)
        task->mentioned = true;
}

void stream_cover(struct stream *stream, uint64_t time)
{
    if (!stream->start || time < stream->start)
        stream->start = time;
    if (time > stream->end)
        stream->end = time;
}

void stream_add(struct stream *stream, struct kernel_event event)
{
    if (event.size > MAX_TEXT_BYTES)
        event.size = MAX_TEXT_BYTES;
    mention(stream, event.tid);
    if (event.type == KERNEL_SWITCH || event.type == KERNEL_WAKING)
        mention(stream, event.subject);

    uint8_t *end = put_kernel_event(stream->events + stream->size, &event, stream->previous_time);
    stream->size = (size_t)(end - stream->events);
    stream->previous_time = event.time;
    stream->event_count += event.type != KERNEL_GAP;
    stream->has_news = true;
    stream_cover(stream, event.time);
    if (stream->size >= CHUNK_EVENT_BYTES)
        stream_flush(stream);
}

void stream_add_lost(struct stream *stream, uint64_t count)
{
    stream->lost += count;
    stream->has_news |= count > 0;
}

void stream_notice(struct stream *stream, const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    for (size_t i = 0; i < stream->notice_count; i++)
        if (strcmp(stream->notices[i], text) == 0)
            return;
    *APPEND(stream->notices, stream->notice_count) = xstrdup(text);
    stream->has_news = true;
}

static uint8_t *put_number(uint8_t *out, unsigned id, uint64_t value)
{
    return value ? put_number_field(out, id, value) : out;
}

static uint8_t *put_text(uint8_t *out, unsigned id, const char *text)
{
    size_t size = text ? strlen(text) : 0;
    return size ? put_bytes_field(out, id, text, size < MESSAGE_BYTES ? size : MESSAGE_BYTES) : out;
}

static uint8_t *put_heading(uint8_t *out, const struct stream *stream)
{
    const struct stream_origin *origin = stream->origin;
    out = put_number(out, KERNEL_STREAM, stream->id);
    out = put_number(out, KERNEL_SEQUENCE, stream->sequence);
    out = put_number(out, KERNEL_RUN, origin->run);
    out = put_text(out, KERNEL_HOST, origin->host);
    out = put_text(out, KERNEL_BOOT_ID, origin->boot_id);
    out = put_text(out, KERNEL_FILE, origin->file);
    out = put_number(out, KERNEL_CLOCK, origin->clock);
    out = put_number(out, KERNEL_TICKS_PER_SECOND, origin->ticks_per_second);
    out = put_number(out, KERNEL_RESOLUTION, origin->resolution);
    out = put_number(out, KERNEL_START, stream->start);
    out = put_number(out, KERNEL_END, stream->end);
    out = put_number(out, KERNEL_EVENTS_BEFORE, stream->events_before);
    out = put_number(out, KERNEL_LOST, stream->lost);
    for (size_t i = 0; i < stream->notice_count; i++)
        out = put_text(out, KERNEL_NOTICE, stream->notices[i]);
    return out;
}

enum { TASK_MAX_BYTES = 6 * FIELD_MAX_OVERHEAD + TASK_NAME_BYTES };

static uint8_t *put_task(uint8_t *out, const struct stream_task *task)
{
    uint8_t fields[TASK_MAX_BYTES];
    uint8_t *end = put_number(fields, TASK_TID, task->tid);
    end = put_number(end, TASK_PID, task->pid);
    end = put_number(end, TASK_OWN_TID, task->own_tid);
    end = put_text(end, TASK_NAME, task->name);
    end = put_number(end, TASK_TRACED, task->traced);
    return put_bytes_field(out, KERNEL_TASK, fields, (size_t)(end - fields));
}

static void write_chunk(struct stream *stream)
{
    size_t fields = KERNEL_EVENTS + stream->notice_count;
    uint8_t *bytes = xmalloc(fields * (FIELD_MAX_OVERHEAD + MESSAGE_BYTES) + stream->size +
                             (size_t)HASH_COUNT(stream->tasks) * TASK_MAX_BYTES +
                             (size_t)HASH_COUNT(stream->names) * (FIELD_MAX_OVERHEAD + MAX_NAME_BYTES));
    uint8_t *out = put_heading(bytes, stream);
    for (const struct stream_task *task = stream->tasks; task; task = task->hh.next)
        if (task->mentioned)
            out = put_task(out, task);
    for (const struct name *name = stream->names; name; name = name->hh.next)
        out = put_bytes_field(out, KERNEL_NAME, name->text, strlen(name->text));
    out = put_bytes_field(out, KERNEL_EVENTS, stream->events, stream->size);
    chunk_writer_add(stream->writer, CHUNK_KERNEL, bytes, (size_t)(out - bytes));
    free(bytes);
}

static void forget_names(struct stream *stream)
{
    struct name *name = stream->names;
    HASH_CLEAR(hh, stream->names);
    for (struct name *next; name; name = next) {
        next = name->hh.next;
        free(name);
    }
}

static void forget_tasks(struct stream *stream, bool keep_living)
{
    struct stream_task *task = stream->tasks;
    HASH_CLEAR(hh, stream->tasks);
    for (struct stream_task *next; task; task = next) {
        next = task->hh.next;
        task->mentioned = false;
        if (keep_living && task->alive)
            HASH_ADD(hh, stream->tasks, tid, sizeof task->tid, task);
        else
            free(task);
    }
}

void stream_flush(struct stream *stream)
{
    if (!stream->has_news)
        return;
    write_chunk(stream);
    forget_names(stream);
    forget_tasks(stream, true);
    stream->sequence++;
    stream->events_before += stream->event_count;
    stream->start = stream->end = stream->previous_time = stream->event_count = stream->size = 0;
    stream->has_news = false;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    forget_names(stream);
    forget_tasks(stream, false);
    for (size_t i = 0; i < stream->notice_count; i++)
        free(stream->notices[i]);
    free(stream->notices);
    free(stream);
}
