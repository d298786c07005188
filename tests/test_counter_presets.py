"""The presets and their ratios, on scripted CPUs: an instruction is 2 cycles, and 3 of any other event."""

import pytest
from support import PROGRAMS, compile_program, pmcb, record
from support.fakepmu import fakepmu, fakepmu_as, groups_enabled

ATOM_TOPDOWN = {"retiring": 0xC2, "bad-spec": 0x73, "fe-bound": 0x71, "be-bound": 0x74}
BIG_CORE = {
    "events/slots": "event=0x00,umask=0x4",
    **{f"events/topdown-{name}": f"event=0x00,umask={0x80 + i:#x}" for i, name in enumerate(ATOM_TOPDOWN)},
}
SMALL_CORE = {f"events/topdown-{name}": f"event={code:#x}" for name, code in ATOM_TOPDOWN.items()}
ARM_EVENTS = {"op_retired": 0x3A, "stall_slot_frontend": 0x3E, "stall_slot_backend": 0x3D}
ARM_CORE = {
    "caps/slots": "0x00000008",
    **{f"events/{name}": f"event={code:#x}" for name, code in ARM_EVENTS.items()},
}
TOPDOWN = ("retiring", "bad-speculation", "frontend-bound", "backend-bound")


def counted(work, events, model="perf", pmus=None, options=()):
    """Returns the groups that were opened, and the ratios. libpfm4 knows no CPU if its model is "perf"."""
    wrapper = fakepmu_as(work, pmus, "--verbose", *options) if pmus else fakepmu("--verbose", *options)
    command = [compile_program(PROGRAMS / "scripted_counts.c"), "rotating"]
    recording = record(
        work, command, wrapper=wrapper, events=events, every=1, env={"LIBPFM_FORCE_PMU": model}
    )
    return groups_enabled(recording.err), recording.profile.function("after").get("ratios", {})


@pytest.mark.parametrize(
    "preset, model, groups, ratios",
    [
        ("ipc:k", "perf", {"0:0 0:1"}, {"IPC:k": 0.5}),
        ("branches", "perf", {"0:4 0:5"}, {"branch-miss-rate": 1}),
        ("cache", "perf", {"3:0 3:10000", "0:2 0:3"}, {"L1-dcache-load-miss-rate": 1, "cache-miss-rate": 1}),
        ("cache", "skl", {"4:81d0 4:8d1 4:10d1 4:20d1"}, {f"L{n}-load-miss-rate": 1 for n in (1, 2, 3)}),
        ("tlb", "perf", {"0:1 3:10003 3:10004"}, {"dTLB-load-MPKI": 3000, "iTLB-load-MPKI": 3000}),
        (
            "topdown",
            "perf",
            {"0:0 0:1 0:7 0:8"},
            {"IPC": 0.5, "frontend-stall-rate": 1.5, "backend-stall-rate": 1.5},
        ),
    ],
)
def test_a_preset_is_chosen_for_the_cpu_and_gives_its_ratios(work, preset, model, groups, ratios):
    assert counted(work, preset, model) == (groups, pytest.approx(ratios))


@pytest.mark.parametrize(
    "model, pmus, groups, shares",
    [
        ("skl", None, {"0:0 4:2c2 4:10e 4:10d 4:19c"}, (3 / 8, 12 / 8, 3 / 8, 0)),
        ("icl", None, {"4:1a4 4:2c2 4:19c 4:2a4"}, (1, 0, 1, 1)),
        ("amd64_fam19h_zen4", None, {"0:0 4:c1 4:7aa 4:1000001a0 4:100001ea0"}, (1 / 4, 0, 1 / 4, 1 / 4)),
        ("perf", {"cpu": BIG_CORE}, {"4:1a4 4:2c2 4:19c 4:2a4"}, (1, 0, 1, 1)),
        (
            "perf",
            {"cpu_core": BIG_CORE, "cpu_atom": SMALL_CORE},
            {"4:2c2 4:4a4 4:19c 4:2a4", "200:c2 200:73 200:71 200:74"},
            (1 / 4, 1 / 4, 1 / 4, 1 / 4),
        ),
        ("perf", {"armv8_pmuv3_0": ARM_CORE}, {"0:0 4:3a 4:3e 4:3d"}, (3 / 16, 7 / 16, 3 / 16, 3 / 16)),
    ],
)
def test_top_down(work, model, pmus, groups, shares):
    assert counted(work, "topdown", model, pmus) == (groups, pytest.approx(dict(zip(TOPDOWN, shares))))


def test_a_preset_is_split_into_groups_that_fit(work):
    groups, _ = counted(work, "cache", "skl", options=("--counters", 2))
    assert groups == {"4:81d0 4:8d1", "4:10d1 4:20d1"}


def test_events_in_sysfs_and_perfs_terms(work):
    pmus = {"cpu": {"events/odd_thing": "event=0x1a0,umask=0x3"}}
    groups, _ = counted(work, "ODD_THING, cpu/event=0x3c, cmask=2/k, cpu/odd_thing,umask=1/", pmus=pmus)
    assert groups == {"4:1000003a0", "4:200003c", "4:1000001a0"}


def test_branches_is_one_event_where_its_preset_would_not_fit(work):
    assert "0:4" in counted(work, "branches,r1,r2,r3,r4,r5,r6,r7")[0]


@pytest.mark.parametrize(
    "events, cause",
    [
        ("{cycles", "brace"),
        ("{cycles}:k", "brace"),
        ("topdwn", "'topdown'"),
        ("nowhere/event=1/", "no such PMU"),
        ("software/config=x/", "number"),
        ("software/colour=1/", "no such event or field"),
        ("ipc,r1,r2,r3,r4,r5,cache", "'cache' and the rest in a second run"),
    ],
)
def test_a_bad_list_is_refused_in_one_line(work, events, cause):
    status, _, err = pmcb("collect", "--events", events, "--", "true", cwd=work)
    assert (status, err.count("\n")) == (125, 1) and cause in err
