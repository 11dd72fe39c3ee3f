// Entropy, and what extension modules built by Emscripten expect and wasi-libc does not have.

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "runtime.h"

bool is_entropy_fixed;

WRAP(int, getentropy, void *data, size_t length) {
    static uint64_t counter;
    if (!is_entropy_fixed) {
        return __real_getentropy(data, length);
    }
    for (size_t index = 0; index < length; index++) {
        // SplitMix64.
        uint64_t mixed = counter += 0x9e3779b97f4a7c15;
        mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
        ((uint8_t *)data)[index] = (mixed ^ mixed >> 27) * 0x94d049bb133111eb >> 56;
    }
    return 0;
}

// Emscripten names a clock by a small number, and wasi-libc by an address.
WRAP(int, clock_gettime, clockid_t clock, struct timespec *time) {
    if ((uintptr_t)clock < 16) {
        clock = clock ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    }
    return __real_clock_gettime(clock, time);
}

PUBLIC int fiprintf(FILE *file, const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    int length = vfprintf(file, format, rest);
    va_end(rest);
    return length;
}

PUBLIC int __small_fprintf(FILE *, const char *, ...) __attribute__((alias("fiprintf")));

PUBLIC int siprintf(char *text, const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    int length = vsprintf(text, format, rest);
    va_end(rest);
    return length;
}

PUBLIC int __small_sprintf(char *, const char *, ...) __attribute__((alias("siprintf")));

// The compiler's helpers for long double that libc holds no copy of, in terms of those it has.

PUBLIC int __letf2(long double, long double), __getf2(long double, long double);

#define COMPARISON(name, same) \
    PUBLIC int name(long double left, long double right) { \
        return same(left, right); \
    }

COMPARISON(__eqtf2, __letf2)
COMPARISON(__netf2, __letf2)
COMPARISON(__lttf2, __letf2)
COMPARISON(__gttf2, __getf2)

// The halves are volatile so that the compiler cannot turn these back into calls to themselves.
PUBLIC long double __floatunditf(uint64_t number) {
    volatile uint32_t high = number >> 32, low = number;
    return (long double)high * 0x1p32L + low;
}

PUBLIC long double __floatditf(int64_t number) {
    volatile int32_t high = number >> 32;
    volatile uint32_t low = number;
    return (long double)high * 0x1p32L + low;
}

PUBLIC uint64_t __fixunstfdi(long double number) {
    volatile uint32_t high = number * 0x1p-32L;
    volatile uint32_t low = number - high * 0x1p32L;
    return (uint64_t)high << 32 | low;
}

PUBLIC int __signbitl(long double number) {
    return __builtin_signbit(number) != 0;
}

PUBLIC int __fpclassifyl(long double number) {
    return __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, number);
}
