#include "format/samples.h"

static uint64_t grain_of(uint32_t kind)
{
    return kind < SAMPLE_FIRST_EVENT ? SAMPLE_GRAIN_NS : 1;
}

void put_sample(struct byte_buffer *rows, const struct stored_sample *sample, uint64_t previous_time)
{
    uint64_t grain = grain_of(sample->kind);
    buffer_add_varint(rows, sample->kind);
    buffer_add_varint(rows, sample->time / SAMPLE_GRAIN_NS - previous_time / SAMPLE_GRAIN_NS);
    buffer_add_varint(rows, sample->node);
    buffer_add_varint(rows, sample->measured_node);
    buffer_add_varint(rows, sample->kernel_frame);
    buffer_add_varint(rows, (sample->amount + grain / 2) / grain);
    if (sample_is_wait(sample->kind))
        buffer_add_varint(rows, sample->length / grain);
}

bool get_sample(struct wire_reader *rows, struct stored_sample *sample)
{
    if (rows->next >= rows->end)
        return false;
    sample->kind = (uint32_t)get_varint(rows);
    sample->time += get_varint(rows) * SAMPLE_GRAIN_NS;
    sample->node = (uint32_t)get_varint(rows);
    sample->measured_node = (uint32_t)get_varint(rows);
    sample->kernel_frame = (uint32_t)get_varint(rows);
    sample->amount = get_varint(rows) * grain_of(sample->kind);
    sample->length = sample_is_wait(sample->kind) ? get_varint(rows) * SAMPLE_GRAIN_NS : 0;
    return !rows->failed;
}
