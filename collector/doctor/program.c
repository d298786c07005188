/* What a program's file offers: a way in for the shim, hooks, names and lines. */
#include "base/memory.h"
#include "doctor/checks.h"
#include "record/binary.h"
#include "symbols/debug_file.h"
#include <string.h>

#define REBUILD "cc -O2 -g $(pmcb flags) ..."

/* The caller frees it. */
static char *shell_word(const char *text)
{
    char *word = xcalloc(strlen(text) + 1, sizeof "'\\''"), *end = word;
    *end++ = '\'';
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return word;
}

/* Returns false if the rest of the file cannot matter. */
static bool check_loading(struct findings *findings, const struct binary *binary, const char *path)
{
    if (binary->is_foreign) {
        findings_add(findings, "loading", VERDICT_GAP, "it is built for another architecture than this pmcb");
        findings_fix(findings, REBUILD);
        return false;
    }
    if (binary->is_static) {
        findings_add(findings, "loading", VERDICT_GAP,
                     "it is statically linked, so the shim cannot be preloaded; link it without -static");
        findings_fix(findings, REBUILD);
        return false;
    }
    if (binary->is_privileged) {
        char *word = shell_word(path);
        findings_add(
            findings, "loading", VERDICT_GAP,
            "it is setuid or setgid, or has capabilities, so the loader ignores the shim; profile a copy");
        findings_fix(findings, "cp %s ./unprivileged-copy", word);
        free(word);
    } else {
        findings_add(findings, "loading", VERDICT_OK, "dynamically linked: the shim can be preloaded");
    }
    return true;
}

static void check_hooks(struct findings *findings, const struct binary *binary)
{
    if (binary->has_hooks) {
        findings_add(findings, "hooks", VERDICT_OK, "%s: every call is counted",
                     binary->has_fentry_hooks ? "-mfentry" : "-finstrument-functions");
        return;
    }
    findings_add(findings, "hooks", VERDICT_GAP,
                 "none: library calls and a flat profile are recorded, but not its own calls and paths");
    findings_fix(findings, REBUILD);
}

struct debug_offer {
    bool names, lines;
};

static bool has_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(file, name, &header);
}

/* Looks where the collector will: in the file, and in its debug file. */
static struct debug_offer debug_offer_of(const char *path)
{
    struct elf_file binary = {0}, debug = {0};
    char real[PATH_MAX];
    if (realpath(path, real) && elf_file_open(&binary, real) == 0 &&
        !debug_file_by_build_id(&debug, elf_file_build_id(&binary)))
        debug_file_by_link(&debug, &binary, real);
    struct debug_offer offer = {
        .names = has_section(&binary, ".symtab") || has_section(&debug, ".symtab"),
        .lines = has_section(&binary, ".debug_line") || has_section(&debug, ".debug_line"),
    };
    elf_file_close(&debug);
    elf_file_close(&binary);
    return offer;
}

static void check_names(struct findings *findings, const struct binary *binary, const char *path)
{
    struct debug_offer offer = debug_offer_of(path);
    if (offer.names) {
        findings_add(findings, "symbols", VERDICT_OK, "%s",
                     binary->has_symtab ? "in the file" : "in a debug file");
    } else {
        char *word = shell_word(path);
        findings_add(
            findings, "symbols", VERDICT_GAP,
            "stripped: only exported functions have names; profile it before strip, or for a packaged "
            "program install its debug package");
        findings_fix(findings, "sudo apt-get install debian-goodies && find-dbgsym-packages --install %s",
                     word);
        free(word);
    }
    if (offer.lines) {
        findings_add(findings, "lines", VERDICT_OK, "DWARF gives files and lines");
    } else if (offer.names) {
        findings_add(findings, "lines", VERDICT_GAP, "no debug information: functions have no file and line");
        findings_fix(findings, REBUILD);
    }
}

void check_program(struct findings *findings, const char *path)
{
    struct binary binary = binary_inspect(path);
    if (binary.kind == BINARY_SCRIPT) {
        findings_add(
            findings, "program", VERDICT_NOTE,
            "%s is a script: pmcb sees the functions of its interpreter, %s, and not the script's own", path,
            binary.interpreter);
        return;
    }
    findings_add(findings, "program", VERDICT_OK, "%s", path);
    if (!check_loading(findings, &binary, path))
        return;
    check_hooks(findings, &binary);
    check_names(findings, &binary, path);
}
