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
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} PyMemAllocatorEx;

enum {
    METH_VARARGS = 1,
    PYMEM_DOMAIN_MEM = 1,
    PYMEM_DOMAIN_OBJ = 2,
    // Of PyASCIIObject.state: the characters are ASCII, and follow the header.
    COMPACT_ASCII = 3 << 5,
    IMMORTAL = 1 << 30,
};

extern PyTypeObject PyBool_Type, PyBytes_Type, PyFloat_Type, PyLong_Type, PyTuple_Type,
    PyUnicode_Type;
extern PyObject _Py_NoneStruct, *PyExc_OSError, *PyExc_ValueError;
#define Py_None (&_Py_NoneStruct)

void Py_InitializeEx(int install_signal_handlers);
void Py_IncRef(PyObject *);
void _Py_Dealloc(PyObject *);
void *PyThreadState_Get(void);
void PyMem_SetAllocator(int domain, PyMemAllocatorEx *);
int PyType_IsSubtype(PyTypeObject *, PyTypeObject *);

PyObject *PyImport_AddModule(const char *);
PyObject *PyImport_ImportModule(const char *);
int PyModule_AddFunctions(PyObject *, PyMethodDef *);
int PyArg_ParseTuple(PyObject *, const char *format, ...);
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
PyObject *PyObject_CallFunction(PyObject *, const char *format, ...);
PyObject *PyObject_CallMethod(PyObject *, const char *name, const char *format, ...);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
PyObject *PyObject_GetIter(PyObject *);
PyObject *PyIter_Next(PyObject *);
int PyObject_GetBuffer(PyObject *, Py_buffer *, int flags);
void PyBuffer_Release(Py_buffer *);

PyObject *PyCapsule_New(void *, const char *name, void (*destroy)(PyObject *));
void *PyCapsule_GetPointer(PyObject *, const char *name);
PyObject *PyList_New(int32_t);
int PyList_SetItem(PyObject *, int32_t, PyObject *);
int PyList_Append(PyObject *, PyObject *);
PyObject *PyBytes_FromStringAndSize(const char *, int32_t);
char *PyBytes_AsString(PyObject *);
int32_t PyBytes_Size(PyObject *);
PyObject *PyUnicode_DecodeUTF8(const char *, int32_t, const char *errors);
PyObject *PyUnicode_AsEncodedString(PyObject *, const char *encoding, const char *errors);
PyObject *PyLong_FromLong(long);
PyObject *PyLong_FromUnsignedLong(unsigned long);
unsigned long PyLong_AsUnsignedLongMask(PyObject *);
long long PyLong_AsLongLongAndOverflow(PyObject *, int *overflow);
double PyFloat_AsDouble(PyObject *);

#pragma GCC visibility pop

static inline void Py_XDECREF(PyObject *object) {
    if (object && object->references < IMMORTAL && --object->references == 0) {
        _Py_Dealloc(object);
    }
}

static inline bool is_instance(PyObject *object, PyTypeObject *type) {
    return object->type == type || PyType_IsSubtype(object->type, type);
}
