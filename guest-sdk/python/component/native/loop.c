// The batch loop: calls a job's method for each record, and packs what it yields into columns.
//
// A pair that the buffer refuses goes to `BatchWriter.add` in Python, which makes a buffer for
// wider types or says what is wrong.

#include "columns.h"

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
    uint32_t *records_begun = show_records_begun();
    while (iterator && (record = PyIter_Next(iterator))) {
        PyObject *traced = trace == Py_None ? Py_None : PyObject_CallFunction(trace, "l", index);
        bool is_done = traced && process(method, record, &output);
        Py_XDECREF(traced);
        Py_XDECREF(record);
        if (!is_done) {
            break;
        }
        index++, ++*records_begun;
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

PyMethodDef loop_functions[] = {{"feed", feed, METH_VARARGS, NULL}, {0}};
