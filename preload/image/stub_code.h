/*
 * A stub looks up its number in `stub_counters`. If a counter is there it adds one, and otherwise goes
 * by way of the shim's entry. Either way it then runs the displaced instructions and jumps back.
 */
#ifndef PMCB_IMAGE_STUB_CODE_H
#define PMCB_IMAGE_STUB_CODE_H

#include <stubs.h>

void stub_write_head(uint8_t *head, void (*entry)(void));
void stub_write_prologue(uint8_t *slot, const struct plan_function *function, uint32_t number,
                         const uint8_t *head);
void stub_write_jump(uint8_t *place, uintptr_t target);

/* What counting_enter() does when the function has a counter (near_hook.h). Only on x86-64. */
enum { NEAR_HOOK_BYTES = 51 };
void stub_write_near_hook(uint8_t place[NEAR_HOOK_BYTES], uintptr_t hook);

/* The number of the stub that goes on at `resume`. */
uint32_t stub_number(uintptr_t resume);

#endif
