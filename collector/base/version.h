#ifndef PMCB_VERSION_H
#define PMCB_VERSION_H

#define PMCB_VERSION "0.1.0"

/* The "format" of what --json prints. Keys may be added without raising it. */
enum { JSON_FORMAT = 1 };

#endif
