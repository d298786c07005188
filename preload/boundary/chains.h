/*
 * The uninstrumented frames between a call and the top of the shadow stack.
 *
 * libunwind finds a chain once, and we keep each return address's frame size. After that, walking
 * the chain takes two loads a frame, and its hash names a cached edge; so every call gets its exact
 * path, at a cost that does not depend on the size of the frames.
 */
#ifndef PMCB_CHAINS_H
#define PMCB_CHAINS_H

#include "boundary/boundary.h"

enum { MAX_CHAIN = 256, STEP_BITS = 13 };

#define CHAIN_KEY (UINT64_C(1) << 63) /* unlike any function's address */

/* Any thread may be writing one, so `check` is the return address xored with the rest. */
struct step {
    _Atomic uint64_t check, layout;
};

/*
 * A layout is `frame size << 32 | distance | flags`. That far below the CFA lies the caller's frame
 * pointer on x86-64, and the return address on arm64. Or it is one of the two values that end a chain.
 */
enum { STEP_IS_LAST = 1, STEP_IS_UNSTEADY }; /* the second has neither a fixed size nor a frame pointer */
enum { SAVES_FP = 1, HAS_FP = 2, STEP_FLAGS = 7 };

static ALWAYS_INLINE uintptr_t return_distance(uint64_t layout)
{
    return RETURN_IS_PUSHED ? sizeof(uintptr_t) : (uint32_t)layout & ~STEP_FLAGS;
}

extern struct step steps[1 << STEP_BITS];

static inline struct step *step_slot(uintptr_t ip, unsigned way)
{
    return &steps[(ip * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STEP_BITS)) ^ way];
}

/* 0 if it is not known. */
static ALWAYS_INLINE uint64_t step_layout(uintptr_t ip)
{
    for (unsigned way = 0; way < 2; way++) {
        uint64_t layout = atomic_load_explicit(&step_slot(ip, way)->layout, memory_order_relaxed);
        if (likely((atomic_load_explicit(&step_slot(ip, way)->check, memory_order_relaxed) ^ layout) == ip))
            return layout;
    }
    return 0;
}

/* It is xored with a return address next, and two callees may differ in the same bits as their callers. */
static ALWAYS_INLINE uintptr_t chain_seed(uintptr_t callee)
{
    return callee * (uintptr_t)-0x61c88647;
}

/* Frames with a CFA above this are on the shadow stack. A function that has jumped has given up its CFA. */
static inline uintptr_t chain_limit(const struct thread *thread, struct range stack)
{
    uintptr_t sp = thread->top->sp;
    return range_has(stack, sp) ? sp + (sp & JUMPED_DEPTH) : UINTPTR_MAX;
}

/*
 * The edge key for `callee`, called from `ip` with `sp`; 0 if a frame is not known. A frame that
 * alloca has resized sends the walk astray, but it stays on the stack and ends in no known key.
 */
static ALWAYS_INLINE uintptr_t chain_key(const struct thread *thread, uintptr_t callee, uintptr_t ip,
                                         uintptr_t sp, struct range stack)
{
    uintptr_t limit = chain_limit(thread, stack), key = chain_seed(callee);
    if (unlikely(!range_has(stack, sp)))
        return 0;
    for (int depth = 0; depth < MAX_CHAIN && sp < limit; depth++) {
        uint64_t layout = step_layout(ip);
        sp += layout >> 32;
        if (layout - 1 < STEP_IS_UNSTEADY || sp > limit)
            break;
        if (unlikely(!layout || sp > stack.high))
            return 0;
        key = hash_step(key, ip);
        ip = plain_return_address(*(const uintptr_t *)(sp - return_distance(layout)));
    }
    return key | CHAIN_KEY;
}

/* The same, also through frames that alloca has resized. A library call's wrapper leaves `fp` below the CFA.
 */
uintptr_t exact_chain_key(const struct thread *thread, uintptr_t callee, uintptr_t ip, uintptr_t sp,
                          uintptr_t fp, struct range stack);

static ALWAYS_INLINE uintptr_t saved_fp(uintptr_t cfa)
{
    return ((const uintptr_t *)cfa)[-2];
}

/*
 * As chain_node(), for an intercepted call, but unwinds only once for each chain, however deep in the stack
 * it recurs. Given a frame's key as `callee`, it returns the node for that below the chain.
 */
uint32_t remembered_chain_node(struct thread *thread, uintptr_t callee, uintptr_t ip, uintptr_t sp,
                               struct range stack);

/* Unwinds, and returns the node of the innermost frame; the top frame's if there is none in between. */
uint32_t chain_node(struct thread *thread, uintptr_t ip, uintptr_t sp, struct range stack);

/* The CFA of the frame that is at `ip` with `sp` and returns to `call_site`, or 0. The second may unwind. */
uintptr_t known_frame_cfa(uintptr_t ip, uintptr_t sp, uintptr_t call_site, struct range stack);
uintptr_t frame_cfa(struct thread *thread, uintptr_t ip, uintptr_t sp, uintptr_t call_site,
                    struct range stack);

void chains_forget(void);

#endif
