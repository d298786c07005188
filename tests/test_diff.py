"""pmcb diff, on recordings whose every number is known. scripts/bench uses real ones."""

import json
import random
import re

import pytest

from support import COLLECT, compile_program, must, pmcb, record
from support.synthetic import Run, library_of

pytestmark = pytest.mark.collector
MS = 10**6
USUAL = dict(main=20, parse=200, sort=300, hash=150, emit=100, scan=250)
NAMES = (*USUAL, "digest", "extra")


@pytest.fixture
def make(work, module_work):
    """Makes a recording in which main calls each of the other functions; costs are in ms."""
    count = iter(range(1000))

    def make_one(speed=1, error=0.005, binary="app", calls=None, faults=None, waits=None, **costs):
        run, number = Run(), next(count)
        thread = run.thread(events=["page-faults"])
        for name, cost in {**USUAL, **costs}.items():
            if cost is not None:
                cpu = int(cost * speed * MS)
                thread.function(
                    name, int(name != "main"), calls=(calls or {}).get(name, 10), cpu=cpu,
                    variances=[int(error * cpu) ** 2], counts=[(faults or {}).get(name, 1000)],
                    **(waits or {}).get(name, {}),
                )  # fmt: skip
        run.write(
            work / str(number), library_of(module_work, NAMES if binary == "app" else NAMES[::-1], binary)
        )
        must([COLLECT, "-o", work / f"{number}.pmcb", work / str(number)])
        return work / f"{number}.pmcb"

    return make_one


def diff(*arguments):
    status, out, err = pmcb("diff", "--json", "--fail-above", "10", *arguments)
    assert status in (0, 1), err
    result = json.loads(out)
    assert status == result["failed"]
    result["named"] = {function["name"]: function for function in result["functions"]}
    result["changed"] = {f["name"]: f["verdict"] for f in result["functions"] if f["verdict"] != "same"}
    return result


def test_only_the_function_that_changed_moves(make):
    result = diff(make(), make(sort=900, binary="rebuilt"))
    assert (result["changed"], result["regressions"]) == ({"sort": "more"}, ["sort"])
    assert result["named"]["sort"].items() >= dict(old=300 * MS, new=900 * MS, percent=200).items()
    assert [f["change"] for f in result["functions"][1:]] == [0] * 5
    assert result["named"]["main"]["new_total"] - result["named"]["main"]["old_total"] == 600 * MS
    assert result["stacks"][0].items() >= dict(frames=["main", "sort"], verdict="more").items()
    assert result["whole"]["regression"]


def test_the_table_names_the_regression(make):
    old, new = make(), make(sort=360, emit=50, calls={"emit": 5})
    status, out, _ = pmcb("diff", "--fail-above", "10%", old, new)
    assert status == 1 and "Failed: 1 function grew by more than 10%." in out
    assert re.search(r"300 ms +360 ms +\+60.0 ms +\+20.0% .* 10 +REGRESSION +sort", out)
    assert re.search(r"-50.0% .* 10 -> 5 +faster +emit", out)
    assert re.search(r"slower +main > sort", pmcb("diff", "--paths", old, new).out)
    assert pmcb("diff", old, new).status == pmcb("diff", "--fail-above", "25", old, new).status == 0


def test_a_change_within_sampling_error_is_not_named(make):
    old, new = make(error=0.09), make(error=0.09, sort=360)
    assert diff(old, new)["changed"] == {} and "lower --every" in pmcb("diff", old, new).out


def test_a_change_of_calls_is_exact(make):
    result = diff(make(calls={"hash": 10**9}), make(calls={"hash": 10**9 + 1}))
    assert [f["name"] for f in result["functions"] if f["calls_changed"]] == ["hash"] and not result["failed"]


def test_a_slower_machine_is_not_a_regression_and_hides_none(make):
    result = diff(make(), make(speed=1.3))
    assert not result["failed"] and result["drift"] == dict(percent=30, removed=True, functions=6)
    assert diff(make(), make(speed=1.3, hash=180))["regressions"] == ["hash"]


def test_preemption_is_not_a_regression_but_sleeping_is(make):
    assert not diff(make(), make(waits={"sort": dict(preempted=900 * MS)}))["failed"]
    assert diff(make(), make(waits={"sort": dict(blocked=100 * MS)}))["regressions"] == ["sort"]


def test_several_functions_can_change_at_once(make):
    assert set(diff(make(), make(parse=260, sort=390))["changed"]) == {"parse", "sort"}
    old, new = [make(), make()], [make(parse=260, sort=390, hash=195) for _ in range(2)]
    assert set(diff(*old, "--", *new)["changed"]) == {"parse", "sort", "hash"}


def test_one_disturbed_recording_neither_makes_nor_hides_a_change(make):
    old, new = [make(), make(hash=900), make()], [make(hash=180), make(hash=180), make(hash=180, sort=2000)]
    assert diff(*old, "--", *new)["changed"] == {"hash": "more"}


