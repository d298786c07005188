/* totals FILE: adds up the bytes in a log of "STATUS BYTES" lines, for each status. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION static __attribute__((noinline)) /* as if each were in a file of its own */

enum { STATUSES = 600 };
static long bytes_by_status[STATUSES];

FUNCTION char *read_file(const char *path)
{
    FILE *file = fopen(path, "r");
    char *text = NULL;
    size_t size = 0;

    if (!file || getdelim(&text, &size, '\0', file) < 0)
        err(1, "%s", path);
    fclose(file);
    return text;
}

/* Returns what follows the number, or NULL at the end. */
FUNCTION char *next_number(char *text, long *number)
{
#ifndef FIXED
    int length;

    return sscanf(text, "%ld%n", number, &length) == 1 ? text + length : NULL;
#else
    char *rest;

    *number = strtol(text, &rest, 10);
    return rest > text ? rest : NULL;
#endif
}

FUNCTION void add_request(long status, long bytes)
{
    if (status >= 0 && status < STATUSES)
        bytes_by_status[status] += bytes;
}

FUNCTION void parse_log(char *text)
{
    long status, bytes;

    while ((text = next_number(text, &status)) && (text = next_number(text, &bytes)))
        add_request(status, bytes);
}

FUNCTION void print_totals(void)
{
    for (int status = 0; status < STATUSES; status++)
        if (bytes_by_status[status])
            printf("%d %ld\n", status, bytes_by_status[status]);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: totals FILE");

    char *text = read_file(argv[1]);

    parse_log(text);
    print_totals();
    free(text);
}
