#include "common/switches.h"
#include "wire.h"

void run_note_switch(struct run_handle *run, uint32_t pid, uint64_t time, bool paused)
{
    uint8_t chunk[sizeof(struct chunk_header) + 4 * VARINT_MAX_BYTES],
        *contents = chunk + sizeof(struct chunk_header);
    uint8_t *end = put_varint(put_varint(put_varint(put_varint(contents, run->id), pid), time), paused);
    run_append(&run->files, CHUNK_SWITCH, chunk, (size_t)(end - contents));
}
