// A regular expression as `mrhost_compiled.patterns` lays it out.
#pragma once

#include "compiled.h"

typedef struct {
    enum : int32_t {
        // One character of the class.
        ONE,
        // From `first` to `second` of them: greedy, possessive and lazy.
        MOST,
        ALL,
        FEWEST,
        // Notes the offset as the mark `first`. A group has two marks.
        MARK,
        // Goes `first` steps on, and `second` if that way fails.
        FORK,
        JUMP,
        ANCHOR,
        // The steps up to `first` on must match, or must not, from `second` characters back.
        PRESENT,
        ABSENT,
        ACCEPT,
    } action;
    int32_t first, second;
    // The low half of a character's code picks the byte, and the high half picks the bit.
    uint8_t members[16];
    // Of the characters past ASCII, the class has none or all, or else this is the number of a
    // test.
    enum : int32_t { NO_OTHERS = -1, ALL_OTHERS = -2 } others;
} Step;

// The `first` of an ANCHOR.
enum { AT_START, AT_LINE_START, AT_END, AT_LAST_LINE_END, AT_LINE_END, AT_BOUNDARY };

typedef struct Pattern {
    // The first steps are for ASCII text, in which more repeats need not give a character back.
    const Step *steps, *wide_steps;
    // Each of these says whether a character is in one class.
    PyObject **tests;
    uint32_t groups;
    // A dict from the groups' names to their numbers.
    Value names;
} Pattern;

typedef enum { ANYWHERE, AT_FIRST, WHOLE } Where;

// Gives the start and the end of the match, and then of each group, in `marks`.
bool find_match(const Pattern *pattern, Value text, Where where, int32_t start, int32_t least_end,
                int32_t *marks);
