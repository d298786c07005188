/* The tracepoints of an instance: those that pmcb needs, and those that --kernel-events names. */
#ifndef PMCB_FTRACE_TRACEPOINTS_H
#define PMCB_FTRACE_TRACEPOINTS_H

#include "common/settings.h"
#include "ftrace/instance.h"
#include <event-parse.h>

enum tracepoint_role {
    ROLE_NONE,
    ROLE_MARKER,
    ROLE_FUNCTION,
    ROLE_SWITCH,
    ROLE_WAKING,
    ROLE_NEW_TASK,
    ROLE_EXEC,
    ROLE_GETTID, /* in a pid namespace, pairs a thread's own id with the kernel's */
};

enum { MAX_ROLE_FIELDS = 5 };

/* The fields of each role, in this order. */
enum { SWITCH_PREVIOUS_NAME, SWITCH_STATE, SWITCH_NEXT_NAME, SWITCH_NEXT };
enum { FUNCTION_ADDRESS, FUNCTION_CALLER };
enum { NEW_TASK_TID, NEW_TASK_FLAGS };

struct tracepoint {
    struct tep_event *event;
    char *name; /* SYSTEM:EVENT */
    enum tracepoint_role role;
    const struct tep_format_field *fields[MAX_ROLE_FIELDS];
    bool requested; /* by the user */
};

struct tracepoints {
    struct tep_handle *tep;
    struct tracepoint **by_id;
    size_t id_limit;
    bool prints_symbols; /* one that was requested needs the kernel's symbols */
};

/* Loads those that pmcb needs; false if the kernel lacks the scheduler's. Free it either way. */
bool tracepoints_load(struct tracepoints *tracepoints);
void tracepoints_free(struct tracepoints *tracepoints);

/* Adds a list of SYSTEM, EVENT or SYSTEM:EVENT, each of which may be a glob. */
bool tracepoints_request(struct tracepoints *tracepoints, const char *list);

/* Makes addresses print as the names of kernel functions. It takes about 0.1 s. */
void tracepoints_load_symbols(struct tracepoints *tracepoints);

/* Returns one that could not be enabled, with the reason in errno, or NULL. */
const struct tracepoint *tracepoints_enable(const struct tracepoints *tracepoints,
                                            const struct instance *instance);

#endif
