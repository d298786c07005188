/* The user that --user names. NULL stands for ourselves. */
#ifndef PMCB_ACCOUNT_H
#define PMCB_ACCOUNT_H

#include <stdbool.h>
#include <sys/types.h>

struct account {
    char *name, *home;
    uid_t uid;
    gid_t gid, *groups;
    int group_count;
};

/* Takes a name or a number. Gives NULL if `name` is NULL or our own. Prints its errors. */
bool account_find(const char *name, struct account **account);
void account_free(struct account *account);

/* Both are -1 for ourselves, which chown() takes as "leave it". */
uid_t account_uid(const struct account *account);
gid_t account_gid(const struct account *account);

/* For good, so call it in a child. Sets errno on failure. */
bool account_become(const struct account *account);

/* As access(), for that user. It forks. */
bool account_may(const struct account *account, const char *path, int mode);

/* True if the user could add to a directory or swap it for another. `path` is absolute, without links. */
bool account_controls(const struct account *account, const char *path);

#endif
