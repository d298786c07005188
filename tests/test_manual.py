"""The man pages, the reference and the completion, which come from the tables of commands and settings."""

import re
import shlex
from pathlib import Path

import pytest
from support import PMCB, ROOT, must, need, run

pytestmark = pytest.mark.collector

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


@pytest.fixture(scope="module")
def manual(module_work):
    must([PMCB, "manual", module_work])
    return module_work


def test_the_reference_is_current(manual):
    assert (ROOT / "docs/reference.md").read_text() == (
        manual / "reference.md"
    ).read_text(), "run make reference"


def test_every_command_has_a_man_page_with_all_its_options(manual):
    need("man")
    commands = re.findall(r"^  (\w+)  ", must([PMCB, "--help"]).split("Examples:")[0], re.M)
    assert {page.name for page in manual.glob("*.1")} == {"pmcb.1", *(f"pmcb-{name}.1" for name in commands)}
    for command in commands:
        status, page, warnings = run(["man", "--warnings", "-l", manual / f"pmcb-{command}.1"])
        assert (status, warnings) == (0, "")
        options = set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", must([PMCB, command, "--help"]), re.M))
        assert options - set(re.findall(r"--[\w-]+", page)) == {"--help"}
        assert "EXAMPLES" in page


def test_the_main_page_has_every_variable(manual):
    need("man")
    names = re.findall(r"\bX\(([A-Z]+),", (ROOT / "common/settings.h").read_text())
    page = must(["man", "-l", manual / "pmcb.1"])
    assert len(names) >= 8 and all(f"PMCB_{name}=" in page for name in names)


@pytest.mark.parametrize(
    "line, offered",
    [
        ("pmcb rep", ["report"]),
        ("pmcb report --js", ["--json"]),
        ("pmcb export --format p", ["perfetto", "pprof"]),
        ("pmcb-collect --eve", ["--events", "--every"]),
        ("pmcb collect --events cycles,page-f", ["cycles,page-faults"]),
        ("pmcb report pmcb.ba", ["pmcb.bash"]),
        ("pmcb-collect -- sha256su", ["sha256sum"]),
    ],
)
def test_bash_completes(manual, line, offered):
    if not BASH_COMPLETION.exists():
        pytest.skip("bash-completion is not installed")
    script = f"""
        source {BASH_COMPLETION}; source pmcb.bash
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_WORDS=({line}) COMP_CWORD={line.count(" ")}
        _pmcb 2>/dev/null; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    assert sorted(set(must(["bash", "-c", script], cwd=manual).split())) == offered
