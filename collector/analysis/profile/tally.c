/*
 * The shim's share is taken out of every reading, so noise leaves some sums below zero. Cutting each
 * off at zero would inflate the rest, so they are added up with their signs first. Until
 * tally_finish(), `self` holds those signed sums; they are kept unsigned, so that overflow is harmless.
 */
#include "analysis/profile/tally.h"
#include "analysis/profile/calibration.h"
#include "analysis/profile/multiplexing.h"
#include <math.h>

enum { VALUES_IN_COSTS = 3 };

struct function_sums {
    double calibration;
    uint32_t ran_in, exact_in;  /* the last thread that did, counted from 1 */
    uint32_t estimated_threads; /* ran it without measuring its total */
};

/* Scratch for one function, while one event is settled. */
struct settling {
    uint64_t sum, positive_sum, total;
    double variance;
};

uint64_t *totals_attach(struct totals *totals, uint64_t *values, unsigned event_count)
{
    *totals = (struct totals){
        .all = values,
        .shim = values + event_count,
        .placed = values + 2 * event_count,
        .unplaced = values + 3 * event_count,
    };
    memset(values, 0, VALUES_IN_TOTALS * event_count * sizeof *values);
    return values + VALUES_IN_TOTALS * event_count;
}

void totals_add(struct totals *sum, const struct totals *part, unsigned event_count)
{
    sum->counted |= part->counted;
    sum->calls += part->calls;
    sum->blocked += part->blocked;
    sum->preempted += part->preempted;
    for (unsigned event = 0; event < event_count; event++) {
        sum->all[event] += part->all[event];
        sum->shim[event] += part->shim[event];
        sum->placed[event] += part->placed[event];
        sum->unplaced[event] += part->unplaced[event];
    }
}

static uint64_t *costs_attach(struct costs *costs, uint64_t *values, unsigned event_count)
{
    *costs = (struct costs){.self = values, .total = values + event_count, .error = values + 2 * event_count};
    return values + VALUES_IN_COSTS * event_count;
}

struct tally *tally_new(const struct profile *profile, struct path *paths, struct function *functions)
{
    unsigned events = profile->event_count;
    size_t rows = profile->path_count + profile->function_count;
    struct tally *tally = xcalloc(1, sizeof *tally);
    *tally = (struct tally){
        .profile = profile,
        .paths = paths,
        .functions = functions,
        .used_paths.indexes = xcalloc(profile->path_count, sizeof(uint32_t)),
        .used_functions.indexes = xcalloc(profile->function_count, sizeof(uint32_t)),
        .values = xcalloc((VALUES_IN_COSTS * rows + 2 * VALUES_IN_TOTALS) * events, sizeof(uint64_t)),
        .variances = xcalloc(profile->path_count * events, sizeof(double)),
        .calibrations = xcalloc(profile->path_count, sizeof(double)),
        .sums = xcalloc(profile->function_count, sizeof *tally->sums),
        .scratch = xcalloc(profile->function_count, sizeof *tally->scratch),
    };
    uint64_t *next =
        totals_attach(&tally->latest, totals_attach(&tally->totals, tally->values, events), events);
    for (size_t i = 0; i < profile->path_count; i++)
        next = costs_attach(&paths[i].costs, next, events);
    for (size_t i = 0; i < profile->function_count; i++)
        next = costs_attach(&functions[i].costs, next, events);
    return tally;
}

static void clear_costs(struct costs *costs, unsigned event_count)
{
    memset(costs->self, 0, VALUES_IN_COSTS * event_count * sizeof *costs->self);
    costs_attach(costs, costs->self, event_count);
}

