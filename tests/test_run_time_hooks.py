"""Functions of a plain binary are hooked at run time, and hot, tiny ones are only counted."""

import os
import platform
import shutil
import signal

import pytest
from support import (
    PMCB,
    PROGRAMS,
    SHIM,
    TESTS,
    compile_program,
    must,
    need,
    record,
    report,
    run,
    run_in_guest,
)
from support.cases import Case

# These count inlined functions, or ones that run before any library, or need the planner as another user.
NOT_FOR_PATCHING = {"exceptions_inlined", "early_and_late", "drop_root_and_exec"}
HOSTS = [source for source in sorted((TESTS / "hosts").glob("*.c*")) if source.stem not in NOT_FOR_PATCHING]
ON_ARM64 = "coroutines longjmp_nested sigaltstack_jump thread_exit_cancel".split()
HOT = PROGRAMS / "hot_functions.c"
ROUNDS = 300_000
HOT_CALLS = {"tiny": 3 * ROUNDS, "jumps": 3 * ROUNDS, "jumped_to": 3 * ROUNDS, "fib": 635_621, "rare": 10}


def plain(source, *flags, **options):
    return compile_program(source, *flags, hooks=None, **options)


def check_hot_calls(profile):
    assert {name: profile.calls(name) for name in HOT_CALLS} == HOT_CALLS
    assert (profile.function("tiny")["tier"], profile.function("rare")["tier"]) == ("counted", "measured")
    assert "main;rare" in profile.paths("rare")


def notices(profile):
    return " ".join(notice["text"] for notice in profile["notices"])


@pytest.mark.parametrize("source", HOSTS, ids=lambda source: source.stem)
def test_host_is_unchanged_and_counted(work, source):
    case = Case(source, work, hooks="-O0")
    recording = case.record(hooks="all")
    assert recording.out == run(["./prog"], cwd=work).out
    case.check_calls(recording.profile)


@pytest.mark.parametrize("standalone", [False, True], ids=["collector", "alone"])
def test_every_call_is_counted_in_threads_and_children(work, standalone):
    check_hot_calls(record(work, plain(HOT), hooks="all", standalone=standalone).profile)


@pytest.mark.parametrize("compiler", ["gcc", "clang", "gcc's late hooks"])
def test_compilers_hooks_count_tiny_functions_on_request(work, compiler):
    late = {"hooks": must([PMCB, "flags", "gcc"])} if " " in compiler else {"compiler": compiler}
    check_hot_calls(record(work, compile_program(HOT, **late), tiny="count").profile)


def test_counts_survive_sigkill(work):
    killed = record(work, [plain(HOT), "kill"], hooks="all", standalone=True, status=128 + signal.SIGKILL)
    check_hot_calls(killed.profile)


@pytest.mark.parametrize("setting", [{"tiny": "measure"}, {"every": 1}], ids=["measure", "exact"])
def test_every_path_is_counted_on_request(work, setting):
    profile = record(work, plain(HOT, "-DROUNDS=50000"), hooks="all", **setting).profile
    calls = [stack["calls"] for stack in profile["stacks"] if stack["frames"][-2:] == ["jumps", "jumped_to"]]
    assert (sum(calls), profile.function("tiny")["tier"]) == (150_000, "measured")


def test_globs_choose_functions_and_modules(work):
    profile = record(work, plain(HOT), hooks="jump*,rare@elsewhere,fork@libc").profile
    counts = {name: profile.calls(name) for name in ("jumps", "jumped_to", "tiny", "rare", "fork")}
    assert counts == {"jumps": 3 * ROUNDS, "jumped_to": 3 * ROUNDS, "tiny": 0, "rare": 0, "fork": 1}


SWITCHED = """#include <pmcb.h>
__attribute__((noipa)) int tiny(int x) { return x + 1; }
__attribute__((noipa)) void open_gate(void) { __asm__ volatile("nop; nop; nop; nop"); }
__attribute__((noipa)) void close_gate(void) { __asm__ volatile("nop; nop; nop; nop; nop"); }
int main(void)
{
    for (int round = 0; round < 4; round++) {
        ON;
        for (int i = 0; i < 500000; i++)
            tiny(i);
        OFF;
        for (int i = 0; i < 70000; i++)
            tiny(i);
    }
}"""


@pytest.mark.parametrize("hooks", [None, "-finstrument-functions"])
@pytest.mark.parametrize("how", ["pause", "toggle"])
def test_counted_calls_stop_while_recording_is_off(work, how, hooks):
    calls = ["-DON=pmcb_resume()", "-DOFF=pmcb_pause()"]
    settings = {"hooks": "all", "tiny": "count"}
    if how == "toggle":
        calls = ["-DON=open_gate()", "-DOFF=close_gate()"]
        settings |= {"on": "open_gate", "off": "close_gate"}
    tiny = record(work, compile_program(SWITCHED, *calls, hooks=hooks), **settings).profile.function("tiny")
    assert (tiny["calls"], tiny["tier"]) == (2_000_000, "counted")


