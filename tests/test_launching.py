"""pmcb-collect runs a command as the shell would, and refuses bad input before it starts."""

import os
import pwd
import shutil
import signal
import stat

import pytest
from support import BUILD, COLLECT, PMCB, SHIM, as_user, compile_program, must, need, record, report, run
from support.puppet import Background, Puppet, puppet_program

pytestmark = pytest.mark.collector

QUIET = [COLLECT, "--no-ftrace", "--quiet"]


def names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_streams_belong_to_the_command_and_the_summary_goes_to_stderr(work):
    status, out, err = run([PMCB, "collect", "--", puppet_program()], cwd=work, stdin="work 100000\n")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines()[1:]] == ["done"]
    assert "step" in err and "profile.pmcb" in err
    assert report(work / "profile.pmcb").calls("step") == 100000
    assert names(work) == ["profile.pmcb"]
    assert stat.S_IMODE((work / "profile.pmcb").stat().st_mode) == 0o600


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143)])
def test_exits_with_the_status_of_the_command(work, script, status):
    assert run([*QUIET, "--", "sh", "-c", script], cwd=work).status == status
    assert len(report(work / "profile.pmcb")["processes"]) == 1


@pytest.mark.parametrize(
    "command, status, advice",
    [
        ("./absent", 127, "no such file"),
        ("here", 127, "write ./here"),
        ("./crlf", 127, "line ends"),
        ("./plain", 126, "Permission denied"),
        ("/", 126, "Permission denied"),
    ],
)
def test_a_command_that_cannot_start_leaves_nothing_behind(work, command, status, advice):
    for name, mode in [("here", 0o755), ("crlf", 0o755), ("plain", 0o644), ("profile.pmcb", 0o644)]:
        (work / name).write_bytes(b"#!/bin/sh\r\n")
        (work / name).chmod(mode)
    before = names(work)
    result = run([*QUIET, "--", command], cwd=work)
    assert result.status == status
    assert advice in result.err and result.err.count("\n") == 1
    assert names(work) == before


@pytest.mark.parametrize(
    "options, env, words",
    [
        (["--every", "0"], {}, ["PMCB_EVERY", "'0'"]),
        ([], {"PMCB_EVERY": "lots"}, ["PMCB_EVERY", "lots"]),
        ([], {"PMCB_EVRY": "1"}, ["PMCB_EVRY", "PMCB_EVERY"]),
        (["--evry", "1"], {}, ["--evry", "--every"]),
        (["--events", "page-fualts"], {}, ["page-fualts", "page-faults"]),
        (["--timeline", "big"], {}, ["PMCB_TIMELINE", "big"]),
        (["--dir", "/proc/pmcb"], {}, ["/proc/pmcb", "--dir"]),
        (["--dir", "/dev/null"], {}, ["/dev/null", "--dir"]),
        (["-o", "absent/r.pmcb"], {}, ["absent/r.pmcb"]),
        (["-o", "."], {}, ["directory"]),
        (["-o", "/dev/null"], {}, ["/dev/null"]),
        (["-o", "-"], {}, ["-o"]),
        (["--user", "no such user"], {}, ["no such user"]),
        (["--ftrace", "absent.txt"], {}, ["absent.txt"]),
        (["--kernel-events", "sched"], {}, ["--no-ftrace"]),
        (["--follow"], {}, ["--follow"]),
        (["r.pmcb"], {}, ["r.pmcb", "-o"]),
    ],
)
def test_bad_input_is_refused_in_one_line_before_the_command_starts(work, options, env, words):
    status, out, err = run([*QUIET, *options, "--", "echo", "ran"], cwd=work, env=env)
    assert (status, out, err.count("\n")) == (125, "", 1), err
    assert all(word in err for word in words), err
    assert names(work) == []


def test_an_option_overrides_its_variable_and_event_names_may_be_untidy(work):
    options = ["--every", "7", "--events", " Page-Faults , MINOR-faults "]
    profile = record(work, puppet_program(), options=options, every="wrong").profile
    assert profile["every"] == 7
    assert profile["events"] == ["wall", "cpu", "Page-Faults", "MINOR-faults"]


def test_signals_and_descriptors_reach_the_command_unchanged(work):
    awkward = ["env", "--ignore-signal=CHLD,HUP,PIPE", "--block-signal=USR1"]
    streams = ["sh", "-c", 'exec "$@" 7</dev/null <&- 2>&-', "-"]
    for wrapper in ([], [*streams, *awkward]):
        state = ["grep", "-E", "^Sig(Blk|Ign|Pnd)", "/proc/self/status"]
        assert must([*wrapper, COLLECT, "--", *state], cwd=work) == must([*wrapper, *state])
        listing = ["ls", "/proc/self/fd"]
        seen = must([*wrapper, COLLECT, "--", *listing], cwd=work).split()
        assert [fd for fd in seen if int(fd) < 100] == must([*wrapper, *listing]).split()
        assert report(work / "profile.pmcb")["processes"][0]["command"] == "ls /proc/self/fd"


