// Turns objects into values and back, so that CPython can do one operation that has no code here.

#include "compiled.h"

#define MAX_DEPTH 40
// Copying a larger constant for each call would cost more than the interpreter does.
#define MOST_COPIED 256
#define MOST_SHARED 32
// These are for `spend`. Each byte of a string costs 1 more.
enum { EXPORT_COST = 40, IMPORT_COST = 60, CALL_COST = 120, DECIMAL_COST = 200 };

// A list, dict or set went to CPython as a copy. If one came back, it might be meant as the same.
static bool has_copied;
static int depth;
// This many more objects may come in.
static uint32_t imports_left = UINT32_MAX;

static bool is_lasting(void) {
    return arena == &lasting_arena;
}

static Value import_text(PyObject *object) {
    const PyASCIIObject *text = (PyASCIIObject *)object;
    int32_t length = text->length;
    bool is_plain = (text->state & COMPACT_ASCII) == COMPACT_ASCII;
    const char *data = is_plain ? text->ascii : NULL;
    if (!is_plain && length <= MAX_LENGTH && !(data = PyUnicode_AsUTF8AndSize(object, &length))) {
        PyErr_Clear();
    }
    return data && length <= MAX_LENGTH ? sized(is_plain ? K_ASCII : K_TEXT, data, length)
                                        : boxed(K_OBJECT, object);
}

static Value import_moment(PyObject *object) {
    const PyDateTime_DateTime *moment = (PyDateTime_DateTime *)object;
    int64_t micros;
    if (moment->fold || (moment->has_zone && moment->zone != classes.dates->utc) ||
        !micros_of(object, moment->has_zone, &micros)) {
        return boxed(K_OBJECT, object);
    }
    return new_wide(moment->has_zone ? K_UTC : K_NAIVE, micros);
}

static Value import_delta(PyObject *object) {
    const PyDateTime_Delta *delta = (PyDateTime_Delta *)object;
    if (abs(delta->days) > 10'000'000) {
        return boxed(K_OBJECT, object);
    }
    return new_wide(K_DELTA,
                    delta->days * MICROS_PER_DAY + delta->seconds * 1'000'000LL + delta->micros);
}

static Value import_decimal(PyObject *object) {
    PyObject *text = PyObject_Str(object);
    int32_t length;
    const char *data = text ? PyUnicode_AsUTF8AndSize(text, &length) : NULL;
    Value decimal = data ? parse_decimal(data, length) : PASS;
    Py_XDECREF(text);
    PyErr_Clear();
    return decimal == PASS ? boxed(K_OBJECT, object) : decimal;
}

static bool import_items(PyObject **objects, Value *items, uint32_t count) {
    for (uint32_t index = 0; items && index < count && !has_failed; index++) {
        items[index] = from_python(objects[index]);
    }
    return items && !has_failed;
}

static Value import_tuple(PyObject *object, const Shape *shape) {
    uint32_t count = tuple_size(object);
    if (count > MAX_LENGTH || (shape && shape->count != count)) {
        return fail();
    }
    Value *items = allocate((count + (shape != NULL)) * sizeof(Value));
    if (items && shape) {
        ((Record *)items)->shape = shape;
    }
    if (!items || !import_items(tuple_items(object), items + (shape != NULL), count)) {
        return FAIL;
    }
    return shape ? boxed(K_RECORD, items) : sized(K_TUPLE, items, count);
}

static Value import_list(const PyListObject *object) {
    Value list = new_list(object->size);
    Vector *vector = address_of(list);
    if (!list || !import_items(object->items, vector->items, object->size)) {
        return FAIL;
    }
    vector->count = object->size, vector->is_frozen = is_lasting();
    return list;
}

static Value import_dict(PyObject *object, const Shape *shape) {
    PyObject *factory = Py_None, *key, *item;
    if (shape) {
        PyObject *parts = PyObject_CallMethod(guide, "parts_of", "(O)", object);
        if (!parts || !hold(parts)) {
            PyErr_Clear();
            return fail();
        }
        object = tuple_items(parts)[0], factory = tuple_items(parts)[1];
    }
    Value dict = new_table(K_DICT, PyObject_Size(object));
    Table *table = address_of(dict);
    for (int32_t cursor = 0; !has_failed && PyDict_Next(object, &cursor, &key, &item);) {
        put_entry(table, from_python(key), from_python(item));
    }
    if (dict) {
        table->shape = shape, table->factory = from_python(factory);
        table->is_frozen = is_lasting();
    }
    return checked(dict);
}

