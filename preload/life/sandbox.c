/* A program that sandboxes itself allows only the system calls that it knows it makes. */
#include "life/life.h"
#include "sources/patched/patched.h"
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>

#ifdef __x86_64__
#define OUR_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OUR_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

static const int our_calls[] = {
    SYS_clock_gettime,  SYS_close,       SYS_fcntl,       SYS_fstat,      SYS_fstatfs,   SYS_futex,
    SYS_munlock,        SYS_getcwd,      SYS_getdents64,  SYS_getpid,     SYS_getrandom, SYS_getrusage,
    SYS_gettid,         SYS_ioctl,       SYS_kill,        SYS_madvise,    SYS_mmap,      SYS_mprotect,
    SYS_mremap,         SYS_munmap,      SYS_nanosleep,   SYS_newfstatat, SYS_openat,    SYS_perf_event_open,
    SYS_prctl,          SYS_pread64,     SYS_prlimit64,   SYS_pwrite64,   SYS_read,      SYS_readlinkat,
    SYS_rt_sigprocmask, SYS_sched_yield, SYS_sigaltstack, SYS_statx,      SYS_tgkill,    SYS_uname,
    SYS_unlinkat,       SYS_getpeername, SYS_getsockname,
};

/* Those that hooking a library takes, with its planner. */
static const int patching_calls[] = {SYS_clone,     SYS_close_range, SYS_execve,
                                     SYS_faccessat, SYS_geteuid,     SYS_memfd_create,
                                     SYS_mkdirat,   SYS_wait4,       SYS_write};

/* Runs the filter as far as the call's number decides it. If arguments matter, ours may be the wrong ones. */
static bool survives(const struct sock_fprog *filter, uint32_t number)
{
    uint32_t value = 0;
    for (size_t at = 0; at < filter->len; at++) {
        struct sock_filter step = filter->filter[at];
        uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
        switch (step.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            if (step.k > offsetof(struct seccomp_data, arch))
                return false;
            value = step.k ? OUR_ARCHITECTURE : number;
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            value &= step.k;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            at += value == step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            at += value >= step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            at += value > step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            at += value & step.k ? step.jt : step.jf;
            break;
        case BPF_RET | BPF_K:
            /* We can do without a call that fails, except the one that keeps handlers out. */
            return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
                   (action == SECCOMP_RET_ERRNO && number != SYS_rt_sigprocmask);
        default:
            return false;
        }
    }
    return true; /* the kernel will refuse it */
}

static void explain(struct thread *thread, void *unused)
{
    (void)thread, (void)unused;
    process.run.arena.header->sandboxed = 1;
    notice("recording stopped where a process sandboxed itself with seccomp, which forbids the system calls "
           "that pmcb needs; turn its sandbox off to see the rest");
}

void sandbox_before(const struct sock_fprog *filter, bool is_strict)
{
    bool is_safe = !is_strict;
    for (unsigned i = 0; filter && i < COUNT_OF(our_calls); i++)
        is_safe &= survives(filter, (uint32_t)our_calls[i]);
    for (unsigned i = 0; filter && patching_is_wanted() && i < COUNT_OF(patching_calls); i++)
        is_safe &= survives(filter, (uint32_t)patching_calls[i]);
    struct thread *thread = is_safe ? NULL : thread_get();
    if (thread) {
        run_aside(thread, explain, NULL);
        process_stop();
    }
}
