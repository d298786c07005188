/* What differs between x86-64 and arm64, and the addresses of the shim itself. */
#ifndef PMCB_ARCH_H
#define PMCB_ARCH_H

#include "base/aside.h"
#include "base/layout.h"
#include "common/system.h"
#include <ucontext.h>

#define EXPORTED __attribute__((visibility("default")))
#define OUT_OF_LINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))

struct range {
    uintptr_t low, high;
};

static inline bool range_has(struct range range, uintptr_t address)
{
    return address - range.low < range.high - range.low;
}

/* Calls work(thread, argument) below `stack_top`, saving the vector and floating-point state there. */
void call_on_stack(struct thread *thread, void *argument, aside_work *work, void *stack_top);

/* The function of a TLS descriptor whose variable has one address for all threads. */
void describe_fixed_local(void);

/* Thunk i calls a wrapped function and then returns to thunk_origins[i]. */
extern const uint8_t thunks[] __attribute__((visibility("hidden")));

static inline bool is_thunk(uintptr_t address)
{
    return address - (uintptr_t)thunks < (uintptr_t)MAX_THUNKS * THUNK_BYTES;
}

/* The linker's names for the ends of the shim. */
extern const uint8_t __ehdr_start[] __attribute__((visibility("hidden")));
extern const uint8_t __etext[] __attribute__((visibility("hidden")));

static inline bool is_shim_code(uintptr_t address)
{
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}

/* The hooks that only count have a section of their own. No calibration covers them, so ticks there do. */
#define COUNTING __attribute__((section("pmcb_counting")))
extern const uint8_t __start_pmcb_counting[] __attribute__((visibility("hidden")));
extern const uint8_t __stop_pmcb_counting[] __attribute__((visibility("hidden")));

static inline bool is_counting_code(uintptr_t address)
{
    return address >= (uintptr_t)__start_pmcb_counting && address < (uintptr_t)__stop_pmcb_counting;
}

/* The caller's stack pointer at the call: the canonical frame address, or CFA, of this function. */
#define CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
#define CALLER_IP() ((uintptr_t)__builtin_return_address(0))

#ifdef __x86_64__
#define WRAP_REGISTERS_FRAME 32 /* what wrap_registers() puts between the caller and call_wrapped() */
#define JUMP_BUFFER_SP 6
#define RETURN_IS_PUSHED true

extern bool has_xsave;

static inline uintptr_t context_sp(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

/* glibc stores a jmp_buf's pointers xored with a secret, and rotated. */
static inline uintptr_t undo_pointer_rotation(uintptr_t stored)
{
    return stored >> 17 | stored << 47;
}

static inline uintptr_t plain_return_address(uintptr_t stored)
{
    return stored;
}

static inline uintptr_t stack_pointer(void)
{
    uintptr_t sp;
    __asm__ volatile("mov %%rsp, %0" : "=r"(sp));
    return sp;
}

/* Does the processor check return addresses? */
static inline bool has_shadow_stack(void)
{
    uintptr_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer)); /* rdssp, or nothing */
    return pointer;
}
#else
#define WRAP_REGISTERS_FRAME 16
#define JUMP_BUFFER_SP 13
#define RETURN_IS_PUSHED false

static inline uintptr_t context_sp(const ucontext_t *context)
{
    return context->uc_mcontext.sp;
}

static inline uintptr_t undo_pointer_rotation(uintptr_t stored)
{
    return stored;
}

/* Drops a pointer authentication code. */
static inline uintptr_t plain_return_address(uintptr_t stored)
{
    return stored & ((UINT64_C(1) << 48) - 1);
}

static inline uintptr_t stack_pointer(void)
{
    uintptr_t sp;
    __asm__ volatile("mov %0, sp" : "=r"(sp));
    return sp;
}

static inline bool has_shadow_stack(void)
{
    register uint64_t features __asm__("x16") = 1;
    __asm__ volatile("hint 40" : "+r"(features)); /* chkfeat clears the bit of a guarded control stack */
    return !features;
}
#endif

#endif
