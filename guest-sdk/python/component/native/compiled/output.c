// Writes pairs and counts, in such a way that all that a record has done can be taken back.
//
// A batch ends at the same pair as it would in the interpreter, so `Buffer.size` must grow here
// just as it does in encode.c.

#include "compiled.h"

// Counters that grow by more than this at once are left to the interpreter, which checks the total.
#define MOST_COUNTED (1LL << 32)

typedef struct Count {
    Value group, counter;
    int64_t amount;
    struct Count *next;
} Count;

// The buffer in which the record began, and the one that is being filled.
static Buffer *first, *buffer;
// Gets a new buffer whenever a record writes past the end of a batch.
static PyObject *further_buffers;
// Gives the first buffer, with the types of the first pair.
static PyObject *opener;
static uint32_t first_rows;
static size_t first_size;
static Count *counts, **end_of_counts;
// Maps each group and counter to the batch's total.
static Value totals;

static bool put_any(Builder *builder, Value value);

INLINE bool put_text(Builder *builder, Value text) {
    Bytes *bytes = &builder->data;
    uint32_t length = length_of(text);
    if (bytes->capacity - bytes->length < length + 16) {
        return push_string(buffer, builder, chars_of(text), length);
    }
    // For a few bytes, this is faster than memcpy, which calls the host.
    copy_chars(bytes->data + bytes->length, chars_of(text), length);
    buffer->size += length;
    return push_end(buffer, builder, bytes->length += length);
}

INLINE bool put_item(Builder *builder, Value value) {
    if (builder->tag == TEXT && is_ascii(value)) {
        return put_text(builder, value) && end_item(builder, IS_VALUE);
    } else if (builder->tag == INTEGER && is_int(value)) {
        return push_fixed(buffer, builder, &(int64_t){int_of(value)}, 8) &&
               end_item(builder, IS_VALUE);
    }
    return put_any(builder, value);
}

static bool put_each(Builder *builder, Span span, bool is_list) {
    for (uint32_t index = 0; index < span.count; index++) {
        if (!put_item(builder->children + (is_list ? 0 : index), span.items[index])) {
            return false;
        }
    }
    return !is_list || push_end(buffer, builder, builder->children->length);
}

static bool is_named(const Builder *field, Value key) {
    const PyASCIIObject *name = (PyASCIIObject *)field->name;
    return (name->state & COMPACT_ASCII) == COMPACT_ASCII && name->length <= MAX_LENGTH &&
           same_string(key, sized(K_ASCII, name->ascii, name->length));
}

static bool has_fields_of(const Builder *builder, const Table *table) {
    bool is_same = table->count == builder->count;
    for (uint32_t index = 0; is_same && index < table->count; index++) {
        is_same = is_named(&builder->children[index], table->entries[index].key);
    }
    return is_same;
}

static bool put_fields(Builder *builder, const Table *table) {
    for (uint32_t index = 0; index < table->count; index++) {
        if (!put_item(&builder->children[index], table->entries[index].value)) {
            return false;
        }
    }
    return true;
}

static bool takes_tuple(Builder *builder, Value value, Span span) {
    PyObject *type = (PyObject *)class_of(value);
    return span.count == builder->count &&
           (type == builder->lookup ||
            (builder->tag == TUPLE && is_tuple(value) && !builder->is_whole));
}

// Gives PASS for a value that must first become an object.
static Value put_other(Builder *builder, Value value) {
    Tag tag = builder->tag;
    Kind kind = kind_of(value);
    Span span;
    if (kind == K_FLOAT && tag == FLOAT) {
        return boolean(push_fixed(buffer, builder, &(double){float_of(value)}, 8));
    } else if ((kind == K_TEXT && tag == TEXT) || (kind == K_BYTES && tag == BYTES)) {
        return boolean(push_string(buffer, builder, chars_of(value), length_of(value)));
    } else if (is_bool(value) && tag == BOOLEAN) {
        return boolean(push_fixed(buffer, builder, &(bool){value == YES}, 1));
    } else if (kind == K_DATE && tag == DATE) {
        return boolean(push_fixed(buffer, builder, &(int32_t){value}, 4));
    } else if ((kind == K_NAIVE && tag == TIMESTAMP) || (kind == K_UTC && tag == TIMESTAMPTZ)) {
        return boolean(push_fixed(buffer, builder, address_of(value), 8));
    } else if (kind == K_DECIMAL && tag == DECIMAL &&
               ((Decimal *)address_of(value))->scale == builder->scale) {
        int64_t words[2] = {wide_of(value), wide_of(value) >> 63};
        return boolean(push_fixed(buffer, builder, words, sizeof words));
    } else if (kind == K_DICT && tag == STRUCT && has_fields_of(builder, address_of(value))) {
        return boolean(put_fields(builder, address_of(value)));
    } else if (as_span(value, &span) &&
               (kind == K_LIST ? tag == LIST : tag >= TUPLE && takes_tuple(builder, value, span))) {
        return boolean(put_each(builder, span, kind == K_LIST));
    }
    return PASS;
}

