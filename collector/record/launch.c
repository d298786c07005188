#include "record/launch.h"

#include "base/memory.h"
#include "common/events.h"
#include "record/binary.h"
#include "record/child.h"
#include "record/directory.h"
#include "record/environment.h"
#include "record/explain.h"
#include "record/leftovers.h"
#include "record/signals.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct session {
    const struct launch *launch;
    struct environment environment;
    struct settings settings;
    struct event_list events;
    char *directory;
    bool is_named; /* the directory is the user's */
    bool allows_perf;
    int sampling_error;
    struct child child;
};

/* Otherwise a file of ours could land on descriptor 2, and get our messages. The command sees no change. */
static void occupy_closed_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

/* The first perf event on an idle system takes 10 ms to open. With one held here, we pay and not the command.
 */
static int warm_up_perf(void)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .disabled = true,
        .exclude_kernel = true,
    };
    return event_open(&attr, -1);
}

static bool check_trace_file(const char *file)
{
    return !file || strcmp(file, "-") == 0 || access(file, R_OK) == 0 ||
           fail("--ftrace: cannot read %s: %s; name a file that holds ftrace's text", file, strerror(errno));
}

static bool create_run(struct session *session)
{
    const struct account *account = session->launch->account;
    const char *named = session->launch->is_disposable ? NULL : session->settings.text[SETTING_DIR];
    session->is_named = named != NULL;
    if (!named && !session->launch->is_disposable)
        directory_mention_abandoned();
    leftovers_clear();
    session->directory = named ? directory_prepare_named(named, account)
                               : directory_make_working(session->launch->command[0], account);
    if (!session->directory)
        return false;
    session->child.run =
        live_run_create(session->directory, &session->settings, account_uid(account), account_gid(account));
    return session->child.run;
}

