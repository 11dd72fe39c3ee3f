// The methods of str and bytes. CPython does any that need Unicode's tables.

#include "compiled.h"

// Whether `other` can be looked for in `string`.
static bool are_alike(Value string, Value other) {
    return is_text(string) ? is_text(other) : tag_of(other) == K_BYTES;
}

// Gives PASS if the result would be too long, or an item is not like the separator.
static Value join(Value separator, const Value *strings, uint32_t count) {
    uint64_t length = count ? (uint64_t)(count - 1) * length_of(separator) : 0;
    Kind kind = count > 1 || !is_text(separator) ? tag_of(separator) : K_ASCII;
    for (uint32_t index = 0; index < count; index++) {
        if (!are_alike(separator, strings[index])) {
            return PASS;
        }
        length += length_of(strings[index]);
        kind = tag_of(strings[index]) > kind ? tag_of(strings[index]) : kind;
    }
    char *data = length <= MAX_LENGTH ? new_chars(length) : NULL, *end = data;
    for (uint32_t index = 0; data && index < count; index++) {
        if (index && length_of(separator)) {
            end = copy_chars(end, chars_of(separator), length_of(separator));
        }
        end = copy_chars(end, chars_of(strings[index]), length_of(strings[index]));
    }
    return data ? sized(kind, data, length) : PASS;
}

ENTRY(concatenate, const Value *strings, uint32_t count) {
    bool has_bytes = count && tag_of(strings[0]) == K_BYTES;
    Value whole = join(sized(has_bytes ? K_BYTES : K_ASCII, "", 0), strings, count);
    return whole == PASS ? fail() : whole;
}

int32_t find_string(Value string, Value wanted, uint32_t start) {
    const char *data = chars_of(string), *part = chars_of(wanted);
    int32_t size = length_of(wanted), places = length_of(string) - size + 1;
    if (size == 0) {
        return start <= length_of(string) ? (int32_t)start : -1;
    }
    for (int32_t at = start; at < places; at += 16) {
        uint32_t found = lanes_equal(wasm_v128_load(data + at), part[0]) & lanes(places - at);
        for (; found; found &= found - 1) {
            int32_t place = at + __builtin_ctz(found);
            if (size == 1 || same_bytes(data + place, part, size)) {
                return place;
            }
        }
    }
    return -1;
}

static int32_t find_last(Value string, Value wanted) {
    const char *data = chars_of(string), *part = chars_of(wanted);
    int32_t size = length_of(wanted), at = length_of(string) - size;
    while (at >= 0 && size && (data[at] != *part || !same_bytes(data + at, part, size))) {
        at--;
    }
    return at < 0 ? -1 : at;
}

static inline bool is_ascii_space(uint8_t byte) {
    return byte <= ' ' && (byte >= 28 || (byte >= '\t' && byte <= '\r'));
}

// Gives the bytes of the white space character that starts here, or 0.
static inline uint32_t space_at(const char *data) {
    const uint8_t *at = (uint8_t *)data;
    if (at[0] < 0xC2) {
        return is_ascii_space(at[0]);
    } else if (at[0] == 0xC2) {
        return at[1] == 0x85 || at[1] == 0xA0 ? 2 : 0;
    }
    uint32_t code = (at[0] & 15) << 12 | (at[1] & 63) << 6 | (at[2] & 63);
    bool is_space = (code >= 0x2000 && code <= 0x200A) || code == 0x1680 || code == 0x2028 ||
                    code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
    return at[0] >> 4 == 0xE && is_space ? 3 : 0;
}

// Gives the offset of the next white space, or the length.
static inline uint32_t end_of_word(const char *data, uint32_t at, uint32_t length) {
    while (at < length) {
        // As signed numbers, the bytes past ASCII are low too.
        uint32_t low =
            wasm_i8x16_bitmask(wasm_i8x16_lt(wasm_v128_load(data + at), wasm_i8x16_splat(33)));
        at += __builtin_ctz(low | 1 << 16);
        if (low && (at >= length || space_at(data + at))) {
            break;
        }
        at += low != 0;
    }
    return at < length ? at : length;
}

