// What mrhost_word.py cannot do in Python: a 64-bit machine's `hash`, and its C type `long` in
// `struct`, `array` and `memoryview`.

#include <stdarg.h>
#include <string.h>

#include "runtime.h"

#define NARROW_MODULUS INT32_MAX
#define WIDE_MODULUS ((1LL << 61) - 1)

// The function `wide_hash` of mrhost_word.py, once `widen` has been called.
static PyObject *hash_in_python;

static inline bool starts_with(PyObject *text, const char *prefix) {
    PyASCIIObject *plain = (PyASCIIObject *)text;
    bool is_ascii = (plain->state & COMPACT_ASCII) == COMPACT_ASCII;
    const char *bytes = is_ascii ? plain->ascii : PyUnicode_AsUTF8AndSize(text, NULL);
    if (!bytes) {
        PyErr_Clear();
    }
    return bytes && bytes[0] == prefix[0] && strncmp(bytes, prefix, strlen(prefix)) == 0;
}

// Gives null for a frame that does not run one of the job's own files.
static PyCodeObject *job_code(PyFrame *frame) {
    PyCodeObject *code = frame ? (PyCodeObject *)(frame->executable & ~3) : NULL;
    bool is_code = code && code->base.type == &PyCode_Type;
    return is_code && starts_with(code->file, "/python/job/") ? code : NULL;
}

// A `__hash__` method needs the interpreter's own hashes, so that a dict finds its object under an
// equal tuple or number.
static bool is_for_job(void) {
    if (!hash_in_python || hash_methods_running > 0) {
        return false;
    }
    PyFrame *first = PyThreadState_Get()->frame, *frame = first;
    for (PyCodeObject *code; (code = job_code(frame)); frame = frame->previous) {
        if (starts_with(code->name, "__hash__")) {
            return false;
        }
    }
    return frame != first;
}

// Python salts the hash of text, so any 64 bits will do. These reduce to the interpreter's own hash
// if a `__hash__` method returns them.
static PyObject *hash_text(PyObject *text) {
    int64_t narrow = PyObject_Hash(text);
    if (narrow == 0 || narrow >= NARROW_MODULUS || narrow <= -NARROW_MODULUS) {
        return PyLong_FromLongLong(narrow);
    }
    PyASCIIObject *header = (PyASCIIObject *)text;
    bool is_ascii = (header->state & COMPACT_ASCII) == COMPACT_ASCII;
    const char *bytes = is_ascii ? header->ascii : ((PyCompactUnicodeObject *)text)->characters;
    // The other 32 bits are FNV-1a's.
    uint32_t other = 2166136261;
    for (size_t left = header->length * (header->state >> WIDTH_SHIFT & 7); left > 0; left--) {
        other = (other ^ (uint8_t)*bytes++) * 16777619;
    }
    int64_t multiple = (int64_t)other * NARROW_MODULUS;
    return PyLong_FromLongLong(narrow < 0 ? narrow - multiple : narrow + multiple);
}

static PyObject *wide_hash(PyObject *, PyObject *value);

// Takes the reference to `hash`, which may be null after an error.
static bool take_hash(PyObject *hash, uint64_t *word) {
    *word = hash ? PyLong_AsLongLongAndOverflow(hash, &(int){0}) : 0;
    Py_XDECREF(hash);
    return hash != NULL;
}

// CPython hashes a tuple with a round of xxHash for each item, and these are its 64-bit primes.
static PyObject *hash_tuple(PyObject *tuple) {
    const uint64_t first = 11400714785074694791u, second = 14029467366897019727u,
                   fifth = 2870177450012600261u;
    uint64_t state = fifth, lane;
    for (int32_t index = 0; index < tuple_size(tuple); index++) {
        if (!take_hash(wide_hash(NULL, tuple_items(tuple)[index]), &lane)) {
            return NULL;
        }
        state = __builtin_rotateleft64(state + lane * second, 31) * first;
    }
    state += tuple_size(tuple) ^ fifth ^ 3527539;
    return PyLong_FromLongLong(state == UINT64_MAX ? 1546275796 : state);
}

