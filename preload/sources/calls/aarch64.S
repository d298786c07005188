/* The entries of locks.h. The site is in x17, and each of these functions takes one argument. */
#include "base/assembly.h"
#include "sources/calls/lock_slots.h"

function wrap_lock
    open_frame 32
    stp x0, x17, [sp, 16]
    mov x1, x17
    bl lock_quickly
    mov x9, x0
    ldp x0, x17, [sp, 16]
    close_frame 32
    ldr x10, [x17, SITE_TARGET]
    cmp x9, x10
    b.eq 1f
    br x9
1:  mov x6, x17
    b call_target
end wrap_lock

function return_zero
    mov w0, 0
    ret
end return_zero

function wrap_release       /* as lock_has_waiters() */
    ldr w9, [x0]
    cmp w9, LOCK_HAS_NO_SLEEPERS
    b.eq 1f
    mov w9, LOCK_SLOT_FACTOR & 0xffff
    movk w9, LOCK_SLOT_FACTOR >> 16, lsl 16
    mul w9, w0, w9
    lsr w9, w9, 32 - LOCK_SLOT_BITS
    adrp x10, lock_waiters
    add x10, x10, :lo12:lock_waiters
    ldr x9, [x10, x9, lsl 3]
    tst x9, 0xffff
    b.ne wrap_registers
1:  mov x6, x17
    b call_target
end wrap_release
