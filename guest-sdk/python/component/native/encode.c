// Copies a pair into a buffer's columns, at once, so that the job may go on to change its objects.
//
// It takes only what fits the kinds that the buffer was made for, and refuses all else without
// saying why. `mrhost._writer` then finds wider kinds, or the error.

#include "columns.h"

// A namedtuple that goes into a struct first becomes a row, and then a dict.
#define CONVERSIONS 2

static bool push_other(Buffer *buffer, Builder *builder, PyObject *item, int conversions);

static inline bool integer_of(PyObject *item, int64_t *number) {
    const PyLongObject *integer = (PyLongObject *)item;
    if (integer->tag < TWO_DIGITS) {
        *number = (1 - (int32_t)(integer->tag & 3)) * (int32_t)integer->digits[0];
        return true;
    }
    int overflow;
    *number = PyLong_AsLongLongAndOverflow(item, &overflow);
    return !overflow;
}

// The commonest items are pushed without a call.
__attribute__((always_inline)) static inline bool push_item(Buffer *buffer, Builder *builder,
                                                            PyObject *item) {
    const PyASCIIObject *text = (PyASCIIObject *)item;
    if (builder->tag == TEXT && item->type == &PyUnicode_Type &&
        (text->state & COMPACT_ASCII) == COMPACT_ASCII) {
        return push_string(buffer, builder, text->ascii, text->length) &&
               end_item(builder, IS_VALUE);
    }
    if (builder->tag == INTEGER && item->type == &PyLong_Type) {
        int64_t number;
        return integer_of(item, &number) && push_fixed(buffer, builder, &number, sizeof number) &&
               end_item(builder, IS_VALUE);
    }
    return push_other(buffer, builder, item, CONVERSIONS);
}

bool push_object(Buffer *buffer, Builder *builder, PyObject *item) {
    return push_item(buffer, builder, item);
}

// A null keeps its place, also in the fields of a struct or a tuple.
static bool push_placeholder(Buffer *buffer, Builder *builder, Presence presence) {
    static const char zeros[16];
    buffer->size++;
    if (has_ends(builder->tag)) {
        uint32_t end = builder->count ? builder->children[0].length : builder->data.length;
        return push_end(buffer, builder, end) && end_item(builder, presence);
    }
    for (uint32_t index = 0; index < builder->count; index++) {
        if (!push_placeholder(buffer, &builder->children[index], IS_NULL)) {
            return false;
        }
    }
    return push_fixed(buffer, builder, zeros, width_of(builder->tag)) &&
           end_item(builder, presence);
}

// Gives NULL where the bytes that surrogates stand for would together read as other characters.
static PyObject *with_escaped_bytes(PyObject *text) {
    PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    if (!bytes) {
        return NULL;
    }
    PyObject *read =
        PyUnicode_DecodeUTF8(PyBytes_AsString(bytes), PyBytes_Size(bytes), "surrogateescape");
    bool is_same = read && ((PyASCIIObject *)read)->length == ((PyASCIIObject *)text)->length;
    Py_XDECREF(read);
    Py_XDECREF(is_same ? NULL : bytes);
    return is_same ? bytes : NULL;
}

static bool push_text(Buffer *buffer, Builder *builder, PyObject *text) {
    PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", NULL);
    if (!bytes) {
        PyErr_Clear();
        bytes = with_escaped_bytes(text);
    }
    bool is_pushed =
        bytes && push_string(buffer, builder, PyBytes_AsString(bytes), PyBytes_Size(bytes));
    Py_XDECREF(bytes);
    return is_pushed;
}

static bool float_of(PyObject *item, double *number) {
    if (item->type == &PyFloat_Type) {
        *number = PyFloat_AsDouble(item);
        return true;
    }
    int64_t integer;
    return integer_of(item, &integer) && (*number = integer) < 0x1p63 &&
           (int64_t)*number == integer;
}

// For an item of a list or a dict, which a converter of the job's own could take out meanwhile.
static inline bool push_held(Buffer *buffer, Builder *builder, PyObject *item) {
    Py_INCREF(item);
    bool is_pushed = push_item(buffer, builder, item);
    Py_XDECREF(item);
    return is_pushed;
}

static bool push_list(Buffer *buffer, Builder *builder, const PyListObject *list) {
    for (int index = 0; index < list->size; index++) {
        if (!push_held(buffer, builder->children, list->items[index])) {
            return false;
        }
    }
    return push_end(buffer, builder, builder->children->length);
}

static bool push_map(Buffer *buffer, Builder *builder, PyObject *dict) {
    PyObject *key, *value;
    for (int32_t cursor = 0; PyDict_Next(dict, &cursor, &key, &value);) {
        Py_INCREF(value);
        bool is_pushed = push_held(buffer, &builder->children[0], key) &&
                         push_item(buffer, &builder->children[1], value);
        Py_XDECREF(value);
        if (!is_pushed) {
            return false;
        }
    }
    return push_end(buffer, builder, builder->children->length);
}

static bool push_struct(Buffer *buffer, Builder *builder, PyObject *dict) {
    PyObject *key, *value;
    uint32_t seen = 0;
    for (int32_t cursor = 0; PyDict_Next(dict, &cursor, &key, &value); seen++) {
        Builder *field = &builder->children[seen];
        if (seen == builder->count) {
            return false;
        }
        // The keys of a dict display are the same objects each time, in the same order.
        if (field->name != key) {
            PyObject *position = PyDict_GetItemWithError(builder->lookup, key);
            if (!position) {
                return false;
            }
            field = &builder->children[PyLong_AsUnsignedLongMask(position)];
        }
        if (field->length != builder->length || !push_held(buffer, field, value)) {
            return false;
        }
    }
    for (Builder *field = builder->children; seen < builder->count; field++) {
        if (field->length == builder->length) {
            if (!field->is_nullable || !push_placeholder(buffer, field, IS_ABSENT)) {
                return false;
            }
            seen++;
        }
    }
    return true;
}

