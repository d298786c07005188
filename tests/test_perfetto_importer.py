"""The Perfetto and Chrome exports, as Perfetto's own importer understands them."""

import json
from collections import Counter

import pytest
from support import COLLECT, PMCB, TESTS, compile_program, must, need, record, run, synthetic

pytestmark = pytest.mark.collector

RIG = TESTS / "rigs" / "perfetto-query"
PROBLEMS = """select name, value from stats where value > 0 and severity != 'info'
    union select 'unfinished slices', count(*) from slice where dur < 0 group by 1"""


@pytest.fixture(scope="module", params=["perfetto", "chrome"])
def ask(request):
    """Exports a recording, insists that it imports cleanly, and returns the rows of each query."""
    need("node")
    fetched = run([RIG, "prepare"], timeout=300)
    if fetched.status != 0:
        pytest.skip("Perfetto's importer cannot be had: it needs micromamba and conda-forge")

    def export_and_ask(recording, *queries):
        trace = recording.with_suffix(f".{request.param}")
        must([PMCB, "export", "--format", request.param, "-o", trace, recording])
        problems, *answers = map(json.loads, must([RIG, trace, PROBLEMS, *queries]).splitlines())
        assert problems == []
        return answers

    return export_and_ask


@pytest.fixture(scope="module")
def real(module_work):
    source = """
        #include <sys/mman.h>
        #include <unistd.h>
        __attribute__((noipa)) void touch(char *page) { *page = 1; }
        __attribute__((noipa)) void nap(void) { usleep(1000); }
        int main(void) {
            char *memory = mmap(0, 300 << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            for (int i = 0; i < 300; i++) { touch(memory + (i << 12)); if (i % 30 == 0) nap(); }
        }
    """
    return record(module_work, compile_program(source), every=1)


def test_slices_counters_and_thread_states_agree_with_the_report(ask, real):
    calls, faults, states = ask(
        real.path,
        "select name, count(*) from slice where category = 'call' group by 1",
        """select sum(last) from (select max(value) as last from counter
            join counter_track on counter_track.id = track_id
            where name like '%page-faults%' group by track_id)""",
        "select name, sum(dur) from slice where category = 'scheduling' group by 1",
    )
    functions, waited = real.profile["functions"], Counter()
    assert dict(calls).items() >= {(f["name"], f["calls"]) for f in functions if f.get("calls")}
    assert faults[0][0] == pytest.approx(sum(f["self"]["page-faults"] for f in functions), rel=0.05, abs=10)
    for wait in real.profile["waits"]:
        waited[wait["kind"]] += wait["time"]
    assert dict(states)["blocked"] == pytest.approx(waited["blocked"], rel=0.02)


def test_calls_and_regions_deeper_than_perfetto_nests(ask, work):
    recording = synthetic.Run()
    thread = recording.thread(every=1)
    nodes, region = [thread.function("main", calls=1)], thread.region("level", calls=600)
    thread.enter(nodes[0])
    for depth in range(600):
        nodes.append(thread.function(f"f{depth % 2}", nodes[-1], calls=1))
        thread.enter(nodes[-1], after=1000).begin(region)
    for _ in range(600):
        thread.end(region).exit(after=1000)
    thread.enter(thread.function("after", nodes[0], calls=1), after=1000).exit(after=1000).exit(after=1000)
    parent, counts = ask(
        synthetic.merge(work, recording),
        """select parent.name from slice join slice parent on parent.id = slice.parent_id
            where slice.name = 'after'""",
        "select category, count(*) from slice group by 1",
    )
    assert parent == [["main"]] and dict(counts) == {"call": 602, "region": 600}


def test_a_kernel_traces_states_and_wakeups(ask, work):
    must([COLLECT, "--ftrace", TESTS / "captures" / "mono-tgid.txt"], cwd=work)
    waited, arrows, counters = ask(
        work / "profile.pmcb",
        "select sum(dur) from slice where category = 'scheduling'",
        "select name from flow join slice on slice.id = slice_in",
        "select value from counter",
    )
    waits = json.loads(must([PMCB, "report", "--json"], cwd=work))["waits"]
    assert waited == [[sum(wait["time"] for wait in waits)]]
    assert arrows == [["run queue"]] * 3 and counters == [[-3]]


def test_fractional_counters_and_named_tracks(ask, work):
    markers = ["C|11|load|0.75", "G|11|disk|flush|4", "N|11|disk|full", "H|11|disk|4"]
    lines = [
        f"app-11 [000] ..... 100.00{i}000: tracing_mark_write: {text}\n" for i, text in enumerate(markers)
    ]
    (work / "trace.txt").write_text("".join(lines))
    must([COLLECT, "--ftrace", "trace.txt"], cwd=work)
    counters, slices = ask(
        work / "profile.pmcb",
        "select value from counter",
        """select slice.name, dur from slice join track on track.id = track_id
            left join thread_track on thread_track.id = track_id left join thread using (utid)
            where 'disk' in (track.name, thread.name) order by ts""",
    )
    assert counters == [[0.75]] and slices == [["flush", 2_000_000], ["full", 0]]


def test_a_program_without_hooks_gets_a_flame_chart(ask, work):
    source = """
        static volatile long sink;
        __attribute__((noipa)) void burn(void) { for (long i = 0; i < 30000000; i++) sink++; }
        int main(void) { burn(); sink++; }
    """
    (callers,) = ask(
        record(work, compile_program(source, hooks=None)).path,
        """select distinct parent.name from slice join slice parent on parent.id = slice.parent_id
            where slice.name = 'burn'""",
    )
    assert ["main"] in callers
