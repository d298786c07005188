/* The manual and the shell's completions, made from the tables of commands and settings. */
#ifndef PMCB_MANUAL_H
#define PMCB_MANUAL_H

#include "commands/command.h"

/* pmcb-NAME(1), or pmcb(1) if `command` is NULL. */
void manual_write_man_page(const struct command *command, FILE *out);

/* docs/reference.md */
void manual_write_reference(FILE *out);

void manual_write_bash_completion(FILE *out);

#define FOR_EACH_PUBLIC_COMMAND(each)                                       \
    for (const struct command *const *(each) = commands; *(each); (each)++) \
        if (!(*(each))->hidden)

#endif
