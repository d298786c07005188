/* Streams one string out of a JSON object. It can be gigabytes long, which JSON libraries would hold whole.
 */
#ifndef PMCB_FTRACE_JSON_STRING_H
#define PMCB_FTRACE_JSON_STRING_H

#include <stdbool.h>
#include <stdint.h>

/* Set the first three, and zero the rest. */
struct json_string {
    const char *key;            /* of the outermost object */
    int (*read)(void *context); /* a byte, or EOF */
    void *context;

    uint64_t events; /* the objects in the array "traceEvents" so far */
    bool is_damaged; /* the string has a wrong escape, or no end */

    bool is_inside, is_in_events;
    uint64_t depth;
    uint8_t pending[4]; /* the rest of an escaped character, last byte first */
    unsigned pending_count;
};

/* The next byte of the string, as UTF-8. Gives EOF only once all the JSON has been read. */
int json_string_next(struct json_string *json);

#endif
