// Makes a buffer for pairs of given kinds, and shows its columns to the host.

#include "columns.h"

// A buffer that has grown past this for some large record gives the memory back.
#define KEPT_BYTES (256 << 10)

struct Classes classes;

bool grow(Bytes *bytes, size_t more) {
    size_t capacity = bytes->length + more + 256 + bytes->length / 2;
    char *data = realloc(bytes->data, capacity);
    if (data) {
        bytes->data = data;
        bytes->capacity = capacity;
    }
    return data != NULL;
}

void truncate_builder(Builder *builder, uint32_t length) {
    uint32_t items = length;
    if (has_ends(builder->tag)) {
        items = length ? ((uint32_t *)builder->ends.data)[length - 1] : 0;
        builder->ends.length = 4 * length;
    }
    bool is_string = builder->tag == TEXT || builder->tag == BYTES;
    builder->data.length = is_string ? items : length * width_of(builder->tag);
    builder->presence.length = builder->is_nullable ? length : 0;
    builder->length = length;
    for (uint32_t index = 0; index < builder->count; index++) {
        truncate_builder(&builder->children[index], items);
    }
}

static PyObject *positions_of(PyObject *names) {
    PyObject *positions = PyDict_New();
    for (int index = 0; positions && index < tuple_size(names); index++) {
        PyObject *position = PyLong_FromLong(index);
        if (!position || PyDict_SetItem(positions, tuple_items(names)[index], position) != 0) {
            Py_XDECREF(positions);
            positions = NULL;
        }
        Py_XDECREF(position);
    }
    return positions;
}

// `kind` is a `mrhost._kinds.Kind`. Gives the number of builders, or 0 with an exception set.
static size_t prepare(Builder *builder, PyObject *kind) {
    PyObject *children;
    int is_nullable;
    if (!PyArg_ParseTuple(kind, "bpbO!O!", &builder->tag, &is_nullable, &builder->scale,
                          &PyTuple_Type, &builder->names, &PyTuple_Type, &children)) {
        return 0;
    }
    builder->is_nullable = is_nullable;
    bool has_names = tuple_size(builder->names) > 0;
    if (builder->tag == STRUCT || (builder->tag == TUPLE && has_names)) {
        builder->lookup = builder->tag == STRUCT
                              ? positions_of(builder->names)
                              : PyObject_CallOneArg(classes.row_class, builder->names);
        if (!builder->lookup) {
            return 0;
        }
    }
    if (!(builder->children = calloc(tuple_size(children) + 1, sizeof(Builder)))) {
        PyErr_NoMemory();
        return 0;
    }
    builder->count = tuple_size(children);
    size_t total = 1;
    for (uint32_t index = 0; index < builder->count; index++) {
        Builder *child = &builder->children[index];
        child->name = has_names ? tuple_items(builder->names)[index] : NULL;
        child->mixes_numbers = builder->tag != FIELDS && !(builder->tag == MAP && index == 0);
        size_t count = prepare(child, tuple_items(children)[index]);
        if (!count) {
            return 0;
        }
        total += count;
    }
    return total;
}

static void release(Builder *builder) {
    for (uint32_t index = 0; index < builder->count; index++) {
        release(&builder->children[index]);
    }
    free(builder->children);
    free(builder->data.data);
    free(builder->ends.data);
    free(builder->presence.data);
    Py_XDECREF(builder->lookup);
}

static void destroy(PyObject *capsule) {
    Buffer *buffer = PyCapsule_GetPointer(capsule, NULL);
    release(&buffer->sides[0]);
    release(&buffer->sides[1]);
    Py_XDECREF(buffer->kinds);
    free(buffer->columns);
    free(buffer);
}

// buffer(key_kind, value_kind)
PyObject *new_buffer(PyObject *, PyObject *arguments) {
    PyObject *kinds[2];
    if (!PyArg_ParseTuple(arguments, "OO", &kinds[0], &kinds[1])) {
        return NULL;
    }
    Buffer *buffer = calloc(1, sizeof(Buffer));
    PyObject *capsule = buffer ? PyCapsule_New(buffer, NULL, destroy) : PyErr_NoMemory();
    if (!capsule) {
        free(buffer);
        return NULL;
    }
    Py_IncRef(buffer->kinds = arguments);
    buffer->sides[0].is_whole = buffer->sides[1].is_whole = true;
    size_t keys = prepare(&buffer->sides[0], kinds[0]);
    size_t values = keys ? prepare(&buffer->sides[1], kinds[1]) : 0;
    if (values && (buffer->columns = calloc(keys + values, sizeof(Column)))) {
        return capsule;
    }
    Py_XDECREF(capsule);
    return values ? PyErr_NoMemory() : NULL;
}

// append(buffer, pair) gives an Outcome.
static PyObject *append(PyObject *, PyObject *arguments) {
    if (tuple_size(arguments) != 2) {
        return PyErr_Format(PyExc_ValueError, "append takes a buffer and a pair");
    }
    Buffer *buffer = PyCapsule_GetPointer(tuple_items(arguments)[0], NULL);
    return buffer ? PyLong_FromLong(push_pair(buffer, tuple_items(arguments)[1])) : NULL;
}

