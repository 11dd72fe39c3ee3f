// Truth, equality, order, identity and membership.

#include "compiled.h"

#define MAX_DEPTH 40

// CPython's numbers for them.
typedef enum { LESS, AT_MOST, EQUAL, UNEQUAL, GREATER, AT_LEAST } Comparison;

static int depth;

bool is_true(Value value) {
    const void *address = address_of(value);
    switch (kind_of(value)) {
    case K_SPECIAL:
        return value == YES;
    case K_INT:
        return value != small_int(0);
    case K_ASCII:
    case K_TEXT:
    case K_BYTES:
    case K_TUPLE:
        return length_of(value) > 0;
    case K_FLOAT:
        return float_of(value) != 0;
    case K_LIST:
    case K_DEQUE:
        return ((Vector *)address)->count > 0;
    case K_DICT:
    case K_SET:
    case K_KEYS:
    case K_VALUES:
    case K_ITEMS:
        return ((Table *)address)->count > 0;
    case K_RECORD:
        return ((Record *)address)->shape->flavor == INSTANCE || ((Record *)address)->shape->count;
    case K_DELTA:
    case K_DECIMAL:
        return wide_of(value) != 0;
    case K_ITERATOR:
        return truth_of_group(address) != NO;
    case K_RANGE:
        return rt_next(rt_iterate(value)) != DONE;
    case K_CONSTANT:
    case K_OBJECT:
        return IN_PYTHON("truth", value) == YES;
    default:
        return true;
    }
}

ENTRY(truth, Value value) {
    return checked(boolean(is_true(value)));
}

static bool is_number(Value value) {
    return is_int(value) || is_float(value) || is_bool(value) || has_kind(value, K_WIDE);
}

static bool is_foreign(Kind kind) {
    return kind == K_OBJECT || kind == K_CONSTANT || kind == K_DECIMAL;
}

#define SIGN(a, b) (((a) > (b)) - ((a) < (b)))

static int order_in_python(Value a, Value b) {
    Value order = IN_PYTHON("order", a, b);
    return is_int(order) ? int_of(order) : (int)fail();
}

static int order_numbers(Value a, Value b) {
    int64_t i, j;
    double x, y;
    if (as_integer(a, &i) && as_integer(b, &j)) {
        return SIGN(i, j);
    }
    // A float holds every int of 48 bits.
    if (has_kind(a, K_WIDE) || has_kind(b, K_WIDE)) {
        return order_in_python(a, b);
    }
    as_real(a, &x), as_real(b, &y);
    // Where a NaN is in a container or is sorted, the result depends on the objects and the steps.
    return x == x && y == y ? SIGN(x, y) : (int)fail();
}

static int order_strings(Value a, Value b) {
    uint32_t shorter = length_of(a) < length_of(b) ? length_of(a) : length_of(b);
    const uint8_t *x = address_of(a), *y = address_of(b);
    for (uint32_t at = 0; at < shorter; at += 16) {
        v128_t unequal = wasm_i8x16_ne(wasm_v128_load(x + at), wasm_v128_load(y + at));
        uint32_t mask = wasm_i8x16_bitmask(unequal) & lanes(shorter - at);
        if (mask) {
            at += __builtin_ctz(mask);
            return x[at] - y[at];
        }
    }
    return SIGN(length_of(a), length_of(b));
}

static bool equal_spans(Span a, Span b) {
    bool is_equal = a.count == b.count;
    for (uint32_t index = 0; is_equal && index < a.count; index++) {
        is_equal = are_equal(a.items[index], b.items[index]);
    }
    return is_equal;
}

static bool equal_tables(const Table *a, const Table *b) {
    // A Counter takes a missing key for a count of 0.
    if ((a->shape && a->shape->flavor == COUNTING) || (b->shape && b->shape->flavor == COUNTING)) {
        return fail();
    }
    bool is_equal = a->count == b->count;
    for (uint32_t index = 0; is_equal && index < a->count; index++) {
        const Entry *entry = find_entry(b, a->entries[index].key);
        is_equal = entry && are_equal(a->entries[index].value, entry->value);
    }
    return is_equal;
}

// Two values of different ones of these kinds are never equal, unless both are numbers or tuples.
static bool is_data(Value value) {
    Kind kind = kind_of(value);
    Span span;
    return kind <= K_FLOAT || (kind >= K_LIST && kind <= K_SET) || kind >= K_DATE ||
           as_span(value, &span);
}

APART bool equal_others(Value a, Value b) {
    Kind kind = kind_of(a), other = kind_of(b);
    Span x, y;
    int64_t units[2];
    int scale;
    if (is_number(a) && is_number(b)) {
        return order_numbers(a, b) == 0;
    } else if ((kind == K_DECIMAL || other == K_DECIMAL) && align_decimals(a, b, units, &scale)) {
        return units[0] == units[1];
    } else if (is_foreign(kind) || is_foreign(other)) {
        return a == b || IN_PYTHON("eq", a, b) == YES;
    } else if (!is_data(a) || !is_data(b)) {
        return fail();
    } else if (as_span(a, &x) && as_span(b, &y)) {
        return (kind == K_LIST) == (other == K_LIST) && equal_spans(x, y);
    } else if (kind != other) {
        return false;
    } else if (kind == K_DICT || kind == K_SET) {
        return equal_tables(address_of(a), address_of(b));
    }
    return kind == K_BYTES ? same_string(a, b) : kind > K_DATE ? wide_of(a) == wide_of(b) : a == b;
}

bool are_equal(Value a, Value b) {
    if (is_text(a) && is_text(b)) {
        return same_string(a, b);
    } else if (is_int(a) && is_int(b)) {
        return a == b;
    }
    bool is_equal = ++depth < MAX_DEPTH && !has_failed ? equal_others(a, b) : fail();
    depth--;
    return is_equal;
}

