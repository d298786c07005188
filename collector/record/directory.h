/*
 * Recording directories. One that the user names is never removed. Otherwise a launched run gets a
 * working directory, which lasts until its recording is stored, and which is found again if its
 * collector dies. Paths that are returned are the caller's to free.
 */
#ifndef PMCB_DIRECTORY_H
#define PMCB_DIRECTORY_H

#include "record/account.h"

/* These two give an absolute path that is safe to share with `account`, or print an error. */
char *directory_prepare_named(const char *path, const struct account *account);
char *directory_make_working(const char *command, const struct account *account);

/*
 * What is meant when no directory is named: the newest of the shim's default directory and the
 * working directories of runs launched from here. Mentions the others. NULL if there is none.
 */
char *directory_find_default(bool *is_working);

/* Says so if a run launched from here was never collected. */
void directory_mention_abandoned(void);

/* Makes a private directory in `parent`, or in TMPDIR if that is NULL. Sets errno on failure. */
char *directory_make_scratch(const char *parent);

/* Removes a directory that we made, with the files in it. Does nothing for NULL. */
void directory_remove(const char *path);

/* Calls `visit` for each NAME.run in a directory, or for `path` itself if it is such a file. */
void directory_for_each_run(const char *path, void (*visit)(void *context, const char *run_file),
                            void *context);

#endif
