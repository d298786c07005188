"""pmcb diff on real recordings: the same binary is not flagged, and a planted regression is named.

Run pytest with -m statistical -s to see the counts, and set DIFF_TRIALS for more trials.
"""

import contextlib
import json
import os
import subprocess

import pytest

from support import PROGRAMS, compile_program, pmcb, record

pytestmark = pytest.mark.statistical
TRIALS = int(os.environ.get("DIFF_TRIALS", 20))
RECORDINGS, ROUNDS = 5, 200


@contextlib.contextmanager
def busy_processes(count):
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def record_in_turn(work, programs):
    """Returns the recordings of each program."""
    rounds = [
        [
            record(
                work, [program, ROUNDS], every=1, options=["--no-ftrace"], output=f"{side}-{turn}.pmcb"
            ).path
            for side, program in enumerate(programs)
        ]
        for turn in range(RECORDINGS)
    ]
    return list(zip(*rounds))


def gate(old, new):
    status, out, err = pmcb("diff", "--json", "--fail-above", "5", *old, "--", *new)
    assert status in (0, 1), err
    return status, json.loads(out)["regressions"]


def test_twenty_trials_half_of_them_with_every_cpu_busy(work):
    usual = compile_program(PROGRAMS / "stages.c")
    planted = compile_program(PROGRAMS / "stages.c", "-DSLOWER=1.2", name="renamed")
    passed = named = 0
    for trial in range(TRIALS):
        with busy_processes(trial % 2 * len(os.sched_getaffinity(0))):
            old, same, slower = record_in_turn(work, [usual, usual, planted])
        passed += gate(old, same) == (0, [])
        named += gate(old, slower) == (1, ["check"])
    print(f"\nof {TRIALS} trials, the same binary passed {passed}; the regression alone was named in {named}")
    assert passed >= 0.95 * TRIALS and named >= 0.85 * TRIALS