// wide_hash(value) is `hash` on a 64-bit machine.
static PyObject *wide_hash(PyObject *, PyObject *value) {
    if (value->type == &PyUnicode_Type) {
        return hash_text(value);
    }
    if (value->type == &PyTuple_Type) {
        return hash_tuple(value);
    }
    if (value->type == &PyLong_Type) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (!overflow) {
            number %= WIDE_MODULUS;
            return PyLong_FromLongLong(number == -1 ? -2 : number);
        }
    }
    return PyObject_CallOneArg(hash_in_python, value);
}

static PyObject *builtin_hash(PyObject *, PyObject *value) {
    bool is_small = value->type == &PyLong_Type && ((PyLongObject *)value)->tag < TWO_DIGITS;
    if (!is_small && is_for_job()) {
        PyObject *hash = wide_hash(NULL, value);
        bool is_text = value->type == &PyUnicode_Type || value->type == &PyBytes_Type;
        return hash && !is_text ? remember_hash(hash, value) : hash;
    }
    int32_t hash = PyObject_Hash(value);
    return hash == -1 ? NULL : PyLong_FromLong(hash);
}

// `random.seed` takes the hash of a float, and makes an unsigned number of it in a second call.
static uint64_t seed;

static int32_t hash_seed(PyObject *value) {
    PyObject *hash = hash_in_python ? wide_hash(NULL, value) : builtin_hash(NULL, value);
    return take_hash(hash, &seed) ? 0 : -1;
}

static PyObject *hashed_seed(size_t) {
    return Py_BuildValue("K", seed);
}

WRAP_IN(random_seed, PyObject_Hash, hash_seed)
WRAP_IN(random_seed, PyLong_FromSize_t, hashed_seed)

// Packages keep the narrow `long`, since their C may read the items.
static int wide_code(int code) {
    return (code == 'l' || code == 'L') && is_for_job() ? code + ('q' - 'l') : code;
}

static int parse_array(PyObject *arguments, const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    int *code = va_arg(rest, int *);
    PyObject **items = va_arg(rest, PyObject **);
    va_end(rest);
    if (!PyArg_ParseTuple(arguments, format, code, items)) {
        return false;
    }
    *code = wide_code(*code);
    return true;
}

static PyObject *encode_cast(PyObject *format) {
    PyObject *bytes = PyUnicode_AsASCIIString(format);
    const char *text = bytes ? PyBytes_AsString(bytes) : "";
    text += text[0] == '@';
    char code = wide_code(text[0]);
    if (code == text[0] || text[1]) {
        return bytes;
    }
    Py_XDECREF(bytes);
    return PyBytes_FromStringAndSize(&code, 1);
}

WRAP_IN(array_new, PyArg_ParseTuple, parse_array)
WRAP_IN(cast_to_1D, PyUnicode_AsASCIIString, encode_cast)

// widen_code(narrow, wide) takes two Structs of one code each, and gives the first code the size
// and the functions of the second.
static PyObject *widen_code(PyObject *, PyObject *arguments) {
    PyStructObject *narrow, *wide;
    if (!PyArg_ParseTuple(arguments, "OO", &narrow, &wide)) {
        return NULL;
    }
    (*narrow->codes)->layout = (*wide->codes)->layout;
    return Py_None;
}

// widen_hash(hash, wide_hash) changes the builtin in place, so that it stays a builtin.
static PyObject *widen_hash(PyObject *, PyObject *arguments) {
    PyCFunctionObject *builtin;
    if (!PyArg_ParseTuple(arguments, "OO", &builtin, &hash_in_python)) {
        return NULL;
    }
    Py_INCREF(hash_in_python);
    builtin->method->function = builtin_hash;
    return Py_None;
}

// wide_len(items) is `len`, also for a range of 2^31 numbers or more.
static PyObject *wide_len(PyObject *, PyObject *items) {
    if (items->type == &PyRange_Type) {
        Py_INCREF(((PyRangeObject *)items)->length);
        return ((PyRangeObject *)items)->length;
    }
    int32_t length = PyObject_Size(items);
    return length < 0 ? NULL : PyLong_FromLong(length);
}

PyMethodDef word_functions[] = {
    {"wide_hash", wide_hash, METH_O, NULL},
    {"wide_len", wide_len, METH_O, NULL},
    {"widen_code", widen_code, METH_VARARGS, NULL},
    {"widen_hash", widen_hash, METH_VARARGS, NULL},
    {0},
};
