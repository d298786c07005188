/* A function's instructions, with each one's share. They are read from the binary that ran. */
#include "base/tables.h"
#include "symbols/disassembly.h"
#include "symbols/held_files.h"
#include "symbols/module.h"
#include "views/annotate/annotate.h"

/* What is known of an instruction beside its text. */
struct instruction_note {
    struct annotated_spot cost;
    char *file;
    uint32_t line;
    bool is_shown;
};

struct function_code {
    struct symbol_module *module;
    uint64_t start;
    struct disassembly code;
    struct instruction_note *notes;
};

/* The function's body, and each piece that the compiler split off and that has a cost. */
static bool disassemble(struct function_code *function, const struct elf_file *binary,
                        const struct annotation *annotation)
{
    uint64_t done = 0;
    for (size_t i = 0; i < annotation->spot_count; i++) {
        uint64_t address = annotation->spots[i].address, start, end;
        if (!address || address < done || !symbols_extent(function->module, address, &start, &end))
            continue;
        if (!disassembly_add(&function->code, binary, start > done ? start : done, end))
            return false;
        done = end;
    }
    return true;
}

static void note_line(void *context, size_t index, const struct source_location *location)
{
    struct instruction_note *note = (struct instruction_note *)context + index;
    note->file = xstrdup(location->frames[0].file);
    note->line = location->frames[0].line;
}

static void note_lines(struct function_code *function)
{
    uint64_t *addresses = xcalloc(function->code.count, sizeof *addresses);
    for (size_t i = 0; i < function->code.count; i++)
        addresses[i] = function->code.each[i].address;
    symbols_locate(function->module, addresses, function->code.count, note_line, function->notes);
    free(addresses);
}

/* The address of a call is somewhere inside it. Returns the cost that no instruction holds. */
static struct annotated_spot note_costs(struct function_code *function, const struct annotation *annotation,
                                        size_t context)
{
    struct annotated_spot rest = {0};
    const struct disassembled *code = function->code.each;
    for (size_t i = 0, at = 0, count = function->code.count; i < annotation->spot_count; i++) {
        const struct annotated_spot *spot = &annotation->spots[i];
        while (at < count && code[at].address + code[at].size <= spot->address)
            at++;
        bool is_held = at < count && code[at].address <= spot->address;
        struct annotated_spot *cost = is_held ? &function->notes[at].cost : &rest;
        if (spot->callee_count) {
            cost->callees = spot->callees;
            cost->callee_count = spot->callee_count;
        }
        cost->self += spot->self;
        cost->total += spot->total;
        for (size_t near = at > context ? at - context : 0; is_held && near < count && near <= at + context;
             near++)
            function->notes[near].is_shown = true;
    }
    return rest;
}

static void list_instructions(struct listing *listing, const struct function_code *function)
{
    for (size_t i = 0; i < function->code.count; i++) {
        const struct disassembled *instruction = &function->code.each[i];
        const struct instruction_note *note = &function->notes[i];
        if (!note->is_shown) {
            if (i == 0 || note[-1].is_shown)
                listing_add_remark(listing, "...");
            continue;
        }
        const struct symbol *target =
            instruction->target ? symbols_lookup(function->module, instruction->target) : NULL;
        char *text = target && target->start != function->start && target->linkage_name
                         ? xasprintf("%s <%s>", instruction->text, target->short_name)
                         : xstrdup(instruction->text);
        listing_add(listing,
                    (struct listed){&note->cost, note->file ?: "", note->line, instruction->address, text});
        free(text);
    }
}

static void show(struct annotator *annotator, const struct annotation *annotation,
                 struct function_code *function)
{
    function->notes = xcalloc(function->code.count, sizeof *function->notes);
    note_lines(function);
    struct annotated_spot rest = note_costs(function, annotation, annotator->context);
    struct listing listing = listing_begin(annotator, annotation, ANNOTATE_ADDRESSES);
    list_instructions(&listing, function);
    listing_finish(&listing, &rest);
    for (size_t i = 0; i < function->code.count; i++)
        free(function->notes[i].file);
    free(function->notes);
}

bool annotate_instructions(struct annotator *annotator, const struct annotation *annotation)
{
    const struct function *function = &annotator->profile->functions[annotation->function];
    const struct module_identity *identity =
        profile_module_identity(annotator->profile, annotation->function);
    struct elf_file binary;
    if (!identity || !function->address)
        return fail("%s has no code in a file; annotate one of its callers",
                    annotator->labels[annotation->function]);
    for (const char *list = annotator->sources.directories ?: ""; *(list += strspn(list, ":"));
         list += strcspn(list, ":")) {
        char *copy = xasprintf("%.*s/%s", (int)strcspn(list, ":"), list, function->module);
        held_files_add_copy(copy);
        free(copy);
    }
    if (!module_open_binary(&binary, identity))
        return fail(
            "%s is not here as it was when it ran; give the directory of that build with --source, or "
            "leave out --asm",
            identity->path);
    struct symbols *symbols = symbols_new();
    struct function_code code = {.module = symbols_module(symbols, identity), .start = function->address};
    bool is_read = disassemble(&code, &binary, annotation);
    if (is_read)
        show(annotator, annotation, &code);
    disassembly_free(&code.code);
    symbols_free(symbols);
    elf_file_close(&binary);
    return is_read;
}