@pytest.mark.unsanitized
def test_the_users_own_preload_is_kept(work):
    library = compile_program(
        "int getuid(void) { return 4242; }", "-shared", "-fPIC", hooks=None, name="u.so"
    )
    program = compile_program(
        '#include <stdio.h>\nint getuid(void); int main(void) { printf("%d", getuid()); }'
    )
    recording = record(work, program, env={"LD_PRELOAD": f"{library} {SHIM}"})
    assert recording.out == "4242"
    assert recording.profile.calls("main") == 1


def test_a_program_built_with_address_sanitizer_runs(work):
    assert (
        record(work, compile_program("int main(void) { return 0; }", "-fsanitize=address")).profile.calls(
            "main"
        )
        == 1
    )


@pytest.mark.parametrize("prefix, libraries", [("usr", "lib"), ("a b:c$LIB", "lib64")])
def test_finds_its_shim_under_any_prefix(work, prefix, libraries):
    for directory, source in [("bin", BUILD / "pmcb"), (libraries, SHIM)]:
        (work / prefix / directory).mkdir(parents=True)
        shutil.copy(source, work / prefix / directory)
    command = [work / prefix / "bin" / "pmcb", "collect", "-q", "--no-ftrace", "--"]
    out = must([*command, "sh", "-c", 'echo "$LD_PRELOAD"; "$0"', puppet_program()], cwd=work)
    assert report(work / "profile.pmcb").calls("main") == 1
    assert os.path.exists(out.splitlines()[0]) == (prefix == "usr"), "an alias is removed afterwards"


def test_the_previous_recording_is_kept(work):
    for steps in (1, 2):
        err = run([COLLECT, "--no-ftrace", "--", puppet_program()], cwd=work, stdin=f"work {steps}\n").err
    assert "profile.pmcb.old" in err
    assert [report(work / name).calls("step") for name in ("profile.pmcb.old", "profile.pmcb")] == [1, 2]


def test_two_runs_at_once_in_one_directory_stay_apart(work):
    with Puppet(work, "-o", "a.pmcb") as first, Puppet(work, "-o", "b.pmcb") as second:
        first.do("work 1")
        second.do("work 2")
        assert (first.finish(), second.finish()) == (0, 0)
    assert [report(work / name).calls("step") for name in ("a.pmcb", "b.pmcb")] == [1, 2]


def test_waits_for_a_daemon_and_says_so(work):
    with Puppet(work) as puppet:
        puppet.do("work 5", "daemon")
        puppet.says(f"waiting for what it left running (pid {puppet.pid})")
        puppet.do("work 7")
        assert puppet.finish() == 0
    assert report(work / "profile.pmcb").calls("step") == 12


@pytest.mark.parametrize("how", ["--no-wait", "Ctrl-C"])
def test_a_daemon_can_be_left_running(work, how):
    with Puppet(work, *([how] if how == "--no-wait" else [])) as puppet:
        puppet.do("work 5", "daemon")
        if how == "Ctrl-C":
            puppet.says("waiting for")
            os.killpg(puppet.process.pid, signal.SIGINT)
        assert puppet.wait() == 0
        assert "still running" in puppet.err
        puppet.do("work 100000", "threads 3")
        puppet.finish()
        assert not puppet.arena.exists()
    assert report(work / "profile.pmcb").calls("step") >= 5
    assert names(work) == ["profile.pmcb"]


def test_what_a_daemon_runs_after_the_recording_leaves_no_trace(work):
    script = '(read line <&3; "$0" <&-; echo ended; ls) &'
    with Background(
        [*QUIET, "--no-wait", "--", "sh", "-c", f"exec 3<&0; {script}", puppet_program()], work
    ) as job:
        assert job.wait() == 0
        said = job.err
        job.process.stdin.close()
        assert job.process.stdout.read().split()[1:] == [b"ended", b"profile.pmcb"]
        assert job.err == said


def test_other_signals_are_passed_on(work):
    with Puppet(work) as puppet:
        puppet.process.send_signal(signal.SIGUSR1)
        assert puppet.wait() == 128 + signal.SIGUSR1
        assert "ended by signal" in puppet.err


def test_a_static_binary_explains_its_empty_profile(work):
    recording = record(work, compile_program("int main(void) { return 0; }", "-static"))
    assert recording.err.count("statically linked") == 1
    assert "statically linked" in "".join(run([PMCB, "report", recording.path])[1:])


