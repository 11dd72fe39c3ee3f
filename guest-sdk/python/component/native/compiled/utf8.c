// Counts and checks the characters of text, which is held as UTF-8.

#include "compiled.h"

uint32_t character_count(Value text) {
    uint32_t count = length_of(text);
    if (tag_of(text) != K_TEXT) {
        return count;
    }
    if (count > 64) {
        spend(count / 4);
    }
    for (uint32_t at = 0; at < length_of(text); at += 16) {
        // As signed numbers, the bytes that continue a character are the lowest.
        v128_t later = wasm_i8x16_lt(wasm_v128_load(chars_of(text) + at), wasm_i8x16_splat(-64));
        count -= __builtin_popcount(wasm_i8x16_bitmask(later) & lanes(length_of(text) - at));
    }
    return count;
}

Value position_of(Value string, int32_t offset) {
    return small_int(offset < 0 ? -1 : (int32_t)character_count(piece_of(string, 0, offset)));
}

uint32_t skip_characters(Value text, uint32_t offset, uint32_t characters) {
    if (tag_of(text) != K_TEXT) {
        return offset + characters;
    } else if (characters > 8) {
        spend(2 * characters);
    }
    while (characters-- > 0) {
        while (++offset < length_of(text) && is_continuation(chars_of(text)[offset])) {
        }
    }
    return offset;
}

static bool is_utf8(const uint8_t *at, const uint8_t *end) {
    while (at < end) {
        uint8_t first = *at++;
        if (first < 0x80) {
            continue;
        }
        int more = 1 + (first >= 0xE0) + (first >= 0xF0);
        uint8_t least = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
        uint8_t most = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
        if (first < 0xC2 || first > 0xF4 || end - at < more || *at < least || *at > most) {
            return false;
        }
        while (more-- > 0) {
            if (!is_continuation(*at++)) {
                return false;
            }
        }
    }
    return true;
}

Value decode_text(const char *data, uint32_t length) {
    if (length > MAX_LENGTH) {
        return PASS;
    }
    return all_ascii(data, length)                              ? sized(K_ASCII, data, length)
           : is_utf8((uint8_t *)data, (uint8_t *)data + length) ? sized(K_TEXT, data, length)
                                                                : PASS;
}