void tally_clear(struct tally *tally)
{
    unsigned events = tally->profile->event_count;
    while (tally->used_paths.count) {
        uint32_t path = tally->used_paths.indexes[--tally->used_paths.count];
        clear_costs(&tally->paths[path].costs, events);
        memset(&tally->variances[(size_t)path * events], 0, events * sizeof *tally->variances);
        tally->calibrations[path] = 0;
    }
    while (tally->used_functions.count) {
        uint32_t function = tally->used_functions.indexes[--tally->used_functions.count];
        clear_costs(&tally->functions[function].costs, events);
        tally->sums[function] = (struct function_sums){0};
    }
    totals_attach(&tally->totals, tally->totals.all, events);
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    free(tally->used_paths.indexes);
    free(tally->used_functions.indexes);
    free(tally->values);
    free(tally->variances);
    free(tally->calibrations);
    free(tally->sums);
    free(tally->scratch);
    free(tally);
}

static void use_function(struct tally *tally, uint32_t index, event_set counted)
{
    struct costs *costs = &tally->functions[index].costs;
    if (!costs->counted)
        tally->used_functions.indexes[tally->used_functions.count++] = index;
    costs->counted |= counted;
}

/* A path's callers have counted at least what it has. */
static void use_path(struct tally *tally, uint32_t index, event_set counted)
{
    for (; index != NO_INDEX && counted & ~tally->paths[index].costs.counted;
         index = tally->paths[index].parent) {
        struct path *path = &tally->paths[index];
        if (!path->costs.counted)
            tally->used_paths.indexes[tally->used_paths.count++] = index;
        path->costs.counted |= counted;
        if (index != ROOT_PATH)
            use_function(tally, path->function, counted);
    }
}

/* Adds a row's costs to values that are in the order of the profile's events. */
static void add_row(uint64_t *values, const struct thread_reader *reader, const struct stored_node *row)
{
    values[EVENT_CPU] += row->sum[0];
    values[EVENT_WALL] += row->sum[0] + row->blocked + row->preempted;
    for (unsigned i = 0; i < reader->stored.event_count; i++)
        if (reader->events[i].event >= 0)
            values[reader->events[i].event] += scale_count(row->sum[1 + i], reader->events[i].scale);
}

static void add_variances(struct tally *tally, const struct thread_reader *reader, uint32_t path,
                          const struct stored_node *row)
{
    double *variances = &tally->variances[(size_t)path * tally->profile->event_count];
    variances[EVENT_WALL] += row->variance[0];
    variances[EVENT_CPU] += row->variance[0];
    for (unsigned i = 0; i < reader->stored.event_count; i++)
        if (reader->events[i].event >= 0)
            variances[reader->events[i].event] +=
                row->variance[1 + i] * reader->events[i].scale * reader->events[i].scale +
                multiplexing_variance(reader, row, i);
}

/* Keeps count of the threads that ran a function without measuring its total, whichever node is first. */
static void note_thread(struct tally *tally, uint32_t function, uint32_t *last_thread)
{
    struct function_sums *sums = &tally->sums[function];
    sums->estimated_threads -= sums->ran_in == tally->thread_count && sums->exact_in != tally->thread_count;
    *last_thread = tally->thread_count;
    sums->estimated_threads += sums->ran_in == tally->thread_count && sums->exact_in != tally->thread_count;
}

static void add_thread_to_path(struct tally *tally, uint32_t index, uint32_t thread)
{
    const struct thread *all = tally->profile->threads;
    for (; index != NO_INDEX; index = tally->paths[index].parent) {
        struct path_threads *threads = &tally->paths[index].threads;
        if (threads->count && threads->last == thread)
            return;
        if (!threads->count++)
            *threads = (struct path_threads){thread, thread, 1, true};
        threads->last = thread;
        threads->have_one_name &= all[thread].name == all[threads->first].name;
    }
}

