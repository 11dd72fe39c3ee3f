// Runs a regular expression on UTF-8, trying its ways in the order that `re` does.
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

// The pattern's own tests say what a class holds past ASCII, once for each character.
APART bool has_other(const Pattern *pattern, const Step *step, const char *data, int32_t at) {
    if (step->others < 0) {
        return step->others == ALL_OTHERS;
    }
    PyObject *test = pattern->tests[step->others];
    int32_t end = at;
    // Addresses are even, so this is none of the other keys for the test.
    const void *key = (void *)(2 * take_character(data, &end) + 1);
    Value known = recall(test, key);
    if (!known) {
        PyObject *character = PyUnicode_DecodeUTF8(data + at, end - at, NULL);
        PyObject *match = character ? PyObject_CallOneArg(test, character) : NULL;
        remember(test, key, known = match ? boolean(match != Py_None) : fail());
        Py_XDECREF(character);
        Py_XDECREF(match);
        PyErr_Clear();
    }
    return known == YES;
}

// What is being matched. `is_wide` is a constant in each of the matcher's two copies.
typedef struct {
    const Pattern *pattern;
    const char *data;
    int32_t length;
    bool is_wide;
} Subject;

INLINE bool has(Subject text, const Step *step, int32_t at) {
    return text.is_wide && text.data[at] & 128 ? has_other(text.pattern, step, text.data, at)
                                               : is_in(step, text.data[at]);
}

// Gives the offset of the next character, or with -1 that of the one before.
INLINE int32_t beside(Subject text, int32_t at, int way) {
    do {
        at += way;
    } while (text.is_wide && at > 0 && at < text.length && is_continuation(text.data[at]));
    return at;
}

// Gives the offset after as many characters of the class as there are, or -1 if those are too few.
INLINE int32_t take(Subject text, const Step *step, int32_t at, int32_t least, int32_t most) {
    if (!text.is_wide) {
        int32_t end =
            scan(step, text.data, at, text.length - at < most ? text.length : at + most, false);
        return end - at < least ? -1 : end;
    }
    int32_t count = 0;
    while (count < most && at < text.length && has(text, step, at)) {
        int32_t limit = text.length - at < most - count ? text.length : at + most - count;
        int32_t end = scan(step, text.data, at, limit, false);
        count += end > at ? end - at : 1;
        at = end > at ? end : beside(text, at, 1);
    }
    return count < least ? -1 : at;
}

INLINE bool is_at(Subject text, const Step *step, int32_t at) {
    switch (step->first) {
    case AT_START:
        return at == 0;
    case AT_LINE_START:
        return at == 0 || text.data[at - 1] == '\n';
    case AT_END:
        return at == text.length;
    case AT_LAST_LINE_END:
        return at == text.length || (at + 1 == text.length && text.data[at] == '\n');
    case AT_LINE_END:
        return at == text.length || text.data[at] == '\n';
    default:
        return (at > 0 && has(text, step, beside(text, at, -1))) !=
               (at < text.length && has(text, step, at));
    }
}

// A way to go on if the present one fails. For a mark, `at` is the offset to put back. A greedy
// repeat may go back to the offset `limit`, and a lazy one may take that many more characters.
typedef struct {
    const Step *step;
    int32_t at, limit;
} Choice;

static Choice choices[MOST_CHOICES];
static int retries;

static bool is_present(Subject text, const Step *step, int32_t at, Choice *unused);

// Most lookarounds have one character or one anchor.
INLINE bool looks_at(Subject text, const Step *step, int32_t at, Choice *unused) {
    if (step->first == 3 && step[1].action == ONE) {
        at = step->second ? beside(text, at, -1) : at;
        return at >= 0 && at < text.length && has(text, step + 1, at);
    }
    return step->first == 3 && step[1].action == ANCHOR ? is_at(text, step + 1, at)
                                                        : is_present(text, step, at, unused);
}

