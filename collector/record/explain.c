#include "record/explain.h"

#include "analysis/profile/profile.h"
#include "base/memory.h"
#include "record/binary.h"
#include <stdio.h>
#include <string.h>

static bool is_loader(const char *path)
{
    return strncmp(basename(path), "ld-", strlen("ld-")) == 0 || strcmp(basename(path), "ld.so") == 0;
}

char *explain_unrecordable(const char *command, bool is_sampled)
{
    char path[PATH_MAX];
    if (!binary_find(command, path))
        return NULL;
    struct binary binary = binary_inspect(path);
    if (binary.kind == BINARY_SCRIPT) {
        snprintf(path, sizeof path, "%.*s", (int)strcspn(binary.interpreter, " \t"), binary.interpreter);
        binary = binary_inspect(path);
    }
    if (binary.is_foreign)
        return xasprintf("%s is built for another architecture, so it was not recorded; use a pmcb built for "
                         "that one",
                         path);
    if (binary.is_static && !is_loader(path))
        return xasprintf("%s is statically linked, so the shim cannot be preloaded and %s; "
                         "link it without -static",
                         path, is_sampled ? "its calls are sampled but not counted" : "it was not recorded");
    if (binary.is_privileged)
        return xasprintf("%s is setuid, setgid or has file capabilities, so the loader ignores LD_PRELOAD "
                         "and it was not recorded; profile a plain copy of it",
                         path);
    return NULL;
}

static bool lacks_hooks(const char *recording)
{
    failures_hold();
    struct profile *profile = profile_read(recording, NULL);
    failures_release();
    if (!profile)
        return false;
    unsigned flags = 0;
    for (size_t i = 0; i < profile->thread_count; i++)
        flags |= profile->threads[i].flags;
    profile_free(profile);
    return !(flags & THREAD_HAS_HOOKS);
}

void explain_script(const char *command, const char *recording)
{
    char path[PATH_MAX];
    if (!binary_find(command, path))
        return;
    struct binary binary = binary_inspect(path);
    if (binary.kind == BINARY_SCRIPT && lacks_hooks(recording))
        notice("%s is a script, so the profile shows '%s' and the programs that it ran, not the script's own "
               "functions",
               command, binary.interpreter);
}

void explain_damage(const char *recording)
{
    failures_hold();
    struct profile *profile = profile_read(recording, NULL);
    failures_release();
    if (!profile)
        return;
    for (size_t i = 0; i < profile->notice_count; i++)
        if (profile->notices[i].level == NOTICE_DAMAGE)
            notice("%s", profile->notices[i].text);
    profile_free(profile);
}
