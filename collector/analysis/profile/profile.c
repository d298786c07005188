#include "analysis/profile/tally.h"
#include "analysis/profile/tiers.h"
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

/* Of each level, so that a flood of one cannot hide another. */
enum { MAX_NOTICES = 100 };

struct text_entry *source_text(struct profile_source *source, struct slice text)
{
    size_t length = slice_text_length(text);
    const void *bytes = length ? (const void *)text.bytes : "";
    struct text_entry *entry;
    HASH_FIND(hh, source->texts, bytes, length, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry + length + 1);
        memcpy(entry->text, bytes, length);
        HASH_ADD_KEYPTR(hh, source->texts, entry->text, length, entry);
    }
    return entry;
}

struct text_entry *source_string(struct profile_source *source, const char *text)
{
    return source_text(source, (struct slice){(const uint8_t *)text, strlen(text)});
}

struct thread_entry *source_thread(const struct profile_source *source, uint64_t id)
{
    struct thread_entry *entry;
    HASH_FIND(hh, source->threads, &id, sizeof id, entry);
    return entry;
}

/* Sums over the threads, of how long each event was wanted and how long it had a counter. */
struct event_times {
    double enabled, running;
};

static void note_events(struct profile *profile, const struct thread_reader *reader,
                        struct event_times *times)
{
    for (unsigned event = 0; event < profile->event_count; event++)
        profile->events[event].partial |= !event_set_has(reader->counted, event);
    for (unsigned i = 0; i < reader->stored.event_count; i++) {
        const struct stored_event *stored = &reader->stored.events[i];
        struct column_use use = reader->events[i];
        if (use.event < 0)
            continue;
        profile->events[use.event].methods |= stored->method < READ_METHODS ? 1U << stored->method : 0;
        profile->events[use.event].multiplexed |= use.scale > 1;
        times[use.event].enabled += (double)stored->enabled;
        times[use.event].running += (double)stored->enabled / use.scale;
    }
}

static void attach_values(struct profile *profile)
{
    struct profile_source *source = profile->source;
    unsigned events = profile->event_count;
    size_t owners = profile->process_count + profile->thread_count;
    uint64_t *next = source->totals = xcalloc(owners * VALUES_IN_TOTALS * events, sizeof *next);
    for (size_t i = 0; i < profile->process_count; i++)
        next = totals_attach(&profile->processes[i].totals, next, events);
    for (size_t i = 0; i < profile->thread_count; i++)
        next = totals_attach(&profile->threads[i].totals, next, events);
    source->region_totals = xcalloc(profile->region_count * events, sizeof *next);
    for (size_t i = 0; i < profile->region_count; i++)
        profile->regions[i].total = source->region_totals + i * events;
}

static void add_up_threads(struct profile *profile)
{
    attach_values(profile);
    struct tally *tally = profile->source->tally = tally_new(profile, profile->paths, profile->functions);
    tally->regions = profile->regions;
    struct thread_reader reader = {.profile = profile};
    struct event_times times[PROFILE_MAX_EVENTS] = {0};
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        struct thread *thread = &profile->threads[i];
        if (!thread_reader_open(&reader, i)) {
            profile_add_notice(profile, NOTICE_DAMAGE, "%s changed while it was read", profile->file);
            continue;
        }
        note_events(profile, &reader, times);
        tally_add(tally, &reader);
        totals_add(&thread->totals, &tally->latest, profile->event_count);
        totals_add(&profile->processes[thread->process].totals, &tally->latest, profile->event_count);
        if (thread->every > profile->every)
            profile->every = thread->every;
        if (thread->every && (!profile->least_every || thread->every < profile->least_every))
            profile->least_every = thread->every;
    }
    thread_reader_free(&reader);
    tally_finish(tally);
    profile->totals = tally->totals;
    for (unsigned event = 0; event < profile->event_count; event++)
        profile->events[event].running_share =
            profile->events[event].multiplexed ? times[event].running / times[event].enabled : 1;
}

static int compare_ranks(const void *a, const void *b)
{
    return ORDER(*(const int32_t *)a, *(const int32_t *)b);
}

static void count_hosts_and_ranks(struct profile *profile)
{
    int32_t *ranks = xcalloc(profile->process_count, sizeof *ranks);
    for (size_t i = 0; i < profile->process_count; i++) {
        ranks[i] = profile->processes[i].rank;
        profile->host_count += i == 0 || profile->processes[i].host != profile->processes[i - 1].host;
    }
    SORT(ranks, profile->process_count, compare_ranks);
    for (size_t i = 0; i < profile->process_count; i++)
        profile->rank_count += ranks[i] >= 0 && (i == 0 || ranks[i] != ranks[i - 1]);
    free(ranks);
}

