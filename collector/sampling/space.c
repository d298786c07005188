#include "sampling/space.h"

#include "base/tables.h"
#include "common/system.h"
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#define SHIM_PREFIX "libpmcbshim"

struct image {
    const struct module_identity *identity; /* held_files_add() gives each file one address */
    struct rule_table *rules;               /* these two wait until a sample needs them */
    uint32_t module;
    bool is_shim;
    UT_hash_handle hh;
};

struct mapping {
    uint64_t start, end, offset;
    struct image *image; /* NULL for code that was made at run time */
    bool has_bias;
    uint64_t bias;
};

static struct image *image_of(struct images *images, const struct mapped_file *file)
{
    static const struct module_identity vdso = {.path = "[vdso]"};
    const struct module_identity *identity = strcmp(file->path, vdso.path) == 0 ? &vdso
                                             : file->inode                      ? held_files_add(file)
                                                                                : NULL;
    struct image *image;
    HASH_FIND_PTR(images->all, &identity, image);
    if (image || !identity)
        return image;
    image = xcalloc(1, sizeof *image);
    image->identity = identity;
    image->is_shim = strncmp(basename(identity->path), SHIM_PREFIX, strlen(SHIM_PREFIX)) == 0;
    HASH_ADD_PTR(images->all, identity, image);
    return image;
}

void images_free(struct images *images)
{
    for (struct image *image = images->all; image; image = image->hh.next)
        rule_table_close(image->rules);
    FREE_HASH(images->all);
}

/* The first that ends above the address. */
static size_t first_above(const struct space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void space_map(struct space *space, const struct mapped_file *file, uint64_t offset)
{
    struct mapping added = {file->start, file->end, offset, .image = image_of(space->images, file)},
                   pieces[3];
    size_t first = first_above(space, added.start), end = first, count = 0;
    while (end < space->count && space->mappings[end].start < added.end)
        end++;
    if (first < end && space->mappings[first].start < added.start) {
        pieces[count] = space->mappings[first];
        pieces[count++].end = added.start;
    }
    pieces[count++] = added;
    if (first < end && space->mappings[end - 1].end > added.end) {
        pieces[count] = space->mappings[end - 1];
        pieces[count].offset += added.end - pieces[count].start;
        pieces[count++].start = added.end;
    }
    if (first < end)
        constant_forget(&space->constants);
    space->mappings = xreallocarray(space->mappings, space->count + count, sizeof added);
    memmove(space->mappings + first + count, space->mappings + end, (space->count - end) * sizeof added);
    memcpy(space->mappings + first, pieces, count * sizeof added);
    space->count += count - (end - first);
    space->last_found = first;
    space->has_shim |= added.image && added.image->is_shim;
}

bool space_read(struct space *space, pid_t pid)
{
    char *path = xasprintf("/proc/%d/maps", (int)pid), *line = NULL;
    FILE *maps = fopen(path, "re");
    free(path);
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        struct mapped_file file = {.pid = pid};
        char modes[5];
        uint64_t offset;
        unsigned major, minor;
        int path_at = 0;
        line[strcspn(line, "\n")] = '\0';
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &file.start, &file.end,
               modes, &offset, &major, &minor, &file.inode, &path_at);
        if (!path_at || modes[2] != 'x')
            continue;
        file.device = makedev(major, minor);
        file.path = line + path_at;
        space_map(space, &file, offset);
    }
    free(line);
    return maps && fclose(maps) == 0;
}

struct space space_copy(const struct space *space)
{
    struct space copy = {space->images, xcalloc(space->count + 1, sizeof *copy.mappings), space->count,
                         .has_shim = space->has_shim};
    for (size_t i = 0; i < space->count; i++)
        copy.mappings[i] = space->mappings[i];
    return copy;
}

void space_free(struct space *space)
{
    free(space->mappings);
    constant_forget(&space->constants);
}

static void prepare(struct space *space, struct mapping *mapping)
{
    struct image *image = mapping->image;
    if (!image->module) {
        image->module = journal_add_module(space->images->journal, image->identity);
        image->rules = rule_table_open(image->identity);
    }
    uint64_t size = mapping->end - mapping->start;
    mapping->bias = mapping->start - (image->rules ? rule_table_address(image->rules, mapping->offset, size)
                                                   : mapping->offset);
    mapping->has_bias = true;
}

/* Two processes have different code at one address, so each gets a module of its own. */
static uint32_t generated_module(struct space *space)
{
    if (!space->generated_module)
        space->generated_module = journal_add_module(
            space->images->journal, &(struct module_identity){GENERATED_MODULE, .mtime = random_number()});
    return space->generated_module;
}

static bool holds(const struct space *space, size_t index, uint64_t address)
{
    return index < space->count && space->mappings[index].start <= address &&
           address < space->mappings[index].end;
}

bool space_locate(void *context, uint64_t address, struct code_place *place)
{
    struct space *space = context;
    if (!holds(space, space->last_found, address) &&
        !holds(space, space->last_found = first_above(space, address), address))
        return false;
    struct mapping *mapping = &space->mappings[space->last_found];
    const struct image *image = mapping->image;
    if (image && !mapping->has_bias)
        prepare(space, mapping);
    *place = image ? (struct code_place){image->module, address - mapping->bias, image->rules, image->is_shim}
                   : (struct code_place){.module = generated_module(space), .address = address};
    return true;
}
