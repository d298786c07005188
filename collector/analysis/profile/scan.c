/* The first reading of a file: checks all of it, and finds its runs, threads, events and paths. */
#include "analysis/profile/tiers.h"
#include "base/progress.h"
#include "base/units.h"
#include "common/switches.h"

enum { MAX_SETTINGS = 64, MAX_NAME_HINTS = 16 };

struct process_entry {
    uint64_t id, start;
    struct process process;
    UT_hash_handle hh;
};

struct found_thread {
    struct thread thread;
    const struct process_entry *process;
    uint64_t run;
};

struct first_reading {
    struct profile *profile;
    struct profile_source *source;
    struct thread_reader reader;
    struct process_entry *processes;
    struct found_thread *threads;
    size_t thread_count;
    bool met_thread, ended, malformed;
};

static const char *text_of(struct first_reading *scan, struct slice text)
{
    return source_text(scan->source, text)->text;
}

static void add_notices(struct first_reading *scan, const struct chunk *chunk, unsigned field,
                        enum notice_level level)
{
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct slice text; next_field_of(&in, field, &text);)
        if (slice_text_length(text))
            profile_add_notice(scan->profile, level, "%.*s", (int)slice_text_length(text), text.bytes);
}

/* Returns NULL if the run is known already. */
static struct run *add_run(struct first_reading *scan, const struct stored_run *stored)
{
    if (profile_find_run(scan->profile, stored->id) != NO_INDEX)
        return NULL;
    struct run_entry *entry = xcalloc(1, sizeof *entry);
    entry->id = stored->id;
    HASH_ADD(hh, scan->source->runs, id, sizeof entry->id, entry);
    struct run *run = APPEND(scan->profile->runs, scan->profile->run_count);
    *run = (struct run){
        .id = stored->id,
        .host = text_of(scan, stored->host),
        .boot_id = text_of(scan, stored->boot_id),
        .machine = text_of(scan, stored->machine),
        .kernel = text_of(scan, stored->kernel),
        .monotonic = stored->monotonic,
        .realtime = stored->realtime,
        .boottime = stored->boottime,
        .clock_error_known = stored->synchronised,
        .clock_error = stored->clock_error,
    };
    return run;
}

static bool scan_run(struct first_reading *scan, const struct chunk *chunk)
{
    struct stored_run stored;
    if (!stored_run_parse(&stored, chunk))
        return false;
    struct run *run = add_run(scan, &stored);
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct slice text;
         run && run->setting_count < MAX_SETTINGS && next_field_of(&in, RUN_SETTING, &text);)
        *APPEND(run->settings, run->setting_count) = text_of(scan, text);
    add_notices(scan, chunk, RUN_NOTICE, NOTICE_WARNING);
    return true;
}

static void add_events(struct first_reading *scan)
{
    struct profile *profile = scan->profile;
    const struct stored_thread *stored = &scan->reader.stored;
    for (unsigned i = 0; i < stored->event_count; i++) {
        const char *name = text_of(scan, stored->events[i].name);
        if (stored->events[i].method != READ_NONE && stored->events[i].enabled && !stored->events[i].running)
            profile_add_notice(profile, NOTICE_WARNING,
                               "%s never got a hardware counter in some threads; record fewer events at once",
                               name);
        if (!event_was_counted(&stored->events[i]) || profile_find_event(profile, name) >= 0)
            continue;
        if (profile->event_count < PROFILE_MAX_EVENTS)
            profile->events[profile->event_count++] =
                (struct profile_event){.name = name, .is_time = event_counts_time(name)};
        else
            profile_add_notice(profile, NOTICE_WARNING,
                               "only the first %d events are shown; merge fewer runs at a time",
                               PROFILE_MAX_EVENTS);
    }
    thread_reader_match_events(&scan->reader);
}

