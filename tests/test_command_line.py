"""What holds for every command: help, suggestions, colour, closed pipes, and text that stays text."""

import csv
import io
import json
import os
import re
import subprocess

import pytest

from support import COLLECT, PMCB, must, pmcb, report, run
from support.synthetic import Run, merge
from support.terminal import on_terminal, without_colour

pytestmark = pytest.mark.collector
HOSTILE = b'=cmd|"x",\x1b[2J\x1b]0;t\x07\r\n\xff\xc2\x9b\xe2\x80\xae</script>\xe6\x97\xa5'
VIEWS = ["--limit=0", "--tree", "--by=caller", "--by=thread", "--by=process", "--by=host", "--by=rank"]
VIEWS += ["--regions", "--distribution", "--waits", "--markers"]


def commands():
    listing = must([PMCB, "--help"]).split("Commands:")[1].split("Examples:")[0]
    return re.findall(r"^  (\w+)", listing, re.M)


@pytest.fixture(scope="module")
def recording(module_work):
    """Every text in it is HOSTILE."""
    known = Run(host=HOSTILE, boot_id="boot", notices=[HOSTILE])
    thread = known.thread(name=HOSTILE, command=HOSTILE, events=[dict(name=HOSTILE)], every=1, rank=0)
    main = thread.function("main", calls=1, cpu=100, counts=[1])
    call = thread.call(HOSTILE, main, calls=2, cpu=900, blocked=50, counts=[1])
    region = thread.region(HOSTILE, calls=1, cpu=900, counts=[1])
    thread.enter(main).begin(region).enter(call, after=10).marker(HOSTILE).wait(50).exit(after=500)
    thread.enter(call, after=10).exit(after=450).end(region).exit(after=80)
    return merge(module_work, known)


def readers(recording):
    exports = [["export", "--format", kind, "-o", "-", recording] for kind in ("folded", "callgrind")]
    diffs = [["diff", *options, recording, recording] for options in ([], ["--paths"], ["--json"])]
    return [*(["report", view, recording] for view in [*VIEWS, "--json", "--csv"]), *exports, *diffs]


def test_every_command_has_help_with_examples():
    assert {"collect", "report", "export", "diff", "drill", "top", "doctor", "list", "flags"} <= set(
        commands()
    )
    for command in commands():
        status, out, err = pmcb(command, "--help")
        assert (status, err) == (0, "") and out.startswith(f"Usage: pmcb {command}")
        assert re.search(rf"pmcb[ -]{command}", out.split("Examples:")[1])
        assert must([PMCB, "help", command]) == must([PMCB, command, "-h"]) == out
    assert must([COLLECT, "--help"]) == must([PMCB, "collect", "--help"])


def test_examples_use_only_options_that_exist():
    manuals = {command: must([PMCB, command, "--help"]).split("Examples:") for command in commands()}
    for _, examples in manuals.values():
        for command, words in re.findall(r"^  \S*.*?pmcb[ -](\w+)((?: (?!-- )[^ |&)\n]+)*)", examples, re.M):
            for option in re.findall(r" (--[a-z-]+)", words):
                assert re.search(rf" {option}\s", manuals[command][0]), f"pmcb {command} {option}"


def test_every_command_refuses_an_unknown_option_in_one_line():
    for command in commands():
        status, out, err = pmcb(command, "--hlep")
        assert (status, out, err) == (2, "", "pmcb: unknown option --hlep; did you mean --help?\n")


@pytest.mark.parametrize(
    "words, advice",
    [
        ("reprot", "did you mean 'pmcb report'?"),
        ("record", "did you mean 'pmcb collect'?"),
        ("xyzzy", "'pmcb --help' lists the commands"),
        ("/bin/true", "'pmcb collect -- /bin/true'"),
        ("report --jsno", "did you mean --json?"),
        ("report -json", "did you mean --json?"),
        ("report --dist", "did you mean --distribution?"),
        ("report --callers", "did you mean --by caller?"),
        ("report --json=yes", "takes no argument"),
        ("report --event", "write --event NAME"),
        ("report a b", "unexpected argument 'b'"),
        ("report", "make one with 'pmcb-collect -- COMMAND'"),
        ("export --format prof", "did you mean 'pprof'?"),
        ("export --format svg", "callgrind or folded"),
        ("diff one", "give OLD NEW"),
        ("diff --fail-above x a b", "percentage"),
    ],
)
def test_a_mistake_gets_one_line_with_the_fix(work, words, advice):
    status, out, err = pmcb(*words.split(), cwd=work)
    assert (status, out, err.count("\n")) == (2, "", 1) and advice in err