static void add_path_node(struct tally *tally, const struct thread_reader *reader, uint32_t index,
                          const struct stored_node *row)
{
    struct path *path = &tally->paths[index];
    use_path(tally, index, reader->counted);
    note_thread(tally, path->function, &tally->sums[path->function].ran_in);
    add_thread_to_path(tally, index, tally->thread);
    path->costs.calls += row->calls;
    if (reader->nodes[row->parent].draft->index == index &&
        reader->nodes[row->parent].function == reader->nodes[reader->node_count - 1].function)
        path->costs.own_calls += row->calls;
    path->costs.blocked += row->blocked;
    path->costs.preempted += row->preempted;
    add_row(path->costs.self, reader, row);
    add_variances(tally, reader, index, row);
    add_row(tally->latest.placed, reader, row);
    tally->latest.calls += row->calls;
}

/* A part is already in its measured node's costs, so it only moves, if its path is another. */
static void move_part(struct tally *tally, const struct thread_reader *reader, const struct thread_node *node,
                      const struct stored_node *row)
{
    uint32_t from = reader->nodes[node->measured].draft->index, to = node->draft->index;
    if (from == to || from == ROOT_PATH || !node->draft->used || !node_holds_anything(reader, row))
        return;
    const struct costs *whole = &tally->paths[from].costs;
    struct stored_node part = *row, taken = {0};
    part.calls = 0;
    taken.blocked = -(part.blocked = row->blocked < whole->blocked ? row->blocked : whole->blocked);
    taken.preempted =
        -(part.preempted = row->preempted < whole->preempted ? row->preempted : whole->preempted);
    for (unsigned i = 0; i <= reader->stored.event_count; i++)
        taken.sum[i] = (int64_t) - (uint64_t)part.sum[i];
    add_path_node(tally, reader, to, &part);
    add_path_node(tally, reader, from, &taken);
}

static void add_exact_node(struct tally *tally, const struct thread_reader *reader,
                           const struct thread_node *node, const struct stored_node *row)
{
    uint32_t function = path_set_function_index(tally->profile->source->path_set, node->function);
    if (function != NO_INDEX && reader->excerpt)
        tally->functions[function].flags |= FUNCTION_EXACT;
    if (function == NO_INDEX || !row->calls)
        return;
    use_function(tally, function, reader->counted);
    note_thread(tally, function, &tally->sums[function].exact_in);
    add_row(tally->functions[function].costs.total, reader, row);
}

static void add_counted_node(struct tally *tally, const struct thread_reader *reader,
                             const struct thread_node *node, const struct stored_node *row)
{
    uint32_t function = path_set_function_index(tally->profile->source->path_set, node->pathless);
    if (function == NO_INDEX || !row->calls)
        return;
    use_function(tally, function, reader->counted);
    note_thread(tally, function, &tally->sums[function].ran_in);
    tally->functions[function].costs.calls += row->calls;
    tally->latest.calls += row->calls;
}

static void add_region_node(struct tally *tally, const struct thread_reader *reader,
                            const struct thread_node *node, const struct stored_node *row)
{
    if (!tally->regions || !node->region->region)
        return;
    struct region *region = &tally->regions[node->region->region - 1];
    region->count += row->calls;
    region->counted |= reader->counted;
    add_row(region->total, reader, row);
}

static uint64_t clamped(uint64_t signed_sum)
{
    return (int64_t)signed_sum < 0 ? 0 : signed_sum;
}

static void read_thread_totals(struct totals *totals, const struct thread_reader *reader)
{
    const struct stored_thread *stored = &reader->stored;
    totals->counted = reader->counted;
    totals->all[EVENT_WALL] = stored->number[THREAD_WALL];
    totals->all[EVENT_CPU] = stored->number[THREAD_CPU];
    totals->shim[EVENT_WALL] = stored->number[THREAD_SHIM_WALL];
    totals->shim[EVENT_CPU] = stored->number[THREAD_SHIM_CPU];
    for (unsigned i = 0; i < stored->event_count; i++) {
        struct column_use use = reader->events[i];
        if (use.event >= 0) {
            totals->all[use.event] = clamped(scale_count((int64_t)stored->events[i].total, use.scale));
            totals->shim[use.event] = clamped(scale_count((int64_t)stored->events[i].shim, use.scale));
        }
    }
    for (unsigned event = 0; reader->excerpt && event < reader->profile->event_count; event++) {
        totals->all[event] = whole_cost_of(reader->excerpt->measured[event]);
        totals->shim[event] = whole_cost_of(reader->excerpt->shim[event]);
    }
}

