#include "common/snapshot.h"
#include "common/pauses.h"
#include "common/system.h"
#include "record.h"
#include <string.h>

enum { MAX_NOTE_BYTES = 16 << 20, LENGTH_BYTES = 4 };

/* The time after the last reading, which no boundary has closed. */
struct open_segment {
    uint64_t end, cpu, blocked;
};

static unsigned event_count(const struct lane *lane)
{
    return (unsigned)least(lane->events, MAX_EVENTS);
}

size_t snapshot_capacity(const struct lane *copy)
{
    size_t row = VARINT_MAX_BYTES * (7 + 3 * (1 + (size_t)event_count(copy)));
    return least(copy->nodes, MAX_NODES) * row + least(copy->note_bytes, MAX_NOTE_BYTES) + PAGE_BYTES;
}

static uint64_t cpu_until_reading(const struct lane *lane)
{
    return excess(lane->time - lane->start, lane->waited[WAIT_BLOCKED] + lane->waited[WAIT_PREEMPTED]);
}

static struct open_segment find_open_segment(const struct lane *lane)
{
    struct open_segment open = {.end = most(lane->time, lane->seen_alive)};
    uint64_t whole = open.end - lane->time;
    uint64_t recorded = lane_unpaused_time(lane, lane->time, open.end);
    if (!lane->toggled_on || !recorded)
        return open;
    uint64_t cpu = least(excess(lane->seen_alive_cpu, lane_cpu_clock(lane)), whole);
    open.cpu = recorded == whole ? cpu : scale(cpu, recorded, whole);
    open.blocked = recorded - open.cpu;
    return open;
}

/* Leaves room for a length that is known only afterwards, as a varint padded with zeros. */
static uint8_t *begin_list(uint8_t *out, unsigned id)
{
    return put_varint(out, id << 1 | 1) + LENGTH_BYTES;
}

