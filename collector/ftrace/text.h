/* Parses the lines that `trace`, `trace_pipe` and `trace-cmd report` print. */
#ifndef PMCB_FTRACE_TEXT_H
#define PMCB_FTRACE_TEXT_H

#include "format/kernel_events.h"

enum { MAX_LINE_BYTES = 2 * MAX_TEXT_BYTES, SHORT_COMM_WIDTH = 8 };

/* Part of a line. */
struct substring {
    const char *text;
    size_t size;
};

/* [instance:] comm-tid [(tgid)] [cpu] [flags] time: rest, or one of the two layouts of latency-format */
struct trace_line {
    struct substring comm; /* empty if the kernel did not know it */
    uint32_t tid, tgid, cpu;
    bool has_flags;
    bool has_short_comm; /* cut to SHORT_COMM_WIDTH */
    bool is_relative;    /* its time counts from the start of the trace */
    bool is_cut;         /* the text ended in it; set by the reader */
    enum kernel_context context;
    uint64_t time;
    uint64_t resolution; /* in ns; 0 if the time is in ticks */
    const char *rest;
};

bool trace_line_parse(const char *text, struct trace_line *line);

/* Seconds with decimals as ns, or whole ticks. Returns the end, or NULL. */
const char *trace_time_parse(const char *text, uint64_t *time, uint64_t *resolution);

/* The text of a marker, or NULL if the line is another event. */
const char *trace_line_marker(const struct trace_line *line);

/* The heading of a stack trace, whose frames follow on lines of their own. */
bool trace_line_is_stack(const struct trace_line *line);

/* A marker with a NUL in it loses its newline. Returns where the next event begins in its text, or NULL. */
const char *trace_line_find_joined(const struct trace_line *line, const char *marker);

/* Splits "name: fields", "sys_read(fields)", "function <-caller" or "function". */
struct trace_event_text {
    bool is_function;
    char name[128];
    const char *fields;
    struct substring caller; /* of a function; may be empty */
};
bool trace_line_event(const struct trace_line *line, struct trace_event_text *event);

struct task_text {
    struct substring comm;
    uint32_t tid;
};
bool trace_switch_parse(const char *fields, struct task_text *previous, char *state, struct task_text *next);
bool trace_wakeup_parse(const char *fields, struct task_text *woken);

/* "CPU:0 [LOST 5 EVENTS]" and its kin. The count is 0 if the line gives none. */
bool trace_loss_parse(const char *text, uint32_t *cpu, uint64_t *count);

/* What trace-cmd and atrace print before a trace. */
bool trace_is_preamble(const char *text);

/* "# entries-in-buffer/entries-written: 5/9", or "#5/9": how many were overwritten. 0 for any other line. */
uint64_t trace_header_loss(const char *text);

#endif