static uint64_t remainder_of(const struct totals *totals, unsigned event)
{
    return clamped(totals->all[event] - totals->shim[event] - totals->placed[event]);
}

void tally_add(struct tally *tally, struct thread_reader *reader)
{
    unsigned events = tally->profile->event_count;
    struct totals *latest = &tally->latest;
    totals_attach(latest, latest->all, events);
    read_thread_totals(latest, reader);
    use_path(tally, ROOT_PATH, reader->counted);
    tally->thread_count++;
    tally->thread = profile_find_thread(tally->profile, reader->stored.number[THREAD_ID]);

    uint64_t shim_excess = 0; /* the doubts are of a whole thread, so an excerpt has none */
    struct node_doubt *doubts = reader->excerpt ? NULL : calibration_doubts(&reader->stored, &shim_excess);
    latest->shim[EVENT_CPU] -= shim_excess;
    latest->shim[EVENT_WALL] = clamped(latest->shim[EVENT_WALL] - shim_excess);

    struct stored_node row;
    for (const struct thread_node *node; (node = thread_reader_next(reader, &row));) {
        const struct node_doubt *doubt =
            doubts && row.kind != NODE_PART ? &doubts[reader->node_count - 1] : &(struct node_doubt){0};
        row.sum[0] -= (int64_t)doubt->excess;
        if (doubt->taken_out && node->draft->used)
            tally->calibrations[node->draft->index] += calibration_error(doubt->taken_out);
        if (row.kind == NODE_EXACT)
            add_exact_node(tally, reader, node, &row);
        else if (row.kind == NODE_PART)
            move_part(tally, reader, node, &row);
        else if (row.kind == NODE_COUNTED || row.kind == NODE_COUNTED_CALL)
            add_counted_node(tally, reader, node, &row);
        else if (row.kind == NODE_REGION)
            add_region_node(tally, reader, node, &row);
        else if (node->draft->index != ROOT_PATH && node->draft->used && node_holds_anything(reader, &row))
            add_path_node(tally, reader, node->draft->index, &row);
        if (row.kind <= NODE_MERGED) {
            latest->blocked += row.blocked;
            latest->preempted += row.preempted;
        }
    }
    free(doubts);
    for (unsigned event = 0; event < events; event++) {
        latest->shim[event] =
            latest->shim[event] < latest->all[event] ? latest->shim[event] : latest->all[event];
        latest->placed[event] = clamped(latest->placed[event]);
        latest->unplaced[event] = remainder_of(latest, event);
    }
    totals_add(&tally->totals, latest, events);
}

static uint64_t standard_error(double variance, double calibration, unsigned event)
{
    double error = sqrt(variance + (event <= EVENT_CPU ? calibration * calibration : 0));
    return error < 0x1p62 ? (uint64_t)(error + 0.5) : UINT64_C(1) << 62;
}

/*
 * A function's self cost is the signed sum over its paths. Those above zero share it in proportion,
 * so that the paths still add up to the function.
 */
static void settle_self(struct tally *tally, unsigned event)
{
    struct settling *scratch = tally->scratch;
    const struct index_list *used = &tally->used_paths;
    for (size_t i = 1; i < used->count; i++) {
        struct path *path = &tally->paths[used->indexes[i]];
        struct settling *function = &scratch[path->function];
        function->sum += path->costs.self[event];
        function->positive_sum += path->costs.self[event] = clamped(path->costs.self[event]);
    }
    for (size_t i = 1; i < used->count; i++) {
        struct path *path = &tally->paths[used->indexes[i]];
        struct settling *function = &scratch[path->function];
        uint64_t own = path->costs.self[event], left = clamped(function->sum);
        if (own && own <= function->positive_sum && left != function->positive_sum)
            path->costs.self[event] = (unsigned __int128)own * left / function->positive_sum;
        function->sum = left - path->costs.self[event];
        function->positive_sum -= own;
    }
}

