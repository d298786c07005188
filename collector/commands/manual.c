/* pmcb manual: for the Makefile, which installs what it writes. */
#include "base/memory.h"
#include "base/output.h"
#include "commands/command.h"

static bool write_file(const char *directory, const char *name, void (*write)(command_list, FILE *))
{
    char *path = xasprintf("%s/%s", directory, name);
    struct output output;
    bool opened = output_open(&output, path);
    free(path);
    if (opened)
        write(commands, output.file);
    return opened && output_commit(&output);
}

static bool write_man_page(const char *directory, const struct command *command)
{
    char *path = xasprintf("%s/pmcb-%s.1", directory, command->name);
    struct output output;
    bool opened = output_open(&output, path);
    free(path);
    if (opened)
        manual_write_command_page(command, output.file);
    return opened && output_commit(&output);
}

static int run(const struct arguments *arguments)
{
    const char *directory = arguments->operands[0] ?: ".";
    bool written = write_file(directory, "reference.md", manual_write_reference) &&
                   write_file(directory, "pmcb.bash", manual_write_bash_completion) &&
                   write_file(directory, "pmcb.1", manual_write_main_page);
    FOR_EACH_PUBLIC_COMMAND (command)
        written = written && write_man_page(directory, *command);
    return written ? STATUS_OK : STATUS_ERROR;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "write the man pages, the reference and the bash completion",
    .usage = "[DIR]",
    .max_operands = 1,
    .hidden = true,
    .run = run,
};
