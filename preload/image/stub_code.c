#include "image/stub_code.h"
#include "base/aside.h"
#include "base/layout.h"

static uintptr_t thread_local_offset(const void *variable)
{
    uintptr_t thread_pointer;
#ifdef __x86_64__
    __asm__("mov %%fs:0, %0" : "=r"(thread_pointer));
#else
    __asm__("mrs %0, tpidr_el0" : "=r"(thread_pointer));
#endif
    return (uintptr_t)variable - thread_pointer;
}

#ifdef __x86_64__
enum { HEAD_AT = 9, COUNTERS_AT = 23, NUMBER_AT = 35 };

void stub_write_head(uint8_t *head, void (*entry)(void))
{
    memcpy(head, &entry, sizeof entry);
}

void stub_write_prologue(uint8_t *slot, const struct plan_function *function, uint32_t number,
                         const uint8_t *head)
{
    /* clang-format off */
    static const uint8_t code[STUB_PROLOGUE_BYTES] = {
        0x4c, 0x8d, 0x1d, STUB_RESUME - 7, 0, 0, 0, /* 1: lea 2f(%rip), %r11 */
        0xff, 0x25, 0, 0, 0, 0,                     /*    jmp *head(%rip) */
        0x4c, 0x89, 0x5c, 0x24, 0xf0,               /* entry: mov %r11, -16(%rsp) */
        0x64, 0x4c, 0x8b, 0x1c, 0x25, 0, 0, 0, 0,   /*    mov %fs:stub_counters, %r11 */
        0x4d, 0x85, 0xdb, 0x74, 0x100 - 32,         /*    test %r11, %r11; jz 1b */
        0x4d, 0x8b, 0x9b, 0, 0, 0, 0,               /*    mov 8 * number(%r11), %r11 */
        0x4d, 0x85, 0xdb, 0x74, 0x100 - 44,         /*    test %r11, %r11; jz 1b */
        0x49, 0xff, 0x03,                           /*    incq (%r11) */
        0x4c, 0x8b, 0x5c, 0x24, 0xf0,               /* 2: mov -16(%rsp), %r11 */
    };
    /* clang-format on */
    uint32_t counters = (uint32_t)thread_local_offset(&stub_counters),
             offset = number * sizeof *stub_counters;
    (void)function;
    memcpy(slot, code, sizeof code);
    plan_fix(PLAN_FIXUP_RELATIVE_32, slot + HEAD_AT, (uintptr_t)slot + HEAD_AT, (uintptr_t)head);
    memcpy(slot + COUNTERS_AT, &counters, sizeof counters);
    memcpy(slot + NUMBER_AT, &offset, sizeof offset);
}

uint32_t stub_number(uintptr_t resume)
{
    uint32_t offset;
    __builtin_memcpy(&offset, (const void *)(resume - STUB_RESUME + NUMBER_AT), sizeof offset);
    return offset / sizeof *stub_counters;
}

void stub_write_jump(uint8_t *place, uintptr_t target)
{
    plan_fix(PLAN_FIXUP_RELATIVE_32, place + 1, (uintptr_t)place + 1, target);
    place[0] = 0xe9;
}

void stub_write_near_hook(uint8_t place[NEAR_HOOK_BYTES], uintptr_t hook)
{
    enum { THREAD_AT = 5, MASK_AT = 13, SLOTS_AT = 20, HOOK_AT = 43 };
    /* clang-format off */
    static const uint8_t code[HOOK_AT] = {
        0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0, /*    mov %fs:this_thread, %rax */
        0x89, 0xfa, 0x81, 0xe2, 0, 0, 0, 0,       /*    mov %edi, %edx; and $mask, %edx */
        0x48, 0x03, 0x90, 0, 0, 0, 0,             /*    add slots(%rax), %rdx */
        0x48, 0x3b, 0x3a, 0x75, 8,                /*    cmp (%rdx), %rdi; jne 1f */
        0x48, 0x8b, 0x42, 8,                      /*    mov 8(%rdx), %rax */
        0x48, 0xff, 0x00, 0xc3,                   /*    incq (%rax); ret */
        0xff, 0x25, 0, 0, 0, 0,                   /* 1: jmp *0(%rip) */
    };
    /* clang-format on */
    _Static_assert(HOOK_AT + sizeof hook == NEAR_HOOK_BYTES, "the hook's address comes last");
    memcpy(place, code, sizeof code);
    memcpy(place + THREAD_AT, &(uint32_t){(uint32_t)thread_local_offset(&this_thread)}, sizeof(uint32_t));
    memcpy(place + MASK_AT, &(uint32_t){COUNTED_SLOT_MASK}, sizeof(uint32_t));
    memcpy(place + SLOTS_AT, &(uint32_t){THREAD_COUNTED_SLOTS}, sizeof(uint32_t));
    memcpy(place + HOOK_AT, &hook, sizeof hook);
}
#else
void stub_write_head(uint8_t *head, void (*entry)(void))
{
    static const uint32_t code[] = {0x58000050 /* ldr x16, 8 bytes on */, 0xd61f0200 /* br x16 */};
    memcpy(head, code, sizeof code);
    memcpy(head + sizeof code, &entry, sizeof entry);
}

void stub_write_jump(uint8_t *place, uintptr_t target)
{
    uint32_t branch = 0x14000000;
    plan_fix(PLAN_FIXUP_BRANCH_26, (uint8_t *)&branch, (uintptr_t)place, target);
    *(volatile uint32_t *)place = branch;
}

void stub_write_prologue(uint8_t *slot, const struct plan_function *function, uint32_t number,
                         const uint8_t *head)
{
    uint32_t counters = (uint32_t)thread_local_offset(&stub_counters),
             offset = number * sizeof *stub_counters;
    /* clang-format off */
    const uint32_t code[STUB_PROLOGUE_BYTES / 4] = {
        number,
        0x10000011 | (STUB_RESUME - 4) / 4 << 5,               /* 1: adr x17, 2f */
        0,                                                     /*    b head */
        plan_arm64_first_instruction(function) ?: 0xd503201f,  /* entry: or nop */
        0xd53bd050,                                            /*    mrs x16, tpidr_el0 */
        0x91400210 | counters >> 12 << 10,                     /*    add x16, x16, high part */
        0xf9400210 | (counters & 0xfff) / 8 << 10,             /*    ldr x16, [x16, low part] */
        0xb4000010 | (-6 & 0x7ffff) << 5,                      /*    cbz x16, 1b */
        0x91400210 | offset >> 12 << 10,
        0xf9400210 | (offset & 0xfff) / 8 << 10,
        0xb4000010 | (-9 & 0x7ffff) << 5,                      /*    cbz x16, 1b */
        0xf9400211, 0x91000631, 0xf9000211,                    /*    ldr, add 1 and str x17, [x16]; 2: */
    };
    /* clang-format on */
    memcpy(slot, code, sizeof code);
    stub_write_jump(slot + 8, (uintptr_t)head);
}

uint32_t stub_number(uintptr_t resume)
{
    return *(const uint32_t *)(resume - STUB_RESUME);
}
#endif
