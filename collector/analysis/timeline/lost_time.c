/*
 * What a thread's sums hold beyond its periods was spent after the last one. So a thread that was too short
 * for any, or that stayed in one place, needs none.
 */
#include "analysis/timeline/lost_time.h"
#include "analysis/profile/thread_reader.h"
#include "base/arrays.h"
#include "format/periods.h"
#include "format/samples.h"
#include <math.h>

/* A longer stretch of mixed costs does not say when each arose. */
static const double MOST_MIXED_NS = 2.5 * PERIOD_NS;

struct period_line {
    uint32_t row;
    int64_t values[MAX_PERIOD_COLUMNS];
};

struct periodic_thread {
    struct column_use events[MAX_EVENTS];
    unsigned event_count;
    struct period_line *left; /* by row: its sum, less the periods so far */
    uint32_t *paths;
    size_t row_count;
    uint64_t time; /* where the periods so far end */
};

struct period_reader {
    const struct profile *profile;
    const struct lost_time *lost;
    const struct charge_visitor *visitor;
    struct periodic_thread *threads;
};

/* Numbers from a damaged file may overflow. */
static void add_to(int64_t *sum, uint64_t amount)
{
    *sum = (int64_t)((uint64_t)*sum + amount);
}

/* Samples are charged by themselves, and the periods were made before any cost was moved to them. */
static void move_samples_back(const struct thread_reader *reader, struct periodic_thread *thread)
{
    struct wire_reader rows = wire_reader(reader->stored.samples.bytes, reader->stored.samples.size);
    for (struct stored_sample sample = {0}; get_sample(&rows, &sample);) {
        if (sample.node >= reader->node_count || sample.measured_node >= reader->node_count ||
            sample.kind >= SAMPLE_KINDS || reader->nodes[sample.node].kind == NODE_PART)
            continue;
        unsigned column = sample.kind == SAMPLE_CPU       ? COLUMN_CPU
                          : sample.kind == SAMPLE_BLOCKED ? COLUMN_BLOCKED
                          : sample.kind == SAMPLE_PREEMPTED
                              ? COLUMN_PREEMPTED
                              : COLUMN_FIRST_EVENT + sample.kind - SAMPLE_FIRST_EVENT;
        add_to(&thread->left[ROW_FIRST_NODE + sample.node].values[column], -sample.amount);
        add_to(&thread->left[ROW_FIRST_NODE + sample.measured_node].values[column], sample.amount);
    }
    if (reader->node_count && reader->stored.number[THREAD_FLAGS] & THREAD_SAMPLED)
        thread->paths[ROW_FIRST_NODE] = NO_INDEX;
}

static void load_thread(const struct profile *profile, uint32_t index, struct periodic_thread *thread)
{
    struct thread_reader reader = {.profile = profile};
    thread->time = profile->threads[index].start;
    if (!thread_reader_open(&reader, index))
        return;
    reader.excerpt = NULL;
    const struct stored_thread *stored = &reader.stored;
    thread->event_count = stored->event_count;
    memcpy(thread->events, reader.events, sizeof thread->events);
    size_t path_count = 0;
    for (uint32_t row = 0; row < ROW_FIRST_NODE; row++) {
        int64_t *values = APPEND(thread->left, thread->row_count)->values;
        *APPEND(thread->paths, path_count) = ROOT_PATH;
        values[COLUMN_CPU] = (int64_t)stored->number[row == ROW_SHIM ? THREAD_SHIM_CPU : THREAD_CPU];
        values[COLUMN_BLOCKED] = (int64_t)(stored->number[row == ROW_SHIM ? THREAD_SHIM_WALL : THREAD_WALL] -
                                           (uint64_t)values[COLUMN_CPU]);
        for (unsigned i = 0; i < stored->event_count; i++)
            values[COLUMN_FIRST_EVENT + i] =
                (int64_t)(row == ROW_SHIM ? stored->events[i].shim : stored->events[i].total);
    }
    struct stored_node row;
    for (const struct thread_node *node; (node = thread_reader_next(&reader, &row));) {
        int64_t *values = APPEND(thread->left, thread->row_count)->values;
        *APPEND(thread->paths, path_count) = row.kind <= NODE_MERGED ? node->draft->index : NO_INDEX;
        values[COLUMN_BLOCKED] = (int64_t)row.blocked;
        values[COLUMN_PREEMPTED] = (int64_t)row.preempted;
        memcpy(&values[COLUMN_CPU], row.sum, (1 + stored->event_count) * sizeof *values);
    }
    for (uint32_t i = 0; i < thread->row_count; i++)
        thread->left[i].row = i;
    move_samples_back(&reader, thread);
    thread_reader_free(&reader);
}

static struct charge charge_of(const struct periodic_thread *thread, const struct period_line *line,
                               double share)
{
    struct charge charge = {
        .node = line->row < ROW_FIRST_NODE ? 0 : line->row - ROW_FIRST_NODE,
        .path = thread->paths[line->row],
        .blocked = (double)line->values[COLUMN_BLOCKED] * share,
        .preempted = (double)line->values[COLUMN_PREEMPTED] * share,
        .costs[EVENT_CPU] = (double)line->values[COLUMN_CPU] * share,
    };
    charge.costs[EVENT_WALL] = charge.costs[EVENT_CPU] + charge.blocked + charge.preempted;
    charge.variance = fabs(charge.costs[EVENT_CPU]) * PERIOD_GRAIN_NS;
    for (unsigned i = 0; i < thread->event_count; i++)
        if (thread->events[i].event >= 0)
            charge.costs[thread->events[i].event] =
                (double)line->values[COLUMN_FIRST_EVENT + i] * thread->events[i].scale * share;
    return charge;
}

