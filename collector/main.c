/* pmcb, and pmcb-collect, which is a link to it and means `pmcb collect`. */
#include "base/error.h"
#include "base/output.h"
#include "base/version.h"
#include "commands/command.h"
#include "common/system.h"
#include "format.h"
#include <locale.h>
#include <string.h>

/* Exported, so that a preloaded shim can tell that it is in one of our tools and stay out. */
__attribute__((visibility("default"), used)) const int pmcb_is_tool = 1;

static bool is(const char *word, const char *wanted)
{
    return word && strcmp(word, wanted) == 0;
}

static int print_version(void)
{
    printf("pmcb %s\nreads recordings up to format %d; writes JSON format %d\n", PMCB_VERSION, FORMAT_VERSION,
           JSON_FORMAT);
    return STATUS_OK;
}

static int run(const char *name, char **words)
{
    const struct command *command = command_find(name);
    if (!command)
        return STATUS_ERROR;
    return is(words[0], "--version") ? print_version() : command_run(command, words);
}

static int dispatch(const char *program, char **words)
{
    if (is(basename(program), "pmcb-collect"))
        return run("collect", words);
    if (is(words[0], "--version") || is(words[0], "-V") || is(words[0], "version"))
        return print_version();
    if (is(words[0], "help") && words[1] && words[1][0] != '-')
        return run(words[1], (char *[]){"--help", NULL});
    if (!words[0] || is(words[0], "--help") || is(words[0], "-h") || is(words[0], "help")) {
        manual_print_overview(commands, words[0] ? stdout : stderr);
        return words[0] ? STATUS_OK : STATUS_ERROR;
    }
    return run(words[0], words + 1);
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return STATUS_ERROR;
    setlocale(LC_CTYPE, "");
    clocks_leave_namespace();
    survive_closed_pipes();
    int status = dispatch(argv[0], argv + 1);
    return output_flush(stdout, "the output") ? status : failure_status();
}
