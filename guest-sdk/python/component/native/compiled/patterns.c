// The module `re`, its patterns and their matches.

#include "matcher.h"

// A job that makes more patterns than this from its records has CPython compile the rest.
#define MOST_PATTERNS 256

typedef struct {
    const Pattern *pattern;
    Value text;
    int32_t marks[];
} Match;

const Pattern *load_pattern(PyObject *program) {
    PyObject *steps, *wide_steps, *tests, *names;
    Pattern *pattern = allocate(sizeof(Pattern));
    if (!pattern || !PyArg_ParseTuple(program, "SSOIO", &steps, &wide_steps, &tests,
                                      &pattern->groups, &names)) {
        PyErr_Clear();
        return NULL;
    }
    pattern->steps = (Step *)PyBytes_AsString(steps), pattern->names = from_python(names);
    pattern->wide_steps = (Step *)PyBytes_AsString(wide_steps), pattern->tests = tuple_items(tests);
    return pattern;
}

// Gives PASS unless it is an int or a `re.RegexFlag`.
static Value number_of(Value flags) {
    const Constant *constant = address_of(flags);
    PyObject *object = has_kind(flags, K_OBJECT)     ? address_of(flags)
                       : has_kind(flags, K_CONSTANT) ? constant->object
                                                     : NULL;
    int overflow = 0;
    int64_t number = object && is_instance(object, &PyLong_Type)
                         ? PyLong_AsLongLongAndOverflow(object, &overflow)
                         : -1;
    return is_int(flags) ? flags : number >= 0 && number < INT32_MAX ? small_int(number) : PASS;
}

// Gives the constant for a pattern that a function of `re` has been given as text.
static Value compiled(Value source, Value flags) {
    static Value known;
    if (!is_text(source)) {
        return has_kind(source, K_CONSTANT) && flags == UNBOUND ? source : PASS;
    }
    Value number = flags == UNBOUND ? small_int(0) : number_of(flags);
    Value key = number == small_int(0) ? source : sized(K_TUPLE, (Value[]){source, number}, 2);
    Table *table = address_of(known);
    const Entry *entry = known && number != PASS ? find_entry(table, key) : NULL;
    if (entry || number == PASS || (known && table->count == MOST_PATTERNS)) {
        return entry ? entry->value : PASS;
    }
    return keep_constant(&known, key, "pattern_of");
}

// A function of `re` has the flags after `last` other arguments, or by their name.
#define FLAGS(last) (count <= (last) ? options[0] : options[0] == UNBOUND ? arguments[last] : NONE)

NATIVE(compile) {
    return is_text(arguments[0]) ? compiled(arguments[0], FLAGS(1)) : PASS;
}

// Gives a match that has not been looked for yet, or NULL if CPython must do the work.
static Match *prepare(Value source, Value text, Value flags) {
    Value constant =
        has_kind(source, K_CONSTANT) && flags == UNBOUND ? source : compiled(source, flags);
    bool is_usual = has_kind(constant, K_CONSTANT) && is_text(text);
    const Pattern *pattern = is_usual ? ((Constant *)address_of(constant))->pattern : NULL;
    Match *match = pattern ? allocate(sizeof(Match) + 8 * (pattern->groups + 1)) : NULL;
    if (match) {
        match->pattern = pattern, match->text = text, match->marks[0] = -1, match->marks[1] = 0;
    }
    return match;
}

// Moves on to the next match, which may be empty unless an empty one has just ended there.
static bool advance(Match *match, Where where) {
    int32_t *marks = match->marks;
    return find_match(match->pattern, match->text, where, marks[1],
                      marks[1] + (marks[0] == marks[1]), marks);
}

static Value match_once(const Value *arguments, Value flags, Where where) {
    Match *match = prepare(arguments[0], arguments[1], flags);
    return !match ? PASS : advance(match, where) ? boxed(K_MATCH, match) : NONE;
}

NATIVE(search) {
    return match_once(arguments, FLAGS(2), ANYWHERE);
}

NATIVE(match_start) {
    return match_once(arguments, FLAGS(2), AT_FIRST);
}

NATIVE(match_whole) {
    return match_once(arguments, FLAGS(2), WHOLE);
}

static Value group_text(const Match *match, uint32_t group, Value missing) {
    int32_t start = match->marks[2 * group], end = match->marks[2 * group + 1];
    return end < 0 ? missing : piece_of(match->text, start, end);
}

static Value all_groups(const Match *match, Value missing) {
    uint32_t count = match->pattern->groups;
    Value *items = allocate(count * sizeof(Value));
    for (uint32_t group = 1; items && group <= count; group++) {
        items[group - 1] = group_text(match, group, missing);
    }
    return items ? sized(K_TUPLE, items, count) : FAIL;
}

static Value copy_of(const Match *match) {
    size_t size = sizeof(Match) + 8 * (match->pattern->groups + 1);
    Match *copy = allocate(size);
    return copy ? boxed(K_MATCH, memcpy(copy, match, size)) : FAIL;
}

NATIVE(find_all) {
    Match *match = prepare(arguments[0], arguments[1], FLAGS(2));
    Value list = match ? new_list(16) : PASS;
    while (match && advance(match, ANYWHERE)) {
        uint32_t groups = match->pattern->groups;
        push(list,
             groups > 1 ? all_groups(match, LITERAL("")) : group_text(match, groups, LITERAL("")));
    }
    return list;
}

NATIVE(find_each) {
    Value flags = FLAGS(2);
    Match *match = prepare(arguments[0], arguments[1], flags);
    Value list = match ? new_list(4)
                       : IN_PYTHON("finditer", arguments[0], arguments[1],
                                   flags == UNBOUND ? small_int(0) : flags);
    while (match && advance(match, ANYWHERE)) {
        push(list, copy_of(match));
    }
    return rt_iterate(list);
}

