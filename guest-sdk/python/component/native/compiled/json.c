// `json.loads`, whose strings are slices of the text wherever they have no escape.

#include "compiled.h"

#define MAX_DEPTH 32

typedef struct {
    Value text;
    const char *at, *end;
} Parser;

// Gives 0 at the end.
INLINE char peek(Parser *parser) {
    const char *at = parser->at + (*parser->at == ' ');
    if (at < parser->end && *at > ' ') {
        return *(parser->at = at);
    }
    for (; parser->at < parser->end; parser->at++) {
        char byte = *parser->at;
        if (byte > ' ' || (byte != ' ' && byte != '\n' && byte != '\t' && byte != '\r')) {
            return byte;
        }
    }
    return 0;
}

INLINE bool take(Parser *parser, char wanted) {
    bool is_there = peek(parser) == wanted;
    parser->at += is_there;
    return is_there;
}

// Gives -1 unless four hexadecimal digits follow.
static int32_t take_code(const char **at, const char *end) {
    int32_t code = 0;
    for (int count = 0; count < 4; count++, ++*at) {
        char digit = *at < end ? **at : 0, small = digit | 32;
        if (!is_digit(digit) && (small < 'a' || small > 'f')) {
            return -1;
        }
        code = code * 16 + (is_digit(digit) ? digit - '0' : small - 'a' + 10);
    }
    return code;
}

static char *put_character(char *to, int32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = more ? 0xFF80 >> more | code >> 6 * more : code;
    while (more-- > 0) {
        *to++ = 0x80 | (code >> 6 * more & 63);
    }
    return to;
}

APART Value unescape(const char *at, const char *end) {
    static const char escapes[16] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    char *data = new_chars(end - at), *to = data;
    while (data && at < end) {
        v128_t bytes = wasm_v128_load(at);
        int32_t plain = __builtin_ctz(lanes_equal(bytes, '\\') | ~lanes(end - at));
        wasm_v128_store(to, bytes);
        at += plain, to += plain;
        if (at == end || *at != '\\') {
            continue;
        }
        uint32_t escape = __builtin_ctz(lanes_equal(wasm_v128_load(escapes), at[1]) | 1 << 8);
        at += 2;
        int32_t code = at[-1] == 'u' ? take_code(&at, end) : escape < 8 ? meanings[escape] : -1;
        if (code >> 10 == 0xD800 >> 10 && end - at > 2 && at[0] == '\\' && at[1] == 'u') {
            at += 2;
            int32_t low = take_code(&at, end);
            code = low >> 10 == 0xDC00 >> 10 ? 0x10000 + ((code & 1023) << 10 | (low & 1023)) : -1;
        }
        if (code < 0) {
            return PASS;
        }
        to = put_character(to, code);
    }
    // Half of a surrogate pair is not UTF-8.
    return data ? decode_text(data, to - data) : PASS;
}

// Gives a bit for each of 16 bytes that a string cannot simply hold.
INLINE uint32_t marks_at(const char *at) {
    v128_t bytes = wasm_v128_load(at);
    return wasm_i8x16_bitmask(wasm_i8x16_eq(bytes, wasm_i8x16_splat('"')) |
                              wasm_i8x16_eq(bytes, wasm_i8x16_splat('\\')) |
                              wasm_u8x16_lt(bytes, wasm_i8x16_splat(' ')));
}

APART Value parse_any_string(Parser *parser) {
    const char *start = parser->at, *at = start, *data = chars_of(parser->text);
    bool has_escapes = false;
    while (at < parser->end) {
        uint32_t marks = marks_at(at);
        at += __builtin_ctz(marks | 1 << 16);
        if (!marks || at >= parser->end) {
            continue;
        } else if (*at == '"') {
            parser->at = at + 1;
            return has_escapes ? unescape(start, at)
                               : piece_of(parser->text, start - data, at - data);
        } else if (*at != '\\') {
            break;
        }
        has_escapes = true, at += 2;
    }
    return PASS;
}

// The opening quote has been taken.
INLINE Value parse_string(Parser *parser) {
    const char *start = parser->at;
    uint32_t marks = marks_at(start);
    uint32_t length =
        __builtin_ctz(marks || start + 16 > parser->end ? marks | 1 << 16
                                                        : (marks_at(start + 16) | 1 << 15) << 16);
    if (start + length < parser->end && start[length] == '"' && is_ascii(parser->text)) {
        parser->at = start + length + 1;
        return sized(K_ASCII, start, length);
    }
    return parse_any_string(parser);
}

