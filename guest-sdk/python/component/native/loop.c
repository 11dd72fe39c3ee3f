// The batch loop: calls a job's method for each record, and packs what it yields into columns.
//
// It knows str, bytes, int, float, tuples of those and None, in the types that a buffer was made
// for. Every other pair goes to `Writer.add` in Python, which writes it or says what is wrong.

#include <stdlib.h>
#include <string.h>

#include "runtime.h"

#define BATCH_BYTES (64 << 10)

typedef struct {
    char *data;
    size_t length, capacity;
} Bytes;

typedef struct {
    // s for str, b for bytes, i for int, f for float.
    char kind;
    Bytes data, ends;
} Column;

typedef struct {
    bool is_tuple;
    int count;
} Side;

typedef struct {
    // The key and the value. With no column and no tuple, a side is None.
    Side sides[2];
    size_t rows, size;
    Column columns[];
} Buffer;

typedef enum { REFUSED, ADDED, FULL } Outcome;

__attribute__((noinline)) static bool grow(Bytes *bytes, size_t more) {
    size_t capacity = bytes->length + more + BATCH_BYTES / 8 + bytes->length / 2;
    char *data = realloc(bytes->data, capacity);
    if (data) {
        bytes->data = data;
        bytes->capacity = capacity;
    }
    return data != NULL;
}

static inline bool push(Bytes *bytes, const void *data, size_t length) {
    if (bytes->capacity - bytes->length < length && !grow(bytes, length)) {
        return false;
    }
    memcpy(bytes->data + bytes->length, data, length);
    bytes->length += length;
    return true;
}

static inline bool push_string(Buffer *buffer, Column *column, const char *data, size_t length) {
    uint32_t end = column->data.length + length;
    buffer->size += length;
    return push(&column->data, data, length) && push(&column->ends, &end, sizeof end);
}

static bool push_text(Buffer *buffer, Column *column, PyObject *text) {
    PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    if (!bytes) {
        PyErr_Clear();
        return false;
    }
    bool is_pushed = push_string(buffer, column, PyBytes_AsString(bytes), PyBytes_Size(bytes));
    Py_XDECREF(bytes);
    return is_pushed;
}

static inline bool push_field(Buffer *buffer, Column *column, PyObject *field) {
    buffer->size += 6;
    if (column->kind == 's' && is_instance(field, &PyUnicode_Type)) {
        PyASCIIObject *text = (PyASCIIObject *)field;
        return (text->state & COMPACT_ASCII) == COMPACT_ASCII
                   ? push_string(buffer, column, text->ascii, text->length)
                   : push_text(buffer, column, field);
    }
    if (column->kind == 'i' && field->type != &PyBool_Type && is_instance(field, &PyLong_Type)) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(field, &overflow);
        return !overflow && push(&column->data, &number, sizeof number);
    }
    if (column->kind == 'f' && is_instance(field, &PyFloat_Type)) {
        double number = PyFloat_AsDouble(field);
        return push(&column->data, &number, sizeof number);
    }
    return column->kind == 'b' && is_instance(field, &PyBytes_Type) &&
           push_string(buffer, column, PyBytes_AsString(field), PyBytes_Size(field));
}

static inline PyObject **items_of(PyObject *object, int count) {
    PyTupleObject *tuple = (PyTupleObject *)object;
    return is_instance(object, &PyTuple_Type) && tuple->size == count ? tuple->items : NULL;
}

static inline bool push_side(Buffer *buffer, Side side, Column *columns, PyObject *item) {
    if (!side.is_tuple) {
        return side.count == 0 ? item == Py_None : push_field(buffer, columns, item);
    }
    PyObject **fields = items_of(item, side.count);
    for (int index = 0; fields && index < side.count; index++) {
        if (!push_field(buffer, &columns[index], fields[index])) {
            return false;
        }
    }
    return fields != NULL;
}

static int width(const Buffer *buffer) {
    return buffer->sides[0].count + buffer->sides[1].count;
}

static bool is_number(const Column *column) {
    return column->kind == 'i' || column->kind == 'f';
}

