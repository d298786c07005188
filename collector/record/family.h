/* A process and those that descend from it, such as a server's workers. */
#ifndef PMCB_FAMILY_H
#define PMCB_FAMILY_H

#include <stdbool.h>
#include <sys/types.h>

/* Start with {0}, and free `members`. */
struct family {
    struct relative {
        pid_t pid;
        pid_t own_pid; /* in its own pid namespace, as its threads are recorded */
    } * members;
    size_t count;
};

/* Adds `head` and its descendants that are alive now. Those that have ended stay. */
void family_update(struct family *family, pid_t head);

bool family_has(const struct family *family, pid_t own_pid);

#endif
