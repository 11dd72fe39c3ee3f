// Collects written records into columns, which are reused. Part of mrhost.h; not a stable API.
#ifndef MRHOST_WRITE_H
#define MRHOST_WRITE_H

struct mri_field {
    enum mri_kind kind;
    mr_text string;
    int64_t integer;
    double real;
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

// clang-format off
#define MRI_FIELD(x) _Generic((x), \
    mr_text: mri_text, char *: mri_c_string, const char *: mri_c_string, mr_bytes: mri_bytes, \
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
    uint32_t *ends;
    size_t used, capacity;
};

// The unsent records of one output.
struct mri_buffer {
    // NULL for the main output.
    char *name;
    // The types of the key and of the value, from `mri_shape`. 0 before the first write.
    uint32_t key_shape, value_shape;
    size_t rows;
    struct mri_slots keys[MRI_MAX_FIELDS], values[MRI_MAX_FIELDS];
};

extern struct mri_buffer mri_output;

MRI_COLD void mri_reshape(struct mri_buffer *buffer, uint32_t key_shape, uint32_t value_shape);
MRI_COLD void mri_flush(struct mri_buffer *buffer);
bool mri_put_exactly(struct mri_slots *slots, size_t row, const char *data, size_t length);

// Two bits for each field's kind, the first field lowest, under a 1. It folds to a constant.
MRI_INLINE uint32_t mri_shape(mr_fields fields) {
    uint32_t shape = 1U << (2 * fields.mri_count);
    MRI_UNROLL
    for (size_t i = 0; i < fields.mri_count; i++) {
        shape |= (uint32_t)fields.mri_fields[i].kind << (2 * i);
    }
    return shape;
}

// Gives true if the batch should be sent.
MRI_INLINE bool mri_put(struct mri_slots *slots, size_t row, struct mri_field field) {
    if (field.kind == MRI_INTEGER) {
        ((int64_t *)slots->data)[row] = field.integer;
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
    uint32_t key_shape = mri_shape(key), value_shape = mri_shape(value);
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
