#include "sources/calls/table.h"
#include "base/hash.h"
#include "common/system.h"
#include <string.h>
#include <strings.h>

/* clang-format off */
#define CALL(function, ...)         {.name = #function, __VA_ARGS__}
#define IO(name, what, moves)       CALL(name, .group = GROUP_IO, .traits = ALWAYS_READ, .subject = (what), .bytes = (moves))
#define PLAIN_IO(name, what)        IO(name, what, NO_BYTES)
#define TRANSFER(name)              IO(name, DESCRIPTOR, MOVES_RESULT)
#define WRITER(name, how)           CALL(name, .group = GROUP_IO, .traits = ALWAYS_READ | (how), .subject = DESCRIPTOR, .bytes = MOVES_RESULT)
#define STDIO(name, what, moves)    CALL(name, .group = GROUP_IO, .subject = (what), .bytes = (moves))
#define FOR_BYTES(name, moves)      CALL(name, .group = GROUP_NAMED, .bytes = (moves))
#define LOCK(name, what)            CALL(name, .group = GROUP_LOCK, .subject = (what))
#define LOCK_WAIT(name, what)       CALL(name, .group = GROUP_LOCK, .traits = ALWAYS_READ, .subject = (what))
#define UNLOCK(name)                CALL(name, .group = GROUP_NAMED, .subject = RELEASE)
#define SLEEP(name)                 CALL(name, .group = GROUP_SLEEP, .traits = ALWAYS_READ)
#define ALLOC(name, asks)           CALL(name, .group = GROUP_ALLOC, .bytes = (asks))
#define NAMED(name)                 CALL(name, .group = GROUP_NAMED)
#define NOTE(name, how)             CALL(name, .escape = ESCAPE_##how)
#define DECLINE(name, how)          CALL(name, .traits = DECLINED, .escape = ESCAPE_##how)
#define LOADER(name, how)           CALL(name, .traits = DECLINED | SEES_CALLER, .escape = ESCAPE_##how)

/*
 * Those in a group take at most six integers and return one. Twins such as pread64 are implied, unless
 * their arguments are in other places.
 */
