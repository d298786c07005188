#include "analysis/kernel/markers_atrace.h"

#include "analysis/kernel/steps.h"
#include "base/memory.h"
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <uthash.h>

static const struct atrace_letter {
    enum marker_form form;
    char letter;
    bool has_track, has_value;
} letters[] = {
    {MARKER_BEGIN, 'B', false, false},     {MARKER_END, 'E', false, false},
    {MARKER_COUNTER, 'C', false, true},    {MARKER_ASYNC_BEGIN, 'S', false, true},
    {MARKER_ASYNC_END, 'F', false, true},  {MARKER_INSTANT, 'I', false, false},
    {MARKER_ASYNC_BEGIN, 'G', true, true}, {MARKER_ASYNC_END, 'H', true, true},
    {MARKER_INSTANT, 'N', true, false},
};

const char *marker_form_name(enum marker_form form)
{
    static const char *const names[] = {
        [MARKER_PLAIN] = "plain",
        [MARKER_BEGIN] = "begin",
        [MARKER_END] = "end",
        [MARKER_COUNTER] = "counter",
        [MARKER_ASYNC_BEGIN] = "async-begin",
        [MARKER_ASYNC_END] = "async-end",
        [MARKER_INSTANT] = "instant",
    };
    return names[form];
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " \t\r\n")];
}

static bool ends_value(const char *text, const char *end)
{
    return end > text && (*end == '|' || is_blank(end));
}

/* A counter's value may have a fraction or an exponent. */
static bool parse_value(const char *text, enum marker_form form, struct marker *marker)
{
    char *end;
    errno = 0;
    marker->level = (double)(marker->value = strtoll(text, &end, 10));
    if (!errno && ends_value(text, end))
        return true;
    marker->level = strtod(text, &end);
    if (form != MARKER_COUNTER || !isfinite(marker->level) || !ends_value(text, end))
        return false;
    marker->value = (int64_t)fmax(fmin(marker->level, 0x1p63 - 1024), -0x1p63);
    return true;
}

/* The name may hold bars, and a category may follow the value. Returns the end of the name. */
static const char *find_value(const char *name, enum marker_form form, struct marker *marker)
{
    const char *bar = strrchr(name, '|');
    if (bar && !parse_value(bar + 1, form, marker))
        bar = memrchr(name, '|', (size_t)(bar - name));
    return bar && parse_value(bar + 1, form, marker) ? bar : NULL;
}

/* `name` is what follows the pid. An H may or may not repeat the name after its track. */
static bool parse_names(struct marker *marker, const struct atrace_letter *kind, const char *name,
                        struct kernel_texts **texts)
{
    const char *end = kind->has_value ? find_value(name, kind->form, marker) : strchr(name, '\0');
    const char *track_end = kind->has_track ? strchr(name, '|') : NULL;
    if (!end || (kind->has_track && (!track_end || (track_end == end && kind->form != MARKER_ASYNC_END))))
        return false;
    if (track_end) {
        marker->track = kernel_texts_add(texts, name, (size_t)(track_end - name));
        name = track_end < end ? track_end + 1 : end;
    }
    while (end > name && end[-1] == '\n')
        end--;
    marker->form = kind->form;
    marker->name = *end ? kernel_texts_add(texts, name, (size_t)(end - name)) : name;
    return true;
}

uint32_t atrace_parse(struct marker *marker, struct kernel_texts **texts)
{
    const char *text = marker->text;
    const struct atrace_letter *kind = letters;
    while (kind->letter != text[0])
        if (++kind == letters + COUNT_OF(letters))
            return 0;
    if (kind->form == MARKER_END && (is_blank(text + 1) || text[1] == '|'))
        marker->form = MARKER_END;
    if (text[1] != '|')
        return 0;

    const char *bar = text + 2 + strspn(text + 2, "0123456789");
    bool is_whole = kind->form == MARKER_END ? isdigit((unsigned char)text[2])
                                             : *bar == '|' && parse_names(marker, kind, bar + 1, texts);
    return is_whole ? (uint32_t)strtoul(text + 2, NULL, 10) : 0;
}

