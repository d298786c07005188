"""However a program is linked and whatever it loads, it runs as it does without pmcb, and is counted."""

import shutil

import pytest
from support import SHIM, compile_program, must, need, need_root, record, run

both_ways = pytest.mark.parametrize("standalone", [False, True], ids=["collector", "alone"])


def plain(source, *flags, **options):
    return compile_program(source, "-D_GNU_SOURCE", *flags, **{"hooks": None, **options})


def library(directory, name, source, *flags, **options):
    directory.mkdir(exist_ok=True)
    built = plain(source, "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags, name=name, **options)
    shutil.copy(built, directory)
    return built


def unharmed(work, program, out, **options):
    shutil.copy(program, work / "prog")
    assert run(["./prog"], cwd=work)[:2] == (0, out)
    recording = record(work, ["prlimit", "--cpu=20", "./prog"], **options)
    assert recording.out == out
    return recording.profile


def notices(profile):
    return " ".join(notice["text"] for notice in profile["notices"])


RESOLVER = """
static int twice_plainly(int value) { return 2 * value; }
static void *choose(void) { return twice_plainly; }
int twice(int value) __attribute__((ifunc("choose")));
"""
DOUBLER = '#include <stdio.h>\nint twice(int);\nint main(void) { printf("%d\\n", twice(21)); }'


def test_hooks_in_an_ifunc_resolver(work):
    program = compile_program(RESOLVER + DOUBLER)
    assert unharmed(work, program, "42\n").calls("twice_plainly") == 1


def test_hooks_in_the_resolver_of_a_library_that_is_relocated_before_the_shim(work):
    hooked = "-finstrument-functions"
    source = RESOLVER + "int (*volatile pointer)(int) = twice;"
    twice = library(work, "libtwice.so", source, "-Wl,-z,now,-Bsymbolic", "-fno-plt", hooks=hooked)
    program = plain(DOUBLER, twice, "-Wl,-rpath,$ORIGIN")
    assert unharmed(work, program, "42\n").calls("twice_plainly") == 1


@both_ways
def test_an_allocator_that_a_constructor_sets_up(work, standalone):
    source = """#include <string.h>
    #include <unistd.h>
    static _Alignas(16) char heap[1 << 20];
    static char *volatile next;
    __attribute__((constructor)) static void set_up(void) { next = heap; }
    void *malloc(size_t size) { char *block = next; *block = 0; next += (size + 15) & -16; return block; }
    void *calloc(size_t count, size_t size) { return malloc(count * size); }
    void free(void *block) {}
    int main(void) { return write(1, "done", 4) != 4; }"""
    profile = unharmed(work, plain(source, "-fno-builtin"), "done", standalone=standalone)
    assert profile.paths("write") == {"main;write"}


@pytest.mark.parametrize("linker", ["mold", "gold"])
def test_lazy_binding_with_other_linkers(work, linker):
    need(f"ld.{linker}")
    lazy = [f"-fuse-ld={linker}", "-Wl,-z,lazy"]
    library(work, "plugin.so", '#include <unistd.h>\nvoid run(void) { usleep(1); write(1, "b", 1); }', *lazy)
    source = """#include <dlfcn.h>
    #include <unistd.h>
    int main(void)
    {
        write(1, "a", 1);
        ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_LAZY), "run"))();
    }"""
    profile = unharmed(work, plain(source, *lazy), "ab")
    assert (profile.calls("write"), profile.calls("usleep")) == (2, 1)


def test_a_library_recognises_a_pointer_to_its_own_function(work):
    source = """int hash(int key) { return key * 31; }
    int is_default(int (*given)(int)) { return given == hash; }"""
    table = library(work, "libtable.so", source, "-Wl,-Bsymbolic-functions")
    source = """#include <stdio.h>
    int hash(int), is_default(int (*)(int));
    int main(void) { printf("%d", is_default(hash)); }"""
    profile = unharmed(work, plain(source, table, "-Wl,-rpath,$ORIGIN"), "1", calls="hash")
    assert "calls of hash through a pointer are not counted" in notices(profile)


def test_dlsym_and_dladdr_agree_with_a_wrapped_functions_address(work):
    source = """#include <dlfcn.h>
    #include <stdio.h>
    #include <string.h>
    #include <unistd.h>
    int (*volatile pointer)(int) = fsync;
    int main(void)
    {
        Dl_info info;
        dladdr(pointer, &info);
        printf("%d ", dlsym(RTLD_DEFAULT, "fsync") == pointer);
        printf("%d %d", !!strstr(info.dli_fname, "libc"), pointer(-1));
    }"""
    assert unharmed(work, plain(source), "1 1 -1").calls("fsync") == 1


def test_a_tail_called_dlopen_keeps_its_callers_runpath(work):
    library(work / "plugins", "libplugin.so", "int answer = 42;")
    source = "#include <dlfcn.h>\nvoid *load(const char *name) { return dlopen(name, RTLD_NOW); }"
    loader = library(work, "libloader.so", source)
    source = """#include <stdio.h>
    void *load(const char *);
    int main(void) { printf("%d", !!load("libplugin.so")); }"""
    program = plain(source, loader, "-Wl,--enable-new-dtags,-rpath,$ORIGIN:$ORIGIN/plugins")
    assert unharmed(work, program, "1", calls="*").calls("load") == 1


def test_the_shim_brings_no_library_into_the_programs_scope(work):
    source = """#include <dlfcn.h>
    #include <stdio.h>
    int main(void)
    {
        int flags = RTLD_NOW | RTLD_NOLOAD;
        printf("%p %p", dlopen("liblzma.so.5", flags), dlopen("libunwind.so.8", flags));
    }"""
    unharmed(work, plain(source), "(nil) (nil)")


STEPS = """__attribute__((noinline)) static void step(void) { __asm__ volatile(""); }
void run(void) { for (int i = 0; i < 100; i++) step(); }"""
LOADER = '#include <dlfcn.h>\nint main(void) { ((void (*)(void))dlsym(%s, "run"))(); }'


def test_a_plugin_loaded_with_deepbind_is_counted(work):
    library(work, "plugin.so", STEPS, hooks="-finstrument-functions")
    program = plain(LOADER % 'dlopen("./plugin.so", RTLD_NOW | RTLD_DEEPBIND)')
    assert unharmed(work, program, "").calls("step") == 100


def test_a_plugin_in_another_namespace_gets_a_notice(work):
    library(work, "plugin.so", STEPS, hooks="-finstrument-functions")
    program = plain(LOADER % 'dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_NOW)')
    assert "./plugin.so are not counted: dlmopen" in notices(unharmed(work, program, ""))


def test_a_plugin_may_be_loaded_any_number_of_times(work):
    calls = (
        "read(-1, 0, 0) + write(-1, 0, 0) + close(-1) + fsync(-1) + fdatasync(-1) + usleep(0) + flock(-1, 0)"
    )
    calls += " + pread(-1, 0, 0, 0) + pwrite(-1, 0, 0, 0) + lockf(-1, 0, 0)"
    source = f"#include <sys/file.h>\n#include <unistd.h>\nint run(void) {{ return {calls}; }}"
    library(work, "plugin.so", source, "-w", "-Wl,-z,lazy")
    source = """#include <dlfcn.h>
    #include <sys/mman.h>
    int main(void)
    {
        for (int i = 0; i < 1000; i++) {
            void *plugin = dlopen("./plugin.so", RTLD_LAZY);
            ((int (*)(void))dlsym(plugin, "run"))();
            dlclose(plugin);
            mmap(0, 5 << 12, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        }
    }"""
    assert unharmed(work, plain(source), "").calls("lockf") == 1000


@pytest.mark.parametrize("hooks", ["none", "all"])
def test_a_plugin_goes_on_while_others_come_and_go(work, hooks):
    source = "#include <unistd.h>\nint RUN(void) { return fsync(-1) + 2; }"
    for name in ("stays", "goes"):
        library(work, f"{name}.so", source, f"-DRUN={name}", "-Wl,-z,lazy")
    source = """#include <dlfcn.h>
    #include <stdio.h>
    int main(void)
    {
        int (*stays)(void) = dlsym(dlopen("./stays.so", RTLD_LAZY), "stays"), sum = 0;
        for (int i = 0; i < 5; i++) {
            void *other = dlopen("./goes.so", RTLD_LAZY);
            sum += stays() + ((int (*)(void))dlsym(other, "goes"))();
            dlclose(other);
            sum += i % 2 ? stays() : 0;
        }
        printf("%d", sum);
    }"""
    profile = unharmed(work, plain(source), "12", hooks=hooks)
    assert profile.calls("fsync") == 12
    assert (profile.calls("stays"), profile.calls("goes")) == ((7, 5) if hooks == "all" else (0, 0))


@pytest.mark.parametrize("binding", ["-Wl,-Bsymbolic-functions", "-Wl,-z,now"])
def test_a_function_that_is_hooked_and_wrapped_counts_once(work, binding):
    parser = library(
        work, "libparse.so", "int parse(int n) { return n + 1; }", binding, hooks="-finstrument-functions"
    )
    source = "int parse(int);\nint main(void) { for (int i = 0; i < 1000;) i = parse(i); }"
    profile = unharmed(work, compile_program(source, parser, "-Wl,-rpath,$ORIGIN"), "", calls="parse")
    assert {f["name"]: f["calls"] for f in profile["functions"] if f["calls"] > 1} == {"parse": 1000}


def test_a_fork_while_another_thread_holds_the_loaders_lock(work):
    source = """#include <dlfcn.h>
    #include <link.h>
    #include <pthread.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static _Atomic int walking, forked;
    static int visit(struct dl_phdr_info *info, size_t size, void *unused)
    {
        for (walking = 1; !forked;);
        return 1;
    }
    static void *walk(void *unused) { dl_iterate_phdr(visit, NULL); return unused; }
    int main(void)
    {
        pthread_t walker;
        pthread_create(&walker, NULL, walk, NULL);
        while (!walking);
        void *handle = dlopen("libc.so.6", RTLD_NOW);
        write(1, "a", 1);
        if (!fork()) {
            dlsym(handle, "puts");
            dlclose(handle);
            _exit(write(1, "b", 1) != 1);
        }
        forked = 1;
        wait(NULL);
    }"""
    assert unharmed(work, plain(source), "ab").calls("write") == 2


def test_library_calls_are_counted_without_libunwind(work):
    need_root()
    hide = f'mount --bind /dev/null {must(["gcc", "-print-file-name=libunwind.so.8"]).strip()} && exec "$@"'
    program = plain("#include <unistd.h>\nint main(void) { usleep(1); usleep(1); }")
    profile = record(work, program, standalone=True, wrapper=["unshare", "-m", "sh", "-c", hide, "-"]).profile
    assert profile.calls("usleep") == 2
    assert "libunwind.so.8 cannot be loaded" in notices(profile)


def test_address_sanitizer_starts_with_the_shim_alone(work):
    program = plain('#include <stdio.h>\nint main(void) { puts("passed"); }', "-fsanitize=address")
    result = run([program], cwd=work, env={"LD_PRELOAD": SHIM, "ASAN_OPTIONS": "detect_leaks=0"})
    assert result[:2] == (0, "passed\n")


def test_thread_sanitizer_sees_no_race_of_ours(work):
    source = """#include <pthread.h>
    #include <unistd.h>
    static void *work(void *unused) { for (int i = 0; i < 20; i++) usleep(100); return unused; }
    int main(void)
    {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, work, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }"""
    program = plain(source, "-fsanitize=thread")
    if run([program]).status:
        pytest.skip("ThreadSanitizer does not work on this kernel")
    assert unharmed(work, program, "").calls("usleep") == 80
