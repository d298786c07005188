/*
 * Functions that are awkward to patch. Each name ends in the planner's verdict, after "__". Those that
 * begin with "run_" take a number and return one, so that they can be run with and without hooks.
 */
.macro function name, align=4
    .p2align \align
    .globl \name
    .protected \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
function run_reads_data__OK
    cmpl $7, seven(%rip)            /* an immediate follows the displacement */
    sete %al
    movzbl %al, %eax
    ret
end run_reads_data__OK

function run_vector_data__OK
    pshufd $0, seven(%rip), %xmm0
    movd %xmm0, %eax
    ret
end run_vector_data__OK

function run_branches__OK
    test %edi, %edi
    jz 1f
    lea 1(%rdi), %eax
    ret
1:  mov $99, %eax
    ret
end run_branches__OK

function run_landing__OK
    endbr64
    lea 2(%rdi), %eax
    ret
end run_landing__OK

function run_is_short__OK
    mov %edi, %eax
    ret
end run_is_short__OK

function run_jumps_on__OK
    jmp run_is_short__OK
end run_jumps_on__OK

function run_calls_at_once__OK
    push %rax
    .cfi_adjust_cfa_offset 8
    call run_branches__OK
    pop %rdx
    .cfi_adjust_cfa_offset -8
    ret
end run_calls_at_once__OK

function run_calls_by_pointer__OK
    push %rax
    .cfi_adjust_cfa_offset 8
    call *pointer(%rip)
    pop %rdx
    .cfi_adjust_cfa_offset -8
    ret
end run_calls_by_pointer__OK

function run_loops_to_start__OK
1:  cmp $2, %edi
    ja 2f
    mov %edi, %eax
    ret
2:  sub $3, %edi
    jmp 1b
end run_loops_to_start__OK

function run_loops_into_patch__OK
    xor %eax, %eax
1:  add %edi, %eax
    dec %edi
    jg 1b
    ret
end run_loops_into_patch__OK

function run_switches_into_patch__OK
    xor %eax, %eax
1:  inc %eax
    shr %edi
    setz %cl
    movzbl %cl, %ecx
    lea 3f(%rip), %rdx
    movslq (%rdx, %rcx, 4), %rcx
    add %rdx, %rcx
    jmp *%rcx
2:  ret
    .pushsection .rodata
    .p2align 2
3:  .long 1b - 3b, 2b - 3b
    .popsection
end run_switches_into_patch__OK

function run_has_cold_part__OK
    mov %edi, -8(%rsp)
    cmp $5, %edi
    ja .Lcold
.Lwarm:
    mov -8(%rsp), %eax
    ret
end run_has_cold_part__OK

    .pushsection .text.unlikely, "ax"
.Lcold:
    .cfi_startproc
    addl $1000, -8(%rsp)
    jmp .Lwarm
    .cfi_endproc
    .popsection

function run_knows_caller__READS_RETURN
    mov (%rsp), %rdx
    movzbl -2(%rdx), %eax
    ret
end run_knows_caller__READS_RETURN

function run_hands_over__PASSES_RETURN
    jmp run_knows_caller__READS_RETURN
end run_hands_over__PASSES_RETURN

function loads_plugin__PASSES_RETURN
    jmp dlopen@PLT
end loads_plugin__PASSES_RETURN

function finds_symbol__PASSES_RETURN
    jmp *dlsym@GOTPCREL(%rip)
end finds_symbol__PASSES_RETURN

function switches_stacks__MOVES_STACK
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    ret
end switches_stacks__MOVES_STACK

function returns_twice__MOVES_STACK
    pop %rdx
    mov %rdx, (%rdi)
    jmp *%rdx
end returns_twice__MOVES_STACK

function pops_arguments__MOVES_STACK
    mov 8(%rsp), %rax
    ret $8
end pops_arguments__MOVES_STACK

function starts_thread__OUTERMOST
    .cfi_undefined %rip
    xor %ebp, %ebp
    mov %rsi, %rdi
    jmp *%rdx
end starts_thread__OUTERMOST

function needs_carry__ODD_CONVENTION
    adc %rsi, %rdi
    mov %rdi, %rax
    ret
end needs_carry__ODD_CONVENTION

function counts_down__IMMOVABLE
    jrcxz 1f
    mov $1, %eax
1:  ret
end counts_down__IMMOVABLE

function has_side_door__ENTERED_MIDWAY
    cld
.Lside_door:
    mov $1, %eax
    ret
end has_side_door__ENTERED_MIDWAY

function uses_side_door__OK
    jmp .Lside_door
end uses_side_door__OK

function calls_in_loop__LOOPS_TO_START
1:  push %rdi
    .cfi_adjust_cfa_offset 8
    call run_branches__OK
    pop %rdi
    .cfi_adjust_cfa_offset -8
    dec %edi
    jg 1b
    ret
end calls_in_loop__LOOPS_TO_START

function holds_data__UNDECODABLE
    mov $1, %eax
    ret
    .byte 0x06, 0x07
end holds_data__UNDECODABLE

function from_handler__SIGNAL_RETURN
    .cfi_signal_frame
    mov $15, %eax
    syscall
end from_handler__SIGNAL_RETURN

function wall_before__OK
    .fill 200, 1, 0xfc
    ret
end wall_before__OK

function is_hemmed_in__TOO_SHORT, 0
    ret
end is_hemmed_in__TOO_SHORT

function wall_after__OK, 0
    .fill 200, 1, 0xfc
    ret
end wall_after__OK

    .data
    .p2align 4
seven:
    .long 7, 0, 0, 0
pointer:
    .quad run_branches__OK

    .section .note.GNU-stack, "", @progbits
