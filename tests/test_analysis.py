"""From call trees with known numbers to the profile."""

import math

import pytest
from support import pmcb, report
from support import synthetic as s

pytestmark = pytest.mark.collector


@pytest.fixture
def run():
    return s.Run()


def stacks(profile, event="cpu"):
    return {";".join(stack["frames"]): stack["self"][event] for stack in profile["stacks"]}


def notices(profile):
    return "\n".join(notice["text"] for notice in profile["notices"])


def test_threads_add_up_by_path_and_by_function(work, run):
    for _ in range(2):
        thread = run.thread(events=["page-faults"])
        main = thread.function("main", calls=1, cpu=100)
        load = thread.function("load", main, calls=3, cpu=900, counts=[7], blocked=50, preempted=5)
        thread.function("copy", load, calls=4, cpu=10)
        thread.function("copy", main, calls=1, cpu=1, counts=[1])
    profile = report(s.merge(work, run))
    assert stacks(profile) == {"main": 200, "main;copy": 2, "main;load": 1800, "main;load;copy": 20}
    assert [profile.calls(name) for name in ("main", "load", "copy")] == [2, 6, 10]
    assert profile.function("load")["self"] == {"wall": 1910, "cpu": 1800, "page-faults": 14}
    assert profile.function("main")["total"] == {"wall": 2132, "cpu": 2022, "page-faults": 16}
    assert (profile.function("load")["blocked"], profile.function("load")["preempted"]) == (100, 10)
    assert profile.function("load")["module"] == "app" and profile.function("load")["file"].endswith("app.c")
    assert profile["notices"] == []


def test_recursion_counts_once_in_a_total(work, run):
    thread = run.thread()
    node = 0
    for name in ("even", "odd", "even", "even", "leaf"):
        node = thread.function(name, node, calls=1, cpu=10)
    profile = report(s.merge(work, run))
    assert stacks(profile) == {"even": 10, "even;odd": 10, "even;odd;even": 20, "even;odd;even;leaf": 10}
    assert profile.calls("even") == 3
    assert [profile.total_cost(name, "cpu") for name in ("even", "odd")] == [50, 40]


def test_addresses_in_one_symbol_are_one_function(work, run):
    thread = run.thread()
    thread.function("parse", calls=2, cpu=1)
    frame = thread.add(s.FRAME, "parse", address=3)
    thread.call("read", frame, calls=5, cpu=20)
    thread.add(s.SAMPLE, "parse", address=1, cpu=300)
    thread.add(s.SAMPLE, "parse", address=2, cpu=4000)
    profile = report(s.merge(work, run))
    costly = {path: cpu for path, cpu in stacks(profile).items() if cpu}
    assert costly == {"parse": 1, "parse;read": 20, "[unknown callers];parse": 4300}
    assert profile.function("parse")["calls"] == 2
    assert profile.total_cost("parse", "cpu") == 4321


def test_functions_of_one_name_in_two_modules_stay_apart(work, run):
    thread = run.thread()
    for calls, file_name in enumerate(("liba.so", "libb.so"), 1):
        module, addresses = s.library_of(work, ("init",), file_name)
        thread.function(None, module=module, address=addresses["init"], calls=calls)
    profile = report(s.merge(work, run))
    assert {f["module"]: f["calls"] for f in profile.named("init")} == {"liba.so": 1, "libb.so": 2}
    assert len({tuple(stack["ids"]) for stack in profile["stacks"]}) == 2


def test_ids_do_not_depend_on_the_order_of_calls(work):
    ids = []
    for names in (["b", "c", "a"], ["c", "a", "b"]):
        run = s.Run()
        thread = run.thread()
        for name in names:
            thread.function(name, calls=1)
        ids.append({f["name"]: f["id"] for f in report(s.merge(work, run))["functions"]})
    assert ids[0] == ids[1] == {"a": 0, "b": 1, "c": 2}


