// Numbers to text and back, rounding, sums and the module `math`.

#include <math.h>

#include "compiled.h"

// A float holds each of these exactly.
static const double powers_of_ten[] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
};
#define MOST_PLACES 22

Value fixed_text(bool is_negative, uint64_t units, int places, bool has_commas) {
    enum { ROOM = 56 };
    char *data = allocate(ROOM), *start = data + ROOM;
    for (int place = -places; data && (units || place <= 0); place++, units /= 10) {
        if (place == 0 ? places > 0 : has_commas && place > 0 && place % 3 == 0) {
            *--start = place ? ',' : '.';
        }
        *--start = '0' + units % 10;
    }
    if (data && is_negative) {
        *--start = '-';
    }
    return data ? sized(K_ASCII, start, data + ROOM - start) : FAIL;
}

Value int_text(int64_t number) {
    return fixed_text(number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number, 0, false);
}

// No two decimals of up to 15 digits give the same float, so one that reads back is the shortest.
Value float_text(double number) {
    double size = fabs(number);
    for (int places = 1; (size >= 1e-4 || size == 0) && places <= MOST_PLACES; places++) {
        double units = rint(size * powers_of_ten[places]);
        if (units >= 1e15) {
            break;
        } else if (units / powers_of_ten[places] == size) {
            return fixed_text(signbit(number), units, places, false);
        }
    }
    return PASS;
}

// Gives the upper half of the digits, so that products of halves are exact.
static double upper_half(double number) {
    double scaled = number * (0x1p27 + 1);
    return scaled - (scaled - number);
}

bool scale_float(double number, int places, uint64_t *units) {
    double a = fabs(number), b = places >= 0 && places <= MOST_PLACES ? powers_of_ten[places] : NAN;
    double product = a * b, rounded = rint(product);
    if (!(product < 0x1p51)) {
        return false;
    }
    if (fabs(product - rounded) == 0.5) {
        // What the multiplication lost decides whether this is truly a tie.
        double a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
        double lost = a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2;
        rounded = lost > 0 ? ceil(product) : lost < 0 ? floor(product) : rounded;
    }
    *units = rounded;
    return true;
}

[[gnu::noinline]] Value parse_number(const char *data, uint32_t length, bool is_real) {
    bool is_negative = length && *data == '-';
    int64_t units = 0;
    int digits = 0, places = -1;
    for (uint32_t at = is_negative; at < length; at++) {
        if (is_digit(data[at]) && ++digits <= 18) {
            units = units * 10 + data[at] - '0';
            places += places >= 0;
        } else if (data[at] == '.' && is_real && places < 0) {
            places = 0;
        } else {
            return PASS;
        }
    }
    if (!digits || (is_real && units > 1LL << 53)) {
        return PASS;
    } else if (!is_real) {
        return new_int(is_negative ? -units : units);
    }
    double size = units / powers_of_ten[places < 0 ? 0 : places];
    return new_float(is_negative ? -size : size);
}

INLINE Value whole_number(Value value, double (*round)(double)) {
    if (is_float(value)) {
        return fabs(float_of(value)) < 0x1p62 ? new_int(round(float_of(value))) : PASS;
    }
    return is_int(value) ? value : PASS;
}

NATIVE(make_int) {
    Value value = arguments[0];
    uint32_t length = length_of(value);
    if (is_ascii(value) && length - 1 < 8 && count_digits(chars_of(value)) >= length) {
        return small_int(read_digits(chars_of(value), length));
    }
    return is_ascii(value)  ? parse_number(chars_of(value), length, false)
           : is_bool(value) ? small_int(value & 1)
                            : whole_number(value, trunc);
}

NATIVE(make_float) {
    Value value = arguments[0];
    double number;
    return is_ascii(value)           ? parse_number(chars_of(value), length_of(value), true)
           : as_real(value, &number) ? new_float(number)
                                     : PASS;
}

NATIVE(round_number) {
    Value value = arguments[0], places = ARGUMENT(1);
    uint64_t units;
    if (!is_given(places)) {
        return whole_number(value, rint);
    } else if (places - small_int(0) > MOST_PLACES) {
        return PASS;
    } else if (has_kind(value, K_DECIMAL)) {
        return round_decimal(value, int_of(places), false);
    } else if (is_float(value) && scale_float(float_of(value), int_of(places), &units)) {
        return new_float(copysign(units / powers_of_ten[int_of(places)], float_of(value)));
    }
    return is_int(value) ? value : PASS;
}

NATIVE(absolute) {
    Value value = arguments[0];
    return is_int(value)     ? new_int(llabs(int_of(value)))
           : is_float(value) ? new_float(fabs(float_of(value)))
                             : PASS;
}

NATIVE(divmod) {
    Value a = arguments[0], b = arguments[1];
    return is_int(a) && is_int(b)
               ? pair_of(rt_binary(FLOOR_DIVIDE, a, b), rt_binary(REMAINDER, a, b))
               : PASS;
}

// CPython keeps what each addition of floats loses, and adds that at the end.
static Value sum_floats(double total, Value items) {
    double lost = 0, number;
    for (Value item; (item = rt_next(items)) != DONE;) {
        if (!as_real(item, &number)) {
            return item ? fail() : FAIL;
        }
        double next = total + number;
        lost += fabs(total) >= fabs(number) ? total - next + number : number - next + total;
        total = next;
    }
    return new_float(lost != 0 && isfinite(lost) ? total + lost : total);
}

static bool fits_long(Value value) {
    return is_bool(value) || (is_int(value) && llabs(int_of(value)) < INT32_MAX);
}

