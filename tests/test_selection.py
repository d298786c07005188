"""--time, --window, --slower-than and the worst calls, on recordings whose every number is known."""

import json

import pytest

from support import COLLECT, PMCB, compile_program, must, pmcb, record, report
from support import synthetic as s

pytestmark = pytest.mark.collector
US, MS = 10**3, 10**6
CHUNK_PERIODS = 16


def selfs(profile, event="cpu"):
    return {f["name"]: f["self"][event] for f in profile["functions"] if f["self"][event]}


@pytest.fixture(scope="module")
def requests(module_work):
    """Three requests of 100, 700 and 100 ms, back to back. The slow one rehashes, and then reads."""
    run = s.Run(settings=["PMCB_EXACT=request"])
    thread = run.thread(every=1, events=["page-faults"])
    main = thread.function("main", calls=1)
    request = thread.function("request", main, calls=3)
    lookup = thread.function("lookup", request, calls=2, cpu=200 * MS)
    rehash = thread.function("rehash", request, calls=1, cpu=500 * MS, counts=[40])
    read = thread.call("read", request, calls=1, blocked=200 * MS)
    thread.add(s.EXACT, "request", calls=3, cpu=700 * MS, blocked=200 * MS, counts=[40])
    thread.enter(main).enter(request).enter(lookup).exit(after=100 * MS).exit()
    thread.enter(request).enter(rehash).costs(counts=[40]).exit(after=500 * MS).marker("rehashed")
    thread.enter(read).wait(200 * MS).costs(off_cpu=200 * MS).exit(after=200 * MS).exit()
    thread.enter(request).enter(lookup).exit(after=100 * MS).exit().exit()
    return s.merge(module_work, run)


@pytest.mark.parametrize("time", ["0.05..0.35", "50ms..350ms", "50000us..0.35s"])
def test_a_range_holds_its_part_of_each_segment(requests, time):
    part = report(requests, "--time", time)
    assert selfs(part) == {"lookup": 50 * MS, "rehash": 250 * MS}
    assert part["totals"] == {"wall": 300 * MS, "cpu": 300 * MS, "page-faults": 20}
    assert (part.calls("rehash"), part.calls("lookup"), part["markers"]) == (1, 0, [])


def test_ranges_add_up_to_the_whole_and_share_the_origin_of_markers(requests):
    whole, early, late = (report(requests, *time) for time in ([], ["--time=..0.7"], ["--time=0.7.."]))
    for function in whole["functions"]:
        parts = [f for part in (early, late) for f in part.named(function["name"])]
        assert sum(f["self"]["wall"] for f in parts) == function["self"]["wall"]
        assert sum(f["calls"] for f in parts) == function["calls"]
    assert [(w["frames"][-1], w["time"]) for w in late["waits"]] == [("read", 100 * MS)]
    assert "0.600000" in must([PMCB, "report", "--markers", requests])
    assert early["markers"][0]["time"] - early["origin"] == 600 * MS


def test_a_timeline_export_is_cut_to_the_range(requests):
    trace = json.loads(must([PMCB, "export", "--format=chrome", "--time=0.2..0.3", requests]))
    names = {event.get("name") for event in trace["traceEvents"] if event["ph"] in "BX"}
    assert {"main", "request", "rehash"} <= names and not names & {"lookup", "read"}


def test_diff_compares_the_same_range_of_each_side(requests):
    result = json.loads(must([PMCB, "diff", "--json", "--time=0..0.2", requests, requests]))
    assert result["whole"]["old"] == result["whole"]["new"] == 200 * MS


def test_slower_than_keeps_the_inside_of_slow_calls(requests):
    slow = report(requests, "--slower-than", "200ms")
    assert selfs(slow, "wall") == {"rehash": 500 * MS, "read": 200 * MS}
    assert slow.function("request")["distribution"]["wall"]["count"] == 1
    assert selfs(report(requests, "--inside", "lookup")) == {"lookup": 200 * MS}


def test_each_of_the_worst_calls_has_its_own_inside(requests):
    slow, quick, _ = report(requests).function("request")["distribution"]["wall"]["worst"]
    assert slow["main"] == {"frames": ["main", "request", "rehash"], "cost": 500 * MS}
    assert slow["waits"] == [{"frames": ["main", "request", "read"], "time": 200 * MS}]
    assert slow["total"] == {"wall": 700 * MS, "cpu": 500 * MS, "page-faults": 40}
    assert (quick["main"]["frames"][-1], quick["waits"]) == ("lookup", [])
    shown = must([PMCB, "report", "-d", "--filter=request", requests])
    assert "500 ms wall in rehash" in shown and "200 ms blocked in read" in shown


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--time 1.2", "give FROM..TO"),
        ("--time 2..1", "ends before it begins"),
        ("--time 1..2fortnights", "give seconds"),
        ("--time nan..", "give seconds"),
        ("--time 5..6", "covers 0..0.900"),
        ("--slower-than 1s", "the slowest took 700 ms"),
        ("--inside nobody", "no exact calls or regions of nobody"),
        ("--window 1", "never paused"),
    ],
)
def test_a_selection_that_holds_nothing_is_an_error(requests, options, cause):
    status, out, err = pmcb("report", *options.split(), requests)
    assert (status, out) == (2, "") and cause in err and err.count("\n") == 1


