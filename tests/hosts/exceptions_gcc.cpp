// Exceptions thrown through frames with destructors, rethrown once and caught.
// build: g++
// status: 0
// calls: main=1 serve=2000 transaction=2000 lookup=2000 release=2000 roll_back=500 refuse=500 summary=1
// stack: main;serve;transaction;roll_back
// stack: main;serve;refuse
// stack: main;summary
#include <cstdio>

struct Missing {
    int key;
};
static long released, rolled_back, refused, total;

extern "C" void release()
{
    released++;
}
extern "C" void roll_back()
{
    rolled_back++;
}
extern "C" void refuse(int key)
{
    refused += key;
}

struct Lease {
    ~Lease()
    {
        release();
    }
};

extern "C" __attribute__((noinline)) int lookup(int key)
{
    Lease lease;
    if (key % 4 == 0)
        throw Missing{key};
    return key * 2;
}

extern "C" int transaction(int key)
{
    try {
        return lookup(key);
    } catch (...) {
        roll_back();
        throw;
    }
}

extern "C" void serve(int key)
{
    try {
        total += transaction(key);
    } catch (const Missing &missing) {
        refuse(missing.key);
    }
}

extern "C" void summary()
{
    std::printf("total %ld released %ld rolled back %ld refused %ld\n", total, released, rolled_back,
                refused);
}

int main()
{
    for (int key = 0; key < 2000; key++)
        serve(key);
    summary();
}