// Gives the end of a match, which must be `least_end` or later, or else -1.
INLINE int32_t match_at(Subject text, const Step *step, int32_t at, int32_t least_end,
                        int32_t *marks, Choice *bottom) {
    Choice *choice = bottom;
    for (int32_t end;; step++) {
        if (choice == choices + MOST_CHOICES) {
            return fail(), -1;
        }
        switch (step->action) {
        case ONE:
            if (at < text.length && has(text, step, at)) {
                at = beside(text, at, 1);
                continue;
            }
            break;
        case MOST:
        case ALL:
            if ((end = take(text, step, at, step->first, step->second)) < 0) {
                break;
            }
            at = text.is_wide ? take(text, step, at, 0, step->first) : at + step->first;
            if (at < end && step->action == MOST) {
                *choice++ = (Choice){step, end, at};
            }
            at = end;
            continue;
        case FEWEST:
            if (step->first && (at = take(text, step, at, step->first, step->first)) < 0) {
                break;
            } else if (step->first < step->second) {
                *choice++ = (Choice){step, at, step->second - step->first};
            }
            continue;
        case MARK:
            if (choice > bottom) {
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
            if (is_at(text, step, at)) {
                continue;
            }
            break;
        case PRESENT:
        case ABSENT:
            if (looks_at(text, step, at, choice) == (step->action == PRESENT)) {
                step += step->first - 1;
                continue;
            }
            break;
        case ACCEPT:
            if (at >= least_end) {
                return at;
            }
        }
        for (; choice > bottom; choice--) {
            const Step *earlier = choice[-1].step;
            if (earlier->action == MARK) {
                marks[earlier->first] = choice[-1].at;
            } else if (earlier->action != FEWEST ||
                       (choice[-1].at < text.length && has(text, earlier, choice[-1].at))) {
                break;
            }
        }
        if (choice == bottom || ++retries >= MOST_RETRIES) {
            return choice == bottom ? -1 : (fail(), -1);
        }
        Choice *last = choice - 1;
        step = last->step;
        if (step->action == FORK) {
            at = last->at, step += step->second - 1, choice--;
        } else if (step->action == MOST) {
            at = last->at = beside(text, last->at, -1), choice -= at == last->limit;
        } else {
            at = last->at = beside(text, last->at, 1), choice -= --last->limit == 0;
        }
    }
}

// The steps of a lookaround have no marks.
[[gnu::noinline]] static bool is_present(Subject text, const Step *step, int32_t at,
                                         Choice *unused) {
    for (int32_t back = 0; back < step->second && at >= 0; back++) {
        at = beside(text, at, -1);
    }
    return at >= 0 && match_at(text, step + 1, at, 0, NULL, unused) >= 0;
}

INLINE bool search(Subject text, const Step *steps, Where where, int32_t start, int32_t least_end,
                   int32_t *marks) {
    const Step *first = steps;
    while (first->action == MARK) {
        first++;
    }
    bool needs_character = first->action == ONE || (first->action <= FEWEST && first->first > 0);
    bool is_anchored = where != ANYWHERE || (first->action == ANCHOR && first->first == AT_START);
    bool may_skip =
        needs_character && !is_anchored && (!text.is_wide || first->others == NO_OTHERS);
    least_end = where == WHOLE ? text.length : least_end;
    for (retries = 0; start <= text.length && !has_failed; start = beside(text, start, 1)) {
        if (may_skip) {
            start = scan(first, text.data, start, text.length, true);
        } else if (needs_character && !is_anchored && start < text.length &&
                   !has(text, first, start)) {
            continue;
        }
        for (uint32_t group = 1; group <= text.pattern->groups; group++) {
            memset(marks + 2 * group, -1, 2 * sizeof *marks);
        }
        int32_t end = match_at(text, steps, start, least_end, marks, choices);
        if (end >= 0) {
            marks[0] = start, marks[1] = end;
            return true;
        } else if (is_anchored) {
            break;
        }
    }
    return false;
}

APART bool search_wide(const Pattern *pattern, Value text, Where where, int32_t start,
                       int32_t least_end, int32_t *marks) {
    Subject subject = {pattern, chars_of(text), length_of(text), true};
    return search(subject, pattern->wide_steps, where, start, least_end, marks);
}

bool find_match(const Pattern *pattern, Value text, Where where, int32_t start, int32_t least_end,
                int32_t *marks) {
    Subject subject = {pattern, chars_of(text), length_of(text), false};
    return is_ascii(text) ? search(subject, pattern->steps, where, start, least_end, marks)
                          : search_wide(pattern, text, where, start, least_end, marks);
}