def test_a_binary_without_hooks_and_a_script_explain_themselves(work):
    assert "pmcb flags" in record(work, "true").err
    (work / "job").write_text("#!/bin/sh\ntrue\n")
    (work / "job").chmod(0o755)
    assert "is a script" in record(work, "./job").err


def test_a_binary_of_another_architecture_explains_itself(work):
    image = bytearray(puppet_program().read_bytes())
    image[18:20] = (43).to_bytes(2, "little")  # e_machine: SPARC
    (work / "foreign").write_bytes(image)
    (work / "foreign").chmod(0o755)
    result = run([*QUIET, "--", "./foreign"], cwd=work)
    assert result.status == 126 and "another architecture" in result.err


@pytest.mark.root
def test_a_setuid_binary_explains_its_empty_profile(work):
    if os.statvfs(work).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary directory is mounted nosuid")
    program = shutil.copy(compile_program("int main(void) { return 0; }"), work)
    os.chown(program, pwd.getpwnam("nobody").pw_uid, -1)
    os.chmod(program, 0o4755)
    recording = record(work, program)
    assert "is setuid" in recording.err
    assert recording.profile["functions"] == []


def test_without_permission_for_ftrace_it_says_so_once_and_records_the_rest(work):
    recording = record(work, shutil.copy(puppet_program(), work), user=True)
    assert recording.err.count("recording without kernel events") == 1
    assert recording.profile.calls("main") == 1


@pytest.mark.root
def test_user_drops_every_privilege_and_owns_the_recording(work):
    need("setpriv")
    nobody = pwd.getpwnam("nobody")
    script = 'grep -E "^(Uid|Gid|Groups|CapEff)" /proc/self/status; echo $USER $HOME; ./puppet >/dev/null'
    shutil.copy(puppet_program(), work)
    options = ["--user", "nobody"]
    recording = record(work, ["sh", "-c", script], options=options, wrapper=["setpriv", "--groups=0,4"])
    uids, gids, groups, capabilities, variables = (line.split() for line in recording.out.splitlines())
    assert set(uids[1:]) == {str(nobody.pw_uid)}
    assert set(gids[1:]) == set(groups[1:]) == {str(nobody.pw_gid)}
    assert int(capabilities[1], 16) == 0
    assert variables == ["nobody", nobody.pw_dir]
    assert recording.path.stat().st_uid == nobody.pw_uid
    assert recording.profile.calls("main") == 1


@pytest.mark.root
def test_user_can_neither_change_nor_replace_the_directory(work):
    script = 'd=${PMCB_RUN%/*}; ! touch "$d/new" && ! rm -f "$PMCB_RUN" && ! mv "$d" "$d.moved" && echo "$d"'
    recording = record(work, ["sh", "-c", script], options=["--user", "nobody"])
    assert not os.path.exists(recording.out.strip())
    refused = run([*QUIET, "--user", "nobody", "--dir", "raw", "--", "echo", "ran"], cwd=work)
    assert (refused.status, refused.out) == (125, "") and "replace" in refused.err
    work.chmod(0o755)
    assert run([*QUIET, "--user", "nobody", "--dir", "raw", "--", "true"], cwd=work).status == 0


@pytest.mark.root
def test_user_needs_root(work):
    result = run(as_user([*QUIET, "--user", "root", "--", "echo", "ran"]), cwd=work)
    assert (result.status, result.out) == (125, "") and "sudo" in result.err


def test_the_command_finds_its_directory_empty_and_may_clear_it(work):
    script = 'ls -A; "$0" >/dev/null; find . -mindepth 1 -delete; "$0" >/dev/null'
    assert must([*QUIET, "--", "sh", "-c", script, puppet_program()], cwd=work) == ""
    assert report(work / "profile.pmcb").calls("main") == 2


def test_ctrl_c_ends_a_shells_loop(work):
    loop = ["bash", "-c", 'for round in 1 2; do "$@"; echo again >&2; done', "-"]
    with Puppet(work, "--quiet", wrap=lambda command: [*loop, *command]) as puppet:
        puppet.do("work 5")
        os.killpg(puppet.process.pid, signal.SIGINT)
        assert puppet.wait() == 128 + signal.SIGINT and "again" not in puppet.err
    assert report(work / "profile.pmcb").calls("step") == 5


def test_a_descendant_built_with_address_sanitizer_runs(work):
    program = compile_program("int main(void) { return 0; }", "-fsanitize=address")
    assert record(work, ["sh", "-c", '"$0" && echo passed', program]).out == "passed\n"
