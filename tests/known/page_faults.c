// Rare page faults belong to the function and the thread that took them, at any N.
// calls: often=500000 seldom=500000 never=1000000 elsewhere=1
#include "known.h"

static volatile char *mine, *theirs;

FUNCTION void never(void)
{
    __asm__ volatile("");
}
FUNCTION void often(int i)
{
    fault(&mine, i % 100 == 0);
}
FUNCTION void seldom(int i)
{
    fault(&mine, i % 100000 == 7 ? 200 : 0);
}
FUNCTION void *elsewhere(void *unused)
{
    return fault(&theirs, 3000), unused;
}

int main(void)
{
    pthread_t thread;
    mine = fresh_pages(6000);
    theirs = fresh_pages(3000);
    pthread_create(&thread, NULL, elsewhere, NULL);
    for (int i = 0; i < 500000; i++) {
        never();
        often(i);
        never();
        seldom(i);
    }
    pthread_join(thread, NULL);
    expect("self", "often", "page-faults", 5000, "10");
    expect("self", "seldom", "page-faults", 1000, "10");
    expect("self", "elsewhere", "page-faults", 3000, "10");
    expect("self", "never", "page-faults", 0, "10");
}