def test_noise_below_zero_is_cut_off_only_after_adding_up(work, run):
    first, second = run.thread(), run.thread()
    for caller, cpu in (("a", 300), ("b", 100), ("c", -100)):
        first.function("tiny", first.function(caller, calls=1), calls=1, cpu=cpu)
    first.function("even", calls=1, cpu=70)
    second.function("even", calls=1, cpu=-50)
    second.function("none", calls=1, cpu=-5, blocked=9)
    profile = report(s.merge(work, run))
    assert [profile.self_cost(name, "cpu") for name in ("tiny", "even", "none")] == [300, 20, 0]
    assert [stacks(profile)[f"{caller};tiny"] for caller in "abc"] == [225, 75, 0]
    assert profile.self_cost("none", "wall") == 9


def test_what_is_unplaced_is_not_spread(work, run):
    thread = run.thread(cpu=1000, wall=1040, shim_cpu=200, shim_wall=200)
    thread.nodes[0].cpu, thread.nodes[0].blocked = 100, 40
    thread.function("main", calls=1, cpu=500)
    profile = report(s.merge(work, run))
    assert profile.function("main")["total"] == {"wall": 500, "cpu": 500}
    assert profile["shim"] == {"wall": 200, "cpu": 200}
    assert profile["unplaced"] == {"wall": 340, "cpu": 300}
    assert profile["blocked"] == 40


def test_error_joins_sampling_and_calibration(work, run):
    for _ in range(2):
        thread = run.thread(events=["cycles"], measured_ns=40)
        main = thread.function("main", calls=1, cpu=10**6, variances=[500**2, 1 << 69])
        thread.function("leaf", main, calls=49)
    error = report(s.merge(work, run)).function("main")["error"]
    assert error["cpu"] == error["wall"] == round(math.sqrt(2 * 500**2 + (100 * 10) ** 2))
    assert error["cycles"] == 1 << 35


@pytest.mark.parametrize("other, total", [("absent", 777), ("exact", 1554), ("estimated", 2000)])
def test_an_exact_total_replaces_the_estimate_if_it_covers_every_call(work, run, other, total):
    def add_thread(measured_calls):
        thread = run.thread()
        thread.function("helper", thread.function("hot", calls=2, cpu=100), calls=9, cpu=900)
        if measured_calls:
            thread.add(s.EXACT, "hot", calls=measured_calls, cpu=777)

    add_thread(2)
    if other != "absent":
        add_thread(2 if other == "exact" else 0)
    hot = report(s.merge(work, run)).function("hot")
    assert (hot["total"]["cpu"], hot["exact"]) == (total, total != 2000)


def test_multiplexed_counts_are_scaled_and_flagged(work, run):
    thread = run.thread(events=[dict(name="cycles", method=s.READ_RDPMC, enabled=1000, running=250)])
    thread.function("main", calls=1, counts=[100], variances=[0, 9])
    thread.region("phase", calls=1, counts=[50])
    profile = report(s.merge(work, run))
    assert (profile.self_cost("main", "cycles"), profile.function("main")["error"]["cycles"]) == (400, 12)
    assert (profile["totals"]["cycles"], profile.region("phase")["total"]["cycles"]) == (400, 200)
    assert profile["counters"]["cycles"]["multiplexed"] and profile["counters"]["cycles"]["running"] == 0.25
    assert profile["counters"]["cycles"]["read"] == ["rdpmc"]
    assert "cycles was multiplexed" in notices(profile)


def test_an_event_is_absent_where_it_was_not_counted(work, run):
    never = [dict(name="never", method=s.READ_NONE), dict(name="starved", enabled=9, running=0)]
    run.thread(events=["cycles", *never]).function("seen", calls=1, counts=[5, 6, 7])
    run.thread(events=[dict(name="cycles", method=s.READ_NONE), *never]).function(
        "blind", calls=1, counts=[8]
    )
    profile = report(s.merge(work, run))
    assert profile["events"] == ["wall", "cpu", "cycles"]
    assert profile["totals"]["cycles"] == profile.self_cost("seen", "cycles") == 5
    assert "cycles" not in profile.function("blind")["self"]
    assert profile["counters"]["cycles"]["partial"]
    assert "cycles was not counted in every thread" in notices(profile)
    assert "starved never got a hardware counter" in notices(profile)


