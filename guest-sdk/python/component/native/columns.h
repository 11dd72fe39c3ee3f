// The contract's `columns` interface, and the buffers in which a job's pairs become columns.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "runtime.h"

// The contract's `kind`, and `mrhost._kinds.Tag`.
typedef enum : uint8_t {
    UNKNOWN,
    TEXT,
    BYTES,
    INTEGER,
    FLOAT,
    BOOLEAN,
    DATE,
    TIMESTAMP,
    TIMESTAMPTZ,
    DECIMAL,
    LIST,
    MAP,
    STRUCT,
    TUPLE,
    // A whole key or value that is a tuple. It is no column, but each of its fields is one.
    FIELDS,
} Tag;

typedef enum : uint8_t { IS_NULL, IS_VALUE, IS_ABSENT } Presence;

enum { MAX_DIGITS = 38, BATCH_BYTES = 64 << 10 };

// The contract's `column`, as the canonical ABI lays it out.
typedef struct {
    Tag tag;
    List name;
    uint8_t precision, scale;
    bool is_nullable;
    uint32_t children, length;
    List presence, ends, data;
} Column;

typedef struct {
    char *data;
    size_t length, capacity;
} Bytes;

// A column that is being filled.
typedef struct Builder {
    Tag tag;
    bool is_nullable;
    // Whether it is a whole key or value, and whether it takes an int for a float or a decimal.
    bool is_whole, mixes_numbers;
    uint8_t scale;
    uint32_t length, count;
    Bytes data, ends, presence;
    struct Builder *children;
    // Borrowed from the buffer's kinds: the name in the parent, and the children's names.
    PyObject *name, *names;
    // Of a struct, a dict from each name to its position. Of a row, its class. Of fields, the
    // class of the last tuple that they took.
    PyObject *lookup;
} Builder;

typedef struct {
    // The key and the value.
    Builder sides[2];
    // About how many bytes the rows take.
    size_t size;
    PyObject *kinds;
    // Room for all the builders' columns.
    Column *columns;
} Buffer;

typedef enum { REFUSED, ADDED, FULL } Outcome;

// buffer.c

// What `use_classes` was given, and CPython's dates.
extern struct Classes {
    PyTypeObject *row, *decimal;
    PyObject *row_class, *converter, *fields;
    PyDateTime_CAPI *dates;
} classes;

PyObject *new_buffer(PyObject *module, PyObject *kinds);
bool grow(Bytes *bytes, size_t more);
void truncate_builder(Builder *builder, uint32_t length);

static inline bool push_bytes(Bytes *bytes, const void *data, size_t length) {
    if (bytes->capacity - bytes->length < length && !grow(bytes, length)) {
        return false;
    }
    memcpy(bytes->data + bytes->length, data, length);
    bytes->length += length;
    return true;
}

// The bytes of an item in `data`, for the kinds whose items have one size.
static inline size_t width_of(Tag tag) {
    static const uint8_t widths[FIELDS + 1] = {
        [INTEGER] = 8,   [FLOAT] = 8,       [BOOLEAN] = 1,  [DATE] = 4,
        [TIMESTAMP] = 8, [TIMESTAMPTZ] = 8, [DECIMAL] = 16,
    };
    return widths[tag];
}

static inline bool has_ends(Tag tag) {
    return tag == TEXT || tag == BYTES || tag == LIST || tag == MAP;
}

static inline Presence presence_of(const Column *column, uint32_t index) {
    return column->is_nullable ? ((Presence *)column->presence.data)[index] : IS_VALUE;
}

// decode.c

// Gives a column that stands for those of a batch's keys or values. If it has one child, that
// child stands for them itself.
Column whole_of(const Column *columns, uint32_t count, uint32_t length);

// encode.c

static inline bool push_fixed(Buffer *buffer, Builder *builder, const void *data, size_t width) {
    buffer->size += width;
    return push_bytes(&builder->data, data, width);
}

static inline bool push_end(Buffer *buffer, Builder *builder, uint32_t end) {
    buffer->size += sizeof end;
    return push_bytes(&builder->ends, &end, sizeof end);
}

static inline bool push_string(Buffer *buffer, Builder *builder, const char *data, size_t length) {
    return push_fixed(buffer, builder, data, length) &&
           push_end(buffer, builder, builder->data.length);
}

static inline bool end_item(Builder *builder, Presence presence) {
    builder->length++;
    return !builder->is_nullable || push_bytes(&builder->presence, &presence, 1);
}

bool push_object(Buffer *buffer, Builder *builder, PyObject *item);

// A pair that is refused leaves the buffer as it was, and sets no exception.
Outcome push_pair(Buffer *buffer, PyObject *pair);

// scalars.c: dates and decimals. Those that give a bool refuse what the column cannot hold.

#define MICROS_PER_DAY 86'400'000'000
// The years 1 to 9999, in days since 1970.
#define FIRST_DAY (-719'162)
#define LAST_DAY 2'932'896

typedef struct {
    int year, month, day;
} Date;

static inline bool is_in_calendar(int64_t micros) {
    return micros >= FIRST_DAY * MICROS_PER_DAY && micros < (LAST_DAY + 1) * MICROS_PER_DAY;
}

Date date_of(int32_t days);
int32_t days_until(Date date);
int32_t days_of(PyObject *date);
bool micros_of(PyObject *moment, bool is_aware, int64_t *micros);
bool units_of(PyObject *number, int scale, uint32_t units[4]);
PyObject *new_date(int32_t days);
PyObject *new_datetime(int64_t micros, bool is_aware);
PyObject *new_decimal(uint32_t units[4], int scale);
