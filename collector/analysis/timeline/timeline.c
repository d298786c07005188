/* A thread's tree is read at its first packet and dropped at its last, so memory stays flat. */
#include "analysis/timeline/timeline.h"
#include "analysis/profile/thread_reader.h"
#include "analysis/timeline/clip.h"
#include "analysis/timeline/sampled_spans.h"
#include "analysis/timeline/spans.h"

/* Deeper recursion is shown as part of the innermost call that fitted. */
enum { MAX_OPEN_SPANS = 1 << 20 };

/* What the detail records so far say about the interval that the next boundary ends. */
struct interval_details {
    bool has_costs, off;
    uint64_t shim, off_cpu;
    uint64_t counts[MAX_EVENTS];
};

struct walked_thread {
    struct spans spans;
    size_t node_count;
    bool reads_all; /* N is 1 */
    struct column_use events[MAX_EVENTS];
    unsigned column_count;
    uint64_t measured_ns, unmeasured_ps;

    uint64_t next_record, last_record;
    uint32_t node; /* after the last boundary */
    struct interval_details details;
    struct byte_buffer text;       /* of a marker */
    struct timeline_marker marker; /* waits for the next boundary if it has text */
};

struct timeline_walker {
    const struct profile *profile;
    const struct timeline_visitor *visitor;
    bool wants_calls, wants_regions, wants_costs;
    struct walked_thread **threads;
    bool *done;
    uint32_t *exact_in; /* by function: 1 + the last thread that measured its every call */
    size_t budget;
};

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static void add_node(struct walked_thread *thread, const struct thread_node *read, uint32_t parent)
{
    struct walk_node *node = APPEND(thread->spans.nodes, thread->node_count), *nodes = thread->spans.nodes;
    node->region = read->region && read->region->region ? read->region->region - 1 : NO_INDEX;
    if (read->kind == NODE_ROOT || read->kind > NODE_MERGED)
        return;
    node->parent = nodes[parent].depth < PROFILE_MAX_DEPTH ? parent : 0;
    node->depth = nodes[node->parent].depth + 1;
    node->path = read->draft->index;
    node->counted = read->kind == NODE_FUNCTION || read->kind == NODE_CALL;
    node->shown =
        read->draft->used && node->path != ROOT_PATH && (node->counted || node->path != nodes[parent].path);
    node->merged = read->kind == NODE_MERGED || nodes[parent].merged;
    node->leaf = node->counted && !node->merged;
    nodes[parent].leaf &= read->kind == NODE_SAMPLE;
}

static void read_nodes(struct timeline_walker *walk, struct walked_thread *thread,
                       struct thread_reader *reader)
{
    uint32_t stamp = thread->spans.thread + 1;
    struct stored_node row;
    for (const struct thread_node *node; (node = thread_reader_next(reader, &row));) {
        add_node(thread, node, row.parent);
        uint32_t function = row.kind == NODE_EXACT
                                ? path_set_function_index(walk->profile->source->path_set, node->function)
                                : NO_INDEX;
        if (function != NO_INDEX)
            walk->exact_in[function] = stamp;
    }
    for (size_t i = 0; i < thread->node_count; i++) {
        struct walk_node *node = &thread->spans.nodes[i];
        uint32_t function = walk->profile->paths[node->path].function;
        node->exact = node->shown && node->counted &&
                      (thread->reads_all || walk->exact_in[function] == stamp ||
                       walk->profile->functions[function].flags & FUNCTION_EXACT);
    }
}

static struct walked_thread *load_thread(struct timeline_walker *walk, uint32_t index,
                                         struct thread_reader *reader)
{
    const struct thread *info = &walk->profile->threads[index];
    struct walked_thread *thread = xmalloc(sizeof *thread);
    *thread = (struct walked_thread){
        .spans = {walk->visitor, index, walk->profile->event_count, .budget = &walk->budget,
                  .time = info->start},
        .reads_all = info->every == 1,
        .column_count = reader->stored.event_count,
        .measured_ns = reader->stored.number[THREAD_MEASURED_NS],
        .unmeasured_ps = reader->stored.number[THREAD_UNMEASURED_PS],
        .last_record = walk->profile->source->thread_entries[index]->coverage.next,
    };
    memcpy(thread->events, reader->events, sizeof thread->events);
    read_nodes(walk, thread, reader);
    if (!thread->node_count)
        add_node(thread, &(struct thread_node){.kind = NODE_ROOT}, 0);
    return thread;
}

