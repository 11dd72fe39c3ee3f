// Values as text: `str`, f-strings, `str.format` and `%`.

#include <math.h>

#include "compiled.h"

#define MOST_PARTS 64

Value text_of(Value value) {
    Value text = is_text(value)               ? value
                 : is_int(value)              ? int_text(int_of(value))
                 : is_float(value)            ? float_text(float_of(value))
                 : value == NONE              ? LITERAL("None")
                 : value == YES               ? LITERAL("True")
                 : value == NO                ? LITERAL("False")
                 : has_kind(value, K_DATE)    ? date_text((int32_t)value)
                 : has_kind(value, K_WIDE)    ? int_text(wide_of(value))
                 : has_kind(value, K_DECIMAL) ? decimal_text(value)
                                              : PASS;
    return text == PASS ? IN_PYTHON("str", value) : text;
}

Value repr_of(Value value) {
    bool is_plain = is_ascii(value);
    for (uint32_t at = 0; is_plain && at < length_of(value); at++) {
        char byte = chars_of(value)[at];
        is_plain = byte >= ' ' && byte < 127 && byte != '\'' && byte != '\\';
    }
    return is_plain ? rt_concatenate((Value[]){LITERAL("'"), value, LITERAL("'")}, 3)
           : is_float(value) || kind_of(value) <= K_INT ? text_of(value)
                                                        : IN_PYTHON("repr", value);
}

// `conversion` is the argument of CPython's CONVERT_VALUE.
ENTRY(convert, Value value, int conversion) {
    return conversion == 1   ? text_of(value)
           : conversion == 2 ? repr_of(value)
                             : IN_PYTHON("ascii", value);
}

// The parts of a format specification that are handled here. `align` is 0 for the default.
typedef struct {
    char fill, align, type;
    bool has_commas;
    int width, precision;
} Layout;

static int take_number(const char **at, const char *end) {
    int number = 0;
    while (*at < end && is_digit(**at) && number < 1000) {
        number = number * 10 + *(*at)++ - '0';
    }
    return number;
}

// Reads from the width on, and gives false for a precision that has no digits.
static bool take_sizes(const char **at, const char *end, Layout *layout) {
    layout->width = take_number(at, end);
    *at += layout->has_commas = *at < end && **at == ',';
    layout->precision = -1;
    if (*at < end && **at == '.') {
        const char *digits = ++*at;
        layout->precision = take_number(at, end);
        if (*at == digits) {
            return false;
        }
    }
    layout->type = *at < end ? *(*at)++ : 0;
    return layout->type || (*at)[-1];
}

// Like `copy_chars`, it writes up to 16 bytes too many.
static void fill(char *to, char byte, int32_t count) {
    for (int32_t at = 0; at < count; at += 16) {
        wasm_v128_store(to + at, wasm_i8x16_splat(byte));
    }
}

static Value padded(Value text, const Layout *layout, char usual) {
    int32_t missing = layout->width - character_count(text), length = length_of(text);
    if (missing <= 0 || text == PASS || text == FAIL) {
        return text;
    }
    char align = layout->align ? layout->align : usual, *data = new_chars(length + missing);
    if (!data) {
        return FAIL;
    }
    int32_t before = align == '<' ? 0 : align == '^' ? missing / 2 : missing;
    int32_t sign = align == '=' && *chars_of(text) == '-';
    fill(data, layout->fill, before + sign);
    fill(copy_chars(data + before + sign, chars_of(text) + sign, length - sign), layout->fill,
         missing - before);
    data[0] = sign ? '-' : data[0];
    return sized(tag_of(text), data, length + missing);
}

static Value hex_text(uint64_t number) {
    uint32_t length = (67 - __builtin_clzll(number | 1)) / 4;
    char *data = new_chars(length);
    for (uint32_t at = length; data && at-- > 0; number >>= 4) {
        data[at] = "0123456789abcdef"[number & 15];
    }
    return data ? sized(K_ASCII, data, length) : FAIL;
}

static Value lay_out(Value value, const Layout *layout) {
    double number;
    uint64_t units;
    char type = layout->type;
    bool is_plain = layout->precision < 0;
    if (layout->has_commas && layout->align == '=') {
        return PASS;
    } else if (is_int(value) && (type == 0 || type == 'd') && is_plain) {
        int64_t integer = int_of(value);
        return padded(fixed_text(integer < 0, llabs(integer), 0, layout->has_commas), layout, '>');
    } else if (is_int(value) && type == 'x' && is_plain && !layout->has_commas &&
               int_of(value) >= 0) {
        return padded(hex_text(int_of(value)), layout, '>');
    } else if (is_text(value) && (type == 0 || type == 's') && is_plain && !layout->has_commas) {
        return layout->align == '=' ? PASS : padded(value, layout, '<');
    }
    int places = is_plain ? 6 : layout->precision;
    if (type != 'f' || !as_real(value, &number) || !scale_float(number, places, &units)) {
        return PASS;
    }
    return padded(fixed_text(signbit(number), units, places, layout->has_commas), layout, '>');
}

static bool is_alignment(char byte) {
    return byte == '<' || byte == '>' || byte == '^';
}

