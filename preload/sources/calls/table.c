#include "sources/calls/table.h"
#include "base/hash.h"
#include "common/system.h"
#include <string.h>
#include <strings.h>

/* clang-format off */
#define IO(name)              {#name, GROUP_IO, ALWAYS_READ, 0}
#define WRITER(name, how)     {#name, GROUP_IO, ALWAYS_READ | (how), 0}
#define BUFFERED_IO(name)     {#name, GROUP_IO, 0, 0}
#define LOCK(name)            {#name, GROUP_LOCK, 0, 0}
#define LOCK_WAIT(name)       {#name, GROUP_LOCK, ALWAYS_READ, 0}
#define SLEEP(name)           {#name, GROUP_SLEEP, ALWAYS_READ, 0}
#define ALLOC(name)           {#name, GROUP_ALLOC, 0, 0}
#define NAMED(name)           {#name, GROUP_NAMED, 0, 0}
#define NOTE(name, escape)    {#name, 0, 0, ESCAPE_##escape}
#define DECLINE(name, escape) {#name, 0, DECLINED, ESCAPE_##escape}
#define LOADER(name, escape)  {#name, 0, DECLINED | SEES_CALLER, ESCAPE_##escape}

/* Those in a group take at most six integers and return one. Twins such as pread64 are implied. */
static const struct known_call table[] = {
    IO(read), IO(pread), IO(readv), IO(preadv), IO(preadv2),
    WRITER(write, WRITES), WRITER(pwrite, WRITES),
    WRITER(writev, WRITES_VECTOR), WRITER(pwritev, WRITES_VECTOR), WRITER(pwritev2, WRITES_VECTOR),
    IO(open), IO(openat), IO(creat), IO(close), IO(fsync), IO(fdatasync), IO(sync_file_range), IO(msync),
    IO(sendfile), IO(splice), IO(copy_file_range),
    IO(accept), IO(accept4), IO(connect), IO(getaddrinfo),
    IO(send), IO(sendto), IO(sendmsg), IO(sendmmsg), IO(recv), IO(recvfrom), IO(recvmsg), IO(recvmmsg),
    IO(poll), IO(ppoll), IO(select), IO(pselect), IO(epoll_wait), IO(epoll_pwait), IO(epoll_pwait2),
    IO(msgsnd), IO(msgrcv), IO(mq_send), IO(mq_receive), IO(mq_timedsend), IO(mq_timedreceive),
    BUFFERED_IO(fopen), BUFFERED_IO(fclose), BUFFERED_IO(fread), BUFFERED_IO(fwrite), BUFFERED_IO(fflush),
    BUFFERED_IO(fgets), BUFFERED_IO(getline), BUFFERED_IO(getdelim),

    LOCK(pthread_mutex_lock), LOCK(pthread_mutex_timedlock), LOCK(pthread_mutex_clocklock), LOCK(pthread_spin_lock),
    LOCK(pthread_rwlock_rdlock), LOCK(pthread_rwlock_timedrdlock), LOCK(pthread_rwlock_clockrdlock),
    LOCK(pthread_rwlock_wrlock), LOCK(pthread_rwlock_timedwrlock), LOCK(pthread_rwlock_clockwrlock),
    LOCK(sem_wait), LOCK(sem_timedwait), LOCK(sem_clockwait), LOCK(mtx_lock), LOCK(mtx_timedlock),
    LOCK_WAIT(pthread_cond_wait), LOCK_WAIT(pthread_cond_timedwait), LOCK_WAIT(pthread_cond_clockwait),
    LOCK_WAIT(cnd_wait), LOCK_WAIT(cnd_timedwait), LOCK_WAIT(pthread_barrier_wait),
    LOCK_WAIT(pthread_join), LOCK_WAIT(pthread_timedjoin_np), LOCK_WAIT(pthread_clockjoin_np), LOCK_WAIT(thrd_join),
    LOCK_WAIT(flock), LOCK_WAIT(lockf), LOCK_WAIT(semop), LOCK_WAIT(semtimedop),
    NAMED(pthread_mutex_trylock), NAMED(pthread_mutex_unlock), NAMED(pthread_spin_trylock), NAMED(pthread_spin_unlock),
    NAMED(pthread_rwlock_tryrdlock), NAMED(pthread_rwlock_trywrlock), NAMED(pthread_rwlock_unlock),
    NAMED(pthread_cond_signal), NAMED(pthread_cond_broadcast), NAMED(sem_trywait), NAMED(sem_post),

    SLEEP(sleep), SLEEP(usleep), SLEEP(nanosleep), SLEEP(clock_nanosleep), SLEEP(thrd_sleep), SLEEP(pause),
    SLEEP(sigsuspend), SLEEP(sigwait), SLEEP(sigwaitinfo), SLEEP(sigtimedwait),
    SLEEP(wait), SLEEP(waitpid), SLEEP(waitid), SLEEP(wait3), SLEEP(wait4), SLEEP(system), SLEEP(pclose),

    ALLOC(malloc), ALLOC(calloc), ALLOC(realloc), ALLOC(reallocarray), ALLOC(free), ALLOC(aligned_alloc),
    ALLOC(posix_memalign), ALLOC(memalign), ALLOC(valloc), ALLOC(mmap), ALLOC(munmap), ALLOC(mremap),

    NOTE(__cxa_begin_catch, CATCH), NOTE(makecontext, MAKE_CONTEXT), NOTE(pthread_create, NEW_THREAD),
    NOTE(thrd_create, NEW_C11_THREAD), NOTE(prctl, PRCTL), NOTE(mlockall, LOCK_MEMORY),
    DECLINE(longjmp, LONGJMP), DECLINE(_longjmp, LONGJMP), DECLINE(siglongjmp, LONGJMP),
    DECLINE(swapcontext, SWAP_CONTEXT), DECLINE(setcontext, SET_CONTEXT),
    DECLINE(__pthread_register_cancel, PUSH_CLEANUP), DECLINE(pthread_exit, THREAD_EXIT),
    DECLINE(execve, EXEC), DECLINE(execv, EXEC), DECLINE(execvp, EXEC), DECLINE(execvpe, EXEC), DECLINE(execl, EXEC),
    DECLINE(execlp, EXEC), DECLINE(execle, EXEC), DECLINE(fexecve, EXEC), DECLINE(execveat, EXEC),
    NOTE(daemon, EXEC), NOTE(quick_exit, EXEC), DECLINE(_exit, EXIT), DECLINE(_Exit, EXIT),
    LOADER(dlopen, LOAD), LOADER(dlmopen, LOAD_APART), LOADER(dlsym, LOOK_UP), LOADER(dlvsym, LOOK_UP_VERSION),
    NOTE(dlclose, UNLOAD), NOTE(dladdr, DESCRIBE_ADDRESS), NOTE(dladdr1, DESCRIBE_ADDRESS),

    DECLINE(setjmp, NONE), DECLINE(_setjmp, NONE), DECLINE(sigsetjmp, NONE), DECLINE(__sigsetjmp, NONE),
    DECLINE(getcontext, NONE), DECLINE(vfork, NONE), DECLINE(__vfork, NONE), DECLINE(clone, CLONE), DECLINE(syscall, SYSCALL),
    DECLINE(dl_iterate_phdr, NONE), DECLINE(backtrace, NONE), DECLINE(__tls_get_addr, NONE),
    DECLINE(__libc_start_main, NONE), DECLINE(__errno_location, NONE), DECLINE(__stack_chk_fail, NONE),
    DECLINE(__pthread_unwind_next, NONE), DECLINE(mcount, NONE), DECLINE(_mcount, NONE), DECLINE(__fentry__, NONE),
};
/* clang-format on */

