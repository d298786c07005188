#include "sampling/probe_sites.h"

#include "base/memory.h"
#include "common/module_names.h"
#include "common/names.h"
#include "plan/exits.h"
#include "plan/planner.h"
#include "symbols/module.h"
#include <fcntl.h>
#include <unistd.h>

struct site_search {
    struct probe_sites *sites;
    const struct settings *settings;
    struct journal *journal;
    struct symbols *symbols;
    const struct module_identity *identity; /* the module at hand, and the functions named in it */
    uint64_t *starts;
    size_t start_count;
};

void probe_notice(struct journal *journal, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_add_text(&journal->fields, LOG_NOTICE, text);
    free(text);
}

static bool list_names(const char *list, const char *path, const struct function_names *names)
{
    for (char glob[MAX_TEXT_BYTES]; list && list_next(&list, glob, sizeof glob);) {
        char *at = strrchr(glob, '@');
        if (at ? !module_path_matches(at + 1, path) : module_is_runtime(path))
            continue;
        if (at)
            *at = '\0';
        if (!names || strcmp(glob, "all") == 0 || name_matches(glob, names) != MATCHES_NOT)
            return true;
    }
    return false;
}

/* With no names: whether anything in the module could be meant. */
static bool is_named(const struct site_search *search, const struct function_names *names)
{
    return list_names(search->settings->text[SETTING_HOOKS], search->identity->path, names) ||
           list_names(search->settings->text[SETTING_EXACT], search->identity->path, names);
}

/* A .part piece is reached through its function, whose call was counted already. */
static void offer_symbol(void *context, const struct code_symbol *symbol)
{
    struct site_search *search = context;
    struct function_names names;
    function_names_find(&names, symbol->linkage_name, symbol->linkage_name);
    bool is_repeat = search->start_count && search->starts[search->start_count - 1] == symbol->start;
    if (!symbol->is_cold && !symbol->is_ifunc && !strstr(symbol->linkage_name, ".part.") && !is_repeat &&
        is_named(search, &names))
        *APPEND(search->starts, search->start_count) = symbol->start;
}

static uint64_t file_offset(const struct elf_file *file, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return 0;
}

static struct probe_site *site_at(struct probe_sites *sites, size_t first, const struct elf_file *file,
                                  uint64_t address)
{
    uint64_t offset = file_offset(file, address);
    for (size_t i = first; i < sites->count; i++)
        if (sites->all[i].offset == offset)
            return &sites->all[i];
    struct probe_site *site = APPEND(sites->all, sites->count);
    *site = (struct probe_site){fcntl(file->fd, F_DUPFD_CLOEXEC, 0), .offset = offset};
    return site;
}

static void add_functions(struct site_search *search, const struct elf_file *file,
                          const struct survey *survey)
{
    struct probe_sites *sites = search->sites;
    for (size_t i = 0, first = sites->count; i < search->start_count; i++) {
        const char *name =
            symbols_lookup(symbols_module(search->symbols, search->identity), search->starts[i])->short_name;
        struct exits exits;
        enum plan_reason reason = exits_find(survey, search->starts[i], &exits);
        if (reason) {
            probe_notice(search->journal, "%s could not be hooked: %s", name, plan_reason_text(reason));
            continue;
        }
        if (exits.are_too_many)
            probe_notice(search->journal, "calls of %s are counted but not timed: it has over %d ways out",
                         name, MAX_EXITS);
        else if (exits.leave_early)
            probe_notice(search->journal,
                         "a call of %s that ends by jumping through a pointer or into another module is "
                         "timed only up to that jump",
                         name);
        struct probed_function *function = &sites->functions[sites->function_count];
        *function = (struct probed_function){xstrdup(name), .is_timed = !exits.are_too_many};
        site_at(sites, first, file, search->starts[i])->entry_of = function;
        for (size_t k = 0; function->is_timed && k < exits.count; k++)
            site_at(sites, first, file, exits.addresses[k])->exit_of |= 1U << sites->function_count;
        sites->function_count++;
    }
}

static void add_module(struct site_search *search)
{
    const char *path = search->identity->path;
    struct elf_file file;
    if (search->sites->function_count + search->start_count > MAX_PROBED_FUNCTIONS) {
        probe_notice(search->journal,
                     "the functions of %s are sampled, not hooked: %zu match, and --pid hooks at most %d; "
                     "name fewer, or start the program under pmcb-collect",
                     path, search->start_count, MAX_PROBED_FUNCTIONS);
        return;
    }
    if (!module_open_binary(&file, search->identity))
        return;
    struct code_image image = {.declined = PLAN_NO_DISASSEMBLER};
    if (planner_accepts(&file))
        image_load(&image, &file);
    if (image.declined) {
        probe_notice(search->journal, "the functions of %s are sampled, not hooked: %s", path,
                     plan_reason_text(image.declined));
    } else {
        struct survey survey;
        survey_take(&survey, &image);
        add_functions(search, &file, &survey);
        survey_free(&survey);
    }
    image_free(&image);
    elf_file_close(&file);
}

void probe_sites_find(struct probe_sites *sites, const struct images *images, const struct settings *settings,
                      struct journal *journal)
{
    struct site_search search = {sites, settings, journal, .symbols = symbols_new()};
    while ((search.identity = images_next(images, search.identity))) {
        search.start_count = 0;
        if (is_named(&search, NULL))
            symbols_for_each(symbols_module(search.symbols, search.identity), offer_symbol, &search);
        if (search.start_count)
            add_module(&search);
        free(search.starts);
        search.starts = NULL;
    }
    symbols_free(search.symbols);
}

void probe_sites_free(struct probe_sites *sites)
{
    for (size_t i = 0; i < sites->function_count; i++)
        free(sites->functions[i].name);
    for (size_t i = 0; i < sites->count; i++)
        close(sites->all[i].file);
    free(sites->all);
}
