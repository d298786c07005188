"""Limits, namespaces and unusual system calls neither harm the program nor falsify its profile."""

import platform

import pytest
from support import SHIM, as_user, compile_program, need, need_root, record, run


def plain(source, *flags):
    return compile_program(source, "-D_GNU_SOURCE", *flags, hooks=None)


def test_a_wrapped_call_while_errno_holds_eintr(work):
    source = """#include <alloca.h>
    #include <errno.h>
    #include <unistd.h>
    #define AT(n) __attribute__((noipa)) int at##n(void) \\
        { volatile char pad[4096]; errno = EINTR; return fsync(-1) + pad[0]; }
    AT(1) AT(2) AT(3)
    int main(void) { at1(); at2(); at3(); }"""
    profile = record(work, ["prlimit", "--cpu=10", plain(source)]).profile
    assert profile.paths("fsync") == {f"main;at{n};fsync" for n in (1, 2, 3)}


@pytest.mark.parametrize("hooks", [None, "-finstrument-functions"])
def test_helpers_that_share_thread_local_variables(work, hooks):
    source = """#include <sched.h>
    #include <signal.h>
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static char stacks[50][1 << 16];
    static int helper(void *unused) { for (int i = 0; i < 20; i++) usleep(50); return 0; }
    int main(void)
    {
        int well = 0, status;
        for (int i = 0; i < 50; i++, usleep(50))
            clone(helper, stacks[i] + sizeof *stacks, CLONE_VM | SIGCHLD, NULL);
        while (wait(&status) > 0)
            well += status == 0;
        printf("%d", well);
    }"""
    recording = record(work, ["prlimit", "--cpu=10", compile_program(source, "-D_GNU_SOURCE", hooks=hooks)])
    assert recording.out == "50"
    assert "clone(CLONE_VM)" in str(recording.profile["notices"])


def test_c11_threads_are_recorded_by_the_shim_alone(work):
    source = """#include <threads.h>
    static int work(void *unused) { return 7; }
    int main(void)
    {
        thrd_t thread;
        int result;
        thrd_create(&thread, work, 0);
        thrd_join(thread, &result);
        return result;
    }"""
    assert len(record(work, plain(source), standalone=True, status=7).profile["threads"]) == 2


LOCKER = """#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
char samples[4 << 20];
int main(int count, char **words)
{
    long pages = 0;
    if (count == 1)
        return fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages), !printf("%ld", pages * getpagesize());
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){atol(words[1]), atol(words[1])});
    printf("%d ", mlockall(MCL_CURRENT | MCL_FUTURE));
    fflush(stdout);
    execlp("true", "true", NULL);
}"""


