#include "manual/markup.h"
#include "base/memory.h"
#include "base/text.h"
#include <ctype.h>
#include <string.h>

enum { MARKDOWN_WIDTH = 110 };

/* Ends the line. Dashes and quotes stay ASCII, so that a command can be copied from the page. */
static void man_line(FILE *out, const char *text)
{
    for (const char *c = text; *c; c++) {
        const char *escape = *c == '-'    ? "\\-"
                             : *c == '\\' ? "\\e"
                             : *c == '\'' ? "\\(aq"
                             : *c == '~'  ? "\\(ti"
                             : *c == '^'  ? "\\(ha"
                                          : NULL;
        if (*c == '.' && (c == text || c[-1] == '\n'))
            fputs("\\&", out);
        if (escape)
            fputs(escape, out);
        else
            fputc(*c, out);
    }
    fputc('\n', out);
}

static void man_heading(FILE *out, const char *text)
{
    fputs(".SH ", out);
    for (; *text; text++)
        fputc(toupper((unsigned char)*text), out);
    fputc('\n', out);
}

static void man_paragraph(FILE *out, const char *text)
{
    fputs(".PP\n", out);
    man_line(out, text);
}

static void man_code(FILE *out, const char *lines)
{
    fputs(".PP\n.EX\n", out);
    man_line(out, lines);
    fputs(".EE\n", out);
}

static void man_begin_list(FILE *out, const char *kind_of_term)
{
    (void)out, (void)kind_of_term;
}

static void man_entry(FILE *out, const char *term, const char *meaning)
{
    fputs(".TP\n.B\n", out);
    man_line(out, term);
    man_line(out, meaning);
}

const struct markup man_markup = {man_heading, man_paragraph, man_code, man_begin_list, man_entry};

static char *backslash_before(const char *special, const char *text)
{
    char *escaped = xcalloc(strlen(text) + 1, 2), *end = escaped;
    for (; *text; text++) {
        if (strchr(special, *text))
            *end++ = '\\';
        *end++ = *text;
    }
    return escaped;
}

static void markdown_heading(FILE *out, const char *text)
{
    fprintf(out, "\n## %s\n", text);
}

static void markdown_paragraph(FILE *out, const char *text)
{
    char *escaped = backslash_before("\\*<`$", text);
    fputc('\n', out);
    text_print_wrapped(out, escaped, 0, 0, MARKDOWN_WIDTH);
    free(escaped);
}

static void markdown_code(FILE *out, const char *lines)
{
    fprintf(out, "\n```\n%s\n```\n", lines);
}

static void markdown_begin_list(FILE *out, const char *kind_of_term)
{
    fprintf(out, "\n| %s | meaning |\n|---|---|\n", kind_of_term);
}

static void markdown_entry(FILE *out, const char *term, const char *meaning)
{
    char *left = backslash_before("|", term), *right = backslash_before("\\*<`$|", meaning);
    fprintf(out, "| `%s` | %s |\n", left, right);
    free(left);
    free(right);
}

const struct markup markdown_markup = {markdown_heading, markdown_paragraph, markdown_code,
                                       markdown_begin_list, markdown_entry};
