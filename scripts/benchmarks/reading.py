"""How quickly large recordings are merged and read."""

from collections.abc import Iterator
from pathlib import Path

from .tools import BUILD, HOOKS, PMCB, Bench, Row, figure, last_profile, output_of, under_pmcb, usage_of
from .tools import workload


def reading(bench: Bench) -> Iterator[Row]:
    yield "reading an exact trace", "boundaries", "lost", "million a second", "peak MiB"
    for calls in (bench.scaled(5_000_000), bench.scaled(50_000_000)):
        output_of([*under_pmcb("--every", "1"), workload("leaf", flags=HOOKS), calls])
        lost = last_profile()["lost"]
        for words in ("report --json", "export --format perfetto", "export --format html"):
            command = [PMCB, *words.split(), *(["-o", "/dev/null"] if "export" in words else [])]
            seconds, _, peak = usage_of(command)
            rate = 2 * calls / seconds / 1e6
            yield f"`{words}`", f"{2 * calls:,}", f"{lost}", figure(rate), f"{peak:.0f}"


def cluster(bench: Bench) -> Iterator[Row]:
    yield "ranks", "directory", "merging", "`report --by rank`"
    duktape, done = workload("script", flags=HOOKS), 0
    for ranks in (bench.scaled(30), bench.scaled(300)):
        for rank in range(done, ranks):
            shim = [f"PMI_RANK={rank}", "PMCB_DIR=job", f"LD_PRELOAD={BUILD / 'libpmcbshim.so'}"]
            output_of(["env", *shim, duktape, 1])
        done = ranks
        size = sum(path.stat().st_size for path in Path("job").iterdir()) / 2**20
        steps = usage_of([PMCB, "collect", "job"]), usage_of([PMCB, "report", "--by", "rank"])
        yield (f"{ranks}", f"{figure(size)} MiB", *(f"{s.cpu:.2f} s, {s.peak_mib:.0f} MiB" for s in steps))
