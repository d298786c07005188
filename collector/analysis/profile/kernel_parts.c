#include "analysis/profile/kernel_parts.h"
#include "format/frame_tree.h"

static bool is_selected(const struct thread_reader *reader, const struct stored_sample *sample)
{
    return !reader->excerpt ||
           excerpt_share(reader->excerpt, (struct time_range){sample->time, sample->time}) > 0;
}

struct kernel_part *kernel_parts_of(const struct thread_reader *reader, size_t *count)
{
    const struct stored_thread *stored = &reader->stored;
    struct kernel_part *parts = xcalloc(1, sizeof *parts);
    struct frame_tree numbers = frame_tree_new();
    struct wire_reader rows = wire_reader(stored->samples.bytes, stored->samples.size);
    *count = 0;
    for (struct stored_sample sample = {0}; get_sample(&rows, &sample);) {
        unsigned column = sample.kind == SAMPLE_CPU ? 0 : sample.kind - SAMPLE_FIRST_EVENT + 1;
        if (sample.kernel_frame - 1 >= stored->kernel_frame_count || sample.node >= reader->rows.count ||
            sample_is_wait(sample.kind) || column > stored->event_count || !is_selected(reader, &sample))
            continue;
        uint32_t number = frame_tree_intern(
            &numbers, (struct tree_frame){.parent = sample.node, .address = sample.kernel_frame});
        if (!parts || number > *count)
            *APPEND(parts, *count) = (struct kernel_part){.node = sample.node, .frame = sample.kernel_frame};
        int64_t *sum = &parts[number - 1].sum[column];
        *sum = (int64_t)((uint64_t)*sum + sample.amount);
    }
    frame_tree_free(&numbers);
    return parts;
}

static const struct named_module *kernel_module(struct name_table *names)
{
    uint8_t fields[FIELD_MAX_OVERHEAD + sizeof KERNEL_MODULE];
    uint8_t *end = put_bytes_field(fields, MODULE_PATH, KERNEL_MODULE, strlen(KERNEL_MODULE));
    return name_table_module(names, (struct slice){fields, (size_t)(end - fields)});
}

unsigned kernel_part_functions(const struct thread_reader *reader, const struct kernel_part *part,
                               const struct named_function *functions[MAX_KERNEL_FRAMES])
{
    struct name_table *names = reader->profile->source->names;
    const struct named_module *module = kernel_module(names);
    unsigned count = 0;
    for (uint64_t frame = part->frame;
         frame - 1 < reader->stored.kernel_frame_count && count < MAX_KERNEL_FRAMES;) {
        struct slice stored = reader->stored.kernel_frames[frame - 1];
        struct wire_reader in = wire_reader(stored.bytes, stored.size);
        frame = get_varint(&in);
        char *name = slice_text((struct slice){in.next, (size_t)(in.end - in.next)});
        functions[count++] = name_table_by_name(names, module, name);
        free(name);
    }
    return count;
}

const struct thread_node *kernel_part_add(struct thread_reader *reader, const struct kernel_part *part,
                                          struct stored_node *row)
{
    const struct named_function *functions[MAX_KERNEL_FRAMES];
    struct thread_node *node = APPEND(reader->nodes, reader->node_count);
    *node = (struct thread_node){.kind = NODE_PART,
                                 .draft = reader->nodes[part->node].draft,
                                 .measured = part->node,
                                 .bearer = part->node};
    for (unsigned count = kernel_part_functions(reader, part, functions); count--;)
        node->draft =
            path_set_child(reader->profile->source->path_set, node->draft, node->function = functions[count]);
    *row = (struct stored_node){.kind = NODE_PART, .parent = part->node};
    memcpy(row->sum, part->sum, sizeof row->sum);
    return node;
}
