#include "live/periods.h"
#include "base/tables.h"
#include "common/pages.h"
#include "common/system.h"

enum {
    REST_PER_WORK = 20, /* with very many threads or paths, periods grow longer */
    HELD_BYTES = 8 << 20,
    GRAINS = PERIOD_NS / PERIOD_GRAIN_NS,
};

struct swept_thread {
    uint64_t id, time, last_sweep;
    unsigned column_count;
    int64_t *written; /* by row and column: the sum over its periods so far */
    size_t row_count;
    UT_hash_handle hh;
};

struct sweep {
    struct swept_thread *thread;
    struct period period;
    struct byte_buffer rows;
    int64_t grains[MAX_PERIOD_COLUMNS];
};

static int64_t *written_of(struct swept_thread *thread, size_t row)
{
    for (; thread->row_count <= row; thread->row_count++)
        thread->written =
            grow_for_append(thread->written, thread->row_count, thread->column_count * sizeof(int64_t));
    return &thread->written[row * thread->column_count];
}

/* A row waits until it has a grain of something, which bounds the size of a period. */
static void add_row(struct sweep *sweep, size_t row, const int64_t *sums)
{
    int64_t *written = written_of(sweep->thread, row), changes[MAX_PERIOD_COLUMNS];
    bool is_due = row < ROW_FIRST_NODE;
    for (unsigned i = 0; i < sweep->period.column_count; i++) {
        changes[i] = (int64_t)((uint64_t)sums[i] - (uint64_t)written[i]);
        is_due |= changes[i] > sweep->grains[i];
        if (row == ROW_MEASURED)
            sweep->grains[i] = i < COLUMN_FIRST_EVENT ? PERIOD_GRAIN_NS : changes[i] / GRAINS;
    }
    if (!is_due)
        return;
    memcpy(written, sums, sweep->period.column_count * sizeof *sums);
    put_period_row(&sweep->rows, &sweep->period, row, changes);
    sweep->period.row_count++;
}

static void add_totals(struct sweep *sweep, const struct lane *lane)
{
    uint64_t life = sweep->period.end - lane->start;
    uint64_t cpu = excess(life, lane->waited[0] + lane->waited[1] + lane->off_cpu);
    int64_t measured[MAX_PERIOD_COLUMNS] = {
        [COLUMN_BLOCKED] = (int64_t)excess(life, lane->off_wall + cpu), [COLUMN_CPU] = (int64_t)cpu};
    int64_t shim[MAX_PERIOD_COLUMNS] = {
        [COLUMN_BLOCKED] = (int64_t)lane->shim_waited, [COLUMN_CPU] = (int64_t)lane->shim_cpu};
    for (unsigned i = COLUMN_FIRST_EVENT; i < sweep->period.column_count; i++) {
        measured[i] = (int64_t)lane->event[i - COLUMN_FIRST_EVENT].total;
        shim[i] = (int64_t)lane->event[i - COLUMN_FIRST_EVENT].shim;
    }
    add_row(sweep, ROW_MEASURED, measured);
    add_row(sweep, ROW_SHIM, shim);
}

static void add_nodes(struct sweep *sweep, struct arena *arena, const struct lane *lane)
{
    unsigned events = sweep->thread->column_count - COLUMN_FIRST_EVENT;
    size_t size = node_bytes(events), count = least(lane->nodes, MAX_NODES), index = 0;
    for (const struct chain_page *page = arena_page(arena, lane->first_nodes); page && index < count;
         page = arena_page(arena, page->next)) {
        for (size_t offset = 0; offset + size <= sizeof page->bytes && index < count;
             offset += size, index++) {
            const struct node *node = (const struct node *)(page->bytes + offset);
            int64_t sums[MAX_PERIOD_COLUMNS] = {(int64_t)node->waited[0], (int64_t)node->waited[1]};
            for (unsigned i = 0; i <= events; i++)
                sums[COLUMN_CPU + i] = node->columns[i].sum;
            if (node->kind <= NODE_MERGED)
                add_row(sweep, ROW_FIRST_NODE + index, sums);
        }
    }
}

/* The sums are as of the thread's last reading, so that is where its period ends. */
static void sweep_lane(struct period_keeper *keeper, struct arena *arena, const struct lane *lane)
{
    uint64_t id = lane->id, time = lane->time;
    struct swept_thread *thread;
    HASH_FIND(hh, keeper->threads, &id, sizeof id, thread);
    if (!thread) {
        thread = xmalloc(sizeof *thread);
        *thread = (struct swept_thread){
            id, lane->start, .column_count = COLUMN_FIRST_EVENT + (unsigned)least(lane->events, MAX_EVENTS)};
        HASH_ADD(hh, keeper->threads, id, sizeof id, thread);
    }
    thread->last_sweep = keeper->sweeps;
    if (time <= thread->time)
        return;
    struct sweep sweep = {thread, .period = {id, thread->time, time, thread->column_count, 0}};
    add_totals(&sweep, lane);
    add_nodes(&sweep, arena, lane);
    thread->time = time;
    if (lane->id == id && lane->state == LANE_ACTIVE) { /* or another thread has the memory by now */
        put_period(&keeper->chunk, &sweep.period);
        buffer_add(&keeper->chunk, sweep.rows.bytes, sweep.rows.size);
    }
    free(sweep.rows.bytes);
}

static void forget_ended_threads(struct period_keeper *keeper)
{
    struct swept_thread *thread = keeper->threads;
    HASH_CLEAR(hh, keeper->threads);
    for (struct swept_thread *next; thread; thread = next) {
        next = thread->hh.next;
        if (thread->last_sweep == keeper->sweeps) {
            HASH_ADD(hh, keeper->threads, id, sizeof thread->id, thread);
        } else {
            free(thread->written);
            free(thread);
        }
    }
}

static void sweep_run(struct period_keeper *keeper, struct run_handle *run, uint64_t began)
{
    if (!keeper->chunk.size)
        buffer_add(&keeper->chunk, &(struct chunk_header){0}, sizeof(struct chunk_header));
    keeper->sweeps++;
    struct lane *lane;
    FOR_EACH_LANE (lane, &run->arena) {
        if (lane->state == LANE_ACTIVE)
            sweep_lane(keeper, &run->arena, lane);
    }
    forget_ended_threads(keeper);
    /* A little early, since the caller's next turn may be some ms away. */
    keeper->next_sweep =
        began + most(PERIOD_NS - PERIOD_NS / 10, REST_PER_WORK * (read_clock(CLOCK_MONOTONIC) - began));
}

void periods_sweep(struct period_keeper *keeper, struct run_handle *run)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    if (now >= keeper->next_sweep)
        sweep_run(keeper, run, now);
    bool is_needed = *run->files.timeline_position > run->files.timeline_limit / 2;
    if (keeper->chunk.size > (is_needed ? sizeof(struct chunk_header) : HELD_BYTES)) {
        run_append(&run->files, CHUNK_PERIODS, keeper->chunk.bytes,
                   keeper->chunk.size - sizeof(struct chunk_header));
        keeper->chunk.size = 0;
    }
}

void periods_free(struct period_keeper *keeper)
{
    keeper->sweeps++;
    forget_ended_threads(keeper);
    free(keeper->chunk.bytes);
}