// Takes back the fields of a pair that was refused half way.
static void drop_partial_row(Buffer *buffer) {
    size_t rows = buffer->rows;
    for (Column *column = buffer->columns; column < buffer->columns + width(buffer); column++) {
        if (is_number(column)) {
            column->data.length = rows * 8;
        } else {
            column->ends.length = rows * 4;
            column->data.length = rows ? ((uint32_t *)column->ends.data)[rows - 1] : 0;
        }
    }
}

static inline Outcome push_pair(Buffer *buffer, PyObject *pair) {
    PyObject **items = items_of(pair, 2);
    Column *values = buffer->columns + buffer->sides[0].count;
    if (!items || !push_side(buffer, buffer->sides[0], buffer->columns, items[0]) ||
        !push_side(buffer, buffer->sides[1], values, items[1])) {
        drop_partial_row(buffer);
        return REFUSED;
    }
    buffer->rows++;
    return ++buffer->size < BATCH_BYTES ? ADDED : FULL;
}

static void destroy(PyObject *capsule) {
    Buffer *buffer = PyCapsule_GetPointer(capsule, NULL);
    for (int index = 0; index < width(buffer); index++) {
        free(buffer->columns[index].data.data);
        free(buffer->columns[index].ends.data);
    }
    free(buffer);
}

// buffer(key_kinds, key_is_tuple, value_kinds, value_is_tuple)
static PyObject *new_buffer(PyObject *, PyObject *arguments) {
    const char *kinds[2];
    int is_tuple[2];
    if (!PyArg_ParseTuple(arguments, "spsp", &kinds[0], &is_tuple[0], &kinds[1], &is_tuple[1])) {
        return NULL;
    }
    size_t count = strlen(kinds[0]) + strlen(kinds[1]);
    Buffer *buffer = calloc(1, sizeof(Buffer) + count * sizeof(Column));
    if (!buffer) {
        return PyErr_NoMemory();
    }
    Column *column = buffer->columns;
    for (int side = 0; side < 2; side++) {
        buffer->sides[side] = (Side){is_tuple[side], strlen(kinds[side])};
        for (const char *kind = kinds[side]; *kind; kind++) {
            column++->kind = *kind;
        }
    }
    return PyCapsule_New(buffer, NULL, destroy);
}

// append(buffer, pair) gives an Outcome.
static PyObject *append(PyObject *, PyObject *arguments) {
    PyObject *capsule, *pair;
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &pair)) {
        return NULL;
    }
    Buffer *buffer = PyCapsule_GetPointer(capsule, NULL);
    return buffer ? PyLong_FromLong(push_pair(buffer, pair)) : NULL;
}

static PyObject *take_bytes(Bytes *bytes) {
    PyObject *taken = PyBytes_FromStringAndSize(bytes->data, bytes->length);
    bytes->length = 0;
    if (bytes->capacity > 4 * BATCH_BYTES) {
        free(bytes->data);
        *bytes = (Bytes){0};
    }
    return taken;
}

// take(buffer) empties it, and gives the number of rows and each column's data and ends.
static PyObject *take(PyObject *, PyObject *arguments) {
    PyObject *capsule;
    Buffer *buffer;
    if (!PyArg_ParseTuple(arguments, "O", &capsule) ||
        !(buffer = PyCapsule_GetPointer(capsule, NULL))) {
        return NULL;
    }
    size_t rows = buffer->rows;
    PyObject *columns = PyList_New(width(buffer));
    for (int index = 0; columns && index < width(buffer); index++) {
        Column *column = &buffer->columns[index];
        PyObject *taken = Py_BuildValue("NN", take_bytes(&column->data), take_bytes(&column->ends));
        if (!taken) {
            Py_XDECREF(columns);
            columns = NULL;
        } else {
            PyList_SetItem(columns, index, taken);
        }
    }
    buffer->rows = buffer->size = 0;
    drop_partial_row(buffer);
    return Py_BuildValue("nN", rows, columns);
}

typedef struct {
    PyObject *writer;
    // The writer's `buffer` attribute, which only its methods change. Null while that is None.
    PyObject *capsule;
    Buffer *buffer;
} Output;