// Only a constant can be a set, and its entries are then in CPython's order.
static Value import_set(PyObject *object) {
    Value set = is_lasting() ? new_table(K_SET, PyObject_Size(object)) : fail();
    Table *table = address_of(set);
    PyObject *items = set ? PyObject_GetIter(object) : NULL, *item;
    while (items && !has_failed && (item = PyIter_Next(items))) {
        put_entry(table, from_python(item), NONE);
        Py_XDECREF(item);
    }
    Py_XDECREF(items);
    if (items) {
        table->is_frozen = table->is_shuffled = true;
        table->shape = object->type == &PySet_Type ? NULL : shape_of(object->type);
    }
    return items ? checked(set) : fail();
}

static Value import_container(PyObject *object) {
    PyTypeObject *type = object->type;
    if (type == &PyTuple_Type) {
        return import_tuple(object, NULL);
    }
    const Shape *shape = type == &PyList_Type || type == &PyDict_Type ? NULL : shape_of(type);
    if (shape && (shape->flavor == ROW || shape->flavor == NAMED)) {
        return import_tuple(object, shape);
    }
    if (has_copied && !is_lasting()) {
        return fail();
    }
    if (type == &PyList_Type) {
        return import_list((PyListObject *)object);
    }
    if (type == &PySet_Type || type == &PyFrozenSet_Type) {
        return import_set(object);
    }
    bool is_dict = !shape || (shape->flavor >= DEFAULTING && is_lasting());
    return is_dict ? import_dict(object, shape) : fail();
}

Value from_python(PyObject *object) {
    PyTypeObject *type = object->type;
    if (!is_lasting() && imports_left != UINT32_MAX && (!imports_left || !--imports_left)) {
        return fail();
    } else if (!spend(type == classes.decimal ? DECIMAL_COST : IMPORT_COST)) {
        return FAIL;
    } else if (type == &PyUnicode_Type) {
        return import_text(object);
    } else if (type == &PyLong_Type) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
        return overflow ? boxed(K_OBJECT, object) : new_int(number);
    } else if (object == Py_None || type == &PyBool_Type) {
        return object == Py_None ? NONE : boolean(object == Py_True);
    } else if (type == &PyFloat_Type) {
        return new_float(PyFloat_AsDouble(object));
    } else if (type == &PyBytes_Type) {
        int32_t length = PyBytes_Size(object);
        return length > MAX_LENGTH ? boxed(K_OBJECT, object)
                                   : sized(K_BYTES, PyBytes_AsString(object), length);
    } else if (type == classes.dates->date) {
        return new_date_value(days_of(object));
    } else if (type == classes.dates->datetime) {
        return import_moment(object);
    } else if (type == classes.dates->delta) {
        return import_delta(object);
    } else if (type == classes.decimal) {
        return import_decimal(object);
    } else if (type == &PySlice_Type) {
        Value *bounds = allocate(3 * sizeof(Value));
        return import_items((PyObject **)(object + 1), bounds, 3) ? boxed(K_SLICE, bounds) : FAIL;
    }
    bool is_shared = is_lasting() && object->references > 1;
    Value value = is_shared ? recall(object, NULL) : FAIL;
    if (value) {
        return value;
    }
    bool is_container = type == &PyTuple_Type || type == &PyList_Type || type == &PyDict_Type;
    if (!is_container && shape_of(type)->flavor == PLAIN && !is_lasting()) {
        return boxed(K_OBJECT, object);
    }
    if (!is_container && !is_lasting() && is_instance(object, (PyTypeObject *)PyExc_Exception)) {
        return has_copied ? fail() : BOX(K_ERROR, Error, type, object);
    }
    bool had_failed = has_failed;
    has_failed = false;
    value = ++depth < MAX_DEPTH ? import_container(object) : FAIL;
    depth--;
    if (is_lasting() && !is_broken && (!value || has_failed)) {
        has_failed = false;
        value = wrap_constant(object);
    } else if (is_shared) {
        remember(object, NULL, value);
    }
    has_failed |= had_failed || !value;
    return value;
}

static PyObject *shared(PyObject *object) {
    Py_INCREF(object);
    return object;
}

