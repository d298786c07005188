/* Opening a recording, for the commands that read one. These print their own errors. */
#ifndef PMCB_READING_H
#define PMCB_READING_H

#include "analysis/profile/profile.h"
#include "commands/command.h"

/* The options that choose threads. List SELECTION_OPTIONS in a table from index `first`. */
enum { SELECT_THREAD, SELECT_PID, SELECT_RANK, SELECT_HOST, SELECTION_COUNT };
#define SELECTION_OPTIONS(first)                                                                          \
    [(first) +                                                                                            \
        SELECT_THREAD] = {.name = "thread",                                                               \
                          .argument = "LIST",                                                             \
                          .help = "only threads with these ids or names (globs)"},                        \
        [(first) + SELECT_PID] = {.name = "pid", .argument = "LIST", .help = "only these processes"},     \
        [(first) +                                                                                        \
            SELECT_RANK] = {.name = "rank", .argument = "LIST", .help = "only these MPI or Slurm ranks"}, \
        [(first) + SELECT_HOST] = {.name = "host", .argument = "LIST", .help = "only these hosts (globs)"}

/* `selection` is the arguments of those options, or NULL. A NULL path is the default recording. */
struct profile *reading_open(const char *path, const char *const selection[SELECTION_COUNT]);

/* Shows the profile's notices, below whatever was printed, and frees it. */
void reading_close(struct profile *profile);

/* Leaves `*event` alone if `name` is NULL. */
bool reading_find_event(const struct profile *profile, const char *name, unsigned *event);

/* Refuses an output file that would overwrite a recording. */
bool reading_check_output(const char *path);

#endif