def test_a_mistake_before_a_command_to_run_exits_125(work):
    assert run([COLLECT, "--evrey", "4", "--", "true"], cwd=work).status == 125


def test_version_names_the_formats():
    assert re.fullmatch(r"pmcb \d+\.\d+\.\d+\nreads recordings up to format 1.*\n", must([PMCB, "--version"]))
    assert must([COLLECT, "--version"]) == must([PMCB, "--version"])


def test_colour_is_only_for_a_terminal_that_wants_it(recording):
    for words in ["--help"], ["report", recording], ["diff", recording, recording], ["doctor"], ["list"]:
        assert "\x1b" not in "".join(pmcb(*words)[1:])
        assert "\x1b" not in on_terminal([PMCB, *words], env={"NO_COLOR": "1"})[1]
        assert "\x1b" not in on_terminal([PMCB, *words], env={"TERM": "dumb"})[1]
    assert "\x1b[1m" in on_terminal([PMCB, "report", recording])[1]


def test_users_text_cannot_drive_the_terminal(recording):
    for words in readers(recording):
        status, output = on_terminal([PMCB, *words], columns=400)
        assert status == 0 and "cmd|" in output.split("\npmcb: ")[0], words
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", without_colour(output)), words
    assert r"'\x1b[2J'" in pmcb("\x1b[2J").err


def test_json_keeps_users_text_and_is_valid_utf8(recording):
    expected = HOSTILE.decode(errors="replace")
    profile = json.loads(
        subprocess.run([PMCB, "report", "--json", recording], capture_output=True).stdout.decode()
    )
    assert profile["threads"][0]["name"] == profile["regions"][0]["name"] == profile["events"][2] == expected
    assert report(recording).calls(expected) == 2 and profile["markers"][0]["text"] == expected


def test_csv_holds_no_formulas(recording):
    for view in VIEWS:
        table = list(csv.reader(io.StringIO(must([PMCB, "report", "--csv", view, recording]))))
        cells = [cell for row in table for cell in row]
        assert len({len(row) for row in table}) == 1, view
        assert any("cmd|" in cell for cell in cells) and not any(
            cell.startswith(tuple("=+-@\t\r")) for cell in cells
        )


@pytest.mark.parametrize("threads", [0, 1])
def test_an_empty_recording_is_read_like_any_other(work, threads):
    empty = Run()
    for _ in range(threads):
        empty.thread(flags=0, rank=0)
    path = merge(work, empty)
    for words in [*readers(path), ["export", "--format=pprof", "-o", work / "out", path]]:
        status, out, err = pmcb(*words)
        is_refused = words[0] == "diff" or (threads == 0 and "--by=rank" in words)
        assert status == 2 * is_refused and err and not re.search(r"\b(nan|inf)\b", out), words


def with_stdout(descriptor, words):
    result = subprocess.run([PMCB, *words], stdout=descriptor, stderr=subprocess.PIPE, errors="replace")
    return result.returncode, [line for line in result.stderr.splitlines() if "cmd|" not in line]


def test_a_closed_pipe_ends_a_command_quietly(recording):
    reading, writing = os.pipe()
    os.close(reading)
    for words in [*readers(recording), ["--help"], ["list"], ["flags"]]:
        assert with_stdout(writing, words) == with_stdout(subprocess.DEVNULL, words), words
    os.close(writing)


def test_a_full_disk_is_an_error(recording):
    with open("/dev/full", "w") as full:
        for words in readers(recording):
            status, complaints = with_stdout(full, words)
            assert status == 2 and sum("No space left" in line for line in complaints) == 1, words


def test_an_export_is_not_poured_onto_a_terminal(recording):
    status, output = on_terminal([PMCB, "export", "--format", "pprof", recording])
    assert status == 2 and "add -o profile.pb.gz" in output
