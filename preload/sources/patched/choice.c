#include "base/arch.h"
#include "common/module_names.h"
#include "image/symbols.h"
#include "sources/patched/patched.h"
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static struct patterns wanted;
static uint32_t numbers_taken;

void patched_start(void)
{
    patterns_read(&wanted, process.settings.text[SETTING_HOOKS]);
    if (wanted.count == 1 && !strcasecmp(wanted.items[0], "none"))
        wanted.count = 0;
}

bool patched_globs_given(void)
{
    return wanted.count;
}

bool patching_is_wanted(void)
{
    return wanted.count || rules.names_functions;
}

/* The items of PMCB_HOOKS that apply to one module. */
struct choice {
    const struct module *module;
    bool takes_all, has_match;
    struct patterns globs;
};

static struct choice choice_for(const struct module *module)
{
    struct choice choice = {
        module, false, false, {pool_allocate((wanted.count + 1) * sizeof *wanted.items), 0}};
    for (unsigned i = 0; choice.globs.items && i < wanted.count; i++) {
        const char *item = wanted.items[i], *at = strrchr(item, '@');
        if (at ? !module_path_matches(at + 1, module->path) : module->is_runtime)
            continue;
        const char *glob = at ? pool_copy_text(item, (size_t)(at - item)) : item;
        if (glob && (!strcasecmp(glob, "all") || !strcmp(glob, "*") || !*glob))
            choice.takes_all = true;
        else if (glob)
            choice.globs.items[choice.globs.count++] = glob;
    }
    return choice;
}

static bool has_named_function(struct module *module)
{
    if (module->is_runtime || !rules.names_functions) /* the runtime's are wrapped as library calls */
        return false;
    rules_resolve(module);
    for (size_t i = 0; i < module->rule_count; i++)
        if (!module->rules[i].rule.skip)
            return true;
    return false;
}

static void choose(const struct module *module, long index, uint8_t verdict)
{
    const struct plan_function *function = index < 0 ? NULL : &module->stubs->plan.functions[index];
    /* The shim reads the clock without going aside. */
    if (!function || !plan_is_function(function) ||
        (module->is_libc && module->bias + function->start == libc_function("clock_gettime")))
        return;
    module->stubs->verdicts[index] =
        function->declined && verdict != NOT_CHOSEN ? function->declined : verdict;
}

static void choose_by_glob(const ElfW(Sym) * symbol, const char *name, size_t all_symbols, void *context)
{
    const struct choice *choice = context;
    struct function_names names;
    (void)all_symbols;
    function_names_find(&names, name, name);
    if (patterns_match(&choice->globs, &names))
        choose(choice->module, stubs_find_function(choice->module, choice->module->bias + symbol->st_value),
               HOOKED);
}

static void note_any_match(const ElfW(Sym) * symbol, const char *name, size_t all_symbols, void *context)
{
    struct choice *choice = context;
    struct function_names names;
    (void)symbol, (void)all_symbols;
    function_names_find(&names, name, name);
    if (patterns_match(&choice->globs, &names))
        choice->has_match = true;
}

static void choose_functions(struct module *module, struct choice *choice)
{
    for (uint32_t i = 0; choice->takes_all && i < module->stubs->plan.header->function_count; i++)
        choose(module, i, HOOKED);
    if (!choice->takes_all && choice->has_match)
        symbols_visit(module, choose_by_glob, choice);
    rules_resolve(module);
    for (const struct function_rule *each = module->rules; each < module->rules + module->rule_count;
         each++) {
        long index = stubs_find_function(module, module->bias + each->start);
        if (index >= 0 && (!module->is_runtime || module->stubs->verdicts[index]))
            choose(module, index, each->rule.skip ? NOT_CHOSEN : HOOKED_BY_NAME);
    }
}

