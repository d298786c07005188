/* pmcb plan */
#include "base/memory.h"
#include "base/output.h"
#include "base/table.h"
#include "base/units.h"
#include "commands/command.h"
#include "plan/cache.h"
#include "plan/planner.h"
#include "symbols/symbols.h"
#include <errno.h>
#include <inttypes.h>

enum { OPTION_OUTPUT, OPTION_PRUNE, OPTION_ALL };

static bool write_plan(const char *path, const void *plan, size_t size)
{
    struct output output;
    if (!output_open(&output, path))
        return false;
    fwrite(plan, 1, size, output.file);
    return output_commit(&output);
}

static const char *verdict(const struct plan_function *function)
{
    return !plan_is_function(function) ? "no function"
           : function->declined        ? "declined"
           : function->only_counted    ? "only counted"
                                       : "hookable";
}

static void list_functions(const struct plan *plan, const char *path, bool lists_all)
{
    uint8_t id[MAX_BUILD_ID_BYTES];
    struct module_identity identity;
    struct symbols *symbols = symbols_new();
    struct symbol_module *module =
        module_identify(path, &identity, id) ? symbols_module(symbols, &identity) : NULL;
    struct table *table = table_new();
    table_column(table, (struct column){.title = "address", .kind = COLUMN_NUMBER});
    table_column(table, (struct column){.title = "function", .kind = COLUMN_TEXT});
    table_column(table, (struct column){.title = "verdict", .kind = COLUMN_LABEL});
    table_column(table, (struct column){.title = "reason", .kind = COLUMN_TEXT});
    for (uint32_t i = 0; i < plan->header->function_count; i++) {
        const struct plan_function *function = &plan->functions[i];
        unsigned reason = function->declined ?: function->only_counted;
        if (!lists_all && (!reason || !plan_is_function(function)))
            continue;
        table_row(table);
        table_cell(table, "%" PRIx64, function->start);
        table_text(table, symbols_lookup(module, function->start)->short_name);
        table_text(table, verdict(function));
        table_text(table, plan_reason_text(reason));
    }
    table_finish_if_rows(table, stdout);
    symbols_free(symbols);
}

static void describe_plan(const struct plan *plan, const char *path, bool lists_all)
{
    if (plan->header->declined) {
        printf("No function can be hooked: %s.\n", plan_reason_text(plan->header->declined));
        return;
    }
    size_t functions = 0, declined = 0, only_counted = 0;
    for (uint32_t i = 0; i < plan->header->function_count; i++) {
        const struct plan_function *function = &plan->functions[i];
        functions += plan_is_function(function);
        declined += plan_is_function(function) && function->declined;
        only_counted += function->only_counted != PLAN_OK;
    }
    printf("%zu function%s: %zu can be hooked, %zu only counted, %zu declined\n", functions,
           plural(functions), functions - declined - only_counted, only_counted, declined);
    list_functions(plan, path, lists_all);
}

static bool open_module(struct elf_file *file, const char *path)
{
    if (!path)
        return fail("name a program or a shared library, as in 'pmcb plan /usr/bin/perl'");
    int error = -elf_file_open(file, path);
    if (error && error != ENOEXEC)
        return fail("cannot read %s: %s; give the path of a program or a shared library", path,
                    strerror(error));
    if (!error && planner_accepts(file))
        return true;
    elf_file_close(file);
    return fail(
        "%s is not a program or a shared library for x86-64 or arm64; for a script, name its interpreter",
        path);
}

static int run(const struct arguments *arguments)
{
    const char *path = arguments->operands[0];
    struct elf_file file;
    if (!open_module(&file, path))
        return STATUS_ERROR;
    size_t size;
    void *bytes = planner_make(&file, &size);
    struct plan plan;
    bool is_done = true;
    if (elf_file_was_modified(&file))
        is_done = fail("%s changed while it was read; try again", path);
    else if (arguments->option[OPTION_OUTPUT])
        is_done = write_plan(arguments->option[OPTION_OUTPUT], bytes, size);
    else if (plan_open(&plan, bytes, size))
        describe_plan(&plan, path, arguments->option[OPTION_ALL]);
    if (is_done && arguments->option[OPTION_OUTPUT] && arguments->option[OPTION_PRUNE])
        plan_cache_prune(arguments->option[OPTION_OUTPUT]);
    free(bytes);
    elf_file_close(&file);
    return is_done ? STATUS_OK : STATUS_ERROR;
}

const struct command plan_command = {
    .name = "plan",
    .summary = "show which functions of a program or library can be hooked at run time",
    .usage = "[options] FILE",
    .description =
        "Works out how each function in FILE can be patched for PMCB_HOOKS, and lists those that must be "
        "declined or may only be counted, each with its reason. FILE is only read.\n"
        "The shim runs this command by itself for a module that it has no plan for.",
    .options =
        (const struct command_option[]){
            [OPTION_OUTPUT] = {.name = "output",
                               .letter = 'o',
                               .argument = "FILE",
                               .help = "write the plan in the form that the shim reads, and print nothing"},
            [OPTION_PRUNE] = {.name = "prune",
                              .help =
                                  "also remove the plans beside the output that were not used for 30 days"},
            [OPTION_ALL] = {.name = "all", .help = "list every function, and the code that is no function"},
            {0}},
    .examples =
        (const struct command_example[]){{"pmcb plan /usr/bin/perl", "what would not be hooked, and why"},
                                         {0}},
    .max_operands = 1,
    .run = run,
};
