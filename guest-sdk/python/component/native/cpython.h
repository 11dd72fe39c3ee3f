// The part of CPython 3.14's ABI for wasm32 that this library uses. Declaring it here spares a job
// without C packages the download of CPython's headers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

typedef struct PyTypeObject PyTypeObject;

typedef struct {
    int32_t references;
    PyTypeObject *type;
} PyObject;

typedef struct {
    PyObject base;
    int32_t size;
    int32_t hash;
    PyObject *items[];
} PyTupleObject;

typedef struct {
    PyObject base;
    int32_t length;
    int32_t hash;
    uint32_t state;
    char ascii[];
} PyASCIIObject;

// Any other object of the exact type `str`.
typedef struct {
    PyObject base;
    uint32_t unused[5];
    char characters[];
} PyCompactUnicodeObject;

typedef struct {
    PyObject base;
    int32_t size;
    PyObject **items;
} PyListObject;

typedef struct {
    PyObject base;
    // The number of digits times 8, plus 0, 1 or 2 for a positive number, zero or a negative one.
    uint32_t tag;
    uint32_t digits[];
} PyLongObject;

// A date is the same up to the first four bytes of `data`.
typedef struct {
    PyObject base;
    int32_t hash;
    bool has_zone;
    // The year in two bytes, month, day, hour, minute, second, and the microsecond in three.
    uint8_t data[10];
    uint8_t fold;
    // Is there only if `has_zone`.
    PyObject *zone;
} PyDateTime_DateTime;

typedef struct {
    PyObject base;
    int32_t hash;
    int days, seconds, micros;
} PyDateTime_Delta;

typedef struct {
    PyTypeObject *date, *datetime, *time, *delta, *tzinfo;
    PyObject *utc;
    PyObject *(*new_date)(int year, int month, int day, PyTypeObject *);
    PyObject *(*new_datetime)(int year, int month, int day, int hour, int minute, int second,
                              int microsecond, PyObject *zone, PyTypeObject *);
    void *new_time;
    PyObject *(*new_delta)(int days, int seconds, int micros, int normalizes, PyTypeObject *);
} PyDateTime_CAPI;

typedef struct {
    void *data;
    PyObject *owner;
    int32_t length;
    int32_t unused[8];
} Py_buffer;

typedef struct {
    const char *name;
    PyObject *(*function)(PyObject *module, PyObject *arguments);
    int flags;
    const char *doc;
} PyMethodDef;

typedef struct {
    PyObject base;
    PyMethodDef *method;
} PyCFunctionObject;

typedef struct {
    PyObject base;
    PyObject *start, *stop, *step, *length;
} PyRangeObject;

// A `struct.Struct`. Each of its codes starts with a pointer into the module's table of formats.
typedef struct {
    PyObject base;
    int32_t size, length;
    struct {
        char code;
        struct {
            int32_t size, alignment;
            void *unpack, *pack;
        } layout;
    } **codes;
} PyStructObject;

typedef struct {
    PyObject base;
    uint32_t unused[18];
    PyObject *file, *name;
} PyCodeObject;

typedef struct PyFrame {
    // The low bits are tags.
    uintptr_t executable;
    struct PyFrame *previous;
} PyFrame;

typedef struct {
    uint32_t unused[13];
    PyFrame *frame;
} PyThreadState;

typedef struct {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} PyMemAllocatorEx;

enum {
    METH_VARARGS = 1,
    METH_O = 8,
    Py_EQ = 2,
    PYMEM_DOMAIN_MEM = 1,
    PYMEM_DOMAIN_OBJ = 2,
    // Of PyASCIIObject.state: the characters are ASCII, and follow the header.
    COMPACT_ASCII = 3 << 5,
    // Of PyASCIIObject.state: three bits from here on give the bytes of a character.
    WIDTH_SHIFT = 2,
    IMMORTAL = 1 << 30,
    // Of PyLongObject.tag.
    TWO_DIGITS = 2 << 3,
};

extern PyTypeObject PyBool_Type, PyBytes_Type, PyCode_Type, PyDict_Type, PyFloat_Type,
    PyFrozenSet_Type, PyList_Type, PyLong_Type, PyRange_Type, PySet_Type, PySlice_Type,
    PySuper_Type, PyTuple_Type, PyType_Type, PyUnicode_Type;
extern PyObject _Py_NoneStruct, _Py_TrueStruct, *PyExc_BaseException, *PyExc_BaseExceptionGroup,
    *PyExc_Exception, *PyExc_IndexError, *PyExc_KeyError, *PyExc_LookupError, *PyExc_MemoryError,
    *PyExc_OSError, *PyExc_RecursionError, *PyExc_StopIteration, *PyExc_ValueError;
#define Py_None (&_Py_NoneStruct)
#define Py_True (&_Py_TrueStruct)

void Py_InitializeEx(int install_signal_handlers);
void Py_IncRef(PyObject *);
void _Py_Dealloc(PyObject *);
PyThreadState *PyThreadState_Get(void);
int PyGILState_Ensure(void);
void PyGILState_Release(int);
void PyMem_SetAllocator(int domain, PyMemAllocatorEx *);
PyObject *_PyType_Lookup(PyTypeObject *, PyObject *name);
int PyType_IsSubtype(PyTypeObject *, PyTypeObject *);
PyObject *PyDescr_NewMethod(PyTypeObject *, PyMethodDef *);
PyObject *PyType_GenericAlloc(PyTypeObject *, int32_t items);

