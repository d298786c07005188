/*
 * scale busy COUNT THREADS   each thread makes COUNT calls; prints CPU seconds for one call
 * scale threads COUNT        starts and joins threads one by one; prints seconds for one
 * scale processes COUNT      the same for fork and exec
 * scale resident COUNT       keeps COUNT threads alive; prints resident bytes for one
 */
#include "timer.h"
#include <err.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_THREADS = 1024 };

static long calls_each;
static pthread_t threads[MAX_THREADS];
static pthread_barrier_t everyone;

__attribute__((noinline)) static void leaf(void)
{
    __asm__ volatile("");
}

static void *make_calls(void *unused)
{
    for (long i = calls_each; i > 0; i--)
        leaf();
    return unused;
}

static void *stay(void *unused)
{
    leaf();
    pthread_barrier_wait(&everyone);
    pthread_barrier_wait(&everyone);
    return unused;
}

static void start_threads(long count, void *(*body)(void *))
{
    for (long i = 0; i < count; i++)
        if (i == MAX_THREADS || pthread_create(&threads[i], NULL, body, NULL))
            errx(1, "cannot start thread %ld", i);
}

static void join_threads(long count)
{
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static double busy(long count, long thread_count)
{
    double start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);

    calls_each = count;
    start_threads(thread_count, make_calls);
    join_threads(thread_count);
    return (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start) / (double)(count * thread_count);
}

static double short_threads(long count)
{
    double start = seconds();

    calls_each = 1;
    for (long i = 0; i < count; i++) {
        start_threads(1, make_calls);
        join_threads(1);
    }
    return (seconds() - start) / (double)count;
}

static double short_processes(long count, char *self)
{
    double start = seconds();

    for (long i = 0; i < count; i++) {
        if (!fork())
            _exit(execl(self, self, NULL));
        wait(NULL);
    }
    return (seconds() - start) / (double)count;
}

static double resident_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    long pages;

    if (!file || fscanf(file, "%*d %ld", &pages) != 1)
        err(1, "/proc/self/statm");
    fclose(file);
    return (double)(pages * sysconf(_SC_PAGESIZE));
}

static double resident(long count)
{
    double before = resident_bytes();

    pthread_barrier_init(&everyone, NULL, count + 1);
    start_threads(count, stay);
    pthread_barrier_wait(&everyone);

    double during = resident_bytes();

    pthread_barrier_wait(&everyone);
    join_threads(count);
    return (during - before) / (double)count;
}

int main(int argc, char **argv)
{
    long count = count_argument(argc, argv, 2, 1);

    if (argc < 2)
        return 0;
    printf("%.9g\n", !strcmp(argv[1], "busy")        ? busy(count, count_argument(argc, argv, 3, 1))
                     : !strcmp(argv[1], "threads")   ? short_threads(count)
                     : !strcmp(argv[1], "processes") ? short_processes(count, argv[0])
                                                     : resident(count));
}
