#include "ftrace/tracepoints.h"

#include "base/memory.h"
#include "common/suggest.h"
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <tracefs.h>

static const struct role {
    const char *system, *event;
    const char *fields[MAX_ROLE_FIELDS];
} roles[] = {
    [ROLE_MARKER] = {"ftrace", "print", {"buf"}},
    [ROLE_FUNCTION] = {"ftrace", "function", {"ip", "parent_ip"}},
    [ROLE_SWITCH] = {"sched", "sched_switch", {"prev_comm", "prev_state", "next_comm", "next_pid"}},
    [ROLE_WAKING] = {"sched", "sched_waking", {"pid"}},
    [ROLE_NEW_TASK] = {"task", "task_newtask", {"pid", "clone_flags"}},
    [ROLE_EXEC] = {"sched", "sched_process_exec", {NULL}},
    [ROLE_GETTID] = {"syscalls", "sys_exit_gettid", {"ret"}},
};

static struct tracepoint *add(struct tracepoints *tracepoints, struct tep_event *event)
{
    size_t id = (size_t)event->id;
    while (tracepoints->id_limit <= id)
        *APPEND(tracepoints->by_id, tracepoints->id_limit) = NULL;
    if (!tracepoints->by_id[id]) {
        tracepoints->by_id[id] = xcalloc(1, sizeof(struct tracepoint));
        tracepoints->by_id[id]->event = event;
        tracepoints->by_id[id]->name = xasprintf("%s:%s", event->system, event->name);
    }
    return tracepoints->by_id[id];
}

static struct tracepoint *load(struct tracepoints *tracepoints, const char *system, const char *name)
{
    struct tep_event *event = tep_find_event_by_name(tracepoints->tep, system, name);
    if (!event) {
        int size;
        char *path = xasprintf("events/%s/%s/format", system, name);
        char *format = tracefs_instance_file_read(NULL, path, &size);
        free(path);
        if (!format)
            return NULL;
        /* One whose print format is beyond libtraceevent still has its fields. */
        tep_parse_event(tracepoints->tep, format, (unsigned long)size, system);
        if (strcmp(system, "ftrace") != 0 && (strstr(format, "%ps") || strstr(format, "%pS")))
            tracepoints->prints_symbols = true;
        free(format);
        event = tep_find_event_by_name(tracepoints->tep, system, name);
    }
    return event && event->id > 0 && event->id <= UINT16_MAX ? add(tracepoints, event) : NULL;
}

static bool load_role(struct tracepoints *tracepoints, enum tracepoint_role role)
{
    struct tracepoint *tracepoint = load(tracepoints, roles[role].system, roles[role].event);
    if (!tracepoint)
        return false;
    for (unsigned i = 0; i < MAX_ROLE_FIELDS && roles[role].fields[i]; i++)
        if (!(tracepoint->fields[i] = tep_find_field(tracepoint->event, roles[role].fields[i])))
            return false;
    tracepoint->role = role;
    return true;
}

bool tracepoints_load(struct tracepoints *tracepoints)
{
    *tracepoints = (struct tracepoints){.tep = tep_alloc()};
    if (!tracepoints->tep)
        out_of_memory();
    tep_set_long_size(tracepoints->tep, sizeof(long));

    load_role(tracepoints, ROLE_FUNCTION);
    load_role(tracepoints, ROLE_EXEC);
    if (!in_root_pid_namespace())
        load_role(tracepoints, ROLE_GETTID);
    return load_role(tracepoints, ROLE_MARKER) && load_role(tracepoints, ROLE_SWITCH) &&
           load_role(tracepoints, ROLE_WAKING) && load_role(tracepoints, ROLE_NEW_TASK);
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    for (size_t id = 0; id < tracepoints->id_limit; id++) {
        if (tracepoints->by_id[id])
            free(tracepoints->by_id[id]->name);
        free(tracepoints->by_id[id]);
    }
    free(tracepoints->by_id);
    if (tracepoints->tep)
        tep_free(tracepoints->tep);
}

