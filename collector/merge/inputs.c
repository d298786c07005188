#include "merge/inputs.h"
#include "base/tables.h"
#include "symbols/held_files.h"
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static const char *const suffixes[] = {
    [FILE_RECORDING] = "",
    [FILE_RUN] = RUN_SUFFIX,
    [FILE_TIMELINE] = TIMELINE_SUFFIX,
    [FILE_KERNEL] = KERNEL_SUFFIX,
};

static enum file_kind kind_by_suffix(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (enum file_kind kind = FILE_RUN; dot && kind <= FILE_KERNEL; kind++)
        if (strcmp(dot, suffixes[kind]) == 0)
            return kind;
    return FILE_RECORDING;
}

static size_t stem_length(const struct input *input)
{
    return strlen(input->path) - strlen(suffixes[input->kind]);
}

static int compare_stems(const struct input *a, const struct input *b)
{
    size_t a_length = stem_length(a), b_length = stem_length(b);
    int order = memcmp(a->path, b->path, a_length < b_length ? a_length : b_length);
    return order ? order : ORDER(a_length, b_length);
}

static int compare_inputs(const void *a, const void *b)
{
    int order = compare_stems(a, b);
    return order ? order : ORDER(((const struct input *)a)->kind, ((const struct input *)b)->kind);
}

bool inputs_share_name(const struct input *a, const struct input *b)
{
    return compare_stems(a, b) == 0;
}

/* Takes over `path`. */
static void add_found(struct inputs *inputs, char *path)
{
    /* An empty file is one that its writer has only just created. */
    struct stat status = {0};
    if (lstat(path, &status) != 0 ? errno == ENOENT : S_ISREG(status.st_mode) && status.st_size == 0) {
        free(path);
        return;
    }
    *APPEND(inputs->files, inputs->count) = (struct input){
        .path = path,
        .name_offset = strrchr(path, '/') + 1 - path,
        .kind = kind_by_suffix(path),
        .size = status.st_size,
    };
}

static bool add_directory(struct inputs *inputs, const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return fail("cannot read %s: %m; collect as the user who recorded it", path);
    size_t first = inputs->count, length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (kind_by_suffix(entry->d_name) != FILE_RECORDING)
            add_found(inputs, xasprintf("%.*s/%s", (int)length, path, entry->d_name));
    closedir(directory);
    held_files_add_copies(path);
    SORT(inputs->files + first, inputs->count - first, compare_inputs);
    return true;
}

bool inputs_add(struct inputs *inputs, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail("cannot open %s: %m; name a directory that the shim wrote, or a .pmcb file", path);
    if (S_ISDIR(status.st_mode))
        return add_directory(inputs, path);

    struct input input = {.path = xstrdup(path), .kind = kind_by_suffix(path), .size = status.st_size};
    *APPEND(inputs->files, inputs->count) = input;
    if (input.kind == FILE_RUN)
        add_found(inputs, xasprintf("%s%.*s" TIMELINE_SUFFIX, strchr(path, '/') ? "" : "./",
                                    (int)stem_length(&input), path));
    return true;
}

void inputs_free(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->files[i].path);
    free(inputs->files);
}

struct chunk_reader *input_try(const struct input *input, const char **cause)
{
    failures_hold();
    struct chunk_reader *reader = input_open(input);
    const char *line = failures_release();
    if (cause)
        *cause = line;
    return reader;
}

struct chunk_reader *input_open(const struct input *input)
{
    if (!input->name_offset)
        return chunk_reader_open(input->path, input->kind);
    char *directory = xstrndup(input->path, input->name_offset - 1);
    struct chunk_reader *reader =
        chunk_reader_open_in(directory, input->path + input->name_offset, input->kind);
    free(directory);
    return reader;
}
