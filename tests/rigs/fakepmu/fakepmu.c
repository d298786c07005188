/*
 * fakepmu [OPTION...] COMMAND...: runs unmodified x86-64 programs against a scripted PMU.
 *
 * A hardware perf_event_open becomes memfd_create, so mmap, dup and close need no faking, and this
 * supervisor shares the event's page with the program. read and ioctl on such a file are answered
 * here. RDPMC faults, because no real counter is mapped, and is emulated in place of the signal.
 * The last line on stderr says how often each way of reading was used.
 *
 *   --kinds N            PMUs, each counting only on its kind of core
 *   --forbid-rdpmc KINDS as when the rdpmc file in sysfs is 0; a bit for each kind
 *   --counters N         on each PMU
 *   --watchdog           one of them is taken
 *   --hide-time          no cap_user_time, as under kvm-clock
 *   --host-only          events must set exclude_guest
 *   --verbose            print the types and configs in each group that is enabled
 *   --width BITS         of a counter
 *   --read-cost N        each read retires N instructions
 *   --slow rdpmc|read
 */
#include "pmu.h"
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RDPMC_OPCODE = 0x330f, RDPMC_BYTES = 2, SLOW_MICROSECONDS = 300, SYSCALL_STOP = SIGTRAP | 0x80 };

static unsigned long rdpmc_count, read_count;
static const char *slow_path = "";

static void copy_from(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};

    if (process_vm_readv(tid, &here, 1, &there, 1, 0) != (ssize_t)size)
        memset(bytes, 0xff, size);
}

static long copy_to(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};

    return process_vm_writev(tid, &here, 1, &there, 1, 0) == (ssize_t)size ? (long)size : -EFAULT;
}

static const char *descriptor_path(pid_t tid, int fd)
{
    static char path[64];

    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    return path;
}

static void answer(pid_t tid, struct user_regs_struct *registers, long result)
{
    registers->orig_rax = -1;
    registers->rax = result;
    ptrace(PTRACE_SETREGS, tid, 0, registers);
}

static struct pmu_event *event_at(pid_t tid, int fd)
{
    struct stat file;

    return stat(descriptor_path(tid, fd), &file) ? NULL : pmu_find(file.st_dev, file.st_ino);
}

/* Neither close nor munmap is traced. */
static bool is_in_use(pid_t tid, ino_t inode)
{
    char path[64], line[512], wanted[32];
    bool found = false;
    struct stat file;

    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    DIR *descriptors = opendir(path);
    for (struct dirent *entry; descriptors && !found && (entry = readdir(descriptors));)
        found = !fstatat(dirfd(descriptors), entry->d_name, &file, 0) && file.st_ino == inode &&
                pmu_find(file.st_dev, inode);
    if (descriptors)
        closedir(descriptors);

    snprintf(path, sizeof path, "/proc/%d/maps", tid);
    snprintf(wanted, sizeof wanted, " %lu ", inode);
    FILE *maps = fopen(path, "r");
    while (maps && !found && fgets(line, sizeof line, maps))
        found = strstr(line, wanted) && strstr(line, "/memfd:");
    if (maps)
        fclose(maps);
    return found;
}

static void on_open(pid_t tid, struct user_regs_struct *entry)
{
    struct user_regs_struct registers = *entry;
    struct perf_event_attr attr;
    int status;

    copy_from(tid, entry->rdi, &attr, PERF_ATTR_SIZE_VER1);
    if (!pmu_owns(&attr))
        return;
    pmu_forget_unused(tid, is_in_use);
    struct pmu_event *leader = event_at(tid, (int)entry->r10);
    int refusal = (int)entry->r10 != -1 && !leader ? EOPNOTSUPP : pmu_refusal(&attr, leader);
    if (refusal) {
        answer(tid, entry, -refusal);
        return;
    }
    registers.orig_rax = SYS_memfd_create; /* attr.type reads as a short name */
    registers.rsi = entry->r8 & PERF_FLAG_FD_CLOEXEC ? MFD_CLOEXEC : 0;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
    ptrace(PTRACE_SYSCALL, tid, 0, 0);
    if (waitpid(tid, &status, __WALL) < 0 || !WIFSTOPPED(status) || WSTOPSIG(status) != SYSCALL_STOP)
        errx(125, "thread %d died in perf_event_open", tid);

    ptrace(PTRACE_GETREGS, tid, 0, &registers);
    registers.rsi = entry->rsi;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
    if ((long)registers.rax >= 0) {
        int fd = open(descriptor_path(tid, (int)registers.rax), O_RDWR);

        pmu_open(tid, &attr, leader, fd);
        close(fd);
    }
}

static long emulate_read(pid_t tid, struct pmu_event *event, const struct user_regs_struct *registers)
{
    uint64_t words[PMU_READ_WORDS];
    size_t size = pmu_read(event, words);

    read_count++;
    if (!strcmp(slow_path, "read"))
        usleep(SLOW_MICROSECONDS);
    return registers->rdx < size ? -ENOSPC : copy_to(tid, registers->rsi, words, size);
}

