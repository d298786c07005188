"""Programs that say what their profile must be, in header comments and in what they print.

    // build: COMPILER FLAGS     // plugin: NAME FLAGS     // env: NAME=VALUE     // status: N
    // calls: f=3 g=1            entries over all threads and processes
    // stack: main;f;g           the only path, in the program's own functions, on which g is seen
    expect KIND SUBJECT DETAIL VALUE SLACK    printed by those that include known.h

A slack is a number, a percentage such as 8%, or so many of the stated errors of `self`, such as 6se.
"""

import re
import shutil

from .programs import compile_program
from .recording import record


class Case:
    def __init__(self, source, work, guest=False, hooks=None):
        """`hooks` are flags in place of the usual ones, and of any that the case asks for."""
        self.source, self.work, self.guest = source, work, guest
        self.text = source.read_text()
        compiler, *flags = self.header("build", "gcc").split()
        self.modules = {"prog"}
        options = {"compiler": compiler, **({"hooks": hooks} if hooks else {})}
        flags = [flag for flag in flags if not (hooks and flag.startswith("-finstrument"))]
        for name, *extra in map(str.split, self.headers("plugin")):
            plugin = compile_program(source, "-shared", "-fPIC", *extra, name=name, **options)
            shutil.copy(plugin, work)
            self.modules.add(name)
            flags = [f"-L{plugin.parent}" if flag == "-L." else flag for flag in flags]
        shutil.copy(compile_program(source, *flags, name="prog", guest=guest, **options), work)

    def headers(self, key):
        return re.findall(rf"^// {key}: *(.*)$", self.text, re.M)

    def header(self, key, default=""):
        return " ".join(self.headers(key)) or default

    def record(self, **options):
        env = dict(setting.split("=", 1) for setting in self.header("env").split())
        status = int(self.header("status", "0"))
        return record(self.work, ["./prog"], env=env, status=status, guest=self.guest, **options)

    def check_calls(self, profile):
        wanted = {name: int(count) for name, count in re.findall(r"(\S+)=(\d+)", self.header("calls"))}
        assert {name: profile.calls(name) for name in wanted} == wanted

    def check_calls_and_paths(self, profile):
        self.check_calls(profile)
        own = {f["name"] for f in profile["functions"] if f["module"] in self.modules}
        for path in self.headers("stack"):
            seen = profile.paths(path.split(";")[-1])
            assert {";".join(name for name in each.split(";") if name in own) for each in seen} == {path}


def leads_to(frames, path):
    """True if the frames end in the path's last name, and hold its others in order."""
    names, remaining = path.split(";"), iter(frames)
    return frames[-1:] == names[-1:] and all(name in remaining for name in names)


def measure(profile, kind, subject, detail):
    if kind in ("self", "total"):
        return sum(function[kind][detail] for function in profile.named(subject))
    if kind == "calls":
        return profile.calls(subject)
    if kind == "region":
        return profile.region(subject)["total"][detail]
    if kind == "path":
        return sum(s["self"][detail] for s in profile["stacks"] if leads_to(s["frames"], subject))
    if kind == "marker":
        found = [m for m in profile["markers"] if m["text"] == detail]
        callers = [[name for name in m["stack"] if name != "write"] for m in found]
        return sum(subject == "-" or leads_to(frames, subject) for frames in callers)
    assert kind == "wait"
    found = [w for w in profile["waits"] if w["kind"] == "blocked" and leads_to(w["frames"], subject)]
    return sum(wait["time"] for wait in found if detail in ("-", wait.get("waker")))


def allowance(profile, subject, event, wanted, slack):
    if slack.endswith("se"):
        return int(slack[:-2]) * profile.function(subject)["error"][event]
    return wanted * float(slack[:-1]) / 100 if slack.endswith("%") else int(slack)


def unmet_expectations(recording, timed=True):
    """Times count only if `timed`: a stopwatch misses preemption just outside it, and ticks are random."""
    lines = re.findall(r"^expect (\S+) (\S+) (\S+) (\S+) (\S+)$", recording.out, re.M)
    assert lines, "the program printed no expectations"
    unmet = []
    for kind, subject, detail, value, slack in lines:
        if not timed and (kind == "wait" or detail in ("wall", "cpu")):
            continue
        found, wanted = measure(recording.profile, kind, subject, detail), int(value)
        if abs(found - wanted) > allowance(recording.profile, subject, detail, wanted, slack):
            unmet.append(f"{kind} {subject} {detail} is {found}, not {wanted} +-{slack}")
    return unmet
