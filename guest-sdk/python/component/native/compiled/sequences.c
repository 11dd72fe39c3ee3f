// Lists and tuples, and the items and slices of any container.

#include "compiled.h"

static Value *copy_of(const Value *items, uint32_t count, uint32_t capacity) {
    Value *copy = capacity < 1 << 27 ? allocate(capacity * sizeof(Value)) : address_of(fail());
#pragma clang loop vectorize(disable) unroll(disable)
    for (uint32_t index = 0; copy && index < count; index++) {
        copy[index] = items[index];
    }
    return copy;
}

ENTRY(tuple, const Value *items, uint32_t count) {
    Value *copy = count <= MAX_LENGTH ? copy_of(items, count, count) : NULL;
    return copy ? sized(K_TUPLE, copy, count) : fail();
}

ENTRY(list, const Value *items, uint32_t count) {
    Value *copy = copy_of(items, count, count);
    return copy ? BOX(K_LIST, Vector, copy, count, count) : FAIL;
}

bool make_room(Vector *list, uint32_t more) {
    uint32_t capacity = 2 * list->count + more + 7;
    Value *items = copy_of(list->items, list->count, capacity);
    if (items) {
        list->items = items, list->capacity = capacity;
    }
    return items != NULL;
}

Vector *open_list(Value list) {
    Vector *vector = address_of(list);
    return has_kind(list, K_LIST) && !vector->is_frozen ? vector : address_of(fail());
}

ENTRY(append, Value list, Value item) {
    return open_list(list) && push(list, item) ? NONE : FAIL;
}

Value extend_list(Value list, Value iterable) {
    Span span;
    if (!open_list(list)) {
        return FAIL;
    } else if (as_span(iterable, &span)) {
        for (uint32_t index = 0; index < span.count && push(list, span.items[index]); index++) {
        }
        return checked(NONE);
    }
    FOR_EACH(item, iterable) {
        push(list, item);
    }
    return checked(NONE);
}

Value list_of(Value iterable) {
    Span span;
    if (as_span(iterable, &span)) {
        return rt_list(span.items, span.count);
    }
    Value list = new_list(8);
    return extend_list(list, iterable) ? list : FAIL;
}

ENTRY(list_to_tuple, Value list) {
    const Vector *vector = address_of(list);
    return !list                         ? FAIL
           : vector->count <= MAX_LENGTH ? sized(K_TUPLE, vector->items, vector->count)
                                         : fail();
}

// Gives a new list as a sequence of the same sort as `model`.
static Value like(Value model, Value list) {
    return has_kind(model, K_LIST) ? list : rt_list_to_tuple(list);
}

Value join_sequences(Value a, Value b) {
    Span x, y;
    if (!as_span(a, &x) || !as_span(b, &y) || has_kind(a, K_LIST) != has_kind(b, K_LIST)) {
        return PASS;
    }
    Value list = new_list(x.count + y.count);
    return extend_list(list, a) && extend_list(list, b) ? like(a, list) : FAIL;
}

Value repeat_sequence(Value sequence, int64_t times) {
    Span span;
    if (!as_span(sequence, &span)) {
        return PASS;
    }
    times = times < 0 ? 0 : times;
    Value list =
        times < 1 << 22 && times * span.count < 1 << 22 ? new_list(times * span.count) : fail();
    while (list && times-- > 0) {
        extend_list(list, sequence);
    }
    return like(sequence, list);
}

APART Value take_items(Value iterable, uint32_t most) {
    Value list = new_list(most);
    FOR_EACH(item, iterable) {
        if (!push(list, item) || !--most) {
            break;
        }
    }
    return checked(list);
}

// Gives a tuple of exactly `count` items, which the caller must read at once.
ENTRY(unpack, Value iterable, uint32_t count) {
    Span span;
    if (!as_span(iterable, &span) && !as_span(take_items(iterable, count + 1), &span)) {
        return FAIL;
    }
    return span.count == count ? sized(K_TUPLE, span.items, count)
                               : raise_error(PyExc_ValueError, UNBOUND);
}

// The same for `a, *b, c`.
ENTRY(unpack_rest, Value iterable, uint32_t before, uint32_t after) {
    Span span;
    if (!as_span(list_of(iterable), &span)) {
        return FAIL;
    } else if (span.count < before + after) {
        return raise_error(PyExc_ValueError, UNBOUND);
    }
    Value parts = rt_list(span.items, before);
    push(parts, rt_list(span.items + before, span.count - before - after));
    extend_list(parts, sized(K_TUPLE, span.items + span.count - after, after));
    return checked(rt_list_to_tuple(parts));
}

static bool as_index(Value key, uint32_t count, uint32_t *index) {
    int64_t number = is_bool(key) ? (int64_t)(key & 1) : int_of(key);
    number += number < 0 ? count : 0;
    *index = number;
    return (is_int(key) || is_bool(key)) && number >= 0 && number < count;
}