APART Value split_words(Value text, int64_t most) {
    const char *data = chars_of(text);
    uint32_t length = length_of(text), at = 0;
    Value list = new_list(length / 6 + 2);
    while (at < length) {
        uint32_t space = space_at(data + at);
        uint32_t end = space ? at + space : most-- == 0 ? length : end_of_word(data, at, length);
        if (!space) {
            push(list, piece_of(text, at, end));
        }
        at = end;
    }
    return list;
}

// Splits ASCII text at each place of one character.
INLINE Value split_at(Value text, char separator) {
    const char *data = chars_of(text);
    uint32_t length = length_of(text), start = 0, count = 0;
    // There is room for as many parts as there can be, and the arena gets back what is left.
    Value list = new_list(length + 1);
    Vector *parts = address_of(list);
    if (!list) {
        return FAIL;
    }
    Value *items = parts->items;
    for (uint32_t at = 0; at < length; at += 16) {
        uint32_t found = lanes_equal(wasm_v128_load(data + at), separator) & lanes(length - at);
        for (; found; found &= found - 1) {
            uint32_t end = at + __builtin_ctz(found);
            items[count++] = sized(K_ASCII, data + start, end - start);
            start = end + 1;
        }
    }
    items[count++] = sized(K_ASCII, data + start, length - start);
    parts->count = parts->capacity = count;
    arena->next = (char *)(items + count);
    return list;
}

APART Value split_in_any_way(const Value *arguments, int count, const Value *options) {
    Value string = arguments[0], separator = count > 1 ? arguments[1] : options[0];
    Value limit = count > 2 ? arguments[2] : options[1];
    if ((count > 1 && options[0] != UNBOUND) || (count > 2 && options[1] != UNBOUND) ||
        (limit != UNBOUND && (!is_int(limit) || llabs(int_of(limit)) > INT32_MAX))) {
        return PASS;
    }
    int64_t most = limit == UNBOUND ? -1 : int_of(limit);
    if (!is_given(separator)) {
        return is_text(string) ? split_words(string, most) : PASS;
    } else if (!are_alike(string, separator) || !length_of(separator)) {
        return PASS;
    }
    Value list = new_list(12);
    uint32_t start = 0;
    for (int32_t end; most-- != 0 && (end = find_string(string, separator, start)) >= 0;) {
        push(list, piece_of(string, start, end));
        start = end + length_of(separator);
    }
    push(list, piece_of(string, start, length_of(string)));
    return list;
}

NATIVE(split) {
    bool is_usual = count == 2 && is_ascii(arguments[0]) && length_of(arguments[0]) < 4096 &&
                    is_ascii(arguments[1]) && length_of(arguments[1]) == 1 &&
                    options[0] == UNBOUND && options[1] == UNBOUND;
    return is_usual ? split_at(arguments[0], *chars_of(arguments[1]))
                    : split_in_any_way(arguments, count, options);
}

// Gives the bytes of the character here if it is to be stripped, or 0.
static uint32_t stripped_at(const char *data, Value characters) {
    if (!is_given(characters)) {
        return space_at(data);
    }
    return find_string(characters, sized(K_ASCII, data, 1), 0) >= 0;
}

static Value strip(Value text, Value characters, bool at_start, bool at_end) {
    if (is_given(characters) && !is_ascii(characters)) {
        return PASS;
    }
    const char *data = chars_of(text);
    uint32_t start = 0, end = length_of(text), size;
    while (at_start && start < end && (size = stripped_at(data + start, characters))) {
        start += size;
    }
    while (at_end && start < end) {
        uint32_t last = end - 1;
        while (is_continuation(data[last])) {
            last--;
        }
        if (!stripped_at(data + last, characters)) {
            break;
        }
        end = last;
    }
    return piece_of(text, start, end);
}

NATIVE(strip_both) {
    return strip(arguments[0], ARGUMENT(1), true, true);
}

NATIVE(strip_start) {
    return strip(arguments[0], ARGUMENT(1), true, false);
}