def test_a_slowdown_of_everything_is_found_when_noise_cannot_explain_it(make):
    assert diff(make(), make(speed=2))["whole"]["regression"]
    old, new = ([make(speed=speed + i / 200) for i in range(4)] for speed in (1, 1.2))
    assert len(diff("--min=0", *old, "--", *new)["regressions"]) == len(USUAL)


def test_several_recordings_measure_the_noise_of_each_function(make):
    pick = random.Random(1)
    old = [make(speed=pick.uniform(1, 1.4), sort=cost) for cost in (200, 400, 250, 350, 300)]
    new = [make(speed=pick.uniform(1, 1.4), sort=cost, hash=210) for cost in (420, 250, 390, 300, 400)]
    assert "sort" in diff(old[0], new[0])["regressions"]
    assert diff(*old, "--", *new)["changed"] == {"hash": "more"}


def test_a_directory_stands_for_its_recordings(work, make):
    for side, cost in ("old", 300), ("new", 400):
        (work / side).mkdir()
        for path in make(sort=cost), make(sort=cost):
            path.rename(work / side / path.name)
    result = diff(work / "old", work / "new")
    assert len(result["new"]["files"]) == 2 and result["regressions"] == ["sort"]


@pytest.mark.parametrize(
    "costs, regressions",
    [
        (dict(hash=None, digest=150), []),
        (dict(hash=None, main=170), []),
        (dict(extra=80), ["extra"]),
        (dict(hash=None, digest=220), ["digest"]),
    ],
    ids=["renamed", "inlined", "added", "renamed and slower"],
)
def test_cost_that_only_moved_is_no_regression(make, costs, regressions):
    assert diff(make(), make(**costs))["regressions"] == regressions


def test_a_trifling_function_does_not_fail_the_gate(make):
    old, new = make(extra=10, sort=3000), make(extra=15, sort=3000)
    assert not diff(old, new)["failed"] and diff("--min", "0", old, new)["regressions"] == ["extra"]


def test_counts_that_do_not_depend_on_speed_have_no_drift(make):
    more = make(faults=dict.fromkeys(USUAL, 1150))
    assert len(diff("--event", "page-faults", make(), more)["regressions"]) == len(USUAL)


def test_functions_of_one_name_are_told_apart_by_file(work):
    def recording(name, rounds):
        helper = "static void __attribute__((noipa)) step(void) {}\n"
        (work / "other.c").write_text(f"{helper}void other(int n) {{ while (n--) step(); }}\n")
        source = f"{helper}void other(int);\nint main(void) {{ step(); other({rounds}); }}\n"
        return record(work, compile_program(source, work / "other.c"), output=name).path

    steps = [f for f in diff(recording("a", 3), recording("b", 7))["functions"] if f["name"] == "step"]
    calls = {f["file"].split("/")[-1]: (f["old_calls"], f["new_calls"]) for f in steps}
    assert calls == {"prog.c": (1, 1), "other.c": (3, 7)}


def test_the_gate_refuses_what_it_cannot_judge(work, make):
    whole, cut = make(), make()
    cut.write_bytes(cut.read_bytes()[:-5])
    for arguments, complaint in [
        ([whole, cut], "damaged"),
        ([whole, work / "missing"], "missing"),
        (["--event", "cycles", whole, whole], "no event 'cycles'"),
        ([whole, work / "0"], "holds no .pmcb file"),
    ]:
        status, out, err = pmcb("diff", "--fail-above", "5", *arguments)
        assert (status, out, err.count("\n")) == (2, "", 1) and complaint in err


def test_the_flame_graph_is_written_beside_the_table_and_never_over_a_recording(work, make):
    old, new = make(), make(sort=400)
    status, out, _ = pmcb("diff", "--html", work / "diff.html", old, new)
    assert status == 0 and "slower" in out and (work / "diff.html").read_text().startswith("<!doctype html>")
    status, _, err = pmcb("diff", "--html", old, old, new)
    assert status == 2 and "is a recording" in err


def test_calls_are_a_gate_without_noise(make):
    old = make(calls=dict(sort=100, scan=10**7))
    assert diff("--event", "calls", old, make(calls=dict(sort=100, scan=10**7), sort=900))["changed"] == {}
    assert diff("--event", "calls", old, make(calls=dict(sort=111, scan=10**7)))["regressions"] == ["sort"]
    assert diff("--event", "calls", old, make(calls=dict(sort=109, scan=10**7)))["regressions"] == []


def test_a_filter_limits_the_gate_and_must_match(make):
    old, new = make(), make(sort=900)
    result = diff("--filter", "parse,hash", old, new)
    assert set(result["named"]) == {"parse", "hash"} and not result["failed"]
    assert diff("--filter", "so*", old, new)["regressions"] == ["sort"]
    assert pmcb("diff", "--filter", "srot", old, new).status == 2
    assert pmcb("diff", "--thread", "nobody", old, new).status == 2


def test_per_call_tells_more_work_from_slower_work(make):
    old, new = make(), make(calls=dict(sort=30, hash=5), sort=900)
    result = diff("--per-call", old, new)
    assert result["regressions"] == ["hash"]
    assert result["named"]["hash"].items() >= dict(old=15 * MS, new=30 * MS).items()
