/* The library functions that the shim knows by name. */
#ifndef PMCB_CALL_TABLE_H
#define PMCB_CALL_TABLE_H

#include <stdbool.h>
#include <stdint.h>

/* The last is counted only when named; it is in the table to get the faster wrapper. */
enum call_group { GROUP_IO = 1, GROUP_LOCK = 2, GROUP_SLEEP = 4, GROUP_ALLOC = 8, GROUP_NAMED = 16 };

enum call_trait {
    ALWAYS_READ =
        1,      /* a system call: ticks in the kernel may be hidden, and the reading is cheap beside it */
    WRITES = 2, /* (fd, buffer, size, ...), so it may write a marker */
    WRITES_VECTOR = 4,
    DECLINED = 8,     /* it returns twice, never, or on another stack, or looks at its caller */
    SEES_CALLER = 16, /* what it does depends on the module that it returns to */
    TRIED_FIRST = 32, /* of a site: the C library's own lock, which is taken at once if it is free */
};

/* What a call may wait for, and where to find it. */
enum call_subject {
    NO_SUBJECT,
    /* The first argument is a lock. The functions up to LAST_TRIED_LOCK take nothing else. */
    MUTEX,
    C11_MUTEX,
    READ_LOCK,
    WRITE_LOCK,
    SPIN_LOCK,
    SEMAPHORE,
    TIMED_LOCK,
    CONDITION, /* and the second is a mutex, which it lets go of */
    MEETING,   /* it has no holder */
    RELEASE,
    LAST_TRIED_LOCK = SEMAPHORE,
    LAST_LOCK = RELEASE,

    DESCRIPTOR, /* the first argument */
    OPENED,     /* the result */
    POLLED,
    SELECTED,
    STREAM_1, /* the argument of that number is a FILE */
    STREAM_3 = STREAM_1 + 2,
    STREAM_4,
    STREAM_5,
};

/* Where a call's bytes are found. Numbers are those of its arguments. */
enum call_bytes {
    NO_BYTES,
    ASKS_1,
    ASKS_2,
    ASKS_3,
    ASKS_1_TIMES_2,
    ASKS_2_TIMES_3,
    LAST_ASKED = ASKS_2_TIMES_3,
    MOVES_RESULT,
    MOVES_ITEMS_OF_2, /* the result counts items of that size */
    MOVES_ITEMS_OF_3,
    MOVES_3_IF_DONE,
    MOVES_STRING, /* the result */
    MOVES_TEXT,   /* the first argument */
    MOVES_LINE,   /* the same, and a newline */
    MOVES_MESSAGES,
};

/* Calls that the shim must hear of, whether or not they are counted (escapes.c). */
enum escape {
    ESCAPE_NONE,
    ESCAPE_LONGJMP,
    ESCAPE_CATCH,
    ESCAPE_SWAP_CONTEXT,
    ESCAPE_SET_CONTEXT,
    ESCAPE_MAKE_CONTEXT,
    ESCAPE_NEW_THREAD,
    ESCAPE_NEW_C11_THREAD,
    ESCAPE_PUSH_CLEANUP,
    ESCAPE_THREAD_EXIT,
    ESCAPE_EXEC,
    ESCAPE_EXIT,
    ESCAPE_LOAD,
    ESCAPE_LOAD_APART,
    ESCAPE_UNLOAD,
    ESCAPE_LOOK_UP,
    ESCAPE_LOOK_UP_VERSION,
    ESCAPE_DESCRIBE_ADDRESS,
    ESCAPE_CLONE,
    ESCAPE_LOCK_MEMORY,
    ESCAPE_PRCTL,
    ESCAPE_SYSCALL,
};

struct known_call {
    const char *name;
    uint8_t group, traits, escape, subject, bytes;
};

void known_calls_index(void);
const struct known_call *known_call(const char *name);

/* 0 if `name` is no group. */
unsigned call_group(const char *name);

bool call_is_declined(const char *name);

#endif
