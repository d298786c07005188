#include "ftrace/text_events.h"

#include "base/memory.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
    const struct text_handler *handler;
    struct text_summary summary;
    gzFile file;
    uint64_t line_number;
    bool line_is_cut;
    char line[MAX_LINE_BYTES];

    /* A marker waits here for the lines that continue it. */
    bool has_marker;
    struct trace_line marker_line;
    char comm[32], marker[MAX_TEXT_BYTES + 1];
};

/* Drops the line's end, whichever kind it is, and whatever does not fit. */
static bool read_line(struct reader *reader)
{
    size_t size = 0;
    int byte;
    while ((byte = gzgetc(reader->file)) != -1 && byte != '\n' && byte != '\r')
        if (size < sizeof reader->line - 1)
            reader->line[size++] = (char)byte;
    if (byte == '\r' && (byte = gzgetc(reader->file)) != '\n' && byte != -1)
        gzungetc(byte, reader->file);
    reader->line[size] = '\0';
    reader->line_is_cut = byte == -1;

    char *first = reader->summary.first_bytes;
    if (reader->line_number++ == 0)
        memcpy(first, reader->line, sizeof reader->summary.first_bytes - 1);
    return size > 0 || byte != -1;
}

static void finish_marker(struct reader *reader)
{
    if (reader->has_marker)
        reader->handler->event(reader->handler->context, &reader->marker_line, reader->marker);
    reader->has_marker = false;
}

static void add_to_marker(struct reader *reader, const char *text, size_t size)
{
    size_t used = strlen(reader->marker);
    snprintf(reader->marker + used, sizeof reader->marker - used, "%.*s", (int)size, text);
}

/* Returns the event that shares the marker's line, if any. */
static const char *continue_marker(struct reader *reader, const char *text)
{
    const char *joined = trace_line_find_joined(&reader->marker_line, text);
    add_to_marker(reader, text, joined ? (size_t)(joined - text) : strlen(text));
    return joined;
}

static const char *take_event(struct reader *reader, const struct trace_line *line)
{
    finish_marker(reader);
    reader->summary.events++;
    const char *marker = trace_line_marker(line);
    if (!marker) {
        reader->handler->event(reader->handler->context, line, NULL);
        return NULL;
    }
    reader->has_marker = true;
    reader->marker_line = *line;
    reader->marker_line.comm.text = memcpy(reader->comm, line->comm.text, line->comm.size);
    reader->marker[0] = '\0';
    return continue_marker(reader, marker);
}

static void take_loss(struct reader *reader, uint32_t cpu, uint64_t count)
{
    finish_marker(reader);
    if (reader->handler->loss)
        reader->handler->loss(reader->handler->context, cpu, count);
}

static bool is_comment(const char *text)
{
    return (text[0] == '#' && (text[1] == '\0' || text[1] == ' ' || text[1] == '#')) ||
           strncmp(text, "cpus=", 5) == 0;
}

/* Returns what is left of the line to be taken, or NULL. */
static const char *take_line(struct reader *reader, const char *text)
{
    const char *visible = text + strspn(text, " \t\f\x1a");
    struct trace_line line;
    uint32_t cpu;
    uint64_t count;

    if (!*visible)
        return NULL;
    if (!is_comment(text) && trace_line_parse(text, &line))
        return take_event(reader, &line);

    if (is_comment(visible)) {
        finish_marker(reader);
        if ((count = trace_header_loss(visible)))
            take_loss(reader, 0, count);
    } else if (trace_loss_parse(visible, &cpu, &count)) {
        take_loss(reader, cpu, count);
    } else if (reader->has_marker && !(reader->line_is_cut && visible > text)) {
        add_to_marker(reader, "\n", 1);
        return continue_marker(reader, text);
    } else if (reader->summary.events && strncmp(visible, "=> ", 3) != 0 && !reader->summary.unreadable++) {
        reader->summary.first_unreadable = reader->line_number;
    }
    return NULL;
}

struct text_summary text_events_read(int fd, const struct text_handler *handler)
{
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->handler = handler;
    reader->file = gzdopen(fd, "rb");
    if (!reader->file)
        out_of_memory();

    while (read_line(reader)) {
        const char *text = reader->line;
        if (strncmp(text, BYTE_ORDER_MARK, 3) == 0)
            text += 3;
        while (text)
            text = take_line(reader, text);
    }
    int status, error = errno;
    finish_marker(reader);
    gzerror(reader->file, &status);
    gzclose(reader->file);

    struct text_summary summary = reader->summary;
    summary.error = status == Z_OK ? 0 : status == Z_ERRNO ? error : EILSEQ;
    free(reader);
    return summary;
}
