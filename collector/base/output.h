/* Output that is whole or absent, and a quiet end when its reader goes away. */
#ifndef PMCB_OUTPUT_H
#define PMCB_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *file;
    char *path, *temporary; /* `temporary` is NULL for stdout, a pipe or a device */
};

/*
 * Opens `path` ("-" is stdout). A regular file is written under a temporary name, which is removed
 * if we exit or are interrupted. One output can be open at a time. These print their own errors.
 */
bool output_open(struct output *output, const char *path);

/* Checks that every write worked, and gives the file its name. */
bool output_commit(struct output *output);

void output_abandon(struct output *output);

/* Makes a write to a closed pipe fail rather than kill us. Programs that we start are not affected. */
void survive_closed_pipes(void);

/* Flushes a stream. A closed pipe is no error; for any other, prints a line and returns false. */
bool output_flush(FILE *file, const char *name);

#endif