static uint8_t *end_list(uint8_t *contents, uint8_t *end)
{
    size_t length = (size_t)(end - contents);
    for (int i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        contents[i - LENGTH_BYTES] = (uint8_t)((length & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
    return end;
}

static uint8_t *put_event(uint8_t *out, const struct lane_event *event)
{
    uint8_t *contents = begin_list(out, THREAD_EVENT);
    out = put_bytes_field(contents, EVENT_NAME, event->name, strnlen(event->name, sizeof event->name));
    out = put_number_field(out, EVENT_METHOD, event->method);
    out = put_number_field(out, EVENT_TOTAL, event->total);
    out = put_number_field(out, EVENT_SHIM, event->shim);
    out = put_number_field(out, EVENT_ENABLED, event->enabled);
    out = put_number_field(out, EVENT_RUNNING, event->running);
    out = put_number_field(out, EVENT_MEASURED, event->measured);
    return end_list(contents, out);
}

/* Copies the notes that are whole, and counts the modules and texts among them. */
static uint8_t *put_notes(uint8_t *out, struct arena *arena, const struct lane *lane, uint64_t *modules,
                          uint64_t *texts)
{
    size_t wanted = least(lane->note_bytes, MAX_NOTE_BYTES), size = 0;
    for (struct chain_page *page = arena_page(arena, lane->first_notes); page && size < wanted;
         page = arena_page(arena, page->next)) {
        size_t part = least(wanted - size, sizeof page->bytes);
        memcpy(out + size, page->bytes, part);
        size += part;
    }
    struct wire_reader in = wire_reader(out, size);
    size = 0;
    for (struct field field; get_field(&in, &field); size = (size_t)(in.next - out)) {
        *modules += field.id == THREAD_MODULE;
        *texts += field.id == THREAD_TEXT;
    }
    return out + size;
}

static uint64_t counted_calls(struct arena *arena, const struct lane *lane, const struct node *node)
{
    const uint64_t *calls = lane_is_paused(lane) ? &node->calls_at_pause : node_counter(arena, node);
    return calls ? excess(*calls, node->calls_while_paused) : 0;
}

static uint8_t *put_node(uint8_t *out, struct arena *arena, const struct lane *lane, const struct node *node,
                         struct open_segment open)
{
    bool is_counted = node->kind == NODE_COUNTED;
    const uint64_t row[] = {node->kind,
                            node->parent,
                            node->module,
                            node->key,
                            is_counted ? counted_calls(arena, lane, node) : node->calls,
                            is_counted ? 0 : node->waited[WAIT_BLOCKED] + open.blocked,
                            is_counted ? 0 : node->waited[WAIT_PREEMPTED]};
    for (unsigned i = 0; i < COUNT_OF(row); i++)
        out = put_varint(out, row[i]);
    for (unsigned i = 0; i <= event_count(lane); i++) {
        out = put_varint(out, zigzag((int64_t)((uint64_t)node->columns[i].sum + (i ? 0 : open.cpu))));
        out = put_varint(put_varint(out, node->columns[i].variance_low), node->columns[i].variance_high);
    }
    return out;
}

/* Writes the notes and as much of the tree as can be read; `*whole` says whether that is all. */
static uint8_t *put_tree(uint8_t *out, struct arena *arena, const struct lane *lane, struct open_segment open,
                         bool *whole)
{
    uint64_t modules = 0, texts = 0;
    unsigned events = event_count(lane);
    uint32_t index = 0;
    uint8_t *contents = out = begin_list(put_notes(out, arena, lane, &modules, &texts), THREAD_NODES);
    struct node_cursor cursor = {0};
    for (const struct node *node; (node = lane_next_node(arena, lane, &cursor)); index++) {
        if (node->module > modules || (node_has_text(node->kind) && node->key > texts))
            break;
        out = put_node(out, arena, lane, node,
                       index == lane->current || node->is_open ? open : (struct open_segment){0});
    }
    *whole = index == least(lane->nodes, MAX_NODES);
    if (index == 0) { /* every tree has a root */
        size_t fields = 7 + 3 * (1 + (size_t)events);
        out = (uint8_t *)memset(out, 0, fields) + fields;
    }
    return end_list(contents, out);
}

size_t snapshot_write(struct arena *arena, const struct lane *copy, uint64_t run, enum thread_ending ending,
                      uint8_t *out)
{
    struct open_segment open = find_open_segment(copy);
    bool whole;
    uint8_t *end = put_tree(out, arena, copy, open, &whole);
    const uint64_t numbers[][2] = {
        {THREAD_ID, copy->id},
        {THREAD_RUN, run},
        {THREAD_PROCESS, copy->process},
        {THREAD_PID, copy->pid},
        {THREAD_TID, copy->tid},
        {THREAD_START, copy->start},
        {THREAD_END, open.end},
        {THREAD_ENDING, ending},
        {THREAD_FLAGS, copy->flags | (whole ? 0 : THREAD_NODES_MISSING)},
        {THREAD_EVERY, copy->every},
        {THREAD_WALL, excess(copy->time - copy->start, copy->off_wall) + open.cpu + open.blocked},
        {THREAD_CPU, excess(cpu_until_reading(copy), copy->off_cpu) + open.cpu},
        {THREAD_SHIM_WALL, copy->shim_cpu + copy->shim_waited},
        {THREAD_SHIM_CPU, copy->shim_cpu},
        {THREAD_MEASURED_NS, copy->measured_ns},
        {THREAD_UNMEASURED_PS, copy->unmeasured_ps},
        {THREAD_RECORDS, copy->records},
    };
    for (unsigned i = 0; i < COUNT_OF(numbers); i++)
        end = put_number_field(end, (unsigned)numbers[i][0], numbers[i][1]);
    end = put_bytes_field(end, THREAD_NAME, copy->name, strnlen(copy->name, sizeof copy->name));
    for (unsigned i = 0; i < event_count(copy); i++)
        end = put_event(end, &copy->event[i]);
    return (size_t)(end - out);
}
