#include "record/account.h"

#include "base/memory.h"
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct passwd *look_up(const char *name)
{
    const struct passwd *entry = getpwnam(name);
    char *end;
    unsigned long number = strtoul(name, &end, 10);
    if (entry || end == name || *end || number >= (uid_t)-1)
        return entry;
    return getpwuid((uid_t)number);
}

static struct account *account_new(const struct passwd *entry)
{
    struct account *account = xmalloc(sizeof *account);
    *account = (struct account){
        .name = xstrdup(entry->pw_name),
        .home = xstrdup(entry->pw_dir),
        .uid = entry->pw_uid,
        .gid = entry->pw_gid,
        .group_count = 1,
    };
    do
        account->groups = xreallocarray(account->groups, (size_t)account->group_count, sizeof(gid_t));
    while (getgrouplist(account->name, account->gid, account->groups, &account->group_count) < 0);
    return account;
}

bool account_find(const char *name, struct account **account)
{
    *account = NULL;
    if (!name)
        return true;
    const struct passwd *entry = look_up(name);
    if (!entry)
        return fail("--user: there is no user '%s'; 'getent passwd' lists the users", name);
    if (entry->pw_uid == geteuid())
        return true;
    if (geteuid() != 0)
        return fail("--user %s needs root; run pmcb-collect with sudo, or leave the option out", name);
    *account = account_new(entry);
    return true;
}

void account_free(struct account *account)
{
    if (!account)
        return;
    free(account->name);
    free(account->home);
    free(account->groups);
    free(account);
}

uid_t account_uid(const struct account *account)
{
    return account ? account->uid : (uid_t)-1;
}

gid_t account_gid(const struct account *account)
{
    return account ? account->gid : (gid_t)-1;
}

bool account_become(const struct account *account)
{
    return !account || (setgroups((size_t)account->group_count, account->groups) == 0 &&
                        setresgid(account->gid, account->gid, account->gid) == 0 &&
                        setresuid(account->uid, account->uid, account->uid) == 0);
}

bool account_may(const struct account *account, const char *path, int mode)
{
    if (!account)
        return access(path, mode) == 0;
    pid_t pid = fork();
    if (pid == 0)
        _exit(account_become(account) && access(path, mode) == 0 ? 0 : 1);
    int status;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

bool account_controls(const struct account *account, const char *path)
{
    if (!account)
        return false;
    char *copy = xstrdup(path), *directory = copy;
    bool controls;
    for (bool is_parent = false;; is_parent = true, directory = dirname(directory)) {
        struct stat status;
        if (lstat(directory, &status) != 0 || status.st_uid == account->uid)
            controls = true;
        else /* in a sticky parent, only an entry's owner can rename it */
            controls = !(is_parent && (status.st_mode & S_ISVTX)) && account_may(account, directory, W_OK);
        if (controls || strcmp(directory, "/") == 0)
            break;
    }
    free(copy);
    return controls;
}
