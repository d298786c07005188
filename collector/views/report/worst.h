/* The worst calls of functions and regions, each with what went on inside it. */
#ifndef PMCB_REPORT_WORST_H
#define PMCB_REPORT_WORST_H

#include "analysis/timeline/inside.h"
#include "views/report/report.h"

/* Start with {0}, add all that will be shown, call insides_find() once, and free `all`. */
struct worst_calls {
    struct inside *all;
    size_t count;
};

void worst_calls_add(struct worst_calls *calls, const struct distribution *each, unsigned event);

/* Those that were not added are shown without their inside. */
void worst_calls_print(const struct report *report, const struct worst_calls *calls,
                       const struct distribution *each, FILE *out);
void worst_calls_write_json(const struct profile *profile, const struct worst_calls *calls,
                            const struct distribution *each, unsigned event, struct json *json);

/* For the JSON: looks inside those of the first functions and regions that it will hold. `all` may be NULL.
 */
struct worst_calls distributions_look_inside(const struct report *report, const struct distributions *all);

typedef bool distribution_finder(const struct distributions *all, uint32_t index, unsigned event,
                                 struct distribution *out);
void distribution_write_json(const struct profile *profile, const struct distributions *all,
                             distribution_finder *find, uint32_t index, const struct worst_calls *calls,
                             struct json *json);

#endif