static PyObject *export_span(Value value, bool is_written) {
    Span span;
    as_span(value, &span);
    bool is_list = has_kind(value, K_LIST);
    const Record *record = address_of(value);
    PyObject *made = is_list           ? PyList_New(span.count)
                     : is_tuple(value) ? PyTuple_New(span.count)
                                       : PyType_GenericAlloc(record->shape->type, span.count);
    if (made && !is_list && span.count) {
        ((PyTupleObject *)made)->hash = -1;
    }
    for (uint32_t index = 0; made && index < span.count; index++) {
        PyObject **items = is_list ? ((PyListObject *)made)->items : tuple_items(made);
        if (!(items[index] = to_python(span.items[index], is_written))) {
            Py_XDECREF(made);
            return NULL;
        }
    }
    return made;
}

// Takes the reference to `key`.
static PyObject *add_to(PyObject *made, PyObject *key, Value value, bool is_written) {
    PyObject *item = key ? to_python(value, is_written) : NULL;
    bool is_set = made->type == &PySet_Type;
    if (!item || (is_set ? PySet_Add(made, key) : PyDict_SetItem(made, key, item)) != 0) {
        Py_XDECREF(made);
        made = NULL;
    }
    Py_XDECREF(key);
    Py_XDECREF(item);
    return made;
}

static PyObject *export_table(Value value, bool is_written) {
    const Table *table = address_of(value);
    if (!is_written && (table->shape || table->is_shuffled)) {
        return NULL;
    }
    PyObject *made = has_kind(value, K_SET) ? PySet_New(NULL) : PyDict_New();
    for (Entry *entry = table->entries; made && entry < table->entries + table->count; entry++) {
        made = add_to(made, to_python(entry->key, is_written), entry->value, is_written);
    }
    return made;
}

// A column takes a dataclass as the dict of its fields.
static PyObject *export_instance(const Record *record) {
    const Shape *shape = record->shape;
    PyObject *made = shape->is_dataclass ? PyDict_New() : NULL;
    for (uint32_t field = 0; made && field < shape->count; field++) {
        made = add_to(made, shared(tuple_items(shape->names)[field]), record->fields[field], true);
    }
    return made;
}

static PyObject *export_error(Error *error) {
    // What it holds must not come back as a list or a dict of the record's own.
    has_copied = true;
    if (!error->object) {
        PyObject *argument = to_python(error->argument, false);
        PyObject *made = argument ? PyObject_CallOneArg((PyObject *)error->type, argument) : NULL;
        Py_XDECREF(argument);
        error->object = made && hold(made) ? made : NULL;
    }
    return error->object ? shared(error->object) : NULL;
}

static PyObject *export(Value value, bool is_written) {
    const void *address = address_of(value);
    const Constant *constant = address;
    Kind kind = kind_of(value);
    if (kind == K_LIST || kind == K_DICT || kind == K_SET) {
        const Vector *list = address;
        const Table *table = address;
        bool is_frozen = kind == K_LIST ? list->is_frozen : table->is_frozen;
        if (is_frozen && !is_written &&
            (kind == K_LIST ? list->count : table->count) > MOST_COPIED) {
            return NULL;
        }
        has_copied = true;
    }
    bool is_string = kind >= K_ASCII && kind <= K_BYTES;
    if (!is_written && !spend(EXPORT_COST + (is_string           ? length_of(value)
                                             : kind == K_DECIMAL ? DECIMAL_COST
                                                                 : 0))) {
        return NULL;
    }
    switch (kind) {
    case K_SPECIAL:
        return value == NONE ? Py_None : is_bool(value) ? PyBool_FromLong(value & 1) : NULL;
    case K_INT:
    case K_WIDE:
        return PyLong_FromLongLong(kind == K_INT ? int_of(value) : wide_of(value));
    case K_FLOAT:
        return PyFloat_FromDouble(float_of(value));
    case K_ASCII:
    case K_TEXT:
        return PyUnicode_DecodeUTF8(address, length_of(value), NULL);
    case K_BYTES:
        return PyBytes_FromStringAndSize(address, length_of(value));
    case K_RECORD:
        if (((Record *)address)->shape->flavor == INSTANCE) {
            return is_written ? export_instance(address) : NULL;
        }
        [[fallthrough]];
    case K_TUPLE:
    case K_LIST:
        return export_span(value, is_written);
    case K_DICT:
    case K_SET:
        return export_table(value, is_written);
    case K_SLICE: {
        PyObject *bounds = to_python(sized(K_TUPLE, address, 3), false);
        PyObject *slice = bounds ? PyObject_Call((PyObject *)&PySlice_Type, bounds, NULL) : NULL;
        Py_XDECREF(bounds);
        return slice;
    }
    case K_DATE:
        return new_date((int32_t)value);
    case K_NAIVE:
    case K_UTC:
        return new_datetime(wide_of(value), kind == K_UTC);
    case K_DELTA: {
        int64_t seconds = wide_of(value) / 1'000'000;
        return classes.dates->new_delta(seconds / 86'400, seconds % 86'400,
                                        wide_of(value) % 1'000'000, true, classes.dates->delta);
    }
    case K_DECIMAL: {
        int64_t words[2] = {wide_of(value), wide_of(value) >> 63};
        uint32_t units[4];
        memcpy(units, words, sizeof units);
        return new_decimal(units, ((Decimal *)address)->scale);
    }
    case K_CONSTANT:
        return constant->is_pure || is_written ? shared(constant->object) : NULL;
    case K_OBJECT:
        return shared(address_of(value));
    case K_ERROR:
        return export_error(address_of(value));
    default:
        return NULL;
    }
}