static long emulate_ioctl(pid_t tid, struct pmu_event *event, const struct user_regs_struct *registers)
{
    uint32_t request = registers->rsi;
    uint64_t id = pmu_id(event);

    if (request == PERF_EVENT_IOC_ID)
        return copy_to(tid, registers->rdx, &id, sizeof id) < 0 ? -EFAULT : 0;
    if (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE)
        return -ENOTTY;
    pmu_enable(event, request == PERF_EVENT_IOC_ENABLE);
    return 0;
}

static void on_syscall(pid_t tid)
{
    struct user_regs_struct registers;
    struct pmu_event *event;

    if (ptrace(PTRACE_GETREGS, tid, 0, &registers))
        return;
    if (registers.orig_rax == SYS_perf_event_open) {
        on_open(tid, &registers);
    } else if (registers.orig_rax == FAKEPMU_SYSCALL) {
        pmu_step(tid, registers.rdi, (int64_t)registers.rsi);
        answer(tid, &registers, 0);
    } else if ((event = event_at(tid, (int)registers.rdi))) {
        answer(tid, &registers,
               (registers.orig_rax == SYS_read ? emulate_read : emulate_ioctl)(tid, event, &registers));
    }
}

/* Returns the signal to deliver: none if the fault was an RDPMC that the kernel would allow. */
static int on_fault(pid_t tid)
{
    struct user_regs_struct registers;
    uint16_t opcode;
    uint64_t value;

    if (ptrace(PTRACE_GETREGS, tid, 0, &registers))
        return SIGSEGV;
    copy_from(tid, registers.rip, &opcode, sizeof opcode);
    if (opcode != RDPMC_OPCODE)
        return SIGSEGV;
    if (!pmu_rdpmc(tid, registers.rcx, &value)) {
        warnx("thread %d read counter %#llx, which holds no event of its own", tid, registers.rcx);
        return SIGSEGV;
    }
    rdpmc_count++;
    if (!strcmp(slow_path, "rdpmc"))
        usleep(SLOW_MICROSECONDS);
    registers.rax = (uint32_t)value;
    registers.rdx = value >> 32;
    registers.rip += RDPMC_BYTES;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
    return 0;
}

static _Noreturn void become(char **command)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FAKEPMU_SYSCALL, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};

    raise(SIGSTOP);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        err(125, "seccomp");
    execvp(command[0], command);
    err(127, "%s", command[0]);
}

static pid_t start(char **command)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    pid_t child = fork();

    if (child < 0)
        err(125, "fork");
    if (!child)
        become(command);
    waitpid(child, NULL, WUNTRACED);
    if (ptrace(PTRACE_SEIZE, child, 0, options)) {
        warn("ptrace");
        kill(child, SIGKILL);
        exit(125);
    }
    kill(child, SIGCONT);
    return child;
}

/* Runs until the command and all its descendants have ended. Returns the command's status. */
static int supervise(pid_t child)
{
    int status, result = 125;

    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        int event = status >> 16;
        long deliver = event ? 0 : WSTOPSIG(status);

        if (!WIFSTOPPED(status)) {
            if (tid == child)
                result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            continue;
        }
        if (event == PTRACE_EVENT_SECCOMP)
            on_syscall(tid);
        else if (deliver == SIGSEGV)
            deliver = on_fault(tid);
        ptrace(PTRACE_CONT, tid, 0, deliver);
    }
    return result;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"kinds", required_argument, NULL, 'k'},
        {"forbid-rdpmc", required_argument, NULL, 'f'},
        {"counters", required_argument, NULL, 'n'},
        {"watchdog", no_argument, NULL, 'd'},
        {"hide-time", no_argument, NULL, 't'},
        {"host-only", no_argument, NULL, 'h'},
        {"verbose", no_argument, NULL, 'v'},
        {"width", required_argument, NULL, 'w'},
        {"read-cost", required_argument, NULL, 'c'},
        {"slow", required_argument, NULL, 's'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
        unsigned number = optarg ? (unsigned)strtoul(optarg, NULL, 10) : 0;

        if (option == '?')
            return 125;
        pmu_options.kinds = option == 'k' ? number : pmu_options.kinds;
        pmu_options.forbid_rdpmc |= option == 'f' ? number : 0;
        pmu_options.counters = option == 'n' ? number : pmu_options.counters;
        pmu_options.watchdog |= option == 'd';
        pmu_options.hides_time |= option == 't';
        pmu_options.needs_host_only |= option == 'h';
        pmu_options.is_verbose |= option == 'v';
        pmu_options.width = option == 'w' ? number : pmu_options.width;
        pmu_options.read_cost = option == 'c' ? number : pmu_options.read_cost;
        slow_path = option == 's' ? optarg : slow_path;
    }
    if (optind == argc)
        errx(125, "usage: fakepmu [OPTION...] COMMAND...");

    int status = supervise(start(argv + optind));

    warnx("%lu rdpmc, %lu read", rdpmc_count, read_count);
    return status;
}
