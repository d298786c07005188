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

/*
 * gcc has no option to leave functions out of these hooks, so -DPMCB_UNHOOKED=f,g has the assembler do
 * it. The first entry hook after a listed label is that function's: drop it, and the return hooks up to
 * the next entry hook. Every other call passes through, under its other spelling.
 */
#ifdef PMCB_UNHOOKED
#define PMCB_QUOTE(...) #__VA_ARGS__
#define PMCB_QUOTE_VALUE(...) PMCB_QUOTE(__VA_ARGS__)

/* clang-format off */
__asm__(".ifdef .Lpmcb_unhooked\n" /* -flto joins the copies of all source files */
        "  .purgem pmcb_if_just_begun, pmcb_with_clones, pmcb_on_entry, call\n"
        ".endif\n"
        ".macro pmcb_if_just_begun label\n"
        "  .ifdef \\label\n"
        "    .ifndef .Lpmcb_seen.\\label\n"
        "      .set .Lpmcb_seen.\\label, 1\n"
        "      .set .Lpmcb_unhooked, 1\n"
        "    .endif\n"
        "  .endif\n"
        ".endm\n"
        ".macro pmcb_with_clones name\n"
        "  pmcb_if_just_begun \\name\n"
        "  pmcb_if_just_begun \\name\\().lto_priv.0\n"
        "  pmcb_if_just_begun \\name\\().part.0\n"
        "  pmcb_if_just_begun \\name\\().isra.0\n"
        "  pmcb_if_just_begun \\name\\().constprop.0\n"
        ".endm\n"
        ".macro pmcb_on_entry\n"
        "  .set .Lpmcb_unhooked, 0\n"
        "  .irp name, " PMCB_QUOTE_VALUE(PMCB_UNHOOKED) "\n"
        "    pmcb_with_clones \\name\n"
        "  .endr\n"
        ".endm\n"
        ".macro call target:vararg\n"
        "  .set .Lpmcb_drop, 0\n"
        "  .irp hook, __fentry__, __fentry__@PLT, \"*__fentry__@GOTPCREL(%rip)\"\n"
        "    .ifc \"\\hook\", \"\\target\"\n"
        "      pmcb_on_entry\n"
        "      .set .Lpmcb_drop, .Lpmcb_unhooked\n"
        "    .endif\n"
        "  .endr\n"
        "  .ifc \"__return__\", \"\\target\"\n"
        "    .set .Lpmcb_drop, .Lpmcb_unhooked\n"
        "  .endif\n"
        "  .if !.Lpmcb_drop\n"
        "    callq \\target\n"
        "  .endif\n"
        ".endm\n"
        ".set .Lpmcb_unhooked, 0");
/* clang-format on */
#endif

#endif
