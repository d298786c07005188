#include "symbols/module.h"

#include <errno.h>
#include <string.h>

#include "symbols/debug_file.h"
#include "symbols/stubs.h"

static struct build_id build_id_of(const struct module_identity *identity)
{
    return (struct build_id){identity->build_id, identity->build_id_size};
}

static bool is_vdso(const struct module_identity *identity)
{
    return strcmp(identity->path, "[vdso]") == 0;
}

static bool is_what_ran(const struct elf_file *file, const struct module_identity *identity)
{
    if (identity->build_id_size > 0)
        return elf_file_has_build_id(file, build_id_of(identity));
    const struct timespec *modified = &file->status.st_mtim;
    return identity->size > 0 && (uint64_t)file->status.st_size == identity->size &&
           (uint64_t)modified->tv_sec * 1000000000 + (uint64_t)modified->tv_nsec == identity->mtime;
}

static enum module_gap open_binary(struct elf_file *binary, const struct module_identity *identity)
{
    if (identity->path[0] != '/' && !is_vdso(identity))
        return GAP_NO_REMEDY;
    int error = is_vdso(identity) ? elf_file_open_vdso(binary) : elf_file_open(binary, identity->path);
    if (error == 0 && !is_what_ran(binary, identity)) {
        elf_file_close(binary);
        error = -ENOEXEC;
    }
    if (is_vdso(identity))
        return GAP_NO_REMEDY;
    if (error == -ENOENT || error == -ENOTDIR)
        return GAP_MISSING;
    return error == 0 ? GAP_STRIPPED : error == -ENOEXEC ? GAP_CHANGED : GAP_UNREADABLE;
}

/* A build id finds the debug file even when the binary itself is gone. */
static void open_debug_file(struct module *module, const struct module_identity *identity,
                            struct debuginfod *debuginfod)
{
    GElf_Shdr header;
    bool has_names = elf_file_section(&module->binary, ".symtab", &header);
    if ((has_names && lines_are_in(&module->binary)) ||
        debug_file_by_build_id(&module->debug, build_id_of(identity)) ||
        debug_file_by_link(&module->debug, &module->binary, identity->path))
        return;
    /* Lines alone are not worth a download, nor is the vdso, whose debug file is a whole kernel's. */
    if (!has_names && module->gap != GAP_NO_REMEDY)
        debuginfod_fetch(debuginfod, &module->debug, build_id_of(identity));
}

void module_load(struct module *module, const struct module_identity *identity, struct debuginfod *debuginfod)
{
    *module = (struct module){0};
    module->gap = open_binary(&module->binary, identity);
    open_debug_file(module, identity, debuginfod);

    table_add_symbols(&module->table, &module->binary);
    if (is_vdso(identity))
        stubs_add_vdso_bodies(&module->table, &module->binary);
    table_add_symbols(&module->table, &module->debug);
    stubs_add_plt(&module->table, &module->binary);
    table_sort(&module->table);
    module->unwind_ranges = unwind_ranges_read(&module->binary);
    module->lines = lines_open(lines_are_in(&module->binary) ? &module->binary : &module->debug);

    if (elf_file_was_modified(&module->binary) || elf_file_was_modified(&module->debug)) {
        module_unload(module);
        module->gap = GAP_CHANGED;
    }
    elf_file_finish_reading(&module->binary);
    elf_file_finish_reading(&module->debug);
}

void module_unload(struct module *module)
{
    lines_close(module->lines);
    table_free(&module->table);
    elf_file_close(&module->binary);
    elf_file_close(&module->debug);
    *module = (struct module){0};
}

/* Symbols alone cannot tell a static f.part.0 from a piece of another file's global f, but DWARF can. */
static const struct table_entry *function_of_piece(struct module *module, const struct table_entry *piece)
{
    const struct table_entry *whole = table_find_whole(&module->table, piece);
    if (!whole || (whole->source_file != piece->source_file &&
                   lines_in_different_units(module->lines, whole->start, piece->start)))
        whole = table_find_leading_piece(&module->table, piece);
    const struct table_entry *alias = whole ? table_find_address(&module->table, whole->start) : NULL;
    return alias && alias->start == whole->start ? alias : piece;
}

const struct table_entry *module_find_function(struct module *module, uint64_t address, uint64_t *start)
{
    *start = address;
    bool is_described = unwind_ranges_find(&module->unwind_ranges, address, start);
    const struct table_entry *entry = table_find_address(&module->table, address);
    /* A symbol without a size must not lend its name to the stripped functions that follow it. */
    if (entry && !entry->has_size) {
        bool may_have_gaps = entry->is_exported || entry->kind == ENTRY_PIECE;
        if (is_described ? *start > entry->start : may_have_gaps && address != entry->start)
            return NULL;
    }
    if (entry && entry->kind == ENTRY_PIECE)
        entry = function_of_piece(module, entry);
    if (entry)
        *start = entry->start;
    return entry;
}
