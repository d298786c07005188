#include "image/unwind.h"
#include "base/arch.h"
#include "base/notices.h"
#include "common/system.h"
#include "image/imports.h"
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#define STRING(name) #name
#define EXPANDED(name) STRING(name)

enum { MAX_OWN_FRAMES = 32 };

static struct {
    __typeof__(unw_init_local) *init_local;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    __typeof__(unw_get_save_loc) *get_save_loc;
    __typeof__(unw_flush_cache) *flush_cache;
    __typeof__(unw_get_proc_info_by_ip) *get_proc_info;
    int (*get_context)(unw_context_t *);
    unw_addr_space_t *space;
} library;

static _Atomic bool is_ready, is_stale;

/* What the library is about to look up. Guarded by the process lock. */
static uintptr_t wanted_ip;

/*
 * The program may use the same copy of the library, so each stand-in passes through unless we are
 * the caller. It probes memory by writing it to a pipe on the lowest descriptors, which the
 * program may close and reuse; so it gets no pipe, and the kernel is asked in another way.
 */
static int tame_pipe2(int ends[2], int flags)
{
    if (!is_aside)
        return pipe2(ends, flags);
    ends[0] = ends[1] = -1;
    return 0;
}

/* The library reads again for as long as errno is EINTR, whatever the call returned. */
static ssize_t tame_read(int fd, void *buffer, size_t size)
{
    if (!is_aside)
        return read(fd, buffer, size);
    errno = 0;
    return 1;
}

static long probe(uintptr_t address)
{
    enum { NO_SUCH_REQUEST = -1 };
    if (SYS(rt_sigprocmask, NO_SUCH_REQUEST, address & -sizeof(uint64_t), NULL, sizeof(uint64_t)) ==
        -EINVAL) {
        errno = 0;
        return 1;
    }
    errno = EFAULT;
    return -1;
}

static ssize_t tame_write(int fd, const void *buffer, size_t size)
{
    return is_aside ? probe((uintptr_t)buffer) : write(fd, buffer, size);
}

static long tame_syscall(long number, long a, long b, long c)
{
    return is_aside && number == SYS_write ? probe((uintptr_t)b) : syscall(number, a, b, c);
}

static int tame_sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return is_aside ? 0 : sigprocmask(how, set, old);
}

/* In a forked child its locks may be held for ever. Ours is enough. */
static int tame_lock(pthread_mutex_t *mutex)
{
    return is_aside ? 0 : pthread_mutex_lock(mutex);
}

static int tame_unlock(pthread_mutex_t *mutex)
{
    return is_aside ? 0 : pthread_mutex_unlock(mutex);
}

/* The loader's own takes a lock, which the caller may hold up, and visits every module. */
static int tame_iterate(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    if (!is_aside)
        return dl_iterate_phdr(visit, argument);
    const struct module *module = module_at(wanted_ip);
    if (!module)
        return 0;
    struct dl_phdr_info info = {.dlpi_addr = module->bias,
                                .dlpi_name = "",
                                .dlpi_phdr = module->headers,
                                .dlpi_phnum = (ElfW(Half))module->header_count};
    return visit(&info, sizeof info, argument);
}

/* Looking for .debug_frame opens files and calls the program's allocator. */
static int tame_debug_frame(int found)
{
    return found;
}

static uintptr_t stand_in_for(const struct import *import, uintptr_t **resolved)
{
    static const struct {
        const char *name;
        void *function;
    } stand_ins[] = {
        {"pipe2", tame_pipe2},
        {"read", tame_read},
        {"write", tame_write},
        {"syscall", tame_syscall},
        {"sigprocmask", tame_sigprocmask},
        {"pthread_mutex_lock", tame_lock},
        {"pthread_mutex_unlock", tame_unlock},
        {"dl_iterate_phdr", tame_iterate},
        {EXPANDED(UNW_OBJ(dwarf_find_debug_frame)), tame_debug_frame},
    };
    (void)resolved;
    for (unsigned i = 0; i < COUNT_OF(stand_ins); i++)
        if (!strcmp(import->name, stand_ins[i].name))
            return (uintptr_t)stand_ins[i].function;
    return 0;
}

void unwind_tame(const struct module *module)
{
    patch_imports(module, stand_in_for);
    is_ready = library.space;
}

