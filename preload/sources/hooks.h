/* The shim's exports under hidden names, which no other module can displace. */
#ifndef PMCB_SOURCES_HOOKS_H
#define PMCB_SOURCES_HOOKS_H

#include <stdint.h>

void hook_enter(void *function, void *call_site);
void hook_exit(void *function, void *call_site);
void handle_request(int kind, const char *text);

#endif
