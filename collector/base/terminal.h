/* What the terminal behind a stream can show. */
#ifndef PMCB_TERMINAL_H
#define PMCB_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_YELLOW, STYLE_GREEN, STYLE_CYAN };

enum { UNLIMITED_WIDTH = 1 << 20 };

/* COLUMNS, or the terminal's width, or UNLIMITED_WIDTH for a file or pipe, where nothing is cut. */
unsigned terminal_width(FILE *out);

/* The width at which sentences are broken. */
unsigned terminal_prose_width(FILE *out);

/* True for a terminal that can move its cursor. */
bool terminal_is_capable(FILE *out);

/* True if `out` is such a terminal and NO_COLOR is unset or empty. */
bool terminal_has_colour(FILE *out);

/* True if the user's locale is UTF-8, so that lines and bars can be drawn with more than ASCII. */
bool terminal_has_unicode(void);

/* The sequence that starts a style (STYLE_PLAIN ends it), or "" without colour. */
const char *terminal_style(FILE *out, enum style style);

/* Prints a sentence, broken to fit, or a line that loses its middle to fit. Both may hold users' text. */
void terminal_say(FILE *out, enum style style, const char *format, ...) __attribute__((format(printf, 3, 4)));
void terminal_title(FILE *out, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

enum { MAX_BAR_WIDTH = 40 };
struct bar {
    char text[3 * MAX_BAR_WIDTH + 1];
};

/* A bar that fills `share` of `width` columns. */
struct bar terminal_bar(double share, unsigned width);

#endif
