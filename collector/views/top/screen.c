#include "views/top/screen.h"

#include "base/memory.h"
#include <string.h>

bool screen_open(void)
{
    if (!newterm(NULL, stdout, stdin))
        return fail("ncurses does not know the terminal '%s'; set TERM=xterm, or use --batch",
                    getenv("TERM") ?: "");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    return true;
}

void screen_show(const char *text, int bold_lines, const char *footer)
{
    erase();
    for (int y = 0; y < LINES - 1 && *text; y++) {
        size_t length = strcspn(text, "\n");
        attrset(y < bold_lines ? A_BOLD : A_NORMAL);
        mvaddnstr(y, 0, text, (int)length);
        text += length + (text[length] != '\0');
    }
    attrset(A_REVERSE);
    mvprintw(LINES - 1, 0, "%-*.*s", COLS, COLS, footer);
    refresh();
}
