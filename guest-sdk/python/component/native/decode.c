// Turns the columns that the host has put in memory into Python's values, a column at a time.

#include "columns.h"

// The items of a column's children, and what its own items are made with.
typedef struct {
    uint32_t count;
    // The index in their columns of the first items.
    uint32_t start;
    // A tuple of lists, and a tuple of as many names.
    PyObject *items, *names;
    const Column **columns;
    // Of a struct, a dict that has all its names. Of a row or of named fields, its class.
    PyObject *model;
} Children;

static PyObject *decode_column(const Column **cursor, uint32_t start, uint32_t end);

static PyObject *child_item(const Children *children, uint32_t child, uint32_t index) {
    return ((PyListObject *)tuple_items(children->items)[child])->items[index - children->start];
}

static PyObject *new_map(const Children *children, uint32_t start, uint32_t end) {
    PyObject *dict = PyDict_New();
    for (uint32_t entry = start; dict && entry < end; entry++) {
        if (PyDict_SetItem(dict, child_item(children, 0, entry), child_item(children, 1, entry))) {
            Py_XDECREF(dict);
            return NULL;
        }
    }
    return dict;
}

static PyObject *new_struct(const Children *children, uint32_t index) {
    // A copy has the right size and names at once. A dict that lacks many names would keep that
    // size.
    PyObject *dict = children->model ? PyDict_Copy(children->model) : PyDict_New();
    for (uint32_t field = 0; dict && field < children->count; field++) {
        PyObject *name = tuple_items(children->names)[field];
        if (presence_of(children->columns[field], index) != IS_ABSENT &&
            PyDict_SetItem(dict, name, child_item(children, field, index)) != 0) {
            Py_XDECREF(dict);
            return NULL;
        }
    }
    return dict;
}

static PyObject *new_tuple(const Children *children, uint32_t index) {
    PyObject *tuple = children->model
                          ? PyType_GenericAlloc((PyTypeObject *)children->model, children->count)
                          : PyTuple_New(children->count);
    for (uint32_t field = 0; tuple && field < children->count; field++) {
        ((PyTupleObject *)tuple)->hash = -1;
        Py_INCREF(tuple_items(tuple)[field] = child_item(children, field, index));
    }
    return tuple;
}

static PyObject *new_item(const Column *column, const Children *children, uint32_t index) {
    const uint32_t *ends = column->ends.data;
    const char *data = column->data.data;
    uint32_t start = has_ends(column->tag) && index ? ends[index - 1] : 0;
    uint32_t units[4];
    switch (column->tag) {
    case UNKNOWN:
        return Py_None;
    case TEXT:
        return PyUnicode_DecodeUTF8(data + start, ends[index] - start, "surrogateescape");
    case BYTES:
        return PyBytes_FromStringAndSize(data + start, ends[index] - start);
    case INTEGER:
        return PyLong_FromLongLong(((int64_t *)data)[index]);
    case FLOAT:
        return PyFloat_FromDouble(((double *)data)[index]);
    case BOOLEAN:
        return PyBool_FromLong(data[index]);
    case DATE:
        return new_date(((int32_t *)data)[index]);
    case TIMESTAMP:
    case TIMESTAMPTZ:
        return new_datetime(((int64_t *)data)[index], column->tag == TIMESTAMPTZ);
    case DECIMAL:
        memcpy(units, data + index * sizeof units, sizeof units);
        return new_decimal(units, column->scale);
    case LIST:
        return PyList_GetSlice(tuple_items(children->items)[0], start - children->start,
                               ends[index] - children->start);
    case MAP:
        return new_map(children, start, ends[index]);
    case STRUCT:
        return new_struct(children, index);
    case TUPLE:
    case FIELDS:
        return new_tuple(children, index);
    }
}

static bool lacks_a_field(const Children *children, uint32_t end) {
    for (uint32_t field = 0; field < children->count; field++) {
        List presence = children->columns[field]->presence;
        if (presence.length &&
            memchr((char *)presence.data + children->start, IS_ABSENT, end - children->start)) {
            return true;
        }
    }
    return false;
}

// Sets an exception if it fails.
static void decode_children(Tag tag, Children *children, const Column **cursor, uint32_t end) {
    if (!(children->columns = malloc(children->count * sizeof(Column *)))) {
        PyErr_NoMemory();
        return;
    }
    if (!(children->items = PyTuple_New(children->count)) ||
        !(children->names = PyTuple_New(children->count))) {
        return;
    }
    bool has_names = false;
    for (uint32_t child = 0; child < children->count; child++) {
        List name = (children->columns[child] = *cursor)->name;
        has_names |= name.length > 0;
        PyObject **slot = &tuple_items(children->names)[child];
        if (!(*slot = PyUnicode_DecodeUTF8(name.data, name.length, NULL)) ||
            !(tuple_items(children->items)[child] = decode_column(cursor, children->start, end))) {
            return;
        }
        // The job's own literals then find their fields by identity.
        PyUnicode_InternInPlace(slot);
    }
    if (tag == TUPLE && has_names) {
        children->model = PyObject_CallOneArg(classes.row_class, children->names);
    } else if (tag == FIELDS && has_names) {
        children->model = PyObject_CallMethod(classes.fields, "named", "(O)", children->names);
    } else if (tag == STRUCT && !lacks_a_field(children, end)) {
        children->model =
            PyObject_CallMethod((PyObject *)&PyDict_Type, "fromkeys", "(O)", children->names);
    }
}

