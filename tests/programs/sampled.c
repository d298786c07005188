/* Scenes for sampling, chosen by name. Each burns CPU time by the thread's own clock, so load changes
 * nothing. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))
#define INLINE static inline __attribute__((always_inline, no_instrument_function))

enum { MS = 1000000, PAGE = 4096 };

INLINE long cpu_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

INLINE void compute(long rounds)
{
    for (unsigned long x = 1; rounds > 0; rounds--) {
        x = x * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(x));
    }
}

#define FOR_MS(ms) for (long until = cpu_now() + (ms) * (long)MS; cpu_now() < until;)

FUNCTION void burn(long ms)
{
    FOR_MS(ms)
    compute(100000);
}

FUNCTION static int compare(const void *a, const void *b)
{
    burn(60);
    return *(const int *)a - *(const int *)b;
}

FUNCTION static void *sorter(void *unused)
{
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    return unused;
}

FUNCTION static void handler(int number)
{
    burn(number ? 60 : 0);
}

FUNCTION static void interrupted(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
}

FUNCTION static void forked(void)
{
    if (fork() == 0) {
        burn(60);
        _exit(0);
    }
    wait(NULL);
}

FUNCTION static void realigned(int size)
{
    _Alignas(64) volatile char aligned[64], varying[size];
    aligned[0] = varying[0] = 0;
    burn(60);
    aligned[1] = varying[0];
}

FUNCTION static void paths(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sorter, NULL);
    pthread_join(thread, NULL);
    interrupted();
    forked();
    realigned(100);
}

FUNCTION static void late(const char *library)
{
    ((void (*)(void (*)(long)))dlsym(dlopen(library, RTLD_NOW), "plugin"))(burn);
}

FUNCTION static void wide(void (*inner)(void))
{
    volatile char frame[1 << 20];
    frame[0] = 0;
    inner();
    frame[1] = frame[0];
}

FUNCTION static void long_left(void)
{
    burn(400);
}

FUNCTION static void short_left(void)
{
    compute(150000);
}

FUNCTION static void short_right(void)
{
    compute(150001);
}

FUNCTION static void from_left(void (*inner)(void))
{
    wide(inner);
}

FUNCTION static void from_right(void (*inner)(void))
{
    wide(inner);
}

/* The callers change behind a frame that no copy reaches past, and that is always at the same address. */
FUNCTION static void fickle(void)
{
    FOR_MS(300)
    {
        from_left(short_left);
        from_right(short_right);
    }
}

FUNCTION static void touch(long pages)
{
    volatile char *memory =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * PAGE, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        memory[i * PAGE] = 1;
}

FUNCTION static void park(void)
{
    int word = 0;
    syscall(SYS_futex, &word, FUTEX_WAIT, 0, &(struct timespec){0, 400 * MS});
}

FUNCTION static void make_keys(void)
{
    static char key[1 << 18];
    FOR_MS(100)
    if (getrandom(key, sizeof key, 0) < 0)
        exit(1);
}

FUNCTION static void copy(void)
{
    static char bytes[1 << 20];
    void *(*volatile move)(void *, const void *, size_t) = memmove;
    FOR_MS(100)
    move(bytes, bytes + 64, sizeof bytes - 64);
}

extern char __start_pattern[], __stop_pattern[];

__attribute__((section("pattern"), noinline, used, no_instrument_function)) void model(long count)
{
    while (count--)
        __asm__ volatile("");
}

FUNCTION static void generated(void)
{
    size_t size = (size_t)(__stop_pattern - __start_pattern);
    char path[64], *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_pattern, size);
    __builtin___clear_cache(code, code + size);
    mprotect(code, PAGE, PROT_READ | PROT_EXEC);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "not a line\n%lx %zx old\n%1$lx %2$zx JS:*spin wheel\n", (unsigned long)code, size);
    fclose(map);
    puts(path);
    FOR_MS(100)
    ((void (*)(long))code)(200000);
}

FUNCTION static void *worker(void *unused)
{
    burn(100);
    return unused;
}

FUNCTION static int await_line(void)
{
    char line[16];
    if (poll(&(struct pollfd){.events = POLLIN}, 1, -1) < 0)
        exit(3);
    return read(0, line, sizeof line) > 0;
}

/* Starts a thread for each line. */
FUNCTION static void serve(void)
{
    for (pthread_t thread; puts("ready"), fflush(stdout), await_line(); pthread_join(thread, NULL))
        pthread_create(&thread, NULL, worker, NULL);
}

int main(int count, char **words)
{
    for (int i = 1; i < count; i++) {
#define SCENE(name, statement)       \
    if (strcmp(words[i], name) == 0) \
    statement
        SCENE("burn", burn(100));
        SCENE("paths", paths());
        SCENE("late", late(words[i + 1]));
        SCENE("deep", from_left(long_left));
        SCENE("fickle", fickle());
        SCENE("faults", touch(20000));
        SCENE("park", park());
        SCENE("kernel", make_keys());
        SCENE("copy", copy());
        SCENE("generated", generated());
        SCENE("serve", serve());
        SCENE("stop", kill(getppid(), SIGSTOP));
        SCENE("continue", kill(getppid(), SIGCONT));
    }
    return 0;
}
