#include "state/rules.h"
#include "base/aside.h"
#include "common/names.h"
#include "image/symbols.h"
#include "state/process.h"
#include "state/thread.h"
#include <stdio.h>
#include <string.h>

struct rules rules;

static struct patterns exact, skip;

void patterns_read(struct patterns *patterns, const char *list)
{
    char item[LONGEST_NAME];
    unsigned count = 0;
    for (const char *rest = list; list_next(&rest, item, sizeof item);)
        count++;
    *patterns = (struct patterns){count ? pool_allocate(count * sizeof *patterns->items) : NULL, 0};
    while (patterns->items && list_next(&list, item, sizeof item)) {
        char *copy = pool_copy_text(item, strlen(item));
        if (copy)
            patterns->items[patterns->count++] = copy;
    }
}

enum match patterns_match(const struct patterns *patterns, const struct function_names *names)
{
    enum match best = MATCHES_NOT;
    for (unsigned i = 0; i < patterns->count && best != MATCHES_NAME; i++)
        best = (enum match)most(best, name_matches(patterns->items[i], names));
    return best;
}

static uint64_t tracepoint_find(const char *name)
{
    static const char *const roots[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    const char *colon = strchr(name, ':');
    for (unsigned i = 0; colon && i < COUNT_OF(roots); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/events/%.*s/%s/id", roots[i], (int)(colon - name), name, colon + 1);
        long id = read_number(path, 0);
        if (id > 0)
            return (uint64_t)id;
    }
    notice("cannot use the tracepoint %.100s: it must be listed in /sys/kernel/tracing/available_events, "
           "which takes "
           "a mounted tracefs and root",
           name);
    return 0;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static void add_trigger(unsigned number, const char *text)
{
    struct trigger *trigger = &rules.triggers[number];
    const char *suffix = strrchr(text, '%');
    uint32_t bit = UINT32_C(1) << number;
    trigger->text = text;
    if ((trigger->pattern = after_prefix(text, TRIGGER_MARKER))) {
        rules.at_marker |= bit;
    } else if ((trigger->pattern = after_prefix(text, TRIGGER_TRACEPOINT))) {
        rules.at_tracepoint |= bit;
        trigger->tracepoint = tracepoint_find(trigger->pattern);
        rules.tracepoint_count += trigger->tracepoint != 0;
    } else if (suffix && !strcmp(suffix, TRIGGER_RETURN)) {
        rules.at_return |= bit;
        trigger->pattern = pool_copy_text(text, (size_t)(suffix - text)) ?: "";
    } else {
        rules.at_entry |= bit;
        trigger->pattern = text;
    }
}

void rules_start(void)
{
    patterns_read(&exact, process.settings.text[SETTING_EXACT]);
    patterns_read(&skip, process.settings.text[SETTING_SKIP]);
    for (unsigned half = 0; half < 2; half++) {
        struct patterns list;
        patterns_read(&list, process.settings.text[half ? SETTING_OFF : SETTING_ON]);
        for (unsigned i = 0; i < list.count && i < MAX_TRIGGERS; i++)
            add_trigger(half * MAX_TRIGGERS + i, list.items[i]);
    }
    rules.names_functions = exact.count || rules.at_entry || rules.at_return;
    rules.any = rules.names_functions || skip.count;
}

struct rule rule_for(const struct function_names *names)
{
    enum match match = patterns_match(&exact, names);
    struct rule rule = {.exact = match, .is_named = match == MATCHES_NAME};
    for (unsigned i = 0; i < COUNT_OF(rules.triggers); i++) {
        if ((rules.at_entry | rules.at_return) >> i & 1 &&
            (match = name_matches(rules.triggers[i].pattern, names))) {
            rule.triggers |= UINT32_C(1) << i;
            rule.is_named |= match == MATCHES_NAME;
        }
    }
    rule.skip = !rule.exact && !rule.triggers && patterns_match(&skip, names);
    for (unsigned i = 0; rule.skip && i < least(skip.count, 64); i++)
        if (name_matches(skip.items[i], names))
            rules.skips_matched |= UINT64_C(1) << i;
    return rule;
}

void rules_note_skips(struct thread *thread)
{
    uint64_t fresh = rules.skips_matched;
    fresh &= ~atomic_fetch_or(&rules.skips_noted, fresh);
    for (unsigned i = 0; fresh; i++, fresh >>= 1)
        if (fresh & 1)
            tree_note(thread, THREAD_TRIGGER, skip.items[i], strlen(skip.items[i]));
}

static void sort_rules(struct function_rule *all, size_t count)
{
    for (size_t stride = count / 2; stride;
         stride = stride == 2 ? 1 : stride * 5 / 11) { /* qsort() may allocate */
        for (size_t i = stride; i < count; i++) {
            struct function_rule moved = all[i];
            size_t k = i;
            for (; k >= stride && all[k - stride].start > moved.start; k -= stride)
                all[k] = all[k - stride];
            all[k] = moved;
        }
    }
}

static void resolve_symbol(const ElfW(Sym) * symbol, const char *name, size_t all_symbols, void *context)
{
    struct module *module = context;
    struct function_names names;
    function_names_find(&names, name, name);
    struct rule rule = rule_for(&names);
    if ((rule.exact || rule.skip || rule.triggers) &&
        (module->rules || (module->rules = map_memory(all_symbols * sizeof *module->rules))))
        module->rules[module->rule_count++] =
            (struct function_rule){symbol->st_value, most(symbol->st_size, 1), rule};
}

void rules_resolve(struct module *module)
{
    if (rules.any && !module->has_rules) {
        symbols_visit(module, resolve_symbol, module);
        sort_rules(module->rules, module->rule_count);
    }
    module->has_rules = true;
}

void module_gain_hooks(struct module *module)
{
    rules_resolve(module);
    module->has_hooks = true;
    process.has_hooks = true;
}

struct rule rule_at(const struct module *module, uintptr_t address)
{
    size_t low = 0, high = module ? module->rule_count : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct function_rule *entry = &module->rules[middle];
        if (address - module->bias < entry->start)
            high = middle;
        else if (address - module->bias - entry->start >= entry->size)
            low = middle + 1;
        else
            return entry->rule;
    }
    return (struct rule){0};
}
