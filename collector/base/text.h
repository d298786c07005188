/* Users' text (names, markers, paths) may hold any bytes. These keep it text in every output. */
#ifndef PMCB_TEXT_H
#define PMCB_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { NOT_UTF8 = -1 };

/* Decodes one character and advances. An invalid byte gives NOT_UTF8 and is skipped alone. */
int32_t utf8_next(const char **text, const char *end);

/*
 * Spells control characters, direction overrides and invalid bytes as \n, \xHH or \uHHHH. The result
 * is one line of valid UTF-8, fit for a terminal. The caller frees it.
 */
char *text_escape(const char *text);
void text_escape_into(char *buffer, size_t size, const char *text);
void text_print(FILE *out, const char *text);

/* The terminal columns that escaped text takes. */
unsigned text_width(const char *escaped);

/* Prints escaped text in at most `width` columns, with ".." for its middle. Returns the columns used. */
unsigned text_print_fitted(FILE *out, const char *escaped, unsigned width);

/* The same with ".." for its start. */
unsigned text_print_end(FILE *out, const char *escaped, unsigned width);

/* Prints words from column `column`, breaking lines at `width` and indenting them; ends the last line. */
void text_print_wrapped(FILE *out, const char *text, unsigned column, unsigned indent, unsigned width);

/* Prints one CSV field, quoted as needed. Text that a spreadsheet would run gets a leading apostrophe. */
void text_print_csv(FILE *out, const char *text);

#endif
