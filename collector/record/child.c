#include "record/child.h"

#include "base/error.h"
#include "record/binary.h"
#include "record/signals.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIGNAL_STATUS_BASE = 128,
    PATIENCE_NS = NS_PER_SECOND,
    LONGEST_NAP_US = 20000, /* no signal tells us that a daemon has ended */
};

/* What a child that could not become the command writes to its parent. */
struct start_failure {
    enum { FAILED_TO_PREPARE, FAILED_TO_EXECUTE } step;
    int error;
};

static bool discard_output(void)
{
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return fd >= 0 && dup2(fd, STDOUT_FILENO) >= 0;
}

static bool is_foreign(const char *name, char path[PATH_MAX])
{
    return binary_find(name, path) && binary_inspect(path).is_foreign;
}

static _Noreturn void become_command(const struct child *child, int report)
{
    struct start_failure failure = {FAILED_TO_PREPARE, 0};
    char path[PATH_MAX];
    bool may_be_script = !is_foreign(child->command[0], path);
    live_run_join(child->run);
    tracing_join(child->tracing);
    if (account_become(child->account) && (!child->discards_output || discard_output())) {
        signals_restore();
        if (may_be_script) /* execvpe() hands whatever the kernel refuses to the shell */
            execvpe(child->command[0], child->command, child->environment);
        else
            execve(path, child->command, child->environment);
        failure.step = FAILED_TO_EXECUTE;
    }
    failure.error = errno;
    _exit(write(report, &failure, sizeof failure) < 0 ? STATUS_OWN_FAILURE : STATUS_CANNOT_RUN);
}

static void explain_missing(const char *name)
{
    char path[PATH_MAX];
    if (binary_find(name, path)) {
        struct binary binary = binary_inspect(path);
        if (binary.kind == BINARY_SCRIPT)
            notice("cannot run %s: its interpreter '%s' is missing; check its first line, and its line ends",
                   name, binary.interpreter);
        else
            notice("cannot run %s: its loader is missing; build it for this machine", name);
    } else if (!strchr(name, '/') && access(name, X_OK) == 0) {
        notice("cannot run %s: it is not on PATH; write ./%s", name, name);
    } else {
        notice("cannot run %s: %s; check its name", name, strchr(name, '/') ? "no such file" : "not on PATH");
    }
}

static int explain_failure(const struct child *child, struct start_failure failure)
{
    const char *name = child->command[0];
    if (failure.step == FAILED_TO_PREPARE) {
        notice("cannot start %s%s%s: %s; check this process's limits and capabilities", name,
               child->account ? " as " : "", child->account ? child->account->name : "",
               strerror(failure.error));
        return STATUS_OWN_FAILURE;
    }
    if (failure.error == ENOENT) {
        explain_missing(name);
        return STATUS_NOT_FOUND;
    }
    if (failure.error == ENOEXEC) {
        notice("cannot run %s: it is built for another architecture; build it for this machine", name);
        return STATUS_CANNOT_RUN;
    }
    notice("cannot run %s: %s; check that it is a program that %s may execute", name, strerror(failure.error),
           child->account ? child->account->name : "you");
    return STATUS_CANNOT_RUN;
}

bool child_start(struct child *child)
{
    struct start_failure failure = {FAILED_TO_PREPARE, 0};
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        failure.error = errno;
    } else {
        child->pid = fork();
        if (child->pid == 0)
            become_command(child, report[1]);
        failure.error = child->pid < 0 ? errno : 0;
        close(report[1]);
        if (TEMP_FAILURE_RETRY(read(report[0], &failure, sizeof failure)) > 0)
            waitpid(child->pid, NULL, 0);
        close(report[0]);
    }
    if (failure.error)
        child->status = explain_failure(child, failure);
    return !failure.error;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * 1000;
}

static bool reap(struct child *child)
{
    int status;
    struct rusage usage;
    if (wait4(child->pid, &status, WNOHANG, &usage) != child->pid)
        return false;
    child->cpu = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    child->was_interrupted = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT && signals_interrupted();
    live_run_process_ended(child->run, child->pid);
    child->status = WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    /* The shell cannot see how it died, so say what it would have said. */
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE)
        notice("%s ended by signal %d: %s%s", child->command[0], WTERMSIG(status),
               strsignal(WTERMSIG(status)), WCOREDUMP(status) ? " (core dumped)" : "");
    return true;
}

/* A terminal's keys signal the command too, and what the command sent must not come back to it. */
static bool was_meant_for_command(const struct child *child, const siginfo_t *signal)
{
    if (signal->si_code == SI_KERNEL)
        return signal->si_signo == SIGHUP && getsid(0) == getpid();
    return signal->si_pid != child->pid;
}

/* Returns how many microseconds may pass until the next time. */
static unsigned drain(const struct child *child)
{
    sampler_drain(child->sampler);
    return live_run_drain(child->run);
}

/* Returns false if we were told twice to stop, and the command is still running. */
static bool wait_for_command(struct child *child)
{
    uint64_t first_terminated = 0;
    bool has_told = false;
    for (;;) {
        siginfo_t signal = signals_wait(drain(child));
        if (signal.si_signo && reap(child))
            return true;
        if (signal.si_signo && signal.si_signo != SIGCHLD && was_meant_for_command(child, &signal))
            kill(child->pid, signal.si_signo);
        if (signal.si_signo == SIGTERM && has_told) {
            child->status = SIGNAL_STATUS_BASE + SIGTERM;
            return false;
        }
        if (signal.si_signo == SIGTERM && !first_terminated)
            first_terminated = monotonic_ns();
        if (first_terminated && !has_told && monotonic_ns() - first_terminated > PATIENCE_NS) {
            notice("waiting for %s to end; another SIGTERM finishes the recording now", child->command[0]);
            has_told = true;
        }
    }
}

static void tell_of_daemons(const struct child *child)
{
    pid_t pids[2];
    size_t count = live_run_processes(child->run, pids, 2);
    char which[64] = "";
    if (count)
        snprintf(which, sizeof which, " (pid %d%s)", (int)pids[0], count > 1 ? " and more" : "");
    notice("%s has ended; waiting for what it left running%s. Ctrl-C, or --no-wait, finishes at once",
           child->command[0], which);
}

/* After a request to stop, which they may have had too, the others get only a moment to end. */
static void wait_for_daemons(struct child *child)
{
    uint64_t began = monotonic_ns();
    for (bool has_told = false; live_run_is_going(child->run);) {
        unsigned nap = drain(child);
        if (signal_asks_to_stop(signals_wait(nap < LONGEST_NAP_US ? nap : LONGEST_NAP_US).si_signo))
            return;
        if (has_told || monotonic_ns() - began < PATIENCE_NS)
            continue;
        if (signals_asked_to_stop())
            return;
        tell_of_daemons(child);
        has_told = true;
    }
}

void child_supervise(struct child *child)
{
    if (wait_for_command(child) && !child->leaves_daemons)
        wait_for_daemons(child);
}