static bool push_tuple(Buffer *buffer, Builder *builder, PyObject *tuple) {
    if ((uint32_t)tuple_size(tuple) != builder->count) {
        return false;
    }
    for (uint32_t index = 0; index < builder->count; index++) {
        if (!push_item(buffer, &builder->children[index], tuple_items(tuple)[index])) {
            return false;
        }
    }
    return true;
}

static bool is_fields(PyObject *item) {
    return item->type == &PyTuple_Type ||
           (is_instance(item, &PyTuple_Type) && !is_instance(item, classes.row));
}

// Whether the builder's names include those of a tuple of this class.
static bool has_names_of(Builder *builder, PyObject *type) {
    if (type == builder->lookup) {
        return true;
    }
    PyObject *answer = PyObject_CallMethod(classes.fields, "covers", "OO", builder->names, type);
    bool covers = answer == Py_True;
    Py_XDECREF(answer);
    if (covers) {
        Py_XDECREF(builder->lookup);
        Py_IncRef(builder->lookup = type);
    }
    return covers;
}

// Whether the item can go into the builder without being converted.
static bool has_class_for(Builder *builder, PyObject *item) {
    const PyTypeObject *type = item->type;
    bool is_mixed_in = builder->mixes_numbers && type == &PyLong_Type;
    switch (builder->tag) {
    case UNKNOWN:
        return false;
    case TEXT:
        return type == &PyUnicode_Type;
    case BYTES:
        return type == &PyBytes_Type;
    case INTEGER:
        return type == &PyLong_Type;
    case FLOAT:
        return type == &PyFloat_Type || is_mixed_in;
    case BOOLEAN:
        return type == &PyBool_Type;
    case DATE:
        return type == classes.dates->date;
    case TIMESTAMP:
    case TIMESTAMPTZ:
        return type == classes.dates->datetime;
    case DECIMAL:
        return type == classes.decimal || is_mixed_in;
    case LIST:
        return type == &PyList_Type;
    case MAP:
    case STRUCT:
        return type == &PyDict_Type;
    case TUPLE:
        return (PyObject *)type == builder->lookup || (type == &PyTuple_Type && !builder->is_whole);
    case FIELDS:
        return is_fields(item) && has_names_of(builder, (PyObject *)type);
    }
}

static bool push_value(Buffer *buffer, Builder *builder, PyObject *item) {
    union {
        bool truth;
        int32_t days;
        int64_t integer;
        double real;
        uint32_t units[4];
    } fixed;
    switch (builder->tag) {
    case UNKNOWN:
        return false;
    case TEXT:
        return push_text(buffer, builder, item);
    case BYTES:
        return push_string(buffer, builder, PyBytes_AsString(item), PyBytes_Size(item));
    case INTEGER:
        return integer_of(item, &fixed.integer) && push_fixed(buffer, builder, &fixed, 8);
    case FLOAT:
        return float_of(item, &fixed.real) && push_fixed(buffer, builder, &fixed, 8);
    case BOOLEAN:
        fixed.truth = item == Py_True;
        return push_fixed(buffer, builder, &fixed, 1);
    case DATE:
        fixed.days = days_of(item);
        return push_fixed(buffer, builder, &fixed, 4);
    case TIMESTAMP:
    case TIMESTAMPTZ:
        return micros_of(item, builder->tag == TIMESTAMPTZ, &fixed.integer) &&
               push_fixed(buffer, builder, &fixed, 8);
    case DECIMAL:
        return (item->type != &PyLong_Type || integer_of(item, &fixed.integer)) &&
               units_of(item, builder->scale, fixed.units) &&
               push_fixed(buffer, builder, &fixed, 16);
    case LIST:
        return push_list(buffer, builder, (PyListObject *)item);
    case MAP:
        return push_map(buffer, builder, item);
    case STRUCT:
        return push_struct(buffer, builder, item);
    case TUPLE:
    case FIELDS:
        return push_tuple(buffer, builder, item);
    }
}

static bool push_other(Buffer *buffer, Builder *builder, PyObject *item, int conversions) {
    if (item == Py_None) {
        return builder->is_nullable && push_placeholder(buffer, builder, IS_NULL);
    }
    if (has_class_for(builder, item)) {
        buffer->size++;
        return push_value(buffer, builder, item) && end_item(builder, IS_VALUE);
    }
    if (conversions == 0 || (builder->is_whole && is_fields(item))) {
        return false;
    }
    PyObject *convert = PyObject_CallOneArg(classes.converter, (PyObject *)item->type);
    PyObject *plain = convert && convert != Py_None ? PyObject_CallOneArg(convert, item) : NULL;
    bool is_pushed = plain && push_other(buffer, builder, plain, conversions - 1);
    Py_XDECREF(convert);
    Py_XDECREF(plain);
    return is_pushed;
}

Outcome push_pair(Buffer *buffer, PyObject *pair) {
    Builder *key = &buffer->sides[0], *value = &buffer->sides[1];
    uint32_t rows = key->length;
    size_t size = buffer->size;
    if (is_instance(pair, &PyTuple_Type) && tuple_size(pair) == 2 &&
        push_item(buffer, key, tuple_items(pair)[0]) &&
        push_item(buffer, value, tuple_items(pair)[1])) {
        return buffer->size < BATCH_BYTES ? ADDED : FULL;
    }
    PyErr_Clear();
    truncate_builder(key, rows);
    truncate_builder(value, rows);
    buffer->size = size;
    return REFUSED;
}
