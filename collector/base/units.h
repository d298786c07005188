/* Numbers for people, to three figures. Results are returned by value: printf("%s", format_ns(t).text). */
#ifndef PMCB_UNITS_H
#define PMCB_UNITS_H

#include <stdbool.h>
#include <stdint.h>

struct figure {
    char text[32];
};

#define NO_FIGURE ((struct figure){""})

struct figure format_ns(double ns);          /* 850 ns, 12.3 ms, 4.56 s */
struct figure format_count(double count);    /* 0.25, 9999, 12.3k, 4.56M */
struct figure format_bytes(double bytes);    /* 512 B, 1.50 MiB */
struct figure format_percent(double share);  /* 0.123 is 12.3% */
struct figure format_exact(uint64_t number); /* 1,234,567 */

/* True for wall, cpu and the kernel's clocks, which count ns. */
bool event_counts_time(const char *event);

/* As a time or as a count, whichever the event is. */
struct figure format_cost(const char *event, double cost);

/* "" for one, otherwise "s". */
const char *plural(uint64_t count);

#endif