NATIVE(strip_end) {
    return strip(arguments[0], ARGUMENT(1), false, true);
}

// Changes the case of the 26 letters from `first` on.
static Value change_case(Value text, char first) {
    uint32_t length = length_of(text);
    char *data = is_ascii(text) ? new_chars(length) : NULL;
    for (uint32_t at = 0; data && at < length; at += 16) {
        v128_t bytes = wasm_v128_load(chars_of(text) + at);
        v128_t places = wasm_i8x16_sub(bytes, wasm_i8x16_splat(first));
        v128_t letters = wasm_u8x16_lt(places, wasm_i8x16_splat(26));
        wasm_v128_store(data + at, bytes ^ (letters & wasm_i8x16_splat(32)));
    }
    return data ? sized(K_ASCII, data, length) : PASS;
}

NATIVE(lower) {
    return change_case(arguments[0], 'A');
}

NATIVE(upper) {
    return change_case(arguments[0], 'a');
}

static Value with_capitals(Value text, bool in_each_word) {
    Value lowered = change_case(text, 'A');
    char *data = address_of(lowered);
    uint32_t end = in_each_word ? length_of(lowered) : length_of(lowered) > 0;
    for (uint32_t at = 0; at < end; at++) {
        data[at] -= is_letter(data[at]) && !(at && is_letter(data[at - 1])) ? 32 : 0;
    }
    return lowered;
}

NATIVE(title) {
    return with_capitals(arguments[0], true);
}

NATIVE(capitalize) {
    return with_capitals(arguments[0], false);
}

static Value has_affix(Value string, Value affix, bool is_suffix) {
    for (uint32_t index = 0; is_tuple(affix) && index < length_of(affix); index++) {
        Value one = items_of(affix)[index],
              found = is_tuple(one) ? PASS : has_affix(string, one, is_suffix);
        if (found != NO) {
            return found;
        }
    }
    if (!are_alike(string, affix)) {
        return is_tuple(affix) ? NO : PASS;
    }
    int32_t rest = length_of(string) - length_of(affix);
    return boolean(rest >= 0 && same_bytes(chars_of(string) + (is_suffix ? rest : 0),
                                           chars_of(affix), length_of(affix)));
}

NATIVE(starts_with) {
    return has_affix(arguments[0], arguments[1], false);
}

NATIVE(ends_with) {
    return has_affix(arguments[0], arguments[1], true);
}

static Value without_affix(Value string, Value affix, bool is_suffix) {
    uint32_t size = has_affix(string, affix, is_suffix) == YES ? length_of(affix) : 0;
    return is_text(affix)
               ? piece_of(string, is_suffix ? 0 : size, length_of(string) - is_suffix * size)
               : PASS;
}

NATIVE(remove_prefix) {
    return without_affix(arguments[0], arguments[1], false);
}

NATIVE(remove_suffix) {
    return without_affix(arguments[0], arguments[1], true);
}

NATIVE(find) {
    Value string = arguments[0], start = count > 2 ? arguments[2] : small_int(0);
    bool is_usual = count == 2 || (is_ascii(string) && start - small_int(0) <= MAX_LENGTH);
    return is_usual && are_alike(string, arguments[1])
               ? position_of(string, find_string(string, arguments[1], int_of(start)))
               : PASS;
}

NATIVE(find_or_raise) {
    Value position = find(arguments, count, NULL);
    return position == small_int(-1) ? PASS : position;
}

NATIVE(find_from_end) {
    return is_text(arguments[1]) ? position_of(arguments[0], find_last(arguments[0], arguments[1]))
                                 : PASS;
}

NATIVE(occurrences) {
    uint32_t found = 0, size = length_of(arguments[1]);
    if (!are_alike(arguments[0], arguments[1]) || !size) {
        return PASS;
    }
    for (int32_t at = 0; (at = find_string(arguments[0], arguments[1], at)) >= 0; at += size) {
        found++;
    }
    return small_int(found);
}

