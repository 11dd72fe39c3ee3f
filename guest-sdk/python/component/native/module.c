// What `mrhost_abi` and `mrhost_entry` cannot do in Python: touch raw memory and call the host.

#include <stdlib.h>
#include <string.h>
#include <wasi/libc-environ.h>

#include "runtime.h"

// The flat arguments of the export or import that is being called, one in each slot. An import's
// result replaces the first.
PUBLIC uint64_t mrhost_arguments[17];

// call(name, slots) calls an import, and gives its flat result.
static PyObject *call(PyObject *, PyObject *arguments) {
    const char *name, *slots;
    int32_t length;
    if (!PyArg_ParseTuple(arguments, "sy#", &name, &slots, &length)) {
        return NULL;
    }
    void (*import)(void) = find_symbol("wit", name);
    if (!import || (size_t)length > sizeof mrhost_arguments) {
        return PyErr_Format(PyExc_ValueError, "cannot call %s", name);
    }
    memcpy(mrhost_arguments, slots, length);
    import();
    show_memory();
    return Py_BuildValue("K", mrhost_arguments[0]);
}

// slots() gives the arguments of the export that has just been called.
static PyObject *slots(PyObject *, PyObject *) {
    return PyBytes_FromStringAndSize((char *)mrhost_arguments, sizeof mrhost_arguments);
}

// claim(address, length) copies and frees what the host has put in memory.
static PyObject *claim(PyObject *, PyObject *arguments) {
    char *data;
    int32_t length;
    if (!PyArg_ParseTuple(arguments, "In", &data, &length)) {
        return NULL;
    }
    PyObject *bytes = PyBytes_FromStringAndSize(data, length);
    if (length > 0) {
        free(data);
    }
    return bytes;
}

// peek(address, length) copies memory.
static PyObject *peek(PyObject *, PyObject *arguments) {
    char *data;
    int32_t length;
    bool is_parsed = PyArg_ParseTuple(arguments, "In", &data, &length);
    return is_parsed ? PyBytes_FromStringAndSize(data, length) : NULL;
}

// address(buffer) holds while the object lives and keeps its size.
static PyObject *address(PyObject *, PyObject *arguments) {
    Py_buffer buffer;
    if (!PyArg_ParseTuple(arguments, "y*", &buffer)) {
        return NULL;
    }
    PyObject *number = PyLong_FromUnsignedLong((uintptr_t)buffer.data);
    PyBuffer_Release(&buffer);
    return number;
}

// environment() gives this instance's variables, where `os.environ` has the snapshot's.
static PyObject *environment(PyObject *, PyObject *) {
    PyObject *entries = PyList_New(0);
    for (char **entry = __wasilibc_get_environ(); entries && entry && *entry; entry++) {
        PyObject *bytes = PyBytes_FromStringAndSize(*entry, strlen(*entry));
        bool is_added = bytes && PyList_Append(entries, bytes) == 0;
        Py_XDECREF(bytes);
        if (!is_added) {
            Py_XDECREF(entries);
            return NULL;
        }
    }
    return entries;
}

static PyObject *fix_entropy(PyObject *, PyObject *arguments) {
    int is_fixed;
    if (!PyArg_ParseTuple(arguments, "p", &is_fixed)) {
        return NULL;
    }
    is_entropy_fixed = is_fixed;
    return Py_None;
}

// reserve(size) sets memory aside, and frees what was set aside before.
static PyObject *reserve(PyObject *, PyObject *arguments) {
    static void *volatile reserved;
    int32_t size;
    if (!PyArg_ParseTuple(arguments, "n", &size)) {
        return NULL;
    }
    free(reserved);
    free(unwinding_reserve);
    reserved = size ? malloc(size) : NULL;
    unwinding_reserve = size ? malloc(size / 8) : NULL;
    return Py_None;
}

// WASI has no dup, and NumPy reads files through one.
static PyObject *dup_descriptor(PyObject *, PyObject *arguments) {
    int descriptor;
    if (!PyArg_ParseTuple(arguments, "i", &descriptor)) {
        return NULL;
    }
    descriptor = duplicate(descriptor);
    return descriptor < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(descriptor);
}

PyMethodDef abi_functions[] = {
    {"call", call, METH_VARARGS, NULL},
    {"slots", slots, METH_VARARGS, NULL},
    {"claim", claim, METH_VARARGS, NULL},
    {"peek", peek, METH_VARARGS, NULL},
    {"address", address, METH_VARARGS, NULL},
    {"environment", environment, METH_VARARGS, NULL},
    {"fix_entropy", fix_entropy, METH_VARARGS, NULL},
    {"reserve", reserve, METH_VARARGS, NULL},
    {"dup", dup_descriptor, METH_VARARGS, NULL},
    {0},
};
