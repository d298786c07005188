// No hooks and no frame pointers: library calls still get counts and call chains, through 2 MiB of stack.
// build: gcc -fno-instrument-functions -fomit-frame-pointer -fno-optimize-sibling-calls
// env: PMCB_CALLS=nanosleep,write,getppid
#include "known.h"

static long save_ns, load_ns;

FUNCTION static void pause_for(long *sum, long ns)
{
    *sum += nap(ns);
}
FUNCTION static void save(void)
{
    pause_for(&save_ns, 30 * MS);
}

FUNCTION static void load(void)
{
    volatile char large[2 << 20];
    large[0] = 0;
    pause_for(&load_ns, 10 * MS + large[0]);
}

int main(void)
{
    int null = open("/dev/null", O_WRONLY);
    for (int round = 0; round < 4; round++) {
        save();
        load();
        for (int i = 0; i < 5000; i++)
            mark(null, getppid() ? "x" : "y");
    }
    expect("calls", "nanosleep", "-", 8, "0");
    expect("calls", "write", "-", 20000, "0");
    expect("calls", "getppid", "-", 20000, "0");
    expect("path", "main;save;pause_for;nanosleep", "wall", save_ns, "5%");
    expect("path", "main;load;pause_for;nanosleep", "wall", load_ns, "5%");
}
