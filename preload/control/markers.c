/* Text for ftrace's trace_marker: copied to the timeline, and read for regions and triggers. */
#include "base/aside.h"
#include "common/names.h"
#include "control/control.h"
#include "measure/timeline.h"
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#define MARKER_NAME "/trace_marker"

static void inspect_file(struct thread *thread, void *argument)
{
    int fd = *(int *)argument;
    char link[32], path[PATH_MAX];
    struct statfs system = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    long length = SYS(readlinkat, AT_FDCWD, link, path, sizeof path), tail = sizeof MARKER_NAME - 1;
    /* The name first: statfs() on a network file system asks the server. */
    thread->control.is_marker = length >= tail && !memcmp(path + length - tail, MARKER_NAME, (size_t)tail) &&
                                SYS(fstatfs, fd, &system) == 0 && system.f_type == TRACEFS_MAGIC;
}

/* Descriptors are reused behind our back, so each write is checked. */
bool is_marker_file(struct thread *thread, int fd)
{
    struct control *control = &thread->control;
    struct statx status;
    status.stx_mode = 0;
    if (thread->nested ||
        SYS(statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) < 0 ||
        !S_ISREG(status.stx_mode) || status.stx_dev_major || status.stx_size)
        return false;
    if (status.stx_dev_minor != control->marker_device || status.stx_ino != control->marker_inode) {
        run_aside(thread, inspect_file, &fd);
        control->marker_device = status.stx_dev_minor;
        control->marker_inode = status.stx_ino;
    }
    return control->is_marker;
}

/* "B|pid|name" begins a region; "E" or "E|pid" ends one. */
static void follow_atrace(struct thread *thread, const char *text, size_t length)
{
    size_t name = 2;
    if (length && text[0] == 'E' && (length == 1 || text[1] == '|'))
        region_end(thread, REGION_BY_MARKER);
    if (length < 3 || text[0] != 'B' || text[1] != '|')
        return;
    while (name < length && text[name] >= '0' && text[name] <= '9')
        name++;
    if (name < length && text[name] == '|')
        region_begin(thread, REGION_BY_MARKER, text + name + 1, length - name - 1);
}

static uint32_t triggers_for(const char *text, size_t length)
{
    uint32_t triggers = 0;
    for (uint32_t rest = rules.at_marker; rest; rest &= rest - 1)
        if (glob_matches(rules.triggers[__builtin_ctz(rest)].pattern, text, length))
            triggers |= rest & -rest;
    return triggers;
}

static size_t without_ending(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!text[i]) /* as in ftrace's own output */
            length = i;
    return length && text[length - 1] == '\n' ? length - 1 : length;
}

static void interpret(struct thread *thread, const char *text, size_t length)
{
    follow_atrace(thread, text, length);
    control_fire(thread, triggers_for(text, length));
}

static void follow_marker(struct thread *thread, const char *text, size_t size, bool is_second_pass)
{
    size_t length = without_ending(text, least(size, MAX_TEXT_BYTES));
    if (is_second_pass)
        interpret(thread, text, length);
    else
        timeline_marker(thread, MARKER_WRITTEN, text, length);
}

/* The kernel makes a marker of each part of a vector. All are recorded before a region can end the interval.
 */
void markers_written(struct thread *thread, const void *buffer, size_t size, bool is_vector)
{
    for (int pass = 0; pass < 2; pass++) {
        size_t rest = is_vector ? size : 0;
        if (!is_vector)
            follow_marker(thread, buffer, size, pass);
        for (const struct iovec *part = buffer; rest; rest -= least(rest, part++->iov_len))
            if (part->iov_len)
                follow_marker(thread, part->iov_base, least(rest, part->iov_len), pass);
    }
}

static void write_to_ftrace(struct thread *thread, void *argument)
{
    static const char *const places[] = {"/sys/kernel/tracing" MARKER_NAME,
                                         "/sys/kernel/debug/tracing" MARKER_NAME};
    static struct kept_file file = {.fd = -1};
    static const char *path;
    static bool has_looked;
    struct iovec *text = argument;
    (void)thread;
    process_lock();
    for (unsigned i = 0; !has_looked && !path && i < COUNT_OF(places); i++) {
        kept_file_init(&file, descriptor_move_high(open_plainly(places[i], O_WRONLY)), O_WRONLY);
        path = file.fd >= 0 ? places[i] : NULL;
    }
    has_looked = true;
    process_unlock();
    long written = path ? SYS(write, kept_file_get(&file, path), text->iov_base, text->iov_len) : 0;
    text->iov_len = written > 0 ? (size_t)written : 0;
}

void marker_requested(struct thread *thread, const char *text, size_t length)
{
    struct iovec written = {(void *)text, length};
    run_aside(thread, write_to_ftrace, &written);
    length = without_ending(text, written.iov_len ? written.iov_len : length);
    timeline_flush(thread);
    timeline_marker(thread, written.iov_len ? MARKER_WRITTEN : MARKER_PRIVATE, text, length);
    interpret(thread, text, length);
}
