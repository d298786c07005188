// Forks again and again while other threads start, load libraries and make new call paths.
// calls: main=1 child_work=100 note=100
// stack: main;child_work;note
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int stop;

static void *brief(void *unused)
{
    return usleep(10), unused;
}

static void *churn(void *loads)
{
    while (!stop) {
        pthread_t thread;
        void *library = loads ? dlopen("libm.so.6", RTLD_LAZY) : NULL;
        if (!pthread_create(&thread, NULL, brief, NULL))
            pthread_join(thread, NULL);
        if (library)
            dlclose(library);
    }
    return NULL;
}

static int note(void)
{
    return usleep(1);
}
static int child_work(void)
{
    return 7 + note();
}

int main(void)
{
    pthread_t threads[2];
    int good = 0;
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, churn, (void *)i);
    for (int i = 0; i < 100; i++) {
        int status = 0;
        if (fork() == 0)
            _exit(child_work());
        wait(&status);
        good += status == 7 << 8;
    }
    stop = 1;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%d children ended well\n", good);
}
