// Blocked time is charged to the call path that waited, and names the thread that ended it. Needs root.
#include "known.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;
static long lock_ns, sleep_ns;

FUNCTION void *holder(void *unused)
{
    pthread_setname_np(pthread_self(), "holder");
    for (int i = 0; i < 10; i++) {
        pthread_mutex_lock(&lock);
        pthread_barrier_wait(&step);
        nap(20 * MS);
        pthread_mutex_unlock(&lock);
        pthread_barrier_wait(&step);
    }
    return unused;
}

FUNCTION void update(void)
{
    long start = now();
    pthread_mutex_lock(&lock);
    lock_ns += now() - start;
    pthread_mutex_unlock(&lock);
}

FUNCTION void back_off(void)
{
    sleep_ns += nap(8 * MS);
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&thread, NULL, holder, NULL);
    for (int i = 0; i < 10; i++) {
        pthread_barrier_wait(&step);
        update();
        back_off();
        pthread_barrier_wait(&step);
    }
    pthread_join(thread, NULL);
    expect("wait", "main;update;pthread_mutex_lock", "holder", lock_ns, "10%");
    expect("wait", "main;back_off;nanosleep", "-", sleep_ns, "10%");
}
