#include "sampling/listed_names.h"

#include "base/tables.h"
#include "common/system.h"
#include <unistd.h>

struct wanted_names {
    struct logged_name *all; /* sorted by address, each once */
    size_t count;
};

static int compare_addresses(const void *left, const void *right)
{
    return ORDER(((const struct logged_name *)left)->address, ((const struct logged_name *)right)->address);
}

static struct wanted_names addresses_in(const struct journal *journal, uint32_t module, size_t first_frame)
{
    struct logged_name *all = NULL;
    size_t count = 0, distinct = 0;
    for (size_t i = first_frame; i < journal->tree.count; i++)
        if (journal->tree.frames[i].module == module)
            *APPEND(all, count) =
                (struct logged_name){.module = module, .address = journal->tree.frames[i].address};
    SORT(all, count, compare_addresses);
    for (size_t i = 0; i < count; i++)
        if (!distinct || all[i].address != all[distinct - 1].address)
            all[distinct++] = all[i];
    return (struct wanted_names){all, distinct};
}

static size_t first_from(const struct wanted_names *wanted, uint64_t address)
{
    size_t low = 0;
    for (size_t high = wanted->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (wanted->all[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void set_name(struct logged_name *entry, uint64_t start, const char *name, size_t length)
{
    free(entry->name);
    entry->name = xstrndup(name, length);
    entry->start = start;
}

static void store(struct journal *journal, struct wanted_names *wanted)
{
    for (size_t i = 0; i < wanted->count; i++) {
        if (wanted->all[i].name)
            put_logged_name(&journal->fields, &wanted->all[i]);
        free(wanted->all[i].name);
    }
    free(wanted->all);
}

/* A line is "ADDRESS TYPE NAME". It has no size, so a function reaches to the next symbol. */
void name_kernel_frames(struct journal *journal)
{
    struct wanted_names wanted = addresses_in(journal, MODULE_OF_KERNEL, 1);
    FILE *symbols = wanted.count ? fopen("/proc/kallsyms", "re") : NULL;
    char *line = NULL, *rest;
    for (size_t size = 0; symbols && getline(&line, &size, symbols) > 0;) {
        uint64_t start = strtoull(line, &rest, 16);
        size_t at = first_from(&wanted, start);
        if (start && at < wanted.count && start > wanted.all[at].start && strlen(rest) > strlen(" t "))
            set_name(&wanted.all[at], start, rest + strlen(" t "), strcspn(rest + strlen(" t "), "\t\n"));
    }
    for (size_t i = 1; i < wanted.count; i++)
        if (!wanted.all[i].name && wanted.all[i - 1].name)
            set_name(&wanted.all[i], wanted.all[i - 1].start, wanted.all[i - 1].name, MAX_TEXT_BYTES);
    if (symbols)
        fclose(symbols);
    free(line);
    store(journal, &wanted);
}

static bool is_map_of(int fd, pid_t pid, time_t started)
{
    char path[32];
    struct stat map, process;
    snprintf(path, sizeof path, "/proc/%d", (int)pid);
    return fstat(fd, &map) == 0 && S_ISREG(map.st_mode) && map.st_mtime >= started - 1 &&
           (map.st_uid == geteuid() || (stat(path, &process) == 0 && map.st_uid == process.st_uid));
}

FILE *perf_map_open(pid_t pid, pid_t own_pid, time_t started)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/root/tmp/perf-%d.map", (int)pid, (int)own_pid);
    int fd = open_plainly(path, O_RDONLY);
    if (fd < 0 && pid == own_pid) /* it may have just ended */
        fd = open_plainly(strstr(path, "/tmp/"), O_RDONLY);
    if (fd >= 0 && is_map_of(fd, pid, started))
        return fdopen(fd, "r");
    if (fd >= 0)
        close(fd);
    return NULL;
}

/* A line is "START SIZE NAME". */
void name_generated_frames(struct journal *journal, uint32_t module, size_t first_frame, FILE *perf_map)
{
    struct wanted_names wanted = addresses_in(journal, module, first_frame);
    char *line = NULL, *rest;
    rewind(perf_map);
    for (size_t size = 0; wanted.count && getline(&line, &size, perf_map) > 0;) {
        uint64_t start = strtoull(line, &rest, 16), bytes = strtoull(rest, &rest, 16);
        rest += strspn(rest, " \t");
        size_t length = strcspn(rest, "\r\n");
        for (size_t at = first_from(&wanted, start);
             length && at < wanted.count && wanted.all[at].address - start < bytes; at++)
            set_name(&wanted.all[at], start, rest, length);
    }
    free(line);
    store(journal, &wanted);
}
