/*
 * A run whose shared memory still exists: it is going on, or it ended before all was written out.
 */
#ifndef PMCB_LIVE_H
#define PMCB_LIVE_H

#include "common/settings.h"
#include <limits.h>
#include <sys/types.h>

struct live_run;

/*
 * Starts a run in an existing directory, with files that belong to `owner` and `group` (-1 keeps
 * ours). Processes join it if RUN_VARIABLE is live_run_path().
 */
struct live_run *live_run_create(const char *directory, const struct settings *settings, uid_t owner,
                                 gid_t group);

/*
 * Opens the run of a NAME.run file. Returns NULL without a message if its files are already
 * whole, or if it ran on another host.
 */
struct live_run *live_run_open(const char *run_file);

/* Where the NAME.run file of a shared-memory file was when its run began. */
bool live_run_file_of_memory(const char *arena_path, char run_file[PATH_MAX]);

/* Finds the NAME.run file of a process that is running under the shim. */
bool live_run_file_of_process(pid_t pid, char run_file[PATH_MAX]);

/* The absolute path of its NAME.run file. */
const char *live_run_path(const struct live_run *live);

uint64_t live_run_id(const struct live_run *live);

/* Tells the shim that every thread is sampled from outside, or that this has ended. */
void live_run_set_sampled(struct live_run *live, bool sampled);

/* Adds a chunk to NAME.run. `chunk` is room for its header, and then `size` bytes. */
bool live_run_append(struct live_run *live, unsigned type, uint8_t *chunk, size_t size);

/* True while the whole run is paused. */
bool live_run_is_paused(const struct live_run *live);

/* Call in the forked child before exec, so that the run counts as going on from then. */
void live_run_join(const struct live_run *live);

/*
 * Moves timeline records and the threads of dead processes to the directory, and notes which
 * threads are alive. Call it again within the microseconds that it returns.
 */
unsigned live_run_drain(struct live_run *live);

/* Notes that a process ended just now, which is more exact than live_run_drain() can tell. */
void live_run_process_ended(struct live_run *live, pid_t pid);

/* True while any process of the run is alive. */
bool live_run_is_going(struct live_run *live);

/* True if a collector other than this one is draining it. */
bool live_run_has_collector(const struct live_run *live);

/* Lists up to `capacity` of its processes; returns how many it listed. */
size_t live_run_processes(struct live_run *live, pid_t *pids, size_t capacity);

/* Pauses or resumes recording in one process, or in all if `pid` is 0. False if there is no such process. */
bool live_run_set_paused(struct live_run *live, pid_t pid, bool paused);

/*
 * Writes what is still in shared memory as NAME.run and NAME.timeline in another directory, and
 * changes nothing. Merge that directory after the run's own.
 */
bool live_run_snapshot(struct live_run *live, const char *directory);

/* Writes the rest of a run that has ended to its directory. If that fails, take a snapshot. */
bool live_run_write_out(struct live_run *live);

/* True if its shared memory was seen to be cut short or overwritten. Not all damage can be seen. */
bool live_run_is_damaged(const struct live_run *live);

/* Removes the shared memory, once its contents are stored. Processes still going are not harmed. */
void live_run_remove(struct live_run *live);

void live_run_close(struct live_run *live);

#endif
