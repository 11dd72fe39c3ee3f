// The part of mrhost.h that runs for each record, and so must be inlined. Not a stable API.
#ifndef MRHOST_INLINE_H
#define MRHOST_INLINE_H

#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

#define MRI_INLINE static inline __attribute__((always_inline))
#define MRI_COLD __attribute__((cold, noinline))
#ifdef __clang__
#define MRI_UNROLL _Pragma("unroll 12")
#else
#define MRI_UNROLL
#endif

enum {
    MRI_MAX_FIELDS = 12,
    // A batch is sent at this many records, or once a column has MRI_BATCH_BYTES of strings.
    MRI_BATCH_ROWS = 4096,
    // Strings up to this long are copied as one vector, since `memory.copy` is a call to the host.
    MRI_SHORT = 16,
    MRI_BATCH_BYTES = MRI_BATCH_ROWS * MRI_SHORT,
    // How much the word splitter looks at, and so how far past padded text it may read.
    MRI_PADDING = 64,
};

// The cases of `kind` in job.wit, in its order.
enum mri_kind {
    MRI_UNKNOWN,
    MRI_TEXT,
    MRI_BYTES,
    MRI_INTEGER,
    MRI_FLOAT,
    MRI_BOOL,
    MRI_DATE,
    MRI_TIMESTAMP,
    MRI_TIMESTAMPTZ,
    MRI_DECIMAL,
    MRI_LIST,
    MRI_MAP,
    MRI_STRUCT,
    MRI_TUPLE,
};

// These three are laid out as the canonical ABI has `column`, `fields` and `pairs` of `columns`.
// Sizes are in bytes.
struct mri_column {
    uint8_t kind;
    const char *name;
    size_t name_size;
    uint8_t precision, scale;
    bool nullable;
    // In the ABI's padding: this was a field of a struct, where an integer may stand for a float
    // or a decimal.
    bool is_member;
    uint32_t children, length;
    const uint8_t *presence;
    size_t presence_size;
    const uint32_t *ends;
    size_t ends_size;
    const void *data;
    size_t size;
};

struct mri_columns {
    const struct mri_column *items;
    size_t count;
};

struct mri_pairs {
    uint32_t length;
    struct mri_columns keys, values;
};

MRI_INLINE mr_text mr_text_of(const void *data, size_t length) {
    return (mr_text){data, length, false};
}

MRI_INLINE mr_bytes mr_bytes_of(const void *data, size_t length) {
    return (mr_bytes){data, length};
}

MRI_INLINE mr_bool mr_bool_of(bool value) {
    return (mr_bool){value};
}

MRI_INLINE mr_date mr_date_of(int32_t days) {
    return (mr_date){days};
}

MRI_INLINE mr_timestamp mr_timestamp_of(int64_t micros) {
    return (mr_timestamp){micros};
}

MRI_INLINE mr_timestamptz mr_timestamptz_of(int64_t micros) {
    return (mr_timestamptz){micros};
}

MRI_INLINE mr_decimal mr_decimal_of(mr_int128 units, uint8_t scale) {
    return (mr_decimal){units, scale};
}

MRI_INLINE bool mr_equals(mr_text text, const char *string) {
    return text.length == strlen(string) &&
           (!text.length || !memcmp(text.data, string, text.length));
}

MRI_COLD void mri_mismatch(struct mri_columns columns, size_t row, size_t field,
                           enum mri_kind wanted);

MRI_INLINE mr_row mri_row(struct mri_columns columns, size_t row) {
    return (mr_row){columns.count, columns.items, row};
}

// Nothing at all counts as one null field.
MRI_INLINE bool mr_is_null(mr_row row, size_t field) {
    if (field >= row.count) return field == 0;
    const struct mri_column *column = &row.mri_columns[field];
    return column->nullable && column->presence[row.mri_row] != 1;
}

MRI_INLINE bool mri_check(mr_row row, size_t field, enum mri_kind kind) {
    if (field < row.count && row.mri_columns[field].kind == kind && !mr_is_null(row, field))
        return true;
    mri_mismatch((struct mri_columns){row.mri_columns, row.count}, row.mri_row, field, kind);
    return false;
}

#define MRI_GET(type, row, field, kind) \
    (mri_check(row, field, kind) ? ((const type *)row.mri_columns[field].data)[row.mri_row] : 0)

MRI_INLINE bool mri_is_integer_member(mr_row row, size_t field) {
    return field < row.count && row.mri_columns[field].kind == MRI_INTEGER &&
           row.mri_columns[field].is_member;
}

MRI_INLINE mr_text mri_get_string(mr_row row, size_t field, enum mri_kind kind) {
    if (!mri_check(row, field, kind)) return mr_text_of("", 0);
    const struct mri_column *column = &row.mri_columns[field];
    uint32_t start = row.mri_row ? column->ends[row.mri_row - 1] : 0;
    return (mr_text){(const char *)column->data + start, column->ends[row.mri_row] - start, true};
}

MRI_INLINE mr_text mr_get_text(mr_row row, size_t field) {
    return mri_get_string(row, field, MRI_TEXT);
}

