"""Awkward but ordinary programs behave as they do without pmcb, and get exact counts and paths."""

import platform
import re
import shutil

import pytest
from support import PMCB, SHIM, TESTS, compile_program, must, record, report, run, run_in_guest
from support.cases import Case

HOSTS = sorted((TESTS / "hosts").glob("*.c*"))
MODES = {
    "sampled": {"every": 64},
    "exact": {"every": 1},
    "alone": {"standalone": True},
    "no_perf": {"no_perf": True},
}
EVERY_CALL_KEPT = "-O1 -foptimize-sibling-calls -fno-inline -fno-ipa-pure-const -fno-ipa-modref"
# Two are for clang, and two count calls of a function to itself that gcc turns into a loop.
WITH_TAIL_CALLS = [
    source
    for source in HOSTS
    if source.stem not in ("exceptions_clang", "exceptions_inlined", "longjmp_nested", "many_paths")
]
ON_ARM64 = """coroutines coroutines_migrating longjmp_nested sigaltstack_jump thread_exit_cancel raw_forks
    errno_fenv exec_chain unannounced_jumps close_all_fds""".split()


def test_what_a_host_expects_is_where_it_is_read():
    for source in HOSTS:
        text = source.read_text()
        assert "\n// calls: " in text and not re.search(r"^//.+ (calls|stack): ", text, re.M), source.name


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", HOSTS, ids=lambda source: source.stem)
def test_host_is_unchanged_and_counted(work, source, mode):
    case = Case(source, work)
    if (
        source.stem == "drop_root_and_exec"
        and not run(["setpriv", "--reuid=65534", "test", "-r", SHIM]).status == 0
    ):
        pytest.skip("needs root, and a checkout that other users may read")
    recording = case.record(**MODES[mode])
    assert recording.out == run(["./prog"], cwd=work).out
    case.check_calls_and_paths(recording.profile)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="gcc has such hooks only on x86-64")
@pytest.mark.parametrize("source", WITH_TAIL_CALLS, ids=lambda source: source.stem)
def test_host_with_tail_calls_and_hooks_after_inlining(work, source):
    case = Case(source, work, hooks=f"{must([PMCB, 'flags', 'gcc'])} {EVERY_CALL_KEPT}")
    recording = case.record()
    assert recording.out == run(["./prog"], cwd=work).out
    case.check_calls_and_paths(recording.profile)


@pytest.mark.guest
def test_hosts_on_arm64(work):
    cases = {}
    for name in ON_ARM64:
        (work / name).mkdir()
        cases[name] = Case(TESTS / "hosts" / f"{name}.c", work / name, guest=True)
    script = f"""for name in {" ".join(ON_ARM64)}; do
        $name/prog >out/$name.plain; echo $? >>out/$name.plain
        ./pmcb-collect -q --no-ftrace -o out/$name.pmcb -- $name/prog >out/$name.traced
        echo $? >>out/$name.traced
    done"""
    result = run_in_guest(work, f"set +e\n{script}")
    assert result.status == 0, result.err
    for name, case in cases.items():
        assert (work / "out" / f"{name}.traced").read_text() == (work / "out" / f"{name}.plain").read_text()
        case.check_calls_and_paths(report(work / "out" / f"{name}.pmcb"))


def test_exponentially_many_paths_are_merged_and_still_counted(work):
    levels = 18
    source = "static void a0(void) {} static void b0(void) {}\n"
    for level in range(1, levels + 1):
        for name in "ab":
            body = f"a{level - 1}(); b{level - 1}();"
            source += f"__attribute__((noinline)) static void {name}{level}(void) {{ {body} }}\n"
    source += f"static void last(void) {{}}\nint main(void) {{ a{levels}(); b{levels}(); last(); }}"
    recording = record(work, compile_program(source))
    profile = recording.profile
    assert [profile.calls(f"a{level}") for level in range(levels + 1)] == [
        2**n for n in range(levels, -1, -1)
    ]
    assert profile.paths("last") == {"main;last"}
    assert len(profile["stacks"]) < 160_000
    assert "merged" in recording.err


SANDBOX = r"""
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void before(void) {}
static void *after(void *unused) { return unused; }

int main(int argc, char **argv)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, ACTION),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    pthread_t thread;
    if (argc > 1)
        return puts("replaced") < 0;
    before();
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}))
        return 1;
    pthread_create(&thread, NULL, after, NULL);
    pthread_join(thread, NULL);
    execl(argv[0], argv[0], "again", NULL);
}
"""


@pytest.mark.parametrize("standalone", [False, True])
def test_recording_stops_before_a_sandbox_that_would_kill(work, standalone):
    program = compile_program(SANDBOX, "-DACTION=SECCOMP_RET_KILL_PROCESS")
    recording = record(work, program, standalone=standalone)
    assert recording.out == "replaced\n"
    assert (recording.profile.calls("before"), recording.profile.calls("after")) == (1, 0)
    assert "sandboxed itself" in str(recording.profile["notices"])


def test_recording_goes_on_in_a_sandbox_that_only_refuses(work):
    profile = record(work, compile_program(SANDBOX, "-DACTION=(SECCOMP_RET_ERRNO|EPERM)")).profile
    assert (profile.calls("main"), profile.calls("after")) == (2, 1)


def test_the_shim_links_only_libc_and_exports_only_its_hooks():
    if not shutil.which("readelf"):
        pytest.skip("binutils is not installed")
    needed = [
        line.split("[")[1][:-1] for line in run(["readelf", "-d", SHIM]).out.splitlines() if "NEEDED" in line
    ]
    assert {name for name in needed if not name.startswith("ld-linux")} == {"libc.so.6"}
    exported = {line.split()[-1] for line in run(["nm", "-D", "--defined-only", SHIM]).out.splitlines()}
    hooks = {"__cyg_profile_func_enter", "__cyg_profile_func_exit", "__fentry__", "__gmon_start__"}
    hooks.add("__asan_default_options")
    assert {name for name in exported - hooks if not name.startswith("pmcb_")} == set()
