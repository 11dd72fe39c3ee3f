// What compiled code calls. It runs a job's common case on unboxed values. Wherever Python might do
// anything else, it fails and the interpreter runs the record. An exception is a failure too, which
// a handler can take back if it is known to be Python's own.
#pragma once

#include "value.h"

// Compiled code imports these under their own names.
#define ENTRY(name, ...) EXPORT("rt_" #name) Value rt_##name(__VA_ARGS__)

// Runs the function with this number. Its module shares this memory, and is one that the host has
// made for the job.
IMPORT("compiled-code", "enter") Value enter(int32_t number, const Function *, const Value *);

// memory.c

typedef struct {
    char *next, *end;
    struct Chunk *chunks;
    struct Held *held;
    size_t size, spent;
} Arena;

// New values go to `arena`, which is one of the other three.
extern Arena *arena, record_arena, batch_arena, lasting_arena;
// Is set by any failure, so that a caller need not pass each one on. No result counts after it.
extern bool has_failed;
// Memory for constants has run out, and some may be incomplete.
extern bool is_broken;

// Is the exception that the failure stands for, or FAIL if it is any other.
extern Value raised;

// This also turns an exception into a failure that no handler takes back.
static inline Value fail(void) {
    has_failed = true, raised = FAIL;
    return FAIL;
}

static inline Value checked(Value value) {
    return has_failed ? FAIL : value;
}

void *allocate_chunk(size_t size);

// Fails, and gives NULL, if there is no room.
static inline void *allocate(size_t size) {
    char *block = arena->next;
    if (size >= (size_t)(arena->end - block)) {
        return allocate_chunk(size);
    }
    arena->next = block + ((size + 7) & -8);
    return block;
}

#define BOX(kind, Type, ...) \
    ({ \
        Type *box = allocate(sizeof(Type)); \
        if (box) { \
            *box = (Type){__VA_ARGS__}; \
        } \
        boxed(kind, box); \
    })

// Counts memory that the record holds elsewhere.
bool charge(size_t size);
// Counts work that the interpreter would not do, in rough nanoseconds. Too much fails the record.
bool spend(size_t cost);
// Estimates likewise what the record has saved by making values and not objects.
size_t saved_on_objects(void);
// Notes the line that is running as one that spends. run.c has it.
void note_spender(void);
// Takes the reference, and keeps it for as long as the arena's values.
bool hold(PyObject *object);
void clear_arena(Arena *cleared, bool keeps_first);
// Gives 0 for a pair of addresses that has not been remembered.
uint64_t recall(const void *first, const void *second);
void remember(const void *first, const void *second, uint64_t content);

static inline Value new_wide(Kind kind, int64_t number) {
    return BOX(kind, int64_t, number);
}

static inline Value new_int(int64_t number) {
    return is_int(small_int(number)) ? small_int(number) : new_wide(K_WIDE, number);
}

// A few NaNs with a payload have no place among the values.
static inline Value new_float(double number) {
    Value value = __builtin_bit_cast(Value, number) + FLOAT_BIAS;
    return is_float(value) ? value : fail();
}

// constants.c: what the module and its setup have made.

// The module `mrhost_compiled.objects`.
extern PyObject *guide;
Value constant_of(PyObject *object);
// Gives an object that has no form of its own among the values.
Value wrap_constant(PyObject *object);
const Shape *shape_of(PyTypeObject *type);
// `owner` is a record or a constant. Gives NULL if it has no member that can be used.
const Member *find_member(Value owner, Name *name);
// Asks the guide for a constant, and adds it to a dict. `key` is one argument or a tuple of them.
Value keep_constant(Value *known, Value key, const char *question);
// Gives a tuple, and fails unless the constant is an enum.
Value members_of_enum(Value constant);
// Gives the name that a record has made as a string, or NULL.
Name *name_for(Value text);

// convert.c: values to objects and back.

// The values may point into the object, so it must be held.
Value from_python(PyObject *object);
// Gives a new reference, or NULL with no exception. A value `is_written` if it is only to go into a
// column, and may then hold any object.
PyObject *to_python(Value value, bool is_written);
// Gives NULL for a value whose class has no use here.
PyTypeObject *class_of(Value value);
// Has CPython call a pure function, or else the first argument's method of this name. The last
// arguments have the `keywords`.
Value call_python(PyObject *function, PyObject *method, const Value *arguments, int count,
                  Value keywords);
Value python_attribute(Value owner, PyObject *name);
// Calls the function of this name in `guide.OPERATIONS`, and fails if that raises.
#define IN_PYTHON(name, ...) (AS_PYTHON(name, __VA_ARGS__) ?: fail())
// The same for the very operation that the job has written, whose exception it may catch.
#define AS_PYTHON(name, ...) \
    ({ \
        static PyObject *operation; \
        const Value operands[] = {__VA_ARGS__}; \
        call_operation(&operation, name, operands, sizeof operands / sizeof(Value)); \
    })
