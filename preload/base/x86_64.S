/* The shim's C leaves vector registers alone, so only call_on_stack saves them. */
#include "base/assembly.h"

#define XSAVE_BYTES 2752 /* x87 to AVX-512 */
#define XSAVE_PARTS 0xe7

function call_on_stack
    save %rbp
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    lea -XSAVE_BYTES(%rcx), %rsp
    mov %rdx, %r11
    cmpb $0, has_xsave(%rip)
    je 1f
    mov $XSAVE_PARTS, %eax
    xor %edx, %edx
    xsave64 (%rsp)          /* its header is zero from the start, and nothing else writes there */
    call *%r11
    mov $XSAVE_PARTS, %eax
    xor %edx, %edx
    xrstor64 (%rsp)
    jmp 2f
1:  fxsave64 (%rsp)
    call *%r11
    fxrstor64 (%rsp)
2:  leave
    .cfi_def_cfa %rsp, 8
    ret
end call_on_stack

function describe_fixed_local
    mov 8(%rax), %rax
    sub %fs:0, %rax
    ret
end describe_fixed_local