// extend(buffer, iterator) adds pairs however many there are, and gives the first that is refused.
static PyObject *extend(PyObject *, PyObject *arguments) {
    PyObject *capsule, *pairs, *pair;
    Buffer *buffer;
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &pairs) ||
        !(buffer = PyCapsule_GetPointer(capsule, NULL))) {
        return NULL;
    }
    while ((pair = PyIter_Next(pairs))) {
        if (push_pair(buffer, pair) == REFUSED) {
            return pair;
        }
        Py_XDECREF(pair);
    }
    return PyErr_Occurred() ? NULL : Py_None;
}

static List show_bytes(Bytes *bytes) {
    if (bytes->capacity > KEPT_BYTES && bytes->length < bytes->capacity / 4) {
        char *data = realloc(bytes->data, bytes->length + 1);
        if (data) {
            *bytes = (Bytes){data, bytes->length, bytes->length + 1};
        }
    }
    return (List){bytes->data, bytes->length};
}

// Describes the builder and its descendants from `column` on, and gives the place after them.
static Column *show(Builder *builder, Column *column) {
    if (builder->tag != FIELDS && !(builder->tag == UNKNOWN && builder->is_whole)) {
        int32_t length = 0;
        const char *name = builder->name ? PyUnicode_AsUTF8AndSize(builder->name, &length) : "";
        *column++ = (Column){
            .tag = builder->tag,
            .name = {(void *)name, length},
            .precision = builder->tag == DECIMAL ? MAX_DIGITS : 0,
            .scale = builder->scale,
            .is_nullable = builder->is_nullable,
            .children = builder->count,
            .length = builder->length,
            .presence = show_bytes(&builder->presence),
            .ends = show_bytes(&builder->ends),
            .data = show_bytes(&builder->data),
        };
    }
    for (uint32_t index = 0; index < builder->count; index++) {
        column = show(&builder->children[index], column);
    }
    return column;
}

// take(buffer) empties it, and gives the contract's `pairs`, with an address and a count for each
// list of columns. They hold while the buffer lives, until a pair is added to it. An empty buffer
// gives None.
static PyObject *take(PyObject *, PyObject *arguments) {
    PyObject *capsule;
    Buffer *buffer;
    if (!PyArg_ParseTuple(arguments, "O", &capsule) ||
        !(buffer = PyCapsule_GetPointer(capsule, NULL))) {
        return NULL;
    }
    uint32_t rows = buffer->sides[0].length;
    if (rows == 0) {
        return Py_None;
    }
    Column *keys = buffer->columns;
    Column *values = show(&buffer->sides[0], keys);
    Column *end = show(&buffer->sides[1], values);
    truncate_builder(&buffer->sides[0], 0);
    truncate_builder(&buffer->sides[1], 0);
    buffer->size = 0;
    return PyErr_Occurred()
               ? NULL
               : Py_BuildValue("I(In)(In)", rows, keys, values - keys, values, end - values);
}

// is_full(buffer)
static PyObject *is_full(PyObject *, PyObject *arguments) {
    PyObject *capsule;
    const Buffer *buffer =
        PyArg_ParseTuple(arguments, "O", &capsule) ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    return buffer ? PyBool_FromLong(buffer->size >= BATCH_BYTES) : NULL;
}

static bool have_same_bytes(Bytes a, Bytes b) {
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

static bool have_same_items(const Builder *a, const Builder *b) {
    bool is_same = a->length == b->length && have_same_bytes(a->data, b->data) &&
                   have_same_bytes(a->ends, b->ends) && have_same_bytes(a->presence, b->presence);
    for (uint32_t index = 0; is_same && index < a->count; index++) {
        is_same = have_same_items(&a->children[index], &b->children[index]);
    }
    return is_same;
}

// same_pairs(buffer, buffer) compares two that have the same kinds.
static PyObject *same_pairs(PyObject *, PyObject *arguments) {
    PyObject *first, *second;
    const Buffer *a, *b;
    if (!PyArg_ParseTuple(arguments, "OO", &first, &second) ||
        !(a = PyCapsule_GetPointer(first, NULL)) || !(b = PyCapsule_GetPointer(second, NULL))) {
        return NULL;
    }
    return PyBool_FromLong(a->size == b->size && have_same_items(&a->sides[0], &b->sides[0]) &&
                           have_same_items(&a->sides[1], &b->sides[1]));
}

// use_classes(Row, Decimal, row_class, converter, Fields) comes before all else here.
static PyObject *use_classes(PyObject *, PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "OOOOO", &classes.row, &classes.decimal, &classes.row_class,
                          &classes.converter, &classes.fields) ||
        !(classes.dates = PyCapsule_Import("datetime.datetime_CAPI", 0))) {
        return NULL;
    }
    Py_IncRef(arguments);
    return Py_None;
}

PyMethodDef buffer_functions[] = {
    {"buffer", new_buffer, METH_VARARGS, NULL},       {"append", append, METH_VARARGS, NULL},
    {"extend", extend, METH_VARARGS, NULL},           {"is_full", is_full, METH_VARARGS, NULL},
    {"same_pairs", same_pairs, METH_VARARGS, NULL},   {"take", take, METH_VARARGS, NULL},
    {"use_classes", use_classes, METH_VARARGS, NULL}, {0},
};
