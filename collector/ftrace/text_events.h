/* Joins the lines of a text trace into whole events: a marker may take several. */
#ifndef PMCB_FTRACE_TEXT_EVENTS_H
#define PMCB_FTRACE_TEXT_EVENTS_H

#include "ftrace/text_input.h"

struct text_handler {
    void *context;
    /* `marker` is its whole text, or NULL for another event. Only then is line->rest valid. */
    void (*event)(void *context, const struct trace_line *line, const char *marker);
    /* Optional. The count is 0 if unknown. */
    void (*loss)(void *context, uint32_t cpu, uint64_t count);
};

struct text_summary {
    struct input_summary input;
    uint64_t events, stack_traces;
    uint64_t unreadable, first_unreadable; /* lines, and the number of the first */
    char first_unreadable_text[64];
};

/* Reads the text to its end, and closes the descriptor. */
struct text_summary text_events_read(int fd, const struct text_handler *handler);

#endif