def test_unobserved_time_goes_to_where_the_probes_fell(work):
    run = s.Run()
    thread = run.thread(every=64)
    main = thread.function("main", calls=1)
    early = thread.function("early", main, calls=6400, cpu=100 * MS)
    late = thread.function("late", main, calls=6400, cpu=100 * MS)
    for node in [early] * 100 + [late] * 100:
        thread.move(node, after=990 * US, unobserved=127).exit(after=10 * US)
    path = s.merge(work, run)
    part = report(path, "--time", "0.05..0.125")
    assert selfs(part) == {"early": 50 * MS, "late": 25 * MS}
    assert not part.function("early")["calls_known"]


def trimmed_run(work, with_periods):
    """Ten functions run for a second each, and the timeline holds only the last of them."""
    run = s.Run()
    thread = run.thread(every=1)
    nodes = [thread.function(f"phase{i}", calls=1, cpu=1000 * MS) for i in range(10)]
    for node in nodes:
        thread.enter(node).exit(after=1000 * MS)
    path = run.write(work / "run", packets=[thread.packet(18, 20)])
    for tenth in range(100 * with_periods):
        start, costs = run.values["monotonic"] + tenth * 100 * MS, [0, 0, s.zigzag(100 * MS)]
        rows = [0, *costs, 2 + nodes[tenth // 10], *costs]
        period = s.varints(thread.values["id"], start, 100 * MS, len(costs), 2, *rows)
        with path.open("ab") as file:
            file.write(s.chunk(CHUNK_PERIODS, period))
    must([COLLECT, "-o", work / "trimmed.pmcb", work / "run"])
    return work / "trimmed.pmcb"


def test_periods_stand_in_for_a_trimmed_timeline(work):
    path = trimmed_run(work, with_periods=True)
    assert selfs(report(path, "--time", "2.75..3.5")) == {"phase2": 250 * MS, "phase3": 500 * MS}
    assert selfs(report(path, "--time", "8.5..9.5")) == {"phase8": 500 * MS, "phase9": 500 * MS}


def test_without_periods_trimmed_time_is_not_guessed(work):
    path = trimmed_run(work, with_periods=False)
    status, _, err = pmcb("report", "--time", "2..3", path)
    assert status == 2 and "no longer holds that time" in err
    part = report(path, "--time", "8.5..9.5")
    assert selfs(part) == {"phase9": 500 * MS}
    assert any("500 ms of the threads' time is left out" in notice["text"] for notice in part["notices"])


PHASES = """
#include <pmcb.h>
#include <unistd.h>
__attribute__((noipa)) void step(void) {}
__attribute__((noipa)) void first(void) { usleep(NAP); }
__attribute__((noipa)) void second(int count) { while (count--) step(); }
int main(void) { first(), pmcb_pause(), second(5), pmcb_resume(), second(STEPS); }
"""


def phases(work, nap, steps):
    (work / "phases.c").write_text(PHASES)
    return compile_program(work / "phases.c", f"-DNAP={nap}", f"-DSTEPS={steps}")


def test_windows_are_listed_and_chosen(work):
    recording = record(work, phases(work, 1000, 7), every=1)
    one, two = recording.profile["windows"]
    assert one["start"] < one["end"] < two["start"] < two["end"]
    parts = [report(recording.path, "--window", number) for number in "12"]
    assert [(part.calls("first"), part.calls("step")) for part in parts] == [(1, 0), (0, 7)]
    assert len(must([PMCB, "report", "--windows", "--csv", recording.path]).splitlines()) == 3


def test_a_collector_keeps_what_a_real_timeline_loses(work):
    recording = record(work, phases(work, 600000, 2000000), every=1, timeline="1M")
    assert recording.profile["trimmed"]
    start = (recording.profile["windows"][0]["end"] - recording.profile["origin"]) / 1e9
    status, out, err = pmcb("report", "--json", f"--time=..{start}", recording.path)
    # A collector that is starved of CPU keeps periods too coarse to use, and the report must then say so.
    if status or "is left out" in err:
        assert "no longer holds" in err
    else:
        costliest = json.loads(out)["functions"][0]
        assert costliest["name"] == "usleep" and "sums over 100 ms" in err


def test_samples_fill_the_inside_of_a_call_that_was_hooked_at_run_time(work):
    source = """
        #include <time.h>
        __attribute__((noipa)) void spin(void) {
            for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
                for (volatile int i = 0; i < 100000; i++);
        }
        __attribute__((noipa)) int outside(void) { return spin(), 1; }
        __attribute__((noipa)) int rehash(void) { return spin(), 1; }
        __attribute__((noipa)) int request(void) { return rehash() + 1; }
        int main(void) { return outside() + request() - 3; }
    """
    recording = record(work, compile_program(source, hooks=None), exact="request")
    if not recording.profile.named("outside"):
        pytest.skip("this machine allows no sampling")
    inside = report(recording.path, "--slower-than", "50ms")
    assert inside.paths("spin") == {"main;request;rehash;spin"}
