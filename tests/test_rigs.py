"""The rigs themselves, without pmcb: a test that relies on a broken rig would prove nothing."""

import errno

from support import as_user, compile_program, must, with_tracefs, without_perf

OPEN_EVENT = """
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void) { syscall(SYS_perf_event_open, NULL, 0, -1, -1, -1); printf("%d", errno); }
"""


def test_seccomp_forbids_perf_event_open():
    assert must(without_perf([compile_program(OPEN_EVENT)])) == str(errno.EPERM)


def test_an_ordinary_user_can_write_to_the_work_directory(work):
    must(as_user(["touch", "file"]), cwd=work)
    assert (work / "file").stat().st_uid != 0


def test_tracefs_is_mounted():
    assert "trace_marker" in must(with_tracefs(["ls", "/sys/kernel/tracing"])).split()
