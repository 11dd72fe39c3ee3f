// The module `re`, its patterns and their matches. CPython matches text that is not ASCII.

#include "matcher.h"

// A job that makes more patterns than this from its records has CPython compile the rest.
#define MOST_PATTERNS 256

typedef struct {
    const Pattern *pattern;
    Value text;
    int32_t marks[];
} Match;

const Pattern *load_pattern(PyObject *program) {
    PyObject *steps, *names;
    Pattern *pattern = allocate(sizeof(Pattern));
    if (!pattern || !PyArg_ParseTuple(program, "SIO", &steps, &pattern->groups, &names)) {
        PyErr_Clear();
        return NULL;
    }
    pattern->steps = (Step *)PyBytes_AsString(steps), pattern->names = from_python(names);
    return pattern;
}

// Gives the constant for a pattern that a function of `re` has been given as text.
static Value compiled(Value source) {
    static Value known;
    Table *table = address_of(known);
    const Entry *entry = known && is_text(source) ? find_entry(table, source) : NULL;
    if (entry || !is_text(source) || (known && table->count == MOST_PATTERNS)) {
        return entry ? entry->value : has_kind(source, K_CONSTANT) ? source : PASS;
    }
    PyObject *text = to_python(source, false);
    PyObject *object = text ? PyObject_CallMethod(guide, "pattern_of", "(O)", text) : NULL;
    PyErr_Clear();
    Value pattern = object ? constant_of(object) : fail(), key = object ? constant_of(text) : FAIL;
    Arena *earlier = arena;
    arena = &lasting_arena;
    if (!has_failed && (known || (known = new_table(K_DICT, 8)))) {
        put_entry(address_of(known), key, pattern);
    }
    arena = earlier;
    Py_XDECREF(text);
    Py_XDECREF(object);
    return pattern;
}

NATIVE(compile) {
    return is_text(arguments[0]) ? compiled(arguments[0]) : PASS;
}

// Gives a match that has not been looked for yet, or NULL if CPython must do the work.
static Match *prepare(Value source, Value text) {
    Value constant = has_kind(source, K_CONSTANT) || !is_ascii(text) ? source : compiled(source);
    bool is_usual = has_kind(constant, K_CONSTANT) && is_ascii(text);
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

static Value match_once(const Value *arguments, Where where) {
    Match *match = prepare(arguments[0], arguments[1]);
    return !match ? PASS : advance(match, where) ? boxed(K_MATCH, match) : NONE;
}

NATIVE(search) {
    return match_once(arguments, ANYWHERE);
}

NATIVE(match_start) {
    return match_once(arguments, AT_FIRST);
}

NATIVE(match_whole) {
    return match_once(arguments, WHOLE);
}

static Value group_text(const Match *match, uint32_t group, Value missing) {
    int32_t start = match->marks[2 * group], end = match->marks[2 * group + 1];
    return end < 0 ? missing : sized(K_ASCII, chars_of(match->text) + start, end - start);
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
    Match *match = prepare(arguments[0], arguments[1]);
    Value list = match ? new_list(16) : PASS;
    while (match && advance(match, ANYWHERE)) {
        uint32_t groups = match->pattern->groups;
        push(list,
             groups > 1 ? all_groups(match, LITERAL("")) : group_text(match, groups, LITERAL("")));
    }
    return list;
}

NATIVE(find_each) {
    Match *match = prepare(arguments[0], arguments[1]);
    Value list = match ? new_list(4) : IN_PYTHON("finditer", arguments[0], arguments[1]);
    while (match && advance(match, ANYWHERE)) {
        push(list, copy_of(match));
    }
    return rt_iterate(list);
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
            Value text =
                is_text(replacement) ? replacement : call_with(replacement, copy_of(match));
            push(list, is_text(text) ? text : FAIL);
        }
    }
    push(list, piece_of(match->text, start, length_of(match->text)));
    return checked(list);
}

NATIVE(split) {
    Match *match = prepare(arguments[0], arguments[1]);
    return match ? cut(match, UNBOUND) : PASS;
}

NATIVE(substitute) {
    Value replacement = arguments[1];
    bool is_plain = is_text(replacement) ? find_string(replacement, LITERAL("\\"), 0) < 0
                                         : has_kind(replacement, K_FUNCTION);
    Match *match = is_plain ? prepare(arguments[0], arguments[2]) : NULL;
    Span parts;
    return match && as_span(cut(match, replacement), &parts)
               ? rt_concatenate(parts.items, parts.count)
               : PASS;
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
    return small_int(match->marks[2 * group_number(match, ARGUMENT(1))]);
}

NATIVE(group_end) {
    const Match *match = address_of(arguments[0]);
    return small_int(match->marks[2 * group_number(match, ARGUMENT(1)) + 1]);
}

NATIVE(group_span) {
    return pair_of(group_start(arguments, count, NULL), group_end(arguments, count, NULL));
}

// A function of `re` takes what the method does, with the pattern first.
#define BOTH(name, run, count) \
    {"re." name, run, count, count}, { \
        "Pattern." name, run, count, count \
    }

const Native pattern_natives[] = {
    BOTH("findall", find_all, 2),
    BOTH("finditer", find_each, 2),
    BOTH("fullmatch", match_whole, 2),
    BOTH("match", match_start, 2),
    BOTH("search", search, 2),
    BOTH("split", split, 2),
    BOTH("sub", substitute, 3),
    {"re.compile", compile, 1, 1},
    {"Match.end", group_end, 1, 2},
    {"Match.group", group, 1, MAX_ARGUMENTS},
    {"Match.groupdict", named_groups, 1, 1},
    {"Match.groups", groups, 1, 2},
    {"Match.span", group_span, 1, 2},
    {"Match.start", group_start, 1, 2},
    {0},
};