static uint8_t slots[1024]; /* positions in the table, plus one */
_Static_assert(COUNT_OF(table) < UINT8_MAX, "a position must fit");

static uint8_t *slot_for(const char *name)
{
    size_t at = hash_text(name, strnlen(name, 24)) % sizeof slots;
    while (slots[at] && strcmp(table[slots[at] - 1].name, name) != 0)
        at = (at + 1) % sizeof slots;
    return &slots[at];
}

void known_calls_index(void)
{
    for (unsigned i = 0; i < COUNT_OF(table); i++)
        *slot_for(table[i].name) = (uint8_t)(i + 1);
}

const struct known_call *known_call(const char *name)
{
    uint8_t position = *slot_for(name);
    return position ? &table[position - 1] : NULL;
}

unsigned call_group(const char *name)
{
    static const char *const names[] = {"io", "lock", "sleep", "alloc"};
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        if (!strcasecmp(name, names[i]))
            return 1u << i;
    return 0;
}

bool call_is_declined(const char *name)
{
    static const char *const families[] = {"_Unwind_", "_UL",     "unw_",    "__cyg_profile_", "pmcb_",
                                           "_dl_",     "__asan_", "__tsan_", "__sanitizer_"};
    const struct known_call *known = known_call(name);
    for (unsigned i = 0; i < COUNT_OF(families); i++)
        if (!strncmp(name, families[i], strlen(families[i])))
            return true;
    return (known && known->traits & DECLINED) || strstr(name, "_fcontext");
}