/* AddressSanitizer ends a program in which a library is preloaded, and any descendant may use it. */
static void pacify_sanitizer(struct environment *environment)
{
    char *options = xasprintf("verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: "");
    environment_set(environment, "ASAN_OPTIONS", options);
    free(options);
}

static bool complete_environment(struct session *session)
{
    struct environment *environment = &session->environment;
    const struct account *account = session->launch->account;
    environment_set(environment, RUN_VARIABLE, live_run_path(session->child.run));
    if (account) {
        environment_set(environment, "HOME", account->home);
        environment_set(environment, "USER", account->name);
        environment_set(environment, "LOGNAME", account->name);
    }
    pacify_sanitizer(environment);
    bool preloads = environment_preload_shim(environment, account);
    session->child.environment = environment->entries;
    return preloads;
}

static void start_sampling(struct session *session)
{
    char path[PATH_MAX];
    struct event_list events = session->events;
    /* With hooks the shim places counters itself, and ours would only take turns with its own. */
    if (binary_find(session->launch->command[0], path) && binary_inspect(path).has_hooks)
        for (unsigned i = events.count; i--;)
            if (event_is_hardware(events.events[i].type))
                events_remove(&events, i);
    struct sampler_options options = {session->child.run, &events,
                                      .starts_off = session->settings.text[SETTING_ON] != NULL};
    session->child.sampler = sampler_for_children(&options);
    session->sampling_error = session->child.sampler ? 0 : errno;
    live_run_set_sampled(session->child.run, session->child.sampler);
}

static bool start(struct session *session)
{
    const struct launch *launch = session->launch;
    bool is_ready = environment_read_settings(&session->environment, launch->settings, &session->settings,
                                              &session->events) &&
                    collection_check_output(launch->output) && check_trace_file(launch->kernel.file) &&
                    create_run(session) && complete_environment(session) &&
                    kernel_options_open(&launch->kernel, session->child.run, session->settings.timeline_bytes,
                                        launch->account, &session->child.tracing);
    if (is_ready)
        start_sampling(session);
    return is_ready && child_start(&session->child);
}

static void remove_sibling(const char *run_file, const char *suffix)
{
    char *path = xasprintf("%.*s%s", (int)(strlen(run_file) - strlen(RUN_SUFFIX)), run_file, suffix);
    unlink(path);
    free(path);
}

/* A command that never started leaves nothing, not even an empty run in the user's directory. */
static void discard(struct session *session)
{
    struct live_run *run = session->child.run;
    tracing_stop(session->child.tracing);
    sampler_finish(session->child.sampler);
    if (run) {
        live_run_remove(run);
        remove_sibling(live_run_path(run), KERNEL_SUFFIX);
        remove_sibling(live_run_path(run), TIMELINE_SUFFIX);
        remove_sibling(live_run_path(run), RUN_SUFFIX);
        live_run_close(run);
    }
    if (!session->is_named)
        directory_remove(session->directory);
    directory_remove(session->environment.shim_directory);
}

static bool merge(const struct session *session, struct collection *collection)
{
    const struct launch *launch = session->launch;
    failures_hold();
    bool stored = collection_store(collection);
    const char *cause = failures_release();
    if (!stored && launch->is_disposable)
        notice("%s", cause);
    else if (!stored)
        notice("%s. The run is kept in %s: collect it again with 'pmcb-collect -o FILE%s%s'", cause,
               session->directory, session->is_named ? " " : "", session->is_named ? session->directory : "");
    else if (launch->announces || collection->merged.runs > 1)
        collection_announce(collection);
    if (!session->is_named && (stored || launch->is_disposable))
        collection_remove_working(collection, session->directory);
    return stored;
}

/* Where perf is not allowed at all, the shim says so. */
static void explain_unsampled(const struct session *session, struct collection *collection)
{
    if (!session->sampling_error || !session->allows_perf)
        return;
    char reason[MESSAGE_BYTES];
    event_explain_failure(session->sampling_error, false, reason);
    char *sentence = xasprintf("call paths were not sampled: %s", reason);
    collection_add_notice(collection, sentence);
    free(sentence);
}

static struct launch_result store(struct session *session)
{
    const struct launch *launch = session->launch;
    char *explanation = explain_unrecordable(launch->command[0], session->child.sampler);
    struct collection collection = {.output = launch->output, .owner = launch->account};
    if (!session->settings.paused && !session->settings.text[SETTING_ON]) {
        collection.launched_run = live_run_id(session->child.run);
        collection.launched_cpu = session->child.cpu;
    }
    if (explanation)
        collection_add_notice(&collection, explanation);
    explain_unsampled(session, &collection);
    tracing_stop(session->child.tracing);
    sampler_finish(session->child.sampler);
    live_run_set_sampled(session->child.run, false);
    bool is_going = live_run_is_going(session->child.run);
    collection_add(&collection, session->directory, session->child.run);
    if (is_going)
        notice("some of the command's processes are still running; the recording ends here");
    else if (collection.going)
        notice("another run in %s is still going, so its part is a snapshot", session->directory);
    bool has_trace =
        !launch->kernel.file || collection_add_trace(&collection, launch->kernel.file, launch->kernel.clock);
    bool stored = merge(session, &collection);
    if (!is_going) /* otherwise what they execute next still needs it */
        directory_remove(session->environment.shim_directory);
    collection_free(&collection);
    free(explanation);
    return (struct launch_result){
        .stored = stored,
        .was_interrupted = stored && session->child.was_interrupted,
        .status = stored && has_trace ? session->child.status : STATUS_OWN_FAILURE,
    };
}

struct launch_result launch_record(const struct launch *launch)
{
    occupy_closed_streams();
    signals_capture();
    struct session session = {
        .launch = launch,
        .environment = environment_copy_ours(),
        .child.command = launch->command,
        .child.account = launch->account,
        .child.discards_output = launch->discards_output,
        .child.leaves_daemons = launch->leaves_daemons,
        .child.status = STATUS_OWN_FAILURE,
    };
    int warm_event = warm_up_perf();
    session.allows_perf = warm_event >= 0;
    struct launch_result result;
    if (start(&session)) {
        tracing_start(session.child.tracing);
        child_supervise(&session.child);
        result = store(&session);
        if (result.stored && launch->on_stored)
            launch->on_stored(launch);
    } else {
        discard(&session);
        result = (struct launch_result){.status = session.child.status};
    }
    tracing_close(session.child.tracing);
    if (warm_event >= 0)
        close(warm_event);
    free(session.directory);
    environment_free(&session.environment);
    return result;
}
