#include "record/environment.h"

#include "base/memory.h"
#include "record/directory.h"
#include "record/shim_path.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD_SEPARATORS " :"
#define PRELOAD_SPECIALS                                                              \
    PRELOAD_SEPARATORS "$" /* the loader expands $LIB and its kin, and has no escapes \
                            */

enum { READABLE_BY_ALL = 0755 };

static void append(struct environment *environment, char *entry)
{
    environment->entries = xreallocarray(environment->entries, environment->count + 2, sizeof(char *));
    environment->entries[environment->count++] = entry;
    environment->entries[environment->count] = NULL;
}

struct environment environment_copy_ours(void)
{
    struct environment environment = {.entries = xcalloc(1, sizeof(char *))};
    for (char **entry = environ; entry && *entry; entry++)
        append(&environment, xstrdup(*entry));
    return environment;
}

void environment_set(struct environment *environment, const char *name, const char *value)
{
    char *entry = xasprintf("%s=%s", name, value);
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->entries[i], entry, strlen(name) + 1) == 0) {
            free(environment->entries[i]);
            environment->entries[i] = entry;
            return;
        }
    }
    append(environment, entry);
}

bool environment_read_settings(struct environment *environment, const char *const given[SETTING_COUNT],
                               struct settings *settings, struct event_list *events)
{
    for (unsigned i = 0; i < SETTING_COUNT; i++)
        if (given[i])
            environment_set(environment, setting_table[i].variable, given[i]);
    char error[MESSAGE_BYTES];
    if (settings_find_misspelt(environment->entries, error) ||
        !settings_read(settings, environment->entries, error) ||
        !events_parse(events, settings->text[SETTING_EVENTS], error))
        return fail("%s", error);
    return true;
}

static bool copy_file(const char *from, const char *to)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return false;
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, READABLE_BY_ALL);
    ssize_t copied = out >= 0 && fchmod(out, READABLE_BY_ALL) == 0 ? 1 : -1;
    while (copied > 0)
        copied = sendfile(out, in, NULL, INT_MAX);
    close(in);
    return out >= 0 && close(out) == 0 && copied == 0;
}

/* Gives the shim a second, plain name in /tmp; TMPDIR might be as awkward as the first. */
static char *make_alias(struct environment *environment, const char *shim, bool is_readable)
{
    const char *directory = environment->shim_directory = directory_make_scratch("/tmp");
    char *alias = directory ? xasprintf("%s/" SHIM_NAME, directory) : NULL;
    if (alias && chmod(directory, READABLE_BY_ALL) == 0 &&
        (is_readable ? symlink(shim, alias) == 0 : copy_file(shim, alias)))
        return alias;
    notice("%s cannot be preloaded from where it is, nor put in /tmp: %s; install pmcb under a path that "
           "everyone can read, with no space, colon or $",
           shim, strerror(errno));
    free(alias);
    return NULL;
}

/* The user's libraries stay first, as some insist. Another copy of the shim is dropped. */
static void set_preload(struct environment *environment, const char *shim)
{
    char *theirs = xstrdup(getenv("LD_PRELOAD") ?: "");
    char *list = xmalloc(strlen(theirs) + strlen(shim) + 2), *end = list;
    for (char *rest = theirs, *library; (library = strsep(&rest, PRELOAD_SEPARATORS));)
        if (*library && strcmp(basename(library), SHIM_NAME) != 0)
            end = stpcpy(stpcpy(end, library), ":");
    stpcpy(end, shim);
    environment_set(environment, "LD_PRELOAD", list);
    free(list);
    free(theirs);
}

bool environment_preload_shim(struct environment *environment, const struct account *account)
{
    char shim[PATH_MAX];
    if (!shim_find(shim))
        return fail("cannot find " SHIM_NAME " beside this program or in ../lib; run make, or install pmcb "
                    "again");
    bool is_readable = account_may(account, shim, R_OK);
    char *path = is_readable && !strpbrk(shim, PRELOAD_SPECIALS) ? xstrdup(shim)
                                                                 : make_alias(environment, shim, is_readable);
    if (!path)
        return false;
    set_preload(environment, path);
    free(path);
    return true;
}

void environment_free(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->entries[i]);
    free(environment->entries);
    free(environment->shim_directory);
}
