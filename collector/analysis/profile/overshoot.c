#include "analysis/profile/overshoot.h"
#include "base/memory.h"
#include <math.h>

#define STANDARD_ERRORS 2
#define GREATEST_FRACTION 0.9

struct node_time {
    double cpu, segments;
};

struct overshoot overshoot_find(const struct stored_thread *thread)
{
    double shim = (double)thread->number[THREAD_SHIM_CPU], variance = 0;
    double excess = shim - (double)thread->number[THREAD_CPU];
    struct node_time *times = NULL;
    size_t count = 0;
    struct node_reader rows = node_reader(thread);
    for (struct stored_node row; node_reader_next(&rows, &row);) {
        struct node_time *time = APPEND(times, count);
        if (row.kind <= NODE_MERGED) {
            excess += (double)row.sum[0];
            variance += row.variance[0];
        }
        if (row.kind == NODE_FUNCTION || row.kind == NODE_CALL) {
            *time = (struct node_time){fmax((double)row.sum[0], 0), (double)row.calls};
            times[row.parent].segments += (double)row.calls;
        }
    }

    struct overshoot overshoot = {.doubts = xcalloc(count, sizeof *overshoot.doubts)};
    double doubtful = shim;
    for (size_t i = 0; i < count; i++)
        doubtful += overshoot.doubts[i] =
            fmin(times[i].cpu, times[i].segments * (double)thread->number[THREAD_MEASURED_NS]);
    free(times);
    if (doubtful > 0 && excess > STANDARD_ERRORS * sqrt(variance))
        overshoot.fraction = fmin(excess / doubtful, GREATEST_FRACTION);
    overshoot.shim = (uint64_t)(overshoot.fraction * shim);
    return overshoot;
}