/* Returns NULL for a thread that is unwanted or has ended. */
static struct walked_thread *thread_of(struct timeline_walker *walk, uint64_t id)
{
    const struct timeline_visitor *visitor = walk->visitor;
    uint32_t index = profile_find_thread(walk->profile, id);
    if (index == NO_INDEX || walk->done[index])
        return NULL;
    if (!walk->threads[index]) {
        struct thread_reader reader = {.profile = walk->profile};
        if (thread_reader_open(&reader, index) &&
            (!visitor->thread_begin || visitor->thread_begin(visitor->context, index)))
            walk->threads[index] = load_thread(walk, index, &reader);
        thread_reader_free(&reader);
        walk->done[index] = !walk->threads[index];
    }
    return walk->threads[index];
}

/* A live run's timeline can name nodes that its snapshot does not have yet. */
static uint32_t known_node(const struct walked_thread *thread, uint64_t node)
{
    return node < thread->node_count ? node : 0;
}

static uint32_t tree_node(const struct walked_thread *thread, uint64_t node)
{
    return node < thread->node_count && thread->spans.nodes[node].depth ? node : 0;
}

static uint32_t current_path(const struct walked_thread *thread)
{
    return thread->spans.nodes[thread->node].path;
}

static void deliver_marker(const struct timeline_walker *walk, struct walked_thread *thread, uint64_t latest)
{
    if (!thread->marker.text)
        return;
    thread->marker.latest = latest;
    walk->visitor->marker(walk->visitor->context, &thread->marker);
    thread->marker.text = NULL;
    thread->text.size = 0;
}

static void take_marker(const struct timeline_walker *walk, struct walked_thread *thread,
                        struct record *record)
{
    deliver_marker(walk, thread, thread->spans.time);
    bool last_part = record->detail_type == DETAIL_MARKER;
    uint64_t source = last_part ? get_varint(&record->detail) : 0;
    size_t size = record->detail.end - record->detail.next, room = MAX_TEXT_BYTES - thread->text.size;
    buffer_add(&thread->text, record->detail.next, size < room ? size : room);
    if (!last_part)
        return;
    buffer_add(&thread->text, "", 1);
    thread->marker = (struct timeline_marker){
        .thread = thread->spans.thread,
        .path = current_path(thread),
        .source = source == MARKER_WRITTEN ? MARKER_WRITTEN : MARKER_PRIVATE,
        .time = thread->spans.time,
        .text = (const char *)thread->text.bytes,
        .size = thread->text.size - 1,
    };
}

static void take_wait(const struct timeline_walker *walk, struct walked_thread *thread,
                      struct wire_reader *in)
{
    uint32_t node = tree_node(thread, get_varint(in));
    struct timeline_wait wait = {
        .thread = thread->spans.thread, .path = thread->spans.nodes[node].path, .node = node};
    wait.kind = get_varint(in) == WAIT_BLOCKED ? WAIT_BLOCKED : WAIT_PREEMPTED;
    wait.start = thread->spans.time + (uint64_t)unzigzag(get_varint(in));
    wait.end = wait.start + get_varint(in);
    if (in->next < in->end)
        wait.object = known_node(thread, get_varint(in));
    if (in->next < in->end) {
        wait.holder_thread = get_varint(in);
        wait.holder_node = (uint32_t)get_varint(in);
    }
    if (!in->failed && wait.start <= wait.end)
        walk->visitor->wait(walk->visitor->context, &wait);
}

static void take_costs(struct walked_thread *thread, struct wire_reader *in)
{
    thread->details.has_costs = true;
    thread->details.shim = get_varint(in);
    thread->details.off_cpu = get_varint(in);
    for (unsigned i = 0; i < thread->column_count; i++)
        thread->details.counts[i] = get_varint(in);
}

