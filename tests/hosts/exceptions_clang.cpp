// Exceptions caught inside a long-lived loop, built by clang, which calls no
// exit hook for the frames an exception leaves.
// build: clang++
// status: 0
// calls: main=1 evaluate_all=1 evaluate=12000 divide=3000 on_error=1000 on_value=2000 summary=1
// stack: main;evaluate_all;on_error
// stack: main;evaluate_all;on_value
// stack: main;summary
#include <cstdio>

struct DivideByZero {
    int numerator;
};
static long total, message_bytes;

extern "C" int divide(int numerator, int denominator)
{
    if (denominator == 0)
        throw DivideByZero{numerator};
    return numerator / denominator;
}

extern "C" __attribute__((noinline)) int evaluate(int value, int depth)
{
    return depth == 0 ? divide(value, value % 3) : 1 + evaluate(value, depth - 1);
}

extern "C" __attribute__((noinline)) void on_error(int numerator)
{
    char message[1024];
    message_bytes += std::snprintf(message, sizeof message, "cannot divide %d", numerator);
}

extern "C" void on_value(int value)
{
    total += value;
}

extern "C" void evaluate_all()
{
    for (int value = 0; value < 3000; value++) {
        try {
            on_value(evaluate(value, 3));
        } catch (const DivideByZero &error) {
            on_error(error.numerator);
        }
    }
}

extern "C" void summary()
{
    std::printf("total %ld messages %ld\n", total, message_bytes);
}

int main()
{
    evaluate_all();
    summary();
}