ENTRY(format, Value value, Value specification) {
    const char *at = chars_of(specification), *end = at + length_of(specification);
    Layout layout = {.fill = ' '};
    Value text = PASS;
    if (is_ascii(specification) && at == end && kind_of(value) < K_CONSTANT) {
        return text_of(value);
    } else if (is_ascii(specification) && at < end) {
        if (end - at > 1 && is_alignment(at[1])) {
            layout.fill = *at++;
        }
        if (is_alignment(*at)) {
            layout.align = *at++;
        } else if (*at == '0') {
            layout.fill = '0', layout.align = '=';
        }
        bool has_late_zero = layout.align != '=' && at < end && *at == '0';
        if (!has_late_zero && take_sizes(&at, end, &layout) && at == end) {
            text = lay_out(value, &layout);
        }
    }
    return text == PASS ? IN_PYTHON("format", value, specification) : text;
}

// Takes what follows a `%`.
static Value percent_field(const char **at, const char *end, Value value) {
    Layout layout = {.fill = ' ', .align = '>'};
    if (**at == '-') {
        layout.align = '<', ++*at;
    } else if (**at == '0') {
        layout.fill = '0', layout.align = '=';
    }
    if (!take_sizes(at, end, &layout) || layout.has_commas || !layout.type) {
        return PASS;
    }
    return lay_out(layout.type == 's' ? text_of(value) : value, &layout);
}

static Value joined(const Value *parts, int count) {
    for (int index = 0; index < count; index++) {
        if (!is_text(parts[index])) {
            return checked(PASS);
        }
    }
    return rt_concatenate(parts, count);
}

Value percent_format(Value template, Value operand) {
    Span values = {&operand, 1};
    if (kind_of(operand) >= K_CONSTANT) {
        // It may be a tuple.
        return PASS;
    } else if (!has_kind(operand, K_LIST)) {
        as_span(operand, &values);
    }
    const char *data = chars_of(template), *end = data + length_of(template), *at = data;
    Value parts[MOST_PARTS];
    uint32_t count = 0, used = 0;
    for (int32_t mark; (mark = find_string(template, LITERAL("%"), at - data)) >= 0;) {
        if (count + 3 > MOST_PARTS || data + mark + 1 == end) {
            return PASS;
        }
        bool is_doubled = data[mark + 1] == '%';
        parts[count++] = piece_of(template, at - data, mark + is_doubled);
        at = data + mark + 1 + is_doubled;
        if (!is_doubled) {
            parts[count++] =
                used < values.count ? percent_field(&at, end, values.items[used++]) : PASS;
        }
    }
    parts[count++] = piece_of(template, at - data, end - data);
    return used == values.count ? joined(parts, count) : PASS;
}

// Gives the place among the keywords of the name that comes next, or else -1.
static int take_name(const char **at, const char *end, Value keywords) {
    const char *start = *at;
    while (*at < end && **at != '}' && **at != ':') {
        // These would lead to a part of the value, or convert it.
        if (!is_letter(**at) && !is_digit(**at) && **at != '_') {
            return -1;
        }
        ++*at;
    }
    for (uint32_t index = 0; is_tuple(keywords) && index < length_of(keywords); index++) {
        if (same_string(items_of(keywords)[index], sized(K_ASCII, start, *at - start))) {
            return index;
        }
    }
    return -1;
}

// Takes fields that have names, or are all numbered or all not, with no conversion and no inner
// field.
NATIVE(format_fields) {
    Value template = arguments[0], parts[MOST_PARTS];
    const char *data = chars_of(template), *end = data + length_of(template);
    int made = 0, unnumbered = 0, numbered = 0;
    for (const char *at = data, *start = data; at <= end; at++) {
        if (at < end && *at != '{' && *at != '}') {
            continue;
        } else if (made + 2 > MOST_PARTS || (at < end && *at == '}')) {
            return PASS;
        }
        parts[made++] = piece_of(template, start - data, at - data);
        if (at++ == end) {
            break;
        }
        bool is_named = at < end && is_letter(*at);
        int index = is_named                    ? take_name(&at, end, options[0])
                    : at < end && is_digit(*at) ? (numbered++, take_number(&at, end))
                                                : unnumbered++;
        bool has_layout = at < end && *at == ':';
        for (start = at += has_layout; has_layout && at < end && *at != '{' && *at != '}';) {
            at++;
        }
        if (at == end || *at != '}' || (numbered && unnumbered) ||
            (is_named ? index < 0 : index + 1 >= count)) {
            return PASS;
        }
        parts[made++] = rt_format(arguments[index + (is_named ? count : 1)],
                                  piece_of(template, start - data, at - data));
        start = at + 1;
    }
    return joined(parts, made);
}

NATIVE(make_str) {
    return text_of(arguments[0]);
}

NATIVE(repr) {
    return repr_of(arguments[0]);
}

NATIVE(format) {
    return rt_format(arguments[0], count > 1 ? arguments[1] : LITERAL(""));
}

const Native format_natives[] = {
    {"builtins.format", format, 1, 2},
    {"builtins.repr", repr, 1, 1},
    {"builtins.str", make_str, 1, 1},
    {"str.format", format_fields, 1, MAX_ARGUMENTS, .takes_any_keyword = true},
    {0},
};