static bool take_digits(Parser *parser) {
    const char *start = parser->at;
    while (parser->at < parser->end && is_digit(*parser->at)) {
        parser->at++;
    }
    return parser->at > start;
}

static bool take_either(Parser *parser, char one, char other) {
    bool is_there = parser->at < parser->end && (*parser->at == one || *parser->at == other);
    parser->at += is_there;
    return is_there;
}

APART Value parse_numeral(Parser *parser) {
    const char *start = parser->at;
    take_either(parser, '-', '-');
    bool is_valid = take_either(parser, '0', '0') || take_digits(parser), is_real = false;
    if (take_either(parser, '.', '.')) {
        is_real = true, is_valid &= take_digits(parser);
    }
    if (take_either(parser, 'e', 'E')) {
        take_either(parser, '+', '-');
        is_real = true, is_valid &= take_digits(parser);
    }
    Value number = is_valid ? parse_number(start, parser->at - start, is_real) : PASS;
    bool is_long = number == PASS && is_valid && is_real;
    return is_long ? IN_PYTHON("float", sized(K_ASCII, start, parser->at - start)) : number;
}

static Value take_word(Parser *parser, Value word, Value meaning) {
    bool is_there = parser->end - parser->at >= (int32_t)length_of(word) &&
                    same_bytes(parser->at, chars_of(word), length_of(word));
    parser->at += length_of(word);
    return is_there ? meaning : PASS;
}

static Value parse_other(Parser *parser, int depth);

// Gives PASS or FAIL for what it does not take.
INLINE Value parse(Parser *parser, int depth) {
    char first = peek(parser);
    const char *at = parser->at;
    if (first == '"') {
        parser->at++;
        return parse_string(parser);
    }
    uint32_t digits = is_digit(first) ? count_digits(at) : 0;
    bool is_whole = at + digits < parser->end && at[digits] != '.' && (at[digits] | 32) != 'e';
    if (digits - 1 < 8 && is_whole && (first != '0' || digits == 1)) {
        parser->at += digits;
        return small_int(read_digits(at, digits));
    }
    return parse_other(parser, depth);
}

APART Value parse_array(Parser *parser, int depth) {
    Value list = new_list(4), item;
    if (take(parser, ']')) {
        return list;
    }
    while ((item = parse(parser, depth + 1)) > PASS && push(list, item) && take(parser, ',')) {
    }
    return item > PASS && take(parser, ']') ? list : PASS;
}

APART Value parse_object(Parser *parser, int depth) {
    Value dict = new_table(K_DICT, depth ? 6 : 16);
    Table *table = address_of(dict);
    if (!dict || take(parser, '}')) {
        return dict;
    }
    // Each key sets one of these bits. If its bit was clear, it is new and needs no search.
    uint64_t seen = 0;
    do {
        Value key = take(parser, '"') ? parse_string(parser) : PASS;
        Value item = key > PASS && take(parser, ':') ? parse(parser, depth + 1) : PASS;
        if (item <= PASS) {
            return PASS;
        }
        const char *name = chars_of(key);
        uint32_t size = length_of(key);
        uint64_t bit = 1ULL << (size ? (size * 5 + name[0] * 3 + name[size - 1]) & 63 : 0);
        if (!(seen & bit) && !table->slots && table->count < table->capacity) {
            table->entries[table->count++] = (Entry){key, item};
        } else if (!put_entry(table, key, item)) {
            return PASS;
        }
        seen |= bit;
    } while (take(parser, ','));
    return take(parser, '}') ? dict : PASS;
}

static Value parse_other(Parser *parser, int depth) {
    char first = depth < MAX_DEPTH ? peek(parser) : 0;
    parser->at += first == '[' || first == '{';
    switch (first) {
    case '[':
        return parse_array(parser, depth);
    case '{':
        return parse_object(parser, depth);
    case 't':
        return take_word(parser, LITERAL("true"), YES);
    case 'f':
        return take_word(parser, LITERAL("false"), NO);
    case 'n':
        return take_word(parser, LITERAL("null"), NONE);
    default:
        return first ? parse_numeral(parser) : PASS;
    }
}

NATIVE(loads) {
    Value text = arguments[0];
    if (!is_text(text)) {
        return PASS;
    }
    Parser parser = {text, chars_of(text), chars_of(text) + length_of(text)};
    Value value = parse(&parser, 0);
    peek(&parser);
    return parser.at == parser.end ? value : PASS;
}

const Native json_natives[] = {{"json.loads", loads, 1, 1}, {0}};
