// Lets an object keep what `hash` gave its job for a tuple or a number, and return it later from
// `__hash__`. That hash has 64 bits, and says nothing of the 32 that a dict files the tuple under.
// So the value is remembered for as long as the job holds on to its hash.

#include "runtime.h"

#define LEAST_CAPACITY 256

int hash_methods_running;

// This maps each hash to a list of the very `int` that the job got, and the values with that hash.
static PyObject *kept;
static int32_t count, capacity = LEAST_CAPACITY;
// This is the list for the number that a `__hash__` has just returned, if there is one.
static PyObject *returned;

static int32_t list_size(PyObject *list) {
    return ((PyListObject *)list)->size;
}

static PyObject *list_item(PyObject *list, int32_t index) {
    return ((PyListObject *)list)->items[index];
}

// Gives the remembered value that `object` equals, or null. An `__eq__` may well fail on a tuple.
static PyObject *find_equal(PyObject *list, PyObject *object) {
    // An `__eq__` that hashes its object must not start another search.
    static bool is_comparing;
    PyObject *found = NULL;
    if (!is_comparing) {
        is_comparing = true;
        for (int32_t index = 1; !found && index < list_size(list); index++) {
            int is_equal = PyObject_RichCompareBool(object, list_item(list, index), Py_EQ);
            found = is_equal > 0 ? list_item(list, index) : NULL;
            PyErr_Clear();
        }
        is_comparing = false;
    }
    return found;
}

// The dict and the list each hold a hash, so a third reference is the job's.
static bool forget_unused(void) {
    PyObject *used = PyDict_New(), *hash, *list;
    count = 0;
    for (int32_t cursor = 0; used && kept && PyDict_Next(kept, &cursor, &hash, &list);) {
        if (hash->references > 2) {
            count++;
            if (PyDict_SetItem(used, hash, list) < 0) {
                Py_XDECREF(used);
                return false;
            }
        }
    }
    if (!used) {
        return false;
    }
    capacity = 2 * count + LEAST_CAPACITY;
    PyObject *old = kept;
    kept = used;
    Py_XDECREF(old);
    return true;
}

PyObject *remember_hash(PyObject *hash, PyObject *value) {
    int overflow;
    int64_t wide = PyLong_AsLongLongAndOverflow(hash, &overflow);
    // A hash this small is the interpreter's own, unless it is the residue of a large number.
    if (wide == (int32_t)wide && (!PyNumber_Check(value) || wide == PyObject_Hash(value))) {
        return hash;
    }
    PyObject *list = NULL, *same = NULL;
    if (!PyErr_Occurred() && ((kept && count < capacity) || forget_unused())) {
        list = PyDict_GetItemWithError(kept, hash);
        if (list) {
            Py_INCREF(list);
            bool is_noted = find_equal(list, value) || PyList_Append(list, value) == 0;
            same = is_noted ? list_item(list, 0) : NULL;
        } else if ((list = Py_BuildValue("[OO]", hash, value))) {
            count++;
            same = PyDict_SetItem(kept, hash, list) == 0 ? hash : NULL;
        }
    }
    Py_IncRef(same);
    Py_XDECREF(list);
    Py_XDECREF(hash);
    return same;
}

static int32_t note_returned(PyObject *hash) {
    returned = kept && hash->type == &PyLong_Type ? PyDict_GetItemWithError(kept, hash) : NULL;
    return PyLong_AsSsize_t(hash);
}

WRAP_IN(slot_tp_hash, PyLong_AsSsize_t, note_returned)

// CPython calls this for each object whose class has a `__hash__` in Python.
WRAP(int32_t, slot_tp_hash, PyObject *object) {
    hash_methods_running++;
    int32_t hash = __real_slot_tp_hash(object);
    hash_methods_running--;
    PyObject *list = returned;
    returned = NULL;
    if (list && hash != -1) {
        // Any other object keeps the hash that it has in a task that never saw the value.
        Py_INCREF(list);
        PyObject *value = find_equal(list, object);
        hash = value ? PyObject_Hash(value) : hash;
        Py_XDECREF(list);
    }
    return hash;
}
