/* Macros for the assembly files. */
#ifndef PMCB_BASE_ASSEMBLY_H
#define PMCB_BASE_ASSEMBLY_H

#include "base/layout.h"

/* clang-format off */
.macro function name, exported
    .globl \name
    .ifb \exported
    .hidden \name
    .endif
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

#ifdef __x86_64__
.macro save registers:vararg
    .irp register, \registers
    push \register
    .cfi_adjust_cfa_offset 8
    .endr
.endm

.macro restore registers:vararg
    .irp register, \registers
    pop \register
    .cfi_adjust_cfa_offset -8
    .endr
.endm
#else
.macro open_frame size
    stp x29, x30, [sp, -\size]!
    .cfi_def_cfa_offset \size
    .cfi_offset x29, -\size
    .cfi_offset x30, 8 - \size
    mov x29, sp
.endm

.macro close_frame size
    ldp x29, x30, [sp], \size
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
.endm
#endif

    .section .note.GNU-stack, "", %progbits
    .text

#endif
