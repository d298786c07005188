/* A command describes itself in one table, from which its arguments are parsed and its help is made. */
#ifndef PMCB_COMMAND_TABLE_H
#define PMCB_COMMAND_TABLE_H

#include <stdbool.h>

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

#endif
