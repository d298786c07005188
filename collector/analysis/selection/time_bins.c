#include "analysis/selection/time_bins.h"
#include "analysis/profile/excerpt.h"
#include "analysis/profile/kernel_parts.h"
#include "analysis/timeline/charges.h"
#include "format/frame_tree.h"

enum { USUAL_BINS = 2000, MOST_BINS = 100000, MOST_WINDOWS = 1000, USUAL_LONGEST_STEP = 100 * 1000 * 1000 };

struct bin_sum {
    struct bin_key {
        uint32_t bin, path;
    } key;
    UT_hash_handle hh;
    double values[];
};

struct binning {
    const struct profile *profile;
    struct time_bins *bins;
    size_t most_entries;
    uint64_t end;
    uint32_t bin; /* of the last charge, which is likely to be that of the next */
};

static uint64_t since_start(const struct profile *profile, uint32_t run, uint64_t time)
{
    int64_t since = profile_time(profile, run, time);
    return since < 0 ? 0 : since > INT64_MAX / 8 ? INT64_MAX / 8 : (uint64_t)since;
}

static int compare_edges(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void set_edges(const struct binning *binning, uint64_t step)
{
    const struct profile *profile = binning->profile;
    struct time_bins *bins = binning->bins;
    uint64_t *edges = NULL;
    size_t count = 0;
    for (uint64_t edge = 0; edge <= binning->end + step; edge += step)
        *APPEND(edges, count) = edge;
    for (size_t i = 0; i < profile->window_count && i < MOST_WINDOWS; i++) {
        const struct window *window = &profile->windows[i];
        *APPEND(edges, count) = since_start(profile, window->run, window->time.start);
        *APPEND(edges, count) = since_start(profile, window->run, window->time.end);
    }
    SORT(edges, count, compare_edges);
    bins->step = step;
    bins->edges = edges;
    bins->edge_count = 1;
    for (size_t i = 1; i < count; i++)
        if (edges[i] != edges[bins->edge_count - 1])
            edges[bins->edge_count++] = edges[i];
}

static uint32_t find_bin(struct binning *binning, uint64_t time)
{
    const struct time_bins *bins = binning->bins;
    uint32_t low = 0, high = (uint32_t)bins->edge_count - 1;
    if (binning->bin < high && time >= bins->edges[binning->bin] && time < bins->edges[binning->bin + 1])
        return binning->bin;
    while (low + 1 < high) {
        uint32_t middle = (low + high) / 2;
        *(bins->edges[middle] <= time ? &low : &high) = middle;
    }
    return binning->bin = low;
}

static double *values_of(const struct binning *binning, struct bin_key key)
{
    struct bin_sum *sum;
    HASH_FIND(hh, binning->bins->sums, &key, sizeof key, sum);
    if (!sum) {
        sum = xcalloc(1, sizeof *sum + (BIN_EVENTS + binning->profile->event_count) * sizeof(double));
        sum->key = key;
        HASH_ADD(hh, binning->bins->sums, key, sizeof key, sum);
    }
    return sum->values;
}

static void double_step(struct binning *binning)
{
    struct time_bins old = *binning->bins;
    binning->bins->sums = NULL;
    set_edges(binning, 2 * old.step);
    for (const struct bin_sum *sum = old.sums; sum; sum = sum->hh.next) {
        double *values =
            values_of(binning, (struct bin_key){find_bin(binning, old.edges[sum->key.bin]), sum->key.path});
        for (unsigned i = 0; i < BIN_EVENTS + binning->profile->event_count; i++)
            values[i] += sum->values[i];
    }
    FREE_HASH(old.sums);
    free(old.edges);
}

static void add_share(const struct binning *binning, struct bin_key key, const struct charge *charge,
                      double share)
{
    if (share <= 0)
        return;
    double *values = values_of(binning, key);
    values[BIN_BLOCKED] += charge->blocked * share;
    values[BIN_PREEMPTED] += charge->preempted * share;
    for (unsigned event = 0; event < binning->profile->event_count; event++)
        values[BIN_EVENTS + event] += charge->costs[event] * share;
}

static void spread(struct binning *binning, const struct charge *charge, uint32_t path)
{
    const struct profile *profile = binning->profile;
    const struct excerpt *excerpt = profile->source->scope.excerpt;
    const struct time_bins *bins = binning->bins;
    uint64_t start = since_start(profile, profile->threads[charge->thread].run, charge->time.start);
    uint64_t length = range_length(charge->time), done = 0;
    uint32_t bin = find_bin(binning, start);
    do {
        bool is_last = bin + 2 == bins->edge_count || bins->edges[bin + 1] - start >= length;
        uint64_t next = is_last ? length : bins->edges[bin + 1] - start;
        struct time_range part = {charge->time.start + done, charge->time.start + next};
        double share = length ? (double)(next - done) / (double)length : 1;
        add_share(binning, (struct bin_key){bin++, path}, charge,
                  excerpt ? share * excerpt_share(&excerpt->threads[charge->thread], part) : share);
        done = next;
    } while (done < length);
    while (HASH_COUNT(bins->sums) > binning->most_entries && bins->step <= binning->end)
        double_step(binning);
}

static void add_charge(void *binning, const struct charge *charge)
{
    spread(binning, charge, charge->path);
}

static void add_measured(void *binning, const struct charge *all, const struct charge *shim)
{
    spread(binning, all, BIN_MEASURED);
    spread(binning, shim, BIN_SHIM);
}

/* A charge knows only the program's own path, so each sample in the kernel moves its cost on from there. */
static void move_into_kernel(struct binning *binning, uint32_t thread, const struct thread_reader *reader)
{
    struct frame_tree parts = frame_tree_new();
    for (size_t i = 0; i < reader->kernel_part_count; i++)
        frame_tree_append(&parts, (struct tree_frame){.parent = reader->kernel_parts[i].node,
                                                      .address = reader->kernel_parts[i].frame});
    struct wire_reader rows = wire_reader(reader->stored.samples.bytes, reader->stored.samples.size);
    for (struct stored_sample sample = {0}; get_sample(&rows, &sample);) {
        uint32_t part = frame_tree_find(
            &parts, (struct tree_frame){.parent = sample.node, .address = sample.kernel_frame});
        unsigned column = sample.kind - SAMPLE_FIRST_EVENT;
        if (!part || sample_is_wait(sample.kind) ||
            (sample.kind != SAMPLE_CPU &&
             (column >= reader->stored.event_count || reader->events[column].event < 0)))
            continue;
        const struct thread_node *ends[] = {&reader->nodes[sample.node],
                                            &reader->nodes[reader->rows.count + part - 1]};
        for (size_t i = 0; i < COUNT_OF(ends); i++) {
            struct charge charge = {.thread = thread, .time = {sample.time, sample.time}};
            double amount = i ? (double)sample.amount : -(double)sample.amount;
            if (sample.kind == SAMPLE_CPU)
                charge.costs[EVENT_WALL] = charge.costs[EVENT_CPU] = amount;
            else
                charge.costs[reader->events[column].event] = amount * reader->events[column].scale;
            spread(binning, &charge, ends[i]->draft->index);
        }
    }
    frame_tree_free(&parts);
}

static void add_kernel_samples(struct binning *binning)
{
    struct thread_reader reader = {.profile = binning->profile};
    struct stored_node row;
    for (uint32_t thread = 0; thread < binning->profile->thread_count; thread++) {
        if (!thread_reader_open(&reader, thread))
            continue;
        while (thread_reader_next(&reader, &row))
            continue;
        move_into_kernel(binning, thread, &reader);
    }
    thread_reader_free(&reader);
}

static int compare_entries(const void *left, const void *right)
{
    const struct bin_entry *a = left, *b = right;
    return a->path != b->path ? ORDER(a->path, b->path) : ORDER(a->bin, b->bin);
}

struct time_bins *time_bins_compute(const struct profile *profile, size_t most_entries)
{
    struct time_bins *bins = xcalloc(1, sizeof *bins);
    struct binning binning = {.profile = profile, .bins = bins, .most_entries = most_entries};
    for (size_t i = 0; i < profile->thread_count; i++) {
        uint64_t end = since_start(profile, profile->threads[i].run, profile->threads[i].end);
        binning.end = end > binning.end ? end : binning.end;
    }
    uint64_t step = 1;
    while (binning.end / step > (step < USUAL_LONGEST_STEP ? USUAL_BINS : MOST_BINS))
        step *= 10;
    set_edges(&binning, step);
    charges_walk(profile, &(struct charge_visitor){
                              .context = &binning, .charge = add_charge, .measured = add_measured});
    if (profile->source->scope.with_kernel)
        add_kernel_samples(&binning);
    for (const struct bin_sum *sum = bins->sums; sum; sum = sum->hh.next)
        *APPEND(bins->entries, bins->entry_count) =
            (struct bin_entry){sum->key.bin, sum->key.path, sum->values};
    SORT(bins->entries, bins->entry_count, compare_entries);
    return bins;
}

void time_bins_free(struct time_bins *bins)
{
    FREE_HASH(bins->sums);
    free(bins->entries);
    free(bins->edges);
    free(bins);
}
