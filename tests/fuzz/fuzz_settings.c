/* The PMCB_ variables, with their lists and event names. An input is an environment, one variable a line. */
#include "base/memory.h"
#include "common/events.h"
#include "common/settings.h"
#include <assert.h>
#include <string.h>

enum { MAX_VARIABLES = 32 };

static void check_list(const char *list)
{
    char item[24];
    for (const char *before = list; list_next(&list, item, sizeof item); before = list)
        assert(list > before && strnlen(item, sizeof item) < sizeof item);
}

static void check_events(const char *text)
{
    struct event_list list;
    char error[MESSAGE_BYTES] = "";
    if (!events_parse(&list, text, error)) {
        assert(*error);
        return;
    }
    assert(list.count <= MAX_EVENTS);
    for (unsigned i = 0; i < list.count; i++)
        assert(*list.events[i].name && (list.events[i].user || list.events[i].kernel));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size), *rest = text, *environment[MAX_VARIABLES + 1] = {0};
    for (size_t i = 0; i < MAX_VARIABLES && rest; i++)
        environment[i] = xstrdup(strsep(&rest, "\n"));

    struct settings settings;
    char message[MESSAGE_BYTES] = "";
    if (settings_read(&settings, environment, message))
        assert(settings.every <= EVERY_MAX);
    else
        assert(*message);
    settings_find_misspelt(environment, message);
    check_events(environment_value(environment, "PMCB_EVENTS"));

    for (char **variable = environment; *variable; variable++) {
        check_list(*variable);
        free(*variable);
    }
    free(text);
    return 0;
}
