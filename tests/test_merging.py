"""Merging directories and recordings, and what happens to the files."""

import os
import shutil
import stat

import pytest
from support import COLLECT, must, report, run
from support import synthetic as s

pytestmark = pytest.mark.collector


def busy_run(calls=50, host="host", **thread_values):
    one = s.Run(host)
    thread = one.thread(every=1, **thread_values)
    step = thread.function("step", calls=calls, cpu=calls * 10)
    for _ in range(calls):
        thread.enter(step, after=1).exit(after=10)
    return one


def collect(work, *inputs, output="profile.pmcb"):
    return run([COLLECT, "-o", output, *inputs], cwd=work)


def merged(work, *inputs, output="profile.pmcb"):
    status, _, err = collect(work, *inputs, output=output)
    assert status == 0, err
    return report(work / output, "--distribution")


def timed_calls(profile):
    return profile.function("step")["distribution"]["wall"]["count"]


def test_runs_in_one_directory_are_added_and_counted(work):
    for calls in (1, 20, 300):
        busy_run(calls).write(work / "data")
    assert "3 runs" in collect(work, "data").err
    assert report(work / "profile.pmcb").calls("step") == 321


def test_a_run_given_twice_counts_once(work):
    busy_run().write(work / "data")
    shutil.copytree(work / "data", work / "copy")
    once = merged(work, "data", output="once.pmcb")
    assert (once.calls("step"), timed_calls(once), once["lost"]) == (50, 50, 0)
    assert merged(work, "data", "copy", "once.pmcb", "data/") == once


def test_recordings_merge_after_their_binaries_are_gone(work):
    library = s.library_of(work, ("step",))
    for host, calls in (("a", 3), ("b", 40)):
        busy_run(calls, host).write(work / host, library)
        merged(work, host, output=f"{host}.pmcb")
    for directory in work.glob("names*"):
        shutil.rmtree(directory)
    profile = merged(work, "a.pmcb", "b.pmcb", output="a.pmcb")
    assert profile.function("step")["calls"] == timed_calls(profile) == 43
    assert [(process["host"], process["pid"]) for process in profile["processes"]] == [("a", 100), ("b", 100)]


def test_merging_again_fills_in_names_that_were_missing(work):
    busy_run().write(work / "data")
    (binary,) = work.glob("names*/app")
    binary.rename(work / "elsewhere")
    unnamed = merged(work, "data")
    assert unnamed["functions"][0]["name"].startswith("app+0x") and len(unnamed["notices"]) == 1
    (work / "elsewhere").rename(binary)
    named = merged(work, "profile.pmcb")
    assert named.calls("step") == 50 and named["notices"] == []


@pytest.mark.parametrize("order", [("early", "late"), ("late", "early")])
def test_the_latest_state_of_a_thread_wins(work, order):
    one = busy_run(10, ending=s.RUNNING)
    one.write(work / "early")
    thread = one.threads[0]
    thread.enter(1, after=1).exit(after=10)
    thread.nodes[1].calls, thread.values["ending"] = 11, s.EXITED
    one.write(work / "late")
    profile = merged(work, *order)
    assert (profile.calls("step"), timed_calls(profile), profile["lost"]) == (11, 11, 0)
    assert [thread["ending"] for thread in profile["threads"]] == ["exited"]


def test_missing_records_are_counted_as_lost(work):
    one = busy_run()
    thread = one.threads[0]
    one.write(work / "data", packets=[thread.packet(10, 30), thread.packet(20, 40), thread.packet(60, 96)])
    profile = merged(work, "data")
    assert (profile.calls("step"), timed_calls(profile)) == (50, 33)
    assert (profile["lost"], profile["trimmed"]) == (34, 0)
    assert "34 of 100 timeline records were lost" in profile["notices"][0]["text"]


def test_what_the_size_limit_trimmed_is_told_apart_and_is_not_damage(work):
    busy_run(2000).write(work / "data", limit=3000)
    for profile in (merged(work, "data", output="first.pmcb"), merged(work, "first.pmcb")):
        assert profile.calls("step") == 2000 and 300 < timed_calls(profile) < 400
        assert profile["lost"] == profile["trimmed"] == 4000 - 2 * timed_calls(profile)
        assert all("size limit" in notice["text"] for notice in profile["notices"]) and profile["notices"]


