/* Checksums and headers of the stored format. */
#ifndef PMCB_CHUNK_H
#define PMCB_CHUNK_H

#include "format.h"
#include <stdbool.h>
#include <stddef.h>

uint32_t crc32c(const void *bytes, size_t size);

struct file_header file_header_for(enum file_kind kind);

/* Given type, flags, sizes and position, fills in the magic and both checksums. */
void chunk_header_seal(struct chunk_header *header, const void *stored);

/* Checks the magic, the header's own checksum and the size limits, but not the payload. */
bool chunk_header_is_valid(const struct chunk_header *header);

#endif
