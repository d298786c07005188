/* As entries_x86_64.S. */
    .arch armv8.5-a

.macro function name
    .p2align 4
    .globl \name
    .protected \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
function run_reads_data__OK
    adrp x1, seven
    ldr w0, [x1, :lo12:seven]
    ret
end run_reads_data__OK

function run_takes_address__OK
    adr x1, seven
    ldr w0, [x1]
    ret
end run_takes_address__OK

function run_reads_literal__OK
    ldr w0, seven
    ret
end run_reads_literal__OK

function run_branches__OK
    cbz w0, 1f
    add w0, w0, 1
    ret
1:  mov w0, 99
    ret
end run_branches__OK

function run_tests_bit__OK
    tbnz w0, 1, 1f
    add w0, w0, 1
1:  ret
end run_tests_bit__OK

function run_landing__OK
    bti c
    add w0, w0, 2
    ret
end run_landing__OK

function run_signs_return__OK
    paciasp
    .cfi_negate_ra_state
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x30, -8
    bl run_branches__OK
    ldp x29, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    autiasp
    .cfi_negate_ra_state
    ret
end run_signs_return__OK

function run_is_short__OK
    ret
end run_is_short__OK

function run_jumps_on__OK
    b run_branches__OK
end run_jumps_on__OK

function run_loops_to_start__OK
1:  cmp w0, 2
    b.hi 2f
    ret
2:  sub w0, w0, 3
    b 1b
end run_loops_to_start__OK

function adds_atomically__OK
    ldaddal w0, w0, [x1]
    ret
end adds_atomically__OK

function run_knows_caller__READS_RETURN
    ldr w0, [x30, -4]
    ret
end run_knows_caller__READS_RETURN

function run_hands_over__PASSES_RETURN
    b run_knows_caller__READS_RETURN
end run_hands_over__PASSES_RETURN

function loads_plugin__PASSES_RETURN
    b dlopen
end loads_plugin__PASSES_RETURN

function finds_symbol__PASSES_RETURN
    adrp x2, :got:dlsym
    ldr x2, [x2, :got_lo12:dlsym]
    mov x16, x2
    br x16
end finds_symbol__PASSES_RETURN

function switches_stacks__MOVES_STACK
    mov sp, x0
    ret
end switches_stacks__MOVES_STACK

function needs_flags__ODD_CONVENTION
    cset w0, eq
    ret
end needs_flags__ODD_CONVENTION

function reads_vector__IMMOVABLE
    ldr s0, seven
    ret
end reads_vector__IMMOVABLE

    .data
    .p2align 2
seven:
    .long 7

    .section .note.GNU-stack, "", %progbits
