#include "merge/state.h"
#include <stdio.h>

enum { MAX_SENTENCES = 200 };

bool set_add(struct set_entry **set, const void *key, size_t size)
{
    struct set_entry *entry;
    key = size ? key : "";
    HASH_FIND(hh, *set, key, size, entry);
    if (entry)
        return false;
    entry = xmalloc(sizeof *entry + size);
    memcpy(entry->key, key, size);
    HASH_ADD_KEYPTR(hh, *set, entry->key, size, entry);
    return true;
}

void merge_add_sentence(struct merge *merge, enum end_field field, const char *text)
{
    if (HASH_COUNT(merge->sentences) < MAX_SENTENCES && set_add(&merge->sentences, text, strlen(text)))
        buffer_add_text(&merge->ending, field, text);
}

void merge_note_unread(struct merge *merge, const char *sentence)
{
    merge->result->unread_files++;
    merge_add_sentence(merge, END_DAMAGE, sentence);
}

void merge_note_damage(struct merge *merge, const struct input *input, const char *how)
{
    char sentence[MESSAGE_BYTES];
    snprintf(sentence, sizeof sentence, "%s %s; what was intact in it was merged", input->path, how);
    merge_note_unread(merge, sentence);
}

struct merged_run *merge_find_run(const struct merge *merge, uint64_t id)
{
    struct merged_run *run;
    HASH_FIND(hh, merge->runs, &id, sizeof id, run);
    return run;
}

struct merged_thread *merge_find_thread(const struct merge *merge, uint64_t id)
{
    struct merged_thread *thread;
    HASH_FIND(hh, merge->threads, &id, sizeof id, thread);
    return thread;
}

void merge_report_progress(const struct merge *merge, const struct chunk_reader *reader)
{
    if (merge->request->progress)
        merge->request->progress(merge->request->context, merge->done + chunk_reader_status(reader)->offset,
                                 merge->total);
}
