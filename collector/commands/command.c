/* The list of commands. */
#include "commands/command.h"
#include "base/error.h"
#include "common/suggest.h"
#include <string.h>
#include <unistd.h>

/* In the order of the help. */
/* clang-format off */
#define FOR_EACH_COMMAND(X) \
    X(collect) X(report) X(annotate) X(export) X(diff) X(drill) X(top) X(pause) \
    X(resume) X(doctor) X(list) X(flags) X(plan) X(manual)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
FOR_EACH_COMMAND(DECLARE)

#define ADDRESS(name) &name##_command,
const struct command *const commands[] = {FOR_EACH_COMMAND(ADDRESS) NULL};

/* What users of perf and uftrace type out of habit. */
static const char *our_word_for(const char *name)
{
    static const char *const habits[][2] = {
        {"record", "collect"}, {"run", "collect"}, {"stat", "collect"},  {"merge", "collect"},
        {"graph", "report"},   {"dump", "export"}, {"script", "export"}, {"compare", "diff"},
    };
    for (size_t i = 0; i < sizeof habits / sizeof *habits; i++)
        if (strcmp(name, habits[i][0]) == 0)
            return habits[i][1];
    return NULL;
}

const struct command *command_find(const char *name)
{
    struct suggestion suggestion = {.typed = name, .best = our_word_for(name)};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return *command;
        if (!(*command)->hidden)
            suggestion_offer(&suggestion, (*command)->name);
    }
    if (suggestion.best)
        notice("unknown command '%s'; did you mean 'pmcb %s'?", name, suggestion.best);
    else if (strchr(name, '/') && access(name, X_OK) == 0)
        notice("unknown command '%s'; to profile it, run 'pmcb collect -- %s'", name, name);
    else
        notice("unknown command '%s'; 'pmcb --help' lists the commands", name);
    return NULL;
}
