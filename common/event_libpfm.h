/* libpfm4, which is optional, and is loaded privately so that the program's own symbols are not displaced. */
#ifndef PMCB_EVENT_LIBPFM_H
#define PMCB_EVENT_LIBPFM_H

#include <perfmon/pfmlib.h>

/* clang-format off */
#define FOR_EACH_LIBPFM_FUNCTION(X) \
    X(initialize) X(strerror) X(get_os_event_encoding) X(get_pmu_info) X(get_event_next) X(get_event_info) \
    X(get_event_attr_info)
/* clang-format on */

struct libpfm {
#define X(name) __typeof__(pfm_##name) *(name);
    FOR_EACH_LIBPFM_FUNCTION(X)
#undef X
};

/* Loads and initialises it at the first call. NULL if it is not installed. */
const struct libpfm *libpfm_load(void);

#endif
