/* What `pmcb drill` prints. `command` is the program and its arguments. */
#ifndef PMCB_VIEWS_DRILL_H
#define PMCB_VIEWS_DRILL_H

#include "drill/search.h"
#include <stdio.h>

void drill_print_last_round(const struct drill_search *search, FILE *out);
void drill_print_verdict(const struct drill_search *search, char *const *command, FILE *out);
void drill_write_json(const struct drill_search *search, char *const *command, FILE *out);

#endif