static bool find_buffer(Output *output) {
    Py_XDECREF(output->capsule);
    output->capsule = PyObject_GetAttrString(output->writer, "buffer");
    bool has_buffer = output->capsule && output->capsule != Py_None;
    output->buffer = has_buffer ? PyCapsule_GetPointer(output->capsule, NULL) : NULL;
    return !PyErr_Occurred();
}

static bool drain(PyObject *pairs, Output *output) {
    PyObject *iterator = PyObject_GetIter(pairs);
    PyObject *pair;
    bool is_well = iterator != NULL;
    while (is_well && (pair = PyIter_Next(iterator))) {
        Outcome outcome = output->buffer ? push_pair(output->buffer, pair) : REFUSED;
        if (outcome != ADDED) {
            PyObject *result = outcome == FULL
                                   ? PyObject_CallMethod(output->writer, "flush", NULL)
                                   : PyObject_CallMethod(output->writer, "add", "(O)", pair);
            is_well = result && find_buffer(output);
            Py_XDECREF(result);
        }
        Py_XDECREF(pair);
    }
    Py_XDECREF(iterator);
    return !PyErr_Occurred();
}

static bool process(PyObject *method, PyObject *record, Output *output) {
    PyTupleObject *tuple = (PyTupleObject *)record;
    if (record->type != &PyTuple_Type) {
        return PyErr_Format(PyExc_ValueError, "a record must be a tuple of arguments");
    }
    PyObject *pairs = PyObject_Vectorcall(method, tuple->items, tuple->size, NULL);
    bool is_done = pairs && (pairs == Py_None || drain(pairs, output));
    Py_XDECREF(pairs);
    return is_done;
}

// feed(task, method, records, writer, trace) does what `mrhost._task.feed` does.
static PyObject *feed(PyObject *, PyObject *arguments) {
    PyObject *task, *method, *records, *trace, *record;
    Output output = {0};
    if (!PyArg_ParseTuple(arguments, "OOOOO", &task, &method, &records, &output.writer, &trace)) {
        return NULL;
    }
    PyObject *iterator = find_buffer(&output) ? PyObject_GetIter(records) : NULL;
    long index = 0;
    while (iterator && (record = PyIter_Next(iterator))) {
        PyObject *traced = trace == Py_None ? Py_None : PyObject_CallFunction(trace, "l", index);
        bool is_done = traced && process(method, record, &output);
        Py_XDECREF(traced);
        Py_XDECREF(record);
        if (!is_done) {
            break;
        }
        index++;
    }
    PyObject *error = PyErr_GetRaisedException();
    Py_XDECREF(iterator);
    Py_XDECREF(output.capsule);
    if (!error) {
        return Py_None;
    }
    PyObject *number = PyLong_FromLong(index);
    if (!number || PyObject_SetAttrString(task, "failed_at", number) != 0) {
        PyErr_Clear();
    }
    Py_XDECREF(number);
    PyErr_SetRaisedException(error);
    return NULL;
}

// strings(data, ends, is_text) gives a column's items. `ends` is an array of 32-bit numbers.
static PyObject *strings(PyObject *, PyObject *arguments) {
    Py_buffer data, ends;
    int is_text;
    if (!PyArg_ParseTuple(arguments, "y*y*p", &data, &ends, &is_text)) {
        return NULL;
    }
    PyObject *items = PyList_New(ends.length / 4);
    uint32_t start = 0;
    for (int index = 0; items && index < ends.length / 4; index++) {
        uint32_t end = ((uint32_t *)ends.data)[index];
        const char *first = (char *)data.data + start;
        PyObject *item = is_text ? PyUnicode_DecodeUTF8(first, end - start, "surrogateescape")
                                 : PyBytes_FromStringAndSize(first, end - start);
        if (!item) {
            Py_XDECREF(items);
            items = NULL;
        } else {
            PyList_SetItem(items, index, item);
        }
        start = end;
    }
    PyBuffer_Release(&data);
    PyBuffer_Release(&ends);
    return items;
}

PyMethodDef loop_functions[] = {
    {"buffer", new_buffer, METH_VARARGS, NULL}, {"append", append, METH_VARARGS, NULL},
    {"take", take, METH_VARARGS, NULL},         {"feed", feed, METH_VARARGS, NULL},
    {"strings", strings, METH_VARARGS, NULL},   {0},
};
