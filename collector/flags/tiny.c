#include "flags/tiny.h"
#include "base/arrays.h"
#include "base/memory.h"
#include "symbols/symbols.h"
#include <ctype.h>
#include <string.h>

enum {
    LEAST_CALLS = 1000, /* fewer cost next to nothing, and give too few readings to judge by */
    LEAST_CALLS_PER_MILLION = 200,
    COSTLIEST_COUNT = 10, /* the top of a report */
    LEAST_COSTLY_PERCENT = 2,
};

static bool is_hooked(const struct function *function)
{
    return (function->flags & FUNCTION_HOOKED) && function->costs.calls;
}

static bool is_short(const struct function *function, double limit)
{
    return event_set_has(function->costs.counted, EVENT_CPU) &&
           (double)function->costs.total[EVENT_CPU] < limit * (double)function->costs.calls &&
           function->costs.blocked < function->costs.calls * (uint64_t)limit + 1;
}

static int by_calls(const void *left, const void *right)
{
    const struct function *a = *(const struct function *const *)left,
                          *b = *(const struct function *const *)right;
    return a->costs.calls != b->costs.calls ? (a->costs.calls < b->costs.calls ? 1 : -1) : (a > b) - (a < b);
}

struct tiny_functions tiny_functions_find(const struct profile *profile, double limit)
{
    const struct function *end = END_OF(profile->functions, profile->function_count);
    struct tiny_functions tiny = {0};
    for (const struct function *function = profile->functions; function < end; function++)
        tiny.all_calls += is_hooked(function) ? function->costs.calls : 0;
    for (const struct function *function = profile->functions; function < end; function++) {
        uint64_t calls = function->costs.calls;
        bool is_hot = calls >= LEAST_CALLS && calls >= tiny.all_calls / 1000000 * LEAST_CALLS_PER_MILLION;
        if (is_hooked(function) && !(function->flags & FUNCTION_UNNAMED) && is_hot &&
            is_short(function, limit)) {
            *APPEND(tiny.items, tiny.count) = function;
            tiny.calls += calls;
        }
    }
    if (tiny.count)
        qsort(tiny.items, tiny.count, sizeof *tiny.items, by_calls);
    return tiny;
}

double tiny_function_cpu_share(const struct profile *profile, const struct function *function)
{
    uint64_t placed = profile->totals.placed[EVENT_CPU];
    return placed ? (double)function->costs.self[EVENT_CPU] / (double)placed : 0;
}

bool tiny_function_is_costly(const struct profile *profile, const struct function *function)
{
    size_t costlier = 0;
    for (size_t i = 0; i < profile->function_count; i++)
        costlier += profile->functions[i].costs.self[EVENT_CPU] > function->costs.self[EVENT_CPU];
    return costlier < COSTLIEST_COUNT &&
           100 * tiny_function_cpu_share(profile, function) >= LEAST_COSTLY_PERCENT;
}

static bool is_in_scoped_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == ':';
}

/* Only what follows the last template argument is spelled by gcc as we spell it, and safe in a shell. */
static char *plain_ending(const char *name)
{
    const char *end = name + strlen(name), *start = end;
    while (start > name && is_in_scoped_name(start[-1]))
        start--;
    bool is_whole = start == name || start[0] == ':';
    return is_whole && start < end ? xstrdup(start) : NULL;
}

char *tiny_function_gcc_word(const struct profile *profile, const struct function *function, double limit)
{
    char *word = plain_ending(function->short_name);
    for (size_t i = 0; word && i < profile->function_count; i++) {
        const struct function *other = &profile->functions[i];
        if (is_hooked(other) && !is_short(other, limit) && strstr(other->short_name, word)) {
            free(word);
            return NULL;
        }
    }
    return word;
}

char *tiny_function_label(const struct function *function)
{
    const char *symbol = *function->mangled ? function->mangled : function->name;
    for (const char *c = symbol; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return NULL;
    if (isdigit((unsigned char)*symbol) || !*symbol)
        return NULL;
    char *label = xstrdup(symbol);
    symbols_use_base_variant(label);
    return label;
}