static bool add_nodes(struct first_reading *scan)
{
    struct profile *profile = scan->profile;
    struct stored_node row;
    for (const struct thread_node *node; (node = thread_reader_next(&scan->reader, &row));) {
        if (node_holds_anything(&scan->reader, &row))
            draft_path_use(node->draft);
        node->draft->flags |= row.kind == NODE_FUNCTION ? FUNCTION_HOOKED
                              : row.kind == NODE_CALL   ? FUNCTION_LIBRARY
                                                        : 0;
        tiers_note_node(profile, &scan->reader, &row);
        if (node->region && !node->region->region) {
            APPEND(profile->regions, profile->region_count)->name = node->region->text;
            node->region->region = profile->region_count;
        }
    }
    return !scan->reader.rows.in.failed;
}

static const struct process_entry *add_process(struct first_reading *scan,
                                               const struct thread_identity *identity)
{
    const uint64_t *number = scan->reader.stored.number;
    struct process_entry *entry;
    HASH_FIND(hh, scan->processes, &number[THREAD_PROCESS], sizeof entry->id, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        entry->id = number[THREAD_PROCESS];
        HASH_ADD(hh, scan->processes, id, sizeof entry->id, entry);
    } else if (number[THREAD_START] >= entry->start) {
        return entry;
    }
    entry->start = number[THREAD_START];
    entry->process = (struct process){
        .pid = identity->pid, .rank = identity->rank, .host = identity->host, .command = identity->command};
    return entry;
}

static void add_thread(struct first_reading *scan, const struct thread_identity *identity, uint64_t offset)
{
    const uint64_t *number = scan->reader.stored.number;
    struct thread_entry *entry = xcalloc(1, sizeof *entry);
    entry->id = number[THREAD_ID];
    entry->offset = offset;
    HASH_ADD(hh, scan->source->threads, id, sizeof entry->id, entry);

    struct thread thread = {
        .id = entry->id,
        .pid = identity->pid,
        .tid = identity->tid,
        .name = identity->name,
        .start = number[THREAD_START],
        .end = number[THREAD_END] > number[THREAD_START] ? number[THREAD_END] : number[THREAD_START],
        .ending = number[THREAD_ENDING] <= ENDING_KILLED ? number[THREAD_ENDING] : ENDING_EXITED,
        .flags = number[THREAD_FLAGS],
        .every = number[THREAD_EVERY],
        .records = number[THREAD_RECORDS],
    };
    *APPEND(scan->threads, scan->thread_count) =
        (struct found_thread){thread, add_process(scan, identity), number[THREAD_RUN]};
}

/* Names come before threads. If damage took some, there is a spare copy further on. */
static void read_spare_names(struct first_reading *scan)
{
    struct chunk_reader *reader = chunk_reader_clone(scan->source->reader);
    for (struct chunk chunk; chunk_reader_next(reader, CHUNKS_OF(CHUNK_SYMBOLS), &chunk);)
        name_table_read(scan->source->names, &chunk);
    chunk_reader_close(reader);
}

static bool scan_thread(struct first_reading *scan, const struct chunk *chunk)
{
    if (!scan->met_thread && chunk_reader_status(scan->source->reader)->damaged_bytes)
        read_spare_names(scan);
    scan->met_thread = true;
    const struct stored_thread *stored = &scan->reader.stored;
    if (!thread_reader_start(&scan->reader, chunk) || source_thread(scan->source, stored->number[THREAD_ID]))
        return false;

    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct slice trigger; next_field_of(&in, THREAD_TRIGGER, &trigger);)
        source_text(scan->source, trigger)->fired = true;

    struct thread_identity identity = {
        .host = text_of(scan, stored->host),
        .command = text_of(scan, stored->command),
        .name = text_of(scan, stored->name),
        .pid = stored->number[THREAD_PID],
        .tid = stored->number[THREAD_TID],
        .rank = stored->number[THREAD_RANK] <= INT32_MAX ? (int32_t)stored->number[THREAD_RANK] - 1 : -1,
    };
    const struct profile_scope *scope = &scan->source->scope;
    if (scope->keep && !scope->keep(scope->context, &identity)) {
        scan->source->filtered = true;
        return true;
    }
    add_thread(scan, &identity, chunk->offset);
    add_events(scan);
    add_notices(scan, chunk, THREAD_NOTICE, NOTICE_WARNING);
    return add_nodes(scan);
}

