"""Toggles, regions, marks, pauses, exact and skipped functions."""

import shutil
import time

import pytest
from support import TESTS, compile_program, record, report, run, run_in_guest

KNOWN = f"-I{TESTS / 'known'}"
PRELUDE = """
#include "known.h"
#include <pmcb.h>
#include <setjmp.h>
static volatile char *pages;
FUNCTION static void touch(int count) { fault(&pages, count); }
#define MAIN int main(void) { pages = fresh_pages(20000); touch(1);
"""


def program(body, *flags, **options):
    return compile_program(PRELUDE + body, KNOWN, *flags, **options)


def faults(profile, region):
    return profile.region(region)["total"]["page-faults"]


@pytest.mark.parametrize("every", [1, 64])
def test_entry_and_return_hold_until_the_outermost_call_ends(work, every):
    source = """
    static jmp_buf out;
    FUNCTION static void walk(int depth, int jump)
    {
        if (depth) walk(depth - 1, jump); else if (jump) longjmp(out, 1);
        touch(2);
    }
    FUNCTION static void attempt(int jump) { if (!setjmp(out)) walk(2, jump); touch(50); }
    MAIN for (int i = 0; i < 100; i++) attempt(i % 2); }"""
    profile = record(work, program(source), on="wal?", off="walk%return", every=every).profile
    assert (profile.calls("walk"), profile.calls("touch"), profile.calls("attempt")) == (300, 150, 0)
    assert profile.region("toggle")["count"] == 100
    assert faults(profile, "toggle") == pytest.approx(300, abs=3)
    assert profile.paths("touch") == {"main;attempt;walk;touch"}


def test_a_toggle_belongs_to_the_thread_that_hit_it(work):
    source = """
    FUNCTION static void go(void) {}
    FUNCTION static void *other(void *unused) { touch(7); return unused; }
    MAIN pthread_t thread; go(); pthread_create(&thread, NULL, other, NULL);
        pthread_join(thread, NULL); touch(3); }"""
    profile = record(work, program(source), on="go").profile
    assert (profile.calls("other"), profile.calls("touch"), profile.self_cost("touch", "page-faults")) == (
        0,
        1,
        3,
    )


def test_library_calls_and_marks_are_triggers(work):
    source = (
        """MAIN for (int i = 0; i < 10; i++) { getppid(); touch(4); pmcb_mark("stop here"); touch(9); } }"""
    )
    profile = record(work, program(source), on="getppid%return", off="marker:stop*").profile
    assert (profile.calls("touch"), profile.calls("getppid")) == (10, 0)
    assert faults(profile, "toggle") == pytest.approx(40, abs=2)


def test_text_written_to_trace_marker_is_a_trigger(work):
    source = """MAIN int fd = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    for (int i = 0; i < 10; i++) { mark(fd, "go\\n"); touch(4); mark(fd, "halt"); touch(9); } }"""
    recording = record(work, program(source), on="marker:go", off="marker:halt", calls="none", tracefs=True)
    assert recording.profile.self_cost("touch", "page-faults") == 40


def test_a_trigger_that_never_fired_is_reported(work):
    recording = record(work, program("MAIN }"), on="tuoch")
    assert any("tuoch" in line and "touch" in line for line in recording.err.splitlines())


REGIONS = """
MAIN
    for (int i = 0; i < 200; i++) {
        pmcb_region_begin("outer");
        touch(3);
        pmcb_region_begin("in \\"ner\\"");
        for (int k = 0; k < 500; k++) touch(k == 77);
        pmcb_region_end();
        pmcb_region_end();
        touch(5);
    }
    pmcb_region_end();
    pmcb_mark("done");
    puts("finished");
}"""


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"], ["-masm=intel"]], ids=" ".join)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_regions_are_exact_and_need_no_library(work, compiler, flags):
    if "-masm=intel" in flags and run(["uname", "-m"]).out != "x86_64\n":
        pytest.skip("only x86-64 has two assembler dialects")
    built = program(REGIONS, "-w", *flags, compiler=compiler)
    assert run([built]) == (0, "finished\n", "")
    profile = record(work, built).profile
    assert (faults(profile, "outer"), faults(profile, 'in "ner"')) == pytest.approx((800, 200), abs=2)
    assert [(m["text"], m["stack"]) for m in profile["markers"]] == [("done", ["main"])]


def test_a_mark_reaches_ftrace_and_appears_once(work):
    script = f"{program(REGIONS)} && grep -c 'prog-.*: done$' /sys/kernel/tracing/trace"
    recording = record(work, ["sh", "-c", script], tracefs=True)
    assert int(recording.out.split()[1]) >= 1
    assert [marker["text"] for marker in recording.profile["markers"]].count("done") == 1


def test_a_scope_is_a_region_in_cxx(work):
    source = """
    #include <pmcb.h>
    int main() { for (int i = 0; i < 9; i++) try { pmcb_scope scope("body"); throw i; } catch (int) {} }"""
    built = compile_program(source, "-std=c++98", "-Wall", "-Wextra", "-pedantic", "-Werror", compiler="g++")
    profile = record(work, built).profile
    assert profile.region("body")["count"] == 9
    assert [f["name"] for f in profile["functions"] if f["calls"]] == ["main"]


