/* The environment of a command that we launch. */
#ifndef PMCB_ENVIRONMENT_H
#define PMCB_ENVIRONMENT_H

#include "common/events.h"
#include "record/account.h"

struct environment {
    char **entries; /* ends with NULL */
    size_t count;
    char *shim_directory; /* made by environment_preload_shim(), or NULL */
};

struct environment environment_copy_ours(void);
void environment_set(struct environment *environment, const char *name, const char *value);

/* Sets the variable of each of `given` that is not NULL, and then checks them all. Prints its errors. */
bool environment_read_settings(struct environment *environment, const char *const given[SETTING_COUNT],
                               struct settings *settings, struct event_list *events);

/*
 * Adds the shim to LD_PRELOAD. If the loader could not take its path, or `account` could not read it,
 * this goes through `shim_directory`, which the caller removes. Prints its errors.
 */
bool environment_preload_shim(struct environment *environment, const struct account *account);

void environment_free(struct environment *environment);

#endif
