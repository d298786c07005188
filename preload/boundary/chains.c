#include "boundary/chains.h"
#include "image/unwind.h"
#include "state/process.h"
#include "state/sites.h"

/* The frames below main(), which never differ. A thread has one fewer. */
enum { START_UP_FRAMES = 3, MOST_REMEMBERED = 1 << 19 };

struct step steps[1 << STEP_BITS];

static void learn(uintptr_t ip, uint64_t layout)
{
    if (step_layout(ip) == layout || step_layout(ip) == STEP_IS_LAST)
        return;
    struct step *first = step_slot(ip, 0), *second = step_slot(ip, 1);
    if (first->layout && (first->check ^ first->layout) != ip) {
        second->layout = first->layout;
        second->check = first->check;
    }
    first->layout = layout;
    first->check = ip ^ layout;
}

static uint64_t layout_of(const struct unwound_frame *frame)
{
    uint64_t size = frame->cfa - frame->sp, known = step_layout(frame->ip);
    bool is_record = frame->return_slot == frame->fp_slot + sizeof frame->fp;
    bool saves_fp =
        frame->fp_slot >= frame->sp && frame->fp_slot < frame->cfa && (RETURN_IS_PUSHED || is_record);
    bool has_fp = saves_fp && is_record && frame->fp_slot == frame->fp;
    uint64_t distance = frame->cfa - (RETURN_IS_PUSHED && saves_fp ? frame->fp_slot : frame->return_slot);
    if (!frame->cfa)
        return STEP_IS_LAST;
    if (size > UINT32_MAX || !distance || distance > size || distance & STEP_FLAGS ||
        known == STEP_IS_UNSTEADY || (known > STEP_IS_UNSTEADY && known >> 32 != size && !has_fp))
        return STEP_IS_UNSTEADY;
    return size << 32 | distance | (saves_fp ? SAVES_FP : 0) | (has_fp ? HAS_FP : 0);
}

/* Returns false if the frame's callers cannot be told without unwinding. */
static bool learn_frame(const struct unwound_frame *frame)
{
    uint64_t layout = layout_of(frame);
    learn(frame->ip, layout);
    return layout != STEP_IS_UNSTEADY;
}

uintptr_t exact_chain_key(const struct thread *thread, uintptr_t callee, uintptr_t ip, uintptr_t sp,
                          uintptr_t fp, struct range stack)
{
    uintptr_t limit = chain_limit(thread, stack), key = chain_seed(callee);
    if (!range_has(stack, sp))
        return 0;
    for (int depth = 0; depth < MAX_CHAIN && sp < limit; depth++) {
        uint64_t layout = step_layout(ip);
        uintptr_t fp_distance = ((uint32_t)layout & ~STEP_FLAGS) + (RETURN_IS_PUSHED ? 0 : sizeof fp);
        if (layout - 1 < STEP_IS_UNSTEADY)
            break;
        if (!layout || (layout & HAS_FP && (fp < sp || fp > stack.high)))
            return 0;
        sp = layout & HAS_FP ? fp + fp_distance : sp + (layout >> 32);
        if (sp > limit)
            break;
        if (sp > stack.high)
            return 0;
        key = hash_step(key, ip);
        ip = plain_return_address(*(const uintptr_t *)(sp - return_distance(layout)));
        fp = layout & SAVES_FP ? *(const uintptr_t *)(sp - fp_distance) : fp;
    }
    return key | CHAIN_KEY;
}

void chains_forget(void)
{
    for (unsigned i = 0; i < COUNT_OF(steps); i++)
        if (steps[i].layout)
            steps[i].layout = steps[i].check = 0;
    unwind_forget();
}

struct chain {
    uintptr_t limit;
    unsigned count;
    bool is_whole, is_rooted; /* it reached the shadow stack, or the outermost frame */
    bool is_cut;              /* at a frame that no key can see past */
    uintptr_t ips[MAX_CHAIN];
};

static bool add_frame(const struct unwound_frame *frame, void *context)
{
    struct chain *chain = context;
    bool is_steady = learn_frame(frame);
    chain->is_rooted = frame->is_outermost && frame->sp < chain->limit;
    chain->is_whole = frame->is_outermost || frame->sp >= chain->limit || frame->cfa > chain->limit;
    if ((chain->is_cut = !is_steady && !chain->is_whole))
        return false;
    if (chain->is_rooted || !chain->is_whole)
        chain->ips[chain->count++] = frame->ip;
    return !chain->is_whole && chain->count < MAX_CHAIN;
}

static bool is_runtime(uintptr_t ip)
{
    const struct module *module = module_at(ip);
    return module && module->is_runtime;
}

/* Drops _start or clone, and the C library's frames up to the program's first. */
static void trim_start_up(struct chain *chain)
{
    uintptr_t outermost = chain->ips[--chain->count];
    unsigned fixed = is_runtime(outermost) ? 0 : START_UP_FRAMES - 1;
    for (unsigned dropped = 0; chain->count && is_runtime(chain->ips[chain->count - 1]); dropped++) {
        chain->count--;
        if (dropped < fixed)
            learn(chain->ips[chain->count], STEP_IS_LAST);
    }
}

