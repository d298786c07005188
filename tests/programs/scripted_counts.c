/* scripted_counts SCENARIO: under fakepmu, spends known counts while the counters do something awkward. */
#include "../rigs/fakepmu/script.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

/* Most scenarios call these three once, and do something else in between. */
FUNCTION void before(void)
{
    fakepmu(FAKEPMU_RETIRE, 1000);
}

FUNCTION void during(void)
{
    fakepmu(FAKEPMU_RETIRE, 20000);
}

FUNCTION void after(void)
{
    fakepmu(FAKEPMU_RETIRE, 300000);
}

FUNCTION void plain(void)
{
    during();
}

FUNCTION void wrap_around(void)
{
    fakepmu(FAKEPMU_SET_REGISTERS, -250);
    during();
}

FUNCTION void positive_register(void)
{
    fakepmu(FAKEPMU_SET_REGISTERS, 0x7fffff00);
    during();
}

FUNCTION void moved_in_read(void)
{
    fakepmu(FAKEPMU_MOVE_IN_READ, 3);
    during();
    fakepmu(FAKEPMU_MOVE_IN_READ, 1);
}

FUNCTION void idle(void)
{
    __asm__ volatile("");
}

/* No time passes while the events are out, so nothing is to be scaled. */
FUNCTION void index_zero(void)
{
    during();
    fakepmu(FAKEPMU_SCHEDULE, 0);
    idle();
    fakepmu(FAKEPMU_SCHEDULE, 1);
}

FUNCTION void evicted_in_read(void)
{
    during();
    fakepmu(FAKEPMU_EVICT_IN_READ, 0);
    idle();
    fakepmu(FAKEPMU_SCHEDULE, 1);
}

FUNCTION void migrated(void)
{
    fakepmu(FAKEPMU_MIGRATE, 1);
    during();
    fakepmu(FAKEPMU_MIGRATE, 0);
}

/* The pages of the first two kinds of core grow old, both while the thread runs and while it sleeps. */
FUNCTION void on_third_kind(void)
{
    fakepmu(FAKEPMU_MIGRATE, 1);
    fakepmu(FAKEPMU_MIGRATE, 2);
    fakepmu(FAKEPMU_SLEEP, 5000000);
    during();
}

FUNCTION void slept(void)
{
    fakepmu(FAKEPMU_MIGRATE, 1);
    during();
    fakepmu(FAKEPMU_MIGRATE, 0);
    fakepmu(FAKEPMU_SLEEP, 5000000);
}

FUNCTION void descriptors_closed(void)
{
    closefrom(3);
    during();
}

static void *in_thread(void *unused)
{
    during();
    return unused;
}

FUNCTION void threads(void)
{
    pthread_t started[3];

    for (int i = 0; i < 3; i++)
        pthread_create(&started[i], NULL, in_thread, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(started[i], NULL);
}

FUNCTION void forked(void)
{
    if (!fork()) {
        during();
        exit(0);
    }
    wait(NULL);
}

FUNCTION void huge(void)
{
    fakepmu(FAKEPMU_RETIRE, (1L << 49) + 7);
}

FUNCTION void counted_a_quarter(long instructions)
{
    fakepmu(FAKEPMU_RETIRE, instructions / 4);
    fakepmu(FAKEPMU_SCHEDULE, 0);
    fakepmu(FAKEPMU_RETIRE, instructions / 4 * 3);
    fakepmu(FAKEPMU_SCHEDULE, 1);
}

FUNCTION void never_counted(void)
{
    fakepmu(FAKEPMU_SCHEDULE, 0);
    during();
}

/* However many groups there are, each has the same share of every function. */
enum { TURNS = 12 };

FUNCTION void rotating(void)
{
    for (int turn = 0; turn < TURNS; turn++) {
        before();
        during();
        after();
        fakepmu(FAKEPMU_ROTATE, 0);
    }
}

int main(int argc, char **argv)
{
#define SCENARIO(name) \
    {                  \
#name, name    \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(plain),
        SCENARIO(wrap_around),
        SCENARIO(positive_register),
        SCENARIO(moved_in_read),
        SCENARIO(index_zero),
        SCENARIO(evicted_in_read),
        SCENARIO(migrated),
        SCENARIO(on_third_kind),
        SCENARIO(slept),
        SCENARIO(descriptors_closed),
        SCENARIO(threads),
        SCENARIO(forked),
        SCENARIO(huge),
    };

    if (argc == 2 && !strcmp(argv[1], "multiplexed")) {
        counted_a_quarter(4000000);
        return 0;
    }
    if (argc == 2 && !strcmp(argv[1], "rotating")) {
        rotating();
        return 0;
    }
    if (argc == 2 && !strcmp(argv[1], "never_counted")) {
        never_counted();
        return 0;
    }
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (!strcmp(argv[1], scenarios[i].name)) {
            before();
            scenarios[i].run();
            after();
            return 0;
        }
    }
    return 2;
}