/* A breakpoint that it sets later could land inside a jump of ours. */
static bool is_being_debugged(void)
{
    char text[2048];
    read_text("/proc/self/status", text, sizeof text);
    const char *tracer = strstr(text, "TracerPid:");
    long pid = tracer ? strtol(tracer + strlen("TracerPid:"), NULL, 10) : 0;
    snprintf(text, sizeof text, "/proc/%ld/comm", pid);
    char name[32] = "";
    return pid && read_text(text, name, sizeof name) && (strstr(name, "gdb") || strstr(name, "lldb"));
}

static const char *prepare(struct module *module, struct choice *choice)
{
    char path[PATH_MAX];
    struct stubs stubs = {.first_number = numbers_taken};
    const char *failure = plan_load(&stubs.plan, module, path);
    if (failure || stubs.plan.header->declined)
        return failure ? failure : plan_reason_text(stubs.plan.header->declined);
    uint32_t count = stubs.plan.header->function_count;
    if (count > MAX_PATCHED - numbers_taken)
        return "over a million functions are planned already; narrow PMCB_HOOKS";
    struct stubs *kept = pool_allocate(sizeof *kept);
    stubs.plan_path = pool_copy_text(path, strlen(path));
    stubs.verdicts = pool_allocate(count + 1);
    stubs.offsets = pool_allocate((count + 1) * sizeof *stubs.offsets);
    if (!kept || !stubs.plan_path || !stubs.verdicts || !stubs.offsets)
        return "memory ran out";
    numbers_taken += count;
    *kept = stubs;
    module->stubs = kept;
    choose_functions(module, choice);
    return NULL;
}

static bool may_be_patched(const struct module *module)
{
    return module->path[0] == '/' && !module->is_shim && !strstr(module->path, "/ld-linux") &&
           (module->stubs || !module->has_hooks);
}

void patched_hook(struct module *module)
{
    const char *failure = NULL;
    if (!patching_is_wanted() || !may_be_patched(module))
        return;
    struct choice choice = choice_for(module);
    if (!module->stubs && !choice.takes_all && choice.globs.count)
        symbols_visit(module, note_any_match, &choice);
    bool is_chosen = choice.takes_all || choice.has_match;
    if (module->stubs || is_chosen || has_named_function(module)) {
        failure = is_being_debugged() ? "a debugger is attached, whose breakpoints could land inside a hook"
                  : module->stubs     ? NULL
                                      : prepare(module, &choice);
        failure = failure ? failure : stubs_install(module, patched_entry);
        if (failure)
            notice("the functions of %.200s are sampled, not hooked: %s", module->path, failure);
        else if (is_chosen)
            module_gain_hooks(module);
    }
    pool_free(choice.globs.items, (wanted.count + 1) * sizeof *wanted.items);
}

static const char *why_declined(uint8_t verdict)
{
    switch (verdict) {
    case CODE_DIFFERS:
        return "its code differs from its file's, as under a breakpoint or a probe";
    case OUT_OF_REACH:
        return "what its first instructions refer to is too far from its stub";
    case FORGES_RETURN:
        return "it begins with a call, which cannot be moved under a hardware shadow stack";
    default:
        return plan_reason_text(verdict);
    }
}

static void report(struct thread *thread, const struct module *module, uintptr_t address, const char *why)
{
    size_t length = strlen(why);
    struct target reason = {
        .kind = NODE_REASON, .text = why, .text_hash = hash_text(why, length), .text_length = length};
    uint32_t parent = tree_child(thread, ROOT, &reason);
    if (parent != ROOT)
        tree_child(thread, parent,
                   &(struct target){.kind = NODE_DECLINED, .module = module, .address = address});
}

void patched_report(struct thread *thread)
{
    for (const struct module *module = all_modules; module; module = module->next) {
        struct stubs *stubs = module->stubs;
        if (!stubs || !stubs->address || !module->high || stubs->is_reported)
            continue;
        stubs->is_reported = true;
        for (uint32_t i = 0; i < stubs->plan.header->function_count; i++)
            if (stubs->verdicts[i] && !is_hooked(stubs->verdicts[i]))
                report(thread, module, module->bias + stubs->plan.functions[i].start,
                       why_declined(stubs->verdicts[i]));
    }
}
