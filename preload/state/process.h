/* What all threads of the process share. It is set up once and never torn down. */
#ifndef PMCB_PROCESS_H
#define PMCB_PROCESS_H

#include "base/notices.h"
#include "common/events.h"
#include "common/harvest.h"
#include "common/pauses.h"
#include "state/thread.h"
#include <pthread.h>

enum process_state { PROCESS_NEW, PROCESS_STARTING, PROCESS_ON, PROCESS_OFF };

enum { MAX_COMMAND_BYTES = 1024 };

struct process {
    _Atomic uint32_t state;
    bool is_running; /* start-up is complete */
    bool was_forked;
    _Atomic bool has_hooks, has_compiled_hooks; /* some module has, by now */
    _Atomic bool paused;
    /* To be said when that is safe. */
    _Atomic bool threads_left_out, thunks_ran_out, spans_ran_out, has_cut_tail_calls;

    uint32_t pid;
    uint64_t id, pid_namespace, rank;
    char command[MAX_COMMAND_BYTES], host[72];
    pthread_key_t exit_key;

    struct settings settings;
    struct event_list events;
    struct overheads overheads;
    struct run_handle run;

    int explained_error; /* why perf events do not open, once that has been said */
};

extern struct process process __attribute__((visibility("hidden")));

bool collector_is_draining(void);

/* For the shim's own writing out: the buffer is on the second stack. */
#define OWN_HARVEST(buffer) (&(struct harvest){&process.run, &process.run.files, (buffer), sizeof(buffer)})
enum { OWN_HARVEST_BYTES = 64 << 10 };

void process_set_paused(bool paused, uint64_t now);

#endif
