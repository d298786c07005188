#include "ftrace/text_events.h"

#include "base/memory.h"
#include <stdio.h>
#include <string.h>

struct event_reader {
    const struct text_handler *handler;
    struct text_summary summary;
    struct input_line line;

    /* A marker waits here for the lines that continue it. */
    bool has_marker;
    struct trace_line marker_line;
    char comm[32], marker[MAX_TEXT_BYTES + 1];
};

static void finish_marker(struct event_reader *reader)
{
    if (reader->has_marker)
        reader->handler->event(reader->handler->context, &reader->marker_line, reader->marker);
    reader->has_marker = false;
}

static void add_to_marker(struct event_reader *reader, const char *text, size_t size)
{
    size_t used = strlen(reader->marker);
    snprintf(reader->marker + used, sizeof reader->marker - used, "%.*s", (int)size, text);
}

/* Returns the event that shares the marker's line, if any. */
static const char *continue_marker(struct event_reader *reader, const char *text)
{
    const char *joined = trace_line_find_joined(&reader->marker_line, text);
    add_to_marker(reader, text, joined ? (size_t)(joined - text) : strlen(text));
    return joined;
}

static const char *take_event(struct event_reader *reader, const struct trace_line *line)
{
    finish_marker(reader);
    if (trace_line_is_stack(line)) {
        reader->summary.stack_traces++;
        return NULL;
    }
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

static void take_loss(struct event_reader *reader, uint32_t cpu, uint64_t count)
{
    finish_marker(reader);
    if (reader->handler->loss)
        reader->handler->loss(reader->handler->context, cpu, count);
}

static bool is_comment(const char *text)
{
    return text[0] == '#' && (text[1] == '\0' || text[1] == ' ' || text[1] == '#');
}

/* No writer of atrace's forms goes on after an E, so what follows it is something else. */
static bool may_continue_marker(const struct event_reader *reader, const char *text)
{
    const char *marker = reader->marker;
    bool is_end = marker[0] == 'E' && (!marker[1] || marker[1] == '|');
    bool is_cut_event = reader->line.is_cut && text[0] == ' ';
    return reader->has_marker && !is_end && !is_cut_event;
}

static void count_unreadable(struct event_reader *reader, const char *text)
{
    struct text_summary *summary = &reader->summary;
    finish_marker(reader);
    if (summary->unreadable++)
        return;
    summary->first_unreadable = reader->line.number;
    snprintf(summary->first_unreadable_text, sizeof summary->first_unreadable_text, "%.63s", text);
}

/* Returns what is left of the line to be taken, or NULL. */
static const char *take_line(struct event_reader *reader, const char *text)
{
    const char *visible = text + strspn(text, " \t\f\x1a");
    struct trace_line line;
    uint32_t cpu;
    uint64_t count;

    if (!*visible)
        return NULL;
    if (!is_comment(text) && trace_line_parse(text, &line)) {
        line.is_cut = reader->line.is_cut;
        return take_event(reader, &line);
    }

    if (is_comment(visible) || trace_is_preamble(visible)) {
        finish_marker(reader);
        if ((count = trace_header_loss(visible)))
            take_loss(reader, 0, count);
    } else if (trace_loss_parse(visible, &cpu, &count)) {
        take_loss(reader, cpu, count);
    } else if (may_continue_marker(reader, text)) {
        add_to_marker(reader, "\n", 1);
        return continue_marker(reader, text);
    } else if (!reader->summary.stack_traces || strncmp(visible, "=> ", 3) != 0) {
        count_unreadable(reader, visible);
    }
    return NULL;
}

struct text_summary text_events_read(int fd, const struct text_handler *handler)
{
    struct event_reader *reader = xcalloc(1, sizeof *reader);
    reader->handler = handler;
    struct text_input *input = text_input_open(fd);
    while (text_input_next(input, &reader->line)) {
        for (const char *text = reader->line.text; text;)
            text = take_line(reader, text);
        if (reader->line.ends_block)
            finish_marker(reader);
    }
    finish_marker(reader);

    struct text_summary summary = reader->summary;
    summary.input = text_input_close(input);
    free(reader);
    return summary;
}
