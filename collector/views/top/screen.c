#include "views/top/screen.h"

#include "base/memory.h"
#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#define CURSES_LIBRARY "libncursesw.so.6"

enum { ATTRIBUTE_NONE = 0, ATTRIBUTE_REVERSE = 1 << 18, ATTRIBUTE_BOLD = 1 << 21 };

struct screen {
    void *terminal, *window;

    void *(*newterm)(const char *type, FILE *out, FILE *in);
    void (*delscreen)(void *terminal);
    int (*endwin)(void);
    int (*cbreak)(void);
    int (*noecho)(void);
    int (*curs_set)(int visibility);
    int (*keypad)(void *window, bool decodes);
    int (*getmaxx)(const void *window);
    int (*getmaxy)(const void *window);
    int (*werase)(void *window);
    int (*wattrset)(void *window, int attributes);
    int (*mvwaddnstr)(void *window, int y, int x, const char *text, int bytes);
    int (*wrefresh)(void *window);
    void (*wtimeout)(void *window, int milliseconds);
    int (*wgetch)(void *window);
};

static bool load(struct screen *screen, void *library)
{
#define LOAD(name) (screen->name = dlsym(library, #name))
    return LOAD(newterm) && LOAD(delscreen) && LOAD(endwin) && LOAD(cbreak) && LOAD(noecho) &&
           LOAD(curs_set) && LOAD(keypad) && LOAD(getmaxx) && LOAD(getmaxy) && LOAD(werase) &&
           LOAD(wattrset) && LOAD(mvwaddnstr) && LOAD(wrefresh) && LOAD(wtimeout) && LOAD(wgetch);
#undef LOAD
}

static bool start(struct screen *screen)
{
    void *library = dlopen(CURSES_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    void *const *standard_window = library ? dlsym(library, "stdscr") : NULL;
    if (!standard_window || !load(screen, library))
        return fail("cannot load " CURSES_LIBRARY "; install libncursesw6, or use --batch");
    setlocale(LC_CTYPE, "");
    screen->terminal = screen->newterm(NULL, stdout, stdin);
    if (!screen->terminal)
        return fail("ncurses does not know the terminal '%s'; set TERM=xterm, or use --batch",
                    getenv("TERM") ?: "");
    screen->window = *standard_window;
    screen->cbreak();
    screen->noecho();
    screen->curs_set(0);
    screen->keypad(screen->window, true);
    return true;
}

struct screen *screen_open(void)
{
    struct screen *screen = xcalloc(1, sizeof *screen);
    if (start(screen))
        return screen;
    free(screen);
    return NULL;
}

void screen_close(struct screen *screen)
{
    screen->endwin();
    screen->delscreen(screen->terminal);
    free(screen);
}

unsigned screen_width(const struct screen *screen)
{
    return (unsigned)screen->getmaxx(screen->window);
}

unsigned screen_height(const struct screen *screen)
{
    return (unsigned)screen->getmaxy(screen->window);
}

void screen_show(struct screen *screen, const char *text, unsigned bold_lines, const char *footer)
{
    unsigned last = screen_height(screen) - 1, width = screen_width(screen);
    screen->werase(screen->window);
    for (unsigned y = 0; y < last && *text; y++) {
        size_t length = strcspn(text, "\n");
        screen->wattrset(screen->window, y < bold_lines ? ATTRIBUTE_BOLD : ATTRIBUTE_NONE);
        screen->mvwaddnstr(screen->window, (int)y, 0, text, (int)length);
        text += length + (text[length] != '\0');
    }
    char *padded = xasprintf("%-*s", (int)width, footer);
    screen->wattrset(screen->window, ATTRIBUTE_REVERSE);
    screen->mvwaddnstr(screen->window, (int)last, 0, padded, (int)width);
    screen->wrefresh(screen->window);
    free(padded);
}

int screen_read_key(struct screen *screen, unsigned milliseconds)
{
    screen->wtimeout(screen->window, (int)milliseconds);
    return screen->wgetch(screen->window);
}