static bool put_object(Builder *builder, Value value) {
    PyObject *object = to_python(value, true);
    bool is_pushed = object && push_object(buffer, builder, object);
    Py_XDECREF(object);
    PyErr_Clear();
    return is_pushed;
}

static bool put_any(Builder *builder, Value value) {
    if (value == NONE) {
        return push_object(buffer, builder, Py_None);
    }
    Value outcome = put_other(builder, value);
    if (outcome == PASS) {
        return put_object(builder, value);
    }
    buffer->size++;
    return outcome == YES && end_item(builder, IS_VALUE);
}

bool has_full_buffer(void) {
    return buffer && (buffer != first || buffer->size >= BATCH_BYTES);
}

APART bool begin_buffer(void) {
    PyObject *capsule = charge(2 * BATCH_BYTES) ? new_buffer(NULL, buffer->kinds) : NULL;
    bool is_kept = capsule && PyList_Append(further_buffers, capsule) == 0;
    buffer = is_kept ? PyCapsule_GetPointer(capsule, NULL) : buffer;
    Py_XDECREF(capsule);
    PyErr_Clear();
    return is_kept;
}

// If the record fails later, the interpreter starts with the same pair, so the types may stay.
APART bool open_buffer(Value key, Value value) {
    PyObject *pair = opener == Py_None ? NULL : to_python(pair_of(key, value), true);
    PyObject *capsule = pair && !has_failed ? PyObject_CallOneArg(opener, pair) : NULL;
    first = buffer = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    first_rows = first_size = 0;
    Py_XDECREF(pair);
    Py_XDECREF(capsule);
    PyErr_Clear();
    return buffer;
}

ENTRY(write_pair, Value key, Value value) {
    bool has_room = buffer ? buffer->size < BATCH_BYTES || begin_buffer() : open_buffer(key, value);
    return has_room && put_item(&buffer->sides[0], key) && put_item(&buffer->sides[1], value)
               ? NONE
               : fail();
}

ENTRY(write, Value pair) {
    Span span;
    bool is_pair = !has_kind(pair, K_LIST) && as_span(pair, &span) && span.count == 2;
    return is_pair ? rt_write_pair(span.items[0], span.items[1]) : fail();
}

void begin_output(PyObject *output, PyObject *further) {
    first = buffer = PyCapsule_GetPointer(output, NULL);
    PyErr_Clear();
    opener = output, further_buffers = further, totals = FAIL;
}

void begin_record(void) {
    if (buffer) {
        first_rows = buffer->sides[0].length, first_size = buffer->size;
    }
    counts = NULL, end_of_counts = &counts;
}

static Value kept_text(Value text) {
    return rt_concatenate(&text, 1);
}

// If memory runs out here, the totals are lost, and `has_lost_counts` says so.
APART void add_counts(void) {
    arena = &batch_arena;
    totals = totals ? totals : new_table(K_DICT, 8);
    for (const Count *count = counts; count && !has_failed; count = count->next) {
        Value names[] = {count->group, count->counter};
        Entry *entry = find_entry(address_of(totals), sized(K_TUPLE, names, 2));
        if (entry) {
            *(int64_t *)address_of(entry->value) += count->amount;
        } else {
            put_entry(address_of(totals), pair_of(kept_text(names[0]), kept_text(names[1])),
                      new_wide(K_WIDE, count->amount));
        }
    }
    arena = &record_arena;
    has_lost_counts |= has_failed;
}

bool has_lost_counts;

bool end_record(bool has_ended_well) {
    if (has_ended_well && !has_failed) {
        if (counts) {
            add_counts();
        }
        return true;
    }
    if ((buffer = first)) {
        truncate_builder(&buffer->sides[0], first_rows);
        truncate_builder(&buffer->sides[1], first_rows);
        buffer->size = first_size;
        PyList_Clear(further_buffers);
    }
    return false;
}

PyObject *counted(void) {
    return totals ? to_python(totals, true) : Py_None;
}

NATIVE(increment) {
    Value amount = count > 3 ? arguments[3] : options[0] == UNBOUND ? small_int(1) : options[0];
    bool is_usual = is_text(arguments[1]) && is_text(arguments[2]) && is_int(amount) &&
                    llabs(int_of(amount)) < MOST_COUNTED && (count == 3 || options[0] == UNBOUND);
    Count *made = is_usual ? allocate(sizeof(Count)) : NULL;
    if (!made) {
        return fail();
    }
    *made = (Count){arguments[1], arguments[2], int_of(amount)};
    *end_of_counts = made, end_of_counts = &made->next;
    return NONE;
}

const Native output_natives[] = {{"mrhost.increment", increment, 3, 4, {"amount"}}, {0}};
