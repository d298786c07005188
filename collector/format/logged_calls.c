#include "format/logged_calls.h"
#include "base/memory.h"

void put_logged_call(struct byte_buffer *row, const struct logged_call *call)
{
    const uint64_t numbers[] = {call->thread, call->kind,         call->count, call->frame,
                                call->level,  call->inner_frames, call->start, call->end - call->start};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_add_varint(row, numbers[i]);
}

bool get_logged_call(struct wire_reader in, struct logged_call *call)
{
    uint64_t *numbers[] = {&call->thread, &call->kind,         &call->count, &call->frame,
                           &call->level,  &call->inner_frames, &call->start, &call->end};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = get_varint(&in);
    call->end += call->start;
    return !in.failed && call->kind <= CALL_PREEMPTED && call->level < MAX_CALL_LEVELS;
}
