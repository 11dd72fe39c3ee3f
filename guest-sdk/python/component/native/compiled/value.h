// The values of compiled code. host/crates/bytecode/src/abi.rs must agree with this file.
//
// A value is 64 bits, and is never counted or freed by itself. The top 16 say what it is:
//
//   0     32 bits of `Kind`, and an address or a date
//   1     an int of 48 bits, plus a bias
//   2..5  a string or a tuple: 16 bits of length, and an address
//   6..   a float, plus a bias
#pragma once

#include <wasm_simd128.h>

#include "../columns.h"

typedef uint64_t Value;

// Each call and each turn of a loop checks the sandbox's clock, and a large function saves many
// registers. So the usual cases are inline, and the rest is apart.
#define INLINE [[gnu::always_inline]] static inline
#define APART [[gnu::noinline]] static

enum : Value {
    // The record must go to the interpreter.
    FAIL,
    // This function does not handle its arguments, and CPython's own may.
    PASS,
    UNBOUND,
    // An iterator has ended.
    DONE,
    NONE,
    NO = 6,
    YES,
};

typedef enum {
    K_SPECIAL,
    K_INT,
    K_ASCII,
    // Valid UTF-8 that is not all ASCII. Any longer or odder `str` is a K_OBJECT.
    K_TEXT,
    K_BYTES,
    K_TUPLE,
    K_FLOAT,
    K_FUNCTION,
    K_RECORD,
    K_CELL,
    K_LIST,
    K_DICT,
    K_SET,
    K_KEYS,
    K_VALUES,
    K_ITEMS,
    K_RANGE,
    K_SLICE,
    K_ITERATOR,
    K_METHOD,
    K_GETTER,
    K_MATCH,
    K_DEQUE,
    K_ERROR,
    // What `contextlib.suppress` gives. It points to a tuple of classes.
    K_GUARD,
    K_DATE,
    // These four point to an int64_t: an int past 48 bits, and microseconds.
    K_WIDE,
    K_NAIVE,
    K_UTC,
    K_DELTA,
    K_DECIMAL,
    // An object that the module or its setup made, or a builtin.
    K_CONSTANT,
    // A PyObject of a PLAIN class.
    K_OBJECT,
} Kind;

#define INT_BIAS (3ULL << 47)
#define FLOAT_BIAS (6ULL << 48)
// Decimals have fewer digits than this here, so the usual context never rounds a result.
#define DECIMAL_BOUND 100'000'000'000'000'000
#define MAX_LENGTH 0xFFFF
// This many arguments can be passed on.
#define MAX_ARGUMENTS 32

// What compiled code may do with the instances of a class. `mrhost_compiled.objects` decides.
typedef enum { OPAQUE, PLAIN, ROW, NAMED, INSTANCE, DEFAULTING, COUNTING, PROXY } Flavor;

typedef struct {
    PyTypeObject *type;
    Flavor flavor;
    // The names of the fields, as a Python tuple and as values.
    PyObject *names;
    const Value *keys;
    uint32_t count;
    // The `__init__` of an instance, or the defaults of a namedtuple.
    Value start;
    bool is_frozen, is_dataclass;
    // A bit for each field whose default stands in for a null.
    uint64_t defaulted;
} Shape;

// A row, a namedtuple, or an instance of one of the job's classes.
typedef struct {
    const Shape *shape;
    Value fields[];
} Record;

// A frozen container is a copy of a constant, and compiled code cannot change it.
typedef struct {
    Value *items;
    uint32_t count, capacity;
    bool is_frozen;
} Vector;

typedef struct {
    Value key, value;
} Entry;

// A dict or a set. Small ones have no `slots`, and are searched from the start.
typedef struct {
    Entry *entries;
    uint32_t count, capacity;
    struct Slot {
        uint32_t hash, number;
    } *slots;
    uint32_t mask;
    // Rises when a key comes or goes.
    uint32_t version;
    bool is_frozen;
    // Adding a set's items to a new one, in turn, would not give CPython's order.
    bool is_shuffled;
    // Is null for a plain dict or set.
    const Shape *shape;
    Value factory;
} Table;

typedef struct {
    Vector vector;
    uint32_t most;
    // Rises with each change.
    uint32_t version;
} Deque;

// An exception. Its object is made only if the job looks at it, from an `argument` that is known.
typedef struct {
    PyTypeObject *type;
    PyObject *object;
    Value argument;
} Error;

typedef struct {
    int64_t start, stop, step;
} Range;

typedef struct {
    int64_t units;
    int scale;
} Decimal;

typedef struct {
    Value content;
    bool is_frozen;
} Cell;

typedef struct Iterator {
    Value (*next)(struct Iterator *);
    uint32_t at, end;
    Value source, with;
} Iterator;

