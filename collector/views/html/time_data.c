/* Costs by time and path, from which the page adds up a range that the user chooses. */
#include <math.h>

#include "analysis/selection/time_bins.h"
#include "views/html/page.h"
#include "views/html/sources.h"

enum { MAX_PAGE_BIN_ENTRIES = 400000, PAGE_BIN_MEASURED = -1, PAGE_BIN_SHIM = -2 };

/* The costs of a path that was left out go to the nearest of its callers that was not. */
static int64_t path_of(const struct sources *sources, uint32_t path)
{
    if (path == BIN_MEASURED || path == BIN_SHIM)
        return path == BIN_SHIM ? PAGE_BIN_SHIM : PAGE_BIN_MEASURED;
    while (sources->page_paths[path] == NO_INDEX)
        path = sources->profile->paths[path].parent;
    return sources->page_paths[path];
}

/* What is rounded off is carried to the path's next bin, so that fractions of a count add up. */
static void write_values(const struct time_bins *bins, struct json *json, const char *key, unsigned column)
{
    double carry = 0;
    json_begin_array(json, key);
    for (size_t i = 0; i < bins->entry_count; i++) {
        if (i > 0 && bins->entries[i].path != bins->entries[i - 1].path)
            carry = 0;
        double value = carry + bins->entries[i].values[column],
               whole = fmin(fmax(round(value), -0x1p53), 0x1p53);
        carry = value - whole;
        json_int(json, NULL, (int64_t)whole);
    }
    json_end_array(json);
}

void html_write_times(const struct sources *sources, const char *id, FILE *out)
{
    struct time_bins *bins = time_bins_compute(sources->profile, MAX_PAGE_BIN_ENTRIES);
    struct page_part part;
    struct json *json = &part.json;
    page_part_begin(&part, id);
    json_uint(json, "step", bins->step);
    json_begin_array(json, "edges");
    for (size_t i = 0; i < bins->edge_count; i++)
        json_uint(json, NULL, bins->edges[i]);
    json_end_array(json);
    json_begin_array(json, "path");
    for (size_t i = 0; i < bins->entry_count; i++)
        json_int(json, NULL, path_of(sources, bins->entries[i].path));
    json_end_array(json);
    json_begin_array(json, "binStep");
    for (size_t i = 0; i < bins->entry_count; i++)
        json_int(json, NULL, (int64_t)bins->entries[i].bin - (i ? bins->entries[i - 1].bin : 0));
    json_end_array(json);
    write_values(bins, json, "blocked", BIN_BLOCKED);
    write_values(bins, json, "preempted", BIN_PREEMPTED);
    json_begin_array(json, "self");
    for (unsigned e = 0; e < sources->profile->event_count; e++)
        write_values(bins, json, NULL, BIN_EVENTS + e);
    json_end_array(json);
    time_bins_free(bins);
    page_part_write(&part, out);
}
