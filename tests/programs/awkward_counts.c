/* awkward_counts SCENARIO: known instruction counts in the arm64 guest, where one takes a ns. */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))
#define HELPER static inline __attribute__((always_inline, no_instrument_function))

HELPER void retire(unsigned long count)
{
    count /= 2;
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(count) : : "cc");
}

/* Not through the C library, where it would be a call of its own. */
HELPER void enter_kernel(long call)
{
    register long number __asm__("x8") = call, result __asm__("x0");
    __asm__ volatile("svc 0" : "=r"(result) : "r"(number) : "memory");
}

FUNCTION void small(void)
{
    retire(100);
}

/* With these between them, long segments are not simply all read. */
HELPER void many_calls(void)
{
    for (int i = 0; i < 40; i++)
        small();
}

FUNCTION void in_user(void)
{
    retire(100000);
}

FUNCTION void in_kernel(void)
{
    for (int i = 0; i < 200; i++)
        enter_kernel(SYS_getppid);
}

FUNCTION void uneven(void)
{
    for (int i = 0; i < 1600; i++) {
        many_calls();
        in_kernel();
        in_user();
    }
}

FUNCTION void large(void)
{
    retire(1000);
}

FUNCTION void steady(void)
{
    for (int i = 0; i < 60000; i++) {
        small();
        large();
    }
}

/* As the kernel does by itself when interrupts take too long. */
FUNCTION void throttled(void)
{
    int fd = open("/proc/sys/kernel/perf_event_max_sample_rate", O_WRONLY);
    if (write(fd, "250", 3) != 3)
        _exit(1);
    for (int i = 0; i < 10000; i++) { /* enough of the few ticks left that chance moves the sum little */
        small();
        small();
        small();
        in_user();
    }
}

/* Each level is a call path with one long segment. */
FUNCTION void odd_level(int left);

FUNCTION void even_level(int left)
{
    many_calls();
    retire(400000);
    odd_level(left);
}

FUNCTION void odd_level(int left)
{
    if (left)
        even_level(left - 1);
}

FUNCTION void levels(void)
{
    odd_level(200);
}

/* Recording is to be on from getppid until getuid. */
FUNCTION void triggered(void)
{
    for (int i = 0; i < 200; i++) {
        retire(50000);
        enter_kernel(SYS_getppid);
        retire(100000);
        enter_kernel(SYS_getuid);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"uneven", uneven},
                     {"steady", steady},
                     {"throttled", throttled},
                     {"levels", levels},
                     {"triggered", triggered}};

    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (!strcmp(argv[1], scenarios[i].name)) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
