// The columns of a batch, as compiled code reads them.
#pragma once

#include "compiled.h"

typedef struct Source {
    const Column *column;
    struct Source *children;
    uint32_t count;
    // Of a row, of named fields, or of the dataclass that its items become.
    const Shape *shape;
    Value name;
    bool is_ascii;
    // It is a dataclass's field, whose default may stand in for a null.
    bool has_default;
} Source;

// The values of one key. Its iterator's `with` is the key, and its `source` is YES for as long as
// it stands for a `Values`.
typedef struct {
    Iterator iterator;
    const Source *values, *full_keys;
    // The dataclass that the values become, or None.
    PyObject *restored;
    // Gives the group's next batch, or None. It is null if the group has no more.
    PyObject *more;
} Group;

// Takes the columns of the keys or of the values. Like `restore_as`, it may set `has_failed`.
const Source *prepare_source(List columns);
// Has the items become instances of a dataclass, unless `type` is None.
void restore_as(const Source *source, PyObject *type);
Value read_any_item(const Source *source, uint32_t index);
Value new_group(Group group);
Value new_last_side(Value group);

// It is up to the caller to look at `has_failed`.
INLINE Value read_item(const Source *source, uint32_t index) {
    const Column *column = source->column;
    if (column->tag == INTEGER && presence_of(column, index) == IS_VALUE) {
        return new_int(((int64_t *)column->data.data)[index]);
    } else if (source->is_ascii && presence_of(column, index) == IS_VALUE) {
        const uint32_t *ends = column->ends.data;
        uint32_t start = index ? ends[index - 1] : 0, length = ends[index] - start;
        if (length <= MAX_LENGTH) {
            return sized(K_ASCII, (char *)column->data.data + start, length);
        }
    }
    return read_any_item(source, index);
}
