/* The PMCB_ variables. Each is also an option of pmcb-collect. */
#ifndef PMCB_SETTINGS_H
#define PMCB_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* X(variable without PMCB_, option, argument, default, meaning) */
#define FOR_EACH_SETTING(X)                                                                                  \
    X(EVERY, "every", "N", "64",                                                                             \
      "measure one boundary in N on average; 1 measures all; auto fits N to the cost of a read")             \
    X(EVENTS, "events", "LIST", "page-faults, and cycles,instructions with a PMU",                           \
      "up to 8 counters, by perf's or libpfm4's names, or the presets ipc, cache, branches, tlb and "        \
      "topdown; user mode only unless marked :k or :uk")                                                     \
    X(DIR, "dir", "DIR", "pmcb.data",                                                                        \
      "where the shim records; all runs in a directory named here are merged")                               \
    X(CALLS, "calls", "LIST", "io,lock,sleep",                                                               \
      "library calls to interpose: names, globs, the groups io, lock, sleep and alloc, or none; +ITEM adds " \
      "to the default")                                                                                      \
    X(HOOKS, "hooks", "LIST", "",                                                                            \
      "functions to hook at run time, with no rebuild: all, or GLOB and GLOB@MODULE")                        \
    X(TINY, "tiny", "HOW", "count for run-time hooks, measure for compilers'",                               \
      "hot, tiny functions are only counted, with sampled costs (count), or keep full hooks (measure)")      \
    X(EXACT, "exact", "GLOBS", "", "functions whose every call is measured, whatever N is")                  \
    X(SKIP, "skip", "GLOBS", "", "functions that are left out; their cost goes to the caller")               \
    X(ON, "on", "TRIGGERS", "", "start recording at f, f%return, marker:TEXT or tracepoint:SYSTEM:EVENT")    \
    X(OFF, "off", "TRIGGERS", "", "stop recording at such a trigger")                                        \
    X(PAUSED, "paused", "0|1", "0", "1 starts paused, until pmcb resume or pmcb_resume()")                   \
    X(TIMELINE, "timeline", "SIZE", "512M",                                                                  \
      "size limit of the timeline, past which the newest part is kept")                                      \
    X(READ, "read", "HOW", "auto",                                                                           \
      "read counters in user space (user), by read() (syscall), or the faster way")

enum setting {
#define X(name, ...) SETTING_##name,
    FOR_EACH_SETTING(X)
#undef X
        SETTING_COUNT
};

struct setting_info {
    const char *variable, *option, *argument, *fallback, *meaning;
};
extern const struct setting_info setting_table[SETTING_COUNT];

/* Set by the shim or the launcher, so that descendants join the run. It names the .run file. */
#define RUN_VARIABLE "PMCB_RUN"

#define TRIGGER_RETURN "%return"
#define TRIGGER_MARKER "marker:"
#define TRIGGER_TRACEPOINT "tracepoint:"

enum { EVERY_AUTO = 0, EVERY_MAX = 1 << 20, MAX_TRIGGERS = 16, MESSAGE_BYTES = 512 };

enum read_preference { PREFER_FASTER, PREFER_USER, PREFER_SYSCALL };

struct settings {
    const char *text[SETTING_COUNT]; /* NULL if unset or empty */
    uint32_t every;
    uint64_t timeline_bytes;
    bool paused;
    enum read_preference read;
    bool counts_tiny_patched, counts_tiny_compiled; /* by the kind of their hooks */
};

/*
 * Checks `text`, wherever it came from, and fills in the rest, except for the names of events (events.h).
 * On failure `error` is one line that names the cause and the fix.
 */
bool settings_parse(struct settings *settings, char error[MESSAGE_BYTES]);
bool settings_read(struct settings *settings, char *const *environment, char error[MESSAGE_BYTES]);

/* NULL if the variable is unset or empty. */
const char *environment_value(char *const *environment, const char *variable);

/* Finds a PMCB_ variable that looks like a misspelt setting; `message` says which was meant. */
bool settings_find_misspelt(char *const *environment, char message[MESSAGE_BYTES]);

/*
 * Copies the next item of a comma-separated list to `item`, without the spaces around it, and
 * advances `*list`. Commas inside <> or (), or after a backslash, belong to the item.
 */
bool list_next(const char **list, char *item, size_t size);

#endif
