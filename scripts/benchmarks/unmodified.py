"""Programs that were not rebuilt: sampled beside perf, and with every call counted beside tracers."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from .tools import PERF_RECORD, PMCB, UNDER_PERF, WORKLOADS, Bench, Command, Row, best_flags, calls_in
from .tools import figure, last_profile, output_of, under_pmcb, usage_of, workload, works

UNDER_DWARF = [*PERF_RECORD, "--call-graph", "dwarf", "--"]
# By default it finds inlined frames, as pmcb does, and that can take it many minutes.
PATIENCE = 30
PERF_REPORT = ["sh", "-c", f"timeout {PATIENCE} perf report --stdio || [ $? = 124 ]"]
HOOKS_ALL = ("--hooks", "all")

# Prints the seconds from the command's start to its end, as the workloads in C do for themselves.
STOPWATCH = ["bash", "-c", 'TIMEFORMAT=%R; { time "$@" >/dev/null; } 2>seconds && cat seconds', "-"]


def programs() -> dict[str, Command]:
    commands: dict[str, Command] = {
        "duktape": [workload("script"), 40_000],
        "python3": ["/usr/bin/python3", WORKLOADS / "words.py"],
        "sqlite3": ["sqlite3", ":memory:", f".read '{WORKLOADS / 'orders.sql'}'"],
        "g++": ["g++", "-O2", "-S", WORKLOADS / "templates.cpp", "-o", "-"],
        "xz": ["xz", "-1", "-T1", "-c", Path("/usr/bin/python3").resolve()],
    }
    return {name: [*STOPWATCH, *command] for name, command in commands.items()}


def seconds_to_report(record: Command, report: Command) -> float:
    """From the program's end, since pmcb finds names while it writes the file and perf when it reads it."""
    after_the_program = usage_of(record).seconds - float(Path("seconds").read_text().split()[-1])
    return after_the_program + usage_of(report).seconds


def sampled(bench: Bench) -> Iterator[Row]:
    yield "whole call paths", "pmcb", "perf", "pmcb's file", "perf's", "pmcb's report", "perf's"
    has_perf = works(UNDER_DWARF)
    for name, command in programs().items():
        ours, theirs = [*under_pmcb(), *command], [*UNDER_DWARF, *command]
        plain, *recorded = bench.medians(command, ours, *[theirs] * has_perf)
        slowdowns = [f"{seconds / plain:.2f}" for seconds in recorded]
        wait = seconds_to_report(ours, [PMCB, "report", "--tree"])
        size = Path("profile.pmcb").stat().st_size
        peer = ["-", "-", "-"]
        if has_perf:
            peer_wait = seconds_to_report(theirs, PERF_REPORT)
            peer_size = Path("perf.data").stat().st_size
            slower = f"{'over ' * (peer_wait >= PATIENCE)}{figure(peer_wait / wait)} times"
            peer = [slowdowns[1], f"{figure(peer_size / size)} times", slower]
        yield name, slowdowns[0], peer[0], f"{figure(size / 1e3)} kB", peer[1], f"{wait:.2f} s", peer[2]


def counted(bench: Bench) -> Iterator[Row]:
    yield "`--hooks all`", "against a plain run", "million calls counted"
    slowdowns = []
    for name, command in programs().items():
        recorded = [*under_pmcb(*HOOKS_ALL), *command]
        output_of(recorded)  # fills the cache of plans
        plain, ours = bench.medians(command, recorded)
        slowdowns.append(ours / plain)
        yield name, f"{ours / plain:.2f}", figure(calls_in(last_profile()) / 1e6)
    yield "geometric mean", f"{geometric_mean(slowdowns):.2f}", ""


def tracers(bench: Bench) -> Iterator[Row]:
    yield "a plain build of duktape", "against a plain run", "million calls counted"
    command = [workload("script"), bench.scaled(6000)]
    prefixes: dict[str, Command] = {
        "**pmcb**, `--hooks all`": under_pmcb(*HOOKS_ALL),
        "`uftrace record -P .`": ["uftrace", "record", "--no-libcall", "-P", "."],
        "callgrind": ["valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=callgrind.out"],
        **({"`perf record -g`": UNDER_PERF} if works(UNDER_PERF) else {}),
    }
    plain, *recorded = bench.medians(command, *([*prefix, *command] for prefix in prefixes.values()))
    by_uftrace = re.findall(r"^ +(\d+) ", output_of(["uftrace", "report", "-f", "call"]), re.M)
    by_callgrind = re.findall(r"^calls=(\d+)", Path("callgrind.out").read_text(), re.M)
    calls = calls_in(last_profile()), sum(map(int, by_uftrace)), sum(map(int, by_callgrind)), 0
    for name, seconds, count in zip(prefixes, recorded, calls):
        yield name, f"{seconds / plain:.2f}", figure(count / 1e6)


def perf_samples(command: Command) -> Counter[str]:
    output_of([*PERF_RECORD, "--", *command])
    table = output_of(["perf", "report", "--stdio", "-q", "-F", "sample,sym", "--dsos", command[0]])
    samples: Counter[str] = Counter()
    for count, name in re.findall(r"^ *(\d+) +\[\.\] (\w+)", table, re.M):
        samples[name] += int(count)
    return samples


def pmcb_times(prefix: Command, command: Command) -> Counter[str]:
    output_of([*prefix, *command])
    times: Counter[str] = Counter()
    for function in last_profile()["functions"]:
        if function["module"] == Path(str(command[0])).name:
            times[function["name"].split(".")[0]] += function["self"]["cpu"]
    return times


def fidelity(bench: Bench) -> Iterator[Row]:
    yield "duktape's own functions", "CPU time that perf finds on another function"
    if not works(UNDER_PERF):
        return
    count = bench.scaled(80_000)
    plain, hooked = [workload("script"), count], [workload("script", "gcc", best_flags("gcc")), count]
    ways = {
        "**pmcb**": (under_pmcb(), plain),
        "**pmcb**, `--hooks all`": (under_pmcb(*HOOKS_ALL), plain),
        "**pmcb**, `pmcb flags gcc`, `--tiny count`": (under_pmcb("--tiny", "count"), hooked),
        "**pmcb**, `pmcb flags gcc`": (under_pmcb(), hooked),
    }
    truth: Counter[str] = Counter()
    sums: dict[str, Counter[str]] = {name: Counter() for name in ("perf again", *ways)}
    for _ in range(bench.rounds):
        truth += perf_samples(plain)
        sums["perf again"] += perf_samples(plain)
        for name, way in ways.items():
            sums[name] += pmcb_times(*way)
    for name, found in sums.items():
        moved = sum(abs(truth[f] / truth.total() - found[f] / found.total()) for f in {*truth, *found}) / 2
        yield name, f"{moved:.1%}"
