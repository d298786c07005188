#include "flags/compiler.h"
#include "base/memory.h"
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 64, FIRST_GCC_WITH_RETURN_HOOKS = 9 };

/* Runs the preprocessor on nothing, so that it lists its own macros in `out`. Returns an errno value. */
static int list_macros(const char *command, FILE *out, int *status)
{
    static char *const request[] = {"-dM", "-E", "-x", "c", "/dev/null", NULL};
    char *copy = xstrdup(command), *words[MAX_WORDS + COUNT_OF(request)];
    size_t count = 0;
    for (char *word = strtok(copy, " \t"); word && count < MAX_WORDS; word = strtok(NULL, " \t"))
        words[count++] = word;
    memcpy(words + count, request, sizeof request);

    posix_spawn_file_actions_t actions;
    pid_t child;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int error = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    if (!error)
        waitpid(child, status, 0);
    posix_spawn_file_actions_destroy(&actions);
    free(copy);
    return error;
}

static long macro_value(FILE *macros, const char *name)
{
    char *start = xasprintf("#define %s ", name);
    long value = 0;
    rewind(macros);
    for (char line[256]; fgets(line, sizeof line, macros);)
        if (strncmp(line, start, strlen(start)) == 0)
            value = strtol(line + strlen(start), NULL, 10);
    free(start);
    return value;
}

bool compiler_probe(const char *command, struct compiler *compiler)
{
    FILE *macros = tmpfile();
    if (!macros)
        return fail("cannot make a temporary file: %m; check that /tmp can be written");
    int status = 0, error = list_macros(command, macros, &status);
    long gcc_version = macro_value(macros, "__GNUC__");
    compiler->is_clang = macro_value(macros, "__clang__");
    compiler->has_fentry = !compiler->is_clang && gcc_version >= FIRST_GCC_WITH_RETURN_HOOKS &&
                           macro_value(macros, "__x86_64__");
    fclose(macros);
    if (error)
        return fail("cannot run the compiler '%s': %s; name an installed one, as in 'pmcb flags gcc'",
                    command, strerror(error));
    if (status || !(gcc_version || compiler->is_clang))
        return fail("'%s' does not answer as gcc or clang does; name one of those, as in 'pmcb flags gcc'",
                    command);
    return true;
}
