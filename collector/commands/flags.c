/* pmcb flags */
#include "base/memory.h"
#include "base/units.h"
#include "commands/command.h"
#include "flags/compiler.h"
#include "flags/tiny.h"
#include "record/binary.h"
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ALL_HOOKS "-finstrument-functions"
#define CLANG_HOOKS "-finstrument-functions-after-inlining"
/*
 * -fprofile is -pg for the compiler alone: the linker adds no gprof timer, and no gmon.out is written.
 * gcc would fold functions with equal bodies into one count.
 */
#define FENTRY_HOOKS "-fprofile -mfentry -minstrument-return=call -fno-ipa-icf"
/* Under -flto the header's assembler macros reach only the first partition. */
#define FENTRY_EXCLUSIONS "-flto-partition=one -DPMCB_UNHOOKED="
#define FENTRY_HEADER "pmcb-fentry.h"
/* Hooks in the inline functions of system headers would swamp those of the program. */
#define NO_SYSTEM_HEADERS "-finstrument-functions-exclude-file-list=/usr/include/,/usr/lib/gcc/"

enum { OPTION_BELOW, OPTION_SKIP };
enum { DEFAULT_LIMIT_NS = 500, NAMES_SHOWN = 5 };

enum hook_kind { HOOKS_ALL, HOOKS_FENTRY, HOOKS_CLANG };

struct flags_request {
    const char *compiler, *recording;
    double limit;
};

/* The header lets a program link and run without the shim. It is found as the shim is. */
static bool find_fentry_header(char path[PATH_MAX])
{
    char self[PATH_MAX];
    const char *directory = realpath("/proc/self/exe", self) ? dirname(self) : "/";
    static const char *const places[] = {"../include", "../../include" /* from build/asan */};
    bool found = false;
    for (size_t i = 0; !found && i < COUNT_OF(places); i++) {
        char *candidate = xasprintf("%s/%s/" FENTRY_HEADER, directory, places[i]);
        found = realpath(candidate, path);
        free(candidate);
    }
    if (!found && !realpath(PMCB_INCLUDEDIR "/" FENTRY_HEADER, path))
        return fail("cannot find " FENTRY_HEADER ", so these are slower hooks; 'make install' installs it");
    if (strpbrk(path, " \t\n*?["))
        return fail("a shell would split %s, so these are slower hooks; 'make install' gives it a plain path",
                    path);
    return true;
}

/* Before any notice, which would otherwise land in the middle of the line. */
static void end_line(void)
{
    putchar('\n');
    fflush(stdout);
}

/* Prints the flags without ending the line, and returns the kind that they ask for. */
static enum hook_kind print_hooks(const struct compiler *compiler, bool allow_fentry)
{
    char header[PATH_MAX];
    if (compiler->is_clang) {
        fputs(CLANG_HOOKS, stdout);
        return HOOKS_CLANG;
    }
    if (allow_fentry && compiler->has_fentry && find_fentry_header(header)) {
        printf(FENTRY_HOOKS " -include %s", header);
        return HOOKS_FENTRY;
    }
    fputs(ALL_HOOKS " " NO_SYSTEM_HEADERS, stdout);
    return HOOKS_ALL;
}

static double share_of_calls(const struct tiny_functions *tiny, uint64_t calls)
{
    return tiny->all_calls ? (double)calls / (double)tiny->all_calls : 0;
}

/* A tiny function can still be where the time goes, and without hooks it drops out of the profile. */
static void name_the_costly(const struct profile *profile, const struct function *const *unhooked,
                            size_t count)
{
    size_t costly = 0;
    for (size_t i = 0; i < count; i++) {
        if (!tiny_function_is_costly(profile, unhooked[i]))
            continue;
        if (!costly++)
            notice("these are among the costliest, and their cost will go to their callers; to keep them in "
                   "the profile, leave their hooks in and record with PMCB_TINY=count");
        notice("  %s: %s of CPU time", unhooked[i]->short_name,
               format_percent(tiny_function_cpu_share(profile, unhooked[i])).text);
    }
}

static void print_exclusions(const struct profile *profile, const struct tiny_functions *tiny, double limit,
                             enum hook_kind kind)
{
    const char *option =
        kind == HOOKS_FENTRY ? " " FENTRY_EXCLUSIONS : " -finstrument-functions-exclude-function-list=";
    const struct function **unhooked = NULL;
    size_t excluded = 0;
    uint64_t calls = 0;
    for (size_t i = 0; i < tiny->count; i++) {
        char *word = kind == HOOKS_FENTRY ? tiny_function_label(tiny->items[i])
                                          : tiny_function_gcc_word(profile, tiny->items[i], limit);
        if (!word)
            continue;
        printf("%s%s", excluded ? "," : option, word);
        *APPEND(unhooked, excluded) = tiny->items[i];
        calls += tiny->items[i]->costs.calls;
        free(word);
    }
    end_line();
    notice("these flags leave out %zu tiny function%s, which made %s of the calls", excluded,
           plural(excluded), format_percent(share_of_calls(tiny, calls)).text);
    name_the_costly(profile, unhooked, excluded);
    free(unhooked);
    if (excluded < tiny->count)
        notice("%zu more keep their hooks, because %s; --skip lists them all for PMCB_SKIP",
               tiny->count - excluded,
               kind == HOOKS_FENTRY ? "their names have unusual characters"
                                    : "gcc would match other names too");
}

/* As PMCB_SKIP reads them: globs, between commas. */
static void print_skip_list(const struct profile *profile, const struct tiny_functions *tiny)
{
    for (size_t i = 0; i < tiny->count; i++) {
        fputs(i ? "," : "", stdout);
        for (const char *c = tiny->items[i]->name; *c; c++) {
            bool is_control = (unsigned char)*c < ' ' || *c == '\x7f';
            printf("%s%c", strchr("*?[\\,", *c) ? "\\" : "", is_control ? '?' : *c);
        }
    }
    end_line();
    name_the_costly(profile, tiny->items, tiny->count);
}

