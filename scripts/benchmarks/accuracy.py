"""Checks whose verdicts are statistical, so that CI cannot hold them."""

import contextlib
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from .tools import BUILD, HOOKS, PMCB, ROOT, Bench, Row, output_of, workload

RECORDINGS_A_SIDE = 5


def checks(bench: Bench) -> Iterator[Row]:
    yield "statistical tests", "passed", "of"
    pytest = [
        "/usr/bin/python3",
        "-m",
        "pytest",
        "-q",
        "-c",
        "tests/pytest.ini",
        "-m",
        "statistical",
        "tests",
    ]
    results = Path("results.xml").resolve()
    env = {**os.environ, "PMCB_BUILD": str(BUILD)}
    bench.has_failed |= (
        subprocess.call([*pytest, f"--junitxml={results}"], cwd=ROOT, env=env, stdout=sys.stderr) != 0
    )
    ran: Counter[str] = Counter()
    passed: Counter[str] = Counter()
    for case in ElementTree.parse(results).iter("testcase"):
        if case.find("skipped") is None:
            ran[case.attrib["classname"]] += 1
            passed[case.attrib["classname"]] += case.find("failure") is None and case.find("error") is None
    yield from ((f"`{name}.py`", f"{passed[name]}", f"{count}") for name, count in ran.items())


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def regressions(old: list[str], new: list[str]) -> list[str]:
    command = [str(PMCB), "diff", "--json", "--fail-above", "5", *old, "--", *new]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    names: list[str] = json.loads(done.stdout)["regressions"]
    return names


def diff(bench: Bench) -> Iterator[Row]:
    yield "`pmcb diff --fail-above 5`", "trials", "false alarms", "the slower function alone is named"
    usual, slower = workload("stages", flags=HOOKS), workload("stages", flags=f"{HOOKS} -DSLOWER=1.2")
    old, same, new = sides = [
        [f"{side}-{turn}.pmcb" for turn in range(RECORDINGS_A_SIDE)] for side in range(3)
    ]
    trials = bench.scaled(20)
    for name, spinners in ("an idle machine", 0), ("every CPU busy", len(os.sched_getaffinity(0))):
        alarms = named = 0
        for _ in range(trials):
            with busy_processes(spinners):
                for files in zip(*sides):
                    for file, program in zip(files, (usual, usual, slower)):
                        output_of(
                            [
                                PMCB,
                                "collect",
                                "-q",
                                "--no-ftrace",
                                "--every=1",
                                "-o",
                                file,
                                "--",
                                program,
                                200,
                            ]
                        )
            alarms += regressions(old, same) != []
            named += regressions(old, new) == ["check"]
        yield name, f"{trials}", f"{alarms}", f"{named}"
