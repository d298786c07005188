// Code that runs outside main: constructors and destructors of the program and of a
// linked library, atexit, thread_local objects and a key destructor that re-arms itself.
// build: g++ -L. -learly -Wl,-rpath,$ORIGIN
// plugin: libearly.so -DLIBRARY
// status: 0
// calls: main=1 library_start=1 library_stop=1 program_start=1 program_stop=1 at_exit=1 worker=1 drop_key=4
// calls: say=14
// stack: library_start
// stack: library_stop
// stack: at_exit
// stack: drop_key
#include <cstdio>
#include <cstdlib>
#include <pthread.h>

extern "C" void say(const char *what);

#ifdef LIBRARY

extern "C" void say(const char *what)
{
    std::puts(what);
}
extern "C" __attribute__((constructor)) void library_start()
{
    say("library start");
}
extern "C" __attribute__((destructor)) void library_stop()
{
    say("library stop");
}

#else

struct Farewell {
    const char *text;
    ~Farewell()
    {
        say(text);
    }
};

static Farewell global{"static object gone"};
static thread_local Farewell local{"unnamed"};
static pthread_key_t key;
static int rounds_left = 4;

extern "C" __attribute__((constructor)) void program_start()
{
    say("program start");
}
extern "C" __attribute__((destructor)) void program_stop()
{
    say("program stop");
}
extern "C" void at_exit()
{
    say("atexit");
}

extern "C" void drop_key(void *value)
{
    say("key destructor");
    if (--rounds_left > 0)
        pthread_setspecific(key, value);
}

extern "C" void *worker(void *arg)
{
    local.text = "worker's thread_local gone";
    pthread_setspecific(key, &key);
    say("worker");
    return arg;
}

int main()
{
    pthread_t thread;
    local.text = "main's thread_local gone";
    std::atexit(at_exit);
    pthread_key_create(&key, drop_key);
    pthread_create(&thread, nullptr, worker, nullptr);
    pthread_join(thread, nullptr);
    say("main");
}
#endif
