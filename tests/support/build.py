"""Where the binaries under test are, and building further targets on demand."""

import contextlib
import fcntl
import os
import subprocess
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
BUILD = Path(os.environ.get("PMCB_BUILD", ROOT / "build")).resolve()
SANITIZED = BUILD.name == "asan"
BINARIES = ("pmcb", "pmcb-collect", "libpmcbshim.so")
PMCB, COLLECT, SHIM = (BUILD / name for name in BINARIES)


def scratch():
    """A directory that lasts for this run of the tests, and that all its workers and any user can read."""
    return Path(os.environ["TEST_SCRATCH"])


@contextlib.contextmanager
def locked(path, mode=fcntl.LOCK_EX):
    with open(path, "a") as file:
        fcntl.flock(file, mode)
        yield


def variant(name):
    """The build directory of "arm64", "asan" or "tsan"."""
    return (BUILD.parent if SANITIZED else BUILD) / name


def make(target="", build=BUILD):
    """Brings a file in a build directory up to date, or else the three binaries. Returns its path."""
    # Spelled as the user would, or make would not match it with the recorded dependencies.
    directory = build.relative_to(ROOT) if build.is_relative_to(ROOT) else build
    command = ["make", "-s", f"BUILD={directory}", str(directory / target) if target else "all"]
    with locked(scratch() / f"make-{build.name}.lock"):
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return build / target