NATIVE(sum) {
    Value total = count > 1 ? arguments[1] : small_int(0), items = rt_iterate(arguments[0]);
    // Once CPython has left its loop for small ints, it adds floats plainly.
    bool is_short = is_int(total) && fits_long(total);
    if (is_text(total) || tag_of(total) == K_BYTES || has_kind(total, K_OBJECT)) {
        return fail();
    }
    for (Value item; !is_float(total) && (item = rt_next(items)) != DONE;) {
        bool are_ints = is_int(total) && is_int(item);
        total = are_ints ? new_int(int_of(total) + int_of(item))
                : item   ? rt_binary(ADD, total, item)
                         : FAIL;
        if (!total || (is_float(total) && !is_short)) {
            return item ? fail() : FAIL;
        }
        is_short = is_short && fits_long(item) && fits_long(total);
    }
    return is_float(total) ? sum_floats(float_of(total), items) : total;
}

const Native number_natives[] = {
    {"builtins.abs", absolute, 1, 1},
    {"builtins.divmod", divmod, 2, 2},
    {"builtins.float", make_float, 1, 1},
    {"builtins.int", make_int, 1, 1},
    {"builtins.round", round_number, 1, 2},
    {"builtins.sum", sum, 1, 2, .raises = true},
    {0},
};

// CPython calls the same C library, and differs from it only where a number is not finite.
#define REAL(name, expression) \
    NATIVE(math_##name) { \
        double x, result = as_real(arguments[0], &x) && isfinite(x) ? expression : NAN; \
        return isfinite(result) ? new_float(result) : PASS; \
    }
REAL(acos, acos(x))
REAL(asin, asin(x))
REAL(atan, atan(x))
REAL(cos, cos(x))
REAL(degrees, x * (180.0 / M_PI))
REAL(exp, exp(x))
REAL(fabs, fabs(x))
REAL(log, log(x))
REAL(log10, log10(x))
REAL(log2, log2(x))
REAL(radians, x *(M_PI / 180.0))
REAL(sin, sin(x))
REAL(sqrt, sqrt(x))
REAL(tan, tan(x))
REAL(tanh, tanh(x))

NATIVE(math_floor) {
    return whole_number(arguments[0], floor);
}

NATIVE(math_ceil) {
    return whole_number(arguments[0], ceil);
}

NATIVE(math_isnan) {
    double number;
    return as_real(arguments[0], &number) ? boolean(isnan(number)) : PASS;
}

NATIVE(math_isfinite) {
    double number;
    return as_real(arguments[0], &number) ? boolean(isfinite(number)) : PASS;
}

// CPython cannot read an iterator of compiled code's, so it gets a list.
#define OF_LIST(name) \
    NATIVE(name##_of_list) { \
        return IN_PYTHON(#name, list_of(arguments[0])); \
    }
OF_LIST(fsum)
OF_LIST(prod)
OF_LIST(median)
OF_LIST(fmean)
OF_LIST(stdev)
OF_LIST(pstdev)

// `statistics.mean` adds exactly, and rounds once. Here the sum has 128 bits, 70 after the point.
NATIVE(mean_of_list) {
    enum { POINT = 70, MOST_ITEMS = 1 << 22 };
    Value list = list_of(arguments[0]);
    const Vector *items = address_of(list);
    bool is_exact = list && items->count - 1 < MOST_ITEMS, has_floats = false;
    __int128 total = 0;
    for (uint32_t index = 0; is_exact && index < items->count; index++) {
        Value item = items->items[index];
        double size = is_float(item) ? float_of(item) : is_int(item) ? (double)int_of(item) : NAN;
        double high = trunc(size * 0x1p20), low = (size * 0x1p20 - high) * 0x1p50;
        is_exact = fabs(size) < 0x1p33 && low == trunc(low), has_floats |= is_float(item);
        total += is_exact ? (__int128)(int64_t)high * (1LL << 50) + (int64_t)low : 0;
    }
    if (!is_exact || !total) {
        return IN_PYTHON("mean", list);
    }
    unsigned __int128 size = total < 0 ? -total : total;
    // With the top bit set, the quotient has many more bits than a float, and the last can say
    // whether anything is left.
    int shift = size >> 64 ? __builtin_clzll(size >> 64) : 64 + __builtin_clzll(size);
    unsigned __int128 quotient = (size << shift) / items->count;
    quotient |= quotient * items->count != size << shift;
    double mean = ldexp(total < 0 ? -(double)quotient : (double)quotient, -POINT - shift);
    bool is_whole = !has_floats && (int64_t)(size >> POINT) % items->count == 0;
    return is_whole ? new_int(mean) : new_float(mean);
}

#define MATH(name) {"math." #name, math_##name, 1, 1}
const Native math_natives[] = {
    MATH(acos),
    MATH(asin),
    MATH(atan),
    MATH(ceil),
    MATH(cos),
    MATH(degrees),
    MATH(exp),
    MATH(fabs),
    MATH(floor),
    MATH(isfinite),
    MATH(isnan),
    MATH(log),
    MATH(log10),
    MATH(log2),
    MATH(radians),
    MATH(sin),
    MATH(sqrt),
    MATH(tan),
    MATH(tanh),
    {"math.fsum", fsum_of_list, 1, 1},
    {"math.prod", prod_of_list, 1, 1},
    {"statistics.fmean", fmean_of_list, 1, 1},
    {"statistics.pstdev", pstdev_of_list, 1, 1},
    {"statistics.stdev", stdev_of_list, 1, 1},
    {"statistics.mean", mean_of_list, 1, 1},
    {"statistics.median", median_of_list, 1, 1},
    {0},
};
