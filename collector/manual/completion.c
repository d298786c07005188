/* Completion for bash: a fixed part, and the commands' options as cases. */
#include "common/events.h"
#include "manual/manual.h"
#include <string.h>

static const char opening[] =
    "# bash completion for pmcb and pmcb-collect\n"
    "# shellcheck shell=bash\n"
    "\n"
    "# Offers words for the last item of a comma-separated list.\n"
    "_pmcb_offer() {\n"
    "    local item=${cur##*,}\n"
    "    mapfile -t COMPREPLY < <(compgen -P \"${cur%\"$item\"}\" -W \"$1\" -- \"$item\")\n"
    "}\n"
    "\n"
    "_pmcb() {\n"
    "    local cur prev words cword split command=collect options i\n"
    "    _init_completion -s || return\n"
    "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
    "        if [[ ${COMP_WORDS[i]} == -- && \" ${words[*]:0:2} \" != *' diff '* ]]; then\n"
    "            _command_offset $((i + 1))\n"
    "            return\n"
    "        fi\n"
    "    done\n"
    "    if [[ ${words[0]} != *pmcb-collect ]]; then\n"
    "        command=${words[1]}\n"
    "        ((cword > 1)) || command=help\n"
    "    fi\n"
    "\n";

static const char closing[] = "    if [[ $split == false && $cur == -* ]]; then\n"
                              "        _pmcb_offer \"$options --help\"\n"
                              "    else\n"
                              "        _filedir\n"
                              "    fi\n"
                              "}\n"
                              "\n"
                              "complete -F _pmcb pmcb pmcb-collect\n";

static void write_offer(const char *(*word)(unsigned index), FILE *out)
{
    fputs("_pmcb_offer '", out);
    for (unsigned i = 0; word(i); i++)
        fprintf(out, "%s%s", i ? " " : "", word(i));
    fputc('\'', out);
}

static void write_argument_case(const struct command *command, const struct command_option *option, FILE *out)
{
    fprintf(out, "    %s:--%s", command->name, option->name);
    if (option->letter)
        fprintf(out, " | %s:-%c", command->name, option->letter);
    fputs(") ", out);
    if (option->choice)
        write_offer(option->choice, out);
    else if (strncmp(option->name, "event", strlen("event")) == 0)
        write_offer(event_builtin_name, out);
    else if (strcmp(option->name, "user") == 0)
        fputs("_pmcb_offer \"$(compgen -u)\"", out);
    else if (strcmp(option->argument, "DIR") == 0)
        fputs("_filedir -d", out);
    else if (strcmp(option->argument, "FILE") == 0 || strcmp(option->argument, "OUT") == 0)
        fputs("_filedir", out);
    else
        fputs("COMPREPLY=()", out);
    fputs("; return ;;\n", out);
}

void manual_write_bash_completion(command_list commands, FILE *out)
{
    fputs(opening, out);
    fputs("    case $command:$prev in\n    help:*) _pmcb_offer '", out);
    FOR_EACH_PUBLIC_COMMAND (command)
        fprintf(out, "%s ", (*command)->name);
    fputs("--help --version'; return ;;\n", out);
    FOR_EACH_PUBLIC_COMMAND (command) {
        for (const struct command_option *option = (*command)->options; option && option->name; option++)
            if (option->argument)
                write_argument_case(*command, option, out);
    }
    fputs("    esac\n\n    case $command in\n", out);
    FOR_EACH_PUBLIC_COMMAND (command) {
        fprintf(out, "    %s) options='", (*command)->name);
        for (const struct command_option *option = (*command)->options; option && option->name; option++)
            fprintf(out, " --%s", option->name);
        fputs("' ;;\n", out);
    }
    fputs("    esac\n", out);
    fputs(closing, out);
}
