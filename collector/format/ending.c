#include "format/ending.h"

bool coverage_add(struct coverage *coverage, const struct packet_header *packet)
{
    uint64_t end = packet->first_record + packet->records;
    if (!packet->records || end < packet->first_record || end <= coverage->next)
        return false;
    coverage->found += packet->first_record > coverage->next ? packet->records : end - coverage->next;
    coverage->next = end;
    return true;
}

void put_coverage(struct byte_buffer *rows, uint64_t thread, const struct coverage *coverage)
{
    uint8_t row[4 * VARINT_MAX_BYTES], *end = put_varint(row, thread);
    end = put_varint(put_varint(put_varint(end, coverage->found), coverage->next), coverage->trimmed);
    buffer_add(rows, row, end - row);
}

bool get_coverage(struct wire_reader *rows, uint64_t *thread, struct coverage *coverage)
{
    if (rows->next >= rows->end)
        return false;
    *thread = get_varint(rows);
    coverage->found = get_varint(rows);
    coverage->next = get_varint(rows);
    coverage->trimmed = get_varint(rows);
    return !rows->failed;
}
