"""alloc-bytes and io-bytes are given exactly to the library call that asked for them or moved them."""

import shutil

import pytest
from support import HOOKS, TESTS, compile_program, record, report

KNOWN = f"-I{TESTS / 'known'}"


def totals(profile, event, *names):
    return {name: profile.total_cost(name, event) for name in names}


ALLOCATIONS = """
#include "known.h"
#include <malloc.h>
#include <pmcb.h>
static void *volatile kept;
static volatile size_t too_many = -1;
FUNCTION static void nodes(void) { free(kept = malloc(24)); __asm__(""); }
FUNCTION static void buffer(void) { free(kept = calloc(4, 1 << 20)); __asm__(""); }
FUNCTION static void *others(void *unused)
{
    void *aligned;
    free(kept = reallocarray(kept = realloc(kept = valloc(1), 20), 3, 100));
    free(kept = aligned_alloc(64, 4096)), free(kept = memalign(32, 50000));
    if (posix_memalign(&aligned, 16, 600000) == 0)
        free(kept = aligned);
    kept = malloc(too_many), kept = calloc(too_many, 4);
    return unused;
}
int main(void)
{
    pthread_t thread;
    pmcb_region_begin("loop");
    for (int i = 0; i < 30000; i++)
        nodes(), i % 1000 ? 0 : (buffer(), 0);
    pmcb_region_end();
    pmcb_pause(), buffer(), pmcb_resume();
    pthread_create(&thread, NULL, others, NULL);
    pthread_join(thread, NULL);
    return 0;
}"""


@pytest.mark.parametrize(
    "hooks, how",
    [(None, {}), (HOOKS, {}), (HOOKS, {"every": 1}), (None, {"standalone": True}), (None, {"no_perf": True})],
    ids=["plain", "hooked", "every_1", "standalone", "no_perf"],
)
def test_bytes_asked_of_the_allocator(work, hooks, how):
    program = compile_program(ALLOCATIONS, KNOWN, hooks=hooks)
    recording = record(work, program, events="alloc-bytes,page-faults", **how)
    wanted = {"nodes": 24 * 30000, "buffer": 30 << 22, "others": 1 + 20 + 300 + 4096 + 50000 + 600000}
    profile = recording.profile
    assert totals(profile, "alloc-bytes", *wanted) == wanted
    assert profile.self_cost("nodes", "alloc-bytes") == profile["unplaced"]["alloc-bytes"] == 0
    assert profile.region("loop")["total"]["alloc-bytes"] == wanted["nodes"] + wanted["buffer"]
    assert profile["counters"]["alloc-bytes"]["read"] == ["library calls"]
    assert totals(report(recording.path, "--time", "0..1000"), "alloc-bytes", *wanted) == wanted


NEW = """
#include <new>
struct alignas(64) Line { char bytes[128]; };
static void *volatile kept;
extern "C" __attribute__((noipa)) int make()
{
    kept = new long, kept = new char[1000], kept = new (std::nothrow) char[20000], kept = new Line;
    try { kept = new char[(unsigned long)(kept != 0) << 60]; } catch (std::bad_alloc &) { kept = new short; }
    return 0;
}
int main() { return make() + !kept; }"""

ALLOCATOR = """
#include <new>
alignas(64) static char pool[64][1 << 15];
static int used;
void *operator new(unsigned long size)
{ return size > sizeof *pool ? throw std::bad_alloc() : pool[used++]; }"""


@pytest.mark.parametrize("own_allocator", [False, True])
def test_operator_new_counts_once(work, own_allocator):
    allocator = compile_program(ALLOCATOR, "-shared", "-fPIC", compiler="g++", hooks=None, name="libnew.so")
    libraries = [allocator] * own_allocator
    program = compile_program(NEW, *libraries, compiler="g++", hooks=None)
    profile = record(work, program, events="alloc-bytes").profile
    by_new = sum(
        f["self"]["alloc-bytes"] for f in profile["functions"] if f["name"].startswith("operator new")
    )
    assert by_new == 8 + 1000 + 20000 + 128 + 2
    assert profile.total_cost("make", "alloc-bytes") - by_new < 1000, "the exception's own bytes"


TRANSFERS = r"""
#include "known.h"
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
static char bytes[9000];
static volatile size_t seven = 7;
FUNCTION static int save(int fd)
{
    struct iovec parts[] = {{bytes, 10}, {"line\n", 5}};
    return write(fd, bytes, 1000) + writev(fd, parts, 2) + write(-1, bytes, 50);
}
FUNCTION static int load(int fd) { return pread(fd, bytes, sizeof bytes, 15) + pread(fd, bytes, 9, 5000); }
FUNCTION static int by_stdio(FILE *file)
{
    int sum = fwrite(bytes, 3, seven, file) + fputs(seven ? "two\nlines\n" : "", file);
    rewind(file);
    return sum + fread(bytes, seven, 3, file) + !fgets(bytes, 10 * seven, file);
}
FUNCTION static int talk(int ends[2], int fd)
{
    struct mmsghdr two[] = {{{.msg_iov = &(struct iovec){bytes, 30}, .msg_iovlen = 1}},
                            {{.msg_iov = &(struct iovec){bytes, 40}, .msg_iovlen = 1}}};
    int sum = sendmmsg(ends[0], two, 2, 0) + sendfile(ends[0], fd, &(off_t){0}, 200);
    return sum + recv(ends[1], bytes, sizeof bytes, 0);
}
int main(void)
{
    int ends[2], fd = open("file", O_RDWR | O_CREAT, 0600);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    return save(fd), load(fd), by_stdio(tmpfile()), talk(ends, fd), 0;
}"""


@pytest.mark.parametrize("flags", [[], ["-D_FORTIFY_SOURCE=2"]], ids=["plain", "fortified"])
def test_bytes_read_and_written_whatever_calls_were_chosen(work, flags):
    program = compile_program(TRANSFERS, KNOWN, *flags, hooks=None)
    profile = record(work, program, events="io-bytes", calls="none").profile
    wanted = {"save": 1015, "load": 1000, "by_stdio": 21 + 10 + 21 + 4, "talk": 2 * 270}
    assert totals(profile, "io-bytes", *wanted) == wanted
    assert profile["totals"]["io-bytes"] == sum(wanted.values())


def test_a_packaged_program_moves_what_it_is_given(work):
    shutil.copy(TESTS / "conftest.py", work / "input")
    recording = record(work, ["dd", "if=input", "of=output", "bs=100", "status=none"], events="io-bytes")
    size = (work / "input").stat().st_size
    assert totals(recording.profile, "io-bytes", "read", "write") == {"read": size, "write": size}
