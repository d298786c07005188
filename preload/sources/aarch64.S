/* See x86_64.S for how the pieces work. */
#include "base/assembly.h"

.macro arguments move
    \move x0, x1, [sp, 16]
    \move x2, x3, [sp, 32]
    \move x4, x5, [sp, 48]
    \move x6, x7, [sp, 64]
    \move x8, x17, [sp, 80]
.endm

/* With -fipa-ra a caller may rely on any register that its callee leaves alone, but for x16 and x17. */
.macro all_registers move
    arguments \move
    \move x9, x10, [sp, 96]
    \move x11, x12, [sp, 112]
    \move x13, x14, [sp, 128]
    \move x15, x18, [sp, 144]
.endm

function site_stubs
    .set index, 0
    .rept MAX_SITES
    adrp x17, sites + index * SITE_BYTES
    add x17, x17, :lo12:sites + index * SITE_BYTES
    ldr x16, [x17]
    br x16
    .set index, index + 1
    .endr
end site_stubs

function wrap_registers
    open_frame 16
    mov x6, x17
    mov x7, x30
    bl call_wrapped
    close_frame 16
    ret
end wrap_registers

/* Jumps to the target of the site in x6. Lazy binding finds its relocation from the slot in x16. */
function call_target
    ldr x16, [x6, SITE_SLOT]
    ldr x17, [x6, SITE_TARGET]
    br x17
end call_target

function wrap_any
    open_frame 112
    ldr x9, [sp]
    str x9, [sp, 96]        /* the caller's frame pointer, where wrap_registers leaves it too */
    arguments stp
    mov x0, x17
    add x1, sp, 16
    mov x2, x30
    add x3, sp, 112
    bl call_any_enter
    mov x9, x0
    arguments ldp
    close_frame 112
    ldr x16, [x17, SITE_SLOT]
    ldr x17, [x17, SITE_TARGET]
    cbnz x9, 1f
    br x17
1:  mov x30, x9
    br x9
end wrap_any

function thunks
    .cfi_def_cfa_offset 8
    .cfi_escape 0x16, 31, 2, 0x8f, 0        /* sp = sp */
    .cfi_escape 0x10, 30, 11,               /* x30 is at: */ \
        0x8e, 0, 0x09, -16, 0x1a,           /* the thunk's start, */ \
        0x23, 8, 0x12, 0x94, 4, 0x22        /* plus 8, plus the distance there */
    .set index, 0
    .rept MAX_THUNKS
    blr x17
    bl thunk_return
    .word thunk_origins + index * THUNK_ORIGIN_BYTES - ., 0
    .set index, index + 1
    .endr
end thunks

function thunk_return
    ldrsw x16, [x30]
    ldr x30, [x30, x16]
    open_frame 160
    all_registers stp
    add x0, sp, 160
    bl thunk_returned
    all_registers ldp
    close_frame 160
    ret
end thunk_return

/* From a stub (image/stubs.c), which goes on at x17. */
function patched_entry
    open_frame 176
    ldr x16, [sp]
    str x16, [sp, 160]
    all_registers stp
    mov x0, x17
    mov x1, x30
    add x2, sp, 176
    bl patched_enter
    mov x16, x0
    all_registers ldp
    close_frame 176
    cbnz x16, 1f
    br x17
1:  mov x30, x16
    br x16
end patched_entry

.macro gate name, hook
function \name, exported
    hint 34                 /* bti c */
    adrp x16, :gottprel:this_thread
    ldr x16, [x16, :gottprel_lo12:this_thread]
    cbz x16, 1f
    mrs x17, tpidr_el0
    ldr x16, [x17, x16]
    cbz x16, 1f
    b \hook
1:  ret
end \name
.endm

gate __cyg_profile_func_enter, hook_enter
gate __cyg_profile_func_exit, hook_exit
