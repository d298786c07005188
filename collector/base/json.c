#include "base/json.h"
#include "base/text.h"
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

static bool needs_escape(int32_t code)
{
    return code < ' ' || code == '"' || code == '\\' || code == '<' || (code >= 0x7f && code <= 0x9f) ||
           (code >= 0x2028 && code <= 0x202e);
}

static void write_quoted(FILE *out, const char *text, size_t size)
{
    const char *end = text + size, *unwritten = text;
    putc_unlocked('"', out);
    while (text < end) {
        const char *start = text;
        int32_t code = (unsigned char)*text < 0x80 ? *text++ : utf8_next(&text, end);
        if (!needs_escape(code))
            continue;
        fwrite_unlocked(unwritten, 1, (size_t)(start - unwritten), out);
        unwritten = text;
        if (code == '"' || code == '\\')
            fprintf(out, "\\%c", code);
        else
            fprintf(out, "\\u%04x", code == NOT_UTF8 ? 0xfffd : (unsigned)code);
    }
    fwrite_unlocked(unwritten, 1, (size_t)(end - unwritten), out);
    putc_unlocked('"', out);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    if (json->depth > 0 && json->depth <= json->line_depth)
        fprintf(json->out, "\n%*s", (int)json->depth, "");
    if (key) {
        write_quoted(json->out, key, strlen(key));
        putc_unlocked(':', json->out);
    }
    json->needs_comma = true;
}

static void begin_container(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

static void end_container(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->needs_comma = --json->depth > 0;
    if (json->depth == 0)
        putc_unlocked('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
    begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
    end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
    end_container(json, ']');
}

void json_text(struct json *json, const char *key, const char *text, size_t size)
{
    begin_value(json, key);
    write_quoted(json->out, text, size);
}

void json_string(struct json *json, const char *key, const char *text)
{
    if (text)
        json_text(json, key, text, strlen(text));
    else
        json_raw(json, key, "null");
}

void json_raw(struct json *json, const char *key, const char *format, ...)
{
    begin_value(json, key);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(json->out, format, arguments);
    va_end(arguments);
}

/* Long timelines are mostly integers, which printf formats several times more slowly. */
void json_uint(struct json *json, const char *key, uint64_t value)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    begin_value(json, key);
    fwrite_unlocked(digits + start, 1, sizeof digits - start, json->out);
}

void json_int(struct json *json, const char *key, int64_t value)
{
    if (value < 0)
        json_raw(json, key, "%" PRId64, value);
    else
        json_uint(json, key, (uint64_t)value);
}

void json_double(struct json *json, const char *key, double value)
{
    if (isfinite(value))
        json_raw(json, key, "%.15g", value);
    else
        json_raw(json, key, "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_raw(json, key, value ? "true" : "false");
}
