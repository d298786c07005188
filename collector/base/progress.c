#include "base/progress.h"
#include "base/terminal.h"
#include "base/units.h"
#include <time.h>
#include <unistd.h>

enum { FIRST_AFTER_MS = 1000, REDRAW_MS = 100 };

/* There is one stderr, and so one line of progress. */
static struct {
    const char *activity;
    uint64_t total, due_ms;
    bool drawn;
} progress;

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void progress_begin(const char *activity, uint64_t total)
{
    progress.activity = terminal_is_capable(stderr) ? activity : NULL;
    progress.total = total;
    progress.due_ms = now_ms() + FIRST_AFTER_MS;
}

void progress_begin_writing(FILE *out, uint64_t total)
{
    progress_begin(isatty(fileno(out)) ? NULL : "writing", total);
}

void progress_update(uint64_t done)
{
    if (!progress.activity || now_ms() < progress.due_ms)
        return;
    struct figure figure =
        progress.total ? format_percent((double)done / (double)progress.total) : format_count((double)done);
    fprintf(stderr, "\rpmcb: %s... %s\033[K", progress.activity, figure.text);
    progress.drawn = true;
    progress.due_ms = now_ms() + REDRAW_MS;
}

void progress_clear(void)
{
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    progress.drawn = false;
}

void progress_end(void)
{
    progress_clear();
    progress.activity = NULL;
}
