"""What the tests of the HTML page share."""

from . import synthetic
from .build import PMCB
from .process import must

MS = 10**6


def flame_y(depth):
    """Near the top of a row of frames, clear of its text."""
    return 10 + 19 * depth + 2


def first_column(page):
    return [row[0] for row in page.texts("#view tbody tr")]


def export(recording, *options):
    path = recording.with_suffix(".html")
    must([PMCB, "export", "--format", "html", *options, "-o", path, recording])
    return path


def small_run(parse_ms=60):
    """main (10 ms) calls parse three times, and save (10 ms), which blocks in write for 20 ms."""
    run = synthetic.Run()
    thread = run.thread(events=["cycles", "instructions"], every=1, command="./app --quick")
    main = thread.function("main", calls=1, cpu=10 * MS, counts=[1000, 1000])
    parse = thread.function(
        "parse", main, calls=3, cpu=parse_ms * MS, counts=[2000, 6000], variances=[MS * MS]
    )
    save = thread.function("save", main, calls=1, cpu=10 * MS, counts=[7000, 700])
    write = thread.call("write", save, calls=1, blocked=20 * MS)
    loading = thread.region("loading", calls=1, cpu=60 * MS, counts=[2000, 6000])
    thread.enter(main).begin(loading)
    for length in (5, 45, 10):
        thread.enter(parse).costs(counts=[100, 300]).exit(after=length * MS)
    thread.end(loading).marker("halfway\n").enter(save).enter(write, after=10 * MS)
    thread.wait(20 * MS).costs(off_cpu=20 * MS).exit(after=20 * MS).exit().exit(after=10 * MS)
    return run


def selfs(page):
    """The Functions table's self costs."""
    return {row["Function"]: row["Self"] for row in page.table()}
