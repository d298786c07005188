/*
 * Programs for pmcb drill, chosen by the first argument. Work is measured in the thread's CPU time; with
 * -DIN_FAULTS it is a page fault for each 20 us instead, which no load on the machine can change.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))
#define HELPER static inline __attribute__((always_inline, no_instrument_function))

enum { US = 1000, MS = 1000000, PAGE = 4096, REQUESTS = 2000 };

HELPER long cpu_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

HELPER void fault(long count)
{
    char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++)
        pages[i * PAGE] = 1;
    munmap(pages, count * PAGE);
}

HELPER void spend(long ns)
{
#ifdef IN_FAULTS
    fault(ns / (20 * US));
#else
    for (long end = cpu_now() + ns; cpu_now() < end;)
        for (volatile int i = 0; i < 500; i++)
            continue;
#endif
}

FUNCTION void tiny(void)
{
    __asm__ volatile("");
}

FUNCTION void measure(long ns)
{
    spend(ns);
}

FUNCTION void allocate(void)
{
    fault(1);
}

FUNCTION void parse(void)
{
    for (int i = 0; i < 100; i++)
        tiny();
    measure(US);
#ifndef IN_FAULTS
    allocate();
#endif
}

/* One call in a hundred is slow. */
FUNCTION void layout(int request)
{
    measure(request % 100 ? 0 : 5 * MS);
}

FUNCTION void hidden(void)
{
    for (int request = 0; request < REQUESTS; request++) {
        parse();
        layout(request);
    }
}

#define CALLER(name)            \
    FUNCTION void name(long ns) \
    {                           \
        measure(ns);            \
    }
CALLER(north)
CALLER(east)
CALLER(south)
CALLER(west)
static void (*const callers[])(long) = {north, east, south, west};

FUNCTION void even(void)
{
    for (int i = 0; i < 40; i++)
        callers[i % 4](3 * MS);
}

/* Takes another path in each run, which it counts in a file. */
FUNCTION void fickle(void)
{
    FILE *runs = fopen("runs", "a");
    long run = ftell(runs);
    fputc('.', runs);
    fclose(runs);
    for (long i = 0; i <= run; i++)
        callers[run % 4](20 * MS);
}

FUNCTION void *doze(void *unused)
{
    usleep(200000);
    return unused;
}

int main(int argc, char **argv)
{
    const char *which = argc > 1 ? argv[1] : "hidden";
    pthread_t thread;
    puts("the command's own output");
    if (strcmp(which, "hidden") == 0)
        hidden();
    else if (strcmp(which, "even") == 0)
        even();
    else if (strcmp(which, "fickle") == 0)
        fickle();
    else if (strcmp(which, "input") == 0)
        callers[getchar() & 3](50 * MS);
    else if (strcmp(which, "crash") == 0)
        east(50 * MS), abort();
    else if (pthread_create(&thread, NULL, doze, NULL) == 0)
        pthread_join(thread, NULL);
    return 0;
}
