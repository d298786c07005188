#include "doctor/verify.h"
#include "analysis/profile/profile.h"
#include "base/error.h"
#include "base/memory.h"
#include "common/system.h"
#include "doctor/known_loops.h"
#include <errno.h>
#include <ftw.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef BUILD_DIRECTORY
#define BUILD_DIRECTORY "build"
#endif

#define EMBED(name)                                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" BUILD_DIRECTORY "/" #name "\"\n" #name             \
            "_end:\n.popsection");                                                                           \
    extern const char name[] __attribute__((visibility("hidden"))), /* NOLINT(bugprone-macro-parentheses) */ \
        name##_end[] __attribute__((visibility("hidden")));

EMBED(known_loops_hooked)
EMBED(known_loops_plain)

/* A count holds within this much of itself, this many of its errors, and what its calls may add. */
#define TOLERANCE 0.02
enum { STANDARD_ERRORS = 4 };

static const struct mode {
    const char *name, *every, *read;
    bool has_hooks;
} modes[] = {
    {"every call", "1", "user", true},
    {"every call", "1", "syscall", true},
    {"estimated", "64", "auto", true},
    {"no hooks", "64", "auto", false},
};

static const struct known_event {
    const char *name;
    unsigned instructions; /* for each count of it; 0 for page faults */
    unsigned in_call;      /* the most that a function's own prologue and calls of the hooks add */
} known_events[] = {
    {"instructions", 1, 30}, {"branch-instructions", INSTRUCTIONS_IN_TURN, 8}, {"page-faults", 0, 0}};

static const struct known_function {
    const char *name;
    uint64_t calls, instructions, faults; /* the first in a round, the others in a call */
} known_functions[] = {
    {"empty", SHORT_CALLS, 0, 0},
    {"short_loop", SHORT_CALLS, SHORT_LOOP_INSTRUCTIONS, 0},
    {"long_loop", 1, LONG_LOOP_INSTRUCTIONS, 0},
    {"touch_pages", 1, 0, TOUCHED_PAGES},
};

struct files {
    char *directory, *program, *recording, *output, *messages;
};

static bool write_program(const char *path, const struct mode *mode)
{
    const char *start = mode->has_hooks ? known_loops_hooked : known_loops_plain;
    size_t size = (size_t)((mode->has_hooks ? known_loops_hooked_end : known_loops_plain_end) - start);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    bool written = fd >= 0 && write(fd, start, size) == (ssize_t)size;
    if (fd >= 0)
        close(fd);
    return written || fail("cannot write %s: %s; set TMPDIR to a directory with room", path, strerror(errno));
}

/* The user's own settings would change what is recorded. The caller frees the array. */
static char **environment_without_settings(void)
{
    char **kept = NULL;
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "PMCB_", strlen("PMCB_")) != 0)
            *APPEND(kept, count) = *variable;
    *APPEND(kept, count) = NULL;
    return kept;
}

static bool record_loops(const struct files *files, const struct mode *mode)
{
    const char *words[] = {"pmcb",
                           "collect",
                           "-q",
                           "-o",
                           files->recording,
                           "--every",
                           mode->every,
                           "--read",
                           mode->read,
                           "--events",
                           "instructions,branch-instructions,page-faults",
                           "--",
                           files->program,
                           NULL};
    char **environment = environment_without_settings();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, files->output, O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, files->messages, O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    pid_t child;
    int status = -1,
        error = posix_spawn(&child, "/proc/self/exe", &actions, NULL, (char **)words, environment);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    if (error)
        return fail("cannot start pmcb collect: %s; is /proc mounted?", strerror(error));
    if (waitpid(child, &status, 0) == child && status == 0)
        return true;
    if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_CANNOT_RUN)
        return fail("cannot run a program in %s; set TMPDIR to a directory that allows it", files->directory);
    char said[MESSAGE_BYTES];
    read_text(files->messages, said, sizeof said);
    return fail("the known loops could not be recorded (%s); run 'pmcb doctor' for the gaps", said);
}

static const struct costs *costs_of(const struct profile *profile, const char *function)
{
    for (size_t i = 0; i < profile->function_count; i++)
        if (!strcmp(profile->functions[i].name, function))
            return &profile->functions[i].costs;
    return NULL;
}

static void compare(struct verification *verification, const struct profile *profile, const struct mode *mode,
                    const struct known_event *event, uint64_t rounds)
{
    int column = profile_find_event(profile, event->name);
    for (size_t i = 0; column >= 0 && i < COUNT_OF(known_functions); i++) {
        const struct known_function *function = &known_functions[i];
        if (!event->instructions != !!function->faults)
            continue;
        const struct costs *costs = costs_of(profile, function->name);
        uint64_t calls = rounds * function->calls;
        struct verified_count *count = APPEND(verification->counts, verification->count);
        *count = (struct verified_count){
            .mode = mode->name,
            .function = function->name,
            .event = event->name,
            .read = profile->events[column].methods
                        ? read_method_name((unsigned)__builtin_ctz(profile->events[column].methods))
                        : "",
            .expected = calls * (event->instructions ? function->instructions / event->instructions
                                                     : function->faults),
            .measured = costs ? costs->self[column] : 0,
            .error = costs ? costs->error[column] : 0,
        };
        double slack = TOLERANCE * (double)count->expected + STANDARD_ERRORS * (double)count->error,
               excess = (double)count->measured - (double)count->expected;
        count->holds = excess >= -slack && excess <= slack + (double)(calls * event->in_call);
    }
}

static bool verify_mode(struct verification *verification, const struct files *files, const struct mode *mode)
{
    if (!write_program(files->program, mode) || !record_loops(files, mode))
        return false;
    struct profile *profile = profile_read(files->recording, NULL);
    if (!profile)
        return false;
    for (size_t i = 0; i < COUNT_OF(known_events); i++)
        compare(verification, profile, mode, &known_events[i], (uint64_t)read_number(files->output, 0));
    profile_free(profile);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void list_uncounted(struct verification *verification)
{
    size_t listed = 0;
    for (const struct known_event *event = known_events; event->instructions; event++) {
        bool counted = false;
        for (size_t i = 0; i < verification->count; i++)
            counted |= verification->counts[i].event == event->name;
        if (!counted)
            verification->uncounted[listed++] = event->name;
    }
}

bool verify_counters(struct verification *verification)
{
    const char *temporary = environment_value(environ, "TMPDIR") ?: "/tmp";
    struct files files = {.directory = xasprintf("%s/pmcb-verify-XXXXXX", temporary)};
    bool succeeded =
        mkdtemp(files.directory) ||
        fail("cannot make a directory in %s: %s; set TMPDIR to another", temporary, strerror(errno));
    files.program = xasprintf("%s/known_loops", files.directory);
    files.recording = xasprintf("%s/known_loops.pmcb", files.directory);
    files.output = xasprintf("%s/output", files.directory);
    files.messages = xasprintf("%s/messages", files.directory);
    if (succeeded) {
        for (size_t i = 0; succeeded && i < COUNT_OF(modes); i++)
            succeeded = verify_mode(verification, &files, &modes[i]);
        nftw(files.directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    }
    list_uncounted(verification);
    free(files.directory);
    free(files.program);
    free(files.recording);
    free(files.output);
    free(files.messages);
    return succeeded;
}
