#include "base/terminal.h"
#include "base/memory.h"
#include "base/text.h"
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_WIDTH = 80, WIDEST_PROSE = 100, EIGHTHS = 8 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

unsigned terminal_width(FILE *out)
{
    const char *columns = variable("COLUMNS");
    long asked = columns ? strtol(columns, NULL, 10) : 0;
    if (asked > 0 && asked < UNLIMITED_WIDTH)
        return (unsigned)asked;
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) != 0)
        return UNLIMITED_WIDTH;
    return size.ws_col ? size.ws_col : USUAL_WIDTH;
}

unsigned terminal_prose_width(FILE *out)
{
    unsigned width = terminal_width(out);
    return width < WIDEST_PROSE ? width : WIDEST_PROSE;
}

bool terminal_is_capable(FILE *out)
{
    const char *kind = variable("TERM");
    return isatty(fileno(out)) && !(kind && strcmp(kind, "dumb") == 0);
}

bool terminal_has_colour(FILE *out)
{
    return !variable("NO_COLOR") && terminal_is_capable(out);
}

bool terminal_has_unicode(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

const char *terminal_style(FILE *out, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",    [STYLE_DIM] = "\033[2m",
        [STYLE_RED] = "\033[31m",  [STYLE_YELLOW] = "\033[33m", [STYLE_GREEN] = "\033[32m",
        [STYLE_CYAN] = "\033[36m",
    };
    return terminal_has_colour(out) ? sequences[style] : "";
}

void terminal_say(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    fputs(terminal_style(out, style), out);
    text_print_wrapped(out, text, 0, 0, terminal_width(out));
    fputs(terminal_style(out, STYLE_PLAIN), out);
    free(text);
}

void terminal_title(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments), *escaped = text_escape(text);
    va_end(arguments);
    fputs(terminal_style(out, style), out);
    text_print_fitted(out, escaped, terminal_width(out));
    fprintf(out, "%s\n", terminal_style(out, STYLE_PLAIN));
    free(escaped);
    free(text);
}

struct bar terminal_bar(double share, unsigned width)
{
    static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    struct bar bar = {""};
    bool unicode = terminal_has_unicode();
    long left = share > 0 ? lround(fmin(share, 1) * fmin(width, MAX_BAR_WIDTH) * EIGHTHS) : 0;
    for (char *end = bar.text; left > 0; left -= EIGHTHS)
        end = stpcpy(end, unicode ? blocks[left < EIGHTHS ? left : EIGHTHS] : left >= EIGHTHS / 2 ? "#" : "");
    return bar;
}