// Clips a slice's bound to `least` and `least + count`, as Python does. None leaves it as it is.
static bool clip(Value bound, int32_t count, int32_t least, int32_t *place) {
    int64_t number = int_of(bound) + (int_of(bound) < 0 ? count : 0);
    if (is_int(bound)) {
        *place = number < least ? least : number > least + count ? least + count : number;
    }
    return is_int(bound) || bound == NONE;
}

// Walking to a character of a long text would cost more than the interpreter does.
static bool is_indexable(Value string) {
    return tag_of(string) == K_TEXT ? length_of(string) <= 1024 : tag_of(string) - K_ASCII < 3;
}

static Value characters_of(Value string, uint32_t start, uint32_t end) {
    if (tag_of(string) == K_TEXT) {
        uint32_t offset = skip_characters(string, 0, start);
        return piece_of(string, offset, skip_characters(string, offset, end - start));
    }
    return piece_of(string, start, end);
}

ENTRY(slice, Value container, Value lower, Value upper) {
    Span span = {0};
    bool is_string = is_indexable(container);
    if (is_string || as_span(container, &span)) {
        int32_t count = is_string ? character_count(container) : span.count;
        int32_t start = 0, end = count;
        if (clip(lower, count, 0, &start) && clip(upper, count, 0, &end)) {
            end = end < start ? start : end;
            return is_string                     ? characters_of(container, start, end)
                   : has_kind(container, K_LIST) ? rt_list(span.items + start, end - start)
                   : is_tuple(container)         ? sized(K_TUPLE, span.items + start, end - start)
                                                 : rt_tuple(span.items + start, end - start);
        }
    }
    return IN_PYTHON("getitem", container, boxed(K_SLICE, (Value[]){lower, upper, NONE}));
}

ENTRY(new_slice, const Value *bounds, uint32_t count) {
    return boxed(K_SLICE,
                 copy_of((Value[]){bounds[0], bounds[1], count > 2 ? bounds[2] : NONE}, 3, 3));
}

static Value slice_with_step(Value container, Value slice) {
    const Value *bounds = address_of(slice);
    int64_t step = int_of(bounds[2]);
    Span span;
    if (bounds[2] == NONE) {
        return rt_slice(container, bounds[0], bounds[1]);
    } else if (as_span(container, &span) && is_int(bounds[2]) && step != 0) {
        int32_t least = step < 0 ? -1 : 0, count = span.count;
        int32_t start = step < 0 ? count - 1 : 0, end = step < 0 ? -1 : count;
        if (clip(bounds[0], count, least, &start) && clip(bounds[1], count, least, &end)) {
            Value list = new_list(0);
            for (int64_t at = start; step < 0 ? at > end : at < end; at += step) {
                push(list, span.items[at]);
            }
            return checked(like(container, list));
        }
    }
    return IN_PYTHON("getitem", container, slice);
}

static Value field_named(const Record *row, Value name) {
    // Of two fields with one name, the later counts.
    for (int field = row->shape->count - 1; field >= 0; field--) {
        if (same_string(row->shape->keys[field], name)) {
            return row->fields[field];
        }
    }
    return UNBOUND;
}

static bool is_row(Value value) {
    return has_kind(value, K_RECORD) && ((Record *)address_of(value))->shape->flavor == ROW;
}

APART Value item_of(Value container, Value key) {
    Span span;
    uint32_t index;
    if (has_kind(key, K_SLICE)) {
        return slice_with_step(container, key);
    } else if (is_text(key) && is_row(container)) {
        Value field = field_named(address_of(container), key);
        return field == UNBOUND ? fail() : field;
    } else if (as_span(container, &span)) {
        Value message = has_kind(container, K_LIST) ? LITERAL("list index out of range")
                                                    : LITERAL("tuple index out of range");
        return as_index(key, span.count, &index) ? span.items[index]
               : !is_int(key) || is_row(container)
                   ? fail()
                   : raise_error(PyExc_IndexError,
                                 int_of(key) == (int32_t)int_of(key) ? message : UNBOUND);
    } else if (has_kind(container, K_DEQUE)) {
        const Vector *deque = address_of(container);
        return as_index(key, deque->count, &index) ? deque->items[index] : fail();
    } else if (is_indexable(container) && as_index(key, character_count(container), &index)) {
        return tag_of(container) == K_BYTES ? small_int((uint8_t)chars_of(container)[index])
                                            : characters_of(container, index, index + 1);
    } else if (has_kind(container, K_MATCH)) {
        return match_group(container, key);
    }
    bool is_long = is_text(container) && !is_indexable(container);
    return is_long ? fail() : AS_PYTHON("getitem", container, key);
}

ENTRY(item, Value container, Value key) {
    return has_kind(container, K_DICT) ? table_item(address_of(container), key)
                                       : item_of(container, key);
}