static void charge_part(const struct period_reader *reader, uint32_t index, const struct period_line *lines,
                        size_t count, struct time_range part, double share)
{
    const struct charge_visitor *visitor = reader->visitor;
    struct charge totals[ROW_FIRST_NODE] = {{.thread = index, .time = part}, {.thread = index, .time = part}};
    for (const struct period_line *line = lines; line < END_OF(lines, count); line++) {
        struct charge charge = charge_of(&reader->threads[index], line, share);
        charge.thread = index;
        charge.time = part;
        if (line->row < ROW_FIRST_NODE)
            totals[line->row] = charge;
        else if (charge.path != NO_INDEX)
            visitor->charge(visitor->context, &charge);
    }
    if (visitor->measured)
        visitor->measured(visitor->context, &totals[ROW_MEASURED], &totals[ROW_SHIM]);
}

static void charge_stretch(const struct period_reader *reader, uint32_t index,
                           const struct period_line *lines, size_t count, struct time_range time,
                           bool is_known)
{
    const struct lost_time *lost = &reader->lost[index];
    for (size_t i = 0; i < lost->count && lost->ranges[i].start < time.end; i++) {
        struct time_range part = range_within(time, lost->ranges[i]);
        if (!range_length(part))
            continue;
        if (reader->visitor->missing)
            reader->visitor->missing(reader->visitor->context, index, part, is_known);
        if (is_known)
            charge_part(reader, index, lines, count, part,
                        (double)range_length(part) / (double)range_length(time));
    }
}

static double wall_of(const struct periodic_thread *thread, const struct period_line *line)
{
    return line->row < ROW_FIRST_NODE || thread->paths[line->row] == NO_INDEX
               ? 0
               : charge_of(thread, line, 1).costs[EVENT_WALL];
}

/* A period is long if the thread took no reading, so it began with one long segment, and the rest came after.
 */
static void charge_period(const struct period_reader *reader, uint32_t index, struct period_line *lines,
                          size_t count, struct time_range time)
{
    const struct periodic_thread *thread = &reader->threads[index];
    struct period_line *longest = lines;
    double sum = 0;
    for (struct period_line *line = lines; line < END_OF(lines, count); line++) {
        sum += wall_of(thread, line);
        longest = wall_of(thread, line) > wall_of(thread, longest) ? line : longest;
    }
    double length = (double)range_length(time), first = count ? fmin(wall_of(thread, longest), length) : 0;
    bool is_known = fmin(sum - first, length) <= MOST_MIXED_NS;
    if (is_known && first > 1.5 * PERIOD_NS && first + MOST_MIXED_NS > length && lines->row == ROW_MEASURED) {
        struct period_line alone[] = {*longest, *longest};
        alone[0].row = ROW_MEASURED;
        for (unsigned column = 0; column < MAX_PERIOD_COLUMNS; column++)
            add_to(&lines->values[column], -(uint64_t)longest->values[column]);
        memset(longest->values, 0, sizeof longest->values);
        uint64_t end = time.start + whole_cost_of(first);
        end = end < time.end ? end : time.end - 1;
        charge_stretch(reader, index, alone, COUNT_OF(alone), (struct time_range){time.start, end}, true);
        time.start = end;
    }
    charge_stretch(reader, index, lines, count, time, is_known);
}

static void read_period(const struct period_reader *reader, struct wire_reader *in,
                        const struct period *period)
{
    uint32_t index = profile_find_thread(reader->profile, period->thread);
    struct periodic_thread *thread = index == NO_INDEX ? NULL : &reader->threads[index];
    bool is_wanted = thread && thread->row_count && period->start >= thread->time;
    struct period_line *lines = NULL, line;
    size_t count = 0;
    for (uint64_t i = 0, row; i < period->row_count && get_period_row(in, period, &row, line.values); i++) {
        if (!is_wanted || row >= thread->row_count)
            continue;
        line.row = (uint32_t)row;
        *APPEND(lines, count) = line;
        for (unsigned column = 0; column < MAX_PERIOD_COLUMNS; column++)
            add_to(&thread->left[row].values[column], -(uint64_t)line.values[column]);
    }
    if (is_wanted) {
        charge_period(reader, index, lines, count, (struct time_range){period->start, period->end});
        thread->time = period->end;
    }
    free(lines);
}

void lost_time_charge(const struct profile *profile, const struct lost_time *lost,
                      const struct charge_visitor *visitor)
{
    struct period_reader reader = {profile, lost, visitor,
                                   xcalloc(profile->thread_count, sizeof *reader.threads)};
    bool any = false;
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        any |= lost[i].count > 0;
        if (lost[i].count)
            load_thread(profile, i, &reader.threads[i]);
    }
    struct chunk_reader *chunks = profile_open_chunks(profile);
    for (struct chunk chunk; any && chunk_reader_next(chunks, CHUNKS_OF(CHUNK_PERIODS), &chunk);) {
        struct wire_reader in = wire_reader(chunk.bytes, chunk.size);
        for (struct period period; !in.failed && get_period(&in, &period);)
            read_period(&reader, &in, &period);
    }
    chunk_reader_close(chunks);
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        struct periodic_thread *thread = &reader.threads[i];
        if (thread->row_count && thread->time < profile->threads[i].end)
            charge_period(&reader, i, thread->left, thread->row_count,
                          (struct time_range){thread->time, profile->threads[i].end});
        free(thread->left);
        free(thread->paths);
    }
    free(reader.threads);
}
