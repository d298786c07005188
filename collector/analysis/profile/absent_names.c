/* Why a function that the user named is not in the profile, as far as the binaries on this machine tell. */
#include "analysis/profile/thread_reader.h"
#include "common/module_names.h"
#include "symbols/name_search.h"

enum { MAX_SEARCHED_MODULES = 64, MAX_SEARCHED_THREADS = 1000 };

static void search_modules(const struct profile *profile, struct name_search *search)
{
    const struct named_module *searched[MAX_SEARCHED_MODULES];
    size_t count = 0;
    struct thread_reader reader = {.profile = profile};
    for (uint32_t thread = 0; thread < profile->thread_count && thread < MAX_SEARCHED_THREADS; thread++) {
        size_t module_count = thread_reader_open(&reader, thread) ? reader.stored.module_count : 0;
        for (size_t i = 0; i < module_count && count < MAX_SEARCHED_MODULES; i++) {
            const struct named_module *module =
                name_table_module(profile->source->names, reader.stored.modules[i]);
            bool is_done = module_is_runtime(module->name);
            for (size_t k = 0; k < count; k++)
                is_done |= searched[k] == module;
            if (!is_done)
                name_search_module(search, &(searched[count++] = module)->identity);
        }
    }
    thread_reader_free(&reader);
}

static char *advice_from(const struct name_search *search, const char *similar)
{
    if (search->defined_in)
        return xasprintf("; it is in %s, but no call of it was seen", search->defined_in);
    if (search->inlined_in)
        return xasprintf(
            "; it was inlined everywhere in %s, so it has no code of its own to hook: name a caller "
            "such as %s, see its cost with `pmcb report --inline`, or rebuild it with "
            "__attribute__((noinline))",
            search->inlined_in, search->host);
    const char *best = search->misspelt ?: search->longer;
    const char *caveat =
        search->lacks_symbols
            ? "; a stripped binary names only what it exports, unless its debug symbols are installed"
        : search->lacks_dwarf && !best && !*similar ? "; if it exists, it may have been inlined everywhere"
                                                    : "";
    bool two = search->longer && strcmp(search->longer, best) != 0;
    return *similar || !best ? xasprintf("%s%s", caveat, similar)
                             : xasprintf("%s; did you mean %s%s%s?", caveat, best, two ? " or " : "",
                                         two ? search->longer : "");
}

char *explain_absent_name(const struct profile *profile, const char *glob, const char *similar)
{
    struct name_search search = {.glob = glob};
    search_modules(profile, &search);
    char *advice = advice_from(&search, similar);
    name_search_free(&search);
    return advice;
}
