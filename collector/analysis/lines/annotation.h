/* One function's cost, by its own lines or by its instructions. */
#ifndef PMCB_ANALYSIS_ANNOTATION_H
#define PMCB_ANALYSIS_ANNOTATION_H

#include "analysis/lines/sites.h"

enum annotation_unit { ANNOTATE_LINES, ANNOTATE_ADDRESSES };

struct annotated_callee {
    uint32_t function;
    uint64_t total;
};

/* What has no line or address is in a spot whose `line` and `address` are both 0. */
struct annotated_spot {
    const char *file; /* by lines; otherwise "" */
    uint32_t line;
    uint64_t address;
    uint64_t self, total;
    struct annotated_callee *callees; /* the costliest first */
    size_t callee_count;
};

struct annotation {
    const struct profile *profile;
    uint32_t function;
    unsigned event;
    uint64_t self, total;         /* of all spots */
    struct annotated_spot *spots; /* the unknown one, the function's own file, other files; in their order */
    size_t spot_count;
};

struct annotation annotation_make(const struct profile *profile, const struct sites *sites, uint32_t function,
                                  unsigned event, enum annotation_unit unit);
void annotation_free(struct annotation *annotation);

/* The module that a function of the profile is in, as it was when it ran. NULL if it is in none. */
const struct module_identity *profile_module_identity(const struct profile *profile, uint32_t function);

#endif
