#include "ftrace/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { COMM_WIDTH = 16, MAX_PREFIX_BYTES = 256 };

#define NS_PER_SECOND UINT64_C(1000000000)

/* Each of these takes NULL, and returns NULL if the text does not match, so they can be chained. */

static const char *spaces(const char *text)
{
    return text ? text + strspn(text, " \t") : NULL;
}

static const char *literal(const char *text, const char *expected)
{
    size_t size = strlen(expected);
    return text && strncmp(text, expected, size) == 0 ? text + size : NULL;
}

static const char *number(const char *text, uint64_t *value)
{
    *value = 0;
    if (!text || !isdigit((unsigned char)*text))
        return NULL;
    for (; isdigit((unsigned char)*text); text++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, *text - '0', value))
            return NULL;
    return text;
}

static const char *id(const char *text, uint32_t *value)
{
    uint64_t wide;
    text = number(text, &wide);
    *value = (uint32_t)wide;
    return wide <= INT32_MAX ? text : NULL;
}

const char *trace_time_parse(const char *text, uint64_t *time, uint64_t *resolution)
{
    *resolution = 0;
    text = number(text, time);
    if (!text || *text != '.')
        return text;
    if (*time > INT64_MAX / NS_PER_SECOND - 1 || !isdigit((unsigned char)text[1]))
        return NULL;

    *time *= NS_PER_SECOND;
    *resolution = NS_PER_SECOND;
    for (text++; isdigit((unsigned char)*text); text++) {
        if (*resolution > 1) {
            *resolution /= 10;
            *time += (uint64_t)(*text - '0') * *resolution;
        }
    }
    return text;
}

static const char *optional_tgid(const char *text, uint32_t *tgid)
{
    *tgid = 0;
    if (!text || *text != '(')
        return text;
    text = spaces(text + 1);
    text = *text == '-' ? text + strspn(text, "-") : id(text, tgid);
    return spaces(literal(text, ")"));
}

static const char *timestamp(const char *text, struct trace_line *line)
{
    text = literal(trace_time_parse(text, &line->time, &line->resolution), ":");
    return text && (*text == ' ' || *text == '\t') ? text + 1 : NULL;
}

static const char *flags(const char *text, struct trace_line *line)
{
    size_t size = text ? strcspn(text, " \t") : 0;
    if (size < 3 || size > 8)
        return NULL;
    line->has_flags = true;
    if (strchr("hHzZ", text[2]))
        line->context = CONTEXT_INTERRUPT;
    else if (text[2] == 's')
        line->context = CONTEXT_SOFTIRQ;
    return spaces(text + size);
}

/* All that follows the dash after the task's name. */
static bool parse_columns(const char *text, struct trace_line *line)
{
    *line = (struct trace_line){.context = CONTEXT_TASK};
    text = id(text, &line->tid);
    if (!text || (*text != ' ' && *text != '\t'))
        return false;
    text = optional_tgid(spaces(text), &line->tgid);
    if (text && *text == '[') {
        text = spaces(literal(id(text + 1, &line->cpu), "]"));
        line->rest = timestamp(text, line);
    } else {
        text = id(text, &line->cpu); /* trace-cmd report -l puts the flags right after it */
    }
    if (!line->rest)
        line->rest = timestamp(flags(text, line), line);
    return line->rest && line->time <= INT64_MAX;
}

/* The name is aligned right in a column of its own, after the instance that trace-cmd may name. */
static struct substring comm_before(const char *text, const char *dash)
{
    const char *start = dash - text > COMM_WIDTH ? dash - COMM_WIDTH : text;
    start = spaces(start);
    struct substring comm = {start, (size_t)(dash - start)};
    if (literal(start, "<...>") == dash)
        comm.size = 0;
    return comm;
}

bool trace_line_parse(const char *text, struct trace_line *line)
{
    for (const char *dash = text; (dash = strchr(dash, '-')) && dash - text < MAX_PREFIX_BYTES; dash++) {
        if (parse_columns(dash + 1, line)) {
            line->comm = comm_before(text, dash);
            return true;
        }
    }
    return false;
}

static const char *after_colon(const char *text)
{
    text = literal(text, ":");
    return text && *text == ' ' ? text + 1 : text;
}