Value call_operation(PyObject **cache, const char *name, const Value *operands, int count);

// calls.c

#define NO_KEYWORDS sized(K_TUPLE, NULL, 0)
// This many generators with a handler have started and not ended. Python would close them.
extern int open_generators;
// Holds the mapper's `input_path` for the current batch, once it has been asked for.
extern PyObject *input_path;
Value rt_call_with_keywords(Value callee, const Value *arguments, int count, Value keywords);
Value rt_attribute(Name *name, Value owner);
const Native *find_native(const char *prefix, const char *name);
// Writes each pair that a job's method gives. `arguments` has room for at least three.
Value call_and_write(Value callee, const Value *arguments, int count);

static inline Value rt_call(Value callee, const Value *arguments, int count) {
    return rt_call_with_keywords(callee, arguments, count, NO_KEYWORDS);
}

static inline Value call_with(Value callee, Value argument) {
    return rt_call(callee, &argument, 1);
}

// errors.c

// Python's exception has this one argument, or else UNBOUND stands for some that are not known.
Value raise_error(PyObject *class, Value argument);
// Takes the exception that CPython has raised, if there is one.
Value raise_from_python(void);
// Goes on after a failure that has had no effect.
void recover(void);
// Forgets the place at which the record has failed. run.c has it.
void forget_blame(void);

// compare.c

bool is_true(Value value);
// As a container compares its items.
bool are_equal(Value a, Value b);
// Gives a number below, at or above 0. It fails for values that have no order.
int order_of(Value a, Value b);
Value rt_contains(Value item, Value container);

// operators.c

// CPython's numbers for them.
typedef enum {
    ADD,
    AND,
    FLOOR_DIVIDE,
    SHIFT_LEFT,
    MULTIPLY = 5,
    REMAINDER,
    OR,
    POWER,
    SHIFT_RIGHT,
    SUBTRACT,
    DIVIDE,
    XOR,
    IN_PLACE,
} Operator;

// The context that the job has set rounds no decimal that has a form of its own here.
extern bool has_usual_decimals;
// That context also rounds half to even, and does so in silence.
extern bool has_usual_rounding;
Value rt_binary(Operator operator, Value a, Value b);
bool multiply(int64_t a, int64_t b, int64_t *product);

// decimals.c: each function gives PASS for what it does not take.

// Brings two numbers, of which one is a decimal, to one scale.
bool align_decimals(Value a, Value b, int64_t units[2], int *scale);
Value combine_decimals(Operator operator, Value a, Value b);
Value parse_decimal(const char *data, uint32_t length);
Value decimal_text(Value decimal);
Value round_decimal(Value decimal, int places, bool is_half_up);

// deques.c

Value next_in_deque(Iterator *iterator);

// sequences.c

Value rt_tuple(const Value *items, uint32_t count);
Value rt_list(const Value *items, uint32_t count);
bool make_room(Vector *list, uint32_t more);
// Gives a new list of an iterable's items.
Value list_of(Value iterable);
Value extend_list(Value list, Value iterable);
Value join_sequences(Value a, Value b);
Value repeat_sequence(Value sequence, int64_t times);
Value rt_list_to_tuple(Value list);
Value rt_slice(Value container, Value lower, Value upper);
Value rt_item(Value container, Value key);
// Gives NULL, and fails, unless the value is a list that may be changed.
Vector *open_list(Value list);

static inline Value new_list(uint32_t capacity) {
    enum { HEAD = 16 };
    Vector *list =
        capacity < 1 << 27 ? allocate(HEAD + capacity * sizeof(Value)) : address_of(fail());
    if (list) {
        *list = (Vector){(Value *)((char *)list + HEAD), 0, capacity};
    }
    return boxed(K_LIST, list);
}

static inline Value pair_of(Value first, Value second) {
    Value *items = allocate(2 * sizeof(Value));
    if (!items) {
        return FAIL;
    }
    items[0] = first, items[1] = second;
    return sized(K_TUPLE, items, 2);
}

// For a list that is known to be open. It gives false for FAIL.
static inline bool push(Value list, Value item) {
    Vector *vector = address_of(list);
    if (!list || !item || (vector->count == vector->capacity && !make_room(vector, 1))) {
        return fail();
    }
    vector->items[vector->count++] = item;
    return true;
}

// tables.c

Value new_table(Kind kind, uint32_t capacity);
// Gives NULL for a key that is missing, and also fails for one that cannot be hashed here.
Entry *find_entry(const Table *table, Value key);
bool put_entry(Table *table, Value key, Value value);
// For a key that the table is known to lack.
bool append_entry(Table *table, Value key, Value value);
Value remove_entry(Value table, Value key);
Table *open_table(Value table);
// Gives an empty table of the library's class with this name, or without one a plain one.
Value new_table_of(Kind kind, const char *class_name);