PyObject *PyImport_AddModule(const char *);
PyObject *PyImport_ImportModule(const char *);
int PyModule_AddFunctions(PyObject *, PyMethodDef *);
int PyArg_ParseTuple(PyObject *, const char *format, ...);
int PyArg_ParseTupleAndKeywords(PyObject *, PyObject *, const char *format, char **names, ...);
int _Py_convert_optional_to_ssize_t(PyObject *, void *size);
PyObject *Py_BuildValue(const char *format, ...);

PyObject *PyErr_Occurred(void);
PyObject *PyErr_NoMemory(void);
PyObject *PyErr_Format(PyObject *type, const char *format, ...);
PyObject *PyErr_SetFromErrno(PyObject *type);
PyObject *PyErr_GetRaisedException(void);
void PyErr_SetRaisedException(PyObject *);
void PyErr_Clear(void);
void PyErr_Print(void);

PyObject *PyObject_Vectorcall(PyObject *, PyObject *const *arguments, size_t count, PyObject *);
PyObject *PyObject_VectorcallMethod(PyObject *name, PyObject *const *, size_t count, PyObject *);
PyObject *PyObject_Call(PyObject *, PyObject *arguments, PyObject *keywords);
PyObject *PyObject_CallOneArg(PyObject *, PyObject *argument);
PyObject *PyObject_CallFunction(PyObject *, const char *format, ...);
PyObject *PyObject_CallMethod(PyObject *, const char *name, const char *format, ...);
PyObject *PyObject_GetItem(PyObject *, PyObject *key);
PyObject *PyObject_GetAttr(PyObject *, PyObject *name);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
int PyObject_HasAttr(PyObject *, PyObject *name);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
int32_t PyObject_Hash(PyObject *);
int PyObject_RichCompareBool(PyObject *, PyObject *, int comparison);
int32_t PyObject_Size(PyObject *);
PyObject *PyObject_Str(PyObject *);
PyObject *PyObject_GetIter(PyObject *);
PyObject *PyIter_Next(PyObject *);
int PyObject_GetBuffer(PyObject *, Py_buffer *, int flags);
void PyBuffer_Release(Py_buffer *);

PyObject *PyCapsule_New(void *, const char *name, void (*destroy)(PyObject *));
void *PyCapsule_GetPointer(PyObject *, const char *name);
void *PyCapsule_Import(const char *name, int unused);
PyObject *PyTuple_New(int32_t);
PyObject *PyDict_New(void);
PyObject *PyDict_Copy(PyObject *);
PyObject *PyDict_GetItemWithError(PyObject *, PyObject *key);
int PyDict_SetItem(PyObject *, PyObject *key, PyObject *value);
int PyDict_Next(PyObject *, int32_t *cursor, PyObject **key, PyObject **value);
PyObject *PyList_New(int32_t);
PyObject *PyList_GetSlice(PyObject *, int32_t start, int32_t end);
int PyList_Append(PyObject *, PyObject *);
int PyList_Clear(PyObject *);
PyObject *PySet_New(PyObject *iterable);
int PySet_Add(PyObject *, PyObject *);
PyObject *PyBytes_FromStringAndSize(const char *, int32_t);
char *PyBytes_AsString(PyObject *);
int32_t PyBytes_Size(PyObject *);
PyObject *PyUnicode_DecodeUTF8(const char *, int32_t, const char *errors);
PyObject *PyUnicode_AsEncodedString(PyObject *, const char *encoding, const char *errors);
const char *PyUnicode_AsUTF8AndSize(PyObject *, int32_t *size);
PyObject *PyUnicode_AsASCIIString(PyObject *);
PyObject *PyUnicode_InternFromString(const char *);
void PyUnicode_InternInPlace(PyObject **);
PyObject *PyBool_FromLong(long);
PyObject *PyLong_FromLong(long);
PyObject *PyLong_FromLongLong(long long);
PyObject *PyLong_FromUnsignedLong(unsigned long);
PyObject *PyLong_FromSize_t(size_t);
int PyNumber_Check(PyObject *);
int32_t PyNumber_AsSsize_t(PyObject *, PyObject *overflow_error);
int32_t PyLong_AsSsize_t(PyObject *);
unsigned long PyLong_AsUnsignedLongMask(PyObject *);
long long PyLong_AsLongLongAndOverflow(PyObject *, int *overflow);
PyObject *PyFloat_FromDouble(double);
double PyFloat_AsDouble(PyObject *);

#pragma GCC visibility pop

static inline void Py_INCREF(PyObject *object) {
    object->references += object->references < IMMORTAL;
}

static inline void Py_XDECREF(PyObject *object) {
    if (object && object->references < IMMORTAL && --object->references == 0) {
        _Py_Dealloc(object);
    }
}

static inline bool is_instance(PyObject *object, PyTypeObject *type) {
    return object->type == type || PyType_IsSubtype(object->type, type);
}

static inline int32_t tuple_size(PyObject *tuple) {
    return ((PyTupleObject *)tuple)->size;
}

static inline PyObject **tuple_items(PyObject *tuple) {
    return ((PyTupleObject *)tuple)->items;
}