static bool scan_ending(struct first_reading *scan, const struct chunk *chunk)
{
    scan->ended = true;
    add_notices(scan, chunk, END_DAMAGE, NOTICE_DAMAGE);
    size_t notices_before = scan->profile->notice_count;
    add_notices(scan, chunk, END_NOTICE, NOTICE_WARNING);
    scan->source->has_merge_notice |= scan->profile->notice_count > notices_before;

    struct profile_source *source = scan->source;
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct slice hint;
         source->name_hint_count < MAX_NAME_HINTS && next_field_of(&in, END_NAME_HINT, &hint);)
        *APPEND(source->name_hints, source->name_hint_count) = text_of(scan, hint);

    in = wire_reader(chunk->bytes, chunk->size);
    for (struct slice table; next_field_of(&in, END_COVERAGE, &table);) {
        struct wire_reader rows = wire_reader(table.bytes, table.size);
        struct coverage coverage;
        for (uint64_t id; get_coverage(&rows, &id, &coverage);) {
            struct thread_entry *entry = source_thread(scan->source, id);
            if (entry)
                entry->coverage = coverage;
        }
    }
    return !in.failed;
}

static bool scan_chunk(struct first_reading *scan, const struct chunk *chunk)
{
    switch ((unsigned)chunk->type) {
    case CHUNK_SWITCH:
        return scan->source->has_switches = true;
    case CHUNK_RUN:
        return scan_run(scan, chunk);
    case CHUNK_SYMBOLS:
        return name_table_read(scan->source->names, chunk);
    case CHUNK_THREAD:
        return scan_thread(scan, chunk);
    case CHUNK_KERNEL:
        return scan->profile->has_kernel_events = true;
    default:
        return scan_ending(scan, chunk);
    }
}

static unsigned chunks_to_scan(const struct first_reading *scan)
{
    return CHUNKS_OF(CHUNK_RUN) | CHUNKS_OF(CHUNK_THREAD) | CHUNKS_OF(CHUNK_END) | CHUNKS_OF(CHUNK_SWITCH) |
           (scan->met_thread ? 0 : CHUNKS_OF(CHUNK_SYMBOLS)) |
           (scan->profile->has_kernel_events ? 0 : CHUNKS_OF(CHUNK_KERNEL));
}

/* The merge counted the records that it wrote, which is more than a damaged file holds. */
static void recount_records(struct first_reading *scan)
{
    for (struct thread_entry *entry = scan->source->threads; entry; entry = entry->hh.next)
        entry->coverage.found = entry->coverage.next = 0;
    struct chunk_reader *reader = chunk_reader_clone(scan->source->reader);
    for (struct chunk chunk; chunk_reader_next(reader, CHUNKS_OF(CHUNK_TIMELINE), &chunk);) {
        struct wire_reader in = wire_reader(chunk.bytes, chunk.size);
        for (struct packet packet; get_packet(&in, &packet);) {
            struct thread_entry *entry = source_thread(scan->source, packet.header.thread);
            if (entry)
                coverage_add(&entry->coverage, &packet.header);
        }
    }
    chunk_reader_close(reader);
}

static bool check_wholeness(struct first_reading *scan)
{
    struct profile *profile = scan->profile;
    const struct read_status *status = chunk_reader_status(scan->source->reader);
    profile->damaged = status->damaged_bytes || status->cut || scan->malformed || !scan->ended;
    if (!profile->damaged)
        return true;
    const char *how = status->damaged_bytes || scan->malformed ? "damaged" : "cut short";
    if (!scan->thread_count && !scan->source->filtered && !profile->has_kernel_events)
        return fail("%s is %s, and no thread in it is intact; copy or record it again", profile->file, how);
    profile_add_notice(
        profile, NOTICE_DAMAGE,
        "%s is %s: this is what is intact, and threads or parts of the timeline may be missing",
        profile->file, how);
    recount_records(scan);
    return true;
}

