// Makes values of a batch's columns. Text and bytes stay where the host has put them.

#include "input.h"

static Source *prepare_column(const Column **cursor, Source *source);

// Gives the names of the children as a tuple, or NULL if they have none.
static PyObject *names_in(const Source *source) {
    PyObject *names = PyTuple_New(source->count);
    bool has_names = false;
    for (uint32_t child = 0; names && child < source->count; child++) {
        List name = source->children[child].column->name;
        has_names |= name.length > 0;
        if (!(tuple_items(names)[child] = PyUnicode_DecodeUTF8(name.data, name.length, NULL))) {
            fail();
        }
    }
    return names && hold(names) && has_names && !has_failed ? names : NULL;
}

static void prepare_children(const Column **cursor, Source *source) {
    source->count = source->column->children;
    source->children = allocate(source->count * sizeof(Source));
    for (uint32_t child = 0; !has_failed && child < source->count; child++) {
        prepare_column(cursor, &source->children[child]);
    }
    Tag tag = source->column->tag;
    PyObject *names = tag >= STRUCT && !has_failed ? names_in(source) : NULL;
    if (names && tag != STRUCT) {
        PyObject *type = tag == TUPLE ? PyObject_CallOneArg(classes.row_class, names)
                                      : PyObject_CallMethod(classes.fields, "named", "(O)", names);
        source->shape = type ? shape_of((PyTypeObject *)type) : NULL;
        has_failed |= !type || source->shape->count != source->count;
        Py_XDECREF(type);
    }
    PyErr_Clear();
}

static Source *prepare_column(const Column **cursor, Source *source) {
    const Column *column = (*cursor)++;
    *source = (Source){column, .name = decode_text(column->name.data, column->name.length)};
    source->is_ascii = column->tag == TEXT && all_ascii(column->data.data, column->data.length);
    if (column->children) {
        prepare_children(cursor, source);
    }
    return source;
}

const Source *prepare_source(List columns) {
    Source *source = allocate(sizeof(Source));
    Column *whole = allocate(sizeof(Column));
    const Column *cursor = columns.data;
    if (!source || !whole) {
        return NULL;
    }
    *whole = whole_of(columns.data, columns.length, 0);
    if (whole->children == 1) {
        return prepare_column(&cursor, source);
    }
    *source = (Source){whole};
    prepare_children(&cursor, source);
    return source;
}

void restore_as(const Source *plain, PyObject *type) {
    Source *source = (Source *)plain;
    if (type == Py_None || has_failed) {
        return;
    }
    const Shape *shape = shape_of((PyTypeObject *)type);
    Source *fields = allocate(shape->count * sizeof(Source));
    bool has_names =
        source->column->tag == STRUCT || (source->column->tag == TUPLE && source->shape);
    has_failed |= shape->flavor != INSTANCE || !has_names;
    for (uint32_t field = 0; !has_failed && field < shape->count; field++) {
        int32_t child = source->count - 1;
        while (child >= 0 && !same_string(source->children[child].name, shape->keys[field])) {
            child--;
        }
        fields[field] = child >= 0 ? source->children[child] : (fail(), (Source){0});
        fields[field].has_default = shape->defaulted >> field & 1;
        // The interpreter refuses a value that lacks a field, even if the job never reads it.
        List presence = has_failed ? (List){0} : fields[field].column->presence;
        has_failed |= presence.length && memchr(presence.data, IS_ABSENT, presence.length);
    }
    source->shape = shape, source->children = fields, source->count = shape->count;
}

static Value import_new(PyObject *object) {
    PyErr_Clear();
    return object && hold(object) ? from_python(object) : fail();
}

APART Value read_decimal(const Column *column, uint32_t index) {
    int64_t words[2];
    memcpy(words, (char *)column->data.data + index * sizeof words, sizeof words);
    if (words[1] == words[0] >> 63 && words[0] > -DECIMAL_BOUND && words[0] < DECIMAL_BOUND) {
        return BOX(K_DECIMAL, Decimal, words[0], column->scale);
    }
    uint32_t units[4];
    return import_new(new_decimal(memcpy(units, words, sizeof units), column->scale));
}

APART Value read_fields(const Source *source, uint32_t index) {
    bool is_record = source->shape != NULL;
    Value *items = allocate((source->count + is_record) * sizeof(Value));
    if (!items) {
        return FAIL;
    } else if (is_record) {
        ((Record *)items)->shape = source->shape;
    }
    for (uint32_t field = 0; field < source->count; field++) {
        items[field + is_record] = read_item(&source->children[field], index);
    }
    return is_record ? boxed(K_RECORD, items) : sized(K_TUPLE, items, source->count);
}

APART Value read_container(const Source *source, uint32_t index, uint32_t start, uint32_t end) {
    Tag tag = source->column->tag;
    Value made = tag == LIST ? new_list(end - start)
                             : new_table(K_DICT, tag == MAP ? end - start : source->count);
    const Source *child = source->children;
    for (uint32_t at = start; at < end && !has_failed; at++) {
        if (tag == LIST) {
            push(made, read_item(child, at));
        } else {
            put_entry(address_of(made), read_item(child, at), read_item(child + 1, at));
        }
    }
    for (; tag == STRUCT && made && child < source->children + source->count; child++) {
        if (presence_of(child->column, index) != IS_ABSENT) {
            // Only `put_entry` gives a wide dict its slots.
            (source->count > 16 ? put_entry : append_entry)(address_of(made), child->name,
                                                            read_item(child, index));
        }
    }
    return made;
}

