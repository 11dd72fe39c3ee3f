// Collects written records into columns, which are reused. Part of mrhost.h; not a stable API.
#ifndef MRHOST_WRITE_H
#define MRHOST_WRITE_H

struct mri_field {
    // MRI_UNKNOWN for a null.
    enum mri_kind kind;
    mr_text string;
    // Also a boolean, a date or a time.
    int64_t integer;
    double real;
    mr_decimal decimal;
};

MRI_INLINE struct mri_field mri_text(mr_text text) {
    return (struct mri_field){.kind = MRI_TEXT, .string = text};
}

MRI_INLINE struct mri_field mri_c_string(const char *string) {
    return mri_text(mr_text_of(string, strlen(string)));
}

MRI_INLINE struct mri_field mri_bytes(mr_bytes bytes) {
    return (struct mri_field){.kind = MRI_BYTES, .string = mr_text_of(bytes.data, bytes.length)};
}

MRI_INLINE struct mri_field mri_integer(int64_t number) {
    return (struct mri_field){.kind = MRI_INTEGER, .integer = number};
}

MRI_INLINE struct mri_field mri_float(double number) {
    return (struct mri_field){.kind = MRI_FLOAT, .real = number};
}

MRI_INLINE struct mri_field mri_bool(mr_bool truth) {
    return (struct mri_field){.kind = MRI_BOOL, .integer = truth.value};
}

MRI_INLINE struct mri_field mri_date(mr_date date) {
    return (struct mri_field){.kind = MRI_DATE, .integer = date.days};
}

MRI_INLINE struct mri_field mri_timestamp(mr_timestamp time) {
    return (struct mri_field){.kind = MRI_TIMESTAMP, .integer = time.micros};
}

MRI_INLINE struct mri_field mri_timestamptz(mr_timestamptz time) {
    return (struct mri_field){.kind = MRI_TIMESTAMPTZ, .integer = time.micros};
}

MRI_INLINE struct mri_field mri_decimal(mr_decimal decimal) {
    return (struct mri_field){.kind = MRI_DECIMAL, .decimal = decimal};
}

MRI_INLINE struct mri_field mri_any(mr_field field) {
    return field;
}

// clang-format off
#define MRI_FIELD(x) _Generic((x), \
    mr_text: mri_text, char *: mri_c_string, const char *: mri_c_string, mr_bytes: mri_bytes, \
    mr_bool: mri_bool, mr_date: mri_date, mr_timestamp: mri_timestamp, \
    mr_timestamptz: mri_timestamptz, mr_decimal: mri_decimal, mr_field: mri_any, \
    float: mri_float, double: mri_float, long double: mri_float, default: mri_integer)(x)
// clang-format on
#define MRI_EACH_1(x) MRI_FIELD(x)
#define MRI_EACH_2(x, ...) MRI_FIELD(x), MRI_EACH_1(__VA_ARGS__)
#define MRI_EACH_3(x, ...) MRI_FIELD(x), MRI_EACH_2(__VA_ARGS__)
#define MRI_EACH_4(x, ...) MRI_FIELD(x), MRI_EACH_3(__VA_ARGS__)
#define MRI_EACH_5(x, ...) MRI_FIELD(x), MRI_EACH_4(__VA_ARGS__)
#define MRI_EACH_6(x, ...) MRI_FIELD(x), MRI_EACH_5(__VA_ARGS__)
#define MRI_EACH_7(x, ...) MRI_FIELD(x), MRI_EACH_6(__VA_ARGS__)
#define MRI_EACH_8(x, ...) MRI_FIELD(x), MRI_EACH_7(__VA_ARGS__)
#define MRI_EACH_9(x, ...) MRI_FIELD(x), MRI_EACH_8(__VA_ARGS__)
#define MRI_EACH_10(x, ...) MRI_FIELD(x), MRI_EACH_9(__VA_ARGS__)
#define MRI_EACH_11(x, ...) MRI_FIELD(x), MRI_EACH_10(__VA_ARGS__)
#define MRI_EACH_12(x, ...) MRI_FIELD(x), MRI_EACH_11(__VA_ARGS__)
#define MRI_THIRTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, ...) m
#define MRI_COUNT(...) MRI_THIRTEENTH(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define MRI_EACH(count) MRI_EACH_##count
#define MRI_FIELDS(count, ...) \
    ((mr_fields){count, (const struct mri_field[]){MRI_EACH(count)(__VA_ARGS__)}})

