/* What the triggers and globs of a run's settings matched. Those that matched nothing get a notice. */
#include "analysis/profile/source.h"
#include "common/names.h"
#include "common/suggest.h"

/* A name such as operator[] also matches as it is written. */
bool globs_match(const char *globs, const char *text)
{
    if (!globs || strcmp(globs, text) == 0)
        return true;
    char glob[MAX_TEXT_BYTES];
    while (list_next(&globs, glob, sizeof glob))
        if (strcmp(glob, text) == 0 || glob_matches(glob, text, strlen(text)))
            return true;
    return false;
}

bool function_matches(const char *globs, const struct function *function)
{
    return globs_match(globs, function->name) || globs_match(globs, function->short_name);
}

/* As the shim does. A library call is stored demangled, so its short name stands in for the other forms. */
static bool glob_matches_function(const char *glob, const char *mangled, const char *name,
                                  const char *short_name)
{
    struct function_names names;
    function_names_find(&names, mangled && *mangled ? mangled : name, short_name);
    return name_matches(glob, &names) != MATCHES_NOT;
}

bool setting_matches(const char *list, const struct function *function)
{
    for (char glob[MAX_TEXT_BYTES]; list && list_next(&list, glob, sizeof glob);)
        if (glob_matches_function(glob, function->mangled, function->name, function->short_name))
            return true;
    return false;
}

/* The shim reads both ends of every such call, but keeps no NODE_EXACT to say so. */
void mark_exact_library_calls(struct profile *profile)
{
    for (size_t i = 0; i < profile->function_count; i++) {
        struct function *function = &profile->functions[i];
        bool exact = (function->flags & (FUNCTION_LIBRARY | FUNCTION_HOOKED)) == FUNCTION_LIBRARY;
        for (size_t run = 0; exact && run < profile->run_count; run++)
            exact = setting_matches(run_setting(&profile->runs[run], "PMCB_EXACT"), function);
        function->flags |= exact ? FUNCTION_EXACT : 0;
    }
}

/* Looks at every function that ran, whether or not recording was on. */
static bool some_function_matches(const struct profile *profile, const char *glob, char **similar)
{
    const struct name_table *names = profile->source->names;
    char *bare = xstrdup(glob), *end = bare;
    for (const char *next = glob; *next; next++)
        if (*next != '*')
            *end++ = *next;
    *end = '\0';

    struct suggestion suggestion = {.typed = bare};
    const char *containing = NULL;
    bool matches = false;
    for (size_t i = 0; i < name_table_count(names) && !matches; i++) {
        const struct named_function *function = name_table_function(names, i);
        char *short_name = symbols_shorten(function->name);
        matches = glob_matches_function(glob, function->mangled, function->name, short_name);
        if (!function->unnamed && *function->name != '[') {
            const char *kept = source_string(profile->source, short_name)->text;
            suggestion_offer(&suggestion, kept);
            if (*bare && strcasestr(kept, bare) && (!containing || strlen(kept) < strlen(containing)))
                containing = kept;
        }
        free(short_name);
    }
    const char *best = suggestion.best ? suggestion.best : containing;
    bool two = containing && containing != best;
    char *ran = best ? xasprintf("; did you mean %s%s%s?", best, two ? " or " : "", two ? containing : "")
                     : xstrdup("");
    *similar = matches ? NULL : explain_absent_name(profile, glob, ran);
    free(ran);
    free(bare);
    return matches;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void check_trigger(struct profile *profile, const char *variable, const char *trigger)
{
    if (starts_with(trigger, TRIGGER_MARKER) || starts_with(trigger, TRIGGER_TRACEPOINT)) {
        profile_add_notice(profile, NOTICE_WARNING, "%s: %s never fired", variable, trigger);
        return;
    }
    const char *suffix = strstr(trigger, TRIGGER_RETURN);
    char *glob = xstrndup(trigger, suffix ? (size_t)(suffix - trigger) : strlen(trigger)), *similar;
    if (some_function_matches(profile, glob, &similar))
        profile_add_notice(profile, NOTICE_WARNING, "%s: %s never fired, although such a function was seen",
                           variable, trigger);
    else
        profile_add_notice(profile, NOTICE_WARNING,
                           "%s: %s never fired: no such function ran with hooks or in PMCB_CALLS%s", variable,
                           trigger, similar);
    free(similar);
    free(glob);
}

static void check_glob(struct profile *profile, const char *variable, const char *glob)
{
    if (starts_with(glob, "_Z") || starts_with(glob, "_R"))
        return; /* mangled names are not kept */
    char *similar;
    if (!some_function_matches(profile, glob, &similar))
        profile_add_notice(profile, NOTICE_WARNING, "%s: %s matched no function that ran%s", variable, glob,
                           similar);
    free(similar);
}

static void check_hook(struct profile *profile, const char *variable, const char *item)
{
    char *glob = xstrndup(item, strcspn(item, "@"));
    if (strcmp(glob, "all") != 0)
        check_glob(profile, variable, glob);
    free(glob);
}

static void check_call(struct profile *profile, const char *variable, const char *glob)
{
    static const char *const groups[] = {"io", "lock", "sleep", "alloc", "none"};
    glob += *glob == '+';
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (strcasecmp(glob, groups[i]) == 0)
            return;
    /* 64-bit and fortified twins are recorded under their plain names. */
    if (!strstr(glob, "64") && !starts_with(glob, "__"))
        check_glob(profile, variable, glob);
}

/* Each check reads every name, and the runs of a cluster repeat the same settings. */
static void check_setting(struct profile *profile, const char *variable,
                          void (*check)(struct profile *, const char *variable, const char *item))
{
    enum { MAX_CHECKS = 64 };
    const struct text_entry *checked[MAX_CHECKS];
    size_t count = 0;
    for (size_t i = 0; i < profile->run_count; i++) {
        const char *list = run_setting(&profile->runs[i], variable);
        for (char item[MAX_TEXT_BYTES]; list && count < MAX_CHECKS && list_next(&list, item, sizeof item);) {
            const struct text_entry *entry = source_string(profile->source, item);
            bool done = entry->fired || !*item;
            for (size_t k = 0; k < count; k++)
                done |= checked[k] == entry;
            if (!done) {
                checked[count++] = entry;
                check(profile, variable, item);
            }
        }
    }
}

void find_unmatched_settings(struct profile *profile)
{
    /* What matched may be in a thread that is missing. */
    if (!profile->thread_count || profile->source->filtered || profile->damaged)
        return;
    check_setting(profile, "PMCB_ON", check_trigger);
    check_setting(profile, "PMCB_OFF", check_trigger);
    check_setting(profile, "PMCB_EXACT", check_glob);
    check_setting(profile, "PMCB_HOOKS", check_hook);
    check_setting(profile, "PMCB_SKIP", check_glob);
    check_setting(profile, "PMCB_CALLS", check_call);
}