/* Returns how many match. */
static size_t request_matching(struct tracepoints *tracepoints, const char *systems, const char *events)
{
    char *pattern = xasprintf("%s/events/%s/%s/enable", tracefs_tracing_dir(), systems, events);
    size_t count = 0, prefix = strlen(tracefs_tracing_dir()) + strlen("/events/");
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *rest = found.gl_pathv[i] + prefix;
        const char *system = strsep(&rest, "/"), *event = strsep(&rest, "/");
        struct tracepoint *tracepoint = event ? load(tracepoints, system, event) : NULL;
        if (tracepoint) {
            tracepoint->requested = true;
            count++;
        }
    }
    globfree(&found);
    free(pattern);
    return count;
}

static bool request(struct tracepoints *tracepoints, const char *item)
{
    char *copy = xstrdup(item), *event = copy;
    const char *system = strsep(&event, ":/");
    size_t count;
    if (event)
        count = strchr(event, '/')
                    ? 0
                    : request_matching(tracepoints, *system ? system : "*", *event ? event : "*");
    else if (!(count = request_matching(tracepoints, system, "*")))
        count = request_matching(tracepoints, "*", system);
    free(copy);
    return count > 0;
}

static void explain_unknown(const char *item)
{
    char *all = tracefs_instance_file_read(NULL, "available_events", NULL), *rest = all;
    struct suggestion suggestion = {.typed = item};
    for (char *name; (name = strsep(&rest, "\n"));) {
        if (strchr(item, ':')) {
            suggestion_offer(&suggestion, name);
        } else {
            suggestion_offer(&suggestion, strsep(&name, ":"));
            suggestion_offer(&suggestion, name ? name : "");
        }
    }
    if (suggestion.best)
        print_failure("--kernel-events: no tracepoint matches '%.200s'; did you mean %s?", item,
                      suggestion.best);
    else
        print_failure("--kernel-events: no tracepoint matches '%.200s'; %s/available_events lists them", item,
                      tracefs_tracing_dir());
    free(all);
}

bool tracepoints_request(struct tracepoints *tracepoints, const char *list)
{
    char item[256];
    while (list_next(&list, item, sizeof item)) {
        if (*item && !request(tracepoints, item)) {
            explain_unknown(item);
            return false;
        }
    }
    char *strings = tracefs_instance_file_read(NULL, "printk_formats", NULL);
    if (strings)
        tep_parse_printk_formats(tracepoints->tep, strings);
    free(strings);
    return true;
}

void tracepoints_load_symbols(struct tracepoints *tracepoints)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return;
    /* Only code is wanted, which is less than half of it. A line is "address type name". */
    for (char line[1024], *type; fgets(line, sizeof line, file);) {
        unsigned long long address = strtoull(line, &type, 16);
        if (address && strlen(type) > 3 && strchr("tTwW", type[1])) {
            char *name = type + 3;
            name[strcspn(name, " \t\n")] = '\0';
            tep_register_function(tracepoints->tep, name, address, NULL);
        }
    }
    fclose(file);
}

const struct tracepoint *tracepoints_enable(const struct tracepoints *tracepoints,
                                            const struct instance *instance)
{
    const struct tracepoint *failed = NULL;
    int error = 0;
    for (size_t id = 0; id < tracepoints->id_limit; id++) {
        const struct tracepoint *tracepoint = tracepoints->by_id[id];
        if (!tracepoint || strcmp(tracepoint->event->system, "ftrace") == 0)
            continue;
        char file[PATH_MAX];
        snprintf(file, sizeof file, "events/%s/%s/enable", tracepoint->event->system,
                 tracepoint->event->name);
        if (!instance_write(instance, file, "1")) {
            failed = tracepoint;
            error = errno;
        }
    }
    errno = error;
    return failed;
}