/* The markers that have begun and not ended under one key, newest first, linked by `partner`. */
struct open_spans {
    uint32_t newest;
    UT_hash_handle hh;
    char key[];
};

static struct open_spans *find_spans(struct open_spans **table, const struct marker *marker)
{
    char key[MAX_TEXT_BYTES + 512];
    if (marker->form == MARKER_BEGIN || marker->form == MARKER_END)
        snprintf(key, sizeof key, "B %" PRIu32 " %" PRIu32, marker->task,
                 marker->task == NO_INDEX ? marker->thread : 0);
    else /* by the pid in the text, since any process may end it */
        snprintf(key, sizeof key, "%c %d %" PRIu32 " %lu %" PRId64 " %s", *marker->track ? 'G' : 'S',
                 marker->base, marker->run, strtoul(marker->text + 2, NULL, 10), marker->value,
                 *marker->track ? marker->track : marker->name);

    struct open_spans *spans;
    HASH_FIND_STR(*table, key, spans);
    if (!spans) {
        spans = xcalloc(1, sizeof *spans + strlen(key) + 1);
        spans->newest = NO_INDEX;
        memcpy(spans->key, key, strlen(key));
        HASH_ADD_STR(*table, key, spans);
    }
    return spans;
}

static uint32_t take_newest(struct open_spans *spans, struct marker *all)
{
    uint32_t index = spans->newest;
    spans->newest = all[index].partner;
    all[index].partner = NO_INDEX;
    return index;
}

void atrace_pair(struct markers *markers)
{
    struct marker *all = markers->markers;
    struct open_spans *table = NULL, *spans;
    for (uint32_t i = 0; i < markers->count; i++) {
        struct marker *marker = &all[i];
        if (marker->form == MARKER_BEGIN || marker->form == MARKER_ASYNC_BEGIN) {
            spans = find_spans(&table, marker);
            marker->partner = spans->newest;
            spans->newest = i;
        } else if (marker->form == MARKER_END || marker->form == MARKER_ASYNC_END) {
            spans = find_spans(&table, marker);
            if (spans->newest == NO_INDEX)
                continue;
            marker->partner = take_newest(spans, all);
            marker->name = all[marker->partner].name;
            all[marker->partner].partner = i;
        }
    }

    spans = table;
    HASH_CLEAR(hh, table);
    for (struct open_spans *next; spans; spans = next) {
        while (spans->newest != NO_INDEX)
            take_newest(spans, all);
        next = spans->hh.next;
        free(spans);
    }
}

static int compare_begins(const void *a, const void *b)
{
    const struct marker *left = *(const struct marker *const *)a, *right = *(const struct marker *const *)b;
    int order = strcmp(left->name, right->name);
    if (!order)
        order = (left->task > right->task) - (left->task < right->task);
    return order ? order : (left > right) - (left < right);
}

void atrace_sum_regions(struct markers *markers)
{
    const struct marker **begins = NULL, *outer = NULL;
    size_t count = 0;
    for (size_t i = 0; i < markers->count; i++) {
        const struct marker *marker = &markers->markers[i];
        if (marker->form == MARKER_BEGIN && marker->partner != NO_INDEX && !marker->seen_by_shim)
            *APPEND(begins, count) = marker;
    }
    if (count)
        qsort(begins, count, sizeof(const struct marker *), compare_begins);

    for (size_t i = 0; i < count; i++) {
        const struct marker *begin = begins[i];
        if (i == 0 || strcmp(begins[i - 1]->name, begin->name) != 0) {
            *APPEND(markers->regions, markers->region_count) =
                (struct region){.name = begin->name,
                                .counted = 1 << EVENT_WALL,
                                .total = xcalloc(PROFILE_MAX_EVENTS, sizeof(uint64_t))};
            outer = NULL;
        }
        struct region *region = &markers->regions[markers->region_count - 1];
        region->count++;
        if (begin->base == TIME_TICKS)
            region->counted = 0;
        /* As with a recursive call, the time of a region inside one of its name counts once. */
        if (!outer || outer->task != begin->task || outer->partner < begin->partner) {
            region->total[EVENT_WALL] += markers->markers[begin->partner].time - begin->time;
            outer = begin;
        }
    }
    free(begins);
}
