/* To add a command, define `const struct command NAME_command` in commands/NAME.c and list it in command.c.
 */
#ifndef PMCB_COMMAND_H
#define PMCB_COMMAND_H

#include "manual/manual.h"
#include <stdint.h>

/* In the order of the help. Ends with NULL. */
extern const struct command *const commands[];

/* Prints an error, with a suggestion, and returns NULL if there is no such command. */
const struct command *command_find(const char *name);

/* Parses what follows the command's name, and runs it or prints its help. Returns the exit status. */
int command_run(const struct command *command, char **words);

/* These read an option's argument, or leave `*value` alone if `text` is NULL. They print their errors. */
bool option_integer(const char *name, const char *text, uint64_t least, uint64_t most, uint64_t *value);
bool option_number(const char *name, const char *text, double least, double most, double *value);
bool option_percent(const char *name, const char *text, double *share); /* "5" and "5%" give 0.05 */
bool option_duration(const char *name, const char *text, uint64_t *ns); /* "80ms"; "1.5" is seconds */

/* The index of an argument among the option's choices, or -1. */
int option_choice(const struct command_option *option, const char *text);

#endif