struct profile *profile_read(const char *file, const struct profile_scope *scope)
{
    struct chunk_reader *reader = chunk_reader_open(file, FILE_RECORDING);
    if (!reader) {
        excerpt_free(scope ? scope->excerpt : NULL);
        return NULL;
    }
    struct profile_source *source = xcalloc(1, sizeof *source);
    source->reader = reader;
    source->scope = scope ? *scope : (struct profile_scope){0};
    source->names = name_table_new();
    source->inlined = inlined_functions_new(source->names);
    source->path_set = path_set_new(source->names);

    struct profile *profile = xcalloc(1, sizeof *profile);
    profile->source = source;
    profile->file = source_string(source, file)->text;
    profile->events[profile->event_count++] = (struct profile_event){.name = "wall", .is_time = true};
    profile->events[profile->event_count++] = (struct profile_event){.name = "cpu", .is_time = true};
    if (!scan_recording(profile)) {
        profile_free(profile);
        return NULL;
    }
    path_set_number(source->path_set, profile);
    tiers_settle(profile);
    add_up_threads(profile);
    count_hosts_and_ranks(profile);
    find_windows(profile);
    mark_exact_library_calls(profile);
    if (!source->scope.excerpt) {
        find_unmatched_settings(profile);
        diagnose_profile(profile);
    }
    return profile;
}

static void source_free(struct profile_source *source)
{
    chunk_reader_close(source->reader);
    tally_free(source->tally);
    excerpt_free(source->scope.excerpt);
    path_set_free(source->path_set);
    inlined_functions_free(source->inlined);
    name_table_free(source->names);
    FREE_HASH(source->texts);
    FREE_HASH(source->runs);
    FREE_HASH(source->threads);
    free(source->thread_entries);
    free(source->name_hints);
    free(source->totals);
    free(source->region_totals);
    free(source);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    source_free(profile->source);
    for (size_t i = 0; i < profile->run_count; i++)
        free(profile->runs[i].settings);
    free(profile->functions);
    free(profile->paths);
    free(profile->regions);
    free(profile->runs);
    free(profile->processes);
    free(profile->threads);
    free(profile->windows);
    free(profile->declined);
    free(profile->notices);
    free(profile);
}

int profile_find_event(const struct profile *profile, const char *name)
{
    for (unsigned event = 0; event < profile->event_count; event++)
        if (strcasecmp(profile->events[event].name, name) == 0)
            return (int)event;
    return -1;
}

uint32_t profile_find_thread(const struct profile *profile, uint64_t id)
{
    const struct thread_entry *entry = source_thread(profile->source, id);
    return entry ? entry->index : NO_INDEX;
}

uint32_t profile_find_run(const struct profile *profile, uint64_t id)
{
    const struct run_entry *entry;
    HASH_FIND(hh, profile->source->runs, &id, sizeof id, entry);
    return entry ? entry->index : NO_INDEX;
}

uint32_t profile_path_frames(const struct profile *profile, uint32_t path,
                             uint32_t functions[PROFILE_MAX_DEPTH])
{
    uint32_t depth = profile->paths[path].depth;
    for (uint32_t i = depth; i-- > 0; path = profile->paths[path].parent)
        functions[i] = profile->paths[path].function;
    return depth;
}

int64_t profile_time(const struct profile *profile, uint32_t run, uint64_t monotonic)
{
    uint64_t offset = run < profile->run_count ? (uint64_t)profile->runs[run].clock_offset : 0;
    return (int64_t)(monotonic + offset - profile->origin);
}

const char *run_setting(const struct run *run, const char *variable)
{
    size_t length = strlen(variable);
    for (size_t i = 0; i < run->setting_count; i++)
        if (strncmp(run->settings[i], variable, length) == 0 && run->settings[i][length] == '=')
            return run->settings[i] + length + 1;
    return NULL;
}

const char *read_method_name(enum read_method method)
{
    static const char *const names[] = {
        [READ_NONE] = "not counted", [READ_RDPMC] = "rdpmc",         [READ_MRS] = "mrs",
        [READ_SYSCALL] = "read()",   [READ_RING] = "perf ring",      [READ_RUSAGE] = "getrusage()",
        [READ_SAMPLED] = "sampling", [READ_CALLS] = "library calls",
    };
    return method < COUNT_OF(names) ? names[method] : "unknown";
}

void profile_add_notice(struct profile *profile, enum notice_level level, const char *format, ...)
{
    char text[MAX_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t of_level = 0;
    for (size_t i = 0; i < profile->notice_count; i++) {
        if (strcmp(profile->notices[i].text, text) == 0)
            return;
        of_level += profile->notices[i].level == level;
    }
    if (of_level <= MAX_NOTICES)
        *APPEND(profile->notices, profile->notice_count) = (struct notice){
            .level = level,
            .text = of_level < MAX_NOTICES ? source_string(profile->source, text)->text
                                           : "further notices of this kind are left out",
            /* The shim stores its notices as sentences, so this is all that tells them apart. */
            .is_about_machine = strncmp(text, "not counting ", strlen("not counting ")) == 0,
        };
}

struct chunk_reader *profile_open_chunks(const struct profile *profile)
{
    return chunk_reader_clone(profile->source->reader);
}
