// The builtins that take any value, and what a `match` statement asks of one.

#include "compiled.h"

ENTRY(length, Value value) {
    Kind kind = kind_of(value);
    Span span;
    if (kind >= K_ASCII && kind <= K_BYTES) {
        return checked(small_int(character_count(value)));
    } else if (kind >= K_DICT && kind <= K_ITEMS) {
        return small_int(((Table *)address_of(value))->count);
    } else if (kind == K_DEQUE) {
        return small_int(((Vector *)address_of(value))->count);
    }
    return as_span(value, &span) ? small_int(span.count) : AS_PYTHON("len", value);
}

NATIVE(length) {
    return rt_length(arguments[0]);
}

NATIVE(make_bool) {
    return boolean(is_true(arguments[0]));
}

// Gives NULL unless it is a class that leaves `isinstance` as it is.
static PyTypeObject *plain_class(Value value) {
    PyObject *object = has_kind(value, K_CONSTANT) ? ((Constant *)address_of(value))->object : NULL;
    return object && object->type == &PyType_Type ? (PyTypeObject *)object : NULL;
}

NATIVE(isinstance) {
    PyTypeObject *own = class_of(arguments[0]), *type;
    Span options_given = {arguments + 1, 1};
    if (is_tuple(arguments[1])) {
        as_span(arguments[1], &options_given);
    }
    for (uint32_t index = 0; index < options_given.count; index++) {
        if (!own || !(type = plain_class(options_given.items[index])) ||
            has_kind(arguments[0], K_CONSTANT)) {
            return PASS;
        } else if (PyType_IsSubtype(own, type)) {
            return YES;
        }
    }
    return NO;
}

NATIVE(type_of) {
    PyObject *type = (PyObject *)class_of(arguments[0]);
    Value known = type ? recall(type, NULL) : fail();
    return known || !type ? known : constant_of(type);
}

NATIVE(code_point) {
    Value text = arguments[0];
    return is_ascii(text) && length_of(text) == 1 ? small_int(*chars_of(text)) : PASS;
}

// The `__init__` of a frozen dataclass calls this.
NATIVE(set_field) {
    Record *record = address_of(arguments[0]);
    bool is_open = has_kind(arguments[0], K_RECORD) && record->shape->flavor == INSTANCE;
    for (uint32_t field = 0; is_open && field < record->shape->count; field++) {
        if (same_string(record->shape->keys[field], arguments[1])) {
            record->fields[field] = arguments[2];
            return NONE;
        }
    }
    return fail();
}

// Only the interpreter gives the default.
NATIVE(getattr) {
    Name *name = name_for(arguments[1]);
    return name ? rt_attribute(name, arguments[0]) : fail();
}

NATIVE(item_getter) {
    Value keys = rt_tuple(arguments, count);
    return BOX(K_GETTER, Value, keys);
}

ENTRY(is_sequence, Value value) {
    Kind kind = kind_of(value);
    Span span;
    return kind == K_RANGE || kind == K_DEQUE || kind >= K_CONSTANT
               ? fail()
               : boolean(as_span(value, &span));
}

const Native builtin_natives[] = {
    {"builtins.bool", make_bool, 1, 1},
    {"builtins.getattr", getattr, 2, 3},
    {"builtins.isinstance", isinstance, 2, 2},
    {"builtins.len", length, 1, 1, .raises = true},
    {"builtins.object.__setattr__", set_field, 3, 3},
    {"builtins.ord", code_point, 1, 1},
    {"builtins.type", type_of, 1, 1},
    {"operator.itemgetter", item_getter, 1, MAX_ARGUMENTS},
    {0},
};
