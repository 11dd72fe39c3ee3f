// Runs a regular expression on ASCII text, trying its ways in the order that `re` does.
// `mrhost_compiled.patterns` makes the steps, and has `re` itself say what each class holds.

#include "matcher.h"

#define MOST_CHOICES 512
// A match that takes longer is left to the interpreter, where a limit names the line.
#define MOST_RETRIES (1 << 22)

static inline bool is_in(const Step *step, uint8_t byte) {
    return step->members[byte & 15] >> (byte >> 4) & 1;
}

// Gives the first offset from `at` to `end` whose character is in the class, or else is not.
static inline int32_t scan(const Step *step, const char *data, int32_t at, int32_t end,
                           bool finds) {
    const v128_t rows = wasm_v128_load(step->members);
    const v128_t bits = wasm_u8x16_const(1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0);
    for (; at < end; at += 16) {
        v128_t bytes = wasm_v128_load(data + at);
        v128_t found = wasm_i8x16_swizzle(rows, bytes & wasm_i8x16_splat(15)) &
                       wasm_i8x16_swizzle(bits, wasm_u16x8_shr(bytes, 4) & wasm_i8x16_splat(15));
        uint32_t stops = lanes_equal(found, 0) ^ (finds ? 0xFFFF : 0);
        if (stops) {
            at += __builtin_ctz(stops);
            break;
        }
    }
    return at < end ? at : end;
}

static bool is_at(const Step *step, const char *data, int32_t at, int32_t length) {
    switch (step->first) {
    case AT_START:
        return at == 0;
    case AT_LINE_START:
        return at == 0 || data[at - 1] == '\n';
    case AT_END:
        return at == length;
    case AT_LAST_LINE_END:
        return at == length || (at + 1 == length && data[at] == '\n');
    case AT_LINE_END:
        return at == length || data[at] == '\n';
    default:
        return (at > 0 && is_in(step, data[at - 1])) != (at < length && is_in(step, data[at]));
    }
}

// A way to go on if the present one fails. For a mark, `at` is the offset to put back.
typedef struct {
    const Step *step;
    int32_t at, limit;
} Choice;

// A match must end at `least_end` or later.
static bool match_at(const Pattern *pattern, Value text, int32_t at, int32_t least_end,
                     int32_t *marks, int *retries) {
    static Choice choices[MOST_CHOICES];
    Choice *choice = choices;
    const char *data = chars_of(text);
    int32_t length = length_of(text), end;
    marks[0] = at;
    for (const Step *step = pattern->steps;; step++) {
        if (choice == choices + MOST_CHOICES) {
            return fail();
        }
        switch (step->action) {
        case ONE:
            if (at < length && is_in(step, data[at++])) {
                continue;
            }
            break;
        case MOST:
        case ALL:
        case FEWEST:
            end = length - at < step->second ? length : at + step->second;
            // A lazy repeat looks at each further character only when it takes that.
            if (step->action != FEWEST) {
                end = scan(step, data, at, end, false);
            } else if (step->first <= end - at &&
                       scan(step, data, at, at + step->first, false) < at + step->first) {
                break;
            }
            if ((at += step->first) > end) {
                break;
            }
            if (at < end && step->action != ALL) {
                *choice++ =
                    step->action == MOST ? (Choice){step, end, at} : (Choice){step, at, end};
            }
            at = step->action == FEWEST ? at : end;
            continue;
        case MARK:
            if (choice > choices) {
                *choice++ = (Choice){step, marks[step->first], 0};
            }
            marks[step->first] = at;
            continue;
        case FORK:
            *choice++ = (Choice){step, at, 0};
            [[fallthrough]];
        case JUMP:
            step += step->first - 1;
            continue;
        case ANCHOR:
            if (is_at(step, data, at, length)) {
                continue;
            }
            break;
        case NEIGHBOUR:
            end = at + step->first;
            if ((end >= 0 && end < length && is_in(step, data[end])) == step->second) {
                continue;
            }
            break;
        case ACCEPT:
            if (at >= least_end) {
                marks[1] = at;
                return true;
            }
        }
        for (; choice > choices; choice--) {
            const Step *earlier = choice[-1].step;
            if (earlier->action == MARK) {
                marks[earlier->first] = choice[-1].at;
            } else if (earlier->action != FEWEST || is_in(earlier, data[choice[-1].at])) {
                break;
            }
        }
        if (choice == choices || ++*retries == MOST_RETRIES) {
            return choice == choices ? false : fail();
        }
        Choice *last = choice - 1;
        step = last->step;
        if (step->action == FORK) {
            at = last->at, step += step->second - 1, choice--;
        } else {
            at = last->at += step->action == MOST ? -1 : 1;
            choice -= at == last->limit;
        }
    }
}

bool find_match(const Pattern *pattern, Value text, Where where, int32_t start, int32_t least_end,
                int32_t *marks) {
    const Step *first = pattern->steps;
    int32_t length = length_of(text);
    int retries = 0;
    while (first->action == MARK) {
        first++;
    }
    bool needs_character = first->action == ONE || (first->action <= FEWEST && first->first > 0);
    bool is_anchored = where != ANYWHERE || (first->action == ANCHOR && first->first == AT_START);
    for (; start <= length && !has_failed; start++) {
        if (needs_character && !is_anchored) {
            start = scan(first, chars_of(text), start, length, true);
        }
        for (uint32_t group = 1; group <= pattern->groups; group++) {
            memset(marks + 2 * group, -1, 2 * sizeof *marks);
        }
        if (match_at(pattern, text, start, where == WHOLE ? length : least_end, marks, &retries)) {
            return true;
        } else if (is_anchored) {
            break;
        }
    }
    return false;
}
