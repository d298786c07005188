/* The whole terminal, through ncurses. */
#ifndef PMCB_TOP_SCREEN_H
#define PMCB_TOP_SCREEN_H

#define NCURSES_NOMACROS
#include <curses.h>

/* After this, LINES and COLS are its size, and endwin() gives it back. */
bool screen_open(void);

/* Shows lines of escaped text, the first `bold_lines` in bold, and `footer` on the last line. */
void screen_show(const char *text, int bold_lines, const char *footer);

#endif
