#include "format/periods.h"

static void put_number(struct byte_buffer *out, uint64_t number)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    buffer_add(out, bytes, (size_t)(put_varint(bytes, number) - bytes));
}

void put_period(struct byte_buffer *out, const struct period *period)
{
    put_number(out, period->thread);
    put_number(out, period->start);
    put_number(out, period->end - period->start);
    put_number(out, period->column_count);
    put_number(out, period->row_count);
}

void put_period_row(struct byte_buffer *out, const struct period *period, uint64_t row, const int64_t *values)
{
    put_number(out, row);
    for (unsigned i = 0; i < period->column_count; i++)
        put_number(out, zigzag(values[i]));
}

bool get_period(struct wire_reader *in, struct period *period)
{
    if (in->next >= in->end)
        return false;
    period->thread = get_varint(in);
    period->start = get_varint(in);
    period->end = period->start + get_varint(in);
    period->column_count = get_varint(in);
    period->row_count = get_varint(in);
    return !in->failed && period->start < period->end && period->column_count <= MAX_PERIOD_COLUMNS;
}

bool get_period_row(struct wire_reader *in, const struct period *period, uint64_t *row,
                    int64_t values[MAX_PERIOD_COLUMNS])
{
    *row = get_varint(in);
    for (unsigned i = 0; i < MAX_PERIOD_COLUMNS; i++)
        values[i] = i < period->column_count ? unzigzag(get_varint(in)) : 0;
    return !in->failed;
}
