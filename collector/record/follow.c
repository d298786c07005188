#include "record/follow.h"

#include "base/memory.h"
#include "base/units.h"
#include "record/directory.h"
#include "record/signals.h"

enum {
    LONGEST_NAP_US = 20000,
    MAX_TRACED_RUNS = 8, /* each takes an ftrace instance, with its buffers */
    MAX_ATTACHED_PROCESSES = 4096,
};

struct followed {
    struct live_run *run;
    struct tracing *tracing;
};

struct following {
    struct followed *runs;
    size_t count;
};

static void take_over(void *context, const char *run_file)
{
    struct following *following = context;
    failures_hold();
    struct live_run *run = live_run_open(run_file);
    failures_release();
    if (!run) /* the merge reports the error */
        return;
    if (live_run_has_collector(run)) {
        notice("%s is not followed, since another collector has it", run_file);
    } else if (live_run_is_going(run)) {
        live_run_drain(run);
        APPEND(following->runs, following->count)->run = run;
        return;
    }
    live_run_close(run);
}

static bool trace(struct following *following, const struct kernel_options *kernel)
{
    struct settings settings;
    char cause[MESSAGE_BYTES];
    if (!settings_read(&settings, (char *[]){NULL}, cause))
        return fail("%s", cause);
    for (size_t i = 0; i < following->count; i++) {
        struct followed *followed = &following->runs[i];
        if (i == MAX_TRACED_RUNS) {
            notice("kernel events are recorded for the first %d runs only", MAX_TRACED_RUNS);
            break;
        }
        if (!kernel_options_open(kernel, followed->run, settings.timeline_bytes, NULL, &followed->tracing))
            return false;
        if (!followed->tracing)
            break;
        pid_t pids[MAX_ATTACHED_PROCESSES];
        tracing_attach(followed->tracing, pids, live_run_processes(followed->run, pids, COUNT_OF(pids)));
        tracing_start(followed->tracing);
    }
    return true;
}

static void drain_to_end(const struct following *following)
{
    for (;;) {
        unsigned nap = LONGEST_NAP_US;
        bool is_going = false;
        for (size_t i = 0; i < following->count; i++) {
            unsigned allowed = live_run_drain(following->runs[i].run);
            nap = allowed < nap ? allowed : nap;
            is_going = is_going || live_run_is_going(following->runs[i].run);
        }
        if (!is_going || signal_asks_to_stop(signals_wait(nap).si_signo))
            return;
    }
}

bool follow_runs(const char *const *paths, const struct kernel_options *kernel)
{
    struct following following = {0};
    signals_capture();
    for (; *paths; paths++)
        directory_for_each_run(*paths, take_over, &following);
    bool is_ready = trace(&following, kernel);
    if (is_ready && following.count) {
        notice("following %zu run%s to the end; Ctrl-C finishes at once", following.count,
               plural(following.count));
        drain_to_end(&following);
    }
    for (size_t i = 0; i < following.count; i++) {
        tracing_close(following.runs[i].tracing);
        live_run_close(following.runs[i].run);
    }
    free(following.runs);
    return is_ready;
}
