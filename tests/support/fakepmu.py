"""The scripted x86-64 PMU of tests/rigs/fakepmu."""

import functools
import platform
import re

import pytest

from .build import TESTS
from .machine import need_root
from .process import run
from .programs import compile_program

RIG = TESTS / "rigs" / "fakepmu"
HYBRID_PMUS = {"cpu_core": (4, "0"), "cpu_atom": (200, "1")}  # type as in pmu.h, and CPUs
BIND_PMUS = 'mount --bind "$0" /sys/bus/event_source/devices; exec "$@"'


@functools.cache
def supervisor():
    if platform.machine() != "x86_64":
        pytest.skip("fakepmu emulates RDPMC, which only x86-64 has")
    binary = compile_program(RIG / "fakepmu.c", RIG / "pmu.c", "-D_GNU_SOURCE", hooks=None)
    if "ptrace:" in (refusal := run([binary, "true"]).err):
        pytest.skip(refusal.strip())
    return binary


def fakepmu(*options):
    """The words to put before a command, such as record()'s `wrapper`."""
    return [supervisor(), *options]


def hybrid_fakepmu(work, *options):
    """The same, with sysfs showing two kinds of core."""
    need_root()
    for name, (number, cpus) in HYBRID_PMUS.items():
        (work / "pmus" / name).mkdir(parents=True, exist_ok=True)
        (work / "pmus" / name / "type").write_text(f"{number}\n")
        (work / "pmus" / name / "cpus").write_text(f"{cpus}\n")
    return ["unshare", "-m", "sh", "-ec", BIND_PMUS, work / "pmus", *fakepmu("--hybrid", *options)]


def reads_served(stderr):
    """How often the programs really used RDPMC, and read()."""
    return tuple(map(int, re.search(r"^fakepmu: (\d+) rdpmc, (\d+) read$", stderr, re.M).groups()))