static int order_spans(Span a, Span b) {
    for (uint32_t index = 0; index < a.count && index < b.count; index++) {
        Value x = a.items[index], y = b.items[index];
        if (is_int(x) && is_int(y)) {
            if (x != y) {
                return SIGN(x, y);
            }
        } else if (!are_equal(x, y)) {
            return has_failed ? 0 : order_of(x, y);
        }
    }
    return SIGN(a.count, b.count);
}

int order_of(Value a, Value b) {
    Kind kind = kind_of(a), other = kind_of(b);
    Span x, y;
    int64_t units[2];
    int scale;
    if (as_span(a, &x) && as_span(b, &y)) {
        return (kind == K_LIST) == (other == K_LIST) ? order_spans(x, y) : (int)fail();
    } else if ((is_text(a) && is_text(b)) || (kind == K_BYTES && other == K_BYTES)) {
        return order_strings(a, b);
    } else if (is_number(a) && is_number(b)) {
        return order_numbers(a, b);
    } else if (kind == other && kind == K_DATE) {
        return SIGN((int32_t)a, (int32_t)b);
    } else if (kind == other && kind >= K_NAIVE && kind <= K_DELTA) {
        return SIGN(wide_of(a), wide_of(b));
    } else if ((kind == K_DECIMAL || other == K_DECIMAL) && align_decimals(a, b, units, &scale)) {
        return SIGN(units[0], units[1]);
    }
    return is_foreign(kind) || is_foreign(other) ? order_in_python(a, b) : (int)fail();
}

#define HOLDS(comparison, a, b) \
    (comparison == LESS      ? a < b \
     : comparison == AT_MOST ? a <= b \
     : comparison == EQUAL   ? a == b \
     : comparison == UNEQUAL ? a != b \
     : comparison == GREATER ? a > b \
                             : a >= b)

static bool is_subset(const Table *a, const Table *b) {
    bool is_within = a->count <= b->count;
    for (uint32_t index = 0; is_within && index < a->count; index++) {
        is_within = find_entry(b, a->entries[index].key);
    }
    return is_within;
}

APART Value compare(Comparison comparison, Value a, Value b) {
    if ((is_float(a) || is_int(a)) && (is_float(b) || is_int(b))) {
        double x = is_float(a) ? float_of(a) : int_of(a), y = is_float(b) ? float_of(b) : int_of(b);
        return boolean(HOLDS(comparison, x, y));
    }
    if (comparison == EQUAL || comparison == UNEQUAL) {
        // A Decimal's NaN is unequal to itself.
        bool is_equal = has_kind(a, K_OBJECT) ? IN_PYTHON("eq", a, b) == YES : are_equal(a, b);
        return checked(boolean(is_equal == (comparison == EQUAL)));
    }
    if (has_kind(a, K_SET) && has_kind(b, K_SET)) {
        const Table *x = address_of(a), *y = address_of(b);
        bool is_within = comparison <= AT_MOST ? is_subset(x, y) : is_subset(y, x);
        return checked(boolean(is_within && HOLDS(comparison, x->count, y->count)));
    }
    int order = order_of(a, b);
    return checked(boolean(HOLDS(comparison, order, 0)));
}

ENTRY(compare, Comparison comparison, Value a, Value b) {
    if ((comparison == EQUAL || comparison == UNEQUAL) && is_text(a) && is_text(b)) {
        return boolean(same_string(a, b) == (comparison == EQUAL));
    }
    return compare(comparison, a, b);
}

// Whether a value of this kind is one object for as long as Python's would be.
static bool has_identity(Value value) {
    Kind kind = kind_of(value);
    return kind == K_SPECIAL || kind == K_CONSTANT || kind == K_ITERATOR ||
           (kind == K_RECORD && ((Record *)address_of(value))->shape->flavor == INSTANCE);
}

ENTRY(identical, Value a, Value b) {
    if (has_kind(a, K_OBJECT) && has_kind(b, K_CONSTANT)) {
        return boolean(address_of(a) == ((Constant *)address_of(b))->object);
    } else if (has_kind(a, K_CONSTANT) && has_kind(b, K_OBJECT)) {
        return rt_identical(b, a);
    }
    // A reducer's values are their own iterator here, but not in Python.
    bool are_iterators = has_kind(a, K_ITERATOR) && has_kind(b, K_ITERATOR);
    return (has_identity(a) || has_identity(b)) && !are_iterators ? boolean(a == b) : fail();
}

ENTRY(contains, Value item, Value container) {
    Kind kind = kind_of(container);
    int64_t number;
    if (kind == K_DICT || kind == K_SET || kind == K_KEYS) {
        return checked(boolean(find_entry(address_of(container), item)));
    } else if ((is_text(container) && is_text(item)) ||
               (kind == K_BYTES && kind_of(item) == kind)) {
        return boolean(find_string(container, item, 0) >= 0);
    } else if (kind == K_RANGE && as_integer(item, &number)) {
        const Range *range = address_of(container);
        bool is_inside = range->step > 0 ? number >= range->start && number < range->stop
                                         : number <= range->start && number > range->stop;
        return boolean(is_inside && (number - range->start) % range->step == 0);
    } else if (kind < K_TUPLE || kind >= K_DATE) {
        return AS_PYTHON("contains", container, item);
    }
    Span span;
    if (as_span(container, &span)) {
        uint32_t index = 0;
        while (index < span.count && !are_equal(span.items[index], item)) {
            index++;
        }
        return checked(boolean(index < span.count));
    }
    FOR_EACH(member, kind == K_ITEMS ? FAIL : container) {
        if (are_equal(member, item)) {
            return checked(YES);
        }
    }
    return checked(NO);
}
