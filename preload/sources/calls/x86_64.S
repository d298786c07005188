/* The entries of locks.h. The site is in r11, and each of these functions takes one argument. */
#include "base/assembly.h"
#include "sources/calls/lock_slots.h"

function wrap_lock
    save %r11, %rdi, %rdi   /* the third aligns the stack */
    mov %r11, %rsi
    call lock_quickly
    restore %rdi, %rdi, %r11
    jmp *%rax
end wrap_lock

function return_zero
    xor %eax, %eax
    ret
end return_zero

function wrap_release       /* as lock_has_waiters() */
    cmpl $LOCK_HAS_NO_SLEEPERS, (%rdi)
    je 1f
    imul $LOCK_SLOT_FACTOR, %edi, %eax
    shr $32 - LOCK_SLOT_BITS, %eax
    lea lock_waiters(%rip), %r10
    cmpw $0, (%r10, %rax, 8)
    jne wrap_registers
1:  jmp *SITE_TARGET(%r11)
end wrap_release