// Puts one character for another in ASCII text.
static Value exchange(Value text, char earlier, char later) {
    char *data = new_chars(length_of(text));
    for (uint32_t at = 0; data && at < length_of(text); at += 16) {
        v128_t bytes = wasm_v128_load(chars_of(text) + at);
        v128_t found = wasm_i8x16_eq(bytes, wasm_i8x16_splat(earlier));
        wasm_v128_store(data + at, wasm_v128_bitselect(wasm_i8x16_splat(later), bytes, found));
    }
    return data ? sized(K_ASCII, data, length_of(text)) : FAIL;
}

NATIVE(replace) {
    if (!are_alike(arguments[0], arguments[1]) || !are_alike(arguments[0], arguments[2])) {
        return PASS;
    } else if (is_ascii(arguments[0]) && arguments[1] >> 32 == arguments[2] >> 32 &&
               length_of(arguments[1]) == 1) {
        return exchange(arguments[0], *chars_of(arguments[1]), *chars_of(arguments[2]));
    } else if (find_string(arguments[0], arguments[1], 0) < 0) {
        return arguments[0];
    }
    Span parts;
    return as_span(split(arguments, 2, options), &parts)
               ? join(arguments[2], parts.items, parts.count)
               : PASS;
}

// Jobs make the same table for each record, so the first few are kept as constants.
NATIVE(make_translation) {
    enum { MOST_TABLES = 16 };
    static Value known;
    Value key = sized(K_TUPLE, arguments, count);
    for (int index = 0; index < count; index++) {
        if (!is_text(arguments[index])) {
            return PASS;
        }
    }
    const Entry *entry = known ? find_entry(address_of(known), key) : NULL;
    if (entry || (known && ((Table *)address_of(known))->count == MOST_TABLES)) {
        return entry ? entry->value : PASS;
    }
    return keep_constant(&known, key, "translation");
}

// Takes a table that maps ASCII characters to nothing or to ASCII characters.
NATIVE(translate) {
    Value text = arguments[0];
    const Table *table = address_of(arguments[1]);
    bool is_usual = is_ascii(text) && has_kind(arguments[1], K_DICT) && !table->shape;
    char *data = is_usual ? new_chars(length_of(text)) : NULL, *to = data;
    for (uint32_t at = 0; data && at < length_of(text); at++) {
        const Entry *entry = find_entry(table, small_int(chars_of(text)[at]));
        Value code = entry ? entry->value : small_int(chars_of(text)[at]);
        if (code != NONE && code - small_int(0) >= 128) {
            return PASS;
        }
        *to = int_of(code), to += code != NONE;
    }
    return data ? sized(K_ASCII, data, to - data) : PASS;
}

NATIVE(join_items) {
    Span span;
    Value items = as_span(arguments[1], &span) ? arguments[1] : list_of(arguments[1]);
    Value whole = as_span(items, &span) ? join(arguments[0], span.items, span.count) : FAIL;
    return whole == PASS ? IN_PYTHON("join", arguments[0], items) : whole;
}

static Value partition(Value string, Value separator, bool is_last) {
    if (!are_alike(string, separator) || !length_of(separator)) {
        return PASS;
    }
    int32_t start = is_last ? find_last(string, separator) : find_string(string, separator, 0);
    uint32_t length = length_of(string), size = start < 0 ? 0 : length_of(separator);
    start = start >= 0 ? start : is_last ? 0 : length;
    Value *parts = allocate(3 * sizeof(Value));
    if (!parts) {
        return FAIL;
    }
    parts[0] = piece_of(string, 0, start);
    parts[1] = piece_of(string, start, start + size);
    parts[2] = piece_of(string, start + size, length);
    return sized(K_TUPLE, parts, 3);
}

NATIVE(partition_first) {
    return partition(arguments[0], arguments[1], false);
}

NATIVE(partition_last) {
    return partition(arguments[0], arguments[1], true);
}

enum { DIGIT = 1, CAPITAL = 2, SMALL = 4, SPACE = 8, OTHER = 16 };

