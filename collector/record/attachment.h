/*
 * A run that samples a process that is already running. Its files have no names and its events are our
 * descriptors, so nothing of it outlasts us, however we end. These print their errors.
 */
#ifndef PMCB_ATTACHMENT_H
#define PMCB_ATTACHMENT_H

#include "sampling/sampler.h"

struct attachment {
    struct live_run *run;
    struct sampler *sampler;
    int run_fd;
    char run_file[32]; /* a path to it, for a merge */
};

/* `given` replaces the PMCB_ variables, where it is not NULL. */
bool attachment_open(struct attachment *attachment, pid_t pid, const char *const given[SETTING_COUNT]);

/* Samples for that long. Returns false if the process ends first, or a signal asks us to stop. */
bool attachment_sample(struct attachment *attachment, uint64_t ns);

/* The run file stays readable until the close. */
void attachment_stop(struct attachment *attachment);
void attachment_close(struct attachment *attachment);

struct attached_recording {
    pid_t pid;
    uint64_t duration; /* in ns; UINT64_MAX for no limit */
    const char *settings[SETTING_COUNT];
    const char *output;
    bool announces;
};

/* All of the above, and then the merge. */
bool attachment_record(const struct attached_recording *request);

#endif
