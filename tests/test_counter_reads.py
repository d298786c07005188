"""The shim's real RDPMC and read() paths on x86-64, against the scripted PMU."""

import pytest
from support import PROGRAMS, compile_program, pmcb, record
from support.fakepmu import fakepmu, fakepmu_as, groups_enabled, hybrid_fakepmu, reads_served

RATES = {"instructions": 1, "cycles": 2}
METHODS = {"user": ["rdpmc"], "syscall": ["read()"]}


def scripted(work, scenario, wrapper=None, **settings):
    wrapper = wrapper or fakepmu()
    settings = {"every": 1, "events": ",".join(RATES), "read": "user", **settings}
    return record(
        work, [compile_program(PROGRAMS / "scripted_counts.c"), scenario], wrapper=wrapper, **settings
    )


def assert_known_answers(profile, rates=RATES, during=20_000):
    known = {"before": 1000, "during": during, "after": 300_000}
    for event, rate in rates.items():
        found = {f["name"]: f["self"][event] for f in profile["functions"] if f["self"][event]}
        assert found == {name: rate * count for name, count in known.items()}
        assert not profile["counters"][event]["multiplexed"]


@pytest.mark.parametrize("read", METHODS)
def test_the_recording_names_the_path_that_was_really_used(work, read):
    recording = scripted(work, "plain", read=read)
    assert_known_answers(recording.profile)
    assert recording.profile["counters"]["cycles"]["read"] == METHODS[read]
    rdpmcs, reads = reads_served(recording.err)
    assert rdpmcs > 10 * reads if read == "user" else reads > 10 * rdpmcs


@pytest.mark.parametrize(
    "scenario", ["wrap_around", "positive_register", "moved_in_read", "index_zero", "evicted_in_read"]
)
def test_counts_are_exact_through(work, scenario):
    assert_known_answers(scripted(work, scenario).profile)


@pytest.mark.parametrize("width", [32, 40, 63])
def test_the_sign_is_extended_from_the_width_in_the_page(work, width):
    assert_known_answers(scripted(work, "wrap_around", fakepmu("--width", width)).profile)


def test_a_count_may_outgrow_the_register(work):
    assert scripted(work, "huge").profile.self_cost("huge", "instructions") == 2**49 + 7


@pytest.mark.parametrize("read", METHODS)
@pytest.mark.parametrize("scenario, callers", [("threads", 3), ("forked", 1)])
def test_each_thread_and_child_reads_its_own_counters(work, scenario, callers, read):
    assert_known_answers(scripted(work, scenario, read=read).profile, during=callers * 20_000)


def test_rdpmc_needs_no_descriptor(work):
    assert_known_answers(scripted(work, "descriptors_closed").profile)


def test_counting_goes_on_after_the_program_closes_the_descriptors(work):
    profile = scripted(work, "descriptors_closed", read="syscall").profile
    assert profile.self_cost("after", "instructions") == 300_000


def test_eight_events_by_every_kind_of_name(work):
    others = [
        "branch-misses",
        "LLC-load-misses",
        "r00c0",
        "r1a8:u",
        "skl::INST_RETIRED:ANY_P",
        "skl::UOPS_ISSUED:ANY:c=1",
    ]
    rates = {**RATES, **dict.fromkeys(others, 3)}
    recording = scripted(work, "plain", events=",".join(rates), env={"LIBPFM_ENCODE_INACTIVE": 1})
    assert_known_answers(recording.profile, rates)


@pytest.mark.parametrize("read", METHODS)
def test_the_cost_of_reading_is_taken_out(work, read):
    profile = scripted(work, "plain", fakepmu("--read-cost", 70), read=read).profile
    assert_known_answers(profile)
    assert profile["shim"]["instructions"] > 0


@pytest.mark.parametrize("read", METHODS)
def test_multiplexed_counts_are_scaled_and_flagged(work, read):
    recording = scripted(work, "multiplexed", read=read)
    assert recording.profile.self_cost("counted_a_quarter", "instructions") == pytest.approx(4e6, rel=1e-3)
    assert recording.profile["counters"]["cycles"]["multiplexed"]
    assert recording.profile["counters"]["cycles"]["running"] == pytest.approx(0.25, rel=1e-3)
    shown = pmcb("report", recording.path)
    assert "multiplexed" in shown.out + shown.err


def test_an_event_that_never_ran_is_absent(work):
    assert "cycles" not in scripted(work, "never_counted").profile.function("during")["self"]


@pytest.mark.parametrize("read", METHODS)
def test_multiplexed_events_are_calibrated_while_they_run(work, read):
    """Only two of the four are on the PMU at the start, and a reading costs as much as `before`."""
    events = ["r1", "r2", "r3", "r4"]
    wrapper = fakepmu("--counters", 2, "--read-cost", 250)
    profile = scripted(work, "rotating", wrapper, read=read, events=",".join(events)).profile
    for event in events:
        assert profile["counters"][event]["running"] == pytest.approx(0.5, abs=0.01)
        assert profile.self_cost("before", event) == pytest.approx(3 * 12_000, rel=0.02)


