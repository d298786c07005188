"""A wait names its file, socket or lock, and a lock's wait names the code that held it."""

import re

import pytest
from support import HOOKS, PMCB, TESTS, compile_program, must, record, report

pytestmark = pytest.mark.collector

# until_blocked() stands in for sleeping a while and hoping that the other thread has got there.
PRELUDE = r"""
#include "known.h"
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

static volatile int about_to_block[4];

HELPER void announce(int who) { about_to_block[who] = gettid(); }

HELPER void until_blocked(int who)
{
    char path[64], text[512] = "";
    while (!about_to_block[who])
        nap(MS);
    sprintf(path, "/proc/self/task/%d/stat", about_to_block[who]);
    for (int asleep = 0; asleep < 3; asleep = strstr(text, ") S ") ? asleep + 1 : 0) {
        nap(2 * MS);
        int fd = open(path, O_RDONLY);
        text[read(fd, text, sizeof text - 1)] = 0;
        close(fd);
    }
    about_to_block[who] = 0;
}

HELPER pthread_t start(void *(*function)(void *), long argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, (void *)argument);
    return thread;
}
"""


def recorded(work, source, *flags, hooks=None, compiler="gcc", **how):
    program = compile_program(
        PRELUDE + source, f"-I{TESTS / 'known'}", *flags, hooks=hooks, compiler=compiler
    )
    return record(work, program, **how)


def objects(profile, function):
    waits = [wait for wait in profile["waits"] if function in wait["frames"]]
    for wait in waits:
        assert sum(found["time"] for found in wait.get("objects", [])) <= wait["time"]
    return sorted((found for wait in waits for found in wait.get("objects", [])), key=lambda o: -o["time"])


def names(profile, function):
    return {found["name"] for found in objects(profile, function)}


def holders(profile, function):
    return {(found["name"], *found.get("holder", [])) for found in objects(profile, function)}


TWO_LOCKS = """
static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER, log_lock = PTHREAD_MUTEX_INITIALIZER;
FUNCTION static int take(pthread_mutex_t *lock) { return pthread_mutex_lock(lock) + 1; }
FUNCTION static void *reader(void *unused)
{
    take(&log_lock), pthread_mutex_unlock(&log_lock);
    announce(0), take(&index_lock), pthread_mutex_unlock(&index_lock);
    return unused;
}
static pthread_t thread;
FUNCTION static void rebuild(void)
{
    pthread_mutex_lock(&index_lock);
    thread = start(reader, 0);
    until_blocked(0);
    pthread_mutex_unlock(&index_lock); /* a tail call */
}
int main(void) { rebuild(); pthread_join(thread, NULL); return 0; }"""


@pytest.mark.parametrize(
    "how",
    [{}, {"hooks": HOOKS}, {"every": 1}, {"standalone": True}, {"user": True}, {"no_perf": True}],
    ids=lambda how: "".join(how) or "default",
)
def test_the_lock_and_its_holder_are_named(work, how):
    recording = recorded(work, TWO_LOCKS, **how)
    assert holders(recording.profile, "take") == {("index_lock", "main", "rebuild")}
    table = must([PMCB, "report", "--waits", recording.path], env={"COLUMNS": 200})
    assert re.search(r"index_lock +reader > take > pthread_mutex_lock +main > rebuild\n", table)


def test_the_holder_is_not_the_waiter_that_came_before(work):
    source = """
    static struct { long before; pthread_rwlock_t lock; } table = {.lock = PTHREAD_RWLOCK_INITIALIZER};
    FUNCTION static void *brief(void *who)
    {
        announce((long)who), pthread_rwlock_wrlock(&table.lock), pthread_rwlock_unlock(&table.lock);
        return who;
    }
    int main(void)
    {
        pthread_rwlock_rdlock(&table.lock);
        pthread_t first = start(brief, 0), second = start(brief, 1);
        until_blocked(0), until_blocked(1);
        long held = nap(50 * MS), released = now();
        pthread_rwlock_unlock(&table.lock);
        pthread_join(first, NULL), pthread_join(second, NULL);
        printf("%d\\n", now() - released < held);
    }"""
    recording = recorded(work, source)
    found = holders(recording.profile, "brief")
    assert ("table+0x8", "main") in found
    was_the_longest = recording.out == "1\n"
    assert len(found) == 1 or not was_the_longest


