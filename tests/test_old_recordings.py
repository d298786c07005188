"""Files of every released format give the same numbers for ever. Never record them again."""

import json
import shutil

import pytest
from support import COLLECT, TESTS, must, report

pytestmark = pytest.mark.collector

V1 = TESTS / "recordings" / "v1"


def assert_holds(got, expected, where="report"):
    """Later versions may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(got[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(got) == len(expected), where
        for index, (item, value) in enumerate(zip(got, expected)):
            assert_holds(item, value, f"{where}[{index}]")
    else:
        assert got == expected, where


@pytest.fixture
def expected():
    return json.loads((V1 / "report.json").read_text())


def test_a_version_1_recording(expected):
    profile = report(V1 / "app.pmcb")
    assert_holds(profile, expected)
    assert [profile.calls(name) for name in ("main", "parse", "touch", "usleep")] == [1, 6, 6, 1]
    assert profile.self_cost("touch", "page-faults") >= 12


def test_a_version_1_recording_merges_again(work, expected):
    must([COLLECT, V1 / "app.pmcb"], cwd=work)
    assert_holds(report(work / "profile.pmcb"), expected)


def test_a_version_1_directory_without_its_binaries(work, expected):
    shutil.copytree(V1 / "directory", work / "pmcb.data")
    must([COLLECT], cwd=work)
    profile = report(work / "profile.pmcb")
    assert_holds(profile, {key: expected[key] for key in ("totals", "lost", "records", "processes")})

    def own_costs(functions):
        return sorted((f["calls"], f["self"]["wall"]) for f in functions if f["module"] == "app")

    assert own_costs(profile["functions"]) == own_costs(expected["functions"])
    assert all(f["name"].startswith("app+0x") for f in profile["functions"] if f["module"] == "app")