def test_multiplexing_widens_the_error(work):
    counted = scripted(work, "multiplexed").profile.function("counted_a_quarter")
    assert counted["error"]["instructions"] > 0
    assert scripted(work, "plain").profile.function("during")["error"]["instructions"] == 0


@pytest.mark.parametrize(
    "scenario, read, options",
    [
        ("migrated", "user", ()),
        ("migrated", "user", ("--hide-time",)),
        ("migrated", "syscall", ()),
        ("plain", "user", ()),
        ("slept", "user", ()),
    ],
)
def test_both_kinds_of_hybrid_core_are_counted_and_not_scaled(work, scenario, read, options):
    profile = scripted(work, scenario, hybrid_fakepmu(work, *options), read=read).profile
    assert_known_answers(profile)
    assert profile["counters"]["cycles"]["read"] == METHODS[read]


def test_a_third_kind_of_core(work):
    wrapper = fakepmu_as(work, {"cpu_core": {}, "cpu_atom": {}, "cpu_lowpower": {}})
    assert_known_answers(scripted(work, "on_third_kind", wrapper).profile)


def test_big_and_little_arm_cores_count_the_architectures_events(work):
    events = {"events/cpu_cycles": "event=0x11", "events/inst_retired": "event=0x08"}
    wrapper = fakepmu_as(work, {"armv8_cortex_a53": events, "armv8_cortex_a72": events}, "--verbose")
    recording = scripted(work, "migrated", wrapper, events="instructions,cycles,r21")
    assert groups_enabled(recording.err) == {"4:8 4:11", "200:8 200:11", "4:21", "200:21"}
    assert_known_answers(recording.profile, {"instructions": 3, "cycles": 3, "r21": 3})


def test_read_is_used_if_any_kind_of_core_forbids_rdpmc(work):
    profile = scripted(work, "migrated", hybrid_fakepmu(work, "--forbid-rdpmc", 2)).profile
    assert_known_answers(profile)
    assert profile["counters"]["cycles"]["read"] == ["read()"]


def test_guests_are_excluded(work):
    assert_known_answers(scripted(work, "plain", fakepmu("--host-only")).profile)


@pytest.mark.parametrize(
    "events, groups",
    [
        ("cycles,r1,instructions,page-faults", {"0:0 0:1", "4:1"}),
        ("cycles,instructions:k", {"0:0", "0:1"}),
        ("cache-misses,branches,cache-references", {"0:3 0:2", "0:4 0:5"}),
        ("{r1, r2}, r3", {"4:1 4:2", "4:3"}),
    ],
)
def test_events_that_belong_together_are_grouped_and_no_others(work, events, groups):
    assert groups_enabled(scripted(work, "plain", fakepmu("--verbose"), events=events).err) == groups


def test_a_group_is_split_if_the_watchdog_would_keep_it_off_the_pmu(work):
    wrapper = fakepmu("--counters", 4, "--watchdog", "--verbose")
    recording = scripted(work, "rotating", wrapper, events="{r1,r2,r3,r4}")
    assert groups_enabled(recording.err) == {"4:1 4:2 4:3", "4:4"}
    assert recording.profile.self_cost("after", "r4") == pytest.approx(3 * 12 * 300_000, rel=0.01)


def test_one_system_call_reads_a_group(work):
    reads = [reads_served(scripted(work, "rotating", read="syscall", events=e).err)[1] for e in ("r1", "ipc")]
    assert reads[1] < 1.5 * reads[0]


@pytest.mark.parametrize("read", ["auto", "user"])
def test_read_is_used_where_rdpmc_is_forbidden(work, read):
    profile = scripted(work, "plain", fakepmu("--forbid-rdpmc", 1), read=read).profile
    assert_known_answers(profile)
    assert profile["counters"]["cycles"]["read"] == ["read()"]


@pytest.mark.statistical
@pytest.mark.parametrize("slow, chosen", [("rdpmc", "read()"), ("read", "rdpmc")])
def test_the_faster_path_is_chosen(work, slow, chosen):
    profile = scripted(work, "plain", fakepmu("--slow", slow), read="auto", events="cycles").profile
    assert profile["counters"]["cycles"]["read"] == [chosen]


def test_the_shim_alone_reads_the_same(work):
    assert_known_answers(scripted(work, "wrap_around", standalone=True).profile)


def test_an_exact_function_is_exact_when_the_rest_is_sampled(work):
    profile = scripted(work, "wrap_around", every=64, exact="during").profile
    assert profile.total_cost("during", "instructions") == 20_000
