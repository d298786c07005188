#include "analysis/profile/calibration.h"
#include "base/memory.h"
#include <math.h>

#define STANDARD_ERRORS 2 /* an excess within these is sampling's doing */
#define GREATEST_FRACTION 0.9

struct node_doubt *calibration_doubts(const struct stored_thread *thread, uint64_t *shim_excess)
{
    double shim = (double)thread->number[THREAD_SHIM_CPU], variance = 0;
    double excess = shim - (double)thread->number[THREAD_CPU];
    struct node_doubt *doubts = NULL;
    bool *has_segments = NULL;
    size_t count = 0, flag_count = 0;
    struct node_reader rows = node_reader(thread);
    for (struct stored_node row; node_reader_next(&rows, &row);) {
        struct node_doubt *doubt = APPEND(doubts, count);
        if (row.kind <= NODE_MERGED) {
            excess += (double)row.sum[0];
            variance += row.variance[0];
        }
        if ((*APPEND(has_segments, flag_count) = row.kind == NODE_FUNCTION || row.kind == NODE_CALL)) {
            /* Each call starts one segment of its own and one of its caller's. */
            double taken_out = (double)row.calls * (double)thread->number[THREAD_MEASURED_NS];
            *doubt = (struct node_doubt){taken_out, fmax((double)row.sum[0], 0)};
            doubts[row.parent].taken_out += has_segments[row.parent] ? taken_out : 0;
        }
    }
    free(has_segments);

    double doubtful = shim;
    for (size_t i = 0; i < count; i++)
        doubtful += doubts[i].excess = fmin(doubts[i].excess, doubts[i].taken_out);
    bool is_telling = doubtful > 0 && excess > STANDARD_ERRORS * sqrt(variance);
    double fraction = is_telling ? fmin(excess / doubtful, GREATEST_FRACTION) : 0;
    for (size_t i = 0; i < count; i++)
        doubts[i].excess *= fraction;
    *shim_excess = (uint64_t)(fraction * shim);
    return doubts;
}
