// A parser reports errors by longjmp across recursive and inlined frames.
// The function called right after the jump has a larger frame than any it left.
// build: gcc
// status: 0
// calls: main=1 try_parse=3000 parse_list=12000 parse_atom=3000 fail=1000 note_error=1000 note_ok=2000
// calls: summary=1
// stack: main;try_parse;note_error
// stack: main;try_parse;note_ok
// stack: main;summary
#include <setjmp.h>
#include <stdio.h>

static jmp_buf on_error;
static long sum, message_bytes, accepted;

static void fail(void)
{
    longjmp(on_error, 1);
}

static inline void parse_atom(int value)
{
    if (value % 3 == 0)
        fail();
    sum += value;
}

__attribute__((noinline)) static void parse_list(int value, int depth)
{
    if (depth > 0)
        parse_list(value, depth - 1);
    else
        parse_atom(value);
}

__attribute__((noinline)) static void note_error(int value)
{
    char message[1024];
    message_bytes += snprintf(message, sizeof message, "bad atom %d after %ld", value, sum);
}

static void note_ok(void)
{
    accepted++;
}

static void try_parse(int value)
{
    if (setjmp(on_error)) {
        note_error(value);
        return;
    }
    parse_list(value, 3);
    note_ok();
}

static void summary(void)
{
    printf("accepted %ld sum %ld messages %ld\n", accepted, sum, message_bytes);
}

int main(void)
{
    for (int value = 0; value < 3000; value++)
        try_parse(value);
    summary();
    return 0;
}
