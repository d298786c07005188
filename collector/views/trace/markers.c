/* Every marker as an instant, and the atrace forms as spans and counters as well. */
#include "views/trace/scene.h"

#include "base/memory.h"
#include "views/costs.h"

enum { MAX_ASYNC_LANES = 256 };

struct sending {
    struct scene *scene;
    const struct markers *markers;
    char **labels;
    uint64_t *busy_until; /* for each lane of asynchronous spans, by its track's id */
    size_t lane_count;
};

static void send_instant(struct sending *sending, const struct marker *marker, const struct track *thread)
{
    struct scene *scene = sending->scene;
    char *path =
        marker->path == NO_INDEX ? NULL : path_text(scene->profile, marker->path, sending->labels, " > ");
    scene_send(scene, marker->run,
               (struct trace_event){.type = TRACE_INSTANT,
                                    .track = track_under(scene->tracks, thread, TRACK_LANE, "markers", 0),
                                    .time = marker->time,
                                    .category = "marker",
                                    .name = marker->form == MARKER_INSTANT ? marker->name : marker->text,
                                    .arguments = &(struct argument){"call path", path, 0},
                                    .argument_count = path ? 1 : 0});
    free(path);
}

/* Those that the shim saw came with their counters, from the timeline. */
static void send_region_edge(struct sending *sending, const struct marker *marker, const struct track *thread)
{
    const struct marker *begin =
        marker->form == MARKER_BEGIN ? marker : &sending->markers->markers[marker->partner];
    if (begin->seen_by_shim)
        return;
    scene_send(sending->scene, marker->run,
               (struct trace_event){
                   .type = marker == begin ? TRACE_BEGIN : TRACE_END,
                   .track = track_under(sending->scene->tracks, thread, TRACK_LANE, "regions from ftrace", 0),
                   .time = marker->time,
                   .category = "region",
                   .name = begin->name});
}

/* Spans of one name may overlap, so each takes the first lane that is free. */
static void send_async_span(struct sending *sending, const struct marker *begin, const struct track *process)
{
    uint64_t end = sending->markers->markers[begin->partner].time;
    const struct track *lane;
    uint32_t copy = 0;
    do {
        lane = track_under(sending->scene->tracks, process, TRACK_LANE, begin->name, copy);
        while (sending->lane_count <= lane->id)
            *APPEND(sending->busy_until, sending->lane_count) = 0;
    } while (sending->busy_until[lane->id] > begin->time && ++copy < MAX_ASYNC_LANES);
    sending->busy_until[lane->id] = end;

    scene_send(sending->scene, begin->run,
               (struct trace_event){.type = TRACE_SPAN,
                                    .track = lane,
                                    .time = begin->time,
                                    .end = end,
                                    .category = "async",
                                    .name = begin->name,
                                    .arguments = &(struct argument){"cookie", NULL, (uint64_t)begin->value},
                                    .argument_count = 1});
}

static void send_marker(struct sending *sending, const struct marker *marker)
{
    struct scene *scene = sending->scene;
    const struct track *thread = marker->thread != NO_INDEX ? track_of_thread(scene->tracks, marker->thread)
                                                            : track_of_task(scene->tracks, marker->task);
    send_instant(sending, marker, thread);
    if (marker->form == MARKER_COUNTER)
        scene_send(scene, marker->run,
                   (struct trace_event){
                       .type = TRACE_COUNTER,
                       .track = track_under(scene->tracks, thread->parent, TRACK_COUNTER, marker->name, 0),
                       .time = marker->time,
                       .value = marker->value});
    if (marker->partner == NO_INDEX)
        return;
    if (marker->form == MARKER_BEGIN || marker->form == MARKER_END)
        send_region_edge(sending, marker, thread);
    else if (marker->form == MARKER_ASYNC_BEGIN)
        send_async_span(sending, marker, thread->parent);
}

void scene_send_markers(struct scene *scene, const struct markers *markers)
{
    struct sending sending = {
        .scene = scene, .markers = markers, .labels = labels_make(scene->profile, LABELS_SHORT)};
    for (size_t i = 0; i < markers->count && !ferror(scene->sink->out); i++)
        if (scene_can_show(scene, markers->markers[i].base))
            send_marker(&sending, &markers->markers[i]);
    labels_free(sending.labels);
    free(sending.busy_until);
}
