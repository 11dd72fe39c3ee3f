// Decimals of few digits, which the usual context never rounds.

#include "compiled.h"

static bool as_decimal(Value value, Decimal *decimal) {
    if (has_kind(value, K_DECIMAL)) {
        *decimal = *(Decimal *)address_of(value);
        return true;
    }
    *decimal = (Decimal){int_of(value), 0};
    return is_int(value);
}

bool align_decimals(Value a, Value b, int64_t units[2], int *scale) {
    Decimal both[2];
    if (!as_decimal(a, &both[0]) || !as_decimal(b, &both[1])) {
        return false;
    }
    *scale = both[0].scale > both[1].scale ? both[0].scale : both[1].scale;
    for (int side = 0; side < 2; side++) {
        units[side] = both[side].units;
        for (int own = both[side].scale; own < *scale; own++) {
            if (llabs(units[side] *= 10) >= DECIMAL_BOUND) {
                return false;
            }
        }
    }
    return true;
}

Value combine_decimals(Operator operator, Value a, Value b) {
    Decimal x, y;
    int64_t units[2], result;
    int scale;
    if (!has_usual_decimals) {
        return PASS;
    } else if ((operator== ADD || operator== SUBTRACT) && align_decimals(a, b, units, &scale)) {
        result = operator== ADD ? units[0] + units[1] : units[0] - units[1];
    } else if (operator== MULTIPLY && as_decimal(a, &x) && as_decimal(b, &y) &&
               multiply(x.units, y.units, &result) && (result || (x.units | y.units) >= 0)) {
        scale = x.scale + y.scale;
    } else {
        return PASS;
    }
    bool is_held = llabs(result) < DECIMAL_BOUND && scale < MAX_DIGITS;
    return is_held ? BOX(K_DECIMAL, Decimal, result, scale) : PASS;
}

// Takes only the plain form. A negative zero has no units to show its sign.
Value parse_decimal(const char *data, uint32_t length) {
    bool is_negative = length && *data == '-';
    int64_t units = 0;
    int scale = -1, digits = 0;
    for (uint32_t at = is_negative; at < length; at++) {
        if (is_digit(data[at]) && ++digits < 18) {
            units = units * 10 + data[at] - '0', scale += scale >= 0;
        } else if (data[at] == '.' && scale < 0) {
            scale = 0;
        } else {
            return PASS;
        }
    }
    return digits && (units || !is_negative)
               ? BOX(K_DECIMAL, Decimal, is_negative ? -units : units, scale < 0 ? 0 : scale)
               : PASS;
}

// A smaller number may be written with an exponent.
Value decimal_text(Value value) {
    const Decimal *decimal = address_of(value);
    return decimal->scale <= 6
               ? fixed_text(decimal->units < 0, llabs(decimal->units), decimal->scale, false)
               : PASS;
}

Value round_decimal(Value value, int places, bool is_half_up) {
    const Decimal *decimal = address_of(value);
    if (!has_usual_rounding || places > 17 || decimal->scale - places > 17) {
        return PASS;
    } else if (places >= decimal->scale) {
        return combine_decimals(ADD, value, BOX(K_DECIMAL, Decimal, 0, places));
    }
    int64_t unit = 1, size = llabs(decimal->units);
    for (int place = places; place < decimal->scale; place++) {
        unit *= 10;
    }
    int64_t units = size / unit, twice_rest = 2 * (size % unit);
    units += twice_rest > unit || (twice_rest == unit && (is_half_up || units % 2));
    return units || decimal->units >= 0
               ? BOX(K_DECIMAL, Decimal, decimal->units < 0 ? -units : units, places)
               : PASS;
}

NATIVE(quantize) {
    Value rounding = count > 2 ? arguments[2] : options[0];
    bool is_half_up = same_string(rounding, LITERAL("ROUND_HALF_UP"));
    bool is_known =
        is_half_up || !is_given(rounding) || same_string(rounding, LITERAL("ROUND_HALF_EVEN"));
    return is_known && has_kind(arguments[1], K_DECIMAL) && (count < 3 || options[0] == UNBOUND)
               ? round_decimal(arguments[0], ((Decimal *)address_of(arguments[1]))->scale,
                               is_half_up)
               : PASS;
}

NATIVE(make_decimal) {
    Value value = arguments[0];
    return is_ascii(value) ? parse_decimal(chars_of(value), length_of(value))
           : is_int(value) ? BOX(K_DECIMAL, Decimal, int_of(value), 0)
                           : PASS;
}

const Native decimal_natives[] = {
    {"decimal.Decimal", make_decimal, 1, 1},
    {"Decimal.quantize", quantize, 2, 3, {"rounding"}},
    {0},
};
