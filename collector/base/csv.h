/* Writes CSV. Start with {.out = file}. */
#ifndef PMCB_CSV_H
#define PMCB_CSV_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct csv {
    FILE *out;
    bool in_row;
};

void csv_text(struct csv *csv, const char *text);
void csv_title(struct csv *csv, const char *event, const char *figure); /* "wall_self" */
void csv_titles(struct csv *csv, const char *titles);                   /* our own, with their commas */
void csv_uint(struct csv *csv, uint64_t value);
void csv_uint_if(struct csv *csv, bool known, uint64_t value); /* empty unless known */
void csv_double(struct csv *csv, double value);                /* empty unless finite */
void csv_end_row(struct csv *csv);

#endif