/* Linked or loaded globally, its _Unwind_ functions would displace libgcc's. */
void unwind_load(void)
{
    void *handle = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        dlerror();
        notice("library calls get no call chains, as libunwind.so.8 is missing; install libunwind8");
        return;
    }
    library.init_local = dlsym(handle, EXPANDED(unw_init_local));
    library.step = dlsym(handle, EXPANDED(unw_step));
    library.get_reg = dlsym(handle, EXPANDED(unw_get_reg));
    library.get_save_loc = dlsym(handle, EXPANDED(unw_get_save_loc));
    library.flush_cache = dlsym(handle, EXPANDED(unw_flush_cache));
    library.get_proc_info = dlsym(handle, EXPANDED(unw_get_proc_info_by_ip));
#ifdef __x86_64__
    library.get_context = dlsym(handle, EXPANDED(unw_tdep_getcontext));
#endif
    library.space = dlsym(handle, EXPANDED(unw_local_addr_space));
    /* If the program links it too, it was patched before we had these. */
    const struct module *module = module_at((uintptr_t)library.step);
    is_ready = module && module->is_patched;
}

void unwind_forget(void)
{
    is_stale = true;
}

static bool lock_library(void)
{
    if (!is_ready)
        return false;
    process_lock();
    if (atomic_exchange(&is_stale, false))
        library.flush_cache(*library.space, 0, 0);
    return true;
}

static bool has_unwind_table(uintptr_t ip)
{
    const struct module *module = module_at(ip);
    for (unsigned i = 0; module && i < module->header_count; i++)
        if (module->headers[i].p_type == PT_GNU_EH_FRAME)
            return true;
    return false;
}

static uintptr_t return_slot(unw_cursor_t *caller, uintptr_t cfa)
{
#ifdef __x86_64__
    (void)caller;
    return cfa - sizeof cfa;
#else
    unw_save_loc_t place = {0};
    (void)cfa;
    return library.get_save_loc(caller, UNW_AARCH64_X30, &place) == 0 && place.type == UNW_SLT_MEMORY
               ? place.u.addr
               : 0;
#endif
}

/* The code that a signal handler returns to: a load of the system call's number, and the call. */
static bool is_signal_return(uintptr_t ip)
{
#ifdef __x86_64__
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
#else
    static const uint32_t code[] = {0xd2800008 | SYS_rt_sigreturn << 5, 0xd4000001};
#endif
    const struct module *module = module_at(ip);
    return module && module->is_runtime && !memcmp((const void *)ip, code, sizeof code);
}

/* Describes the cursor's frame, and moves to its caller. */
static struct unwound_frame step(unw_cursor_t *cursor)
{
    unw_word_t ip = 0, sp = 0, caller_ip = 0, cfa = 0;
    library.get_reg(cursor, UNW_REG_IP, &ip);
    library.get_reg(cursor, UNW_REG_SP, &sp);
    struct unwound_frame frame = {.ip = plain_return_address(ip), .sp = sp};
    wanted_ip = frame.ip - 1;
    frame.is_outermost = is_thunk(frame.ip) || is_signal_return(frame.ip);
    if (frame.is_outermost || !has_unwind_table(wanted_ip)) /* without a table the library would guess */
        return frame;
    int status = library.step(cursor);
    library.get_reg(cursor, UNW_REG_IP, &caller_ip);
    library.get_reg(cursor, UNW_REG_SP, &cfa);
    frame.is_outermost = status == 0 || (status > 0 && !caller_ip);
    if (status > 0 && !frame.is_outermost) {
        frame.cfa = cfa;
        frame.return_slot = return_slot(cursor, cfa);
    }
    return frame;
}

void unwind_from(uintptr_t ip, uintptr_t sp, frame_visitor *visit, void *context)
{
    unw_context_t registers;
    unw_cursor_t cursor;
    if (!lock_library())
        return;
#ifdef __x86_64__
    library.get_context(&registers);
#else
    unw_getcontext(&registers);
#endif
    struct unwound_frame frame = {.cfa = library.init_local(&cursor, &registers) == 0};
    for (int own = 0; own < MAX_OWN_FRAMES && frame.cfa && !(frame.ip == ip && frame.sp == sp); own++)
        frame = step(&cursor);
    if (frame.ip == ip && frame.sp == sp)
        while (visit(&frame, context) && frame.cfa)
            frame = step(&cursor);
    process_unlock();
}

bool unwind_find_function(uintptr_t ip, uintptr_t *start, uintptr_t *exception_table)
{
    unw_proc_info_t info = {0};
    if (!has_unwind_table(ip) || !lock_library())
        return false;
    wanted_ip = ip;
    bool found = library.get_proc_info(*library.space, ip, &info, NULL) == 0;
    process_unlock();
    *start = info.start_ip;
    *exception_table = info.lsda;
    return found;
}