ENTRY(set_item, Value value, Value container, Value key) {
    uint32_t index;
    if (has_kind(container, K_DICT)) {
        return open_table(container) && put_entry(address_of(container), key, value) ? NONE : FAIL;
    }
    Vector *list = open_list(container);
    if (!list || !as_index(key, list->count, &index)) {
        return fail();
    }
    list->items[index] = value;
    return NONE;
}

NATIVE(list_pop) {
    Vector *list = open_list(arguments[0]);
    uint32_t index;
    if (!list || !as_index(count > 1 ? arguments[1] : small_int(-1), list->count, &index)) {
        return fail();
    }
    Value item = list->items[index];
    if (index < --list->count) {
        memmove(list->items + index, list->items + index + 1, (list->count - index) * sizeof item);
    }
    return item;
}

ENTRY(delete_item, Value container, Value key) {
    if (has_kind(container, K_DICT)) {
        return remove_entry(container, key) == UNBOUND ? fail() : checked(NONE);
    }
    return list_pop((Value[]){container, key}, 2, NULL) ? NONE : FAIL;
}

NATIVE(list_append) {
    return rt_append(arguments[0], arguments[1]);
}

NATIVE(list_extend) {
    return extend_list(arguments[0], arguments[1]);
}

NATIVE(list_insert) {
    Vector *list = open_list(arguments[0]);
    int32_t index = 0;
    if (!list || arguments[1] == NONE || !clip(arguments[1], list->count, 0, &index) ||
        !push(arguments[0], NONE)) {
        return fail();
    }
    memmove(list->items + index + 1, list->items + index,
            (list->count - 1 - index) * sizeof(Value));
    list->items[index] = arguments[2];
    return NONE;
}

NATIVE(sequence_index) {
    Span span;
    as_span(arguments[0], &span);
    for (uint32_t index = 0; index < span.count; index++) {
        if (are_equal(span.items[index], arguments[1])) {
            return small_int(index);
        }
    }
    return fail();
}

NATIVE(sequence_count) {
    Span span;
    as_span(arguments[0], &span);
    uint32_t found = 0;
    for (uint32_t index = 0; index < span.count; index++) {
        found += are_equal(span.items[index], arguments[1]);
    }
    return small_int(found);
}

NATIVE(list_remove) {
    return rt_delete_item(arguments[0], sequence_index(arguments, 2, NULL));
}

NATIVE(list_reverse) {
    Vector *list = open_list(arguments[0]);
    for (uint32_t index = 0; list && index < list->count / 2; index++) {
        Value item = list->items[index];
        list->items[index] = list->items[list->count - 1 - index];
        list->items[list->count - 1 - index] = item;
    }
    return NONE;
}

NATIVE(list_clear) {
    Vector *list = open_list(arguments[0]);
    return list ? (list->count = 0, NONE) : FAIL;
}

NATIVE(make_list) {
    return count ? list_of(arguments[0]) : new_list(0);
}

NATIVE(make_tuple) {
    return is_tuple(ARGUMENT(0)) ? arguments[0]
                                 : rt_list_to_tuple(make_list(arguments, count, NULL));
}

NATIVE(row_get) {
    if (!is_row(arguments[0]) || !is_text(arguments[1])) {
        return PASS;
    }
    Value field = field_named(address_of(arguments[0]), arguments[1]);
    return field != UNBOUND ? field : count > 2 ? arguments[2] : NONE;
}

NATIVE(row_replace) {
    const Record *row = address_of(arguments[0]);
    const Shape *shape = row->shape;
    bool is_usual = shape->flavor == NAMED && is_tuple(options[0]);
    Value *made =
        is_usual ? copy_of(address_of(arguments[0]), 1 + shape->count, 1 + shape->count) : NULL;
    for (uint32_t index = 0; made && index < length_of(options[0]); index++) {
        uint32_t field = 0;
        while (field < shape->count &&
               !same_string(shape->keys[field], items_of(options[0])[index])) {
            field++;
        }
        if (field == shape->count) {
            return PASS;
        }
        made[1 + field] = arguments[1 + index];
    }
    return made ? boxed(K_RECORD, made) : PASS;
}

const Native list_natives[] = {
    {"builtins.list", make_list, 0, 1, .raises = true},
    {"builtins.tuple", make_tuple, 0, 1, .raises = true},
    {"list.append", list_append, 2, 2},
    {"list.clear", list_clear, 1, 1},
    {"list.copy", make_list, 1, 1},
    {"list.count", sequence_count, 2, 2},
    {"list.extend", list_extend, 2, 2},
    {"list.index", sequence_index, 2, 2},
    {"list.insert", list_insert, 3, 3},
    {"list.pop", list_pop, 1, 2},
    {"list.remove", list_remove, 2, 2},
    {"list.reverse", list_reverse, 1, 1},
    {"tuple.count", sequence_count, 2, 2},
    {"tuple.index", sequence_index, 2, 2},
    {"Row._replace", row_replace, 1, 1, .takes_any_keyword = true},
    {"Row.get", row_get, 2, 3},
    {0},
};
