#include "live/truncation.h"
#include "base/memory.h"
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

static struct watched {
    struct arena *arena;
    struct watched *next;
} * watched;

static struct sigaction previous;
static uintptr_t page_size;

static bool is_in_arena(uintptr_t address)
{
    for (const struct watched *entry = watched; entry; entry = entry->next)
        for (unsigned i = 0; i < MAX_WINDOWS && entry->arena->windows[i]; i++)
            if (address - (uintptr_t)entry->arena->windows[i] < (uintptr_t)WINDOW_PAGES * PAGE_BYTES)
                return true;
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    uintptr_t address = (uintptr_t)info->si_addr;
    (void)context;
    if (!is_in_arena(address) || mmap((void *)(address & -page_size), page_size, PROT_READ | PROT_WRITE,
                                      MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        sigaction(number, &previous, NULL);
}

void survive_truncation(struct arena *arena)
{
    struct watched *entry = xcalloc(1, sizeof *entry);
    entry->arena = arena;
    if (!watched) {
        page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
                  &previous);
    }
    LL_PREPEND(watched, entry);
}

void forget_truncation(struct arena *arena)
{
    struct watched *entry;
    LL_SEARCH_SCALAR(watched, entry, arena, arena);
    if (!entry)
        return;
    LL_DELETE(watched, entry);
    free(entry);
    if (!watched)
        sigaction(SIGBUS, &previous, NULL);
}
