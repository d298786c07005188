#include "base/assembly.h"

.macro vectors move
    mov x9, sp
    \move {v0.2d - v3.2d}, [x9], 64
    \move {v4.2d - v7.2d}, [x9], 64
    \move {v8.2d - v11.2d}, [x9], 64
    \move {v12.2d - v15.2d}, [x9], 64
    \move {v16.2d - v19.2d}, [x9], 64
    \move {v20.2d - v23.2d}, [x9], 64
    \move {v24.2d - v27.2d}, [x9], 64
    \move {v28.2d - v31.2d}, [x9], 64
.endm

function call_on_stack
    open_frame 16
    .cfi_def_cfa_register x29
    sub sp, x3, 528
    vectors st1
    mrs x10, fpsr
    str x10, [x9]
    blr x2
    vectors ld1
    ldr x10, [x9]
    msr fpsr, x10
    mov sp, x29
    close_frame 16
    ret
end call_on_stack

function describe_fixed_local
    hint 34                 /* bti c */
    str x1, [sp, -16]!
    mrs x1, tpidr_el0
    ldr x0, [x0, 8]
    sub x0, x0, x1
    ldr x1, [sp], 16
    ret
end describe_fixed_local
