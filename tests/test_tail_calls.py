"""With gcc's hooks after inlining, a function that ends in a jump is the caller of what it jumps to."""

import platform
import shutil

import pytest
from support import PMCB, compile_program, must, record, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="gcc has such hooks only on x86-64")

MODES = {
    "sampled": {},
    "exact": {"every": 1},
    "alone": {"standalone": True},
    "no_perf": {"no_perf": True},
    "tiny": {"tiny": "count"},
}
in_every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)

PRELUDE = r"""
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#define APART __attribute__((noipa))
#define UNHOOKED __attribute__((noipa, no_instrument_function))
volatile int work;
"""


def hooked(source, *flags, **options):
    return compile_program(
        PRELUDE + source, "-D_GNU_SOURCE", *flags, hooks=must([PMCB, "flags", "gcc"]), **options
    )


def library(source, name="libother.so"):
    return compile_program(PRELUDE + source, "-shared", "-fPIC", hooks=None, name=name)


def unharmed(work, program, **settings):
    """The recording, if the program does as it does without pmcb."""
    alone = run([program], cwd=work)
    recording = record(work, program, **settings)
    assert (alone.status, alone.out) == (0, recording.out)
    return recording


def calls_by_path(profile):
    return {";".join(stack["frames"]): stack["calls"] for stack in profile["stacks"] if stack.get("calls")}


def total_of(profile, path, event):
    return sum(stack["total"][event] for stack in profile["stacks"] if ";".join(stack["frames"]) == path)


@in_every_mode
def test_each_call_has_its_own_path(work, mode):
    source = """
    pthread_mutex_t mutex;
    APART void leaf(void) { work++; }
    UNHOOKED void unseen(void) { work++; }
    UNHOOKED void calls_back(void) { leaf(); work++; }
    APART void direct(void) { work++; leaf(); }
    APART void twice_removed(void) { leaf(); direct(); }
    APART void through(void (*next)(void)) { next(); }
    APART void lock(void) { pthread_mutex_lock(&mutex); }
    int main(void)
    {
        for (int i = 0; i < 100; i++) {
            twice_removed();
            through(leaf);
            through(unseen);
            leaf();
            through(calls_back);
            lock();
            pthread_mutex_unlock(&mutex);
        }
        return 0;
    }"""
    paths = (
        "twice_removed twice_removed;leaf twice_removed;direct twice_removed;direct;leaf through;leaf leaf"
    )
    paths += " through;calls_back;leaf lock lock;pthread_mutex_lock"
    wanted = {"main": 1, "main;through": 300} | {f"main;{path}": 100 for path in paths.split()}
    assert calls_by_path(record(work, hooked(source), **mode).profile) == wanted


@in_every_mode
def test_a_call_lasts_until_code_without_hooks_returns(work, mode):
    source = """
    #include <string.h>
    #include <sys/mman.h>
    APART void fill(char *bytes, size_t size) { memset(bytes, 1, size); }
    int main(void)
    {
        char *pages = mmap(0, 400 << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, 400 << 12, MADV_NOHUGEPAGE);
        fill(pages, 300 << 12);
        for (int i = 300; i < 400; i++)
            ((volatile char *)pages)[i << 12] = 1;
        return 0;
    }"""
    profile = record(work, hooked(source), events="page-faults", **mode).profile
    assert 290 <= profile.total_cost("fill", "page-faults") <= 320


@pytest.mark.collector
@pytest.mark.parametrize("tiny", ["measure", "count"])
def test_samples_in_a_library_keep_the_functions_that_jumped_there(work, tiny):
    other = library(
        """APART void spin(void) { for (volatile int i = 0; i < 100000; i++); }
        void burn(void) { for (clock_t until = clock() + 100000; clock() < until;) spin(); }"""
    )
    source = """
    void burn(void);
    APART void first(void) { work++; burn(); }
    APART void second(void) { work += 2; burn(); }
    APART void third(void) { work += 3; burn(); }
    APART void outer(void) { work++; third(); }
    APART void dispatch(void (*handler)(void)) { handler(); work++; }
    int main(void) { dispatch(first); dispatch(second); outer(); return 0; }"""
    profile = record(work, hooked(source, other), tiny=tiny).profile
    for caller in ("main;dispatch;first", "main;dispatch;second", "main;outer;third"):
        assert total_of(profile, f"{caller};burn;spin", "cpu") > total_of(profile, caller, "cpu") / 2, caller