PyObject *to_python(Value value, bool is_written) {
    PyObject *object = ++depth < MAX_DEPTH ? export(value, is_written) : NULL;
    depth--;
    if (!object) {
        PyErr_Clear();
    }
    return object;
}

PyTypeObject *class_of(Value value) {
    const Table *table = address_of(value);
    switch (kind_of(value)) {
    case K_SPECIAL:
        return value == NONE ? Py_None->type : is_bool(value) ? &PyBool_Type : NULL;
    case K_INT:
    case K_WIDE:
        return &PyLong_Type;
    case K_FLOAT:
        return &PyFloat_Type;
    case K_ASCII:
    case K_TEXT:
        return &PyUnicode_Type;
    case K_BYTES:
        return &PyBytes_Type;
    case K_TUPLE:
        return &PyTuple_Type;
    case K_LIST:
        return &PyList_Type;
    case K_DICT:
        return table->shape ? table->shape->type : &PyDict_Type;
    case K_SET:
        return table->shape ? table->shape->type : &PySet_Type;
    case K_RECORD:
        return ((Record *)address_of(value))->shape->type;
    case K_DATE:
        return classes.dates->date;
    case K_NAIVE:
    case K_UTC:
        return classes.dates->datetime;
    case K_DELTA:
        return classes.dates->delta;
    case K_DECIMAL:
        return classes.decimal;
    case K_CONSTANT:
        return ((Constant *)address_of(value))->object->type;
    case K_OBJECT:
        return ((PyObject *)address_of(value))->type;
    case K_ERROR:
        return ((Error *)address_of(value))->type;
    default:
        return NULL;
    }
}

static Value take_result(PyObject *result) {
    if (!result) {
        has_copied = false;
        return raise_from_python();
    }
    // CPython only hands over what it has kept, such as a cached result, where this must copy it.
    imports_left = result->references > 1 ? MOST_SHARED : UINT32_MAX;
    Value value = hold(result) && spend(CALL_COST) ? from_python(result) : fail();
    has_copied = false, imports_left = UINT32_MAX;
    return checked(value);
}

Value call_python(PyObject *function, PyObject *method, const Value *arguments, int count,
                  Value keywords) {
    PyObject *objects[MAX_ARGUMENTS + 1], *result = NULL;
    int made = 0, positional = count - length_of(keywords);
    has_copied = false;
    while (!has_failed && count <= MAX_ARGUMENTS && made <= count &&
           (objects[made] = to_python(made < count ? arguments[made] : keywords, false))) {
        made++;
    }
    if (made > count) {
        PyObject *names = positional < count ? objects[count] : NULL;
        result = function ? PyObject_Vectorcall(function, objects, positional, names)
                          : PyObject_VectorcallMethod(method, objects, positional, names);
    }
    while (made > 0) {
        Py_XDECREF(objects[--made]);
    }
    if (result && count == 0 && result->references > 1) {
        // A cached function without arguments gives a constant.
        Value constant = recall(result, NULL) ? recall(result, NULL) : checked(constant_of(result));
        remember(result, NULL, constant);
        Py_XDECREF(result);
        return constant;
    }
    return take_result(result);
}

Value python_attribute(Value owner, PyObject *name) {
    has_copied = false;
    PyObject *object = to_python(owner, false);
    PyObject *result = object ? PyObject_GetAttr(object, name) : NULL;
    Py_XDECREF(object);
    return take_result(result);
}

Value call_operation(PyObject **cache, const char *name, const Value *operands, int count) {
    if (!*cache && !(*cache = PyObject_CallMethod(guide, "operation", "s", name))) {
        PyErr_Clear();
        return fail();
    }
    return call_python(*cache, NULL, operands, count, NO_KEYWORDS);
}
