// Exceptions that the job catches itself. Only the interpreter reports one that it does not.

#include "compiled.h"

Value raised;

static bool is_a(PyTypeObject *type, PyObject *class) {
    return PyType_IsSubtype(type, (PyTypeObject *)class);
}

// A generator changes StopIteration, `suppress` splits a group, and the rest depend on the moment.
static bool is_catchable(PyTypeObject *type) {
    return is_a(type, PyExc_Exception) && !is_a(type, PyExc_StopIteration) &&
           !is_a(type, PyExc_BaseExceptionGroup) && !is_a(type, PyExc_MemoryError) &&
           !is_a(type, PyExc_RecursionError);
}

static Value throw(Value error) {
    bool is_first = !has_failed && arena == &record_arena;
    fail();
    raised = is_first ? error : FAIL;
    return FAIL;
}

Value raise_error(PyObject *class, Value argument) {
    return throw(BOX(K_ERROR, Error, (PyTypeObject *)class, NULL, argument));
}

Value raise_from_python(void) {
    PyObject *object = PyErr_GetRaisedException();
    return object && hold(object) && is_catchable(object->type)
               ? throw(BOX(K_ERROR, Error, object->type, object))
               : fail();
}

void recover(void) {
    has_failed = false, raised = FAIL;
    forget_blame();
}

ENTRY(catch, void) {
    Value error = raised;
    if (error) {
        recover();
    }
    return error;
}

// Gives NULL unless it is a class of exceptions that leaves `isinstance` as it is.
static PyTypeObject *error_class(Value value) {
    PyObject *object = has_kind(value, K_CONSTANT) ? ((Constant *)address_of(value))->object : NULL;
    return object && object->type == &PyType_Type &&
                   is_a((PyTypeObject *)object, PyExc_BaseException)
               ? (PyTypeObject *)object
               : NULL;
}

// The cause is dropped, since only the interpreter shows one.
ENTRY(raise, Value error, Value cause) {
    error = error_class(error) ? rt_call(error, NULL, 0) : error;
    bool is_usual = has_kind(error, K_ERROR) && (cause == NONE || has_kind(cause, K_ERROR));
    return is_usual && is_catchable(class_of(error)) ? throw(error) : fail();
}

ENTRY(matches, Value error, Value classes) {
    Span span = {&classes, 1};
    if (is_tuple(classes)) {
        as_span(classes, &span);
    }
    bool is_found = false;
    for (uint32_t index = 0; index < span.count; index++) {
        PyTypeObject *class = error_class(span.items[index]);
        if (!class) {
            return fail();
        }
        is_found |= PyType_IsSubtype(class_of(error), class);
    }
    return boolean(is_found);
}

NATIVE(suppress) {
    Value classes = rt_tuple(arguments, count);
    return BOX(K_GUARD, Value, classes);
}

ENTRY(suppressed, Value guard) {
    return has_kind(guard, K_GUARD) ? *(Value *)address_of(guard) : fail();
}

const Native error_natives[] = {{"contextlib.suppress", suppress, 0, MAX_ARGUMENTS}, {0}};