def test_runs_with_different_events_and_rates_merge_by_name(work):
    first, second = s.Run(), s.Run()
    first.thread(events=["cycles", "branches"], every=1).function("main", calls=1, counts=[1, 20])
    second.thread(events=["BRANCHES", "faults"], every=64).function("main", calls=1, counts=[300, 4000])
    profile = report(s.merge(work, first, second))
    assert profile.function("main")["self"] == dict(wall=0, cpu=0, cycles=1, branches=320, faults=4000)
    assert [profile["counters"][name]["partial"] for name in ("cycles", "branches")] == [True, False]
    assert profile["every"] == 64 and "2 runs are added together" in notices(profile)


def test_merged_paths_are_shown_as_such(work, run):
    thread = run.thread(flags=s.HAS_HOOKS | s.PATHS_MERGED)
    thread.function("deep", thread.add(s.MERGED, parent=thread.function("main", calls=1)), calls=7, cpu=5)
    profile = report(s.merge(work, run))
    assert profile.paths("deep") == {"main;[merged paths];deep"}
    assert "[merged paths]" in notices(profile)


def test_a_path_past_the_depth_limit_keeps_its_counts(work, run):
    thread, node = run.thread(), 0
    for depth in range(2100):
        node = thread.function("ab"[depth % 2], node, calls=1, cpu=1)
    profile = report(s.merge(work, run), "--depth", "3")
    assert profile.calls("a") == profile.self_cost("b", "cpu") == 1050
    assert "[merged paths]" in notices(profile)


def test_idle_nodes_are_dropped_but_their_names_are_suggested(work):
    run = s.Run(settings=["PMCB_ON=prase%return, load", "PMCB_OFF=marker:done", "PMCB_EXACT=lo*,*stor"])
    thread = run.thread(triggers=["load"])
    main = thread.function("main")
    thread.function("load", main, calls=1)
    thread.function("parse", main)
    thread.function("restore_all", main)
    profile = report(s.merge(work, run))
    assert {function["name"] for function in profile["functions"]} == {"main", "load"}
    on, off, exact = notices(profile).splitlines()
    assert on.startswith("PMCB_ON: prase%return never fired") and on.endswith("did you mean parse?")
    assert off == "PMCB_OFF: marker:done never fired"
    assert exact.startswith("PMCB_EXACT: *stor matched no function") and "restore_all" in exact


@pytest.mark.parametrize(
    "settings, flags, explanation",
    [([], None, "static or setuid"), ([], 0, "no hooks"), (["PMCB_PAUSED=1"], s.HAS_HOOKS, "switched off")],
)
def test_an_empty_profile_explains_itself(work, settings, flags, explanation):
    run = s.Run(settings=settings)
    if flags is not None:
        run.thread(flags=flags)
    status, _, err = pmcb("report", s.merge(work, run))
    assert status == 0 and explanation in " ".join(err.split())


@pytest.mark.parametrize("shim, warned", [(10**7, False), (6 * 10**7, True)])
def test_hooks_that_distort_a_profile_are_named(work, run, shim, warned):
    thread = run.thread(cpu=10**8, wall=10**8, shim_cpu=shim, shim_wall=shim)
    main = thread.function("main", calls=1, cpu=8 * 10**7 - shim)
    thread.function("getter", main, calls=10**7 if warned else 10**4, cpu=2 * 10**7)
    text = notices(report(s.merge(work, run)))
    assert ("hooks distort" in text and "(getter)" in text) if warned else not text


@pytest.mark.parametrize("estimate, warned", [(105 * 10**6, False), (150 * 10**6, True)])
def test_estimates_that_exceed_the_measured_total_are_flagged(work, run, estimate, warned):
    run.thread(cpu=10**8, wall=10**8).function("main", calls=1, cpu=estimate)
    text = notices(report(s.merge(work, run)))
    assert "50.0% more than was measured" in text if warned else not text


@pytest.mark.parametrize("deviation, tiny, shim", [(10, 500, 1000), (750, 1000, 2000)])
def test_an_excess_beyond_sampling_error_comes_off_what_is_in_doubt(work, run, deviation, tiny, shim):
    thread = run.thread(cpu=6500, wall=6500, shim_cpu=2000, shim_wall=2000, measured_ns=20)
    thread.function("tiny", calls=100, cpu=1000, variances=[deviation**2])
    thread.add(s.SAMPLE, "long", cpu=5000)
    profile = report(s.merge(work, run))
    assert (profile.self_cost("tiny", "cpu"), profile.self_cost("long", "cpu")) == (tiny, 5000)
    assert profile["shim"] == {"wall": shim, "cpu": shim}


