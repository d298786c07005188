/* The text of source files, which a recording only names. */
#ifndef PMCB_ANALYSIS_SOURCE_FILE_H
#define PMCB_ANALYSIS_SOURCE_FILE_H

#include <stddef.h>
#include <stdint.h>

struct source_file {
    char *path;        /* where it was found */
    uint64_t modified; /* ns of real time */
    char **lines;      /* line 1 is first; tabs are expanded, but any other byte may be there */
    size_t line_count;
};

/* Start with {.directories = ...}. */
struct source_files {
    const char *directories; /* separated by colons, or NULL */
    struct opened_source *opened;
};

/*
 * Looks under each directory for `path` and then for its ever shorter ends, and last of all at `path`
 * itself. NULL if there is no such regular file. The result lasts until source_files_close().
 */
const struct source_file *source_files_open(struct source_files *files, const char *path);
void source_files_close(struct source_files *files);

/* "" if the file is NULL or has no such line. */
const char *source_file_line(const struct source_file *file, uint32_t line);

#endif
