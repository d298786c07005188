#include "common/settings.h"
#include "common/suggest.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PREFIX "PMCB_"

const struct setting_info setting_table[SETTING_COUNT] = {
#define X(name, option, argument, fallback, meaning) {PREFIX #name, option, argument, fallback, meaning},
    FOR_EACH_SETTING(X)
#undef X
};

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

bool list_next(const char **list, char *item, size_t size)
{
    const char *next = *list;
    if (!next)
        return false;
    while (*next == ',' || is_space(*next))
        next++;
    size_t length = 0;
    for (int depth = 0; *next && (*next != ',' || depth > 0); next++) {
        depth += (*next == '<' || *next == '(') - (depth > 0 && (*next == '>' || *next == ')'));
        if (*next == '\\' && next[1]) {
            /* Any other backslash is left for the glob. */
            if (next[1] != ',' && length + 1 < size)
                item[length++] = *next;
            next++;
        }
        if (length + 1 < size)
            item[length++] = *next;
    }
    while (length && is_space(item[length - 1]))
        length--;
    item[length] = '\0';
    *list = next;
    return length > 0;
}

static bool refuse(char *error, enum setting setting, const char *text, const char *fix)
{
    char shown[64];
    size_t length = 0;
    for (; text[length] && length + 1 < sizeof shown; length++)
        shown[length] = (char)((unsigned char)text[length] < ' ' ? '?' : text[length]);
    shown[length] = '\0';
    snprintf(error, MESSAGE_BYTES, "%s (--%s) cannot be '%s': %s", setting_table[setting].variable,
             setting_table[setting].option, shown, fix);
    return false;
}

/* The position of a single word among `words`, or -1. */
static int choice(const char *text, const char *const *words)
{
    char word[16], rest[2];
    if (!list_next(&text, word, sizeof word) || list_next(&text, rest, sizeof rest))
        return -1;
    for (int i = 0; words[i]; i++)
        if (!strcasecmp(word, words[i]))
            return i;
    return -1;
}

/* Takes the digits at `*text`, and the spaces around them. 0 if there are none, or too many. */
static uint64_t take_number(const char **text)
{
    uint64_t number = 0;
    while (is_space(**text))
        ++*text;
    for (; **text >= '0' && **text <= '9'; ++*text)
        if ((number = number * 10 + (uint64_t)(**text - '0')) > UINT64_C(1) << 44)
            return 0;
    while (is_space(**text))
        ++*text;
    return number;
}

static bool read_every(struct settings *settings, const char *text, char *error)
{
    const char *rest = text;
    uint64_t every = take_number(&rest);
    if (choice(text, (const char *const[]){"auto", NULL}) == 0)
        every = EVERY_AUTO;
    else if (*rest || every < 1 || every > EVERY_MAX)
        return refuse(error, SETTING_EVERY, text, "give a whole number from 1 to 1048576, or auto");
    settings->every = (uint32_t)every;
    return true;
}

static bool read_tiny(struct settings *settings, const char *text, char *error)
{
    enum { COUNT, MEASURE, BY_KIND };
    int how = text ? choice(text, (const char *const[]){"count", "measure", NULL}) : BY_KIND;
    settings->counts_tiny_patched = settings->every != 1 && how != MEASURE;
    settings->counts_tiny_compiled = settings->every != 1 && how == COUNT;
    return how >= 0 || refuse(error, SETTING_TINY, text, "give count or measure");
}

static bool read_timeline(struct settings *settings, const char *text, char *error)
{
    static const char *const units[] = {"k", "kb", "kib", "m", "mb", "mib", "g", "gb", "gib", NULL};
    const char *rest = text;
    uint64_t bytes = take_number(&rest);
    int unit = choice(rest, units);
    if (unit >= 0)
        bytes = bytes >> 30 ? 0 : bytes << (10 * (unit / 3 + 1));
    if ((unit < 0 && *rest) || bytes < 256 << 10)
        return refuse(error, SETTING_TIMELINE, text, "give a size of 256K or more, such as 64M or 2G");
    settings->timeline_bytes = bytes;
    return true;
}

