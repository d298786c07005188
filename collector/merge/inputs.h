/* The files that a merge reads. Each is open only while it is read, since there may be thousands. */
#ifndef PMCB_MERGE_INPUTS_H
#define PMCB_MERGE_INPUTS_H

#include "format/reader.h"

struct input {
    char *path;
    size_t name_offset; /* of its name in `path` if we found it in a directory; 0 if the user named it */
    enum file_kind kind;
    uint64_t size;
    bool ignored;
};

/* The files of one run are next to each other, with NAME.run first. */
struct inputs {
    struct input *files;
    size_t count;
};

/* Adds a file, or the files of a directory. */
bool inputs_add(struct inputs *inputs, const char *path);
void inputs_free(struct inputs *inputs);

struct chunk_reader *input_open(const struct input *input);

/* The same for one that the merge can do without: prints nothing, and sets `*cause` unless that is NULL. */
struct chunk_reader *input_try(const struct input *input, const char **cause);

/* True if the two differ only in their suffixes. */
bool inputs_share_name(const struct input *a, const struct input *b);

#endif
