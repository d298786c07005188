/* Prints its pid, then does what each line of its input says and answers "done". Exits when that ends. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))

static volatile unsigned state;

static FUNCTION void step(void)
{
    state = state * 69069 + 1;
}

static FUNCTION void work(long steps)
{
    for (long i = 0; i < steps; i++)
        step();
}

static FUNCTION void finale(void)
{
    state++;
}

static FUNCTION void *worker(void *unused)
{
    work(10);
    return unused;
}

static FUNCTION void run_threads(long count)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, worker, NULL) != 0 || pthread_join(thread, NULL) != 0)
            exit(1);
    }
}

static FUNCTION void *hang(void *unused)
{
    syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    return unused;
}

static FUNCTION void burn(void)
{
    for (int i = 0; i < 1000000; i++)
        state++;
}

static FUNCTION void touch(void)
{
    enum { BYTES = 1 << 16 };
    char *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < BYTES; i += 4096)
        pages[i] = 1;
    munmap(pages, BYTES);
}

/* Until more input comes: most time in burn(), most calls in step() and most faults in touch(). */
static FUNCTION void serve(void)
{
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 2) == 0) {
        burn();
        work(100);
        touch();
    }
}

static FUNCTION void die(const char *how)
{
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "_exit") == 0)
        _exit(3);
    if (strcmp(how, "segv") == 0)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    raise(SIGKILL);
}

static FUNCTION void obey(const char *verb, const char *object)
{
    long number = strtol(object, NULL, 10);
    pthread_t thread;
    if (strcmp(verb, "work") == 0)
        work(number);
    else if (strcmp(verb, "finale") == 0)
        finale();
    else if (strcmp(verb, "threads") == 0)
        run_threads(number);
    else if (strcmp(verb, "hang") == 0)
        pthread_create(&thread, NULL, hang, NULL);
    else if (strcmp(verb, "serve") == 0)
        serve();
    else if (strcmp(verb, "ignore") == 0)
        signal((int)number, SIG_IGN);
    else if (strcmp(verb, "daemon") == 0 && daemon(1, 1) != 0)
        exit(1);
    else if (strcmp(verb, "die") == 0)
        die(object);
}

int main(void)
{
    char line[64];
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", (int)getpid());
    while (fgets(line, sizeof line, stdin)) {
        char verb[sizeof line] = "", object[sizeof line] = "";
        if (sscanf(line, "%63s %63s", verb, object) > 0)
            obey(verb, object);
        printf("done %d\n", (int)getpid());
    }
    return 0;
}
