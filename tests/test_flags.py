"""pmcb flags: what it prints is given to the real compilers."""

import os

import pytest
from support import PMCB, compile_program, must, need, pmcb, record, run

pytestmark = pytest.mark.collector

PROGRAM = r"""
#include <stdio.h>
#define WORK(n) for (int i = 0; i < n; i++) __asm__ volatile("")
static inline int inlined(int x) { return x + 1; }
__attribute__((noinline)) int tiny(int x) { WORK(1); return inlined(x); }
__attribute__((noinline)) void step(void) { WORK(1); }
__attribute__((noinline)) void long_step(void) { WORK(100000); }
int main(void)
{
    int sum = 0;
    for (int i = 0; i < 1000000; i++) {
        sum = tiny(sum);
        step();
        if (i % 1000 == 0)
            long_step();
    }
    printf("%d\n", sum);
}
"""

CPP_PROGRAM = """
#include <vector>
namespace shapes {
template <class T> struct Box { T side; __attribute__((noinline)) T area(int, int) { return side * side; } };
}
int main()
{
    std::vector<shapes::Box<int>> boxes(1000);
    volatile int sum = 0;
    for (int i = 0; i < 1000000; i++)
        sum = boxes[i % 1000].area(i, i);
    return sum;
}
"""

# Far above the cost of the tiny functions and far below long_step's, however busy the machine.
LIMIT = ("--below", 2000)


def flags(*arguments, **options):
    return must([PMCB, "flags", *arguments], **options).strip()


@pytest.fixture(scope="module")
def recording(module_work):
    return record(module_work, compile_program(PROGRAM)).path


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_best_flags_hook_after_inlining_and_the_program_runs_alone(work, compiler):
    need(compiler)
    program = compile_program(PROGRAM, compiler=compiler, hooks=flags(compiler))
    assert run([program], cwd=work) == (0, "1000000\n", "") and not os.listdir(work)
    profile = record(work, program).profile
    assert (profile.calls("tiny"), profile.paths("tiny")) == (1_000_000, {"main;tiny"})
    if compiler == "clang" or os.uname().machine == "x86_64":
        assert profile.calls("inlined") == 0


def test_the_compiler_is_asked_and_not_guessed_from_its_name(work):
    need("clang")
    (work / "gcc").write_text('#!/bin/sh\nexec clang "$@"\n')
    (work / "gcc").chmod(0o755)
    assert (
        flags(work / "gcc") == flags(env={"CC": "env clang -O2"}) == "-finstrument-functions-after-inlining"
    )


def test_gcc_for_another_architecture_gets_portable_hooks():
    need("aarch64-linux-gnu-gcc")
    assert flags("aarch64-linux-gnu-gcc").split()[0] == "-finstrument-functions"


def test_exclusions_drop_tiny_functions_but_none_whose_name_is_part_of_anothers(work, recording):
    profile = record(work, compile_program(PROGRAM, hooks=flags("gcc", recording, *LIMIT))).profile
    calls = {name: profile.calls(name) for name in ("tiny", "inlined", "step", "long_step")}
    assert calls == {"tiny": 0, "inlined": 0, "step": 1_000_000, "long_step": 1000}


@pytest.mark.parametrize("code_model", [(), ("-fno-pie", "-no-pie"), ("-fPIC", "-fno-plt")])
def test_exclusions_work_with_gccs_hooks_after_inlining(work, code_model):
    if os.uname().machine != "x86_64":
        pytest.skip("gcc has such hooks only on x86-64")
    first = record(work, compile_program(PROGRAM, hooks=flags("gcc")), output="first.pmcb")
    hooks = flags("gcc", first.path, *LIMIT)
    assert "-mfentry" in hooks
    second = record(work, compile_program(PROGRAM, *code_model, hooks=hooks))
    assert [second.profile.calls(name) for name in ("tiny", "step", "long_step", "main")] == [0, 0, 1000, 1]
    assert second.out == "1000000\n" and second.profile.paths("long_step") == {"main;long_step"}


def test_a_function_that_ends_in_a_call_is_its_caller(work):
    source = """
        __attribute__((noipa)) int inner(int x) { return x - 2; }
        __attribute__((noipa)) int outer(int x) { return inner(x + 1); }
        int main(void) { return outer(1); }
    """
    profile = record(work, compile_program(source, hooks=flags("gcc"))).profile
    assert profile.paths("inner") == {"main;outer;inner"}


def test_functions_with_equal_bodies_keep_their_own_counts(work):
    source = """
        static __attribute__((noinline)) int apples(int x) { return x * 3 + 1; }
        static __attribute__((noinline)) int pears(int x) { return x * 3 + 1; }
        int main(int n, char **) { return apples(n) + apples(n + 1) + pears(n + 2) != 21; }
    """
    profile = record(work, compile_program(source, hooks=flags("gcc"))).profile
    assert (profile.calls("apples"), profile.calls("pears")) == (2, 1)


