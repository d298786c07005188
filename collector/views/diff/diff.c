/* The rows of a comparison, in the order of their interest. */
#include "views/diff/diff.h"
#include "base/memory.h"
#include <math.h>

static int interest(const struct diff_row *row)
{
    return row->is_regression ? 3 : row->change->verdict != VERDICT_SAME ? 2 : row->change->calls_changed;
}

static double size_of(const struct diff_row *row)
{
    const struct change *change = row->change;
    return change->verdict != VERDICT_SAME ? fabs(change->net) : fmax(change->cost[OLD], change->cost[NEW]);
}

static int by_interest(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    double difference = interest(a) != interest(b) ? interest(b) - interest(a) : size_of(b) - size_of(a);
    return difference != 0 ? (difference > 0) - (difference < 0)
                           : (a->change > b->change) - (a->change < b->change);
}

struct diff_row *diff_rows(const struct comparison *comparison, bool by_path, size_t *count)
{
    *count = by_path ? comparison->path_count - 1 : comparison->function_count;
    struct diff_row *rows = xcalloc(*count, sizeof *rows);
    for (uint32_t i = 0; i < *count; i++) {
        if (by_path) {
            const struct compared_path *path = &comparison->paths[i + 1];
            const struct compared_function *function = &comparison->functions[path->function];
            rows[i] = (struct diff_row){function, i + 1, path->present, &path->change,
                                        function->is_regression && path->change.verdict == VERDICT_MORE};
        } else {
            const struct compared_function *function = &comparison->functions[i];
            rows[i] = (struct diff_row){function, NO_INDEX, function->present, &function->change,
                                        function->is_regression};
        }
    }
    size_t kept = 0;
    for (uint32_t i = 0; i < *count; i++)
        if (by_path ? comparison->paths[rows[i].path].is_chosen && !comparison->request.per_call
                    : comparison->functions[i].is_chosen)
            rows[kept++] = rows[i];
    *count = kept;
    qsort(rows, *count, sizeof *rows, by_interest);
    return rows;
}

uint32_t diff_frames(const struct comparison *comparison, uint32_t path,
                     uint32_t functions[PROFILE_MAX_DEPTH])
{
    uint32_t depth = 0;
    for (uint32_t at = path; at != ROOT_PATH; at = comparison->paths[at].parent)
        depth++;
    for (uint32_t at = path, slot = depth; at != ROOT_PATH; at = comparison->paths[at].parent)
        functions[--slot] = comparison->paths[at].function;
    return depth;
}
