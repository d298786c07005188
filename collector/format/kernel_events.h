/*
 * The payload of a KERNEL chunk: a list of fields (wire.h). Each chunk stands alone, so any of a
 * stream's chunks may be dropped. Thread ids are those of the root pid namespace.
 */
#ifndef PMCB_FORMAT_KERNEL_EVENTS_H
#define PMCB_FORMAT_KERNEL_EVENTS_H

#include "format.h"
#include "wire.h"

enum kernel_field {
    KERNEL_STREAM = 1, /* random; the same for all chunks of one ftrace instance or imported file */
    KERNEL_SEQUENCE,   /* of the chunk in its stream, from 0 */
    KERNEL_RUN,        /* the RUN_ID that was traced */
    KERNEL_HOST,
    KERNEL_BOOT_ID,
    KERNEL_FILE,             /* the name of an imported file */
    KERNEL_CLOCK,            /* enum trace_clock */
    KERNEL_TICKS_PER_SECOND, /* of TRACE_CLOCK_TICKS, if known */
    KERNEL_RESOLUTION,       /* in ns, if times were rounded */
    KERNEL_START,            /* the time that the chunk covers */
    KERNEL_END,
    KERNEL_EVENTS_BEFORE, /* events in the stream's earlier chunks */
    KERNEL_LOST,          /* events that the kernel has lost since the stream began */
    KERNEL_NOTICE,        /* repeated: a sentence for every report */
    KERNEL_TASK,          /* repeated list of enum task_field, for the tasks that its events name */
    KERNEL_NAME,          /* repeated: tracepoints and functions; numbered from 1 */
    KERNEL_EVENTS,        /* see below */
};

enum trace_clock {
    TRACE_CLOCK_UNKNOWN, /* one of the next three */
    TRACE_CLOCK_MONO,
    TRACE_CLOCK_BOOT,
    TRACE_CLOCK_LOCAL,
    TRACE_CLOCK_TICKS, /* the others count ns */
};

enum task_field {
    TASK_TID = 1,
    TASK_PID,
    TASK_OWN_TID, /* in the task's own pid namespace, if it differs and is known */
    TASK_NAME,
    TASK_TRACED, /* 1 if all its switches and wake-ups were kept */
};

/*
 * An event is its type, the size of the rest, the time since the previous event (zigzag; since 0
 * for the first), the CPU and the running task, then what its type lists. Numbers are varints, and
 * text comes last. Task 0 is the idle task, or one that is none of our business.
 */
enum kernel_event_type {
    KERNEL_SWITCH = 1, /* next task; the state that it left in, as the letter that ftrace prints */
    KERNEL_WAKING,     /* woken task; enum kernel_context */
    KERNEL_MARKER,     /* 0; uncertainty of the time in ns; text without its final newline */
    KERNEL_TRACEPOINT, /* its KERNEL_NAME; 0; its fields as text */
    KERNEL_FUNCTION,   /* its KERNEL_NAME; its caller's, or 0 */
    KERNEL_GAP,        /* 0; 0. Events of this CPU were lost just before. */
};

enum kernel_context { CONTEXT_TASK, CONTEXT_INTERRUPT, CONTEXT_SOFTIRQ, CONTEXT_UNKNOWN };

struct kernel_event {
    uint64_t type, time;
    uint32_t cpu, tid;
    uint32_t subject, detail; /* the two numbers of its type */
    const char *text;         /* not terminated */
    size_t size;
};

enum { KERNEL_EVENT_MAX_BYTES = 7 * VARINT_MAX_BYTES + MAX_TEXT_BYTES };

/* The event's text has at most MAX_TEXT_BYTES. Returns the end of what was written. */
uint8_t *put_kernel_event(uint8_t *out, const struct kernel_event *event, uint64_t previous_time);

/* Start with a zeroed event and pass it to each call. False at the end, or on damage. */
bool get_kernel_event(struct wire_reader *in, struct kernel_event *event);

#endif