__attribute__((noinline)) static void take_detail(const struct timeline_walker *walk,
                                                  struct walked_thread *thread, struct record *record)
{
    uint64_t type = record->detail_type;
    if (type == DETAIL_COSTS)
        take_costs(thread, &record->detail);
    else if (type == DETAIL_WAIT && walk->visitor->wait)
        take_wait(walk, thread, &record->detail);
    else if ((type == DETAIL_TEXT || type == DETAIL_MARKER) && walk->visitor->marker)
        take_marker(walk, thread, record);
    else if (type == DETAIL_REGION_BEGIN && walk->wants_regions)
        spans_begin_region(&thread->spans, known_node(thread, get_varint(&record->detail)),
                           current_path(thread));
    else if (type == DETAIL_REGION_END && walk->wants_regions)
        spans_end_region(&thread->spans, known_node(thread, get_varint(&record->detail)));
    else if (type == DETAIL_OFF)
        thread->details.off = true;
}

static void report_gap(const struct timeline_walker *walk, const struct walked_thread *thread,
                       enum gap_kind kind, uint64_t end)
{
    struct timeline_gap gap = {thread->spans.thread, kind, thread->spans.time,
                               end > thread->spans.time ? end : thread->spans.time};
    if (walk->visitor->gap)
        walk->visitor->gap(walk->visitor->context, &gap);
}

static inline void charge_interval(const struct timeline_walker *walk, struct walked_thread *thread,
                                   uint64_t end, uint64_t unobserved, uint32_t next)
{
    const struct interval_details *details = &thread->details;
    uint64_t shim = details->has_costs ? details->shim : thread->measured_ns;
    if (unobserved && !details->has_costs)
        shim += unobserved * thread->unmeasured_ps / 1000;
    uint64_t wall = excess(end - thread->spans.time, shim), cpu = excess(wall, details->off_cpu);
    thread->spans.costs[EVENT_WALL] += wall;
    thread->spans.costs[EVENT_CPU] += cpu;
    if (!details->has_costs && !walk->visitor->interval)
        return;

    uint64_t costs[PROFILE_MAX_EVENTS];
    memset(costs, 0, thread->spans.event_count * sizeof *costs);
    costs[EVENT_WALL] = wall;
    costs[EVENT_CPU] = cpu;
    for (unsigned i = 0; details->has_costs && i < thread->column_count; i++) {
        struct column_use use = thread->events[i];
        if (use.event >= 0 && details->counts[i] <= INT64_MAX)
            thread->spans.costs[use.event] += costs[use.event] =
                scale_count((int64_t)details->counts[i], use.scale);
    }
    struct timeline_interval interval = {thread->spans.thread,
                                         current_path(thread),
                                         unobserved,
                                         thread->spans.time,
                                         end,
                                         costs,
                                         thread->node,
                                         next,
                                         thread->spans.nodes[next].path};
    if (walk->visitor->interval)
        walk->visitor->interval(walk->visitor->context, &interval);
}

static inline void take_boundary(const struct timeline_walker *walk, struct walked_thread *thread,
                                 const struct record *record)
{
    struct spans *spans = &thread->spans;
    uint32_t node = tree_node(thread, record->node);
    uint64_t time = record->time > thread->spans.time ? record->time : thread->spans.time;
    if (thread->marker.text)
        deliver_marker(walk, thread, time);

    if (thread->details.off) {
        spans_close_calls(spans);
        report_gap(walk, thread, GAP_OFF, time);
    } else if (walk->wants_costs) {
        if (record->unobserved && walk->wants_calls)
            spans_depart(spans, node);
        charge_interval(walk, thread, time, record->unobserved, node);
    }
    thread->details.has_costs = thread->details.off = false;
    thread->details.off_cpu = 0;
    thread->spans.time = time;
    thread->node = node;

    if (!walk->wants_calls)
        return;
    if (record->shape == RECORD_ENTER)
        spans_enter(spans, node);
    else if (record->shape == RECORD_EXIT)
        spans_exit(spans, node);
    else
        spans_arrive(spans, node);
}

/* Ends all that was open, because the records up to `end` are missing. */
static void break_off(const struct timeline_walker *walk, struct walked_thread *thread, uint64_t end)
{
    deliver_marker(walk, thread, thread->spans.time);
    spans_close_all(&thread->spans);
    report_gap(walk, thread, GAP_LOST, end);
    thread->details = (struct interval_details){0};
    thread->text.size = 0;
}

