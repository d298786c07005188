/* The ways into the shim that C cannot express. */
#include "base/assembly.h"

/* Calls C from a stack of unknown alignment. */
.macro call_aligned target, frame
    save %rbp
    .cfi_offset %rbp, -(\frame + 8)
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    and $-16, %rsp
    call \target
    leave
    .cfi_def_cfa %rsp, \frame
    .cfi_restore %rbp
.endm

function site_stubs
    .set index, 0
    .rept MAX_SITES
    lea sites + index * SITE_BYTES(%rip), %r11
    jmp *(%r11)
    .byte 0x68              /* push, in its long form */
    .long index * BINDING_BYTES
    .byte 0xe9              /* jmp, likewise */
    .long bind_lazily - . - 4
    .set index, index + 1
    .endr
end site_stubs

/* What a PLT's first entry does. Not all linkers' own can be entered from outside: mold's wants r11. */
function bind_lazily
    .cfi_adjust_cfa_offset 8
    lea site_bindings(%rip), %r11
    add (%rsp), %r11
    save BINDING_NUMBER(%r11)
    restore (%rsp)
    mov (%r11), %r11
    save 8(%r11)
    jmp *16(%r11)
end bind_lazily

/* For functions that take at most six integers: an ordinary call of call_wrapped(). */
function wrap_registers
    save %rbp, 8(%rsp), %r11
    call call_wrapped
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    ret
end wrap_registers

/* For any function: its arguments stay where they are, and only its return address changes. */
function wrap_any
    save %rbp, %r11, %r10, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi
    mov %r11, %rdi
    mov %rsp, %rsi
    mov 80(%rsp), %rdx
    lea 88(%rsp), %rcx
    call_aligned call_any_enter, 88
    mov %rax, -8(%rsp)      /* stays within the red zone */
    restore %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax, %r10, %r11, %rbp
    mov SITE_TARGET(%r11), %r11
    cmpq $0, -88(%rsp)
    jne 1f
    jmp *%r11
1:  add $8, %rsp
    .cfi_def_cfa_offset 0
    jmp *-96(%rsp)
end wrap_any

/*
 * A thunk's address says where to return, so a call keeps no state that longjmp, a coroutine or a
 * fork could spoil. Unwinders find the origin from the displacement in its push. They tell frames
 * apart by CFA, so a thunk claims a word of stack that it does not have, and restores rsp by rule.
 */
function thunks
    .cfi_escape 0x16, 7, 11,                /* rsp = rsp, plus 8 after the push */ \
        0x77, 0, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24, 0x22
    .cfi_escape 0x10, 16, 13,               /* rip is at: */ \
        0x80, 0, 0x09, -16, 0x1a,           /* the thunk's start, */ \
        0x23, 6, 0x12, 0x94, 4, 0x22,       /* plus 6, plus the displacement there, */ \
        0x23, 4                             /* plus its size */
    .set index, 0
    .rept MAX_THUNKS
    call *%r11
    .byte 0x48, 0xff, 0x35  /* push, padded to keep the displacement in its place */
    .long thunk_origins + index * THUNK_ORIGIN_BYTES - . - 4
    jmp thunk_return
    .p2align 4, 0xcc
    .set index, index + 1
    .endr
end thunks

/* With -fipa-ra a caller may rely on any register that its callee leaves alone. */
function thunk_return
    save %r11, %r10, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi
    lea 80(%rsp), %rdi
    call_aligned thunk_returned, 80
    test %al, %al
    restore %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax, %r10, %r11
    jz 1f
    ret
1:  add $8, %rsp            /* one return too many would spoil the prediction of all that are to come */
    .cfi_def_cfa_offset 0
    jmp *-8(%rsp)
end thunk_return

/* From a stub (image/stubs.c), which has left r11 at -16(%rsp) and put there where it goes on. */
function patched_entry
    save %rbp
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    save %r11, %r10, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi
    mov %r11, %rdi
    mov 88(%rsp), %rsi
    lea 96(%rsp), %rdx
    call_aligned patched_enter, 96
    mov %rax, 80(%rsp)
    restore %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax, %r10, %r11
    add $16, %rsp
    .cfi_adjust_cfa_offset -16
    cmpq $0, -8(%rsp)
    jne 1f
    jmp *%r11
1:  add $8, %rsp
    .cfi_def_cfa_offset 0
    jmp *-16(%rsp)
end patched_entry

/* Lets gcc's late hooks (hooks.c) call C while a function's arguments or results are still in registers. */
.macro keeping_registers handler
function \handler\()_keeping
    save %rax, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %r10, %r11
    call_aligned \handler, 80
    restore %r11, %r10, %r9, %r8, %rcx, %rdx, %rsi, %rdi, %rax
    ret
end \handler\()_keeping
.endm

keeping_registers late_enter
keeping_registers late_exit
keeping_registers late_jump
keeping_registers thunk_returned
keeping_registers late_enter_measured
keeping_registers late_exit_measured
keeping_registers late_exit_reviewed

/* The same hooks with PMCB_TINY=count (counting.c). A leaf may keep registers in the red zone. */
    .section pmcb_counting, "ax", @progbits
function late_counting_enter
    mov %rdi, -8(%rsp)
    mov %rsi, -16(%rsp)
    mov this_thread@gottpoff(%rip), %rsi
    mov %fs:(%rsi), %rsi
    mov (%rsp), %edi
    and $COUNTED_SLOT_MASK, %edi
    add THREAD_COUNTED_SLOTS(%rsi), %rdi
    mov (%rsp), %rsi
    cmp (%rdi), %rsi
    jne 1f
    mov 8(%rdi), %rdi
    incq (%rdi)
    mov -8(%rsp), %rdi
    mov -16(%rsp), %rsi
    ret
1:  mov %rsi, %rdi
    lea 8(%rsp), %rsi
    sub $16, %rsp
    .cfi_adjust_cfa_offset 16
    call late_enter_measured_keeping
    restore %rsi, %rdi
    ret
end late_counting_enter

/* A function whose place in the stack is below the top frame's, or that has no frame above it, was counted. */
function late_counting_exit
    mov %rdi, -8(%rsp)
    mov this_thread@gottpoff(%rip), %rdi
    mov %fs:(%rdi), %rdi
    decl THREAD_EXITS_UNTIL_REVIEW(%rdi)
    js 2f
3:  mov THREAD_TOP(%rdi), %rdi
    mov FRAME_SP(%rdi), %rdi
    sub $9, %rdi
    cmp %rsp, %rdi
    jb 1f
    mov -8(%rsp), %rdi
    ret
1:  lea 8(%rsp), %rdi
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    call late_exit_measured_keeping
    restore %rdi
    ret
2:  save -8(%rsp), %rdi
    mov 16(%rsp), %rdi
    call late_exit_reviewed_keeping
    restore %rdi
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    jmp 3b
end late_counting_exit
    .text

/*
 * The exported hooks. An ifunc resolver may call one before the shim is relocated or has thread-local
 * storage. Once a module is known, its slots lead past this check (hooks_bind).
 */
.macro gate name, hook
function \name, exported
    save %r11
    mov this_thread@gottpoff(%rip), %r11
    test %r11, %r11
    jz 1f
    cmpq $0, %fs:(%r11)
1:  restore %r11
    jne \hook
    ret
end \name
.endm

gate __cyg_profile_func_enter, hook_enter
gate __cyg_profile_func_exit, hook_exit
gate __fentry__, late_hook_enter
gate pmcb_return, late_hook_exit
