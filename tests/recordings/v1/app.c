/* The program that was recorded here, with PMCB_EVERY=1 PMCB_EVENTS=page-faults PMCB_EXACT=parse. */
#include "pmcb.h"
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static void touch(int pages)
{
    volatile char *memory = mmap(NULL, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < pages; i++)
        memory[i * 4096] = 1;
}

static int parse(int depth)
{
    touch(2);
    return depth ? parse(depth - 1) + 1 : 0;
}

static void *doze(void *unused)
{
    usleep(2000);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, doze, NULL);
    pmcb_region_begin("load");
    for (int i = 0; i < 3; i++)
        parse(i);
    pmcb_region_end();
    pmcb_mark("loaded");
    return pthread_join(thread, NULL);
}
