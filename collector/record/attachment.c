#include "record/attachment.h"

#include "base/memory.h"
#include "common/system.h"
#include "record/collection.h"
#include "record/directory.h"
#include "record/environment.h"
#include "record/signals.h"
#include "sampling/proc.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NAP_US = 4000 };

static bool create_nameless_run(struct attachment *attachment, const struct settings *settings)
{
    char *directory = directory_make_scratch(NULL);
    if (!directory)
        return fail("cannot make a temporary directory: %s; set TMPDIR", strerror(errno));
    attachment->run = live_run_create(directory, settings, (uid_t)-1, (gid_t)-1);
    if (attachment->run) {
        attachment->run_fd = open(live_run_path(attachment->run), O_RDONLY | O_CLOEXEC);
        snprintf(attachment->run_file, sizeof attachment->run_file, "/proc/self/fd/%d", attachment->run_fd);
        live_run_remove(attachment->run);
    }
    directory_remove(directory);
    free(directory);
    return attachment->run;
}

static bool check_process(pid_t pid)
{
    pid_t process = proc_process_of(pid);
    if (!process)
        return fail("there is no process %d; check the number with ps", (int)pid);
    if (process != pid)
        return fail("%d is a thread; give the number of its process, %d", (int)pid, (int)process);
    return pid != getpid() || fail("process %d is this one; check the number with ps", (int)pid);
}

bool attachment_open(struct attachment *attachment, pid_t pid, const char *const given[SETTING_COUNT])
{
    *attachment = (struct attachment){.run_fd = -1};
    struct environment environment = environment_copy_ours();
    struct settings settings;
    struct event_list events;
    signals_capture();
    if (environment_read_settings(&environment, given, &settings, &events) && check_process(pid) &&
        create_nameless_run(attachment, &settings))
        attachment->sampler = sampler_for_process(
            &(struct sampler_options){.run = attachment->run, .events = &events, .settings = &settings}, pid);
    environment_free(&environment);
    bool is_open = attachment->sampler;
    if (!is_open)
        attachment_close(attachment);
    return is_open;
}

bool attachment_sample(struct attachment *attachment, uint64_t ns)
{
    for (uint64_t began = monotonic_ns(), spent = 0;; spent = monotonic_ns() - began) {
        sampler_drain(attachment->sampler);
        if (!sampler_is_going(attachment->sampler))
            return false;
        if (spent >= ns)
            return true;
        if (signal_asks_to_stop(signals_wait((unsigned)least((ns - spent) / MICROSECOND, NAP_US)).si_signo))
            return false;
    }
}

void attachment_stop(struct attachment *attachment)
{
    sampler_finish(attachment->sampler);
    attachment->sampler = NULL;
}

void attachment_close(struct attachment *attachment)
{
    attachment_stop(attachment);
    live_run_close(attachment->run);
    if (attachment->run_fd >= 0)
        close(attachment->run_fd);
    *attachment = (struct attachment){.run_fd = -1};
}

bool attachment_record(const struct attached_recording *request)
{
    struct attachment attachment;
    if (!collection_check_output(request->output) ||
        !attachment_open(&attachment, request->pid, request->settings))
        return false;
    if (request->announces && request->duration == UINT64_MAX)
        notice("recording process %d until it ends; Ctrl-C finishes at once", (int)request->pid);
    attachment_sample(&attachment, request->duration);
    attachment_stop(&attachment);

    struct collection collection = {.output = request->output, .nameless_run = attachment.run_file};
    bool stored = collection_store(&collection);
    if (stored && request->announces)
        collection_announce(&collection);
    collection_free(&collection);
    attachment_close(&attachment);
    return stored;
}
