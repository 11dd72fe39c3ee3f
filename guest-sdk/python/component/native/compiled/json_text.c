// `json.dumps`, without an indent.

#include <math.h>

#include "compiled.h"

#define MAX_DEPTH 32

typedef struct {
    char *to;
    const char *end;
    Value comma, colon;
    bool keeps_unicode, sorts_keys;
} Writer;

// Each of these functions gives false if CPython must do the work.
static bool put(Writer *writer, Value text) {
    if (!is_text(text) || writer->end - writer->to < (int32_t)length_of(text)) {
        return false;
    }
    writer->to = copy_chars(writer->to, chars_of(text), length_of(text));
    return true;
}

static void put_code(Writer *writer, uint32_t code) {
    *writer->to++ = '\\', *writer->to++ = 'u';
    for (int shift = 12; shift >= 0; shift -= 4) {
        *writer->to++ = "0123456789abcdef"[code >> shift & 15];
    }
}

static void put_escape(Writer *writer, uint32_t code) {
    static const char meanings[16] = "\"\\\b\f\n\r\t";
    uint32_t place =
        code < 128 ? __builtin_ctz(lanes_equal(wasm_v128_load(meanings), code) | 1 << 7) : 7;
    if (place < 7) {
        *writer->to++ = '\\', *writer->to++ = "\"\\bfnrt"[place];
    } else if (code < 0x10000) {
        put_code(writer, code);
    } else {
        put_code(writer, 0xD800 | (code - 0x10000) >> 10);
        put_code(writer, 0xDC00 | (code & 1023));
    }
}

static bool put_string(Writer *writer, Value text) {
    const char *data = chars_of(text);
    int32_t length = length_of(text);
    *writer->to++ = '"';
    for (int32_t at = 0; at < length && writer->to < writer->end;) {
        v128_t bytes = wasm_v128_load(data + at);
        v128_t marks = wasm_u8x16_lt(bytes, wasm_i8x16_splat(' '));
        if (!writer->keeps_unicode) {
            marks |= wasm_u8x16_ge(bytes, wasm_i8x16_splat(127));
        }
        uint32_t stops =
            wasm_i8x16_bitmask(marks) | lanes_equal(bytes, '"') | lanes_equal(bytes, '\\');
        int32_t plain = __builtin_ctz(stops | ~lanes(length - at));
        wasm_v128_store(writer->to, bytes);
        at += plain, writer->to += plain;
        if (plain < 16 && at < length) {
            put_escape(writer, take_character(data, &at));
        }
    }
    return put(writer, LITERAL("\""));
}

static bool put_value(Writer *writer, Value value, int depth);

static bool put_object(Writer *writer, Value dict, int depth) {
    const Table *table = address_of(dict);
    Value keys = writer->sorts_keys ? members_of(dict) : NONE;
    bool is_sound =
        !(table->shape && table->shape->flavor == PROXY) && keys && put(writer, LITERAL("{"));
    for (uint32_t index = 0; index < table->count; index++) {
        is_sound &= is_text(table->entries[index].key);
    }
    is_sound = is_sound && (keys == NONE || sort_list(keys, NONE, false));
    for (uint32_t index = 0; is_sound && index < table->count; index++) {
        const Entry *entry = keys == NONE
                                 ? table->entries + index
                                 : find_entry(table, ((Vector *)address_of(keys))->items[index]);
        is_sound = (!index || put(writer, writer->comma)) && put_string(writer, entry->key) &&
                   put(writer, writer->colon) && put_value(writer, entry->value, depth + 1);
    }
    return is_sound && put(writer, LITERAL("}"));
}

static bool put_value(Writer *writer, Value value, int depth) {
    Span span;
    if (is_text(value)) {
        return put_string(writer, value);
    } else if (is_int(value) || has_kind(value, K_WIDE) ||
               (is_float(value) && isfinite(float_of(value)))) {
        return put(writer, text_of(value));
    } else if (value == NONE || is_bool(value)) {
        return put(writer, value == NONE  ? LITERAL("null")
                           : value == YES ? LITERAL("true")
                                          : LITERAL("false"));
    } else if (depth == MAX_DEPTH) {
        return false;
    } else if (has_kind(value, K_DICT)) {
        return put_object(writer, value, depth);
    }
    bool is_sound = as_span(value, &span) && put(writer, LITERAL("["));
    for (uint32_t index = 0; is_sound && index < span.count; index++) {
        is_sound = (!index || put(writer, writer->comma)) &&
                   put_value(writer, span.items[index], depth + 1);
    }
    return is_sound && put(writer, LITERAL("]"));
}

// `default` is never called for the values that are taken here.
NATIVE(dumps) {
    // A string may run this far past the end before that is noticed.
    enum { SLACK = 64 };
    static char room[MAX_LENGTH + SLACK];
    Value separators = options[1];
    if (is_given(separators) && !(is_tuple(separators) && length_of(separators) == 2)) {
        return PASS;
    }
    Writer writer = {
        .to = room,
        .end = room + MAX_LENGTH,
        .comma = is_given(separators) ? items_of(separators)[0] : LITERAL(", "),
        .colon = is_given(separators) ? items_of(separators)[1] : LITERAL(": "),
        .keeps_unicode = options[0] != UNBOUND && !is_true(options[0]),
        .sorts_keys = is_true(options[2]),
    };
    if (!is_text(writer.comma) || !is_text(writer.colon) || !put_value(&writer, arguments[0], 0)) {
        return PASS;
    }
    uint32_t length = writer.to - room;
    char *data = new_chars(length);
    return data ? sized(all_ascii(room, length) ? K_ASCII : K_TEXT, memcpy(data, room, length),
                        length)
                : FAIL;
}

const Native json_text_natives[] = {
    {"json.dumps", dumps, 1, 1, {"ensure_ascii", "separators", "sort_keys", "default"}},
    {0},
};
