"""What the compilers' hooks, wrappers, threads and processes cost the program."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from .tools import HOOKS, UNDER_PERF, Bench, Command, Row, best_flags, calls_in, figure, last_profile
from .tools import output_of, under_pmcb, usage_of, workload, works

XRAY = "-fxray-instrument -fxray-instruction-threshold=1"
UNDER_XRAY = [
    "env",
    "XRAY_OPTIONS=patch_premain=true xray_mode=xray-basic xray_logfile_base=xray-",
    "XRAY_BASIC_OPTIONS=func_duration_threshold_us=0",
]
UNDER_UFTRACE = ["uftrace", "record", "--no-libcall"]


def tiny_function(bench: Bench) -> Iterator[Row]:
    peers = "empty hooks", "uftrace"
    yield "a call of a tiny function", "ns", *(f"against {peer}" for peer in peers)
    plain, hooked = workload("leaf"), workload("leaf", flags=HOOKS)
    many, few = bench.scaled(40_000_000), bench.scaled(4_000_000)
    runs: dict[str, tuple[Command, int]] = {
        "plain build": ([plain], many),
        "`perf record -g`, which counts no calls": ([*UNDER_PERF, plain], many),
        "empty hooks": ([hooked], many),
        "**pmcb, N = 64**": ([*under_pmcb(), hooked], many),
        "**pmcb, N = 1**": ([*under_pmcb("--every", "1"), hooked], few),
        "uftrace": ([*UNDER_UFTRACE, hooked], few),
        "XRay, basic mode": ([*UNDER_XRAY, workload("leaf", "clang", XRAY)], few),
    }
    runs = {name: run for name, run in runs.items() if run[0][0] != "perf" or works(UNDER_PERF)}
    seconds = bench.medians(*([*command, count] for command, count in runs.values()))
    each = {name: total / count for (name, (_, count)), total in zip(runs.items(), seconds)}
    for name, cost in each.items():
        yield (name, f"{cost * 1e9:.1f}", *(figure(cost / each[peer]) for peer in peers))


def duktape(bench: Bench) -> Iterator[Row]:
    yield "duktape", "against a plain build", "against the same build, not recorded"
    count = bench.scaled(6000)
    builds = [(compiler, flags) for compiler in ("gcc", "clang") for flags in ("", best_flags(compiler))]
    builds += [("gcc", HOOKS), ("clang", XRAY)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        gcc, gcc_best, clang, clang_best, hooked, xray = pool.map(lambda b: workload("script", *b), builds)
    output_of([*under_pmcb(), gcc_best, count])
    trimmed = workload("script", "gcc", best_flags("gcc", "profile.pmcb"), tag="trimmed")
    runs: list[tuple[str, Command, Path, Path]] = [
        ("**pmcb**, gcc, `-finstrument-functions`", under_pmcb(), hooked, gcc),
        ("**pmcb**, gcc, `pmcb flags gcc`", under_pmcb(), gcc_best, gcc),
        ("**pmcb**, the same build, `--tiny count`", under_pmcb("--tiny", "count"), gcc_best, gcc),
        ("**pmcb**, gcc, `pmcb flags gcc profile.pmcb`", under_pmcb(), trimmed, gcc),
        ("**pmcb**, clang, `pmcb flags clang`", under_pmcb(), clang_best, clang),
        ("**pmcb, N = 1**, the same build", under_pmcb("--every", "1"), clang_best, clang),
        ("uftrace, the same build", UNDER_UFTRACE, clang_best, clang),
        ("XRay, basic mode, every function", UNDER_XRAY, xray, clang),
    ]
    binaries = sorted({binary for run in runs for binary in run[2:]})
    seconds = bench.medians(
        *([binary, count] for binary in binaries),
        *([*prefix, binary, count] for _, prefix, binary, _ in runs),
    )
    alone = dict(zip(binaries, seconds))
    for (name, _, binary, plain), ours in zip(runs, seconds[len(binaries) :]):
        yield name, f"{ours / alone[plain]:.2f}", f"{ours / alone[binary]:.2f}"


def other_costs(bench: Bench) -> Iterator[Row]:
    yield "other costs", "figure"
    pairs = bench.scaled(4_000_000)
    locks = [workload("locks"), pairs]
    interposed = under_pmcb("--calls", "pthread_mutex_*")
    plain, peer, ours, by_default = bench.medians(
        locks, ["uftrace", "record", "--force", *locks], [*interposed, *locks], [*under_pmcb(), *locks]
    )
    yield "added to a library call, against `uftrace --force`", f"{(ours - plain) / (peer - plain):.3f}"
    yield "added to a free lock and its release, by default", f"{(by_default - plain) / pairs * 1e9:.1f} ns"

    switches = [workload("switches"), bench.scaled(50_000)]
    plain, ours = bench.medians(switches, [*under_pmcb(), *switches])
    yield "two threads switching over pipes, against a plain run", f"{ours / plain:.2f}"

    output_of([*under_pmcb("--every", "1"), workload("script", flags=HOOKS), bench.scaled(600)])
    size = Path("profile.pmcb").stat().st_size / (2 * calls_in(last_profile()))
    yield "file bytes for a boundary, duktape at N = 1", f"{size:.2f}"

    empty = median(
        usage_of([*under_pmcb(), workload("leaf", flags=HOOKS), 1]).seconds for _ in range(bench.rounds)
    )
    yield "recording an empty run", f"{empty:.3f} s"


def scale(bench: Bench) -> Iterator[Row]:
    yield "scale", "figure"
    scale, calls = workload("scale", flags=HOOKS), bench.scaled(256_000_000)
    one, many = bench.medians(*([*under_pmcb(), scale, "busy", calls // n, n] for n in (1, 64)))
    yield "CPU time of a call in 64 busy threads, against one", f"{many / one:.2f}"
    for what, mode, count, unit, factor in [
        ("added to starting and joining a thread", "threads", 2000, "us", 1e6),
        ("resident memory added to a thread", "resident", 200, "KiB", 1 / 1024),
        ("added to fork and exec, under the collector", "processes", 300, "ms", 1e3),
    ]:
        command = [scale, mode, bench.scaled(count)]
        plain, ours = bench.medians(command, [*under_pmcb(), *command])
        yield what, f"{figure((ours - plain) * factor)} {unit}"
