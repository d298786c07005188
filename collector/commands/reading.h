/* Opening a recording, for the commands that read one. These print their own errors. */
#ifndef PMCB_READING_H
#define PMCB_READING_H

#include "analysis/selection/selection.h"
#include "commands/command.h"

/* The options that choose part of a recording. List SELECTION_OPTIONS in a table from index `first`. */
enum {
    SELECT_THREAD,
    SELECT_PID,
    SELECT_RANK,
    SELECT_HOST,
    SELECT_TIME,
    SELECT_WINDOW,
    SELECT_SLOWER,
    SELECT_INSIDE,
    SELECT_INLINE,
    SELECT_RUNTIME,
    SELECT_KERNEL_FRAMES,
    SELECTION_COUNT
};
// clang-format off
#define SELECTION_OPTIONS(first) \
    PART_OPTIONS(first), {.name = "inline", .help = "show inlined functions as frames of their own"}, \
    {.name = "runtime", .help = "set time in libc and other code without hooks apart from its hooked caller"}, \
    {.name = "kernel-frames", .help = "go on with each call path into the kernel"}
#define PART_OPTIONS(first) \
    [first] = {.name = "thread", .argument = "LIST", .help = "only threads with these ids or names (globs)"}, \
    {.name = "pid", .argument = "LIST", .help = "only these processes"}, \
    {.name = "rank", .argument = "LIST", .help = "only these MPI or Slurm ranks"}, \
    {.name = "host", .argument = "LIST", .help = "only these hosts (globs)"}, \
    {.name = "time", .argument = "FROM..TO", .help = "only this time, in seconds since the start or with a unit"}, \
    {.name = "window", .argument = "LIST", .help = "only these windows between resume and pause, from 1"}, \
    {.name = "slower-than", .argument = "TIME", \
     .help = "only what ran inside exact calls and regions that lasted longer"}, \
    {.name = "inside", .argument = "GLOBS", .help = "only what ran inside these exact calls and regions"}
// clang-format on

/* `selection` is the arguments of those options, or NULL. A NULL path is the default recording. */
struct profile *reading_open(const char *path, const char *const selection[SELECTION_COUNT]);

/* What those arguments ask for. Start with {0}. */
bool reading_selection(const char *const *given, struct selection *selection);

/* Shows the profile's notices, below whatever was printed, and frees it. */
void reading_close(struct profile *profile);

/* Leaves `*event` alone if `name` is NULL. */
bool reading_find_event(const struct profile *profile, const char *name, unsigned *event);

/* Refuses an output file that would overwrite a recording. */
bool reading_check_output(const char *path);

#endif