// Whether the text has some character of the `wanted` classes, and none of the `refused`.
static Value consists_of(Value text, int wanted, int refused) {
    int seen = 0;
    for (uint32_t at = 0; is_ascii(text) && at < length_of(text); at++) {
        char byte = chars_of(text)[at];
        seen |= is_digit(byte)         ? DIGIT
                : is_letter(byte)      ? (byte & 32 ? SMALL : CAPITAL)
                : is_ascii_space(byte) ? SPACE
                                       : OTHER;
    }
    return is_ascii(text) ? boolean((seen & wanted) && !(seen & refused)) : PASS;
}

#define TEST(name, wanted, refused) \
    NATIVE(name) { \
        return consists_of(arguments[0], wanted, refused); \
    }
TEST(has_digits, DIGIT, ~DIGIT)
TEST(has_letters, CAPITAL | SMALL, DIGIT | SPACE | OTHER)
TEST(has_letters_or_digits, CAPITAL | SMALL | DIGIT, SPACE | OTHER)
TEST(has_spaces, SPACE, ~SPACE)
TEST(has_capitals, CAPITAL, SMALL)
TEST(has_small_letters, SMALL, CAPITAL)

NATIVE(has_ascii) {
    return boolean(is_ascii(arguments[0]));
}

static bool names_utf8(Value encoding) {
    return encoding == UNBOUND || same_string(encoding, LITERAL("utf-8")) ||
           same_string(encoding, LITERAL("utf8"));
}

NATIVE(encode) {
    Value text = arguments[0];
    return names_utf8(ARGUMENT(1)) ? sized(K_BYTES, chars_of(text), length_of(text)) : PASS;
}

NATIVE(decode) {
    Value bytes = arguments[0];
    return names_utf8(ARGUMENT(1)) ? decode_text(chars_of(bytes), length_of(bytes)) : PASS;
}

const Native string_natives[] = {
    {"builtins.str.maketrans", make_translation, 2, 3},
    {"bytes.decode", decode, 1, 2},
    {"bytes.endswith", ends_with, 2, 2},
    {"bytes.join", join_items, 2, 2},
    {"bytes.partition", partition_first, 2, 2},
    {"bytes.replace", replace, 3, 3},
    {"bytes.split", split, 1, 3, {"sep", "maxsplit"}},
    {"bytes.startswith", starts_with, 2, 2},
    {"str.capitalize", capitalize, 1, 1},
    {"str.casefold", lower, 1, 1},
    {"str.count", occurrences, 2, 2},
    {"str.encode", encode, 1, 2},
    {"str.endswith", ends_with, 2, 2},
    {"str.find", find, 2, 3},
    {"str.index", find_or_raise, 2, 3},
    {"str.isalnum", has_letters_or_digits, 1, 1},
    {"str.isalpha", has_letters, 1, 1},
    {"str.isascii", has_ascii, 1, 1},
    {"str.isdecimal", has_digits, 1, 1},
    {"str.isdigit", has_digits, 1, 1},
    {"str.islower", has_small_letters, 1, 1},
    {"str.isnumeric", has_digits, 1, 1},
    {"str.isspace", has_spaces, 1, 1},
    {"str.isupper", has_capitals, 1, 1},
    {"str.join", join_items, 2, 2},
    {"str.lower", lower, 1, 1},
    {"str.lstrip", strip_start, 1, 2},
    {"str.partition", partition_first, 2, 2},
    {"str.removeprefix", remove_prefix, 2, 2},
    {"str.removesuffix", remove_suffix, 2, 2},
    {"str.replace", replace, 3, 3},
    {"str.rfind", find_from_end, 2, 2},
    {"str.rpartition", partition_last, 2, 2},
    {"str.rstrip", strip_end, 1, 2},
    {"str.split", split, 1, 3, {"sep", "maxsplit"}},
    {"str.startswith", starts_with, 2, 2},
    {"str.strip", strip_both, 1, 2},
    {"str.title", title, 1, 1},
    {"str.translate", translate, 2, 2},
    {"str.upper", upper, 1, 1},
    {0},
};
