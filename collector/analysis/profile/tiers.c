#include "analysis/profile/tiers.h"
#include "base/units.h"
#include <stdio.h>

enum { NAMED_DECLINED = 3 };

static struct pathless_function *entry_for(struct path_set *set, const struct named_function *function)
{
    struct pathless_function *entry;
    HASH_FIND_PTR(set->pathless, &function, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        entry->function = function;
        HASH_ADD_PTR(set->pathless, function, entry);
    }
    return entry;
}

void tiers_note_node(struct profile *profile, const struct thread_reader *reader,
                     const struct stored_node *row)
{
    const struct thread_node *node = &reader->nodes[reader->node_count - 1];
    if (!node->pathless)
        return;
    if (row->kind == NODE_DECLINED) {
        const struct text_entry *reason = reader->nodes[row->parent].reason;
        entry_for(profile->source->path_set, node->pathless)->declined = reason ? reason->text : "";
    } else if (row->calls || reader->excerpt) { /* which has no counts, but must not pass others as whole */
        struct pathless_function *entry = entry_for(profile->source->path_set, node->pathless);
        entry->flags |= FUNCTION_COUNTED | (row->kind == NODE_COUNTED ? FUNCTION_HOOKED : FUNCTION_LIBRARY) |
                        (reader->excerpt ? FUNCTION_CALLS_UNKNOWN : 0);
        entry->has_calls |= row->calls > 0;
    }
}

static int compare_declined(const void *left, const void *right)
{
    const struct declined_function *a = left, *b = right;
    return strcmp(a->module, b->module) ?: strcmp(a->name, b->name) ?: ORDER(a->address, b->address);
}

void tiers_settle(struct profile *profile)
{
    const struct path_set *set = profile->source->path_set;
    for (const struct pathless_function *entry = set->pathless; entry; entry = entry->hh.next) {
        const struct named_function *named = entry->function;
        uint32_t index = path_set_function_index(set, named);
        if (index != NO_INDEX) {
            profile->functions[index].flags |= entry->flags | (entry->declined ? FUNCTION_DECLINED : 0);
            profile->has_counted_functions |= entry->flags != 0;
        }
        if (entry->declined)
            *APPEND(profile->declined, profile->declined_count) = (struct declined_function){
                named->name, named->module->name, entry->declined, named->start, index};
    }
    SORT(profile->declined, profile->declined_count, compare_declined);
}

const char *function_tier(const struct function *function)
{
    if (function->flags & FUNCTION_PSEUDO)
        return "";
    if (function->flags & FUNCTION_COUNTED)
        return "counted";
    return function->flags & (FUNCTION_HOOKED | FUNCTION_LIBRARY) ? "measured" : "sampled";
}

static bool is_named_by_user(const struct profile *profile, const struct declined_function *declined)
{
    static const char *const variables[] = {"PMCB_EXACT", "PMCB_ON", "PMCB_OFF", "PMCB_HOOKS"};
    char *short_name = symbols_shorten(declined->name);
    const struct function function = {.name = declined->name, .short_name = short_name, .mangled = ""};
    bool is_named = false;
    for (size_t i = 0; profile->run_count && i < COUNT_OF(variables); i++)
        is_named |= setting_matches(run_setting(&profile->runs[0], variables[i]), &function);
    free(short_name);
    return is_named;
}

void describe_declined(struct profile *profile)
{
    size_t named = 0, seen = 0, count = profile->declined_count;
    for (size_t i = 0; i < count; i++) {
        const struct declined_function *each = &profile->declined[i];
        seen += each->function != NO_INDEX;
        if (named < NAMED_DECLINED && is_named_by_user(profile, each)) {
            profile_add_notice(profile, NOTICE_WARNING, "%s could not be hooked: %s", each->name,
                               each->reason);
            named++;
        }
    }
    if (count > named)
        profile_add_notice(profile, NOTICE_INFO,
                           "%s function%s could not be hooked safely, and any calls of %s are not counted%s; "
                           "`pmcb report --declined` gives the reasons",
                           format_exact(count).text, plural(count), count == 1 ? "it" : "them",
                           seen ? ", though samples show their cost" : "");
}