// `options` has the keywords that the native's entry names, and UNBOUND for those not given.
#define NATIVE(name) \
    static Value name([[maybe_unused]] const Value *arguments, [[maybe_unused]] int count, \
                      [[maybe_unused]] const Value *options)
#define ARGUMENT(index) ((index) < count ? arguments[index] : UNBOUND)
#define MAX_OPTIONS 4

// A builtin, a function of the library, or a method, which counts its receiver as an argument.
typedef struct {
    const char *name;
    Value (*run)(const Value *arguments, int count, const Value *options);
    uint16_t least, most;
    const char *options[MAX_OPTIONS];
    // Its only option is then the tuple of the keywords, whose values follow the arguments.
    bool takes_any_keyword;
    // If it ends with an exception, Python raises the same one, having done the same until then.
    bool raises;
} Native;

typedef struct {
    PyObject *object;
    // CPython may call it, or work on it, any number of times with no effect.
    bool is_pure;
    const Native *native;
    // Of a class whose instances are records.
    const Shape *shape;
    const struct Pattern *pattern;
    // Of a function such as `str.lower`, which is this method of its first argument.
    struct Name *method;
    // A pure function of the library may have this compiled form, which is tried while it has
    // credit.
    Value compiled;
    int32_t credit;
} Constant;

typedef struct {
    enum { NOTHING, FIELD, ATTRIBUTE, BOUND, PROPERTY, EXPORTED, INPUT_PATH } how;
    Value value;
} Member;

// One of a function's `co_names`, with what it last meant.
typedef struct Name {
    // Is FAIL until it is first loaded.
    Value global;
    // In records of this shape, the name is the field at this offset.
    const Shape *shape;
    uint32_t offset;
    // In this constant or shape, it is this member.
    const void *owner;
    const Member *member;
    // For a receiver of this kind, it is this method.
    Kind kind;
    const Native *native;
    PyObject *text;
    uint32_t padding;
} Name;
static_assert(sizeof(Name) == 40);

typedef struct {
    PyObject *object, *globals;
    const Value *parameters;
    uint32_t positional, only_positional, named, slots;
    // A generator takes this many arguments as they are. Is -1 for any other function.
    int32_t generator_arity;
    bool has_rest, has_keywords, is_generator, has_handlers;
    // It stands in for a function of the library, whose exceptions may be others.
    bool is_model;
} Code;

typedef struct {
    // With this many arguments, compiled code calls it directly. Is -1 if it never may.
    int32_t arity;
    // Its place in the compiled module, or -1.
    int32_t number;
    const Value *constants;
    Name *names;
    Value closure, defaults, named_defaults;
    const Code *code;
} Function;
static_assert(__builtin_offsetof(Function, code) == 40);

// Either a function, or a method of a built-in class by its name.
typedef struct {
    Value receiver, function;
    Name *name;
} Method;

typedef struct {
    const Value *items;
    uint32_t count;
} Span;

static inline uint32_t tag_of(Value value) {
    return value >> 48;
}

static inline Kind kind_of(Value value) {
    uint32_t tag = tag_of(value);
    return tag == 0 ? value >> 32 : tag < K_FLOAT ? tag : K_FLOAT;
}

// For the kinds after K_FLOAT.
static inline bool has_kind(Value value, Kind kind) {
    return value >> 32 == kind;
}

static inline void *address_of(Value value) {
    return (void *)(uintptr_t)value;
}

static inline uint32_t length_of(Value value) {
    return (uint16_t)(value >> 32);
}

static inline const char *chars_of(Value text) {
    return address_of(text);
}

static inline const Value *items_of(Value tuple) {
    return address_of(tuple);
}

static inline Value boxed(Kind kind, const void *address) {
    return address ? (Value)kind << 32 | (uintptr_t)address : FAIL;
}

static inline Value sized(Kind kind, const void *address, uint32_t length) {
    return (Value)kind << 48 | (Value)length << 32 | (uintptr_t)address;
}

static inline Value boolean(bool truth) {
    return NO | truth;
}

static inline bool is_bool(Value value) {
    return (value | 1) == YES;
}

static inline bool is_given(Value value) {
    return value != UNBOUND && value != NONE;
}

static inline bool is_int(Value value) {
    return tag_of(value) == K_INT;
}

static inline bool is_float(Value value) {
    return value >= FLOAT_BIAS;
}

static inline bool is_ascii(Value value) {
    return tag_of(value) == K_ASCII;
}

static inline bool is_text(Value value) {
    return tag_of(value) >> 1 == 1;
}

static inline bool is_tuple(Value value) {
    return tag_of(value) == K_TUPLE;
}

static inline int64_t int_of(Value value) {
    return value - INT_BIAS;
}

static inline Value small_int(int64_t number) {
    return number + INT_BIAS;
}

