#include "image/exceptions.h"
#include "base/aside.h"
#include "image/unwind.h"
#include "wire.h"

enum { OMITTED = 0xff, AS_VARINT = 0x01, AS_4_BYTES = 0x03, MAX_ACTIONS = 256, MAX_TABLE_BYTES = 1 << 24 };

/* The end of the Itanium ABI's __cxa_exception, up to the first word of its unwind header. */
struct caught {
    int handler_count, type;
    const uint8_t *action, *table;
    void *landing_pad, *object;
    uint64_t class;
};

static int64_t get_signed_varint(struct wire_reader *in)
{
    const uint8_t *start = in->next;
    uint64_t value = get_varint(in);
    unsigned unused = 64 - 7 * (unsigned)(in->next - start);
    return unused < 64 ? (int64_t)(value << unused) >> unused : (int64_t)value;
}

static uint64_t get_encoded(struct wire_reader *in, uint8_t encoding)
{
    uint32_t value = 0;
    if (encoding == AS_VARINT)
        return get_varint(in);
    const uint8_t *bytes = get_bytes(in, sizeof value);
    if (bytes)
        __builtin_memcpy(&value, bytes, sizeof value);
    return value;
}

/* The first of the catch clauses that apply at `offset` in the function, or NULL. */
static const uint8_t *first_action(const uint8_t *table, uint64_t offset)
{
    struct wire_reader in = wire_reader(table + 2, MAX_TABLE_BYTES);
    if (table[0] != OMITTED)
        return NULL;
    if (table[1] != OMITTED)
        get_varint(&in);
    uint8_t encoding = *in.next++;
    uint64_t size = get_varint(&in);
    in = wire_reader(in.next, encoding == AS_VARINT || encoding == AS_4_BYTES ? size : 0);
    while (in.next < in.end && !in.failed) {
        uint64_t start = get_encoded(&in, encoding), length = get_encoded(&in, encoding);
        get_encoded(&in, encoding);
        uint64_t action = get_varint(&in);
        if (offset - start < length)
            return action ? in.end + action - 1 : NULL;
    }
    return NULL;
}

/* How many clauses from `action` outwards catch this type. */
static unsigned count_clauses(const uint8_t *action, int64_t type)
{
    unsigned count = 0;
    for (int i = 0; action && i < MAX_ACTIONS; i++) {
        struct wire_reader in = wire_reader(action, 2 * VARINT_MAX_BYTES);
        count += get_signed_varint(&in) == type;
        const uint8_t *link = in.next;
        int64_t distance = get_signed_varint(&in);
        action = distance ? link + distance : NULL;
    }
    return count;
}

struct question {
    const struct caught *caught;
    uintptr_t ip;
    bool answer;
};

static void search_table(struct thread *thread, void *argument)
{
    struct question *question = argument;
    uintptr_t start, table;
    (void)thread;
    if (!unwind_find_function(question->ip, &start, &table) || table != (uintptr_t)question->caught->table)
        return;
    /* Outside the try block, one such clause fewer applies. */
    const struct caught *caught = question->caught;
    unsigned at_throw = count_clauses(caught->action, caught->type);
    question->answer = at_throw && count_clauses(first_action(caught->table, question->ip - start),
                                                 caught->type) >= at_throw;
}

bool exception_was_caught_around(struct thread *thread, const void *exception, uintptr_t ip)
{
    enum { LANGUAGE_CXX = 'C' << 16 | '+' << 8 | '+' };
    struct question question = {
        (const struct caught *)((const uint8_t *)exception - offsetof(struct caught, class)), ip - 1, false};
    if ((question.caught->class >> 8 & 0xffffff) == LANGUAGE_CXX)
        run_aside(thread, search_table, &question);
    return question.answer;
}
