/* Calls with every kind of argument and result. With -DLIBRARY, the library that they go to. */
#define _GNU_SOURCE
#include <complex.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct large {
    long items[600];
};
typedef double pair __attribute__((vector_size(16)));

double t_variadic(int count, ...);
long t_stack(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j);
struct large t_large(struct large in, int factor);
pair t_vector(pair a, pair b, float c);
long double t_extended(long double a);
double complex t_complex(double complex a);
__int128 t_wide(long a);
int t_errno(int code);
int t_callback(int (*function)(int), int value);
int t_tail(int code);

#ifdef LIBRARY
double t_variadic(int count, ...)
{
    double sum = 0;
    va_list rest;
    va_start(rest, count);
    for (int i = 1; i <= count; i++)
        sum += i * va_arg(rest, double);
    va_end(rest);
    return sum;
}

long t_stack(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j;
}

struct large t_large(struct large in, int factor)
{
    for (int i = 0; i < 600; i++)
        in.items[i] *= factor;
    return in;
}

pair t_vector(pair a, pair b, float c)
{
    return a * b + (double)c;
}

long double t_extended(long double a)
{
    return a / 3;
}

double complex t_complex(double complex a)
{
    return a + I;
}

__int128 t_wide(long a)
{
    return (__int128)a << 70 | 5;
}

int t_errno(int code)
{
    int before = errno;
    errno = code;
    return before;
}

int t_callback(int (*function)(int), int value)
{
    return function(value) + 1;
}

int t_tail(int code)
{
    return t_errno(code);
}
#else
static __attribute__((noipa)) int called_back(int value)
{
    return t_errno(value) + 2;
}

int main(void)
{
    static struct large large;
    double sum = 0;
    for (int i = 0; i < 3000; i++) {
        large.items[599] = i;
        pair product = t_vector((pair){1, i}, (pair){2, 3}, 0.5F);
        double complex turned = t_complex(i + 2 * I);
        __int128 wide = t_wide(i);
        sum += t_variadic(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., (double)i) + product[0] + product[1];
        sum += (double)(t_stack(1, 2, 3, 4, 5, 6, 7, 8, 9, i) + t_large(large, 3).items[599]);
        sum += (double)t_extended(i) + creal(turned) * cimag(turned) + (double)(wide >> 70) + (int)wide;
        errno = i;
        sum += t_errno(7);
        sum += *(volatile int *)&errno;
        sum += t_callback(called_back, i);
        sum += t_tail(1);
    }
    printf("%.3f\n", sum);
}
#endif
