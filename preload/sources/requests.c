/* The shim's side of pmcb.h. */
#include "boundary/boundary.h"
#include "common/switches.h"
#include "sources/hooks.h"
#include "state/process.h"
#include <pmcb.h>
#include <string.h>

static void write_switch(struct thread *thread, void *paused)
{
    run_note_switch(&process.run, thread->lane->pid, thread->lane->time, *(bool *)paused);
}

/* The last one to be noted is a pause, so that every window that is listed has its true end. */
static void note_switch(struct thread *thread, bool paused)
{
    static _Atomic unsigned noted;
    static _Atomic bool has_stopped;
    if (has_stopped || paused == lane_is_paused(thread->lane))
        return;
    has_stopped = ++noted >= MAX_NOTED_SWITCHES && paused;
    run_aside(thread, write_switch, &paused);
}

static void serve(struct thread *thread, int kind, const char *text)
{
    size_t length = 0;
    while (text && length < MAX_TEXT_BYTES &&
           ((const volatile char *)text)[length]) /* strlen() may have hooks */
        length++;
    switch (kind) {
    case PMCB_REGION_BEGIN:
        region_begin(thread, REGION_BY_REQUEST, length ? text : "", length);
        break;
    case PMCB_REGION_END:
        region_end(thread, REGION_BY_REQUEST);
        break;
    case PMCB_MARK:
        marker_requested(thread, text, length);
        break;
    case PMCB_PAUSE:
    case PMCB_RESUME:
        note_switch(thread, kind == PMCB_PAUSE);
        process_set_paused(kind == PMCB_PAUSE, thread->lane->time);
        control_follow_pause(thread);
        break;
    }
}

void handle_request(int kind, const char *text)
{
    struct thread *thread = boundary_begin(ON_REQUEST, CALLER_SP());
    if (!thread)
        return;
    if (!thread->nested)
        serve(thread, kind, text);
    boundary_end(thread);
}

EXPORTED void pmcb_request(int kind, const char *text) __attribute__((alias("handle_request")));
