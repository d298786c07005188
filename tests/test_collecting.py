"""pmcb-collect without a command, and pmcb pause and resume."""

import os
import signal

import pytest
from support import COLLECT, SHIM, must, pmcb, report, run, with_tracefs
from support.puppet import Background, Puppet, puppet_program

pytestmark = pytest.mark.collector


def run_alone(work, steps, **env):
    must([puppet_program()], cwd=work, env={"LD_PRELOAD": SHIM, **env}, stdin=f"work {steps}\n")


def collect(work, *arguments, **options):
    """Returns the calls of step() in the result, and what was said."""
    status, _, err = run([COLLECT, *arguments], cwd=work, **options)
    assert status == 0, err
    return report(work / "profile.pmcb").calls("step"), err


def test_the_default_directory_holds_one_run(work):
    run_alone(work, 10)
    run_alone(work, 20)
    steps, err = collect(work)
    assert steps == 20 and "merged 1 run " in err
    assert collect(work, "pmcb.data.old")[0] == 10
    assert (work / "pmcb.data").is_dir()


def test_runs_in_a_named_directory_are_added_and_counted(work):
    run_alone(work, 10, PMCB_DIR="raw")
    steps, err = collect(work, "-q", "--dir", "raw", "--", puppet_program(), stdin="work 20\n")
    assert steps == 30 and "merged 2 runs" in err
    steps, err = collect(work, env={"PMCB_DIR": "raw"})
    assert steps == 30 and "merged 2 runs" in err


def test_directories_and_recordings_merge_and_nothing_counts_twice(work):
    run_alone(work, 10, PMCB_DIR="a")
    run_alone(work, 20, PMCB_DIR="b")
    must([COLLECT, "-o", "a.pmcb", "a"], cwd=work)
    steps, err = collect(work, "a.pmcb", "b", "a")
    assert steps == 30 and "merged 2 runs" in err


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([], ["pmcb.data", "--"]),
        (["absent"], ["absent"]),
        (["empty"], ["empty"]),
        (["notes.txt"], ["notes.txt"]),
        (["/bin/true"], ["pmcb-collect -- /bin/true"]),
        (["--every", "1", "./app"], ["--every", "-- ./app"]),
        (["--kernel-events", "sched", "empty"], ["--follow"]),
        (["--ftrace", "notes.txt"], ["notes.txt"]),
        (["--ftrace-clock", "mono"], ["--ftrace"]),
    ],
)
def test_bad_input_gets_one_line(work, arguments, words):
    (work / "empty").mkdir()
    (work / "notes.txt").write_text("not a recording, nor a trace\n" * 10)
    status, _, err = run([COLLECT, *arguments], cwd=work)
    assert (status, err.count("\n")) == (2, 1), err
    assert all(word in err for word in words), err
    assert sorted(os.listdir(work)) == ["empty", "notes.txt"]


@pytest.mark.parametrize("standalone", [True, False])
def test_a_run_that_is_still_going_gives_a_snapshot_and_goes_on(work, standalone):
    with Puppet(work, "-o", "whole.pmcb", standalone=standalone, every=1) as puppet:
        puppet.do("work 50000")
        steps, err = collect(work)
        assert steps == 50000 and "snapshot" in err
        assert report(work / "profile.pmcb")["lost"] == 0
        puppet.do("work 7")
        assert puppet.finish() == 0
    steps, err = collect(work, *([] if standalone else ["whole.pmcb"]))
    assert steps == 50007 and "snapshot" not in err


@pytest.mark.parametrize("ending", ["exit", "Ctrl-C"])
def test_follow_stays_until_the_end(work, ending):
    with Puppet(work, standalone=True, every=1) as puppet:
        puppet.do("work 100000")
        with Background([COLLECT, "--follow"], work) as follower:
            follower.says("following 1 run")
            puppet.do("work 200000")
            if ending == "exit":
                puppet.finish()
            else:
                follower.process.send_signal(signal.SIGINT)
            assert follower.wait() == 0
            assert ("snapshot" in follower.err) == (ending == "Ctrl-C")
    profile = report(work / "profile.pmcb")
    assert (profile.calls("step"), profile["lost"]) == (300000, 0)


def test_follow_traces_the_kernel(work):
    with Puppet(work, standalone=True) as puppet:
        with Background(with_tracefs([COLLECT, "--follow"]), work) as follower:
            follower.says("following 1 run")
            puppet.do("threads 200")
            puppet.finish()
            assert follower.wait() == 0
    assert any(wait.get("waker") == "puppet" for wait in report(work / "profile.pmcb")["waits"])


@pytest.mark.parametrize("name", ["pid", "collector", "directory", "nothing"])
def test_pause_and_resume_from_outside(work, name):
    with Puppet(work, standalone=name != "collector", paused=1) as puppet:
        target = {"pid": [puppet.pid], "collector": [puppet.process.pid], "directory": ["pmcb.data"]}
        for verb, steps in [(None, 1), ("resume", 20), ("pause", 300), ("resume", 4000), ("resume", 50000)]:
            if verb:
                result = pmcb(verb, *target.get(name, []), cwd=work)
                assert result.status == 0, result.err
            puppet.do(f"work {steps}")
        assert puppet.finish() == 0
    if name != "collector":
        collect(work)
    assert report(work / "profile.pmcb").calls("step") == 54020


def test_pause_says_what_it_could_not_find(work):
    run_alone(work, 1, PMCB_DIR="ended")
    cases = {"": "nothing is recording", "ended": "finished run", "absent": "absent"}
    for name, words in {**cases, str(os.getpid()): "not being recorded", "99999999": "no process"}.items():
        status, _, err = pmcb("pause", *name.split(), cwd=work)
        assert (status, err.count("\n")) == (2, 1) and words in err, err
