// Puts a file of its own on every descriptor that is open or could be, until none is left, and then
// starts threads and a child. The file stays empty.
// env: PMCB_EVENTS=page-faults,task-clock
// calls: main=1 work=4 step=800000
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static _Thread_local unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static void *work(void *unused)
{
    for (int i = 0; i < 200000; i++)
        step();
    return unused;
}

int main(void)
{
    struct rlimit limit;
    struct stat status;
    pthread_t thread;
    int own = fileno(tmpfile());
    work(NULL);
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max = limit.rlim_max < 8192 ? limit.rlim_max : 8192;
    setrlimit(RLIMIT_NOFILE, &limit);
    for (int fd = own + 1; fd < (int)limit.rlim_cur; fd++)
        dup2(own, fd);
    work(NULL);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0)
        exit(work(NULL) != NULL);
    wait(NULL);
    int still_open = 0;
    for (int fd = own; fd < (int)limit.rlim_cur; fd++)
        still_open += fcntl(fd, F_GETFD) == 0;
    fstat(own, &status);
    printf("size %ld, offset %ld, lost %d\n", status.st_size, lseek(own, 0, SEEK_CUR),
           (int)limit.rlim_cur - own - still_open);
}
