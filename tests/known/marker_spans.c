// A B/E marker pair is a region with exact counters, and each marker knows its call path. Needs root.
#include "known.h"

static volatile char *pages;
static char begin[32], end[32];

FUNCTION void tiny(void)
{
    __asm__ volatile("");
}

FUNCTION void parse(int fd)
{
    mark(fd, begin);
    fault(&pages, 30);
    mark(fd, end);
    fault(&pages, 11);
}

int main(void)
{
    int fd = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    pages = fresh_pages(4100);
    sprintf(begin, "B|%d|parse", getpid());
    sprintf(end, "E|%d", getpid());
    for (int i = 0; i < 100; i++) {
        for (int k = 0; k < 1000 + i; k++)
            tiny();
        parse(fd);
    }
    expect("marker", "main;parse", begin, 100, "0");
    expect("region", "parse", "page-faults", 3000, "10");
}
