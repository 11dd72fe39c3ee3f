// The part of write.h that is not inlined: shapes, nulls and sending. Only mrhost.c includes it.
#ifndef MRHOST_BUFFER_H
#define MRHOST_BUFFER_H

#include "host.h"

static void reserve(struct mri_slots *slots, size_t size) {
    if (size <= slots->capacity) return;
    slots->data = mri_allocate(slots->data, size);
    slots->capacity = size;
}

// The bytes of `data` for each item, if that is fixed.
static size_t width(enum mri_kind kind) {
    static const uint8_t widths[MRI_DECIMAL + 1] = {
        [MRI_INTEGER] = 8,   [MRI_FLOAT] = 8,       [MRI_BOOL] = 1,     [MRI_DATE] = 4,
        [MRI_TIMESTAMP] = 8, [MRI_TIMESTAMPTZ] = 8, [MRI_DECIMAL] = 16,
    };
    return widths[kind];
}

// Gives each field its kind. One that changes has only nulls in the batch's first `rows`.
static void prepare(struct mri_slots *slots, uint64_t shape, size_t rows) {
    for (; shape > 1; shape >>= 4, slots++) {
        if (!slots->ends) {
            slots->ends = mri_allocate(NULL, MRI_BATCH_ROWS * sizeof(uint32_t));
            slots->presence = memset(mri_allocate(NULL, MRI_BATCH_ROWS), 1, MRI_BATCH_ROWS);
            reserve(slots, MRI_BATCH_BYTES);
        }
        if (slots->kind == (shape & 15)) continue;
        slots->kind = shape & 15;
        memset(slots->data, 0, rows * width(slots->kind));
    }
}

// Whether two shapes differ only where one has a null.
static bool joins(uint64_t a, uint64_t b) {
    for (; a > 1 && b > 1; a >>= 4, b >>= 4) {
        if ((a & 15) && (b & 15) && (a & 15) != (b & 15)) return false;
    }
    return a == b;
}

// The host refuses a change of type, once it has seen both.
void mri_reshape(struct mri_buffer *buffer, uint64_t key_shape, uint64_t value_shape) {
    if (joins(buffer->key_shape, key_shape) && joins(buffer->value_shape, value_shape)) {
        key_shape |= buffer->key_shape;
        value_shape |= buffer->value_shape;
        if (key_shape == buffer->key_shape && value_shape == buffer->value_shape) return;
    } else {
        mri_flush(buffer);
    }
    prepare(buffer->keys, buffer->key_shape = key_shape, buffer->rows);
    prepare(buffer->values, buffer->value_shape = value_shape, buffer->rows);
}

void mri_put_null(struct mri_slots *slots, size_t row) {
    slots->presence[row] = 0;
    slots->has_nulls = true;
    slots->ends[row] = (uint32_t)slots->used;
    memset((char *)slots->data + row * width(slots->kind), 0, width(slots->kind));
}

__attribute__((noinline)) bool mri_put_exactly(struct mri_slots *slots, size_t row,
                                               const char *data, size_t length) {
    size_t end = slots->used + length, least = 2 * (size_t)MRI_BATCH_BYTES;
    reserve(slots, end > least ? end : least);
    if (length) memcpy((char *)slots->data + slots->used, data, length);
    slots->used = end;
    slots->ends[row] = (uint32_t)end;
    return end >= MRI_BATCH_BYTES;
}

// The decimals of a column share one scale: the largest.
static uint8_t unify_scales(mr_int128 *units, const uint32_t *scales, size_t rows) {
    const mr_int128 root = 1000000000000000000, limit = 10 * root * root;
    uint32_t largest = 0;
    for (size_t row = 0; row < rows; row++) largest = scales[row] > largest ? scales[row] : largest;
    for (size_t row = 0; row < rows; row++) {
        for (uint32_t scale = scales[row]; scale < largest && units[row]; scale++) {
            bool fits = -limit < units[row] && units[row] < limit;
            if (!fits) mr_fail("a decimal has over 38 digits with %u after the point", largest);
            units[row] = fits ? 10 * units[row] : 0;
        }
    }
    return (uint8_t)largest;
}

struct mri_column mri_column_of(struct mri_slots *slots, size_t rows) {
    bool is_string = slots->kind == MRI_TEXT || slots->kind == MRI_BYTES;
    bool is_decimal = slots->kind == MRI_DECIMAL;
    return (struct mri_column){
        .kind = (uint8_t)slots->kind,
        .precision = is_decimal ? 38 : 0,
        .scale = is_decimal ? unify_scales(slots->data, slots->ends, rows) : 0,
        .nullable = slots->has_nulls,
        .length = (uint32_t)rows,
        .presence = slots->presence,
        .presence_size = slots->has_nulls ? rows : 0,
        .ends = slots->ends,
        .ends_size = is_string ? rows * sizeof(uint32_t) : 0,
        .data = slots->data,
        .size = is_string ? slots->used : rows * width(slots->kind),
    };
}

static struct mri_columns describe(struct mri_slots *slots, uint64_t shape, size_t rows,
                                   struct mri_column *columns) {
    size_t count = 0;
    for (; shape > 1; shape >>= 4) columns[count++] = mri_column_of(slots++, rows);
    return (struct mri_columns){columns, count};
}

static void empty(struct mri_slots *slots, size_t count) {
    for (; count; count--, slots++) {
        if (slots->has_nulls) memset(slots->presence, 1, MRI_BATCH_ROWS);
        slots->has_nulls = false;
        slots->used = 0;
    }
}

void mri_flush(struct mri_buffer *buffer) {
    if (!buffer->rows) return;
    struct mri_column keys[MRI_MAX_FIELDS], values[MRI_MAX_FIELDS];
    struct mri_pairs batch = {
        .length = (uint32_t)buffer->rows,
        .keys = describe(buffer->keys, buffer->key_shape, buffer->rows, keys),
        .values = describe(buffer->values, buffer->value_shape, buffer->rows, values),
    };
    buffer->rows = 0;
    mri_host_write(buffer->name, batch);
    empty(buffer->keys, batch.keys.count);
    empty(buffer->values, batch.values.count);
}

#endif