static void advise_attributes(const struct tiny_functions *tiny)
{
    notice("%zu tiny function%s made %s of the calls. clang has no flag to leave them out: mark them "
           "__attribute__((no_instrument_function)), or set PMCB_SKIP to what --skip prints",
           tiny->count, plural(tiny->count), format_percent(share_of_calls(tiny, tiny->calls)).text);
    for (size_t i = 0; i < tiny->count && i < NAMES_SHOWN; i++) {
        const struct function *function = tiny->items[i];
        char *place = *function->file ? xasprintf(" (%s:%u)", function->file, function->line) : xstrdup("");
        notice("  %s: %s calls%s", function->short_name, format_count((double)function->costs.calls).text,
               place);
        free(place);
    }
}

/* gcc keeps the kind of hooks that was recorded, since the other kind sees other functions. */
static void print_flags_without(const struct tiny_functions *tiny, const struct profile *profile,
                                const struct compiler *compiler, double limit)
{
    struct binary recorded = tiny->count ? binary_inspect(tiny->items[0]->module_path) : (struct binary){0};
    enum hook_kind kind = print_hooks(compiler, recorded.has_fentry_hooks || !recorded.has_hooks);
    if (tiny->count && kind != HOOKS_CLANG) {
        print_exclusions(profile, tiny, limit, kind);
        return;
    }
    end_line();
    if (tiny->count)
        advise_attributes(tiny);
}

static int advise_from_recording(const struct flags_request *request, const struct compiler *compiler)
{
    struct profile *profile = profile_read(request->recording, NULL);
    if (!profile)
        return STATUS_ERROR;
    for (size_t i = 0; i < profile->notice_count; i++)
        if (profile->notices[i].level == NOTICE_DAMAGE)
            notice("%s", profile->notices[i].text);

    struct tiny_functions tiny = tiny_functions_find(profile, request->limit);
    if (compiler)
        print_flags_without(&tiny, profile, compiler, request->limit);
    else
        print_skip_list(profile, &tiny);
    if (!tiny.count)
        notice("%s has no hot functions with hooks that take under %s a call, so none is left out",
               request->recording, format_ns(request->limit).text);
    free(tiny.items);
    profile_free(profile);
    return STATUS_OK;
}

static bool names_a_recording(const char *operand)
{
    struct stat status;
    return strstr(strrchr(operand, '/') ?: operand, ".pmcb") ||
           (stat(operand, &status) == 0 && S_ISREG(status.st_mode) && access(operand, X_OK) != 0);
}

static bool read_request(const struct arguments *arguments, struct flags_request *request)
{
    for (char **operand = arguments->operands; *operand; operand++) {
        const char **slot = names_a_recording(*operand) ? &request->recording : &request->compiler;
        if (*slot)
            return fail("give one compiler and one recording, not both '%s' and '%s'", *slot, *operand);
        *slot = *operand;
    }
    if (!request->compiler)
        request->compiler = getenv("CC");
    if (!request->compiler || !request->compiler[strspn(request->compiler, " \t")])
        request->compiler = "cc";
    if (!request->recording && (arguments->option[OPTION_SKIP] || arguments->option[OPTION_BELOW]))
        request->recording = DEFAULT_RECORDING;
    return option_number("below", arguments->option[OPTION_BELOW], 1, 1e9, &request->limit);
}

static int run(const struct arguments *arguments)
{
    struct flags_request request = {.limit = DEFAULT_LIMIT_NS};
    struct compiler compiler;
    if (!read_request(arguments, &request))
        return STATUS_ERROR;
    if (arguments->option[OPTION_SKIP])
        return advise_from_recording(&request, NULL);
    if (!compiler_probe(request.compiler, &compiler))
        return STATUS_ERROR;
    if (request.recording)
        return advise_from_recording(&request, &compiler);
    print_hooks(&compiler, true);
    end_line();
    return STATUS_OK;
}

const struct command flags_command = {
    .name = "flags",
    .summary = "print the compiler flags that add the cheapest hooks",
    .usage = "[options] [COMPILER] [FILE]",
    .description =
        "Prints the flags that make COMPILER (by default CC, or cc) call hooks at function boundaries, after "
        "inlining where it can. Use them both to compile and to link. The program still runs without pmcb.\n"
        "Given a recording, also finds the hot tiny functions, whose hooks cost much and tell little. For "
        "gcc the "
        "flags then leave those out, and their cost goes to their callers; any that are among the costliest "
        "are named. clang has no such flag, so the "
        "functions "
        "are named on stderr, and --skip lists them for PMCB_SKIP.",
    .options =
        (const struct command_option[]){
            [OPTION_BELOW] =
                {.name = "below",
                 .argument = "NS",
                 .fallback = "500",
                 .help = "a function is tiny if a call, with its callees, takes less CPU time than this"},
            [OPTION_SKIP] = {.name = "skip",
                             .help = "print the tiny functions as a value for PMCB_SKIP, not flags"},
            {0}},
    .examples =
        (const struct command_example[]){
            {"cc -O2 -g $(pmcb flags) app.c -o app", "build for profiling"},
            {"make CC=clang CFLAGS=\"-O2 -g $(pmcb flags clang)\"", "the same through make"},
            {"gcc -O2 -g $(pmcb flags gcc profile.pmcb) app.c -o app",
             "rebuild without the tiny functions' hooks"},
            {0}},
    .max_operands = 2,
    .run = run,
};
