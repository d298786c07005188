"""Running commands."""

import os
import signal
import subprocess
import time
from typing import NamedTuple

from .build import PMCB


class Result(NamedTuple):
    status: int  # as a shell reports it: 128 + N after signal N
    out: str
    err: str


def run(command, cwd=None, env=None, stdin="", timeout=120):
    """Runs a command with `env` added to the environment. Invalid UTF-8 arrives as surrogates."""
    child = subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        streams = child.communicate(os.fsencode(stdin), timeout)
    except BaseException:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        raise
    out, err = (stream.decode(errors="surrogateescape") for stream in streams)
    assert "Sanitizer:" not in err and ": runtime error: " not in err, err
    return Result(128 - child.returncode if child.returncode < 0 else child.returncode, out, err)


def must(command, **options):
    """Runs a command that has to succeed, and returns its standard output."""
    status, out, err = run(command, **options)
    assert status == 0, f"{' '.join(map(str, command))} exited {status}:\n{out[-2000:]}{err[-4000:]}"
    return out


def pmcb(*arguments, **options):
    return run([PMCB, *arguments], **options)


def wait_until(condition, timeout=30):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.01)
    return value
