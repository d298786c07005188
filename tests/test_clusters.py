"""Many hosts and ranks in one recording."""

import re

import pytest
from support import COLLECT, PMCB, PROGRAMS, SHIM, compile_program, must, need, record, report
from support import synthetic as s

pytestmark = pytest.mark.collector

SECOND = 10**9


def balance_of(profile, name):
    return next(row for row in profile["balance"]["functions"] if row["name"] == name)


@pytest.mark.root
@pytest.mark.slow
def test_mpi_ranks_on_different_hosts_record_into_one_directory(work, timed):
    need("mpiexec.mpich", "mpicc.mpich", "ip")
    program = compile_program(PROGRAMS / "mpi_uneven.c", compiler="mpicc.mpich")
    # Each rank gets a host name and pids of its own. The job's network is a private loopback.
    network = ["unshare", "--net", "--ipc", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    mpiexec = ["mpiexec.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo", "-n", "3"]
    host = ["unshare", "--uts", "--pid", "--fork", "--mount-proc", "sh", "-c"]
    host += ['hostname "node$PMI_RANK" && exec "$@"', "-"]
    shim = ["env", f"LD_PRELOAD={SHIM}", f"PMCB_DIR={work / 'job'}", "PMCB_CALLS=MPI_*"]
    transport = {"UCX_TLS": "self,sysv"}  # over TCP, MPICH sometimes hangs as it ends, even without pmcb
    assert must([*network, *mpiexec, *host, *shim, program], cwd=work, env=transport) == "sum 3\n"

    must([COLLECT, "job"], cwd=work)
    profile = report(work / "profile.pmcb", "--by", "rank", "--event", "cpu")
    places = [(process["host"], process["rank"], process["pid"]) for process in profile["processes"]]
    assert places == [(f"node{rank}", rank, 1) for rank in range(3)]
    assert (profile.calls("work"), profile.calls("MPI_Allreduce")) == (30, 15)
    assert profile.paths("MPI_Allreduce") == {"main;MPI_Allreduce"}
    assert profile.total_cost("MPI_Allreduce", "wall") > 0

    work_row = balance_of(profile, "work")
    assert work_row["calls"] == dict(min=5, mean=10, max=15, imbalance=0.5, min_rank=0, max_rank=2)
    if timed:
        assert work_row["total"]["imbalance"] == pytest.approx(0.5, abs=0.15)


def test_a_rank_that_never_ran_a_function_counts_as_zero(work):
    runs = [s.Run(f"node{rank // 2}") for rank in range(4)] + [s.Run("login")]
    for rank, run in zip((0, 1, 2, 3, None), runs):
        for _ in range(2):
            run.thread(rank=rank).function("solve", calls=1, cpu=50 * (1 + (rank or 0)))
    for rank in (0, 1, 3):
        runs[rank].thread(rank=rank).function("write_log", calls=1, cpu=400)
    profile = report(s.merge(work, *runs), "--by", "rank")
    assert profile["balance"]["ranks"] == 4
    solve, write_log = (balance_of(profile, name)["self"] for name in ("solve", "write_log"))
    assert solve == pytest.approx(dict(min=100, mean=250, max=400, imbalance=0.6, min_rank=0, max_rank=3))
    assert (write_log["min"], write_log["min_rank"], write_log["mean"]) == (0, 2, 300)

    hosts = report(work / "profile.pmcb", "--by", "host")["groups"]
    assert {host["host"]: host["placed"]["cpu"] for host in hosts} == dict(login=100, node0=1100, node1=1100)


@pytest.mark.parametrize("error, stated", [(2 * 10**6, "to within 3.00 ms"), (None, "unknown error")])
def test_hosts_are_aligned_by_real_time(work, error, stated):
    noon = 17 * 10**17
    runs = [
        s.Run("b", monotonic=7 * SECOND, realtime=noon + SECOND, clock_error=error),
        s.Run("a", monotonic=100 * SECOND, realtime=noon, clock_error=10**6),
        s.Run("a", monotonic=102 * SECOND, realtime=noon + 5 * SECOND),  # its real time was stepped
    ]
    for run in runs:
        run.thread().function("main", calls=1)
    profile = report(s.merge(work, *runs))
    clocks = [(run["host"], run["clock_offset"], run.get("clock_error")) for run in profile["runs"]]
    assert clocks == [("a", 0, 0), ("b", 94 * SECOND, error and 3 * 10**6), ("a", 0, 0)]
    assert any(stated in notice["text"] for notice in profile["notices"])


def write_ranks(work, directory, ranks, threads_each):
    names = tuple(f"f{number}" for number in range(3))
    library = s.library_of(work, names)
    for rank in range(ranks):
        run = s.Run(f"node{rank // 8}")
        for _ in range(threads_each):
            thread, node = run.thread(rank=rank), 0
            for name in names:
                node = thread.function(name, node, calls=1, cpu=rank + 1)
        thread.enter(1).exit(after=5)
        run.write(work / directory, library)


def cost_of(work, *command):
    """Instructions, which a busy machine does not change, and peak memory in KiB."""
    cachegrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"]
    must([*cachegrind, *command], cwd=work)
    instructions = int(re.search(r"^summary: (\d+)", (work / "counts").read_text(), re.M)[1])
    must(["time", "-f", "%M", "-o", "memory", "prlimit", "--nofile=32", *command], cwd=work)
    return instructions, int((work / "memory").read_text())


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_thousand_ranks_take_linear_time_and_little_memory(work):
    need("valgrind", "time")
    costs = {}
    for ranks in (100, 1000):
        write_ranks(work, f"job{ranks}", ranks, threads_each=10)
        merging = cost_of(work, COLLECT, "-q", f"job{ranks}")
        costs[ranks] = (merging, cost_of(work, PMCB, "report", "--by", "rank"))
    for (few, little), (many, much) in zip(costs[100], costs[1000]):
        assert many < 12 * few
        assert much - little < 9000, "more than 1 KiB for each thread"

    profile = report(work / "profile.pmcb", "--by", "rank")
    assert (profile.calls("f2"), profile["balance"]["ranks"], profile["lost"]) == (10000, 1000, 0)
    assert balance_of(profile, "f2")["self"]["mean"] == 5005


def test_a_collector_around_a_launcher_works_where_other_hosts_can_reach(work):
    (work / "mpiexec").write_text('#!/bin/sh\necho "$PMCB_RUN"\n')
    (work / "mpiexec").chmod(0o755)
    assert record(work, ["./mpiexec"]).out.startswith(f"{work}/")