// Whether each backslash is before the one digit of a group, which Python checks with no match too.
static bool is_template(const Match *match, Value text) {
    const char *data = chars_of(text);
    for (int32_t at = 0, last = length_of(text) - 1;
         (at = find_string(text, LITERAL("\\"), at)) >= 0; at += 2) {
        if (at == last || data[at + 1] < '1' || data[at + 1] > '9' ||
            data[at + 1] - '0' > (int32_t)match->pattern->groups ||
            (at + 1 < last && is_digit(data[at + 2]))) {
            return false;
        }
    }
    return true;
}

static Value expand(const Match *match, Value template) {
    int32_t at = find_string(template, LITERAL("\\"), 0);
    if (at < 0) {
        return template;
    }
    Value parts[] = {
        piece_of(template, 0, at),
        group_text(match, chars_of(template)[at + 1] - '0', LITERAL("")),
        expand(match, piece_of(template, at + 2, length_of(template))),
    };
    return has_failed ? FAIL : rt_concatenate(parts, 3);
}

// Gives the text between the matches, with their groups or else with a replacement for each.
static Value cut(Match *match, Value replacement) {
    Value list = new_list(8);
    int32_t start = 0;
    for (; advance(match, ANYWHERE); start = match->marks[1]) {
        push(list, piece_of(match->text, start, match->marks[0]));
        if (replacement == UNBOUND) {
            extend_list(list, all_groups(match, NONE));
        } else {
            Value text = is_text(replacement) ? expand(match, replacement)
                                              : call_with(replacement, copy_of(match));
            push(list, is_text(text) ? text : FAIL);
        }
    }
    push(list, piece_of(match->text, start, length_of(match->text)));
    return checked(list);
}

NATIVE(split) {
    Match *match = prepare(arguments[0], arguments[1], options[0]);
    return match ? cut(match, UNBOUND) : PASS;
}

// Gives the text and the number of the matches.
NATIVE(substitute_and_count) {
    enum { LONGEST_TEMPLATE = 200 };
    Value replacement = arguments[1];
    Match *match = prepare(arguments[0], arguments[2], options[0]);
    bool is_plain = match && (is_text(replacement) ? length_of(replacement) <= LONGEST_TEMPLATE &&
                                                         is_template(match, replacement)
                                                   : has_kind(replacement, K_FUNCTION));
    Span parts;
    if (!is_plain || !as_span(cut(match, replacement), &parts)) {
        return PASS;
    }
    return pair_of(parts.count == 1 ? parts.items[0] : rt_concatenate(parts.items, parts.count),
                   small_int(parts.count / 2));
}

NATIVE(substitute) {
    Value both = substitute_and_count(arguments, count, options);
    return is_tuple(both) ? items_of(both)[0] : both;
}

// Fails, and gives 0, for a group that the pattern lacks.
static uint32_t group_number(const Match *match, Value group) {
    group = group == UNBOUND ? small_int(0)
            : is_text(group) ? rt_item(match->pattern->names, group)
                             : group;
    return group - small_int(0) <= match->pattern->groups ? (uint32_t)int_of(group) : fail();
}

Value match_group(Value match, Value group) {
    return checked(group_text(address_of(match), group_number(address_of(match), group), NONE));
}

NATIVE(group) {
    if (count <= 2) {
        return match_group(arguments[0], ARGUMENT(1));
    }
    Value list = new_list(count - 1);
    for (int index = 1; index < count; index++) {
        push(list, match_group(arguments[0], arguments[index]));
    }
    return rt_list_to_tuple(list);
}

NATIVE(groups) {
    return all_groups(address_of(arguments[0]), count > 1 ? arguments[1] : NONE);
}

NATIVE(named_groups) {
    const Match *match = address_of(arguments[0]);
    const Table *names = address_of(match->pattern->names);
    Value dict = new_table(K_DICT, names->count);
    for (Entry *name = names->entries; dict && name < names->entries + names->count; name++) {
        append_entry(address_of(dict), name->key, group_text(match, int_of(name->value), NONE));
    }
    return dict;
}

NATIVE(group_start) {
    const Match *match = address_of(arguments[0]);
    return position_of(match->text, match->marks[2 * group_number(match, ARGUMENT(1))]);
}

NATIVE(group_end) {
    const Match *match = address_of(arguments[0]);
    return position_of(match->text, match->marks[2 * group_number(match, ARGUMENT(1)) + 1]);
}

NATIVE(group_span) {
    return pair_of(group_start(arguments, count, NULL), group_end(arguments, count, NULL));
}

// A function of `re` takes what the method does, with the pattern first, and then perhaps flags.
#define BOTH(name, run, count, most) \
    {"re." name, run, count, most, {"flags"}}, { \
        "Pattern." name, run, count, count \
    }

const Native pattern_natives[] = {
    BOTH("findall", find_all, 2, 3),
    BOTH("finditer", find_each, 2, 3),
    BOTH("fullmatch", match_whole, 2, 3),
    BOTH("match", match_start, 2, 3),
    BOTH("search", search, 2, 3),
    BOTH("split", split, 2, 2),
    BOTH("sub", substitute, 3, 3),
    BOTH("subn", substitute_and_count, 3, 3),
    {"re.compile", compile, 1, 2, {"flags"}},
    {"Match.end", group_end, 1, 2},
    {"Match.group", group, 1, MAX_ARGUMENTS},
    {"Match.groupdict", named_groups, 1, 1},
    {"Match.groups", groups, 1, 2},
    {"Match.span", group_span, 1, 2},
    {"Match.start", group_start, 1, 2},
    {0},
};
