/* Records loops whose counts are known, in each way that pmcb has, and compares. */
#ifndef PMCB_VERIFY_H
#define PMCB_VERIFY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct verified_count {
    const char *mode, *function, *event;
    const char *read; /* how the event was read */
    uint64_t expected, measured, error;
    bool holds;
};

struct verification {
    struct verified_count *counts; /* the caller frees it */
    size_t count;
    const char *uncounted[3]; /* the events that no recording has, ended by NULL */
};

/* Fails if a recording could not be made; a wrong count is no failure. */
bool verify_counters(struct verification *verification);

#endif