// mappings.c

Value table_item(Table *table, Value key);
Value rt_update(Value container, Value iterable);
Value combine_tables(Operator operator, Value a, Value b, bool is_in_place);

// sets.c

Value rt_set(const Value *items, uint32_t count);
Value update_set(Value set, Value iterable);
Value combine_sets(Operator operator, Value a, Value b, bool is_in_place);
// Gives a list of the set's items, in any order.
Value members_of(Value set);

// iterators.c

Value rt_iterate(Value iterable);
// Gives DONE at the end.
Value rt_next(Value iterator);
Value new_iterator(Value (*next)(Iterator *), Value source, Value with, uint32_t end);
Value finish(Iterator *iterator);

// Leaves the loop on a failure too, so `has_failed` tells the two apart.
#define FOR_EACH(item, iterable) \
    for (Value iterator = rt_iterate(iterable), item; \
         iterator && (item = rt_next(iterator)) != DONE && (item || !(has_failed = true));)

// sorting.c

Value sort_list(Value list, Value key, bool is_reversed);
// Gives a list of the `most` least or greatest items.
Value select_items(Value iterable, Value key, int64_t most, bool is_greatest);

// strings.c

// Gives room for a string, or NULL if that is too long.
static inline char *new_chars(uint32_t length) {
    return length <= MAX_LENGTH ? allocate(length + 16) : address_of(fail());
}

Value rt_concatenate(const Value *strings, uint32_t count);

// Takes two texts or two bytes, and gives PASS if the result would be too long.
static inline Value join_two(Value a, Value b) {
    uint32_t length = length_of(a) + length_of(b);
    char *data = length <= MAX_LENGTH ? new_chars(length) : NULL;
    if (data) {
        copy_chars(copy_chars(data, chars_of(a), length_of(a)), chars_of(b), length_of(b));
    }
    return data ? sized(tag_of(a > b ? a : b), data, length) : PASS;
}

// Gives -1 if it is not there.
int32_t find_string(Value string, Value wanted, uint32_t start);

// utf8.c

uint32_t character_count(Value text);
// Gives the index of the character at an offset, or -1 for a negative one.
Value position_of(Value string, int32_t offset);
// Gives the offset that lies so many characters past another.
uint32_t skip_characters(Value text, uint32_t offset, uint32_t characters);
// Takes bytes that outlive the value. Gives PASS if they are too many, or are not UTF-8.
Value decode_text(const char *data, uint32_t length);

// Takes the character at an offset, and moves past it.
static inline uint32_t take_character(const char *data, int32_t *at) {
    uint8_t first = data[(*at)++];
    int more = first < 0x80 ? 0 : 1 + (first >= 0xE0) + (first >= 0xF0);
    uint32_t code = more ? first & 0x3F >> more : first;
    while (more-- > 0) {
        code = code << 6 | (data[(*at)++] & 63);
    }
    return code;
}

// numbers.c

Value int_text(int64_t number);
// `units` has `places` digits after the point.
Value fixed_text(bool is_negative, uint64_t units, int places, bool has_commas);
// These two give PASS for all but short, plain numbers.
Value float_text(double number);
Value parse_number(const char *data, uint32_t length, bool is_real);
// Gives a float's magnitude times 10 to the power `places`, rounded as Python rounds it.
bool scale_float(double number, int places, uint64_t *units);

// format.c

Value text_of(Value value);
Value repr_of(Value value);
Value rt_format(Value value, Value specification);
Value percent_format(Value template, Value operand);

// times.c

Value time_attribute(Value moment, const char *name);
Value combine_times(Operator operator, Value a, Value b);

// time_text.c

Value date_text(int32_t days);

// patterns.c

const struct Pattern *load_pattern(PyObject *program);
Value match_group(Value match, Value group);

// input.c

// Gives PASS unless the iterator has a reducer's values. A plain group is always true.
Value truth_of_group(const Iterator *iterator);
// Fails where Python refuses a second loop over a join's last input.
Value begin_group(Value iterator);

// output.c

Value rt_write(Value pair);
// `output` is a buffer, or else a function that gives one for the first pair, or else None.
void begin_output(PyObject *output, PyObject *further_buffers);
void begin_record(void);
// Keeps or drops what the record wrote and counted. Gives whether it was kept.
bool end_record(bool has_ended_well);
bool has_full_buffer(void);
// Gives a dict of what has been counted since `begin_output`, or None.
PyObject *counted(void);
extern bool has_lost_counts;

extern const Native builtin_natives[], csv_natives[], decimal_natives[], deque_natives[],
    error_natives[], format_natives[], json_text_natives[], mapping_natives[], set_natives[],
    time_text_natives[], heap_natives[], input_natives[], iterator_natives[], json_natives[],
    list_natives[], math_natives[], number_natives[], output_natives[], pattern_natives[],
    string_natives[], time_natives[];
