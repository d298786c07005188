/* The few shapes of text that the manual needs. Each language escapes the plain text that it is given. */
#ifndef PMCB_MARKUP_H
#define PMCB_MARKUP_H

#include <stdio.h>

struct markup {
    void (*heading)(FILE *out, const char *text);
    void (*paragraph)(FILE *out, const char *text);
    void (*code)(FILE *out, const char *lines);
    /* A list of terms that the user types, each with its meaning. */
    void (*begin_list)(FILE *out, const char *kind_of_term);
    void (*entry)(FILE *out, const char *term, const char *meaning);
};

extern const struct markup man_markup, markdown_markup;

#endif