static bool check_triggers(enum setting setting, const char *text, char *error)
{
    char item[MESSAGE_BYTES];
    for (unsigned count = 1; list_next(&text, item, sizeof item); count++) {
        const char *percent = strrchr(item, '%');
        if (count > MAX_TRIGGERS)
            return refuse(error, setting, item, "give at most 16 triggers; a glob counts as one");
        if (!strncmp(item, TRIGGER_MARKER, strlen(TRIGGER_MARKER))) {
            if (!item[strlen(TRIGGER_MARKER)])
                return refuse(error, setting, item, "give the marker's text, as in marker:start");
        } else if (!strncmp(item, TRIGGER_TRACEPOINT, strlen(TRIGGER_TRACEPOINT))) {
            const char *system = item + strlen(TRIGGER_TRACEPOINT), *colon = strchr(system, ':');
            if (!colon || colon == system || !colon[1] || strpbrk(colon + 1, ":") || strpbrk(system, "/. "))
                return refuse(error, setting, item, "write it as in tracepoint:syscalls:sys_enter_read");
        } else if (percent && (percent == item || (isalpha((unsigned char)percent[1]) &&
                                                   strcmp(percent, TRIGGER_RETURN) != 0))) {
            return refuse(error, setting, item, "write a function's return as in f%return");
        }
    }
    return true;
}

const char *environment_value(char *const *environment, const char *variable)
{
    size_t length = strlen(variable);
    for (; environment && *environment; environment++)
        if (!strncmp(*environment, variable, length) && (*environment)[length] == '=')
            return (*environment)[length + 1] ? *environment + length + 1 : NULL;
    return NULL;
}

bool settings_read(struct settings *settings, char *const *environment, char error[MESSAGE_BYTES])
{
    for (int i = 0; i < SETTING_COUNT; i++)
        settings->text[i] = environment_value(environment, setting_table[i].variable);
    return settings_parse(settings, error);
}

bool settings_parse(struct settings *settings, char error[MESSAGE_BYTES])
{
    const char *text[SETTING_COUNT];
    for (int i = 0; i < SETTING_COUNT; i++)
        text[i] = settings->text[i] ? settings->text[i] : setting_table[i].fallback;

    int paused =
        choice(text[SETTING_PAUSED], (const char *const[]){"0", "1", "no", "yes", "false", "true", NULL});
    if (paused < 0)
        return refuse(error, SETTING_PAUSED, text[SETTING_PAUSED], "give 0 or 1");
    settings->paused = paused % 2;

    int read = choice(text[SETTING_READ], (const char *const[]){"auto", "user", "syscall", NULL});
    if (read < 0)
        return refuse(error, SETTING_READ, text[SETTING_READ], "give auto, user or syscall");
    settings->read = (enum read_preference)read;

    return read_every(settings, text[SETTING_EVERY], error) &&
           read_tiny(settings, settings->text[SETTING_TINY], error) &&
           read_timeline(settings, text[SETTING_TIMELINE], error) &&
           check_triggers(SETTING_ON, text[SETTING_ON], error) &&
           check_triggers(SETTING_OFF, text[SETTING_OFF], error);
}

bool settings_find_misspelt(char *const *environment, char message[MESSAGE_BYTES])
{
    for (; environment && *environment; environment++) {
        char name[32];
        size_t length =
            strspn(*environment, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
        if (strncasecmp(*environment, PREFIX, strlen(PREFIX)) != 0 || length >= sizeof name)
            continue;
        memcpy(name, *environment, length);
        name[length] = '\0';

        struct suggestion suggestion = {.typed = name + strlen(PREFIX)};
        for (int i = 0; i < SETTING_COUNT; i++)
            suggestion_offer(&suggestion, setting_table[i].variable + strlen(PREFIX));
        if (suggestion.best && strcmp(suggestion.best - strlen(PREFIX), name) != 0 &&
            strcmp(name, RUN_VARIABLE) != 0) {
            snprintf(message, MESSAGE_BYTES, "%s is not a setting; did you mean " PREFIX "%s?", name,
                     suggestion.best);
            return true;
        }
    }
    return false;
}
