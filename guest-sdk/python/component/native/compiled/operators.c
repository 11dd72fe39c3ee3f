// Arithmetic, and the other operators of two operands or of one.

#include <math.h>

#include "compiled.h"

bool multiply(int64_t a, int64_t b, int64_t *product) {
    *product = (uint64_t)a * b;
    return (a == (int32_t)a && b == (int32_t)b) || fabs((double)a * b) < 0x1.fp62;
}

static Value integer_power(int64_t base, int64_t exponent) {
    int64_t power = 1;
    if (exponent < 0 || exponent > 64) {
        return PASS;
    }
    while (exponent-- > 0) {
        if (!multiply(power, base, &power)) {
            return PASS;
        }
    }
    return new_int(power);
}

static Value combine_integers(Operator operator, int64_t a, int64_t b) {
    int64_t result;
    switch (operator) {
    case ADD:
        return __builtin_add_overflow(a, b, &result) ? PASS : new_int(result);
    case SUBTRACT:
        return __builtin_sub_overflow(a, b, &result) ? PASS : new_int(result);
    case MULTIPLY:
        return multiply(a, b, &result) ? new_int(result) : PASS;
    case FLOOR_DIVIDE:
    case REMAINDER:
        if (b == 0 || b == -1) {
            return PASS;
        }
        bool is_below = a % b != 0 && (a % b < 0) != (b < 0);
        return new_int(operator== REMAINDER ? a % b + (is_below ? b : 0) : a / b - is_below);
    case DIVIDE:
        bool is_exact = fabs((double)a) < 0x1p53 && fabs((double)b) < 0x1p53;
        return b != 0 && is_exact ? new_float((double)a / (double)b) : PASS;
    case AND:
        return new_int(a & b);
    case OR:
        return new_int(a | b);
    case XOR:
        return new_int(a ^ b);
    case SHIFT_LEFT:
        return b >= 0 && b < 63 && multiply(a, 1LL << b, &result) ? new_int(result) : PASS;
    case SHIFT_RIGHT:
        return b >= 0 && b < 64 ? new_int(a >> b) : PASS;
    case POWER:
        return integer_power(a, b);
    default:
        return PASS;
    }
}

static Value combine_reals(Operator operator, double a, double b) {
    switch (operator) {
    case ADD:
        return new_float(a + b);
    case SUBTRACT:
        return new_float(a - b);
    case MULTIPLY:
        return new_float(a * b);
    case DIVIDE:
        return b != 0 ? new_float(a / b) : PASS;
    case REMAINDER:
        return a > 0 && b > 0 && isfinite(a) ? new_float(fmod(a, b)) : PASS;
    case POWER:
        double power = a > 0 || (a < 0 && b == 2) ? pow(fabs(a), b) : NAN;
        return isfinite(power) && isfinite(a) && isfinite(b) ? new_float(power) : PASS;
    default:
        return PASS;
    }
}

APART Value combine_others(Operator operator, Value a, Value b, bool is_in_place) {
    Kind kind = kind_of(a), other = kind_of(b);
    if (operator== ADD && kind == K_BYTES && other == kind) {
        return join_two(a, b);
    } else if (operator== REMAINDER && is_text(a)) {
        return percent_format(a, b);
    } else if (kind == K_DECIMAL || other == K_DECIMAL) {
        return combine_decimals(operator, a, b);
    } else if (kind == K_DICT || kind == K_SET || kind == K_KEYS) {
        return combine_tables(operator, a, b, is_in_place);
    } else if (kind == K_LIST && is_in_place) {
        return operator== ADD && extend_list(a, b) ? a : fail();
    } else if (kind >= K_DATE) {
        return combine_times(operator, a, b);
    } else if (operator== MULTIPLY &&(is_int(a) || is_int(b))) {
        return is_int(b) ? repeat_sequence(a, int_of(b)) : repeat_sequence(b, int_of(a));
    }
    return operator== ADD ? join_sequences(a, b) : PASS;
}

APART Value combine(Operator operator, Value a, Value b) {
    bool is_in_place = operator>= IN_PLACE;
    operator-= is_in_place ? IN_PLACE : 0;
    int64_t i, j;
    double x, y;
    Value result;
    if ((is_float(a) || is_float(b)) && as_real(a, &x) && as_real(b, &y)) {
        result = combine_reals(operator, x, y);
    } else if (as_integer(a, &i) && as_integer(b, &j)) {
        result = combine_integers(operator, i, j);
        if (is_bool(a) && is_bool(b) && (operator== AND || operator== OR || operator== XOR)) {
            result = boolean(int_of(result));
        }
    } else {
        result = combine_others(operator, a, b, is_in_place);
    }
    if (result != PASS) {
        return has_failed ? fail() : result;
    }
    static const char *const names[IN_PLACE] = {
        "add", "and_", "floordiv", "lshift", "matmul",  "mul", "mod",
        "or_", "pow",  "rshift",   "sub",    "truediv", "xor",
    };
    static PyObject *operations[IN_PLACE];
    result = call_operation(&operations[operator], names[operator], (Value[]){a, b}, 2);
    // The message for an operator in place may be another.
    return result || !is_in_place ? result : fail();
}

ENTRY(binary, Operator operator, Value a, Value b) {
    bool joins = operator% IN_PLACE == ADD && is_text(a) && is_text(b);
    Value result = joins ? join_two(a, b) : PASS;
    return result == PASS ? combine(operator, a, b) : result;
}

ENTRY(negate, Value value) {
    return is_int(value)     ? new_int(-int_of(value))
           : is_float(value) ? new_float(-float_of(value))
                             : IN_PYTHON("neg", value);
}

ENTRY(invert, Value value) {
    // Inverting a bool warns.
    return is_int(value)    ? small_int(~int_of(value))
           : is_bool(value) ? fail()
                            : IN_PYTHON("invert", value);
}
