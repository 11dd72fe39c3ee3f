// Runs a compiled method on a batch's records, and stops at the first that does not fit.

#include "input.h"

#define MOST_SIDES 16
// A record that goes round its loops more often is left to the interpreter.
#define MOST_JUMPS (1 << 24)

// Beside its objects, a record and each turn of a loop save about this many nanoseconds.
#define SAVED_BY_A_RECORD 400
#define SAVED_BY_A_JUMP 50
// Compiled code gives up once it has lost this many, and may keep as many from better records.
#define MOST_LOST 50'000

// Why `run` has stopped. `mrhost_compiled.task` has them too.
typedef enum { FITTING, MISFIT, COSTLY } Stop;

// The start of a frame of compiled code.
typedef struct Frame {
    struct Frame *caller;
    const Function *function;
    uint32_t offset;
} Frame;

bool has_usual_decimals, has_usual_rounding;

static struct {
    Value method;
    const Source *keys, *values, *full_keys;
    // Is null for a mapper.
    const uint32_t *ends;
    // How many inputs a reducer joins, or 0.
    uint32_t sides, length;
    PyObject *restored;
} batch;

// A function may go with its record's arena, but its code stays.
typedef struct {
    const Code *code;
    uint32_t offset;
} Place;

// The innermost place at which the last record failed, and the last that has spent.
static Place blamed, spender;

ENTRY(blame, const Function *function, uint32_t offset) {
    if (!blamed.code) {
        blamed = (Place){function->code, offset};
    }
    has_failed = true;
    return function->code->is_model ? fail() : FAIL;
}

void forget_blame(void) {
    blamed.code = NULL;
}

static struct {
    // Compiled code keeps the arguments of its calls here, which limits their depth.
    Value stack[1024];
    int32_t jumps_left;
    // If a limit stops the guest, the host reads here the innermost frame and the record's index
    // plus 1. Both are 0 while no compiled code runs.
    const Frame *frame;
    uint32_t record;
    // While this changes, the host knows that the guest is taking input.
    uint32_t records_begun;
} shared;

IMPORT("mrhost:python/stack@1.0.0", "show-compiled") void host_show_compiled(void *);

uint32_t *show_records_begun(void) {
    host_show_compiled(&shared.jumps_left);
    return &shared.records_begun;
}

void note_spender(void) {
    if (shared.frame) {
        spender = (Place){shared.frame->function->code, shared.frame->offset};
    }
}

// Gives false once the records have needed so much help from CPython that it alone is faster.
static bool has_paid(void) {
    static int64_t balance;
    if (!record_arena.spent && balance == MOST_LOST) {
        return true;
    }
    balance += SAVED_BY_A_RECORD + SAVED_BY_A_JUMP * (int64_t)(MOST_JUMPS - shared.jumps_left);
    balance += (int64_t)saved_on_objects() - record_arena.spent;
    if (balance < -MOST_LOST) {
        balance = 0, blamed = spender;
        return false;
    }
    balance = balance < MOST_LOST ? balance : MOST_LOST;
    return true;
}

ENTRY(stack, void) {
    return (Value)(uintptr_t)&shared.jumps_left << 32 | (uintptr_t)shared.stack;
}

static const Source *side_of(uint32_t side) {
    return batch.sides > 1 ? &batch.values->children[side] : batch.values;
}

static void open_sources(List keys, List values, List full_keys, PyObject **restored) {
    restore_as(batch.keys = prepare_source(keys), restored[0]);
    batch.values = prepare_source(values);
    batch.full_keys = full_keys.length ? prepare_source(full_keys) : NULL;
    if (!batch.sides) {
        restore_as(batch.values, restored[1]);
    }
    has_failed |= batch.sides > MOST_SIDES;
    for (uint32_t side = 0; side < batch.sides && !has_failed; side++) {
        restore_as(side_of(side)->children, restored[1 + side]);
    }
    batch.restored = restored[batch.sides ? batch.sides : 1];
}

// open_batch(guide, method, length, keys, values, full_keys, ends, sides, restored, usual_decimals,
// usual_rounding) says whether its records can be tried. `restored` has a dataclass or None for
// each argument.
static PyObject *open_batch(PyObject *, PyObject *arguments) {
    PyObject *method, *restored;
    List keys, values, full_keys;
    int are_usual, rounds_as_usual;
    if (!PyArg_ParseTuple(arguments, "OOI(II)(II)(II)IIO!pp", &guide, &method, &batch.length,
                          &keys.data, &keys.length, &values.data, &values.length, &full_keys.data,
                          &full_keys.length, &batch.ends, &batch.sides, &PyTuple_Type, &restored,
                          &are_usual, &rounds_as_usual)) {
        return NULL;
    }
    show_records_begun();
    has_failed = false, has_usual_decimals = are_usual, has_usual_rounding = rounds_as_usual;
    Py_XDECREF(input_path);
    input_path = NULL;
    if (is_broken) {
        return PyBool_FromLong(false);
    }
    batch.method = recall(method, NULL) ? recall(method, NULL) : constant_of(method);
    arena = &batch_arena;
    clear_arena(arena, true);
    open_sources(keys, values, full_keys, tuple_items(restored));
    arena = &record_arena;
    return PyBool_FromLong(!has_failed);
}