static const struct known_call table[] = {
    TRANSFER(read), TRANSFER(pread), TRANSFER(readv), TRANSFER(preadv), TRANSFER(preadv2),
    WRITER(write, WRITES), WRITER(pwrite, WRITES),
    WRITER(writev, WRITES_VECTOR), WRITER(pwritev, WRITES_VECTOR), WRITER(pwritev2, WRITES_VECTOR),
    TRANSFER(send), TRANSFER(sendto), TRANSFER(sendmsg), IO(sendmmsg, DESCRIPTOR, MOVES_MESSAGES),
    TRANSFER(recv), TRANSFER(recvfrom), TRANSFER(recvmsg), IO(recvmmsg, DESCRIPTOR, MOVES_MESSAGES),
    /* These three may wait for either of two descriptors. */
    IO(sendfile, NO_SUBJECT, MOVES_RESULT), IO(splice, NO_SUBJECT, MOVES_RESULT), IO(copy_file_range, NO_SUBJECT, MOVES_RESULT),
    IO(msgsnd, NO_SUBJECT, MOVES_3_IF_DONE), IO(msgrcv, NO_SUBJECT, MOVES_RESULT),
    IO(mq_send, DESCRIPTOR, MOVES_3_IF_DONE), IO(mq_timedsend, DESCRIPTOR, MOVES_3_IF_DONE),
    TRANSFER(mq_receive), TRANSFER(mq_timedreceive),
    PLAIN_IO(open, OPENED), PLAIN_IO(openat, OPENED), PLAIN_IO(creat, OPENED), PLAIN_IO(close, NO_SUBJECT),
    PLAIN_IO(fsync, DESCRIPTOR), PLAIN_IO(fdatasync, DESCRIPTOR), PLAIN_IO(sync_file_range, DESCRIPTOR),
    PLAIN_IO(accept, DESCRIPTOR), PLAIN_IO(accept4, DESCRIPTOR), PLAIN_IO(connect, DESCRIPTOR),
    PLAIN_IO(msync, NO_SUBJECT), PLAIN_IO(getaddrinfo, NO_SUBJECT),
    PLAIN_IO(poll, POLLED), PLAIN_IO(ppoll, POLLED), PLAIN_IO(select, SELECTED), PLAIN_IO(pselect, SELECTED),
    PLAIN_IO(epoll_wait, NO_SUBJECT), PLAIN_IO(epoll_pwait, NO_SUBJECT), PLAIN_IO(epoll_pwait2, NO_SUBJECT),
    STDIO(fopen, NO_SUBJECT, NO_BYTES), STDIO(fclose, NO_SUBJECT, NO_BYTES), STDIO(fflush, STREAM_1, NO_BYTES),
    STDIO(fread, STREAM_4, MOVES_ITEMS_OF_2), STDIO(__fread_chk, STREAM_5, MOVES_ITEMS_OF_3),
    STDIO(fwrite, STREAM_4, MOVES_ITEMS_OF_2),
    STDIO(fgets, STREAM_3, MOVES_STRING), STDIO(__fgets_chk, STREAM_4, MOVES_STRING),
    STDIO(getline, STREAM_3, MOVES_RESULT), STDIO(getdelim, STREAM_4, MOVES_RESULT),
    FOR_BYTES(fread_unlocked, MOVES_ITEMS_OF_2), FOR_BYTES(__fread_unlocked_chk, MOVES_ITEMS_OF_3),
    FOR_BYTES(fwrite_unlocked, MOVES_ITEMS_OF_2), FOR_BYTES(fgets_unlocked, MOVES_STRING), FOR_BYTES(__getdelim, MOVES_RESULT),
    FOR_BYTES(fputs, MOVES_TEXT), FOR_BYTES(fputs_unlocked, MOVES_TEXT), FOR_BYTES(puts, MOVES_LINE),

    LOCK(pthread_mutex_lock, MUTEX), LOCK(mtx_lock, C11_MUTEX), LOCK(pthread_spin_lock, SPIN_LOCK),
    LOCK(pthread_rwlock_rdlock, READ_LOCK), LOCK(pthread_rwlock_wrlock, WRITE_LOCK), LOCK(sem_wait, SEMAPHORE),
    LOCK(pthread_mutex_timedlock, TIMED_LOCK), LOCK(pthread_mutex_clocklock, TIMED_LOCK), LOCK(mtx_timedlock, TIMED_LOCK),
    LOCK(pthread_rwlock_timedrdlock, TIMED_LOCK), LOCK(pthread_rwlock_clockrdlock, TIMED_LOCK),
    LOCK(pthread_rwlock_timedwrlock, TIMED_LOCK), LOCK(pthread_rwlock_clockwrlock, TIMED_LOCK),
    LOCK(sem_timedwait, MEETING), LOCK(sem_clockwait, MEETING), LOCK_WAIT(pthread_barrier_wait, MEETING),
    LOCK_WAIT(pthread_cond_wait, CONDITION), LOCK_WAIT(pthread_cond_timedwait, CONDITION),
    LOCK_WAIT(pthread_cond_clockwait, CONDITION), LOCK_WAIT(cnd_wait, CONDITION), LOCK_WAIT(cnd_timedwait, CONDITION),
    LOCK_WAIT(pthread_join, NO_SUBJECT), LOCK_WAIT(pthread_timedjoin_np, NO_SUBJECT),
    LOCK_WAIT(pthread_clockjoin_np, NO_SUBJECT), LOCK_WAIT(thrd_join, NO_SUBJECT),
    LOCK_WAIT(flock, DESCRIPTOR), LOCK_WAIT(lockf, DESCRIPTOR), LOCK_WAIT(semop, NO_SUBJECT), LOCK_WAIT(semtimedop, NO_SUBJECT),
    UNLOCK(pthread_mutex_unlock), UNLOCK(pthread_rwlock_unlock), UNLOCK(mtx_unlock),
    NAMED(pthread_mutex_trylock), NAMED(pthread_spin_trylock), NAMED(pthread_spin_unlock),
    NAMED(pthread_rwlock_tryrdlock), NAMED(pthread_rwlock_trywrlock),
    NAMED(pthread_cond_signal), NAMED(pthread_cond_broadcast), NAMED(sem_trywait), NAMED(sem_post),

    SLEEP(sleep), SLEEP(usleep), SLEEP(nanosleep), SLEEP(clock_nanosleep), SLEEP(thrd_sleep), SLEEP(pause),
    SLEEP(sigsuspend), SLEEP(sigwait), SLEEP(sigwaitinfo), SLEEP(sigtimedwait),
    SLEEP(wait), SLEEP(waitpid), SLEEP(waitid), SLEEP(wait3), SLEEP(wait4), SLEEP(system), SLEEP(pclose),

    ALLOC(malloc, ASKS_1), ALLOC(calloc, ASKS_1_TIMES_2), ALLOC(realloc, ASKS_2), ALLOC(reallocarray, ASKS_2_TIMES_3),
    ALLOC(aligned_alloc, ASKS_2), ALLOC(posix_memalign, ASKS_3), ALLOC(memalign, ASKS_2), ALLOC(valloc, ASKS_1),
    ALLOC(free, NO_BYTES), ALLOC(mmap, NO_BYTES), ALLOC(munmap, NO_BYTES), ALLOC(mremap, NO_BYTES),
    /* operator new and new[] */
    FOR_BYTES(_Znwm, ASKS_1), FOR_BYTES(_ZnwmRKSt9nothrow_t, ASKS_1),
    FOR_BYTES(_Znam, ASKS_1), FOR_BYTES(_ZnamRKSt9nothrow_t, ASKS_1),
    FOR_BYTES(_ZnwmSt11align_val_t, ASKS_1), FOR_BYTES(_ZnwmSt11align_val_tRKSt9nothrow_t, ASKS_1),
    FOR_BYTES(_ZnamSt11align_val_t, ASKS_1), FOR_BYTES(_ZnamSt11align_val_tRKSt9nothrow_t, ASKS_1),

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
