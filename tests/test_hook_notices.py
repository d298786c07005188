"""What a report says of names that matched nothing, and of hooks that distort."""

import pytest
from support import compile_program, pmcb, record, report
from support import synthetic as s

pytestmark = pytest.mark.collector

PROGRAM = """
static inline int clamp_row(int x) { return x > 9 ? x * x : x + 9; }
__attribute__((noipa)) int parse_header(int x) { return x + 1; }
__attribute__((noipa)) int load(int x) { for (volatile int i = 0; i < 9000000; i++); return clamp_row(x); }
int main(int n, char **) { return n > 5 ? parse_header(n) : !load(n); }
"""


@pytest.mark.parametrize(
    "name, flags, advice",
    [
        (
            "clamp_row",
            [],
            "inlined everywhere in prog, so it has no code of its own to hook: name a caller such as load",
        ),
        ("clamp_row", ["-g0"], "it may have been inlined everywhere"),
        ("parse_haeder", [], "did you mean parse_header?"),
        ("header", [], "did you mean parse_header?"),
        ("parse_header", [], "it is in prog, but no call of it was seen"),
        ("load", ["-s"], "a stripped binary names only what it exports"),
    ],
)
def test_a_name_that_matched_nothing_is_looked_up_in_the_binary(work, name, flags, advice):
    err = pmcb("report", record(work, compile_program(PROGRAM, *flags, hooks=None), exact=name).path).err
    assert f"PMCB_EXACT: {name} matched no function that ran" in err and advice in err


def notices_of(work, calls, tiny_cpu, other_cpu, kind=s.FUNCTION):
    """The shim claims to have cost next to nothing."""
    run = s.Run()
    thread = run.thread(shim_cpu=1000)
    main = thread.function("main", calls=1, cpu=other_cpu)
    thread.function("tiny", main, calls=1, cpu=tiny_cpu)
    thread.add(kind, "tiny", main * (kind == s.FUNCTION), calls=calls)
    return " ".join(notice["text"] for notice in report(s.merge(work, run))["notices"])


@pytest.mark.parametrize("calls, tiny_cpu", [(40_000_000, 10**7), (10_000_000, 2 * 10**8)])
def test_distortion_is_warned_of_even_if_the_shims_share_is_small(work, calls, tiny_cpu):
    text = notices_of(work, calls, tiny_cpu, 10**9)
    assert "hooks distort this profile" in text and "(tiny)" in text and "PMCB_TINY=count" in text


@pytest.mark.parametrize("calls, kind", [(200_000, s.FUNCTION), (40_000_000, s.COUNTED)])
def test_few_calls_or_counted_ones_do_not_distort(work, calls, kind):
    assert "distort" not in notices_of(work, calls, 10**6, 10**9, kind)


def test_samples_in_the_stubs_of_compilers_hooks_go_to_their_caller(work):
    run = s.Run()
    thread = run.thread()
    main = thread.function("main", calls=1, cpu=10)
    thread.add(s.SAMPLE, "__return__", main, cpu=5)
    assert [(f["name"], f["self"]["cpu"]) for f in report(s.merge(work, run))["functions"]] == [("main", 15)]
