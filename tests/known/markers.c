// Text written to the top-level trace_marker, by write() or by stdio, arrives once each. Needs root.
#include "known.h"

FUNCTION void announce(int fd)
{
    mark(fd, "phase-start\n");
}

int main(void)
{
    int fd = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    FILE *stream = fopen("/sys/kernel/tracing/trace_marker", "w");
    for (int i = 0; i < 500; i++)
        announce(fd);
    fputs("by-stdio:\"<b>&\\", stream);
    fclose(stream);
    expect("marker", "-", "phase-start", 500, "0");
    expect("marker", "-", "by-stdio:\"<b>&\\", 1, "0");
}
