/* What this machine, this user and a program allow, found by trying. Nothing is changed. */
#ifndef PMCB_CHECKS_H
#define PMCB_CHECKS_H

#include "base/error.h"
#include <stddef.h>

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE, /* worth knowing, but nothing is lost */
    VERDICT_GAP,  /* something cannot be measured, or not as well */
};

struct finding {
    const char *topic;
    enum verdict verdict;
    char *text;
    char *fix; /* commands, one to a line; NULL if there is none */
};

struct findings {
    struct finding *items;
    size_t count;
};

void findings_add(struct findings *findings, const char *topic, enum verdict verdict, const char *format, ...)
    PRINTF_LIKE(4);

/* Gives the last finding its fix. */
void findings_fix(struct findings *findings, const char *format, ...) PRINTF_LIKE(2);

void findings_free(struct findings *findings);

void check_build(struct findings *findings);
void check_counters(struct findings *findings);
void check_machine(struct findings *findings);
void check_program(struct findings *findings, const char *path);

/* For the checks: the first line of a file in /proc or /sys, or "" if it cannot be read. */
struct file_line {
    char text[128];
};
struct file_line first_line_of(const char *path);

/* A number from /proc/self/status, such as "Seccomp", or 0. */
unsigned long long own_status(const char *field, int base);

bool has_capability(unsigned capability);

#endif