static void settle_paths(struct tally *tally, unsigned event)
{
    struct settling *scratch = tally->scratch;
    const struct index_list *used = &tally->used_paths;
    for (size_t i = used->count; i-- > 1;) {
        uint32_t index = used->indexes[i];
        struct path *path = &tally->paths[index];
        struct costs *costs = &path->costs;
        double variance = tally->variances[(size_t)index * tally->profile->event_count + event];
        if (event == EVENT_WALL)
            costs->self[event] = costs->self[EVENT_CPU] + costs->blocked + costs->preempted;
        costs->error[event] = standard_error(variance, tally->calibrations[index], event);
        costs->total[event] += costs->self[event];
        tally->paths[path->parent].costs.total[event] += costs->total[event];

        tally->functions[path->function].costs.self[event] += costs->self[event];
        scratch[path->function].variance += variance;
        scratch[path->function].total += path->outermost ? costs->total[event] : 0;
    }
}

static bool is_exact(const struct function_sums *sums)
{
    return sums->exact_in && !sums->estimated_threads;
}

static void settle_event(struct tally *tally, unsigned event)
{
    struct settling *scratch = tally->scratch;
    const struct index_list *used = &tally->used_functions;
    for (size_t i = 0; i < used->count; i++)
        scratch[used->indexes[i]] = (struct settling){0};
    if (event != EVENT_WALL)
        settle_self(tally, event);
    settle_paths(tally, event);
    for (size_t i = 0; i < used->count; i++) {
        uint32_t index = used->indexes[i];
        struct costs *costs = &tally->functions[index].costs;
        uint64_t total = is_exact(&tally->sums[index]) ? clamped(costs->total[event]) : scratch[index].total;
        costs->total[event] = total > costs->self[event] ? total : costs->self[event];
        costs->error[event] = standard_error(scratch[index].variance, tally->sums[index].calibration, event);
    }
    tally->totals.placed[event] = tally->paths[ROOT_PATH].costs.total[event];
    tally->totals.unplaced[event] = remainder_of(&tally->totals, event);
}

static int compare_indexes(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

void tally_finish(struct tally *tally)
{
    SORT(tally->used_paths.indexes, tally->used_paths.count, compare_indexes);
    SORT(tally->used_functions.indexes, tally->used_functions.count, compare_indexes);
    for (size_t i = 1; i < tally->used_paths.count; i++) {
        struct path *path = &tally->paths[tally->used_paths.indexes[i]];
        struct function *function = &tally->functions[path->function];
        function->costs.calls += path->costs.calls;
        /* The calls that came before it was only counted must not pass for all. */
        if ((path->costs.calls_unknown = function->flags & FUNCTION_COUNTED))
            path->costs.calls = path->costs.own_calls = 0;
        function->costs.own_calls += path->costs.own_calls;
        function->costs.blocked += path->costs.blocked;
        function->costs.preempted += path->costs.preempted;
        function->flags |= is_exact(&tally->sums[path->function]) ? FUNCTION_EXACT : 0;
        tally->sums[path->function].calibration += tally->calibrations[tally->used_paths.indexes[i]];
    }

    /* Wall time is settled last, because it is made from cpu time. */
    for (unsigned event = tally->profile->event_count; event-- > 0;)
        settle_event(tally, event);

    for (size_t i = 0; tally->regions && i < tally->profile->region_count; i++)
        for (unsigned event = 0; event < tally->profile->event_count; event++)
            tally->regions[i].total[event] = clamped(tally->regions[i].total[event]);
}
