#include "base/csv.h"
#include "base/memory.h"
#include "base/text.h"
#include <inttypes.h>
#include <math.h>

static FILE *next_field(struct csv *csv)
{
    if (csv->in_row)
        fputc(',', csv->out);
    csv->in_row = true;
    return csv->out;
}

void csv_text(struct csv *csv, const char *text)
{
    text_print_csv(next_field(csv), text);
}

void csv_title(struct csv *csv, const char *event, const char *figure)
{
    char *title = xasprintf("%s_%s", event, figure);
    csv_text(csv, title);
    free(title);
}

void csv_titles(struct csv *csv, const char *titles)
{
    fputs(titles, next_field(csv));
}

void csv_uint(struct csv *csv, uint64_t value)
{
    fprintf(next_field(csv), "%" PRIu64, value);
}

void csv_uint_if(struct csv *csv, bool known, uint64_t value)
{
    if (known)
        csv_uint(csv, value);
    else
        next_field(csv);
}

void csv_double(struct csv *csv, double value)
{
    FILE *out = next_field(csv);
    if (isfinite(value))
        fprintf(out, fabs(value) < 1000 ? "%.6g" : "%.2f", value);
}

void csv_end_row(struct csv *csv)
{
    fputc('\n', csv->out);
    csv->in_row = false;
}
