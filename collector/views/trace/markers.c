/* Every marker as an instant, and the atrace forms as spans and counters as well. */
#include "views/trace/scene.h"

#include "base/memory.h"
#include "views/costs.h"

enum { MAX_ASYNC_LANES = 256 };

struct track_use {
    uint64_t busy_until;   /* with an asynchronous span */
    uint32_t open_regions; /* of a thread */
};

struct sending {
    struct scene *scene;
    const struct markers *markers;
    char **labels;
    struct track_use *uses; /* by the track's id */
    size_t use_count;
};

static struct track_use *use_of(struct sending *sending, const struct track *track)
{
    while (sending->use_count <= track->id)
        *APPEND(sending->uses, sending->use_count) = (struct track_use){0};
    return &sending->uses[track->id];
}

static void send_instant(struct sending *sending, const struct marker *marker, const struct track *thread)
{
    struct scene *scene = sending->scene;
    const struct track *track = marker->form == MARKER_INSTANT && *marker->track
                                    ? track_under(scene->tracks, thread->parent, TRACK_LANE, marker->track, 0)
                                    : track_under(scene->tracks, thread, TRACK_LANE, "markers", 0);
    char *path =
        marker->path == NO_INDEX ? NULL : path_text(scene->profile, marker->path, sending->labels, " > ");
    scene_send(scene, marker->run,
               (struct trace_event){.type = TRACE_INSTANT,
                                    .track = track,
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
    uint64_t end = sending->markers->markers[begin->partner].time;
    if (begin->seen_by_shim || (marker == begin ? !scene_keeps(sending->scene, begin->time, end)
                                                : end - begin->time < sending->scene->min_duration))
        return;
    struct track_use *use = use_of(sending, thread);
    uint32_t depth = marker == begin ? use->open_regions++ : --use->open_regions;
    scene_send(sending->scene, marker->run,
               (struct trace_event){.type = marker == begin ? TRACE_BEGIN : TRACE_END,
                                    .track = track_under(sending->scene->tracks, thread, TRACK_LANE,
                                                         "regions from ftrace", depth / MAX_NESTING),
                                    .time = marker->time,
                                    .category = "region",
                                    .name = begin->name});
}

/* Spans of one name or track may overlap, so each takes the first lane that is free. */
static void send_async_span(struct sending *sending, const struct marker *begin, const struct track *process)
{
    uint64_t end = sending->markers->markers[begin->partner].time;
    if (!scene_keeps(sending->scene, begin->time, end))
        return;
    const struct track *lane;
    uint32_t copy = 0;
    do {
        lane = track_under(sending->scene->tracks, process, TRACK_LANE,
                           *begin->track ? begin->track : begin->name, copy);
    } while (use_of(sending, lane)->busy_until > begin->time && ++copy < MAX_ASYNC_LANES);
    use_of(sending, lane)->busy_until = end;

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
                       .value = marker->value,
                       .fraction = marker->level - (double)marker->value});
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
    free(sending.uses);
}
