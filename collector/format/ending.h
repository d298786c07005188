/* The END chunk of a .pmcb file: what is known only once everything else has been merged. */
#ifndef PMCB_FORMAT_ENDING_H
#define PMCB_FORMAT_ENDING_H

#include "format/contents.h"

enum end_field {
    END_NOTICE = 1, /* repeated: a sentence for every report */
    END_NAME_HINT,  /* repeated: why some functions have no name */
    END_DAMAGE,     /* repeated: an input of the merge was damaged or refused */
    END_COVERAGE,   /* a row of varints for each thread with records: id, then struct coverage in order */
};

/* Which of a thread's timeline records a file holds. */
struct coverage {
    uint64_t found;
    uint64_t next;    /* the number after that of the last one */
    uint64_t trimmed; /* how many before the first one the size limit overwrote */
};

/* Counts the packet's new records. Returns false if it has none. */
bool coverage_add(struct coverage *coverage, const struct packet_header *packet);

void put_coverage(struct byte_buffer *rows, uint64_t thread, const struct coverage *coverage);
bool get_coverage(struct wire_reader *rows, uint64_t *thread, struct coverage *coverage);

#endif