static inline int64_t wide_of(Value value) {
    return *(int64_t *)address_of(value);
}

static inline double float_of(Value value) {
    return __builtin_bit_cast(double, value - FLOAT_BIAS);
}

static inline Value new_date_value(int32_t days) {
    return (Value)K_DATE << 32 | (uint32_t)days;
}

// Takes an int of 64 bits or a bool.
static inline bool as_integer(Value value, int64_t *number) {
    if (is_int(value)) {
        *number = int_of(value);
    } else if (is_bool(value)) {
        *number = value & 1;
    } else if (has_kind(value, K_WIDE)) {
        *number = wide_of(value);
    } else {
        return false;
    }
    return true;
}

static inline bool as_real(Value value, double *number) {
    int64_t integer = 0;
    bool is_real = is_float(value) || as_integer(value, &integer);
    *number = is_float(value) ? float_of(value) : integer;
    return is_real;
}

// Takes a list or any tuple.
static inline bool as_span(Value value, Span *span) {
    const Vector *list = address_of(value);
    const Record *record = address_of(value);
    if (is_tuple(value)) {
        *span = (Span){items_of(value), length_of(value)};
    } else if (has_kind(value, K_LIST)) {
        *span = (Span){list->items, list->count};
    } else if (has_kind(value, K_RECORD) && record->shape->flavor != INSTANCE) {
        *span = (Span){record->fields, record->shape->count};
    } else {
        return false;
    }
    return true;
}

static inline bool is_digit(char byte) {
    return (uint8_t)(byte - '0') < 10;
}

static inline bool is_continuation(char byte) {
    return (byte & 0xC0) == 0x80;
}

static inline bool is_letter(char byte) {
    return (uint8_t)((byte | 32) - 'a') < 26;
}

// The functions below read up to 16 bytes past the end of a string. malloc keeps more than that
// free at the end of memory.

// A bit for each of the first 16 bytes that is one of the `length`.
static inline uint32_t lanes(uint32_t length) {
    return length < 16 ? (1U << length) - 1 : 0xFFFF;
}

static inline uint32_t lanes_equal(v128_t bytes, char byte) {
    return wasm_i8x16_bitmask(wasm_i8x16_eq(bytes, wasm_i8x16_splat(byte)));
}

// Gives 16 if there is none in that many bytes.
static inline uint32_t first_difference(const char *a, const char *b) {
    v128_t unequal = wasm_i8x16_ne(wasm_v128_load(a), wasm_v128_load(b));
    return __builtin_ctz(wasm_i8x16_bitmask(unequal) | 1 << 16);
}

static inline bool same_bytes(const char *a, const char *b, uint32_t length) {
    uint32_t first = first_difference(a, b);
    for (uint32_t at = 16; first == at && at < length; at += 16) {
        first += first_difference(a + at, b + at);
    }
    return first >= length;
}

static inline bool same_string(Value a, Value b) {
    return a >> 32 == b >> 32 && same_bytes(chars_of(a), chars_of(b), length_of(a));
}

static inline bool all_ascii(const char *data, uint32_t length) {
    for (uint32_t at = 0; at < length; at += 16) {
        if (wasm_i8x16_bitmask(wasm_v128_load(data + at)) & lanes(length - at)) {
            return false;
        }
    }
    return true;
}

// Also writes up to 16 bytes too many, so `to` must have room for those.
static inline char *copy_chars(char *to, const char *from, uint32_t length) {
    wasm_v128_store(to, wasm_v128_load(from));
    for (uint32_t at = 16; at < length; at += 16) {
        wasm_v128_store(to + at, wasm_v128_load(from + at));
    }
    return to + length;
}

// Gives how many of the first 16 bytes are digits, before any that is not.
static inline uint32_t count_digits(const char *data) {
    v128_t places = wasm_i8x16_sub(wasm_v128_load(data), wasm_i8x16_splat('0'));
    return __builtin_ctz(~wasm_i8x16_bitmask(wasm_u8x16_lt(places, wasm_i8x16_splat(10))));
}

// Takes 1 to 8 digits. Each step joins neighbours: into pairs, into fours, and into the number.
static inline uint32_t read_digits(const char *data, uint32_t count) {
    uint64_t word;
    memcpy(&word, data, sizeof word);
    word = word << 8 * (8 - count) & 0x0F0F0F0F0F0F0F0F;
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
    return word * 10'000 + (word >> 32);
}

// A part of `string`, cut between characters.
static inline Value piece_of(Value string, uint32_t start, uint32_t end) {
    const char *data = chars_of(string) + start;
    Kind kind = tag_of(string);
    return sized(kind == K_TEXT && all_ascii(data, end - start) ? K_ASCII : kind, data,
                 end - start);
}

#define LITERAL(text) sized(K_ASCII, text, sizeof(text) - 1)
