#include "analysis/profile/multiplexing.h"
#include <math.h>

/* The kernel rotates events at its own tick, which is every 1 to 10 ms. */
#define TURN_NS 4e6

/*
 * The count is scaled by the thread's share of turns, but the node had its own. At worst it ran in one
 * stretch, and so met only as many turns as its time spans. One that shows no count may have missed its only
 * turn, which the thread's average rate stands in for.
 */
double multiplexing_variance(const struct thread_reader *reader, const struct stored_node *row,
                             unsigned column)
{
    double scale = reader->events[column].scale, all_time = (double)reader->stored.number[THREAD_CPU];
    if (scale <= 1 || all_time <= 0)
        return 0;
    double time = fmin(fmax((double)row->sum[0], 0), all_time), count = (double)row->sum[1 + column] * scale;
    double unseen = (double)reader->stored.events[column].total * scale * fmin(time, TURN_NS) / all_time;
    double turns = fmax(time / TURN_NS, 1);
    return count * count * (scale - 1) / turns * (1 - time / all_time) + unseen * unseen * (1 - 1 / scale);
}