def test_a_rank_that_was_killed_on_another_host_is_not_missed_silently(work):
    busy_run(5, "a").write(work / "data")
    killed = busy_run(70, "b")
    killed.write(work / "data", packets=killed.threads.pop().packets())
    profile = merged(work, "data")
    text = "\n".join(notice["text"] for notice in profile["notices"])
    assert profile.calls("step") == 5
    assert (
        "1 thread is left out" in text and "no thread was found for 1 of the 2 runs, the first on b" in text
    )


def test_the_file_is_private_and_the_previous_one_is_kept(work):
    for calls in (1, 2):
        busy_run(calls).write(work / f"data{calls}")
        must(["sh", "-c", 'umask 0; exec "$@"', "-", COLLECT, f"data{calls}"], cwd=work)
    assert sorted(path.name for path in work.glob("profile*")) == ["profile.pmcb", "profile.pmcb.old"]
    assert stat.S_IMODE((work / "profile.pmcb").stat().st_mode) == 0o600
    assert [report(work / name).calls("step") for name in ("profile.pmcb.old", "profile.pmcb")] == [1, 2]


@pytest.mark.parametrize(
    "inputs, cause",
    [
        (["empty"], "empty"),
        (["data", "missing"], "No such file"),
        (["data", "notes"], "not a pmcb recording"),
    ],
)
def test_a_failed_merge_leaves_the_previous_file(work, inputs, cause):
    busy_run().write(work / "data")
    (work / "empty").mkdir()
    (work / "notes").write_text("hello")
    (work / "profile.pmcb").write_text("previous")
    status, _, err = collect(work, *inputs)
    assert status == 2 and cause in err and err.count("\n") == 1
    assert [(path.name, path.read_text()) for path in work.glob("profile*")] == [("profile.pmcb", "previous")]


def test_a_write_that_fails_leaves_no_part_of_a_file(work):
    busy_run(5000).write(work / "data")
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "-"]
    status, _, err = run([*limited, COLLECT, "data"], cwd=work)
    assert status == 2 and "cannot write profile.pmcb" in err
    assert not list(work.glob("profile*")) and list(work.glob("data/*.run"))


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink("target", path)])
def test_only_a_file_is_replaced_by_the_output(work, make):
    busy_run().write(work / "data")
    (work / "target").write_text("untouched")
    make(work / "out")
    kind = stat.S_IFMT((work / "out").lstat().st_mode)
    status, _, err = collect(work, "data", output="out")
    assert status == 2 and "name a file" in err
    assert (
        stat.S_IFMT((work / "out").lstat().st_mode) == kind and (work / "target").read_text() == "untouched"
    )


def test_links_and_pipes_planted_in_a_directory_are_not_opened(work):
    busy_run(5).write(work / "data")
    (work / "data" / "link.run").symlink_to(busy_run(100).write(work / "private"))
    os.mkfifo(work / "data" / "pipe.run")
    os.mkfifo(work / "data" / "pipe.timeline")
    profile = merged(work, "data")
    assert profile.calls("step") == 5
    damage = [notice["text"] for notice in profile["notices"] if notice["level"] == "damage"]
    assert len(damage) == 3 and "link.run is a symbolic link" in damage[0]


def test_a_short_write_in_a_run_costs_only_that_thread(work):
    one = s.Run()
    for calls in (1, 20, 300):
        one.thread().function("step", calls=calls)
    path = one.write(work / "data")
    data = path.read_bytes()
    _, offset, length = list(s.chunks_in(data))[2]
    kept, rest = offset + length // 2, offset + length
    path.write_bytes(data[:kept] + data[rest:])
    profile = merged(work, "data")
    assert profile.calls("step") == 301
    assert any(path.name in notice["text"] for notice in profile["notices"] if notice["level"] == "damage")


def test_fields_chunks_and_nodes_of_later_versions_are_skipped(work):
    one = busy_run(5)
    one.threads[0].add(40, calls=9, cpu=9)
    path = one.write(work / "data")
    library = s.library_for(work, one)
    later = one.threads[0].encode(library) + s.varints(99 << 1, 5, 98 << 1 | 1, 2) + b"hi"
    path.write_bytes(path.read_bytes() + s.chunk(77, b"later") + s.chunk(s.CHUNK_THREAD, later))
    profile = merged(work, "data")
    assert profile["calls"] == 5 and profile["notices"] == []
