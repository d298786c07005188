/* Where uprobes go, for the functions that PMCB_HOOKS and PMCB_EXACT name in a running process. */
#ifndef PMCB_SAMPLING_PROBE_SITES_H
#define PMCB_SAMPLING_PROBE_SITES_H

#include "base/error.h"
#include "common/settings.h"
#include "sampling/space.h"

enum { MAX_PROBED_FUNCTIONS = 16 };

struct probed_function {
    char *name;
    uint32_t frame; /* in the journal, once a call was seen */
    bool is_timed, is_dropped;
};

struct probe_site {
    int file; /* a descriptor */
    uint64_t offset;
    uint64_t address;                 /* where it was last hit */
    struct probed_function *entry_of; /* or NULL */
    uint32_t exit_of;                 /* a bit for each function */
};

struct probe_sites {
    struct probed_function functions[MAX_PROBED_FUNCTIONS];
    size_t function_count;
    struct probe_site *all;
    size_t count;
};

/* What cannot be probed gets a notice in the journal. */
void probe_sites_find(struct probe_sites *sites, const struct images *images, const struct settings *settings,
                      struct journal *journal);
void probe_sites_free(struct probe_sites *sites);

/* Adds a sentence to the run's report. */
void probe_notice(struct journal *journal, const char *format, ...) PRINTF_LIKE(2);

#endif