@pytest.mark.collector
def test_a_function_that_is_only_counted_is_still_the_caller(work):
    source = """
    APART void spin(void) { for (volatile int i = 0; i < 100; i++); }
    APART void handle(void) { work++; spin(); }
    int main(void)
    {
        while (clock() < CLOCKS_PER_SEC / 2)
            for (int i = 0; i < 10000; i++)
                handle();
        return 0;
    }"""
    profile = record(work, hooked(source), tiny="count").profile
    assert profile.function("handle")["tier"] == "counted"
    assert total_of(profile, "main;handle;spin", "cpu") > profile.total_cost("spin", "cpu") / 2


@in_every_mode
def test_a_callee_with_hooks_finds_the_stack_as_it_is_without_pmcb(work, mode):
    source = r"""
    int main(void);
    APART void look(void)
    {
        void *frames[20];
        printf("%d %ld\n", backtrace(frames, 20), (char *)__builtin_return_address(0) - (char *)main);
    }
    APART void inner(void) { work++; look(); }
    APART void outer(void) { work++; inner(); }
    int main(void) { for (int i = 0; i < 5; i++) outer(); return 0; }"""
    assert unharmed(work, hooked(source), **mode).profile.paths("look") == {"main;outer;inner;look"}


@in_every_mode
def test_a_ring_of_tail_calls_needs_no_more_stack(work, mode):
    source = """
    typedef long step(long);
    step left, middle, right;
    APART long left(long n) { return n ? middle(n - 1) : 0; }
    APART long middle(long n) { return n % 2 ? right(n) : left(n); }
    APART long right(long n) { return n % 4 == 1 ? middle(n - 1) : left(n); }
    UNHOOKED void start(void) { work = left(1200000); }
    int main(void) { start(); return work; }"""
    profile = record(work, ["prlimit", "--stack=262144", hooked(source)], **mode).profile
    assert [profile.calls(name) for name in ("left", "middle", "right")] == [900_001, 1_200_000, 600_000]
    if "tiny" not in mode:
        assert {path for path in calls_by_path(profile) if path.startswith("main;")} == {
            "main;start;left",
            "main;start;left;middle",
            "main;start;left;middle;right",
        }


@pytest.mark.parametrize("callee", ["APART", "UNHOOKED"])
@pytest.mark.parametrize("flags", [[], ["-mtune=k8"], ["-fcf-protection"], ["-mfunction-return=thunk"]])
def test_arguments_and_results_get_through(work, callee, flags):
    source = rf"""
    #include <stdarg.h>
    typedef long double sum(long, long, long, long, long, long, long, long, double, ...);
    {callee} long double add(long a, long b, long c, long d, long e, long f, long g, long h, double x, ...)
    {{
        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + x;
    }}
    sum *volatile pointer = add;
    APART long double swap(long a, long b, long c, long d, long e, long f, long g, long h, double x)
    {{
        return pointer(b, a, d, c, f, e, h, g, x / 2);
    }}
    int main(void)
    {{
        long double total = 0;
        for (int i = 0; i < 100000; i++)
            total += swap(1, 2, 3, i, 5, 6, 7, 8, i);
        printf("%Lf", total);
        return 0;
    }}"""
    profile = unharmed(work, hooked(source, *flags)).profile
    assert profile.calls("swap") == 100_000 and profile.paths("swap") == {"main;swap"}


