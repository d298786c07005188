// Loads and unloads two plugins of identical layout in turn, so the loader puts
// different functions at the same address.
// build: gcc
// plugin: red.so -DENTRY=red_run -DHELPER=red_step -DFACTOR=1003
// plugin: tan.so -DENTRY=tan_run -DHELPER=tan_step -DFACTOR=1005
// status: 0
// calls: main=1 use_plugin=6 red_run=3 red_step=300 tan_run=3 tan_step=750
// stack: main;use_plugin;red_run;red_step
// stack: main;use_plugin;tan_run;tan_step
#ifdef ENTRY

static unsigned HELPER(unsigned value)
{
    return value * FACTOR + 1;
}

unsigned ENTRY(int rounds)
{
    unsigned value = 0;
    while (rounds-- > 0)
        value = HELPER(value);
    return value;
}

#else
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void use_plugin(const char *path, const char *name, int rounds)
{
    void *handle = dlopen(path, RTLD_NOW);
    if (!handle) {
        printf("cannot load %s\n", path);
        exit(1);
    }
    unsigned (*entry)(int) = (unsigned (*)(int))dlsym(handle, name);
    unsigned value = entry(rounds);
    dlclose(handle);
    printf("%s %u unloaded %d\n", name, value, !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

int main(void)
{
    for (int round = 0; round < 3; round++) {
        use_plugin("./red.so", "red_run", 100);
        use_plugin("./tan.so", "tan_run", 250);
    }
    return 0;
}
#endif
