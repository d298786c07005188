#include "symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "symbols/debug_file.h"

#include <uthash.h>

struct unit_range {
    uint64_t start, end;
    Dwarf_Off unit;
};

/* The line on which a function's name stands, or with line 0, a unit whose functions have been listed. */
struct declaration {
    uint64_t key; /* the function's address, or the unit's offset */
    int line;
    UT_hash_handle hh;
};

struct lines {
    Dwarf *dwarf, *shared_dwarf;
    struct elf_file shared_file;
    struct unit_range *ranges; /* sorted; made here because clang writes no .debug_aranges */
    size_t range_count;
    struct declaration *declarations, *listed_units;
};

/*
 * libdw reads and decompresses every section it knows, and these are large and of no use here. It would
 * also open whatever path .gnu_debugaltlink names, a FIFO included.
 */
static void hide_sections_from_libdw(const struct elf_file *file)
{
    static const char *const names[] = {
        ".debug_loc",   ".debug_loclists", ".debug_macro",   ".debug_macinfo",    ".debug_frame",
        ".debug_types", ".debug_pubnames", ".debug_aranges", ".gnu_debugaltlink",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        GElf_Shdr header;
        Elf_Scn *section = elf_file_section(file, names[i], &header);
        if (section) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

/* libdw 0.188 reads past a table of strings whose last one has no end. */
static void terminate_strings(const struct elf_file *file)
{
    static const char *const names[] = {".debug_str", ".debug_line_str", ".zdebug_str", ".zdebug_line_str"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        GElf_Shdr header;
        Elf_Data *strings = elf_file_contents(file, names[i], &header);
        if (strings && strings->d_size > 0)
            ((char *)strings->d_buf)[strings->d_size - 1] = '\0';
    }
}

static Dwarf *read_dwarf(const struct elf_file *file)
{
    hide_sections_from_libdw(file);
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    terminate_strings(file);
    return dwarf;
}

static void add_ranges_of_unit(struct lines *lines, Dwarf_Off offset)
{
    Dwarf_Die unit;
    Dwarf_Addr base, start, end;
    if (!dwarf_offdie(lines->dwarf, offset, &unit))
        return;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
        if (start == 0 || start >= end) /* code that the linker dropped */
            continue;
        *APPEND(lines->ranges, lines->range_count) = (struct unit_range){start, end, offset};
    }
}

static int compare_ranges(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->unit < b->unit) - (a->unit > b->unit);
}

bool lines_are_in(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".debug_line", &header) || elf_file_section(file, ".zdebug_line", &header);
}

struct lines *lines_open(const struct elf_file *file)
{
    if (!lines_are_in(file))
        return NULL;
    struct lines *lines = xcalloc(1, sizeof *lines);
    if (debug_file_shared_part(&lines->shared_file, file)) {
        lines->shared_dwarf = read_dwarf(&lines->shared_file);
        elf_file_finish_reading(&lines->shared_file);
    }
    lines->dwarf = read_dwarf(file);
    if (lines->dwarf && lines->shared_dwarf)
        dwarf_setalt(lines->dwarf, lines->shared_dwarf);

    size_t header_size;
    for (Dwarf_Off offset = 0, next;
         dwarf_nextcu(lines->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0; offset = next)
        add_ranges_of_unit(lines, offset + header_size);
    if (lines->ranges)
        qsort(lines->ranges, lines->range_count, sizeof *lines->ranges, compare_ranges);
    return lines;
}

static void free_declarations(struct declaration *table)
{
    struct declaration *each = table;
    HASH_CLEAR(hh, table);
    for (struct declaration *next; each; each = next) {
        next = each->hh.next;
        free(each);
    }
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    free_declarations(lines->declarations);
    free_declarations(lines->listed_units);
    dwarf_end(lines->dwarf);
    dwarf_end(lines->shared_dwarf);
    elf_file_close(&lines->shared_file);
    free(lines->ranges);
    free(lines);
}

static const struct unit_range *range_at(const struct lines *lines, uint64_t address)
{
    size_t low = 0, high = lines ? lines->range_count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lines->ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < lines->ranges[low - 1].end ? &lines->ranges[low - 1] : NULL;
}

static uint64_t address_of_row(Dwarf_Lines *rows, size_t position)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, position), &address);
    return address;
}

/* Several rows can share an address. The first is the function's; the others are code inlined into it. */
static Dwarf_Line *first_row_at(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Lines *rows;
    size_t count;
    if (dwarf_getsrclines(unit, &rows, &count) != 0)
        return NULL;
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (address_of_row(rows, middle) < address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && address_of_row(rows, low) == address; low++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, low);
        bool ends_sequence = true, is_statement = false;
        dwarf_lineendsequence(row, &ends_sequence);
        dwarf_linebeginstatement(row, &is_statement);
        if (is_statement && !ends_sequence)
            return row;
    }
    return NULL;
}

static struct declaration *find_declaration(struct declaration *table, uint64_t key)
{
    struct declaration *found;
    HASH_FIND(hh, table, &key, sizeof key, found);
    return found;
}

static void add_declaration(struct declaration **table, uint64_t key, int line)
{
    if (find_declaration(*table, key))
        return;
    struct declaration *added = xcalloc(1, sizeof *added);
    added->key = key;
    added->line = line;
    HASH_ADD(hh, *table, key, sizeof key, added);
}

static int list_function(Dwarf_Die *function, void *context)
{
    struct lines *lines = context;
    Dwarf_Addr base, start, end;
    Dwarf_Attribute attribute;
    Dwarf_Word line;
    if (dwarf_ranges(function, 0, &base, &start, &end) > 0 &&
        dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_line, &attribute), &line) == 0 &&
        line <= INT_MAX)
        add_declaration(&lines->declarations, start, (int)line);
    return DWARF_CB_OK;
}

/* The line table has the opening brace. The name is what people look for, if it is just above that. */
static int line_of_name(struct lines *lines, Dwarf_Die *unit, uint64_t address, int line_of_body)
{
    enum { LONGEST_SIGNATURE = 40 };
    if (!find_declaration(lines->listed_units, dwarf_dieoffset(unit))) {
        add_declaration(&lines->listed_units, dwarf_dieoffset(unit), 0);
        dwarf_getfuncs(unit, list_function, lines, 0);
    }
    const struct declaration *found = find_declaration(lines->declarations, address);
    bool is_just_above = found && found->line > 0 && found->line <= line_of_body &&
                         line_of_body - found->line < LONGEST_SIGNATURE;
    return is_just_above ? found->line : line_of_body;
}

char *lines_find(struct lines *lines, uint64_t address, unsigned *line)
{
    const struct unit_range *range = range_at(lines, address);
    Dwarf_Die unit;
    Dwarf_Line *row =
        range && dwarf_offdie(lines->dwarf, range->unit, &unit) ? first_row_at(&unit, address) : NULL;
    const char *path = dwarf_linesrc(row, NULL, NULL);
    int number;
    if (!path || dwarf_lineno(row, &number) != 0 || number <= 0)
        return NULL;
    *line = (unsigned)line_of_name(lines, &unit, address, number);

    /* libdw joins a file to its directory, but not a relative directory to the compiler's. */
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    return path[0] != '/' && directory && directory[0] == '/' ? xasprintf("%s/%s", directory, path)
                                                              : xstrdup(path);
}

bool lines_in_different_units(const struct lines *lines, uint64_t first, uint64_t second)
{
    const struct unit_range *a = range_at(lines, first), *b = range_at(lines, second);
    return a && b && a->unit != b->unit;
}
