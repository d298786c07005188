"""pmcb doctor and pmcb list, with each gap made for real."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support import PMCB, as_user, compile_program, has_pmu, must, pmcb, run, with_tracefs, without_perf
from support.fakepmu import fakepmu, hybrid_fakepmu

pytestmark = pytest.mark.collector
traced = pytest.mark.unsanitized  # LeakSanitizer cannot work under ptrace

DOCTOR = [PMCB, "doctor", "--json"]
PROGRAM = "static int one(void) { return 1; } int main(void) { return one() - 1; }"


def findings(command=DOCTOR, **options):
    return {finding["topic"]: finding for finding in json.loads(must(command, **options))["findings"]}


def gaps_of(program):
    found = findings([*DOCTOR, program])
    return {
        topic
        for topic in ("loading", "hooks", "symbols", "lines")
        if found.get(topic, {}).get("verdict") == "gap"
    }


def in_mount_namespace(setup, command):
    return ["unshare", "-m", "sh", "-ec", f'{setup}; exec "$@"', "-", *command]


def listed(*arguments, wrapper=(), env=None):
    events = json.loads(must([*wrapper, PMCB, "list", "--json", *arguments], env=env))["events"]
    return {event["name"]: event for event in events}


def test_the_pmu_is_found_exactly_when_there_is_one():
    assert (findings().get("PMU", {}).get("verdict") == "ok") == has_pmu()


def test_a_seccomp_filter_is_named_with_its_fix():
    finding = findings(without_perf(DOCTOR))["perf events"]
    assert finding["verdict"] == "gap" and "--cap-add PERFMON" in finding["fix"]


def test_text_shows_each_fix_on_a_line_of_its_own():
    status, out, err = run(without_perf([PMCB, "doctor"]), env={"COLUMNS": 60})
    assert (status, err) == (0, "")
    assert re.search(r"^ +\$ docker run --cap-add PERFMON \.\.\.$", out, re.M) and "\x1b" not in out


def test_tracefs_works_for_root_and_needs_sudo_for_a_user():
    assert findings(with_tracefs(DOCTOR))["tracefs"]["verdict"] == "ok"
    assert findings(with_tracefs(as_user(DOCTOR)))["tracefs"]["fix"].startswith("sudo pmcb-collect --user")


def test_kernel_mode_is_forbidden_to_a_user_at_paranoid_2():
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("perf_event_paranoid is not 2")
    assert findings(as_user(DOCTOR))["kernel mode"]["fix"] == "sudo sysctl kernel.perf_event_paranoid=1"


@pytest.mark.root
def test_little_locked_memory(work):
    (work / "allowance").write_text("8\n")
    setup = f"mount --bind {work}/allowance /proc/sys/kernel/perf_event_mlock_kb; ulimit -l 64"
    assert (
        "perf_event_mlock_kb=" in findings(in_mount_namespace(setup, as_user(DOCTOR)))["locked memory"]["fix"]
    )


@pytest.mark.root
def test_little_shared_memory():
    finding = findings(in_mount_namespace("mount -t tmpfs -o size=1m tmpfs /dev/shm", DOCTOR))[
        "shared memory"
    ]
    assert finding["verdict"] == "gap" and "1.00 MiB" in finding["text"] and "size" in finding["fix"]


@pytest.mark.root
def test_a_cpu_quota():
    setup = "mount -t tmpfs tmpfs /sys/fs/cgroup; echo 50000 100000 >/sys/fs/cgroup/cpu.max"
    assert "limited to 0.5 CPUs" in findings(in_mount_namespace(setup, DOCTOR))["container"]["text"]


@traced
def test_user_space_reads_are_timed(work):
    found = findings([*hybrid_fakepmu(work), *DOCTOR])
    assert "two kinds of core" in found["PMU"]["text"]
    assert re.match(r"RDPMC takes [\d.]+ .s, read\(\) [\d.]+ .s", found["user-space reads"]["text"])


@traced
def test_forbidden_rdpmc():
    assert findings([*fakepmu("--forbid-rdpmc", 1), *DOCTOR])["user-space reads"]["fix"].endswith("/rdpmc")


@pytest.mark.parametrize(
    "flags, hooks, gaps",
    [
        ((), "-finstrument-functions", set()),
        ((), None, {"hooks"}),
        (("-g0",), "-finstrument-functions", {"lines"}),
        (("-s",), "-finstrument-functions", {"symbols"}),
        (("-static",), "-finstrument-functions", {"loading"}),
    ],
)
def test_what_a_binary_offers(flags, hooks, gaps):
    assert gaps_of(compile_program(PROGRAM, *flags, hooks=hooks)) == gaps


def test_a_debug_file_makes_up_for_stripping(work):
    shutil.copy(compile_program(PROGRAM), work / "prog")
    must(["objcopy", "--only-keep-debug", "prog", "prog.debug"], cwd=work)
    must(["objcopy", "--strip-all", "--add-gnu-debuglink=prog.debug", "prog"], cwd=work)
    assert gaps_of(work / "prog") == set()


@pytest.mark.root
def test_the_fix_for_a_setuid_program_works_as_printed(work):
    program = work / "it's $HOME"
    shutil.copy(compile_program(PROGRAM), program)
    program.chmod(0o4755)
    fix = findings(as_user([*DOCTOR, program]))["loading"]["fix"]
    must(as_user(["sh", "-c", fix]), cwd=work)
    assert findings(as_user([*DOCTOR, work / "unprivileged-copy"]))["loading"]["verdict"] == "ok"


def test_a_script_names_its_interpreter(work):
    (work / "tool").write_text("#!/bin/sh\n")
    assert "/bin/sh" in findings([*DOCTOR, work / "tool"])["program"]["text"]


@pytest.mark.parametrize("name", ["no-such-program", "notes.txt", "."])
def test_what_is_not_a_program_is_refused_in_one_line(work, name):
    (work / "notes.txt").write_text("hello\n")
    status, out, err = pmcb("doctor", name, cwd=work)
    assert (status, out, err.count("\n")) == (2, "", 1) and name in err


def test_list_shows_only_what_opens():
    assert ("instructions" in listed()) == has_pmu()
    assert set(listed(wrapper=without_perf([]))) == {"wall", "cpu", "page-faults"}


def test_list_all_says_why_an_event_does_not_open():
    event = listed("--all", wrapper=without_perf([]))["cycles"]
    assert not event["available"] and "PERFMON" in event["reason"] and event["alias"] == "cpu-cycles"


@traced
def test_list_has_libpfm4s_events_and_descriptions():
    events = listed("inst_retired", wrapper=fakepmu(), env={"LIBPFM_FORCE_PMU": "skl"})
    assert "instructions retired" in events["INST_RETIRED:ANY_P"]["description"].lower()
    assert "cycles" not in events


def test_list_explains_an_empty_result():
    status, _, err = pmcb("list", "no-such-event")
    assert status == 0 and "no event matches 'no-such-event'" in err
