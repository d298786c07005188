/* What this build of pmcb left out, for lack of an optional library. */
#include "doctor/checks.h"

static const struct omission {
    const char *feature, *library, *debian, *fedora;
} omissions[] = {
#if !defined(HAVE_ZYDIS) && defined(__x86_64__)
    {"hooks at run time (--hooks)", "Zydis 4", "libzydis-dev", "zydis-devel"},
#endif
#if !defined(HAVE_CAPSTONE) && defined(__aarch64__)
    {"hooks at run time (--hooks)", "capstone 4", "libcapstone-dev", "capstone-devel"},
#endif
#if !defined(HAVE_CAPSTONE) && !(defined(HAVE_ZYDIS) && defined(__x86_64__))
    {"annotate --asm", "capstone 4", "libcapstone-dev", "capstone-devel"},
#endif
#ifndef HAVE_RUST_DEMANGLER
    {"Rust's names", "libiberty 2.34", "libiberty-dev", "binutils-devel"},
#endif
    {NULL, NULL, NULL, NULL},
};

void check_build(struct findings *findings)
{
    for (const struct omission *each = omissions; each->feature; each++) {
        findings_add(findings, "build", VERDICT_GAP, "built without %s, for lack of %s or later",
                     each->feature, each->library);
        findings_fix(findings, "sudo apt-get install %s && make clean && make    # on Fedora or RHEL: %s",
                     each->debian, each->fedora);
    }
}
