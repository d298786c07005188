/*
 * A command describes itself in one table, from which its arguments are parsed and its --help, man
 * page and completions are made. To add one, define `const struct command NAME_command` in
 * commands/NAME.c and list it in command.c.
 */
#ifndef PMCB_COMMAND_H
#define PMCB_COMMAND_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define DEFAULT_RECORDING "profile.pmcb"

enum { MAX_OPTIONS = 40 };

struct command_option {
    const char *name;     /* without its dashes; NULL ends the table */
    char letter;          /* or 0 */
    const char *argument; /* "FILE", "DIR", "N"...; NULL if it takes none */
    const char *help;     /* lower case, no full stop */
    const char *fallback; /* the default, for the help only; or NULL */
    /* If set, the argument must be one of these, which end with NULL. */
    const char *(*choice)(unsigned index);
};

struct command_example {
    const char *line, *meaning; /* a NULL line ends the table */
};

/* What follows "--". */
enum command_rest {
    REST_OPERANDS, /* more operands */
    REST_SEPARATE, /* arguments.rest */
    REST_PROGRAM,  /* arguments.rest, a program whose status we exit with; our own failures are 125 */
};

struct arguments {
    /* By index in the option table: the last argument given, "" for a flag, or NULL if not given. */
    const char *option[MAX_OPTIONS];
    char **operands; /* ends with NULL */
    unsigned operand_count;
    char **rest; /* ends with NULL; is NULL if there was no "--" */
    unsigned rest_count;
};

struct command {
    const char *name;
    const char *summary;                  /* one line, lower case, no full stop */
    const char *usage;                    /* what follows "pmcb NAME "; a line for each form */
    const char *description;              /* unbroken paragraphs, with "\n" between them */
    const struct command_option *options; /* or NULL; -h and --help are implied */
    const struct command_example *examples;
    unsigned max_operands; /* or ANY_NUMBER */
    enum command_rest rest;
    bool hidden;                                   /* left out of the help and the manual */
    int (*run)(const struct arguments *arguments); /* returns the exit status */
};

enum { ANY_NUMBER = 1 << 30 };

/* In the order of the help. Ends with NULL. */
extern const struct command *const commands[];

/* Prints an error, with a suggestion, and returns NULL if there is no such command. */
const struct command *command_find(const char *name);

/* Parses what follows the command's name, and runs it or prints its help. Returns the exit status. */
int command_run(const struct command *command, char **words);

void command_print_help(const struct command *command, FILE *out);
void command_print_overview(FILE *out);

/* These read an option's argument, or leave `*value` alone if `text` is NULL. They print their errors. */
bool option_integer(const char *name, const char *text, uint64_t least, uint64_t most, uint64_t *value);
bool option_number(const char *name, const char *text, double least, double most, double *value);
bool option_percent(const char *name, const char *text, double *share); /* "5" and "5%" give 0.05 */

/* The index of an argument among the option's choices, or -1. */
int option_choice(const struct command_option *option, const char *text);

/* "a, b or c". The caller frees it. */
char *option_list_choices(const struct command_option *option);

/* Its help, with its choices and its default. The caller frees it. */
char *option_meaning(const struct command_option *option);

#endif