def test_a_thread_with_hot_locks_is_named_too_and_so_is_a_lock_on_the_heap(work):
    source = """
    static pthread_mutex_t *lock;
    static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
    static volatile int is_done;
    HELPER void heat(void)
    { for (int i = 0; i < 1000000; i++) pthread_mutex_lock(lock), pthread_mutex_unlock(lock); }
    FUNCTION static void *waiter(void *unused)
    {
        announce(0), pthread_mutex_lock(lock);
        about_to_block[1] = getpid(), until_blocked(1), is_done = 1;
        pthread_cond_signal(&ready), pthread_mutex_unlock(lock);
        return unused;
    }
    FUNCTION static pthread_t consume(void)
    {
        pthread_mutex_lock(lock);
        pthread_t thread = start(waiter, 0);
        until_blocked(0);
        while (!is_done)
            pthread_cond_wait(&ready, lock);
        return pthread_mutex_unlock(lock), thread;
    }
    int main(void)
    {
        printf("%p", lock = calloc(1, sizeof *lock));
        heat();
        return pthread_join(consume(), NULL) + !is_done;
    }"""
    recording = recorded(work, source)
    assert holders(recording.profile, "waiter") == {(recording.out, "main", "consume")}
    assert names(recording.profile, "pthread_cond_wait") == {"ready"}


FILES = r"""
static int ends[2], listener;
static struct sockaddr_un address = {AF_UNIX, "door"};
static char byte;
FUNCTION static int from_fifo(const char *path)
{
    int fd = open(path, O_RDWR);
    return announce(0), read(fd, &byte, 1) + close(fd);
}
FUNCTION static int by_stdio(void)
{ FILE *in = fdopen(ends[0], "r"); return announce(0), fread(&byte, 1, 1, in) + 1; }
FUNCTION static int by_poll(void)
{
    struct pollfd both[] = {{ends[0], POLLIN}, {listener, POLLIN}};
    return announce(0), poll(both, 2, -1) + 1;
}
FUNCTION static int by_select(void)
{
    fd_set set = {0};
    FD_SET(ends[0], &set), FD_SET(listener, &set);
    return announce(0), select(64, &set, NULL, NULL, NULL) + 1;
}
static void *feed(void *unused)
{
    until_blocked(0), mark(open("first \"<b>\xff", O_WRONLY), "x");
    until_blocked(0), mark(open("second", O_WRONLY), "x");
    until_blocked(0), mark(ends[1], "x");
    until_blocked(0), connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof address);
    until_blocked(0), mark(ends[1], "x");
    return unused;
}
int main(void)
{
    mkfifo("first \"<b>\xff", 0600), mkfifo("second", 0600), pipe(ends);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    bind(listener, (void *)&address, sizeof address), listen(listener, 1);
    pthread_t thread = start(feed, 0);
    from_fifo("first \"<b>\xff"), from_fifo("second"), by_stdio(), by_poll();
    accept(listener, NULL, NULL), by_select();
    return pthread_join(thread, NULL) + !byte;
}"""


@pytest.mark.parametrize("flags", [[], ["-D_FORTIFY_SOURCE=2"]], ids=["plain", "fortified"])
def test_files_pipes_and_sockets_are_named(work, flags):
    recording = recorded(work, FILES, "-w", *flags)
    profile = recording.profile
    assert names(profile, "from_fifo") == {f'{work}/first "<b>\ufffd', f"{work}/second"}
    assert names(profile, "by_poll") == {"unix:door"}
    (pipe,) = names(profile, "by_stdio")
    assert pipe.startswith("pipe:[") and names(profile, "by_select") == {pipe}
    assert '/first "<b>\\xff' in must([PMCB, "report", "--waits", recording.path], env={"COLUMNS": 300})


def test_a_tcp_connection_is_named_by_both_ends(work):
    source = """
    #include <arpa/inet.h>
    static int listener;
    static void *answer(void *unused) { until_blocked(0), mark(accept(listener, 0, 0), "x"); return unused; }
    FUNCTION static int fetch(int fd) { char byte; return announce(0), recv(fd, &byte, 1, 0) - 1; }
    int main(void)
    {
        struct sockaddr_in server = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}}, client;
        socklen_t size = sizeof server;
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        listener = socket(AF_INET, SOCK_STREAM, 0);
        bind(listener, (void *)&server, size), listen(listener, 1);
        getsockname(listener, (void *)&server, &size);
        connect(fd, (void *)&server, size), getsockname(fd, (void *)&client, &size);
        printf("127.0.0.1:%d -> 127.0.0.1:%d", ntohs(client.sin_port), ntohs(server.sin_port));
        start(answer, 0);
        exit(fetch(fd));
    }"""
    recording = recorded(work, source)
    assert names(recording.profile, "fetch") == {recording.out}


def test_a_range_of_time_keeps_the_objects(work):
    assert holders(report(recorded(work, TWO_LOCKS).path, "--time", "0..1000"), "take") == {
        ("index_lock", "main", "rebuild")
    }
