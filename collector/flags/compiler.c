#include "flags/compiler.h"
#include "base/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 64, FIRST_GCC_WITH_RETURN_HOOKS = 9 };

#define LIST_MACROS "-dM -E -x c /dev/null"

/* Runs the compiler with these options, and adds what it prints to `out`. Returns an errno value. */
static int ask(const char *command, const char *options, FILE *out, int *status)
{
    char *copy = xasprintf("%s %s", command, options), *words[MAX_WORDS + 1] = {0};
    size_t count = 0;
    for (char *word = strtok(copy, " \t"); word && count < MAX_WORDS; word = strtok(NULL, " \t"))
        words[count++] = word;

    posix_spawn_file_actions_t actions;
    pid_t child;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int error = !count ? ENOENT : posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    if (!error)
        waitpid(child, status, 0);
    posix_spawn_file_actions_destroy(&actions);
    free(copy);
    return error;
}

/* What follows `start` in the last line that begins so, as a number; -1 if there is no such line. */
static long number_after(FILE *answers, const char *start)
{
    long value = -1;
    rewind(answers);
    for (char line[256]; fgets(line, sizeof line, answers);)
        if (strncmp(line, start, strlen(start)) == 0)
            value = strtol(line + strlen(start), NULL, 10);
    return value;
}

static bool has_line(FILE *answers, const char *start)
{
    return number_after(answers, start) >= 0;
}

bool compiler_probe(const char *command, struct compiler *compiler)
{
    FILE *answers = tmpfile();
    if (!answers)
        return fail("cannot make a temporary file: %m; check that /tmp can be written");
    int status = 0;
    int error = ask(command, "--version", answers, &status) ?: ask(command, LIST_MACROS, answers, &status);
    long gcc_version = number_after(answers, "#define __GNUC__ ");
    /* gfortran also compiles C, but its own language cannot include the header that these hooks need. */
    bool is_fortran = has_line(answers, "GNU Fortran");
    compiler->is_clang = has_line(answers, "#define __clang__ ");
    compiler->has_fentry = !compiler->is_clang && !is_fortran && gcc_version >= FIRST_GCC_WITH_RETURN_HOOKS &&
                           has_line(answers, "#define __x86_64__ ");
    fclose(answers);
    if (error)
        return fail("cannot run the compiler '%s': %s; name an installed one, as in 'pmcb flags gcc'",
                    command, strerror(error));
    if (status || !(gcc_version > 0 || compiler->is_clang))
        return fail("'%s' does not answer as gcc or clang does; name one of those, as in 'pmcb flags gcc'",
                    command);
    return true;
}
