/* The directory in which the shim keeps plans. */
#ifndef PMCB_PLAN_CACHE_H
#define PMCB_PLAN_CACHE_H

enum { PLAN_KEPT_DAYS = 30 };

/* Removes this user's plans beside `path` that have not been read for that long. */
void plan_cache_prune(const char *path);

#endif
