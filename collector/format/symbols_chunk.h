/* A SYMBOLS chunk is a list of these fields. Each chunk can be read alone. */
#ifndef PMCB_FORMAT_SYMBOLS_CHUNK_H
#define PMCB_FORMAT_SYMBOLS_CHUNK_H

enum symbols_field {
    SYMBOLS_MODULE = 1, /* list of enum module_field, empty for module 0: holds the addresses that follow */
    SYMBOLS_ADDRESS,    /* list of enum address_field */
    /* Each of these kinds is numbered from 1 within the chunk, and comes before its use. 0 means none. */
    SYMBOLS_TEXT,
    SYMBOLS_INLINED, /* a function; varints: the texts of its name, symbol and file, and its line */
    SYMBOLS_PLACE,   /* varints: the place of the call and the function called if it is inlined, file, line */
};
enum { SOURCE_ROW_LENGTH = 4 };

/* The file, line, symbol and aliases are left out where the address before is in the same function. */
enum address_field {
    ADDRESS_VALUE = 1, /* a node's key */
    ADDRESS_START,     /* of its function */
    ADDRESS_NAME,      /* demangled */
    ADDRESS_FILE,
    ADDRESS_LINE,
    ADDRESS_UNNAMED,    /* 1 if the name is module+0xoffset */
    ADDRESS_DEFINED_IN, /* list of enum module_field, if the function is in another module */
    ADDRESS_MANGLED,    /* its name in the symbol table, if that is not ADDRESS_NAME */
    ADDRESS_PLACE,      /* the SYMBOLS_PLACE of the address itself */
    ADDRESS_ALIASES,    /* "b, c": the functions that were folded into it */
};

#endif