LEAVING = {
    "longjmp": """
        jmp_buf back;
        UNHOOKED void away(void) { if (work >= 0) longjmp(back, 1); }
        #define ROUND if (!setjmp(back)) jumper();""",
    "unannounced": """
        void *back[5];
        UNHOOKED void away(void) { if (work >= 0) __builtin_longjmp(back, 1); }
        #define ROUND if (!__builtin_setjmp(back)) jumper();""",
    "exception": """
        UNHOOKED void away(void) { if (work >= 0) throw 1; }
        #define ROUND try { jumper(); } catch (int) {}""",
    "coroutine": """
        ucontext_t ours, theirs;
        UNHOOKED void yield(void) { for (;;) swapcontext(&theirs, &ours); }
        __attribute__((constructor)) UNHOOKED void make(void)
        {
            getcontext(&theirs);
            theirs.uc_stack = (stack_t){malloc(1 << 16), 0, 1 << 16};
            makecontext(&theirs, yield, 0);
        }
        #define away() swapcontext(&ours, &theirs)
        #define ROUND jumper();""",
    "fork": """
        #define away() fork()
        #define ROUND jumper(); if (wait(0) < 0) _exit(0);""",
}


@in_every_mode
@pytest.mark.parametrize("way", LEAVING)
def test_a_callee_may_leave_in_other_ways(work, way, mode):
    source = f"""{LEAVING[way]}
    APART void jumper(void) {{ work++; away(); }}
    APART void after(void) {{ work++; }}
    int main(void) {{ for (volatile int i = 0; i < 20; i++) {{ ROUND after(); }} return 0; }}"""
    program = hooked(source, compiler="g++" if way == "exception" else "gcc")
    profile = unharmed(work, program, **mode).profile
    paths = {path.replace("()", ""): calls for path, calls in calls_by_path(profile).items()}
    assert (paths["main;jumper"], paths["main;after"]) == (20, 20)


@pytest.mark.parametrize("tiny", ["measure", "count"])
def test_signals_may_come_at_any_step(work, tiny):
    source = r"""
    UNHOOKED void unseen(void) { work++; }
    APART void leaf(void) { work++; }
    APART void inner(int i) { i % 2 ? leaf() : unseen(); }
    APART void outer(int i) { work++; inner(i); }
    volatile int signals;
    APART void noted(void) { signals++; unseen(); }
    APART void handler(int signal) { noted(); }
    int main(void)
    {
        signal(SIGALRM, handler);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
        for (int i = 0; i < 4000000; i++)
            outer(i);
        signal(SIGALRM, SIG_IGN);
        printf("%d", signals);
        return 0;
    }"""
    recording = record(work, hooked(source), tiny=tiny)
    calls = [recording.profile.calls(name) for name in ("outer", "inner", "leaf", "noted")]
    assert calls == [4_000_000, 4_000_000, 2_000_000, int(recording.out)]
    if tiny == "measure":
        assert recording.profile.paths("leaf") == {"main;outer;inner;leaf"}


@pytest.mark.parametrize("flags", [[], ["-fno-plt"]])
def test_dlopen_sees_the_module_that_it_would_without_pmcb(work, flags):
    (work / "plugins").mkdir()
    shutil.copy(library("", "libplugin.so"), work / "plugins")
    source = """APART void *load(const char *name) { return dlopen(name, RTLD_NOW); }
    int main(void) { printf("%d", !!load("libplugin.so")); return 0; }"""
    shutil.copy(hooked(source, *flags, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"), work / "prog")
    assert unharmed(work, work / "prog").out == "1"


def test_a_named_function_is_timed_with_what_it_jumps_to(work):
    source = """
    APART void doze(void) { usleep(20000); }
    APART void request(void) { work++; doze(); }
    int main(void) { request(); request(); return 0; }"""
    profile = record(work, hooked(source), exact="request").profile
    assert total_of(profile, "main;request;doze;usleep", "wall") >= 40_000_000


def test_a_return_address_in_code_without_an_unwind_table_stays_and_the_report_says_so(work):
    source = r"""
    int main(void);
    UNHOOKED void look(void) { printf("%ld\n", (char *)__builtin_return_address(0) - (char *)main); }
    APART void jumper(void) { work++; look(); }
    int main(void) { jumper(); jumper(); return 0; }"""
    recording = unharmed(work, hooked(source, "-g0", "-fno-asynchronous-unwind-tables"))
    assert calls_by_path(recording.profile)["main;jumper"] == 2
    assert "-fno-optimize-sibling-calls" in recording.err
