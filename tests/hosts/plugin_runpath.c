// Finds a plugin by bare name through its own RUNPATH, and reads a dlerror
// message some time after the call that failed.
// build: gcc -Wl,--enable-new-dtags -Wl,-rpath,$ORIGIN
// plugin: libcodec.so -DPLUGIN
// status: 0
// calls: main=1 load=2 back_off=1000 codec_encode=100
// stack: main;codec_encode
#ifdef PLUGIN

int codec_encode(int value)
{
    return value ^ 0x55;
}

#else
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static volatile int waited;

static void *load(const char *name)
{
    return dlopen(name, RTLD_LAZY);
}
static void back_off(void)
{
    waited++;
}

int main(void)
{
    void *handle = load("libcodec-absent.so");
    for (int i = 0; i < 1000; i++)
        back_off();
    const char *why = dlerror();
    printf("absent %d, message names it %d\n", !handle, why && strstr(why, "libcodec-absent.so"));

    handle = load("libcodec.so");
    printf("found %d\n", handle != NULL);
    if (!handle)
        return 1;
    int (*encode)(int) = (int (*)(int))dlsym(handle, "codec_encode");
    int sum = 0;
    for (int i = 0; i < 100; i++)
        sum += encode(i);
    printf("sum %d, no error pending %d\n", sum, dlerror() == NULL);
    return 0;
}
#endif