// One field's storage. `data` has room for MRI_BATCH_BYTES past `used` when a batch starts or a
// long string has been put, so short strings and numbers need no check.
struct mri_slots {
    void *data;
    // For decimals, each one's own scale.
    uint32_t *ends;
    size_t used, capacity;
    // All 1 when a batch starts.
    uint8_t *presence;
    bool has_nulls;
    enum mri_kind kind;
};

// The unsent records of one output.
struct mri_buffer {
    // NULL for the main output.
    char *name;
    // The types of the key and of the value, from `mri_shape`. 0 before the first write.
    uint64_t key_shape, value_shape;
    size_t rows;
    struct mri_slots keys[MRI_MAX_FIELDS], values[MRI_MAX_FIELDS];
};

extern struct mri_buffer mri_output;

MRI_COLD void mri_reshape(struct mri_buffer *buffer, uint64_t key_shape, uint64_t value_shape);
MRI_COLD void mri_flush(struct mri_buffer *buffer);
void mri_put_null(struct mri_slots *slots, size_t row);
bool mri_put_exactly(struct mri_slots *slots, size_t row, const char *data, size_t length);

// Four bits for each field's kind, the first field lowest, under a 1. It folds to a constant.
MRI_INLINE uint64_t mri_shape(mr_fields fields) {
    uint64_t shape = UINT64_C(1) << (4 * fields.mri_count);
    MRI_UNROLL
    for (size_t i = 0; i < fields.mri_count; i++) {
        shape |= (uint64_t)fields.mri_fields[i].kind << (4 * i);
    }
    return shape;
}

// Gives true if the batch should be sent.
MRI_INLINE bool mri_put(struct mri_slots *slots, size_t row, struct mri_field field) {
    if (field.kind == MRI_UNKNOWN) {
        mri_put_null(slots, row);
    } else if (field.kind == MRI_INTEGER || field.kind == MRI_TIMESTAMP ||
               field.kind == MRI_TIMESTAMPTZ) {
        ((int64_t *)slots->data)[row] = field.integer;
    } else if (field.kind == MRI_BOOL) {
        ((uint8_t *)slots->data)[row] = (uint8_t)field.integer;
    } else if (field.kind == MRI_DATE) {
        ((int32_t *)slots->data)[row] = (int32_t)field.integer;
    } else if (field.kind == MRI_DECIMAL) {
        ((mr_int128 *)slots->data)[row] = field.decimal.units;
        slots->ends[row] = field.decimal.scale;
    } else if (field.kind == MRI_FLOAT) {
        ((double *)slots->data)[row] = field.real;
    } else if (field.string.padded && field.string.length <= MRI_SHORT) {
        size_t used = slots->used;
        uint32_t *ends = slots->ends;
        memcpy((char *)slots->data + used, field.string.data, MRI_SHORT);
        slots->used = used + field.string.length;
        ends[row] = (uint32_t)(used + field.string.length);
    } else {
        return mri_put_exactly(slots, row, field.string.data, field.string.length);
    }
    return false;
}

MRI_INLINE bool mri_put_all(struct mri_slots *slots, size_t row, mr_fields fields) {
    bool full = false;
    MRI_UNROLL
    for (size_t i = 0; i < fields.mri_count; i++) {
        full |= mri_put(&slots[i], row, fields.mri_fields[i]);
    }
    return full;
}

MRI_INLINE void mri_write(struct mri_buffer *buffer, mr_fields key, mr_fields value) {
    uint64_t key_shape = mri_shape(key), value_shape = mri_shape(value);
    if (buffer->key_shape != key_shape || buffer->value_shape != value_shape) {
        mri_reshape(buffer, key_shape, value_shape);
    }
    size_t row = buffer->rows++;
    bool full = mri_put_all(buffer->keys, row, key);
    full |= mri_put_all(buffer->values, row, value);
    if (full || row + 1 == MRI_BATCH_ROWS) mri_flush(buffer);
}

MRI_INLINE void mr_write(mr_fields key, mr_fields value) {
    mri_write(&mri_output, key, value);
}

#endif
