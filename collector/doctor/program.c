/* What a program's file offers: a way in for the shim, hooks, names and lines. */
#include "base/memory.h"
#include "doctor/checks.h"
#include "record/binary.h"
#include "symbols/debug_file.h"
#include <string.h>

/* What differs with the language that a program was written in. */
struct toolchain {
    const char *with_debug_information; /* a command that builds it so */
    const char *dynamically_linked;     /* likewise; NULL if that would not help */
};

static const struct toolchain
    c_toolchain = {"cc -O2 -g ...", "cc -O2 -g ... # without -static"},
    rust_toolchain =
        {"CARGO_PROFILE_RELEASE_DEBUG=true CARGO_PROFILE_RELEASE_STRIP=none cargo build --release",
         "RUSTFLAGS='-C target-feature=-crt-static' cargo build --release"},
    go_toolchain = {"go build # without -ldflags '-s -w'", NULL};

static bool has_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(file, name, &header);
}

static bool section_holds(const struct elf_file *file, const char *name, const char *text)
{
    GElf_Shdr header;
    Elf_Data *data = elf_file_contents(file, name, &header);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

/* Stripping may remove the compiler's note, but not the paths in the standard library's panic messages. */
static const struct toolchain *toolchain_of(const struct elf_file *file)
{
    if (has_section(file, ".go.buildinfo"))
        return &go_toolchain;
    if (section_holds(file, ".comment", "rustc version") ||
        section_holds(file, ".rodata", "library/core/src/"))
        return &rust_toolchain;
    return &c_toolchain;
}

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

static void check_loading(struct findings *findings, const struct binary *binary, const char *path,
                          const struct toolchain *toolchain)
{
    if (binary->is_static) {
        findings_add(findings, "loading", toolchain->dynamically_linked ? VERDICT_GAP : VERDICT_NOTE,
                     "statically linked: it is sampled from outside, with no hooks or library calls");
        if (toolchain->dynamically_linked)
            findings_fix(findings, "%s", toolchain->dynamically_linked);
        return;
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
}

static void check_hooks(struct findings *findings, const struct binary *binary, const char *path)
{
    if (binary->has_hooks) {
        findings_add(findings, "hooks", VERDICT_OK, "%s: every call is counted",
                     binary->has_fentry_hooks ? "-mfentry" : "-finstrument-functions");
        return;
    }
    char *word = shell_word(path);
    findings_add(
        findings, "hooks", VERDICT_NOTE,
        "none built in: its call paths are sampled, and hooks placed at run time can count its calls");
    findings_fix(findings, "pmcb-collect --hooks all -- %s", word);
    free(word);
}

struct debug_offer {
    bool names, lines;
};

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

static void check_names(struct findings *findings, const struct binary *binary, const char *path,
                        const struct toolchain *toolchain)
{
    struct debug_offer offer = debug_offer_of(path);
    if (offer.names) {
        findings_add(findings, "symbols", VERDICT_OK, "%s",
                     binary->has_symtab ? "in the file" : "in a debug file");
    } else if (toolchain != &c_toolchain) {
        findings_add(findings, "symbols", VERDICT_GAP, "stripped: functions may have no names");
        findings_fix(findings, "%s", toolchain->with_debug_information);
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
        findings_fix(findings, "%s", toolchain->with_debug_information);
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
    if (binary.is_foreign) {
        findings_add(findings, "loading", VERDICT_GAP,
                     "it is built for another architecture than this pmcb; build it for this one");
        return;
    }
    struct elf_file file = {0};
    char real[PATH_MAX];
    if (realpath(path, real))
        elf_file_open(&file, real);
    const struct toolchain *toolchain = toolchain_of(&file);
    elf_file_close(&file);

    check_loading(findings, &binary, path, toolchain);
    if (!binary.is_static && toolchain->dynamically_linked)
        check_hooks(findings, &binary, path);
    check_names(findings, &binary, path, toolchain);
}
