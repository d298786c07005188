#include "analysis/lines/source_file.h"
#include "base/tables.h"
#include "symbols/identity.h"
#include <stdio.h>

enum { TAB_WIDTH = 4, LONGEST_LINE = 1000, LARGEST_FILE = 256 << 20 };

struct opened_source {
    struct source_file file; /* with no path if it was not found */
    UT_hash_handle hh;
    char name[];
};

static char *expand_tabs(const char *line)
{
    char expanded[LONGEST_LINE + TAB_WIDTH];
    size_t size = 0;
    for (; *line && *line != '\n' && size < LONGEST_LINE; line++) {
        do
            expanded[size++] = (char)(*line == '\t' ? ' ' : *line);
        while (*line == '\t' && size % TAB_WIDTH);
    }
    while (size > 0 && strchr(" \r\f", expanded[size - 1]))
        size--;
    return xstrndup(expanded, size);
}

/* Takes `path`. A file of /proc claims to be empty, and might never end. */
static bool read_file(struct source_file *file, char *path)
{
    struct stat status;
    bool is_plain = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                    status.st_size <= LARGEST_FILE;
    FILE *in = is_plain ? fopen(path, "re") : NULL;
    if (!in) {
        free(path);
        return false;
    }
    *file = (struct source_file){.path = path, .modified = modification_time(&status)};
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, in) > 0;)
        *APPEND(file->lines, file->line_count) = expand_tabs(line);
    free(line);
    fclose(in);
    return true;
}

static void find_file(struct source_file *file, const char *directories, const char *path)
{
    for (const char *list = directories ?: ""; *(list += strspn(list, ":")); list += strcspn(list, ":"))
        for (const char *end = path; end; end = strchr(end + 1, '/'))
            if (read_file(file, xasprintf("%.*s/%s", (int)strcspn(list, ":"), list, end + (*end == '/'))))
                return;
    read_file(file, xstrdup(path));
}

const struct source_file *source_files_open(struct source_files *files, const char *path)
{
    struct opened_source *opened;
    HASH_FIND_STR(files->opened, path, opened);
    if (!opened) {
        opened = xcalloc(1, sizeof *opened + strlen(path) + 1);
        memcpy(opened->name, path, strlen(path));
        HASH_ADD_KEYPTR(hh, files->opened, opened->name, strlen(path), opened);
        if (*path)
            find_file(&opened->file, files->directories, path);
    }
    return opened->file.path ? &opened->file : NULL;
}

void source_files_close(struct source_files *files)
{
    for (struct opened_source *opened = files->opened; opened; opened = opened->hh.next) {
        for (size_t i = 0; i < opened->file.line_count; i++)
            free(opened->file.lines[i]);
        free(opened->file.lines);
        free(opened->file.path);
    }
    FREE_HASH(files->opened);
}

const char *source_file_line(const struct source_file *file, uint32_t line)
{
    return file && line >= 1 && line <= file->line_count ? file->lines[line - 1] : "";
}
