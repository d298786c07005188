/* The functions in a module's symbol tables, by address and by name. */
#ifndef PMCB_SYMBOLS_TABLE_H
#define PMCB_SYMBOLS_TABLE_H

#include "symbols/elf_file.h"

enum entry_kind {
    ENTRY_FUNCTION,
    ENTRY_PIECE,    /* split off or cloned by the compiler: f.cold, f.part.0 */
    ENTRY_STUB,     /* in the PLT */
    ENTRY_IMPORTED, /* a stub that is also the function's address in a non-PIE executable */
    ENTRY_CHOSEN,   /* a stub that is the address of an indirect function of the same module */
    ENTRY_PLT,      /* the rest of the PLT */
};

struct table_entry {
    uint64_t start, end;
    uint64_t reach;       /* the greatest end up to here, since symbols can nest */
    const char *name;     /* in the file's string table */
    uint16_t name_size;   /* without a symbol version or the suffix of a piece */
    uint8_t kind;         /* enum entry_kind */
    uint8_t binding;      /* STB_* */
    bool has_size;        /* if not, it ends at the next symbol at the latest */
    bool is_exported;     /* in .dynsym */
    bool is_apart;        /* a piece that is shown under its whole name */
    bool is_ifunc;        /* it stands at its resolver */
    uint32_t source_file; /* counts STT_FILE symbols; 0 unless the symbol is static */
};

struct symbol_table {
    struct table_entry *entries; /* by address; of aliases, the preferred name comes last */
    size_t count;
    const struct table_entry **by_name; /* made when first needed */
};

/* The file must outlive the table. */
void table_add_symbols(struct symbol_table *table, const struct elf_file *file);
void table_add(struct symbol_table *table, const char *name, struct table_entry entry);
void table_sort(struct symbol_table *table); /* after adding and before looking up */
void table_free(struct symbol_table *table);

const struct table_entry *table_find_address(const struct symbol_table *table, uint64_t address);
const struct table_entry *table_find_ifunc(const struct symbol_table *table, uint64_t resolver);
const struct table_entry *table_find_export(struct symbol_table *table, const char *name);

/* Makes a function of the piece at `address`, if it is a .part. */
void table_set_part_apart(struct symbol_table *table, uint64_t address);

/* The function that `piece` is part of, or NULL. A static one of its source file comes before a global. */
const struct table_entry *table_find_whole(struct symbol_table *table, const struct table_entry *piece);

/* Where the compiler left only pieces of a function, the one that stands for them all. */
const struct table_entry *table_find_leading_piece(struct symbol_table *table,
                                                   const struct table_entry *piece);

#endif
