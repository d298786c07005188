/* The beginning and end of processes and threads. */
#ifndef PMCB_LIFE_LIFE_H
#define PMCB_LIFE_LIFE_H

#include "base/environment.h"
#include "boundary/boundary.h"
#include "sources/calls/calls.h"

/* The destructor of our thread-specific key. */
void thread_exiting(void *unused);

void threads_forget(void);

/* The calling thread is not profiled from now on. */
void thread_detach(void);

/* Makes a thread attach as it starts (new_threads.c). The second precedes a clone() that shares its
 * variables. */
void thread_will_start(struct thread *creator, uintptr_t function_and_argument[2],
                       const pthread_attr_t *attributes);
void thread_will_be_shared(void);

/* mlockall(), with the shim's memory left out of the program's limit (locked_memory.c). */
int lock_all_memory(int flags);

/* Copies a plugin whose file may soon be gone into the run's directory (plugin_copies.c). Runs aside. */
void plugin_keep_copy(const struct module *module);

/* These run aside. The first says whether the process is to be profiled. */
bool process_start(void);
void process_after_fork(void);

/* Joins the run that the environment names, or starts one (join.c). */
bool run_join(char error[MESSAGE_BYTES]);
void run_export(void);

/* Takes the last readings, and writes the process out unless a collector will (ending.c). */
void process_exit(void *unused);

/* The process may be about to vanish without further notice, as in exec. */
void process_may_end(void);

/* Writes the process out, and makes no system call from then on. */
void process_stop(void);

/* The program is about to install this seccomp filter, or strict mode (sandbox.c). */
struct sock_fprog;
void sandbox_before(const struct sock_fprog *filter, bool is_strict);

/* Writes out and frees the lanes of processes that were killed or replaced by exec. */
void reap_predecessors(void);

/* Measures struct overheads by running the real hooks (calibrate.c). */
void calibrate(struct thread *thread);

escape_handler escape_before;

#endif
