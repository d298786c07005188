/* Why a profile is empty, or lacks something. */
#ifndef PMCB_EXPLAIN_H
#define PMCB_EXPLAIN_H

#include <stdbool.h>

/* A sentence if the shim cannot be loaded into the command, or NULL. The caller frees it. */
char *explain_unrecordable(const char *command, bool is_sampled);

/* Says so if the command is a script and nothing in its recording has hooks. */
void explain_script(const char *command, const char *recording);

/* Prints which inputs of a recording were damaged or refused. */
void explain_damage(const char *recording);

#endif