def test_a_library_call_that_was_never_made_is_reported(work):
    run = s.Run(settings=["PMCB_CALLS=io,MPI_*,getpdi,open64"])
    thread = run.thread()
    for name in ("MPI_Send", "getpid", "open"):
        thread.call(name, calls=1)
    expected = "PMCB_CALLS: getpdi matched no function that ran; did you mean getpid?"
    assert notices(report(s.merge(work, run))) == expected


def test_a_killed_thread_is_noted(work, run):
    run.thread(ending=s.KILLED).function("main", calls=1)
    assert "1 thread ended abruptly" in notices(report(s.merge(work, run)))


def calls_costing(run, costs):
    thread = run.thread(every=1, events=["page-faults"], measured_ns=3)
    main = thread.function("main", calls=1)
    step = thread.function("step", main, calls=len(costs), cpu=sum(costs))
    thread.enter(main)
    starts = []
    for cost in costs:
        starts.append(thread.enter(step, after=10).time)
        thread.costs(shim=3, counts=[1000]).exit(after=cost + 3)
    thread.exit()
    return starts


def test_the_distribution_of_calls(work, run):
    costs = [1000 + (i * 7919) % 2000 * 50 for i in range(2000)]
    starts = calls_costing(run, costs)
    found = report(s.merge(work, run), "--distribution").function("step")["distribution"]
    wall, ordered = found["wall"], sorted(costs)
    assert (wall["count"], wall["sum"], wall["min"], wall["max"]) == (
        2000,
        sum(costs),
        min(costs),
        max(costs),
    )
    assert wall["median"] == pytest.approx(ordered[999], rel=0.03)
    assert wall["p99"] == pytest.approx(ordered[1979], rel=0.03)
    for part in wall["histogram"]:
        assert part["count"] == sum(part["from"] <= cost <= part["to"] for cost in costs)
    assert sum(part["count"] for part in wall["histogram"]) == 2000
    worst = [(cost, starts[costs.index(cost)], ["main", "step"]) for cost in ordered[:-6:-1]]
    assert [(call["cost"], call["time"], call["frames"]) for call in wall["worst"]] == worst
    assert {found["page-faults"][key] for key in ("min", "median", "p99", "max")} == {1000}


def test_a_call_that_waits_sets_cpu_and_wall_apart(work, run):
    thread = run.thread(every=1)
    step = thread.function("step", calls=20)
    for number in range(20):
        wait = 5000 if number == 12 else 0
        thread.enter(step).costs(off_cpu=wait).exit(after=100 * (number % 3) + wait)
    found = report(s.merge(work, run), "--distribution").function("step")["distribution"]
    summaries = {event: [found[event][key] for key in ("count", "min", "median", "max")] for event in found}
    assert summaries == {"wall": [20, 0, 100, 5000], "cpu": [20, 0, 100, 200]}


def test_a_distribution_says_when_the_timeline_was_trimmed(work, run):
    calls_costing(run, [100] * 1000)
    run.write(work / "data", limit=2000)
    assert pmcb("collect", "data", cwd=work).status == 0
    _, out, err = pmcb("report", "--distribution", cwd=work)
    assert "per-call figures leave out some calls" in " ".join((out + err).split())


def test_sampled_calls_have_no_distribution(work):
    run = s.Run(settings=["PMCB_EXACT=hot"])
    thread = run.thread(every=64)
    hot, cold = thread.function("hot", calls=1), thread.function("cold", calls=500)
    thread.add(s.EXACT, "hot", calls=1, cpu=70)
    thread.enter(cold).exit(after=5).move(0, after=100).enter(hot).exit(after=70)
    profile = report(s.merge(work, run), "--distribution")
    assert profile.function("hot")["distribution"]["wall"]["max"] == 70
    assert not profile.function("cold").get("distribution")
