/* The whole terminal, through ncurses, which is loaded only here and only when needed. */
#ifndef PMCB_TOP_SCREEN_H
#define PMCB_TOP_SCREEN_H

#include <stdbool.h>

/* Other keys are their characters. These values are fixed by the curses ABI. */
enum screen_key {
    SCREEN_NO_KEY = -1,
    SCREEN_DOWN = 0402,
    SCREEN_UP = 0403,
    SCREEN_LEFT = 0404,
    SCREEN_RIGHT = 0405,
    SCREEN_HOME = 0406,
    SCREEN_PAGE_DOWN = 0522,
    SCREEN_PAGE_UP = 0523,
    SCREEN_END = 0550,
};

struct screen;

/* Prints its errors. */
struct screen *screen_open(void);
void screen_close(struct screen *screen);

unsigned screen_width(const struct screen *screen);
unsigned screen_height(const struct screen *screen);

/* Shows lines of escaped text, the first `bold_lines` in bold, and `footer` on the last line. */
void screen_show(struct screen *screen, const char *text, unsigned bold_lines, const char *footer);

/* A change of size counts as a key. */
int screen_read_key(struct screen *screen, unsigned milliseconds);

#endif
