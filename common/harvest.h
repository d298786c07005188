/* Moving lanes from the arena to the run's files. The collector does it, or else the shim itself. */
#ifndef PMCB_HARVEST_H
#define PMCB_HARVEST_H

#include "common/run.h"

struct harvest {
    struct run_handle *run;
    struct run_files *files;
    uint8_t *buffer; /* several pages at least */
    size_t buffer_size;
};

/* These return 0 or -errno. What could not be written stays in the arena. */

/* Stores and releases the sealed packets. */
int harvest_packets(const struct harvest *harvest, struct lane *lane);

/* Stores every packet, the open one too, and releases none. */
int harvest_open_packet(const struct harvest *harvest, struct lane *lane);

/* Stores all that a lane holds, and changes nothing. A timeline that does not fit is left out. */
int harvest_snapshot(const struct harvest *harvest, struct lane *lane, enum thread_ending ending);

/* Stores a lane that is in state `from`, and leaves it in LANE_WRITTEN or LANE_FREE. */
int harvest_lane(const struct harvest *harvest, struct lane *lane, enum lane_state from, enum lane_state to);

/* Says whether the process of a lane is gone. */
typedef bool harvest_is_dead(const struct lane *lane, void *context);

/* Stores and frees the lanes of finished threads and dead processes. */
int harvest_dead(const struct harvest *harvest, harvest_is_dead *is_dead, void *context);

/* False for a process that is a zombie, too. */
bool process_is_alive(uint32_t pid);

/*
 * Takes a thread to have lived until `end`, and to have gone on as when it was last seen alive. If it
 * never was, it is taken to have waited if it was in a library call, and otherwise to have run.
 */
void lane_extend_life(struct lane *lane, uint64_t end);

/* Notes that the lane's thread is alive now, with its CPU time and name, if it is. */
void lane_note_alive(struct lane *lane, uint64_t now);

#endif
