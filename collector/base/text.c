#include "base/text.h"
#include "base/memory.h"
#include <locale.h>
#include <string.h>
#include <wchar.h>

enum { LONGEST_ESCAPE = 8, GROWTH_WHEN_ESCAPED = 4 };

int32_t utf8_next(const char **text, const char *end)
{
    static const int32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || end - (const char *)bytes < length)
        return NOT_UTF8;
    int32_t code = bytes[0] & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return NOT_UTF8;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return NOT_UTF8;
    *text += length - 1;
    return code;
}

static bool disturbs_layout(int32_t code)
{
    bool is_c1_control = code >= 0x80 && code <= 0x9f;
    bool breaks_line_or_overrides_direction = code >= 0x2028 && code <= 0x202e;
    bool isolates_direction = code >= 0x2066 && code <= 0x2069;
    return is_c1_control || breaks_line_or_overrides_direction || isolates_direction;
}

static size_t escape_next(const char **text, const char *end, char piece[LONGEST_ESCAPE])
{
    const char *start = *text;
    int32_t code = utf8_next(text, end);
    if (code == '\n' || code == '\t')
        return (size_t)snprintf(piece, LONGEST_ESCAPE, "\\%c", code == '\n' ? 'n' : 't');
    if (code < ' ' || code == 0x7f)
        return (size_t)snprintf(piece, LONGEST_ESCAPE, "\\x%02x", (unsigned char)*start);
    if (disturbs_layout(code))
        return (size_t)snprintf(piece, LONGEST_ESCAPE, "\\u%04x", (uint16_t)code);
    memcpy(piece, start, (size_t)(*text - start));
    return (size_t)(*text - start);
}

void text_escape_into(char *buffer, size_t size, const char *text)
{
    size_t used = 0;
    for (const char *end = text + strlen(text); text < end;) {
        char piece[LONGEST_ESCAPE];
        size_t length = escape_next(&text, end, piece);
        if (used + length >= size)
            break;
        memcpy(buffer + used, piece, length);
        used += length;
    }
    buffer[used] = '\0';
}

char *text_escape(const char *text)
{
    size_t size = GROWTH_WHEN_ESCAPED * strlen(text) + 1;
    char *escaped = xmalloc(size);
    text_escape_into(escaped, size, text);
    return xreallocarray(escaped, strlen(escaped) + 1, 1);
}

void text_print(FILE *out, const char *text)
{
    char *escaped = text_escape(text);
    fputs(escaped, out);
    free(escaped);
}

/* Our output is UTF-8 whatever the user's locale is. */
static unsigned character_width(int32_t code)
{
    static locale_t utf8;
    if (code < 0x80)
        return 1;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);
    int width = wcwidth(code);
    uselocale(previous);
    return width < 0 ? 1 : (unsigned)width;
}

static unsigned span_width(const char *text, const char *end)
{
    unsigned width = 0;
    while (text < end)
        width += character_width(utf8_next(&text, end));
    return width;
}

unsigned text_width(const char *escaped)
{
    return span_width(escaped, escaped + strlen(escaped));
}

static unsigned print_cut(FILE *out, const char *escaped, unsigned width, unsigned start_width)
{
    static const char gap[] = "..";
    const unsigned gap_width = sizeof gap - 1;
    unsigned rest = text_width(escaped), used = 0;
    if (rest <= width) {
        fputs(escaped, out);
        return rest;
    }
    if (width < gap_width)
        return 0;
    const char *end = escaped + strlen(escaped), *at = escaped;
    for (const char *next = at; next < end; at = next) {
        unsigned step = character_width(utf8_next(&next, end));
        if (used + step > start_width)
            break;
        used += step;
    }
    fprintf(out, "%.*s%s", (int)(at - escaped), escaped, gap);
    for (rest -= used; used + gap_width + rest > width;)
        rest -= character_width(utf8_next(&at, end));
    fputs(at, out);
    return used + gap_width + rest;
}

unsigned text_print_fitted(FILE *out, const char *escaped, unsigned width)
{
    return print_cut(out, escaped, width, width ? (width - 1) / 2 : 0);
}

unsigned text_print_end(FILE *out, const char *escaped, unsigned width)
{
    return print_cut(out, escaped, width, 0);
}

void text_print_wrapped(FILE *out, const char *text, unsigned column, unsigned indent, unsigned width)
{
    char *escaped = text_escape(text);
    bool first = true;
    for (const char *word = escaped; *(word += strspn(word, " ")); first = false) {
        size_t length = strcspn(word, " ");
        unsigned word_width = span_width(word, word + length);
        if (!first && column + 1 + word_width > width) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (!first) {
            fputc(' ', out);
            column++;
        }
        fwrite(word, 1, length, out);
        column += word_width;
        word += length;
    }
    fputc('\n', out);
    free(escaped);
}

void text_print_csv(FILE *out, const char *text)
{
    char *escaped = text_escape(text);
    char first = escaped[strspn(escaped, " ")];
    bool is_formula = first && strchr("=+-@", first);
    bool is_quoted = is_formula || strpbrk(escaped, "\",;");
    fputs(is_formula ? "\"'" : is_quoted ? "\"" : "", out);
    for (const char *at = escaped; *at; at++) {
        if (*at == '"')
            fputc('"', out);
        fputc(*at, out);
    }
    if (is_quoted)
        fputc('"', out);
    free(escaped);
}
