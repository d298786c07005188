/*
 * For gcc's hooks after inlining, on x86-64; `pmcb flags` prints the options that include this.
 *
 * The C library has a harmless __fentry__ but no __return__. This one goes to the shim if it is
 * loaded, and otherwise returns, so the program runs either way.
 */
#if !defined(PMCB_FENTRY_H) && !defined(__ASSEMBLER__)
#define PMCB_FENTRY_H

__asm__(".ifndef __return__\n"
        ".pushsection .text.__return__, \"axG\", @progbits, __return__, comdat\n"
        ".weak __return__, pmcb_return\n"
        ".hidden __return__\n"
        ".type __return__, @function\n"
        ".p2align 4\n"
        "__return__:\n"
        ".cfi_startproc\n"
        "cmpq $0, pmcb_return@GOTPCREL(%rip)\n"
        "je 1f\n"
        "jmp *pmcb_return@GOTPCREL(%rip)\n"
        "1: ret\n"
        ".cfi_endproc\n"
        ".size __return__, . - __return__\n"
        ".popsection\n"
        ".endif");

#endif
