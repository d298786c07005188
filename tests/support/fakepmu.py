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
PMU_TYPES = (4, 200, 201)  # as in pmu.h
X86_FORMAT = {
    "format/event": "config:0-7,32-35",
    "format/umask": "config:8-15",
    "format/cmask": "config:24-31",
}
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


def fakepmu_as(work, pmus, *options):
    """The same, with sysfs showing these kinds of core: {"cpu_core": {"events/slots": "umask=4"}, ...}."""
    need_root()
    for number, (name, files) in zip(PMU_TYPES, pmus.items()):
        for path, text in {"type": number, "cpus": 0, **X86_FORMAT, **files}.items():
            (work / "pmus" / name / path).parent.mkdir(parents=True, exist_ok=True)
            (work / "pmus" / name / path).write_text(f"{text}\n")
    return ["unshare", "-m", "sh", "-ec", BIND_PMUS, work / "pmus", *fakepmu("--kinds", len(pmus), *options)]


def hybrid_fakepmu(work, *options):
    return fakepmu_as(work, {"cpu_core": {}, "cpu_atom": {}}, *options)


def groups_enabled(stderr):
    """With --verbose: the groups that were counted, each as "TYPE:CONFIG TYPE:CONFIG"."""
    return set(re.findall(r"^fakepmu: group (.*)$", stderr, re.M))


def reads_served(stderr):
    """How often the programs really used RDPMC, and read()."""
    return tuple(map(int, re.search(r"^fakepmu: (\d+) rdpmc, (\d+) read$", stderr, re.M).groups()))
