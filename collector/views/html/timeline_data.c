/* Writes the timeline's tracks as columns of small numbers, which compress well and parse quickly. */
#include <math.h>

#include "base/memory.h"
#include "views/html/page.h"
#include "views/html/timeline_rows.h"

static const char *const track_names[TRACK_KINDS] = {
    [TRACK_GAPS] = "gaps",       [TRACK_BLOCKED] = "blocked", [TRACK_PREEMPTED] = "preempted",
    [TRACK_MARKERS] = "markers", [TRACK_KERNEL] = "kernel",   [TRACK_REGIONS] = "regions",
    [TRACK_SPANS] = "spans",     [TRACK_CALLS] = "calls",     [TRACK_READINGS] = "readings",
    [TRACK_VALUES] = "values",
};

enum item_column { ITEM_AFTER, ITEM_LENGTH, ITEM_COUNT, ITEM_IDLE, ITEM_FLAGS, ITEM_VALUE, ITEM_COLUMNS };

static const char *const column_names[ITEM_COLUMNS] = {"after", "length", "count", "idle", "flags", "value"};

static double number_in(const struct item_row *lane, size_t index, enum item_column column)
{
    const struct item *item = &lane->items[index];
    switch (column) {
    case ITEM_AFTER:
        return (double)(item->start - (index ? lane->items[index - 1].end : 0));
    case ITEM_LENGTH:
        return (double)(item->end - item->start);
    case ITEM_COUNT:
        return (double)item->count;
    case ITEM_IDLE:
        return (double)(item->end - item->start - item->busy);
    case ITEM_FLAGS:
        return item->flags;
    default:
        return item->value;
    }
}

/* Nearly all are whole, and those are much quicker to write as such. */
static void write_number(struct json *json, double number)
{
    if (fabs(number) < 0x1p62 && number == (double)(int64_t)number)
        json_int(json, NULL, (int64_t)number);
    else
        json_double(json, NULL, number);
}

/* A column is left out if it would hold nothing but zeros, or no path, or no text. */
static void write_numbers(struct json *json, const struct item_row *lane, enum item_column column)
{
    size_t first = 0;
    while (first < lane->count && number_in(lane, first, column) == 0)
        first++;
    if (first == lane->count && column != ITEM_COUNT)
        return;
    json_begin_array(json, column_names[column]);
    for (size_t i = 0; i < lane->count; i++)
        write_number(json, number_in(lane, i, column));
    json_end_array(json);
}

static void write_paths_and_texts(const struct sources *sources, struct json *json,
                                  const struct item_row *lane)
{
    bool has_paths = false, has_texts = false;
    for (size_t i = 0; i < lane->count; i++) {
        has_paths |= lane->items[i].path != NO_INDEX;
        has_texts |= lane->items[i].text != NULL;
    }
    if (has_paths) {
        json_begin_array(json, "path");
        for (size_t i = 0; i < lane->count; i++)
            html_write_path(sources, json, NULL, lane->items[i].path);
        json_end_array(json);
    }
    if (has_texts) {
        json_begin_array(json, "text");
        for (size_t i = 0; i < lane->count; i++)
            page_text(json, NULL, lane->items[i].text);
        json_end_array(json);
    }
}

static void write_lane(const struct sources *sources, struct json *json, const struct item_row *lane,
                       unsigned cost_count, event_set counted)
{
    json_begin_object(json, NULL);
    for (enum item_column column = 0; column < ITEM_COLUMNS; column++)
        write_numbers(json, lane, column);
    write_paths_and_texts(sources, json, lane);
    json_begin_array(json, "costs");
    for (unsigned e = 0; e < cost_count; e++) {
        if (!event_set_has(counted, e)) {
            json_string(json, NULL, NULL);
            continue;
        }
        json_begin_array(json, NULL);
        for (size_t i = 0; i < lane->count; i++)
            json_uint(json, NULL, lane->costs[i * cost_count + e]);
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_group(const struct sources *sources, struct json *json, const struct row_group *group)
{
    const struct profile *profile = sources->profile;
    const struct thread *thread = group->thread == NO_INDEX ? NULL : &profile->threads[group->thread];
    json_begin_object(json, NULL);
    page_text(json, "name", group->name);
    page_text(json, "host",
              thread && profile->host_count > 1 ? profile->processes[thread->process].host : "");
    json_int(json, "thread", thread ? (double)group->thread : -1);
    json_uint(json, "pid", group->pid);
    json_uint(json, "tid", group->tid);
    json_uint(json, "start", group->start);
    json_uint(json, "end", group->end);
    json_begin_array(json, "tracks");
    for (enum page_track_kind kind = 0; kind < TRACK_KINDS; kind++) {
        const struct page_track *track = group->tracks[kind];
        if (!track)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "kind", track_names[kind]);
        json_uint(json, "resolution", track->pool->resolution);
        json_uint(json, "tooDeep", track->too_deep);
        json_begin_array(json, "lanes");
        for (size_t l = 0; l < track->lane_count; l++)
            write_lane(sources, json, &track->lanes[l], track->pool->cost_count,
                       thread ? thread->totals.counted : 0);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void html_write_timeline(const struct sources *sources, uint64_t min_duration, FILE *out)
{
    struct timeline_rows *rows = timeline_rows_gather(sources, min_duration);
    struct page_part part;
    struct json *json = &part.json;
    page_part_begin(&part, "timeline");
    json_uint(json, "threadsLeftOut", rows->threads_left_out);
    json_uint(json, "markersLeftOut", rows->markers_left_out);
    json_begin_array(json, "groups");
    for (size_t i = 0; i < rows->group_count; i++)
        write_group(sources, json, rows->groups[i]);
    json_end_array(json);
    timeline_rows_free(rows);
    page_part_write(&part, out);
}
