// Code that runs before the C library is initialised, and in the last flush of stdio; and the program
// sees no thread, child, signal setting or low descriptor that it did not make.
// calls: main=1 before_libc=1 count_entries=2 last_write=1
// stack: before_libc
#define _GNU_SOURCE
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int early;

static void before_libc(void)
{
    early = 1;
}
__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = before_libc;

static int count_entries(const char *path, int below)
{
    int count = 0;
    DIR *directory = opendir(path);
    for (struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.' && atoi(entry->d_name) < below;
    closedir(directory);
    return count;
}

static ssize_t last_write(void *unused, const char *text, size_t size)
{
    return write(1 + !!unused, text, size);
}

int main(void)
{
    int changed = 0;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        changed +=
            sigismember(&blocked, number) + (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN);
    }
    FILE *out = fopencookie(NULL, "w", (cookie_io_functions_t){.write = last_write});
    fprintf(out, "early %d, threads %d, low descriptors %d, signals %d, child %d\n", early,
            count_entries("/proc/self/task", 1 << 30), count_entries("/proc/self/fd", 900), changed,
            wait(NULL));
}
