#include "control/rules.h"
#include "aside.h"
#include "control/names.h"
#include "process/process.h"
#include "thread.h"
#include <string.h>

struct rules rules;

static struct patterns exact, skip;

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
        char *function = pool_allocate(strlen(text));
        rules.at_return |= bit;
        trigger->pattern = function ? memcpy(function, text, (size_t)(suffix - text)) : "";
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
    rules.any = exact.count || skip.count || rules.at_entry || rules.at_return;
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