def test_exclusions_hold_in_every_file_of_a_link_time_optimised_build(work):
    if os.uname().machine != "x86_64":
        pytest.skip("gcc has such hooks only on x86-64")
    first = record(work, compile_program(PROGRAM, hooks=flags("gcc")), output="first.pmcb")
    (work / "other.c").write_text('__attribute__((constructor)) void other(void) { __asm__(""); }')
    many_partitions = ("-flto", "--param=lto-min-partition=1", work / "other.c")
    rebuilt = compile_program(PROGRAM, *many_partitions, hooks=flags("gcc", first.path, *LIMIT))
    profile = record(work, rebuilt).profile
    assert [profile.calls(name) for name in ("tiny", "step", "long_step", "other")] == [0, 0, 1000, 1]


def test_fortran_gets_hooks_that_need_no_header(work):
    need("gfortran")
    (work / "sea.f90").write_text("subroutine swell\nend\ndo i = 1, 50\ncall swell\nend do\nend\n")
    status, _, err = run(["gfortran", *flags("gfortran").split(), "sea.f90", "-o", "sea"], cwd=work)
    assert (status, err) == (0, "")
    functions = record(work, work / "sea").profile["functions"]
    assert [f["calls"] for f in functions if "swell" in f["name"]] == [50]


@pytest.mark.parametrize("form", ["gcc", "--skip"])
def test_a_costly_function_is_named_when_it_is_left_out(work, form):
    source = """
        __attribute__((noipa)) void busy(void) { for (int i = 0; i < 400; i++) __asm__ volatile(""); }
        int main(void) { for (int i = 0; i < 200000; i++) busy(); }
    """
    status, out, err = pmcb("flags", form, record(work, compile_program(source)).path, "--below", 20000)
    assert status == 0 and "busy" in out
    assert "among the costliest" in err and "  busy: " in err and "PMCB_TINY=count" in err


def test_skip_lists_them_for_the_shim(work, recording):
    skip = flags("--skip", recording, *LIMIT)
    assert set(skip.split(",")) == {"tiny", "inlined", "step"}
    profile = record(work, compile_program(PROGRAM), skip=skip).profile
    assert (profile.calls("step"), profile.calls("long_step")) == (0, 1000)


def test_cpp_names_work_in_both(work):
    program = compile_program(CPP_PROGRAM, compiler="g++")
    first = record(work, program, output="first.pmcb")
    rebuilt = compile_program(CPP_PROGRAM, compiler="g++", hooks=flags("g++", first.path, *LIMIT))
    skipping = record(work, program, output="skip.pmcb", skip=flags("--skip", first.path, *LIMIT))
    most_calls = [
        max(f["calls"] for f in r.profile["functions"]) for r in (first, skipping, record(work, rebuilt))
    ]
    assert most_calls[0] >= 1_000_000 and max(most_calls[1:]) < 10_000


def test_cpp_names_work_with_gccs_hooks_after_inlining(work):
    if os.uname().machine != "x86_64":
        pytest.skip("gcc has such hooks only on x86-64")
    source = """
        #define APART __attribute__((noipa))
        template <class T> struct Box { APART Box() {} APART ~Box() {} APART T area(T x) { return x * x; } };
        APART void slow(int) { for (volatile int i = 0; i < 100000; i++); }
        int main() { for (int i = 0; i < 100000; i++) Box<long>().area(i), i % 1000 ? (void)0 : slow(i); }
    """
    first = record(work, compile_program(source, compiler="g++", hooks=flags("g++")), output="first.pmcb")
    second = record(work, compile_program(source, compiler="g++", hooks=flags("g++", first.path, *LIMIT)))
    before, after = ({f["short_name"] for f in r.profile["functions"] if f["calls"]} for r in (first, second))
    assert before - after == {"Box<>::Box", "Box<>::~Box", "Box<>::area"}
    assert second.profile.calls("slow(int)") == 100


def test_clang_has_no_exclusions_so_the_functions_are_named(recording):
    need("clang")
    status, out, err = pmcb("flags", "clang", recording, *LIMIT)
    assert (status, out) == (0, "-finstrument-functions-after-inlining\n")
    assert "no_instrument_function" in err and "tiny: 1.00M calls" in err


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["no-such-cc"], "no-such-cc"),
        (["true"], "does not answer as gcc or clang"),
        (["missing.pmcb"], "missing.pmcb"),
        (["gcc", "clang"], "one compiler"),
        (["--below", "soon"], "soon"),
    ],
)
def test_bad_input_prints_one_line_and_no_flags(work, arguments, cause):
    status, out, err = pmcb("flags", *arguments, cwd=work)
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