def test_a_ring_of_tail_calls_does_not_grow_the_shadow_stack(work):
    source = """__attribute__((noipa)) int odd(long n);
    __attribute__((noipa)) int even(long n) { return n ? odd(n - 1) : 0; }
    int odd(long n) { return n ? even(n - 1) : 1; }
    int main(void) { return even(20000); }"""
    profile = record(work, plain(source), hooks="all", tiny="measure").profile
    assert (profile.calls("even"), profile.calls("odd")) == (10001, 10000)
    assert max(len(s["frames"]) for s in profile["stacks"] if s.get("calls")) <= 3


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written in x86-64 assembly")
@pytest.mark.parametrize("tiny", ["count", "measure"])
def test_every_register_survives_a_call(work, tiny):
    registers = "ax cx dx si di 8 9 10 11".split()
    load = "".join(f"mov ${100 + i}, %%r{name};" for i, name in enumerate(registers))
    compare = "".join(f"xor ${100 + i}, %%r{name}; or %%r{name}, %%rbx;" for i, name in enumerate(registers))
    clobbers = ", ".join(f'"r{name}"' for name in registers)
    source = f"""__attribute__((noipa)) void idle(void) {{ __asm__ volatile("nop; nop; nop; nop; nop"); }}
    int main(void)
    {{
        long differs = 0;
        idle();
        for (int i = 0; i < 400000; i++)
            __asm__ volatile("{load} call idle; {compare}" : "+b"(differs) : : {clobbers});
        return differs != 0;
    }}"""
    assert record(work, plain(source), hooks="all", tiny=tiny).profile.calls("idle") == 400_001


def test_a_function_that_is_hooked_and_wrapped_counts_once(work):
    source = "int parse(int n) { return n * n % 1000003 < 0 ? 0 : n + 1; }"
    library = plain(source, "-shared", "-fPIC", name="libparse.so")
    program = plain("int parse(int);\nint main(void) { for (int i = 0; i < 1000;) i = parse(i); }", library)
    assert record(work, program, hooks="all", calls="parse").profile.calls("parse") == 1000


def test_a_damaged_or_stale_plan_is_made_anew(work):
    def calls_of_rare(program):
        shutil.copy(program, work / "prog")
        return record(work, ["./prog"], hooks="all", env={"XDG_CACHE_HOME": work}).profile.calls("rare")

    small = ["-DROUNDS=1", "-Wl,--build-id=none"]
    assert calls_of_rare(plain(HOT, *small)) == 10
    (plan,) = (work / "pmcb").iterdir()
    good = plan.read_bytes()
    for damaged in (good[:200], good[:300] + bytes([good[300] ^ 1]) + good[301:]):
        plan.write_bytes(damaged)
        assert calls_of_rare(plain(HOT, *small)) == 10
        assert len(plan.read_bytes()) == len(good) and plan.read_bytes()[200:] == good[200:]
    assert calls_of_rare(plain(HOT, *small, "-O0")) == 10


def test_a_good_plan_is_used_again_unless_others_may_write_to_it(work):
    def planned():
        record(work, plain(HOT, "-DROUNDS=1"), hooks="all", env={"XDG_CACHE_HOME": work})
        return next((work / "pmcb").iterdir())

    plan = planned()
    os.link(plan, work / "first")
    assert planned().samefile(work / "first")
    plan.chmod(0o666)
    assert not planned().samefile(work / "first")


def test_the_planner_is_no_child_that_the_program_could_see(work):
    source = """#include <signal.h>
    #include <sys/wait.h>
    int main(void)
    {
        sigset_t pending;
        sigpending(&pending);
        return sigismember(&pending, SIGCHLD) || waitpid(-1, 0, WNOHANG | __WALL) != -1;
    }"""
    blocked = ["env", "--block-signal=CHLD", plain(source)]
    assert record(work, blocked, hooks="main@prog", env={"XDG_CACHE_HOME": work}).profile.calls("main") == 1


def test_where_code_may_not_be_written_it_is_sampled(work):
    source = """#include <sys/prctl.h>
    #include <unistd.h>
    int main(int count, char **words) { return prctl(65, 1, 0, 0, 0) ? 77 : execv(words[1], words + 1); }"""
    refusing = [plain(source, name="refuse_writing"), plain(HOT, "-DROUNDS=1")]
    if run(refusing).status == 77:
        pytest.skip("this kernel has no PR_SET_MDWE")
    profile = record(work, refusing, hooks="all").profile
    assert "hot_functions are sampled, not hooked: this process may not write to code" in notices(profile)


def test_a_debuggers_breakpoints_keep_working(work):
    need("gdb")
    settings = [f"set environment {setting}" for setting in (f"LD_PRELOAD={SHIM}", "PMCB_HOOKS=all")]
    steps = ["set startup-with-shell off", *settings, "break main", "run", "break rare", "continue", "delete"]
    options = [word for step in [*steps, "continue"] for word in ("-ex", step)]
    result = run(["gdb", "-nx", "-batch", *options, plain(HOT, "-DROUNDS=1", "-O0")], cwd=work)
    assert "Breakpoint 2, rare" in result.out and "exited normally" in result.out
    assert "a debugger is attached" in result.err


@pytest.mark.guest
def test_run_time_hooks_on_arm64(work):
    cases = {}
    for name in ON_ARM64:
        (work / name).mkdir()
        cases[name] = Case(TESTS / "hosts" / f"{name}.c", work / name, guest=True, hooks="-O0")
    for name, flags in {"hot": [], "signed": ["-mbranch-protection=standard"]}.items():
        (work / name).mkdir()
        shutil.copy(plain(HOT, *flags, guest=True), work / name / "prog")
    script = f"""for name in hot signed {" ".join(ON_ARM64)}; do
        ./pmcb-collect -q --no-ftrace --events page-faults --hooks all -o out/$name.pmcb -- $name/prog
    done"""
    result = run_in_guest(work, script)
    assert result.status == 0, result.err
    for name in ("hot", "signed"):
        profile = report(work / "out" / f"{name}.pmcb")
        assert {function: profile.calls(function) for function in HOT_CALLS} == HOT_CALLS
    for name, case in cases.items():
        case.check_calls(report(work / "out" / f"{name}.pmcb"))
