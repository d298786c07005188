"""Building workloads, and running them under pmcb and its peers."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent.parent
BUILD = Path(os.environ.get("PMCB_BUILD", ROOT / "build")).resolve()
PMCB = BUILD / "pmcb"
WORKLOADS = ROOT / "scripts" / "workloads"
DUKTAPE = Path("/usr/share/duktape")

HOOKS = "-finstrument-functions"
PERF_RECORD = ["perf", "record", "--quiet", "--no-buildid-cache", "-o", "perf.data"]
UNDER_PERF = [*PERF_RECORD, "-g", "--"]

Command = Sequence[object]
Row = Sequence[str]


def output_of(command: Command) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} exited {done.returncode}:\n{done.stderr}")
    return done.stdout


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def works(prefix: Command) -> bool:
    words = [*map(str, prefix), "/bin/true"]
    return bool(shutil.which(words[0])) and subprocess.run(words, capture_output=True).returncode == 0


def under_pmcb(*options: str) -> list[object]:
    """With one software event, the work is the same with and without a PMU."""
    return [PMCB, "collect", "--quiet", "--events", "page-faults", "--timeline", "4G", *options, "--"]


def last_profile() -> dict[str, Any]:
    profile: dict[str, Any] = json.loads(output_of([PMCB, "report", "--json"]))
    return profile


def calls_in(profile: dict[str, Any]) -> int:
    return sum(function["calls"] for function in profile["functions"])


def workload(name: str, compiler: str = "gcc", flags: str = "", tag: str = "") -> Path:
    """Builds a program of scripts/workloads, unless the last build used the same command and source."""
    source = WORKLOADS / f"{name}.c"
    binary = BUILD / "bench" / re.sub(r"\W+", "-", f"{name} {compiler} {tag or flags}".strip())[:100]
    engine = [f"-I{DUKTAPE}", DUKTAPE / "duktape.c", "-lm"] if name == "script" else []
    command = [
        compiler,
        "-O2",
        "-w",
        "-pthread",
        "-D_GNU_SOURCE",
        *flags.split(),
        source,
        *engine,
        "-o",
        binary,
    ]
    stamp, recipe = binary.with_suffix(".recipe"), f"{command}{source.read_text()}"
    if not stamp.exists() or stamp.read_text() != recipe:
        binary.parent.mkdir(exist_ok=True)
        output_of(command)
        stamp.write_text(recipe)
    return binary


def best_flags(compiler: str, *recording: str) -> str:
    return output_of([PMCB, "flags", compiler, *recording]).strip()


@dataclass
class Bench:
    rounds: int
    size: float
    has_failed: bool = False

    def scaled(self, count: int) -> int:
        return max(1, int(count * self.size))

    def medians(self, *commands: Command) -> list[float]:
        """Runs the commands in turn, so that a slow spell hits all alike. Each prints its own figure."""
        results: list[list[float]] = [[] for _ in commands]
        for _ in range(self.rounds):
            for command, figures in zip(commands, results):
                figures.append(float(output_of(command).split()[-1]))
                for log in Path().glob("xray-*"):
                    log.unlink()
        return [median(figures) for figures in results]


class Usage(NamedTuple):
    seconds: float
    cpu: float
    peak_mib: float


def usage_of(command: Command) -> Usage:
    """A child of this large process would inherit its peak, so `time` measures that."""
    start = time.monotonic()
    output_of(["/usr/bin/time", "-o", "usage", "-f", "%U %S %M", *command])
    user, system, peak = map(float, Path("usage").read_text().split())
    return Usage(time.monotonic() - start, user + system, peak / 1024)
