// Converts between the indices that Python sees, which are int64, and those of NumPy's C, which
// have a pointer's 32 bits. The type of the latter is NPY_LONG, which has no other use.

#define NPY_NO_DEPRECATED_API NPY_API_VERSION
#define _MULTIARRAYMODULE

#include <Python.h>

#include "numpy/arrayobject.h"

#include "common.h"

// Takes the reference to `result`, which is an array, a tuple of them, or null after an error.
NPY_NO_EXPORT PyObject *npy_widen_indices(PyObject *result) {
    if (result && PyTuple_CheckExact(result)) {
        PyObject *tuple = PyTuple_New(PyTuple_GET_SIZE(result));
        for (Py_ssize_t place = 0; tuple && place < PyTuple_GET_SIZE(result); place++) {
            PyObject *item = npy_widen_indices(Py_NewRef(PyTuple_GET_ITEM(result, place)));
            PyTuple_SET_ITEM(tuple, place, item);
            if (!item) {
                Py_CLEAR(tuple);
            }
        }
        Py_SETREF(result, tuple);
    } else if (result && PyArray_Check(result)) {
        PyArrayObject *array = (PyArrayObject *)result;
        if (PyArray_TYPE(array) == NPY_INTP) {
            Py_SETREF(result, PyArray_FromArray(array, PyArray_DescrFromType(NPY_INT64), 0));
        }
    } else if (result && PyArray_IsScalar(result, Long)) {
        Py_SETREF(result, PyObject_CallOneArg((PyObject *)&PyInt64ArrType_Type, result));
    }
    return result;
}

NPY_NO_EXPORT int npy_has_wide_indices(PyArrayObject *array) {
    return PyArray_ISINTEGER(array) && !PyArray_CanCastSafely(PyArray_TYPE(array), NPY_INTP);
}

// Raises IndexError for a number that a cast to 32 bits would change.
NPY_NO_EXPORT int npy_check_indices(PyArrayObject *array) {
    int flags = NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST | NPY_ARRAY_ENSUREARRAY;
    PyObject *wide = PyArray_FromArray(array, PyArray_DescrFromType(NPY_INT64), flags);
    if (!wide) {
        return -1;
    }
    const npy_int64 *index = PyArray_DATA((PyArrayObject *)wide);
    const npy_int64 *end = index + PyArray_SIZE((PyArrayObject *)wide);
    while (index < end && *index == (npy_intp)*index) {
        index++;
    }
    int status = index < end ? -1 : 0;
    if (status < 0) {
        PyErr_Format(PyExc_IndexError, "index %lld is out of bounds for a 32-bit machine", *index);
    }
    Py_DECREF(wide);
    return status;
}

// Takes the reference to `array`. This is for the places that would cast it as they iterate.
NPY_NO_EXPORT PyArrayObject *npy_narrow_indices(PyArrayObject *array) {
    if (npy_has_wide_indices(array)) {
        PyArray_Descr *narrow = PyArray_DescrFromType(NPY_INTP);
        Py_SETREF(array, (PyArrayObject *)PyArray_FromArray(array, narrow, NPY_ARRAY_ENSUREARRAY));
    }
    return array;
}
