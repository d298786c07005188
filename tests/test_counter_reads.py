"""The shim's real RDPMC and read() paths on x86-64, against the scripted PMU."""

import pytest
from support import PROGRAMS, compile_program, pmcb, record
from support.fakepmu import fakepmu, hybrid_fakepmu, reads_served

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


def test_a_closed_descriptor_never_gives_a_wrong_count(work):
    profile = scripted(work, "descriptors_closed", read="syscall").profile
    assert profile.function("after")["self"].get("instructions") in (None, 300_000)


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
    assert recording.profile.self_cost("counted_a_quarter", "instructions") == 4_000_000
    assert recording.profile["counters"]["cycles"]["multiplexed"]
    assert recording.profile["counters"]["cycles"]["running"] == 0.25
    shown = pmcb("report", recording.path)
    assert "multiplexed" in shown.out + shown.err


def test_an_event_that_never_ran_is_absent(work):
    assert "cycles" not in scripted(work, "never_counted").profile.function("during")["self"]


@pytest.mark.parametrize("read", METHODS)
def test_both_kinds_of_hybrid_core_are_counted_and_not_scaled(work, read):
    profile = scripted(work, "migrated", hybrid_fakepmu(work), read=read).profile
    assert_known_answers(profile)
    assert profile["counters"]["cycles"]["read"] == METHODS[read]


@pytest.mark.parametrize("read", ["auto", "user"])
def test_read_is_used_where_rdpmc_is_forbidden(work, read):
    profile = scripted(work, "plain", fakepmu("--forbid-rdpmc"), read=read).profile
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