/* A marker is printed after the kernel function that took it, or after that function's address. */
static const char *after_marker_function(const char *text)
{
    const char *end = literal(text, "tracing_mark_write");
    if (end)
        return after_colon(*end == ':' ? end : strchr(end, ':')); /* an offset or an address may follow */
    const char *digits = literal(text, "0x") ? text + 2 : text;
    size_t count = strspn(digits, "0123456789abcdef");
    return count >= 8 || (count == 1 && *digits == '0') ? after_colon(digits + count) : NULL;
}

const char *trace_line_marker(const struct trace_line *line)
{
    const char *rest = spaces(line->rest), *printed = spaces(literal(rest, "print:"));
    return after_marker_function(printed ? printed : rest);
}

const char *trace_line_find_joined(const struct trace_line *line, const char *marker)
{
    struct trace_line next;
    for (const char *dash = marker; (dash = strchr(dash, '-')); dash++)
        if (dash - marker >= COMM_WIDTH && parse_columns(dash + 1, &next) && next.time >= line->time &&
            next.resolution == line->resolution && next.has_flags == line->has_flags)
            return dash - COMM_WIDTH;
    return NULL;
}

static void set_name(struct trace_event_text *event, const char *prefix, const char *name, size_t size)
{
    snprintf(event->name, sizeof event->name, "%s%.*s", prefix, (int)size, name);
}

static bool parse_function(const char *text, struct trace_event_text *event)
{
    size_t size = strcspn(text, " (");
    const char *arrow = strstr(text, " <-");
    set_name(event, "", text, size);
    event->is_function = true;
    event->fields = arrow ? spaces(arrow + 2 + strspn(arrow + 2, "-")) : "";
    return size > 0;
}

bool trace_line_event(const struct trace_line *line, struct trace_event_text *event)
{
    const char *text = spaces(line->rest), *call = literal(text, "sys_");
    const char *end = text + strcspn(text, ": (");
    *event = (struct trace_event_text){.fields = end};

    if (literal(text, "function:"))
        return parse_function(spaces(end + 1), event);
    if (*end == ':') {
        set_name(event, "", text, (size_t)(end - text));
        event->fields = spaces(end + 1);
    } else if (strstr(end, " <-")) {
        return parse_function(text, event);
    } else if (call) {
        set_name(event, *end == '(' ? "sys_enter_" : "sys_exit_", call, (size_t)(end - call));
        event->fields = spaces(end);
    }
    return event->name[0] != '\0';
}

/* A name may hold anything, so it ends at the last `separator` within its reach that `follows` accepts. */
static const char *task(const char *text, const char *separator, const char *follows, struct task_text *task)
{
    if (!text)
        return NULL;
    for (size_t size = strnlen(text, COMM_WIDTH) + 1; size-- > 0;) {
        const char *end = literal(id(literal(text + size, separator), &task->tid), follows);
        if (end) {
            task->comm = (struct substring){text, size};
            return end;
        }
    }
    return NULL;
}

static const char *after(const char *text, const char *expected)
{
    return text ? literal(strstr(text, expected), expected) : NULL;
}

bool trace_switch_parse(const char *fields, struct task_text *previous, char *state, struct task_text *next)
{
    const char *letters =
        after(task(literal(fields, "prev_comm="), " prev_pid=", " prev_prio=", previous), " prev_state=");
    if (letters) {
        *state = *letters;
        return task(after(letters, " ==> next_comm="), " next_pid=", " next_prio=", next);
    }

    letters = after(task(fields, ":", " [", previous), "] ");
    if (!letters)
        return false;
    /* trace-cmd has letters of its own for these two. It also swaps X and Z, which both mean dead. */
    *state = (char)(*letters == 'W' ? 'I' : *letters == 'x' ? 'P' : *letters);
    return task(after(letters, " ==> "), ":", " [", next);
}

bool trace_wakeup_parse(const char *fields, struct task_text *woken)
{
    return task(literal(fields, "comm="), " pid=", " prio=", woken) || task(fields, ":", " [", woken);
}

bool trace_loss_parse(const char *text, uint32_t *cpu, uint64_t *count)
{
    text = literal(spaces(id(after(text, "CPU:"), cpu)), "[");
    if (literal(text, "LOST "))
        text += strlen("LOST ");
    const char *end = spaces(number(text, count));
    return literal(end ? end : text, "EVENTS");
}

uint64_t trace_header_loss(const char *text)
{
    uint64_t kept, written;
    text = spaces(after(text, "entries-in-buffer/entries-written:"));
    text = number(literal(number(text, &kept), "/"), &written);
    return text && written > kept ? written - kept : 0;
}
