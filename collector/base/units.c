#include "base/units.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static struct figure scaled(double value, double step, const char *const *units)
{
    const char *const *unit = units;
    for (; fabs(value) >= 999.5 && unit[1]; unit++)
        value /= step;
    int decimals = fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    if (unit == units && value == rint(value))
        decimals = 0;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f%s", decimals, value, *unit);
    return figure;
}

struct figure format_ns(double ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s", NULL};
    return ns == 0 ? (struct figure){"0"} : scaled(ns, 1000, units);
}

struct figure format_count(double count)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P", "E", NULL}, *const plain[] = {"", NULL};
    if (count > 0 && count < 0.005)
        return (struct figure){"<0.01"};
    return scaled(count, 1000, fabs(count) < 9999.5 ? plain : units);
}

struct figure format_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", NULL};
    return scaled(bytes, 1024, units);
}

struct figure format_percent(double share)
{
    struct figure figure = {"-"};
    if (isfinite(share))
        snprintf(figure.text, sizeof figure.text, "%.*f%%", fabs(share) >= 0.9995 ? 0 : 1,
                 fabs(share) < 0.0005 ? 0 : 100 * share); /* never "-0.0%" */
    return figure;
}

struct figure format_exact(uint64_t number)
{
    char digits[24];
    struct figure figure = {""};
    int length = snprintf(digits, sizeof digits, "%" PRIu64, number);
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

bool event_counts_time(const char *event)
{
    static const char *const clocks[] = {"wall", "cpu", "task-clock", "cpu-clock", NULL};
    size_t length = strcspn(event, ":");
    for (const char *const *clock = clocks; *clock; clock++)
        if (strlen(*clock) == length && strncasecmp(event, *clock, length) == 0)
            return true;
    return false;
}

struct figure format_cost(const char *event, double cost)
{
    return event_counts_time(event) ? format_ns(cost) : format_count(cost);
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