// Gives the index in the column's children at which its item of this index starts.
static uint32_t child_index(const Column *column, uint32_t index) {
    return has_ends(column->tag) && index ? ((uint32_t *)column->ends.data)[index - 1] : index;
}

// Gives a list of some of the column's items, and moves the cursor past its descendants.
static PyObject *decode_items(const Column *column, const Column **cursor, uint32_t start,
                              uint32_t end) {
    Children children = {.count = column->children, .start = child_index(column, start)};
    if (children.count > 0) {
        decode_children(column->tag, &children, cursor, child_index(column, end));
    }
    PyObject *items = PyErr_Occurred() ? NULL : PyList_New(end - start);
    for (uint32_t index = start; items && index < end; index++) {
        bool is_value = presence_of(column, index) == IS_VALUE;
        PyObject *item = is_value ? new_item(column, &children, index) : Py_None;
        if (!(((PyListObject *)items)->items[index - start] = item)) {
            Py_XDECREF(items);
            items = NULL;
        }
    }
    Py_XDECREF(children.items);
    Py_XDECREF(children.names);
    Py_XDECREF(children.model);
    free(children.columns);
    return items;
}

static PyObject *decode_column(const Column **cursor, uint32_t start, uint32_t end) {
    return decode_items((*cursor)++, cursor, start, end);
}

static void free_list(List list) {
    if (list.length > 0) {
        free(list.data);
    }
}

Column whole_of(const Column *columns, uint32_t count, uint32_t length) {
    // Every column but those at the top is the child of one other.
    Column whole = {.tag = count ? FIELDS : UNKNOWN, .children = count, .length = length};
    for (uint32_t index = 0; index < count; index++) {
        whole.children -= columns[index].children;
    }
    return whole;
}

static PyObject *decode_side(const Column *columns, uint32_t count, uint32_t start, uint32_t end) {
    Column whole = whole_of(columns, count, end);
    return whole.children == 1 ? decode_column(&columns, start, end)
                               : decode_items(&whole, &columns, start, end);
}

static void free_columns(Column *columns, uint32_t count) {
    for (Column *column = columns; column < columns + count; column++) {
        free_list(column->name);
        free_list(column->presence);
        free_list(column->ends);
        free_list(column->data);
    }
    free_list((List){columns, count});
}

// decode((address, count), length) gives the keys or the values of a batch, and frees its columns.
static PyObject *decode(PyObject *, PyObject *arguments) {
    Column *columns;
    uint32_t count, length;
    if (!PyArg_ParseTuple(arguments, "(II)I", &columns, &count, &length)) {
        return NULL;
    }
    PyObject *items = decode_side(columns, count, 0, length);
    free_columns(columns, count);
    return items;
}

// decode_part((address, count), start, end) gives some of them, and frees nothing.
static PyObject *decode_part(PyObject *, PyObject *arguments) {
    Column *columns;
    uint32_t count, start, end;
    bool is_parsed = PyArg_ParseTuple(arguments, "(II)II", &columns, &count, &start, &end);
    return is_parsed ? decode_side(columns, count, start, end) : NULL;
}

// release((address, count)) frees them.
static PyObject *release(PyObject *, PyObject *arguments) {
    Column *columns;
    uint32_t count;
    if (!PyArg_ParseTuple(arguments, "(II)", &columns, &count)) {
        return NULL;
    }
    free_columns(columns, count);
    return Py_None;
}

// decode_at(address) gives the items of one column, and frees nothing.
static PyObject *decode_at(PyObject *, PyObject *arguments) {
    const Column *column;
    return PyArg_ParseTuple(arguments, "I", &column) ? decode_column(&column, 0, column->length)
                                                     : NULL;
}

static PyObject *positions_name;

// `Row.__getitem__`, which a job may call for each field of each row.
static PyObject *row_item(PyObject *row, PyObject *key) {
    if (!is_instance(key, &PyUnicode_Type)) {
        int32_t index = key->type == &PyLong_Type ? PyLong_AsSsize_t(key) : -1;
        if (index >= 0 && index < tuple_size(row)) {
            Py_INCREF(tuple_items(row)[index]);
            return tuple_items(row)[index];
        }
        PyErr_Clear();
        return PyObject_CallMethod((PyObject *)&PyTuple_Type, "__getitem__", "OO", row, key);
    }
    PyObject *positions = PyObject_GetAttr(row, positions_name);
    PyObject *position = positions ? PyObject_GetItem(positions, key) : NULL;
    PyObject *item = position ? row_item(row, position) : NULL;
    Py_XDECREF(positions);
    Py_XDECREF(position);
    return item;
}

// row_getitem() gives that method.
static PyObject *row_getitem(PyObject *, PyObject *) {
    static PyMethodDef method = {"__getitem__", row_item, METH_O, NULL};
    positions_name = PyUnicode_InternFromString("_positions");
    return positions_name ? PyDescr_NewMethod(classes.row, &method) : NULL;
}

PyMethodDef decode_functions[] = {
    {"decode", decode, METH_VARARGS, NULL},
    {"decode_part", decode_part, METH_VARARGS, NULL},
    {"release", release, METH_VARARGS, NULL},
    {"decode_at", decode_at, METH_VARARGS, NULL},
    {"row_getitem", row_getitem, METH_VARARGS, NULL},
    {0},
};
