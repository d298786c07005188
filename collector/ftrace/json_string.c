#include "ftrace/json_string.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_HIGH_HALF = 0xd800, FIRST_LOW_HALF = 0xdc00, AFTER_HALVES = 0xe000, REPLACEMENT = 0xfffd };

static int next_byte(struct json_string *json)
{
    return json->read(json->context);
}

/* Reads past the end of a string, and keeps its start. */
static void skip_string(struct json_string *json, char *start, size_t size)
{
    size_t used = 0;
    for (int byte; (byte = next_byte(json)) != EOF && byte != '"';) {
        if (byte == '\\')
            next_byte(json);
        if (used + 1 < size)
            start[used++] = (char)byte;
    }
    start[used] = '\0';
}

static bool find_string(struct json_string *json)
{
    char key[32] = "";
    bool is_value = false;
    for (int byte; (byte = next_byte(json)) != EOF;) {
        if (byte == '"' && is_value && json->depth == 1 && strcmp(key, json->key) == 0)
            return true;
        if (byte == '"')
            skip_string(json, key, sizeof key);
        if (byte == '[' && json->depth == 1)
            json->is_in_events = strcmp(key, "traceEvents") == 0;
        json->events += byte == '{' && json->depth == 2 && json->is_in_events;
        json->depth += (byte == '{' || byte == '[') - (json->depth > 0 && (byte == '}' || byte == ']'));
        json->is_in_events &= json->depth > 1;
        is_value = byte == ':' || (is_value && byte <= ' ');
    }
    return false;
}

static uint32_t read_hex(struct json_string *json)
{
    char digits[5] = "", *end;
    for (int i = 0; i < 4; i++)
        digits[i] = (char)next_byte(json);
    uint32_t value = (uint32_t)strtoul(digits, &end, 16);
    json->is_damaged |= end != digits + 4;
    return value & 0xffff;
}

/* After "\u". Beyond 16 bits a character comes in two halves. */
static uint32_t read_character(struct json_string *json)
{
    uint32_t high = read_hex(json);
    if (high < FIRST_HIGH_HALF || high >= AFTER_HALVES)
        return high;
    if (high >= FIRST_LOW_HALF)
        return REPLACEMENT;
    int backslash = next_byte(json), letter = next_byte(json);
    uint32_t low = backslash == '\\' && letter == 'u' ? read_hex(json) : 0;
    json->is_damaged |= low < FIRST_LOW_HALF || low >= AFTER_HALVES;
    return 0x10000 + ((high - FIRST_HIGH_HALF) << 10) + (low & 0x3ff);
}

static int read_escape(struct json_string *json)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    int letter = next_byte(json);
    const char *found = letter > 0 ? strchr(letters, letter) : NULL;
    if (found)
        return meanings[found - letters];
    json->is_damaged |= letter != 'u';
    uint32_t character = read_character(json), lead = 0;
    for (uint32_t limit = 0x80; character >= limit; limit = 0x40 >> json->pending_count) {
        json->pending[json->pending_count++] = (uint8_t)(0x80 | (character & 0x3f));
        character >>= 6;
        lead = 0xff80 >> json->pending_count & 0xff;
    }
    return (int)(lead | character);
}

int json_string_next(struct json_string *json)
{
    if (json->pending_count > 0)
        return json->pending[--json->pending_count];
    while (!json->is_damaged && (json->is_inside || (json->is_inside = find_string(json)))) {
        int byte = next_byte(json);
        json->is_damaged = byte == EOF;
        if (byte != '"')
            return byte == '\\' ? read_escape(json) : byte;
        json->is_inside = false;
    }
    return EOF;
}
