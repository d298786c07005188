/* The help, the manual and the shell's completions, made from the tables of commands and settings. */
#ifndef PMCB_MANUAL_H
#define PMCB_MANUAL_H

#include "manual/command_table.h"
#include <stdio.h>

typedef const struct command *const command_list[]; /* ends with NULL */

void manual_print_help(const struct command *command, FILE *out);
void manual_print_overview(command_list commands, FILE *out);

void manual_write_command_page(const struct command *command, FILE *out); /* pmcb-NAME(1) */
void manual_write_main_page(command_list commands, FILE *out);            /* pmcb(1) */
void manual_write_reference(command_list commands, FILE *out);            /* docs/reference.md */
void manual_write_bash_completion(command_list commands, FILE *out);

/* "a, b or c", and an option's help with its choices and its default. The caller frees them. */
char *option_list_choices(const struct command_option *option);
char *option_meaning(const struct command_option *option);

#define FOR_EACH_PUBLIC_COMMAND(each)                                       \
    for (const struct command *const *(each) = commands; *(each); (each)++) \
        if (!(*(each))->hidden)

#endif