@pytest.mark.parametrize("paused, wanted", [("0", 1 + 5 + 2), ("1", 2)])
def test_pause_and_resume_apply_to_every_thread(work, paused, wanted):
    source = """
    FUNCTION static void *other(void *count) { touch((int)(long)count); return NULL; }
    HELPER void in_thread(long count)
    { pthread_t t; pthread_create(&t, NULL, other, (void *)count); pthread_join(t, NULL); }
    MAIN touch(5); pmcb_pause(); touch(100); in_thread(30); nap(200 * MS); pmcb_resume(); in_thread(2); }"""
    began = time.monotonic_ns()
    recording = record(work, program(source), paused=paused)
    elapsed, profile = time.monotonic_ns() - began, recording.profile
    assert profile.self_cost("touch", "page-faults") == wanted
    assert (profile.calls("other"), profile.calls("nanosleep")) == (1, 0)
    assert max(thread["totals"]["wall"] for thread in profile["threads"]) < elapsed - 200e6


CXX = """
namespace geo {
template <class T> struct box { __attribute__((noinline)) static T area(T side) { return side * side; } };
__attribute__((noinline)) static int helper(int n) { return box<int>::area(n); }
__attribute__((noinline)) int total(int n) { return helper(n) + (n > 5 ? total(n / 8) : 0); }
}
int main() { int sum = 0; for (int i = 0; i < 20000; i++) sum += geo::total(i % 6); return sum == 0; }"""


def test_skipped_functions_leave_their_callees_to_the_caller(work):
    profile = record(work, compile_program(CXX, compiler="g++"), skip="geo::help*").profile
    names = {f["name"].split("(")[0]: f for f in profile["functions"] if f["calls"]}
    assert set(names) == {"main", "geo::total", "geo::box<int>::area"}
    assert [len(s["frames"]) for s in profile["stacks"] if s["calls"] == 20000] == [2, 3]


def test_exact_functions_have_every_call_measured(work):
    recording = record(work, compile_program(CXX, compiler="g++"), exact="geo::box::area")
    measured = [f for f in report(recording.path, "--distribution")["functions"] if f.get("distribution")]
    assert [(f["name"].split("(")[0], f["distribution"]["wall"]["count"]) for f in measured] == [
        ("geo::box<int>::area", 20000)
    ]


def test_a_region_that_never_ends_keeps_its_time(work):
    source = """#include <signal.h>
    static volatile int is_stuck;
    FUNCTION static void stick(void) { for (is_stuck = 1;;) pause(); }
    static void *killer(void *unused) { while (!is_stuck) nap(MS); nap(300 * MS); raise(SIGKILL); return 0; }
    MAIN pthread_t t; pmcb_region_begin("stuck"); pthread_create(&t, NULL, killer, NULL); stick(); }"""
    profile = record(work, program(source), standalone=True, status=137).profile
    assert profile.region("stuck")["total"]["wall"] > 290e6
    assert profile.total_cost("stick", "wall") > 290e6


COUNTED = """
FUNCTION void begin(void) {}
FUNCTION void end(void) {}
int main(void)
{
    char byte;
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 100; i++) {
        begin();
        retire(20000);
        end();
        pmcb_region_begin("work");
        retire(30000);
        pmcb_region_end();
        if (read(zeros, &byte, 1) != 1)
            return 1;
    }
}"""


@pytest.fixture(scope="module")
def guest_profiles(module_work):
    shutil.copy(program(COUNTED, guest=True), module_work / "prog")
    result = run_in_guest(
        module_work,
        """collect() { name=$1; shift; ./pmcb-collect -q --no-ftrace -o out/$name "$@" -- ./prog; }
        for every in 1 64; do
            collect toggle$every --every $every --events instructions --on begin%return --off end
            collect region$every --every $every --events instructions
        done
        collect tracepoint --events instructions:u,instructions:k \\
            --on tracepoint:syscalls:sys_enter_read --off tracepoint:syscalls:sys_exit_read""",
    )
    assert result.status == 0, result.err
    return lambda name: report(module_work / "out" / name)


@pytest.mark.guest
@pytest.mark.parametrize("every", [1, 64])
@pytest.mark.parametrize(
    "run_name, region, instructions", [("toggle", "toggle", 20000), ("region", "work", 30000)]
)
def test_instructions_between_two_points_are_exact(guest_profiles, run_name, region, instructions, every):
    found = guest_profiles(f"{run_name}{every}").region(region)
    assert found["count"] == 100
    assert found["total"]["instructions"] / 100 == pytest.approx(instructions, abs=50)


@pytest.mark.guest
def test_a_tracepoint_toggle_counts_only_the_kernel(guest_profiles):
    profile = guest_profiles("tracepoint")
    toggle = profile.region("toggle")
    assert toggle["count"] == 100
    assert toggle["total"]["instructions:u"] == 0
    assert 100 < toggle["total"]["instructions:k"] / 100 < 20000
    assert profile.self_cost("read", "instructions:k") == toggle["total"]["instructions:k"]
