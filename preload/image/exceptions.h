/* What a function's C++ exception table says about a catch. */
#ifndef PMCB_EXCEPTIONS_H
#define PMCB_EXCEPTIONS_H

#include <stdbool.h>
#include <stdint.h>

struct thread;

/* True if the call that returns to `ip` lies inside the try block that caught `exception`. */
bool exception_was_caught_around(struct thread *thread, const void *exception, uintptr_t ip);

#endif