MRI_INLINE mr_bytes mr_get_bytes(mr_row row, size_t field) {
    mr_text bytes = mri_get_string(row, field, MRI_BYTES);
    return mr_bytes_of(bytes.data, bytes.length);
}

MRI_INLINE int64_t mr_get_integer(mr_row row, size_t field) {
    return MRI_GET(int64_t, row, field, MRI_INTEGER);
}

MRI_INLINE double mr_get_float(mr_row row, size_t field) {
    if (mri_is_integer_member(row, field)) return (double)mr_get_integer(row, field);
    return MRI_GET(double, row, field, MRI_FLOAT);
}

MRI_INLINE bool mr_get_bool(mr_row row, size_t field) {
    return MRI_GET(uint8_t, row, field, MRI_BOOL);
}

MRI_INLINE mr_date mr_get_date(mr_row row, size_t field) {
    return mr_date_of(MRI_GET(int32_t, row, field, MRI_DATE));
}

MRI_INLINE mr_timestamp mr_get_timestamp(mr_row row, size_t field) {
    return mr_timestamp_of(MRI_GET(int64_t, row, field, MRI_TIMESTAMP));
}

MRI_INLINE mr_timestamptz mr_get_timestamptz(mr_row row, size_t field) {
    return mr_timestamptz_of(MRI_GET(int64_t, row, field, MRI_TIMESTAMPTZ));
}

MRI_INLINE mr_decimal mr_get_decimal(mr_row row, size_t field) {
    if (mri_is_integer_member(row, field)) return mr_decimal_of(mr_get_integer(row, field), 0);
    mr_int128 units = MRI_GET(mr_int128, row, field, MRI_DECIMAL);
    return mr_decimal_of(units, field < row.count ? row.mri_columns[field].scale : 0);
}

struct mri_values {
    mr_row group;
    struct mri_pairs items;
    // The rows of `items` still to be read.
    size_t next, end;
    bool may_go_on;
};

MRI_COLD bool mri_more_values(mr_values *values);

MRI_INLINE bool mr_next(mr_values *values, mr_row *value) {
    if (values->next == values->end && !(values->may_go_on && mri_more_values(values)))
        return false;
    *value = mri_row(values->items.values, values->next++);
    return true;
}

MRI_INLINE bool mr_next_with_key(mr_values *values, mr_row *key, mr_row *value) {
    if (!mr_next(values, value)) return false;
    *key = values->items.keys.count ? mri_row(values->items.keys, value->mri_row) : values->group;
    return true;
}

struct mri_words {
    // The rest of the text. The masks cover its first MRI_PADDING bytes.
    mr_text text;
    // The first byte of each word still to come, and the byte after each.
    // A word that reaches the edge of the masks has no end.
    uint64_t starts, ends;
};

uint64_t mri_whitespace(const char *data, size_t length);
MRI_COLD bool mri_advance(mr_words *words, mr_text *word);

#ifdef __wasm_simd128__
// No two of the five share their low four bits, so those bits look up the one to compare with.
MRI_INLINE uint64_t mri_whitespace_16(const char *data, int at) {
    v128_t table = wasm_i8x16_const(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', 0, '\f', '\r', 0, 0);
    v128_t bytes = wasm_v128_load(data + at);
    v128_t candidates = wasm_i8x16_swizzle(table, wasm_v128_and(bytes, wasm_i8x16_splat(15)));
    return (uint64_t)wasm_i8x16_bitmask(wasm_i8x16_eq(candidates, bytes)) << at;
}
#endif

MRI_INLINE uint64_t mri_spaces(mr_text text) {
#ifdef __wasm_simd128__
    if (text.padded || text.length >= MRI_PADDING) {
        return mri_whitespace_16(text.data, 0) | mri_whitespace_16(text.data, 16) |
               mri_whitespace_16(text.data, 32) | mri_whitespace_16(text.data, 48);
    }
#endif
    return mri_whitespace(text.data, text.length);
}

MRI_INLINE mr_words mr_split_words(mr_text text) {
    uint64_t past_end = text.length < MRI_PADDING ? UINT64_MAX << text.length : 0;
    uint64_t inside = ~(mri_spaces(text) | past_end);
    return (mr_words){text, inside & ~(inside << 1), ~inside & (inside << 1)};
}

MRI_INLINE mr_text mri_pop_word(mr_words *words) {
    int start = __builtin_ctzll(words->starts), end = __builtin_ctzll(words->ends);
    words->starts &= words->starts - 1;
    words->ends &= words->ends - 1;
    return (mr_text){words->text.data + start, (size_t)(end - start), words->text.padded};
}

MRI_INLINE bool mr_next_word(mr_words *words, mr_text *word) {
    if (words->ends) {
        *word = mri_pop_word(words);
        return true;
    }
    if (words->text.length < MRI_PADDING) return false;
    // Through copies, so that the caller's stay in registers.
    mr_words rest = *words;
    mr_text next = mr_text_of("", 0);
    bool found = mri_advance(&rest, &next);
    *words = rest;
    *word = next;
    return found;
}

#include "write.h"

#endif