/* Under a wrapped call, the chain begins with our wrapper and then the function that the call already names.
 */
static void trim_callee(struct chain *chain, const struct site *site)
{
    while (chain->count && is_shim_code(chain->ips[chain->count - 1]))
        chain->count--;
    if (chain->count && module_at(chain->ips[chain->count - 1]) == site->definer)
        chain->count--;
}

struct request {
    uintptr_t ip, sp, limit, result;
};

static void find_chain(struct thread *thread, void *argument)
{
    struct request *request = argument;
    struct chain chain = {.limit = request->limit};
    uint32_t node = thread->top->node;
    uintptr_t above = thread->top->key & ~KEY_FLAGS;
    unwind_from(request->ip, request->sp, add_frame, &chain);
    if (is_site(above) && request->limit != UINTPTR_MAX)
        trim_callee(&chain, (const struct site *)above);
    else if (chain.is_rooted)
        trim_start_up(&chain);
    if (!chain.count && !chain.is_whole && !chain.is_cut)
        learn(request->ip, STEP_IS_LAST); /* there is no unwinder, so do not ask again */
    else if (!chain.is_whole)
        node = tree_child(thread, node, &(struct target){.kind = NODE_MERGED, .address = STANDS_FOR_UNKNOWN});
    while (chain.count--) {
        uintptr_t ip = chain.ips[chain.count] - 1;
        if (!is_shim_code(ip))
            node = tree_child(thread, node,
                              &(struct target){.kind = NODE_FRAME, .module = module_at(ip), .address = ip});
    }
    request->result = node;
}

uint32_t chain_node(struct thread *thread, uintptr_t ip, uintptr_t sp, struct range stack)
{
    struct request request = {ip, sp, chain_limit(thread, stack), thread->top->node};
    uint64_t layout = step_layout(ip), least_size = layout & HAS_FP ? 0 : layout >> 32;
    if (sp < request.limit && sp + least_size <= request.limit && !is_shim_code(ip))
        run_aside(thread, find_chain, &request);
    return (uint32_t)request.result;
}

struct chained_call {
    uintptr_t callee, ip, sp, fp;
    struct range stack;
    uint32_t node;
};

static uint64_t memory_key(const struct thread *thread, const struct chained_call *call)
{
    uintptr_t key = exact_chain_key(thread, 0, call->ip, call->sp, call->fp, call->stack);
    return key ? hash_step(hash_step(key, thread->top->node), thread->module_generation) : 0;
}

static uint32_t callee_below(struct thread *thread, uint32_t caller, uintptr_t callee)
{
    return callee ? node_for_key(thread, caller, callee) : caller;
}

/* Going aside is half of what a new path costs, so all three steps share one trip. */
static void learn_path(struct thread *thread, void *argument)
{
    struct chained_call *call = argument;
    uint32_t caller = chain_node(thread, call->ip, call->sp, call->stack);
    uint64_t key = memory_key(thread, call);
    const struct map *index = thread->tree.index;
    if (key && !map_get(index, key) && (!index || index->count < MOST_REMEMBERED))
        map_put(thread, &thread->tree.index, key, caller + 1);
    call->node = callee_below(thread, caller, call->callee);
}

uint32_t remembered_chain_node(struct thread *thread, uintptr_t callee, uintptr_t ip, uintptr_t sp,
                               struct range stack)
{
    struct chained_call call = {callee, ip, sp, saved_fp(sp), stack, ROOT};
    uint64_t key = memory_key(thread, &call);
    uint32_t known = key ? map_get(thread->tree.index, key) : 0;
    if (known)
        return callee_below(thread, known - 1, callee);
    run_aside(thread, learn_path, &call);
    return call.node;
}

uintptr_t known_frame_cfa(uintptr_t ip, uintptr_t sp, uintptr_t call_site, struct range stack)
{
    uint64_t layout = step_layout(ip);
    uintptr_t cfa = sp + (layout >> 32);
    if (layout <= STEP_IS_UNSTEADY || !range_has(stack, sp) || cfa > stack.high)
        return 0;
    return plain_return_address(*(const uintptr_t *)(cfa - return_distance(layout))) == call_site ? cfa : 0;
}

static bool take_cfa(const struct unwound_frame *frame, void *context)
{
    learn_frame(frame);
    ((struct request *)context)->result = frame->cfa;
    return false;
}

static void find_cfa(struct thread *thread, void *argument)
{
    struct request *request = argument;
    (void)thread;
    unwind_from(request->ip, request->sp, take_cfa, request);
}

uintptr_t frame_cfa(struct thread *thread, uintptr_t ip, uintptr_t sp, uintptr_t call_site,
                    struct range stack)
{
    struct request request = {.ip = ip, .sp = sp, .result = known_frame_cfa(ip, sp, call_site, stack)};
    if (!request.result && step_layout(ip) != STEP_IS_LAST)
        run_aside(thread, find_cfa, &request);
    return request.result;
}
