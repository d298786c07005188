#include "base/output.h"
#include "base/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *volatile unfinished;

static void remove_unfinished(void)
{
    if (unfinished)
        unlink(unfinished);
}

static void on_fatal_signal(int number)
{
    remove_unfinished();
    signal(number, SIG_DFL);
    raise(number);
}

static void do_nothing(int number)
{
    (void)number;
}

static void leave_quietly(int number)
{
    (void)number;
    _exit(STATUS_OK);
}

/* Unlike SIG_IGN, a handler does not outlive exec. */
static void handle_if_default(int number, void (*handler)(int))
{
    struct sigaction current, action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    if (sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_DFL)
        sigaction(number, &action, NULL);
}

void survive_closed_pipes(void)
{
    handle_if_default(SIGPIPE, do_nothing);
}

static void remove_if_interrupted(const char *temporary)
{
    static bool arranged;
    unfinished = temporary;
    if (arranged)
        return;
    arranged = true;
    atexit(remove_unfinished);
    handle_if_default(SIGINT, on_fatal_signal);
    handle_if_default(SIGTERM, on_fatal_signal);
    handle_if_default(SIGHUP, on_fatal_signal);
    handle_if_default(SIGXFSZ, do_nothing);
}

static mode_t mode_of_new_files(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static FILE *open_temporary(struct output *output, mode_t mode)
{
    const char *slash = strrchr(output->path, '/');
    int directory_length = slash ? (int)(slash + 1 - output->path) : 0;
    char *temporary = xasprintf("%.*s.pmcb-XXXXXX", directory_length, output->path);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0) {
        free(temporary);
        return NULL;
    }
    output->temporary = temporary;
    remove_if_interrupted(temporary);
    fchmod(descriptor, mode);
    return fdopen(descriptor, "w");
}

bool output_open(struct output *output, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool is_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    *output = (struct output){.path = realpath(path, NULL) ?: xstrdup(path)};
    if (is_stdout)
        output->file = stdout;
    else if (exists && !S_ISREG(status.st_mode))
        output->file = fopen(path, "we");
    else if (!exists || access(path, W_OK) == 0)
        output->file = open_temporary(output, exists ? status.st_mode & 0777 : mode_of_new_files());
    if (!output->file) {
        notice("cannot write %s: %s; name another file with -o", path, strerror(errno));
        output_abandon(output);
        return false;
    }
    if (!output->temporary)
        signal(SIGPIPE, leave_quietly);
    return true;
}

static bool reader_is_gone(FILE *file)
{
    struct pollfd state = {.fd = fileno(file)};
    return poll(&state, 1, 0) == 1 && (state.revents & (POLLERR | POLLHUP));
}

static bool fail_to_write(const char *name)
{
    return fail("cannot write %s: %s; make room, or write somewhere else", name, strerror(errno));
}

bool output_flush(FILE *file, const char *name)
{
    if ((fflush(file) == 0 && !ferror(file)) || reader_is_gone(file))
        return true;
    clearerr(file);
    return fail_to_write(name);
}

bool output_commit(struct output *output)
{
    bool ok = output_flush(output->file, output->file == stdout ? "the output" : output->path);
    if (ok && output->temporary) {
        ok = (fclose(output->file) == 0 && rename(output->temporary, output->path) == 0) ||
             fail_to_write(output->path);
        output->file = NULL;
        if (ok)
            unfinished = NULL;
    }
    output_abandon(output);
    return ok;
}

void output_abandon(struct output *output)
{
    if (output->file && output->file != stdout)
        fclose(output->file);
    remove_unfinished();
    unfinished = NULL;
    free(output->temporary);
    free(output->path);
    *output = (struct output){0};
}
