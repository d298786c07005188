/* pprof's profile.proto, gzipped. Each event is a sample type, and so are calls. */
#include "base/memory.h"
#include "base/progress.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "views/costs.h"
#include "views/stacks/stacks.h"
#include <string.h>
#include <zlib.h>

enum profile_field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum {
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE };

enum { BLOCK_BYTES = 1 << 16, GZIP_WINDOW = 16 + MAX_WBITS, GZIP_MEMORY_LEVEL = 8 };

struct writer {
    const struct profile *profile;
    FILE *out;
    z_stream zip;
    struct protobuf pending; /* fields of the profile that are not yet compressed */
    struct protobuf message, inner;
    uint64_t string_count;
    const char **modules; /* a mapping's id is 1 + its index here */
    size_t module_count;
};

static void compress_pending(struct writer *writer, int flush)
{
    uint8_t block[BLOCK_BYTES];
    writer->zip.next_in = writer->pending.bytes;
    writer->zip.avail_in = (uInt)writer->pending.size;
    do {
        writer->zip.next_out = block;
        writer->zip.avail_out = sizeof block;
        deflate(&writer->zip, flush);
        fwrite(block, 1, sizeof block - writer->zip.avail_out, writer->out);
    } while (writer->zip.avail_out == 0);
    writer->pending.size = 0;
}

static void add_message(struct writer *writer, enum profile_field field)
{
    protobuf_nest(&writer->pending, field, &writer->message);
    if (writer->pending.size > BLOCK_BYTES)
        compress_pending(writer, Z_NO_FLUSH);
}

/* Returns its index in the string table. Repeats cost little once compressed. */
static uint64_t add_string(struct writer *writer, const char *text)
{
    char *safe = text_escape(text);
    protobuf_bytes(&writer->pending, PROFILE_STRING, safe, strlen(safe));
    free(safe);
    return writer->string_count++;
}

static void add_sample_type(struct writer *writer, const char *name, const char *unit)
{
    protobuf_uint(&writer->message, TYPE_NAME, add_string(writer, name));
    protobuf_uint(&writer->message, TYPE_UNIT, add_string(writer, unit));
    add_message(writer, PROFILE_SAMPLE_TYPE);
}

/* The flags keep pprof from looking for the binary. */
static uint64_t mapping_of(struct writer *writer, const char *module)
{
    for (size_t i = 0; i < writer->module_count; i++)
        if (strcmp(writer->modules[i], module) == 0)
            return i + 1;
    *APPEND(writer->modules, writer->module_count) = module;
    protobuf_uint(&writer->message, MAPPING_ID, writer->module_count);
    protobuf_uint(&writer->message, MAPPING_FILE, add_string(writer, module));
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
        protobuf_uint(&writer->message, flag, true);
    add_message(writer, PROFILE_MAPPING);
    return writer->module_count;
}

/* A function has one location, and both have the same id. */
static void add_function(struct writer *writer, uint64_t id, const char *name,
                         const struct function *function)
{
    uint64_t mapping = mapping_of(writer, function->module_path);
    protobuf_uint(&writer->message, FUNCTION_ID, id);
    protobuf_uint(&writer->message, FUNCTION_NAME, add_string(writer, name));
    protobuf_uint(&writer->message, FUNCTION_FILE, add_string(writer, function->file));
    protobuf_uint(&writer->message, FUNCTION_FIRST_LINE, function->line);
    add_message(writer, PROFILE_FUNCTION);
    protobuf_uint(&writer->inner, LINE_FUNCTION, id);
    protobuf_uint(&writer->inner, LINE_NUMBER, function->line);
    protobuf_uint(&writer->message, LOCATION_ID, id);
    protobuf_uint(&writer->message, LOCATION_MAPPING, mapping);
    protobuf_nest(&writer->message, LOCATION_LINE, &writer->inner);
    add_message(writer, PROFILE_LOCATION);
}

/* Its locations are already in writer->inner, the leaf first. */
static void add_sample(struct writer *writer, const uint64_t *costs, uint64_t calls)
{
    protobuf_nest(&writer->message, SAMPLE_LOCATIONS, &writer->inner);
    for (unsigned event = 0; event < writer->profile->event_count; event++)
        protobuf_packed(&writer->inner, costs[event]);
    protobuf_packed(&writer->inner, calls);
    protobuf_nest(&writer->message, SAMPLE_VALUES, &writer->inner);
    add_message(writer, PROFILE_SAMPLE);
}

static void add_placeholder(struct writer *writer, uint64_t id, const char *name, const uint64_t *costs)
{
    add_function(writer, id, name, &(struct function){.module_path = "", .file = ""});
    protobuf_packed(&writer->inner, id);
    add_sample(writer, costs, 0);
}

static void add_paths(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct path *paths = profile->paths;
    progress_begin_writing(writer->out, profile->path_count);
    for (uint32_t index = 1; index < profile->path_count && !ferror(writer->out); index++) {
        progress_update(index);
        if (!path_is_used(profile, index))
            continue;
        for (uint32_t at = index; at != ROOT_PATH; at = paths[at].parent)
            protobuf_packed(&writer->inner, paths[at].function + 1);
        add_sample(writer, paths[index].costs.self, paths[index].costs.calls);
    }
    progress_end();
    uint64_t shim[PROFILE_MAX_EVENTS] = {0};
    for (unsigned event = 0; event < profile->event_count; event++)
        shim[event] = totals_shim_to_export(&profile->totals, event);
    add_placeholder(writer, profile->function_count + 1, SHIM_NAME, shim);
    add_placeholder(writer, profile->function_count + 2, UNPLACED_NAME, profile->totals.unplaced);
}

static void add_description(struct writer *writer, unsigned default_event)
{
    const struct profile *profile = writer->profile;
    for (const struct profile_event *event = profile->events; event < profile->events + profile->event_count;
         event++)
        add_sample_type(writer, event->name, event->is_time ? "nanoseconds" : "count");
    add_sample_type(writer, "calls", "count");
    protobuf_uint(&writer->pending, PROFILE_DEFAULT_SAMPLE_TYPE,
                  add_string(writer, profile->events[default_event].name));
    if (profile->run_count)
        protobuf_uint(&writer->pending, PROFILE_TIME, profile->runs[0].realtime);
    for (size_t i = 0; i < profile->notice_count; i++)
        protobuf_uint(&writer->pending, PROFILE_COMMENT, add_string(writer, profile->notices[i].text));
}

/* pprof takes the first mapping for the program. */
static void add_main_mapping(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    for (size_t i = 0; i < profile->function_count; i++)
        if (strcmp(profile->functions[i].name, "main") == 0)
            mapping_of(writer, profile->functions[i].module_path);
}

bool pprof_write(const struct export_request *request, FILE *out)
{
    const struct profile *profile = request->profile;
    struct writer writer = {.profile = profile, .out = out};
    if (deflateInit2(&writer.zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    add_string(&writer, "");
    add_description(&writer, request->event);
    add_main_mapping(&writer);
    char **labels = labels_make(profile, LABELS_FULL);
    for (size_t i = 0; i < profile->function_count; i++)
        add_function(&writer, i + 1, labels[i], &profile->functions[i]);
    labels_free(labels);
    add_paths(&writer);
    compress_pending(&writer, Z_FINISH);
    deflateEnd(&writer.zip);
    protobuf_free(&writer.pending);
    protobuf_free(&writer.message);
    protobuf_free(&writer.inner);
    free(writer.modules);
    return true;
}
