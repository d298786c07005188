#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"

/* libdebuginfod would wait 90 s for each module. The user's DEBUGINFOD_TIMEOUT replaces this limit. */
enum { SECONDS_BEFORE_EXPLAINING = 1, SECONDS_WITHOUT_DATA = 10 };

enum state { NOT_SET_UP, NOT_LOADED, READY, NO_LIBRARY, NO_ANSWER };

struct debuginfod {
    enum state state;
    void *client;
    int (*find_debuginfo)(void *client, const unsigned char *id, int id_size, char **path);
    void (*end)(void *client);
};

/* The fetch in progress. libdebuginfod's callback has no argument to carry it. */
static struct {
    double start, last_data;
    long received;
    bool explained, abandoned;
} fetch;

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int on_progress(void *client, long received, long size)
{
    (void)client, (void)size;
    double now = seconds_now();
    if (received != fetch.received)
        fetch.last_data = now;
    fetch.received = received;
    if (!fetch.explained && now - fetch.start > SECONDS_BEFORE_EXPLAINING) {
        notice("fetching names from debuginfod; unset DEBUGINFOD_URLS to do without");
        fetch.explained = true;
    }
    fetch.abandoned = now - fetch.last_data > SECONDS_WITHOUT_DATA && !getenv("DEBUGINFOD_TIMEOUT");
    return fetch.abandoned;
}

static enum state load(struct debuginfod *debuginfod)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return NO_LIBRARY;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    void (*set_progress)(void *, int (*)(void *, long, long)) = dlsym(library, "debuginfod_set_progressfn");
    debuginfod->find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod->end = dlsym(library, "debuginfod_end");
    if (!begin || !set_progress || !debuginfod->find_debuginfo || !debuginfod->end)
        return NO_LIBRARY;
    debuginfod->client = begin();
    if (!debuginfod->client)
        return NO_LIBRARY;
    set_progress(debuginfod->client, on_progress);
    return READY;
}

struct debuginfod *debuginfod_new(void)
{
    struct debuginfod *debuginfod = xcalloc(1, sizeof *debuginfod);
    const char *servers = getenv("DEBUGINFOD_URLS");
    debuginfod->state = servers && *servers ? NOT_LOADED : NOT_SET_UP;
    return debuginfod;
}

void debuginfod_free(struct debuginfod *debuginfod)
{
    if (debuginfod->client)
        debuginfod->end(debuginfod->client);
    free(debuginfod);
}

bool debuginfod_fetch(struct debuginfod *debuginfod, struct elf_file *found, struct build_id id)
{
    if (id.size == 0)
        return false;
    if (debuginfod->state == NOT_LOADED)
        debuginfod->state = load(debuginfod);
    if (debuginfod->state != READY)
        return false;
    fetch.start = fetch.last_data = seconds_now();
    fetch.received = 0;
    int fd = debuginfod->find_debuginfo(debuginfod->client, id.bytes, (int)id.size, NULL);
    if (fd < 0 && fetch.abandoned)
        debuginfod->state = NO_ANSWER;
    if (fd < 0 || elf_file_adopt(found, fd) != 0)
        return false;
    if (elf_file_has_build_id(found, id))
        return true;
    elf_file_close(found);
    return false;
}

const char *debuginfod_advice(const struct debuginfod *debuginfod)
{
    switch (debuginfod->state) {
    case NOT_SET_UP:
        return ", or set DEBUGINFOD_URLS";
    case NO_LIBRARY:
        return ", or install libdebuginfod1 so that DEBUGINFOD_URLS takes effect";
    case NO_ANSWER:
        return ", or check DEBUGINFOD_URLS: the server did not answer";
    default:
        return "";
    }
}
