/* PMCB_EVENTS as a whole: names, presets and {groups}. */
#include "common/event_pairs.h"
#include "common/event_presets.h"
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"

enum { NO_GROUP = MAX_EVENTS };

/* Names hold no spaces, so spaces separate them too, except beside a modifier's colon or sign. */
static void take_name(const char **text, char name[EVENT_NAME_BYTES])
{
    const char *next = *text;
    size_t length = 0;
    for (bool in_terms = false; *next && (in_terms || !strchr(",{}", *next));) {
        size_t gap = strspn(next, SPACES);
        if (gap && !in_terms && !(length && strchr(":=", name[length - 1])) && next[gap] != ':' &&
            next[gap] != '=')
            break;
        if (!gap && length + 1 < EVENT_NAME_BYTES)
            name[length++] = (char)((unsigned char)*next < ' ' ? '?' : *next);
        in_terms ^= *next == '/';
        next += gap ? gap : 1;
    }
    name[length] = '\0';
    *text = next;
}

static bool needs_no_counter(const char *name)
{
    return !strcasecmp(name, "wall") || !strcasecmp(name, "cpu") || !strcasecmp(name, "none");
}

/* Only hardware events wait for a counter, so only they gain from a group. */
static void join(struct event_list *list, unsigned one, unsigned other)
{
    unsigned first = list->events[one].group, second = list->events[other].group;
    if (!event_is_hardware(list->events[one].type) || !event_is_hardware(list->events[other].type))
        return;
    for (struct event *event = list->events; event < list->events + list->count; event++)
        if (event->group == first || event->group == second)
            event->group = first < second ? first : second;
}

/* `*partner` is an event of the group that is being made, or NO_GROUP; the pointer is NULL outside one. */
static bool add(struct event_list *list, const struct event *event, unsigned *partner, const char *spelled,
                char *error)
{
    unsigned index = 0;
    while (index < list->count && strcasecmp(list->events[index].name, event->name) != 0)
        index++;
    if (index == MAX_EVENTS) {
        snprintf(error, MESSAGE_BYTES,
                 "PMCB_EVENTS (--events) takes at most %d events; count '%s' and the rest in a second run",
                 MAX_EVENTS, spelled);
        return false;
    }
    if (index == list->count) {
        list->events[list->count++] = *event;
        list->events[index].group = index;
    }
    if (partner && event_is_hardware(event->type)) {
        if (*partner != NO_GROUP)
            join(list, index, *partner);
        *partner = index;
    }
    return true;
}

static bool add_name(struct event_list *list, const char *name, unsigned *partner, bool prefer_events,
                     char *error)
{
    struct event events[MAX_EVENTS];
    const struct preset *preset = preset_find(name);
    if (needs_no_counter(name))
        return true;
    if (!preset || (prefer_events && event_parse(events, name, error)))
        return event_parse(events, name, error) && add(list, events, partner, name, error);

    unsigned own_partner = NO_GROUP,
             count = preset_expand(preset, name + event_name_without_modes(name), events);
    if (!partner && preset->is_one_group)
        partner = &own_partner;
    for (unsigned i = 0; i < count; i++)
        if (!add(list, &events[i], partner, name, error))
            return false;
    return true;
}

static bool refuse_braces(char *error)
{
    snprintf(error, MESSAGE_BYTES,
             "PMCB_EVENTS (--events) has a misplaced brace; write a group as in '{cycles:k,instructions:k}'");
    return false;
}

static bool add_names(struct event_list *list, const char *text, bool prefer_events, char *error)
{
    char name[EVENT_NAME_BYTES];
    unsigned partner = NO_GROUP;
    bool in_group = false;
    list->count = 0;
    while (*(text += strspn(text, "," SPACES))) {
        if (*text == '{' || *text == '}') {
            if (in_group != (*text == '}') || text[1] == ':')
                return refuse_braces(error);
            in_group = *text++ == '{';
            partner = NO_GROUP;
            continue;
        }
        take_name(&text, name);
        if (!add_name(list, name, in_group ? &partner : NULL, prefer_events, error))
            return false;
    }
    return !in_group || refuse_braces(error);
}

static void join_pairs(struct event_list *list)
{
    for (const struct event_pair *pair = event_pairs; pair->numerator; pair++) {
        for (unsigned above = 0; pair->denominator && above < list->count; above++) {
            const char *modifiers = event_modifiers_as(list->events[above].name, pair->numerator);
            for (unsigned below = 0; modifiers && below < list->count; below++)
                if (event_is_named(list->events[below].name, pair->denominator, modifiers))
                    join(list, above, below);
        }
    }
}

bool events_parse(struct event_list *list, const char *text, char error[MESSAGE_BYTES])
{
    char second_error[MESSAGE_BYTES];
    list->is_default = !text;
    text = text ? text : "cycles,instructions,page-faults";
    /* "branches" is also an event, and is taken as that where the preset would not fit. */
    if (!add_names(list, text, false, error) && !add_names(list, text, true, second_error))
        return false;
    join_pairs(list);
    return true;
}
