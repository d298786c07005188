/*
 * A streaming JSON writer. Start with {.out = file}. `key` is NULL in an array and at the top.
 * Output is valid UTF-8 (an invalid byte becomes U+FFFD), and is safe in a terminal or a <script>.
 */
#ifndef PMCB_JSON_H
#define PMCB_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    unsigned line_depth; /* values nested no deeper than this start a line */
    unsigned depth;
    bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json); /* the outermost one ends the line */
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_string(struct json *json, const char *key, const char *text); /* NULL is null */
void json_text(struct json *json, const char *key, const char *text, size_t size);
void json_int(struct json *json, const char *key, int64_t value);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_double(struct json *json, const char *key, double value); /* null unless finite */
void json_bool(struct json *json, const char *key, bool value);

/* A value that is already JSON, such as a number with a set count of decimals. */
void json_raw(struct json *json, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
