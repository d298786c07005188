#include "record/family.h"

#include "base/memory.h"
#include <dirent.h>
#include <stdio.h>
#include <string.h>

struct listed_process {
    struct relative self;
    pid_t parent;
};

/* The last number of NSpid is the one that a process in a container has for itself. */
static struct listed_process read_process(pid_t pid)
{
    struct listed_process process = {{pid, pid}, 0};
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", (int)pid);
    FILE *status = fopen(line, "re");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, "PPid:\t", strlen("PPid:\t")) == 0)
            process.parent = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
        else if (strncmp(line, "NSpid:\t", strlen("NSpid:\t")) == 0)
            process.self.own_pid = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
    }
    if (status)
        fclose(status);
    return process;
}

static bool is_member(const struct family *family, pid_t pid)
{
    for (size_t i = 0; i < family->count; i++)
        if (family->members[i].pid == pid)
            return true;
    return false;
}

void family_update(struct family *family, pid_t head)
{
    if (!family->count)
        *APPEND(family->members, family->count) = read_process(head).self;
    struct listed_process *all = NULL;
    size_t count = 0;
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && !is_member(family, pid))
            *APPEND(all, count) = read_process(pid);
    }
    if (proc)
        closedir(proc);
    for (size_t member = 0; member < family->count; member++)
        for (size_t i = 0; i < count; i++)
            if (all[i].parent == family->members[member].pid && !is_member(family, all[i].self.pid))
                *APPEND(family->members, family->count) = all[i].self;
    free(all);
}

bool family_has(const struct family *family, pid_t own_pid)
{
    for (size_t i = 0; i < family->count; i++)
        if (family->members[i].own_pid == own_pid)
            return true;
    return false;
}