def test_mlockall_counts_only_the_programs_memory(work):
    program = plain(LOCKER)
    size = int(run([program]).out)
    if run(as_user([program, size + 200_000])).out != "0 ":
        pytest.skip("an ordinary user may not lock that much")
    assert record(work, [program, size + 200_000], user=True).out == "0 "
    assert record(work, [program, size // 2], user=True).out == "-1 "


FAULTS_AND_SLEEPS = """#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
__attribute__((noinline)) void touch(volatile char *memory)
{
    for (int i = 0; i < 500; i++)
        memory[i << 16] = 1;
}
__attribute__((noinline)) void nap(void) { usleep(100000); }
int main(void)
{
    char *memory = mmap(0, 500 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, 500 << 16, MADV_NOHUGEPAGE);
    if (DISABLES && prctl(PR_TASK_PERF_EVENTS_DISABLE))
        return 1;
    touch(memory);
    nap();
}"""


def check_faults_and_sleep(profile):
    assert 500 <= profile.total_cost("touch", "page-faults") <= 505
    waits = [wait for wait in profile["waits"] if wait["kind"] == "blocked" and "nap" in wait["frames"]]
    assert 50e6 < sum(wait["time"] for wait in waits) < 1000e9
    assert max(thread["end"] - thread["start"] for thread in profile["threads"]) < 1000e9


def test_a_program_that_disables_its_perf_events_leaves_ours_running(work):
    check_faults_and_sleep(record(work, compile_program(FAULTS_AND_SLEEPS, "-DDISABLES=1")).profile)


@pytest.mark.parametrize("collector_inside", [False, True])
def test_a_time_namespace(work, collector_inside):
    need_root()
    shifted = ["unshare", "--time", "--monotonic", "100000", "--fork"]
    if run([*shifted, "true"]).status:
        pytest.skip("this kernel has no time namespaces")
    program = compile_program(FAULTS_AND_SLEEPS, "-DDISABLES=0")
    recording = (
        record(work, program, wrapper=shifted) if collector_inside else record(work, [*shifted, program])
    )
    check_faults_and_sleep(recording.profile)


VARIABLE_FRAMES = """#include <unistd.h>
__attribute__((noipa)) void store(volatile char *text) { text[0] = fwrite("", 1, 0, stdout); }
__attribute__((noipa)) void format(int length) { char text[length]; store(text); text[0]++; }
__attribute__((noipa)) void left(int length) { volatile char name[length]; format(length); name[0] = 0; }
__attribute__((noipa)) void right(int length) { volatile char name[length]; format(length); name[0] = 1; }
int main(void)
{
    for (int i = 0; i < 30000; i++)
        (i % 3 ? left : right)(16 + (i * 2654435761u >> 20) % 4000);
}"""
NO_UNWIND_TABLES = """
__attribute__((noipa)) void store(void) { fwrite("", 1, 0, stdout); asm(""); }
void descend(long depth, void (*leaf)(void));
__asm__("descend: push %rbp; mov %rsp, %rbp; sub $32, %rsp; dec %rdi; jz 1f; call descend; leave; ret;"
        "1: call *%rsi; leave; ret");
int main(void) { for (int i = 0; i < 30000; i++) descend(1 + i % 500, store); }"""


def record_and_count_unwinding(work, source):
    """The shim blocks signals whenever it unwinds, so their number shows slow work without a clock."""
    need("strace")
    counting = ["strace", "-f", "-o", "log", "-e", "trace=rt_sigprocmask"]
    program = plain("#include <stdio.h>\n" + source, "-fno-builtin")
    profile = record(work, program, standalone=True, wrapper=counting, every=1 << 20).profile
    assert profile.calls("fwrite") == 30000
    return profile, (work / "log").read_text().count("rt_sigprocmask(")


def test_calls_below_variable_length_arrays_are_unwound_once(work):
    profile, blocked = record_and_count_unwinding(work, VARIABLE_FRAMES)
    calls = {
        stack["frames"][1]: stack["calls"] for stack in profile["stacks"] if stack["frames"][-1] == "fwrite"
    }
    assert calls == {"left": 20000, "right": 10000}
    assert blocked < 5000


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written in x86-64 assembly")
def test_calls_below_deep_code_without_unwind_tables_are_unwound_once(work):
    assert record_and_count_unwinding(work, NO_UNWIND_TABLES)[1] < 5000


def test_a_directory_that_may_not_be_written_is_named_as_such(work):
    (work / "closed").mkdir(mode=0o555)
    result = run(as_user(["env", f"LD_PRELOAD={SHIM}", "echo", "hello"]), cwd=work / "closed")
    assert result.out == "hello\n"
    assert "Permission denied" in result.err


def test_a_small_address_space_is_named_as_such(work):
    script = "for kib in $(seq 3000 200 9000); do (ulimit -v $kib; exec /bin/true); done; :"
    said = record(work, ["sh", "-c", script]).err
    assert "raise ulimit -v" in said
    assert "No space" not in said


def test_a_child_in_a_sandbox_that_refuses_to_open_files_for_writing(work):
    source = """#include <errno.h>
    #include <fcntl.h>
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <stddef.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(void)
    {
        struct sock_filter steps[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
            BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_ACCMODE, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        closefrom(3);
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, steps});
        execlp("echo", "echo", "hello", NULL);
    }"""
    said = record(work, plain(source)).err
    assert "a seccomp sandbox forbids it" in said
    assert "No space" not in said and "No such file" not in said
