"""Guards the hot path by counting its instructions, which unlike times do not vary with the machine."""

import platform

import pytest
from support import HOOKS, PMCB, PROGRAMS, compile_program, must, record

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="steps with the trap flag of x86-64"),
]


def instructions(work, hooks, what="call", **settings):
    """The shim's instructions for one entry and exit, or for one lock and unlock."""
    program = compile_program(PROGRAMS / "stepped.c", hooks=hooks)
    recording = record(work, [program, what], events="page-faults", **settings)
    if "perf_event_open" in recording.err:
        pytest.skip("without perf events, every boundary reads the clock")
    assert recording.profile.calls("tiny" if what == "call" else "pthread_mutex_lock") > 100_000
    return int(recording.out)


def test_a_call_that_is_only_counted(work):
    assert 0 < instructions(work, HOOKS) <= 70


def test_a_call_with_hooks_after_inlining(work):
    assert 0 < instructions(work, must([PMCB, "flags", "gcc"])) <= 105


def test_a_call_in_an_exact_trace(work):
    assert 0 < instructions(work, HOOKS, every=1) <= 390


def test_a_library_call(work):
    assert 0 < instructions(work, None, "lock", calls="pthread_mutex_lock") <= 240


def test_a_free_lock_among_very_many(work):
    assert 0 < instructions(work, None, "lock") <= 60


def test_settings_for_other_functions_cost_nothing(work):
    assert instructions(work, HOOKS, exact="load*", skip="store*") == instructions(work, HOOKS)