static int compare_threads(const void *a_pointer, const void *b_pointer)
{
    const struct found_thread *a = a_pointer, *b = b_pointer;
    int order = strverscmp(a->process->process.host, b->process->process.host);
    order = order ? order : ORDER(a->process->process.rank, b->process->process.rank);
    order = order ? order : ORDER(a->process->start, b->process->start);
    order = order ? order : ORDER(a->process->id, b->process->id);
    order = order ? order : ORDER(a->thread.start, b->thread.start);
    return order ? order : ORDER(a->thread.id, b->thread.id);
}

static void count_lost_records(struct profile *profile, struct thread *thread,
                               const struct coverage *coverage)
{
    /* The timeline of a live run can be ahead of the snapshot of its thread. */
    thread->records = thread->records > coverage->next ? thread->records : coverage->next;
    thread->lost = thread->records > coverage->found ? thread->records - coverage->found : 0;
    thread->trimmed = coverage->trimmed < thread->lost ? coverage->trimmed : thread->lost;
    profile->records += thread->records;
    profile->lost += thread->lost;
    profile->trimmed += thread->trimmed;
}

static void list_threads(struct first_reading *scan)
{
    struct profile *profile = scan->profile;
    SORT(scan->threads, scan->thread_count, compare_threads);
    profile->thread_count = scan->thread_count;
    profile->threads = xcalloc(scan->thread_count, sizeof *profile->threads);
    scan->source->thread_entries = xcalloc(scan->thread_count, sizeof *scan->source->thread_entries);
    for (uint32_t i = 0; i < scan->thread_count; i++) {
        const struct found_thread *found = &scan->threads[i];
        uint32_t run = profile_find_run(profile, found->run);
        if (i == 0 || found->process != found[-1].process) {
            struct process *process = APPEND(profile->processes, profile->process_count);
            *process = found->process->process;
            process->run = run;
            process->first_thread = i;
        }
        profile->processes[profile->process_count - 1].thread_count++;

        struct thread *thread = &profile->threads[i];
        *thread = found->thread;
        thread->process = profile->process_count - 1;
        thread->run = run;
        struct thread_entry *entry = scan->source->thread_entries[i] =
            source_thread(scan->source, thread->id);
        entry->index = i;
        count_lost_records(profile, thread, &entry->coverage);
    }
}

static int compare_regions(const void *a, const void *b)
{
    return strcmp(((const struct region *)a)->name, ((const struct region *)b)->name);
}

static void number_regions(struct profile *profile)
{
    SORT(profile->regions, profile->region_count, compare_regions);
    for (size_t i = 0; i < profile->region_count; i++)
        source_string(profile->source, profile->regions[i].name)->region = i + 1;
}

static bool read_chunks(struct first_reading *scan)
{
    chunk_reader_check_all(scan->source->reader);
    for (struct chunk chunk; chunk_reader_next(scan->source->reader, chunks_to_scan(scan), &chunk);) {
        scan->malformed |= !scan_chunk(scan, &chunk);
        progress_update(chunk.offset); /* shown only if the caller began it, with the file's size */
        if (scan->thread_count > MAX_THREADS || scan->profile->run_count > MAX_RUNS)
            return fail("%s has more than %d threads or %d runs, which pmcb does not write",
                        scan->profile->file, MAX_THREADS, MAX_RUNS);
    }
    return check_wholeness(scan);
}

bool scan_recording(struct profile *profile)
{
    struct first_reading scan = {profile, profile->source, .reader = {.profile = profile}};
    bool readable = read_chunks(&scan);
    if (readable) {
        /* Every thread has a run, even if damage took its chunk. */
        for (size_t i = 0; i < scan.thread_count; i++)
            add_run(&scan, &(struct stored_run){.id = scan.threads[i].run});
        align_runs(profile);
        list_threads(&scan);
        number_regions(profile);
    }
    thread_reader_free(&scan.reader);
    FREE_HASH(scan.processes);
    free(scan.threads);
    return readable;
}
