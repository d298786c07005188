#include "analysis/lines/lines.h"
#include "analysis/lines/sites.h"
#include "base/tables.h"
#include "base/units.h"
#include <stdio.h>

#define SHARE_WORTH_A_NOTICE 0.05
enum { MODULES_IN_A_NOTICE = 3 };

static int compare_lines(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    return ORDER(a->function, b->function) ?: strcmp(a->file, b->file) ?: ORDER(a->line, b->line);
}

/* Copies of a template differ in name, so the order must not be left to qsort(). */
static int compare_fully(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    return compare_lines(a, b) ?: strcmp(a->inlined ?: "", b->inlined ?: "");
}

static struct line_cost line_of_site(const struct profile *profile, const struct code_site *site)
{
    uint32_t function = site_function(profile, site);
    if (!site_has_line(site))
        return (struct line_cost){function, 0, profile->functions[function].file, NULL, site->self};
    return (struct line_cost){function, site->place->line, site->place->file,
                              site->inlined_depth ? site->place->inlined->name : NULL, site->self};
}

struct line_costs line_costs_read(const struct profile *profile)
{
    struct sites sites = sites_read(profile);
    struct line_cost *each = xcalloc(sites.count, sizeof *each);
    size_t count = 0;
    for (size_t i = 1; i < sites.count; i++)
        if (costs_are_some(profile, sites.each[i].self))
            each[count++] = line_of_site(profile, &sites.each[i]);
    SORT(each, count, compare_fully);

    unsigned events = profile->event_count;
    struct line_costs lines = {each, 0, xcalloc(count * events, sizeof(uint64_t))};
    for (size_t i = 0; i < count; i++) {
        struct line_cost part = each[i];
        if (lines.count == 0 || compare_lines(&each[lines.count - 1], &part) != 0) {
            each[lines.count] = part;
            each[lines.count].self = lines.values + lines.count * events;
            lines.count++;
        }
        for (unsigned event = 0; event < events; event++)
            each[lines.count - 1].self[event] += part.self[event];
    }
    sites_free(&sites);
    return lines;
}

void line_costs_free(struct line_costs *lines)
{
    free(lines->each);
    free(lines->values);
}

char *lines_advice(const struct profile *profile)
{
    return xasprintf(
        "build with -g and record again, or install the debug symbols (-dbgsym, or a directory in "
        "PMCB_DEBUG_DIRS) and run 'pmcb-collect -o %s %s'",
        profile->file, profile->file);
}

struct module_without_lines {
    const char *name;
    uint64_t cost;
    UT_hash_handle hh;
};

static int by_cost(const struct module_without_lines *a, const struct module_without_lines *b)
{
    return ORDER(b->cost, a->cost);
}

void lines_explain_missing(struct profile *profile, unsigned event)
{
    struct module_without_lines *modules = NULL, *module;
    uint64_t cost = 0;
    for (size_t i = 0; i < profile->function_count; i++) {
        const struct function *function = &profile->functions[i];
        if (*function->file || function->module_path[0] != '/' || !function->address ||
            !function->costs.self[event])
            continue;
        HASH_FIND_STR(modules, function->module, module);
        if (!module) {
            *(module = xmalloc(sizeof *module)) = (struct module_without_lines){.name = function->module};
            HASH_ADD_KEYPTR(hh, modules, module->name, strlen(module->name), module);
        }
        module->cost += function->costs.self[event];
        cost += function->costs.self[event];
    }
    double share = (double)cost / (double)profile->totals.placed[event];
    if (modules && share >= SHARE_WORTH_A_NOTICE) {
        HASH_SORT(modules, by_cost);
        char list[MESSAGE_BYTES] = "", *advice = lines_advice(profile);
        unsigned listed = 0;
        for (module = modules; module && listed < MODULES_IN_A_NOTICE; module = module->hh.next)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%.100s", listed++ ? ", " : "",
                     module->name);
        profile_add_notice(profile, NOTICE_WARNING, "%s of %s is in code with no DWARF, in %s%s: %s",
                           format_percent(share).text, profile->events[event].name, list,
                           module ? " and more" : "", advice);
        free(advice);
    }
    FREE_HASH(modules);
}