Value read_any_item(const Source *source, uint32_t index) {
    const Column *column = source->column;
    Presence presence = presence_of(column, index);
    if (presence != IS_VALUE) {
        // Only the interpreter gives a dataclass its defaults.
        return source->has_default || presence == IS_ABSENT ? fail() : NONE;
    }
    const char *data = column->data.data;
    const uint32_t *ends = column->ends.data;
    uint32_t start = has_ends(column->tag) && index ? ends[index - 1] : 0;
    uint32_t end = has_ends(column->tag) ? ends[index] : 0;
    switch (column->tag) {
    case UNKNOWN:
        return source->has_default ? fail() : NONE;
    case TEXT:
        Value text = decode_text(data + start, end - start);
        return text != PASS
                   ? text
                   : import_new(PyUnicode_DecodeUTF8(data + start, end - start, "surrogateescape"));
    case BYTES:
        return end - start <= MAX_LENGTH ? sized(K_BYTES, data + start, end - start) : fail();
    case INTEGER:
        return new_int(((int64_t *)data)[index]);
    case FLOAT:
        return new_float(((double *)data)[index]);
    case BOOLEAN:
        return boolean(data[index]);
    case DATE:
        int32_t days = ((int32_t *)data)[index];
        return days >= FIRST_DAY && days <= LAST_DAY ? new_date_value(days) : fail();
    case TIMESTAMP:
    case TIMESTAMPTZ:
        const int64_t *micros = (int64_t *)data + index;
        return is_in_calendar(*micros) ? boxed(column->tag == TIMESTAMP ? K_NAIVE : K_UTC, micros)
                                       : fail();
    case DECIMAL:
        return read_decimal(column, index);
    case LIST:
    case MAP:
    case STRUCT:
        return source->shape ? read_fields(source, index)
                             : read_container(source, index, start, end);
    case TUPLE:
    case FIELDS:
        return read_fields(source, index);
    }
}

// Gives false at the true end of the group.
APART bool read_more(Group *group) {
    PyObject *batch = group->more ? PyObject_CallFunction(group->more, NULL) : Py_None;
    List keys, values;
    if (!batch || batch == Py_None ||
        !PyArg_ParseTuple(batch, "I(II)(II)", &group->iterator.end, &keys.data, &keys.length,
                          &values.data, &values.length)) {
        has_failed |= batch != Py_None;
        PyErr_Clear();
        group->more = NULL;
        return false;
    }
    Py_XDECREF(batch);
    // The batch is kept, in case the interpreter must go through the group again.
    for (uint32_t index = 0; index < keys.length + values.length; index++) {
        const Column *column = index < keys.length ? (Column *)keys.data + index
                                                   : (Column *)values.data + index - keys.length;
        charge(column->data.length + column->ends.length + column->presence.length + 1024);
    }
    group->iterator.at = 0;
    group->full_keys = keys.length ? prepare_source(keys) : NULL;
    restore_as(group->values = prepare_source(values), group->restored);
    return !has_failed;
}

static Value next_in_group(Iterator *iterator) {
    Group *group = (Group *)iterator;
    while (iterator->at == iterator->end) {
        if (!read_more(group)) {
            return checked(DONE);
        }
    }
    Value value = read_item(group->values, iterator->at++);
    return checked(value);
}

Value new_group(Group group) {
    group.iterator.next = next_in_group;
    Group *copy = allocate(sizeof group);
    return copy ? (*copy = group, boxed(K_ITERATOR, copy)) : FAIL;
}

// `with` says whether it has values, and `at` whether a loop has taken them.
static Value next_in_last_side(Iterator *iterator) {
    return rt_next(iterator->source);
}

Value new_last_side(Value group) {
    const Iterator *values = address_of(group);
    return group ? new_iterator(next_in_last_side, group, boolean(values->at < values->end), 0)
                 : FAIL;
}

Value truth_of_group(const Iterator *iterator) {
    return iterator->next == next_in_last_side ? iterator->with : PASS;
}

Value begin_group(Value value) {
    Iterator *iterator = address_of(value);
    if (iterator->next != next_in_last_side) {
        iterator->source = iterator->next == next_in_group ? NO : iterator->source;
        return value;
    }
    return iterator->at ? fail() : (iterator->at = iterator->with == YES, iterator->source);
}

static Value next_with_key(Iterator *iterator) {
    const Group *group = address_of(iterator->source);
    Value value = rt_next(iterator->source);
    if (value == DONE || !value) {
        return value;
    }
    Value key = group->full_keys ? read_item(group->full_keys, group->iterator.at - 1)
                                 : group->iterator.with;
    return checked(pair_of(key, value));
}

NATIVE(with_keys) {
    const Iterator *iterator = address_of(arguments[0]);
    // What `iter` gives of a group is the group here, but has no such method in Python.
    bool is_group = iterator->next == next_in_group && iterator->source == YES;
    return is_group ? new_iterator(next_with_key, arguments[0], NONE, 0) : fail();
}

const Native input_natives[] = {{"Values.with_keys", with_keys, 1, 1}, {0}};
