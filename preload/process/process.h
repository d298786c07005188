/* What all threads of the process share. It is set up once and never torn down. */
#ifndef PMCB_PROCESS_H
#define PMCB_PROCESS_H

#include "common/events.h"
#include "common/harvest.h"
#include "measure/meter.h"
#include <pthread.h>

enum process_state { PROCESS_NEW, PROCESS_STARTING, PROCESS_ON, PROCESS_OFF };

enum { MAX_COMMAND_BYTES = 1024, MAX_NOTICES = 8 };

struct process {
    _Atomic uint32_t state;
    struct {
        _Atomic uint32_t lock;
        bool alive;
    } * wiped;       /* reads as zeros in a forked child */
    bool is_running; /* start-up is complete */
    bool was_forked;
    _Atomic bool has_loaded_modules; /* the program has called dlopen */
    _Atomic bool paused;
    _Atomic bool threads_left_out, thunks_ran_out, spans_ran_out; /* to be said when that is safe */

    uint32_t pid;
    uint64_t id, pid_namespace, rank;
    char command[MAX_COMMAND_BYTES], host[72];
    pthread_key_t exit_key;

    struct settings settings;
    struct event_list events;
    struct overheads overheads;
    struct run_handle run;

    int explained_error; /* why perf events do not open, once that has been said */
    _Atomic uint32_t notice_count, notices_stored;
    char notices[MAX_NOTICES][MESSAGE_BYTES];
};

extern struct process process __attribute__((visibility("hidden")));

/* These run aside. The first says whether the process is to be profiled. */
bool process_start(void);
void process_after_fork(void);

/* Joins the run that the environment names, or starts one (join.c). */
bool run_join(char error[MESSAGE_BYTES]);
void run_export(void);

/* The environment, also before the C library has set `environ`. */
char **process_environment(void);
char **initial_environment(void);

/* Adds a sentence to the report. At start-up, and with no collector to show it, it is printed too. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line on stderr. */
void say(const char *text, const char *ending);

bool collector_is_draining(void);

/* For the shim's own writing out: the buffer is on the second stack. */
#define OWN_HARVEST(buffer) (&(struct harvest){&process.run, &process.run.files, (buffer), sizeof(buffer)})
enum { OWN_HARVEST_BYTES = 64 << 10 };

void process_set_paused(bool paused, uint64_t now);

/* Takes the last readings, and writes the process out unless a collector will (ending.c). */
void process_exit(void *unused);

/* The process may be about to vanish without further notice, as in exec. */
void process_may_end(void);

/* The last flush of stdio can still run the program's code, so its thread is stored again after each such
 * call. */
void process_write_again(struct thread *thread);

/* With no collector to watch them, notes for a few threads in turn how long they have hung, and how. */
void process_check_silent_threads(struct thread *self, uint64_t silent_since);

/* Writes the process out, and makes no system call from then on. */
void process_stop(void);

/* The program is about to install this seccomp filter, or strict mode (sandbox.c). */
struct sock_fprog;
void sandbox_before(const struct sock_fprog *filter, bool is_strict);
bool has_seccomp_filter(void);

/* Writes out and frees the lanes of processes that were killed or replaced by exec. */
void reap_predecessors(void);

#endif