// Gives the number of the arguments. A group has at most `most` values.
static int read_record(uint32_t index, PyObject *more, uint32_t most, Value *arguments) {
    arguments[0] = read_item(batch.keys, index);
    if (!batch.ends) {
        arguments[1] = read_item(batch.values, index);
        return 2;
    }
    for (uint32_t side = 0; side + 1 < batch.sides; side++) {
        arguments[1 + side] = read_item(side_of(side), index);
    }
    const Source *last = batch.sides ? side_of(batch.sides - 1) : NULL;
    const uint32_t *ends = last ? last->column->ends.data : batch.ends;
    uint32_t start = index ? ends[index - 1] : 0;
    Value group = new_group((Group){
        .iterator = {.at = start,
                     .end = ends[index] - start < most ? ends[index] : start + most,
                     .source = boolean(!last),
                     .with = arguments[0]},
        .values = last ? last->children : batch.values,
        .full_keys = batch.full_keys,
        .restored = batch.restored,
        .more = index + 1 == batch.length && more != Py_None ? more : NULL,
    });
    arguments[last ? batch.sides : 1] = last ? new_last_side(group) : group;
    return 1 + (last ? batch.sides : 1);
}

// The first argument is room for the method's receiver.
static bool process(Value *arguments, int count) {
    const Method *method = address_of(batch.method);
    bool is_bound = has_kind(batch.method, K_METHOD) && !method->name;
    arguments[0] = is_bound ? method->receiver : NONE;
    Value outcome = has_failed ? FAIL
                    : is_bound ? call_and_write(method->function, arguments, count + 1)
                               : call_and_write(batch.method, arguments + 1, count);
    return outcome && !open_generators;
}

// An exception with help is the job's fault, and the SDK may add help to those of other classes.
static bool is_bad_record(void) {
    PyTypeObject *type = raised ? class_of(raised) : NULL;
    if (!type || !(PyType_IsSubtype(type, (PyTypeObject *)PyExc_ValueError) ||
                   PyType_IsSubtype(type, (PyTypeObject *)PyExc_LookupError))) {
        return false;
    }
    const Error *error = address_of(raised);
    PyObject *text = error->object ? PyObject_Str(error->object) : NULL;
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    bool is_bad = !error->object || (message && !strstr(message, "help: "));
    Py_XDECREF(text);
    PyErr_Clear();
    return is_bad;
}

static bool note_bad_record(PyObject *failed, uint32_t index) {
    PyObject *number = PyLong_FromSize_t(index);
    bool is_noted = number && PyList_Append(failed, number) == 0;
    Py_XDECREF(number);
    PyErr_Clear();
    forget_blame();
    return is_noted;
}

// run(start, end, output, further_buffers, more, most_values, failed) stops early at a record that
// does not fit, and after one that fills the buffer or is too costly. It gives the index that it
// has reached, a Stop, and the counts or None. If `failed` is a list, it gets the records that are
// sure to raise.
static PyObject *run(PyObject *, PyObject *arguments) {
    PyObject *output, *further, *more, *failed;
    uint32_t index, end, most;
    if (!PyArg_ParseTuple(arguments, "IIOOOIO", &index, &end, &output, &further, &more, &most,
                          &failed)) {
        return NULL;
    }
    begin_output(output, further);
    bool fits = !is_broken, pays = true;
    blamed.code = NULL;
    for (; fits && pays && index < end && !has_full_buffer(); index += fits) {
        Value values[MOST_SIDES + 2];
        has_failed = false, raised = FAIL, open_generators = 0, shared.jumps_left = MOST_JUMPS;
        shared.record = index + 1, shared.records_begun++;
        begin_record();
        fits = end_record(process(values, read_record(index, more, most, values + 1)));
        pays = !fits || has_paid();
        fits = fits || (failed != Py_None && is_bad_record() && note_bad_record(failed, index));
        clear_arena(&record_arena, true);
    }
    has_failed = false, raised = FAIL, shared.record = 0;
    if (is_broken) {
        // The interpreter runs all records from now on, and may need the room.
        clear_arena(&lasting_arena, false);
    }
    PyObject *counts = has_lost_counts ? NULL : counted();
    return counts ? Py_BuildValue("IiN", index,
                                  !fits  ? MISFIT
                                  : pays ? FITTING
                                         : COSTLY,
                                  counts)
                  : PyErr_NoMemory();
}

// blamed() gives the code and the offset at which the last record failed, or None.
static PyObject *place_to_blame(PyObject *, PyObject *) {
    return blamed.code && !is_broken ? Py_BuildValue("OI", blamed.code->object, blamed.offset)
                                     : Py_None;
}

PyMethodDef compiled_functions[] = {
    {"open_batch", open_batch, METH_VARARGS, NULL},
    {"run", run, METH_VARARGS, NULL},
    {"blamed", place_to_blame, METH_VARARGS, NULL},
    {0},
};
