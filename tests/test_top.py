"""pmcb top shows the rates of a running program, on a terminal or as text."""

import os
import re
import shlex

import pytest
from support import COLLECT, PMCB, SHIM, compile_program, must, need, pmcb, report, run, wait_until
from support.puppet import Background, Puppet

pytestmark = pytest.mark.collector


def rows(screen):
    """Each row below the titles, as its words."""
    lines = screen.splitlines()
    start = next((at for at, line in enumerate(lines) if "self" in line and "calls" in line), len(lines))
    return [
        line.split() for line in lines[start + 1 :] if line.strip() and "q quit" not in line
    ]  # noqa: E203


def functions(screen):
    return [row[-2] for row in rows(screen) if len(row) > 2]


class Terminal:
    """A tmux server of our own, with one window."""

    def __init__(self, work):
        need("tmux")
        self.work = work

    def tmux(self, *words):
        command = ["tmux", "-S", self.work / "tmux.socket", "-f", "/dev/null", *words]
        return run(command, cwd=self.work, env={"SHELL": "/bin/sh"}).out

    def start(self, *arguments):
        top = shlex.join([str(PMCB), "top", "--interval", "0.2", *map(str, arguments)])
        script = (
            f'before=$(stty -g); {top}; echo "status $?"; [ "$(stty -g)" = "$before" ] && echo restored; cat'
        )
        self.tmux("new-session", "-d", "-x", "120", "-y", "24", f"trap : INT; {script}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def until(self, condition):
        return wait_until(
            lambda: (screen := self.tmux("capture-pane", "-p")) and condition(screen) and screen
        )


@pytest.fixture
def terminal(work):
    terminal = Terminal(work)
    yield terminal
    terminal.tmux("kill-server")


def test_keys_sort_and_show_the_tree(work, terminal):
    with Puppet(work, standalone=True) as puppet:
        puppet.do("finale")
        puppet.send("serve")
        terminal.start(puppet.pid)
        screen = terminal.until(lambda screen: "calls/s" in screen and functions(screen)[:1] == ["burn"])
        assert f"pid {puppet.pid}" in screen and "finale" not in screen
        terminal.press(">")
        terminal.until(lambda screen: functions(screen)[:1] == ["touch"])
        terminal.press("Right")
        terminal.until(lambda screen: "*calls/s" in screen and functions(screen)[:1] == ["step"])
        terminal.press("<", "<", "t")
        screen = terminal.until(lambda screen: functions(screen)[:4] == ["main", "obey", "serve", "burn"])
        indents = [re.search(rf"(?m)^.* (?={name} )", screen).end() for name in ("main", "obey")]
        columns = [at - screen.rfind("\n", 0, at) for at in indents]
        assert columns[0] < columns[1]
        terminal.press("t", "a")
        terminal.until(lambda screen: "since the start" in screen and "finale" in screen)
        terminal.press("q")
        terminal.until(lambda screen: "status 0" in screen and "restored" in screen)


def test_fits_a_small_window_and_scrolls(work, terminal):
    with Puppet(work, standalone=True) as puppet:
        puppet.send("serve")
        terminal.start("--tree", "--sort", "wall")
        terminal.until(lambda screen: "step" in screen)
        terminal.tmux("resize-window", "-x", "50", "-y", "8")
        screen = terminal.until(lambda screen: [row[-1] for row in rows(screen)] == ["main", "obey"])
        assert "q quit" in screen.splitlines()[-1]
        terminal.press("Down")
        terminal.until(lambda screen: [row[-1] for row in rows(screen)] == ["obey", "serve"])
        terminal.press("C-c")
        terminal.until(lambda screen: "status 0" in screen and "restored" in screen)


def test_keeps_the_totals_on_screen_when_a_collected_run_ends(work, terminal):
    with Puppet(work) as puppet:
        puppet.do("work 1234")
        terminal.start()
        terminal.until(lambda screen: "calls/s" in screen)
        assert puppet.finish() == 0
        screen = terminal.until(lambda screen: "ended" in screen and "step" in functions(screen))
    assert [row[0] for row in rows(screen) if row[-2] == "step"] == ["1234"]
    assert report(work / "profile.pmcb").calls("step") == 1234


def test_rates_are_of_the_last_interval_and_the_recording_is_unchanged(work, timed):
    with Puppet(work, standalone=True, every=1) as puppet:
        puppet.do("work 200000", "hang")
        puppet.send("serve")
        status, out, err = pmcb("top", "--count", "1", "--interval", "0.5", cwd=work, env={"TMPDIR": work})
        assert status == 0 and "\x1b" not in out, err
        assert os.listdir(work) == ["pmcb.data"]
        puppet.finish()
    table = {row[-2]: row for row in rows(out)}
    rate = {name: float(row[0].replace("k", "e3")) for name, row in table.items() if row[0] != "-"}
    if timed:
        assert rate["step"] == pytest.approx(100 * rate["work"], rel=0.2)
        assert float(table["hang"][1].rstrip("%")) == pytest.approx(100, abs=25), "it slept all the time"
    must([COLLECT], cwd=work)
    profile = report(work / "profile.pmcb")
    assert (profile.calls("step"), profile["lost"]) == (200000 + 100 * profile.calls("burn"), 0)


def test_errors_get_one_line(work):
    with Puppet(work, standalone=True):
        for arguments, words in [
            (["--sort", "cylces"], "cylces"),
            (["-d", "0"], "--interval"),
            ([os.getpid()], "not"),
        ]:
            status, out, err = pmcb("top", *arguments, cwd=work)
            assert (status, out, err.count("\n")) == (2, "", 1) and words in err


def test_a_pid_includes_the_processes_that_it_started(work):
    (work / "master.c").write_text(
        "#include <stdio.h>\n#include <unistd.h>\n#include <sys/wait.h>\n#include <poll.h>\n"
        "__attribute__((noipa)) int serve(void) { return poll(&(struct pollfd){0, POLLIN}, 1, 5); }\n"
        'int main(void) { if (fork()) return wait(0) < 0; serve(), puts("up"), fflush(0); while (!serve()); }'
    )
    with Background([compile_program(work / "master.c")], work, {"LD_PRELOAD": SHIM}) as master:
        master.process.stdout.readline()
        wait_until(lambda: "serve" in must([PMCB, "top", "-c1", "-d0.1", master.process.pid]))
    must([COLLECT], cwd=work)