static void end_thread(struct timeline_walker *walk, struct walked_thread *thread)
{
    uint32_t index = thread->spans.thread;
    const struct thread *info = &walk->profile->threads[index];
    if (thread->next_record < info->records) {
        break_off(walk, thread, info->end);
    } else {
        deliver_marker(walk, thread, info->end > thread->spans.time ? info->end : thread->spans.time);
        /* Only if every boundary is recorded is it known that the thread stayed where it was. */
        uint64_t tail = thread->reads_all && !thread->details.off ? excess(info->end, thread->spans.time) : 0;
        thread->spans.time += tail;
        thread->spans.costs[EVENT_WALL] += tail;
        spans_close_all(&thread->spans);
        if (thread->details.off)
            report_gap(walk, thread, GAP_OFF, info->end);
    }
    if (walk->visitor->thread_end)
        walk->visitor->thread_end(walk->visitor->context, index);
    spans_free(&thread->spans);
    free(thread->text.bytes);
    free(thread);
    walk->threads[index] = NULL;
    walk->done[index] = true;
}

static void resume_at(const struct timeline_walker *walk, struct walked_thread *thread,
                      const struct packet_header *header)
{
    if (header->first_record)
        break_off(walk, thread, header->time);
    thread->next_record = header->first_record;
    if (header->time > thread->spans.time)
        thread->spans.time = header->time;
    thread->node = tree_node(thread, header->node);
    if (walk->wants_calls)
        spans_arrive(&thread->spans, thread->node);
}

__attribute__((noinline)) static void walk_packet(struct timeline_walker *walk, const struct packet *packet)
{
    const struct packet_header *header = &packet->header;
    struct walked_thread *thread = thread_of(walk, header->thread);
    if (!thread)
        return;
    if (header->first_record > thread->next_record || !thread->next_record)
        resume_at(walk, thread, header);

    struct wire_reader in = wire_reader(packet->records, header->size);
    struct record record = {.node = header->node, .time = header->time};
    uint64_t number = header->first_record, end = number + header->records, known = thread->next_record;
    for (; number < end && get_record(&in, &record); number++) {
        if (number < known)
            continue;
        if (record.shape == RECORD_DETAIL) {
            struct record detail = record; /* so that `record` can stay in registers */
            take_detail(walk, thread, &detail);
        } else {
            take_boundary(walk, thread, &record);
        }
    }
    thread->next_record = number > known ? number : known;
    if (thread->next_record >= thread->last_record)
        end_thread(walk, thread);
}

static bool walk_whole(const struct profile *profile, const struct timeline_visitor *visitor)
{
    struct timeline_walker walk = {
        .profile = profile,
        .visitor = visitor,
        .wants_calls = visitor->call_begin || visitor->call_end,
        .wants_regions = visitor->region_begin || visitor->region_end,
        .threads = xcalloc(profile->thread_count, sizeof *walk.threads),
        .done = xcalloc(profile->thread_count, sizeof *walk.done),
        .exact_in = xcalloc(profile->function_count, sizeof *walk.exact_in),
        .budget = MAX_OPEN_SPANS,
    };
    walk.wants_costs = walk.wants_calls || walk.wants_regions || visitor->interval;

    struct chunk_reader *reader = profile_open_chunks(profile);
    const struct read_status *status = chunk_reader_status(reader);
    bool going = true;
    for (struct chunk chunk; going && chunk_reader_next(reader, CHUNKS_OF(CHUNK_TIMELINE), &chunk);) {
        struct wire_reader in = wire_reader(chunk.bytes, chunk.size);
        for (struct packet packet; get_packet(&in, &packet);)
            walk_packet(&walk, &packet);
        going = !visitor->progress || visitor->progress(visitor->context, status->offset, status->size);
    }
    for (size_t i = 0; i < profile->thread_count; i++)
        if (walk.threads[i])
            end_thread(&walk, walk.threads[i]);
    chunk_reader_close(reader);
    free(walk.threads);
    free(walk.done);
    free(walk.exact_in);
    return going;
}

bool timeline_walk(const struct profile *profile, const struct timeline_visitor *visitor)
{
    if (profile->source->is_unclipped)
        return walk_whole(profile, visitor);
    if (!profile->source->scope.excerpt)
        return walk_with_samples(profile, visitor, walk_whole);
    struct timeline_visitor clipping = clip_begin(profile, profile->source->scope.excerpt, visitor);
    bool is_done = walk_with_samples(profile, &clipping, walk_whole);
    clip_end(&clipping);
    return is_done;
}
