// Dicts and sets, with Counter and defaultdict.

#include "compiled.h"

// A table with more entries than this gets slots when it next gains one.
#define MOST_SCANNED 8
// Removing an entry moves those after it, so a larger table is left to the interpreter.
#define MOST_SHIFTED 64

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 32;
}

static uint64_t hash_string(Value string) {
    uint32_t length = length_of(string), at = 0;
    uint64_t hash = length, word;
    for (; at + 8 <= length; at += 8) {
        memcpy(&word, chars_of(string) + at, 8);
        hash = mix(hash, word);
    }
    memcpy(&word, chars_of(string) + at, 8);
    return mix(hash, word & ((1ULL << 8 * (length - at)) - 1));
}

// Equal values have equal hashes. It fails where an object of CPython's might equal a value.
static uint64_t hash_of(Value key, int depth) {
    Kind kind = kind_of(key);
    int64_t integer;
    Span span;
    if (kind >= K_ASCII && kind <= K_BYTES) {
        return hash_string(key);
    } else if (as_integer(key, &integer)) {
        return mix(1, integer);
    } else if (kind == K_FLOAT && float_of(key) == float_of(key)) {
        double number = float_of(key);
        bool is_whole = number >= -0x1p63 && number < 0x1p63 && (int64_t)number == number;
        return mix(1, is_whole ? (uint64_t)(int64_t)number : key);
    } else if (key == NONE || kind == K_DATE) {
        return mix(2, key);
    } else if (kind >= K_NAIVE && kind <= K_DELTA) {
        return mix(3, wide_of(key));
    } else if (kind == K_LIST || !as_span(key, &span) || depth > 16) {
        return fail();
    }
    uint64_t hash = 4;
    for (uint32_t index = 0; index < span.count; index++) {
        hash = mix(hash, hash_of(span.items[index], depth + 1));
    }
    return hash;
}

Value new_table(Kind kind, uint32_t capacity) {
    Table *table = capacity < 1 << 26 ? allocate(sizeof(Table) + capacity * sizeof(Entry)) : NULL;
    if (!table) {
        return fail();
    }
    *table = (Table){.entries = (Entry *)(table + 1), .capacity = capacity, .factory = NONE};
    return boxed(kind, table);
}

Table *open_table(Value value) {
    Table *table = address_of(value);
    // A set with a shape is a frozenset.
    bool is_open = value && !table->is_frozen && !(has_kind(value, K_SET) && table->shape);
    return is_open ? table : address_of(fail());
}

static struct Slot *slot_of(const Table *table, Value key, uint32_t hash) {
    for (uint32_t at = hash;; at++) {
        struct Slot *slot = &table->slots[at & table->mask];
        if (!slot->number ||
            (slot->hash == hash && are_equal(table->entries[slot->number - 1].key, key))) {
            return slot;
        }
    }
}

APART Entry *find_by_hash(const Table *table, Value key) {
    Entry *entry = table->entries, *end = entry + table->count;
    uint32_t hash = is_text(key) ? hash_string(key) : hash_of(key, 0);
    if (table->slots) {
        uint32_t number = slot_of(table, key, hash)->number;
        return number ? entry + number - 1 : NULL;
    }
    while (entry < end && !are_equal(entry->key, key)) {
        entry++;
    }
    return entry < end ? entry : NULL;
}

Entry *find_entry(const Table *table, Value key) {
    if (table->slots || !is_text(key)) {
        return find_by_hash(table, key);
    }
    Entry *entry = table->entries, *end = entry + table->count;
    while (entry < end && !same_string(entry->key, key)) {
        entry++;
    }
    return entry < end ? entry : NULL;
}

static void place(Table *table, struct Slot slot) {
    uint32_t at = slot.hash;
    while (table->slots[at & table->mask].number) {
        at++;
    }
    table->slots[at & table->mask] = slot;
}

static bool make_slots(Table *table) {
    uint32_t room = 2 << (32 - __builtin_clz(table->capacity - 1));
    struct Slot *slots = allocate(room * sizeof(struct Slot));
    if (!slots) {
        return false;
    }
    table->slots = memset(slots, 0, room * sizeof(struct Slot));
    table->mask = room - 1;
    for (uint32_t index = 0; index < table->count; index++) {
        place(table, (struct Slot){hash_of(table->entries[index].key, 0), index + 1});
    }
    return true;
}

bool append_entry(Table *table, Value key, Value value) {
    if (table->count == table->capacity) {
        uint32_t capacity = table->count < 4 ? 8 : 4 * table->count;
        Entry *entries = allocate(capacity * sizeof(Entry));
        if (!entries) {
            return false;
        }
        for (uint32_t index = 0; index < table->count; index++) {
            entries[index] = table->entries[index];
        }
        table->entries = entries, table->capacity = capacity, table->slots = NULL;
    }
    table->entries[table->count++] = (Entry){key, value};
    table->version++;
    if (table->slots) {
        place(table, (struct Slot){hash_of(key, 0), table->count});
    }
    return true;
}

bool put_entry(Table *table, Value key, Value value) {
    Entry *entry = find_entry(table, key);
    if (entry) {
        entry->value = value;
    } else if (!has_failed && append_entry(table, key, value) && !table->slots &&
               table->count > MOST_SCANNED) {
        make_slots(table);
    }
    return !has_failed;
}

// Gives the entry's value, or UNBOUND if there is none.
Value remove_entry(Value value, Value key) {
    Table *table = open_table(value);
    Entry *entry = table ? find_entry(table, key) : NULL;
    if (!entry || table->count > MOST_SHIFTED) {
        return entry || has_failed ? fail() : UNBOUND;
    }
    Value removed = entry->value;
    memmove(entry, entry + 1, (table->entries + --table->count - entry) * sizeof(Entry));
    table->version++, table->slots = NULL, table->is_shuffled = has_kind(value, K_SET);
    return removed;
}

static Flavor flavor_of(const Table *table) {
    return table->shape ? table->shape->flavor : PLAIN;
}

Value table_item(Table *table, Value key) {
    const Entry *entry = find_entry(table, key);
    if (entry || has_failed) {
        return checked(entry ? entry->value : FAIL);
    } else if (flavor_of(table) == COUNTING) {
        return small_int(0);
    }
    Value made = table->factory == NONE ? fail() : rt_call(table->factory, NULL, 0);
    // The job only looks things up in a constant one, and so cannot tell that it has not grown.
    return made && (table->is_frozen || put_entry(table, key, made)) ? made : FAIL;
}

ENTRY(dict, const Value *items, uint32_t count) {
    Value dict = new_table(K_DICT, count / 2);
    for (uint32_t index = 0; dict && index < count; index += 2) {
        put_entry(address_of(dict), items[index], items[index + 1]);
    }
    return checked(dict);
}

ENTRY(add, Value set, Value item) {
    return open_table(set) && put_entry(address_of(set), item, NONE) ? NONE : FAIL;
}

ENTRY(set, const Value *items, uint32_t count) {
    Value set = new_table(K_SET, count);
    for (uint32_t index = 0; index < count; index++) {
        rt_add(set, items[index]);
    }
    return checked(set);
}

Value members_of(Value set) {
    const Table *table = address_of(set);
    Value list = new_list(table->count);
    for (uint32_t index = 0; index < table->count; index++) {
        push(list, table->entries[index].key);
    }
    return checked(list);
}

static Value update_set(Value set, Value iterable) {
    // CPython sizes the set for all of these at once, which changes its order.
    if (has_kind(iterable, K_SET) || has_kind(iterable, K_DICT)) {
        ((Table *)address_of(set))->is_shuffled = true;
        iterable = members_of(iterable);
    }
    FOR_EACH(item, iterable) {
        rt_add(set, item);
    }
    return checked(NONE);
}

// Takes what `**` takes, and gives PASS for anything else.
static Value merge(Table *table, Value mapping) {
    const Table *other = address_of(mapping);
    const Record *row = address_of(mapping);
    if (has_kind(mapping, K_DICT)) {
        for (uint32_t index = 0; index < other->count; index++) {
            put_entry(table, other->entries[index].key, other->entries[index].value);
        }
    } else if (has_kind(mapping, K_RECORD) && row->shape->flavor == ROW) {
        for (uint32_t field = 0; field < row->shape->count; field++) {
            // A field of this name hides the method that makes a row a mapping.
            if (same_string(row->shape->keys[field], LITERAL("keys"))) {
                return fail();
            }
            put_entry(table, row->shape->keys[field], row->fields[field]);
        }
    } else {
        return PASS;
    }
    return checked(NONE);
}

// For the displays `[*a]`, `{*a}` and `{**a}`.
ENTRY(update, Value container, Value iterable) {
    Value done = has_kind(container, K_LIST)  ? extend_list(container, iterable)
                 : has_kind(container, K_SET) ? update_set(container, iterable)
                                              : merge(address_of(container), iterable);
    return done == PASS ? fail() : done;
}

// For `f(**a)`, where no name may come twice.
ENTRY(add_keywords, Value keywords, Value mapping) {
    const Table *table = address_of(keywords), *more = address_of(mapping);
    uint32_t total = has_kind(mapping, K_DICT) ? table->count + more->count : UINT32_MAX;
    return rt_update(keywords, mapping) && table->count == total ? NONE : fail();
}

static Value count_items(Value counter, Value iterable) {
    Table *table = address_of(counter);
    // Counter adds the counts of a mapping.
    FOR_EACH(item, has_kind(iterable, K_DICT) ? FAIL : iterable) {
        Entry *entry = find_entry(table, item);
        if (entry) {
            entry->value = rt_binary(ADD, entry->value, small_int(1));
        } else {
            put_entry(table, item, small_int(1));
        }
    }
    return checked(NONE);
}

NATIVE(table_update) {
    Table *table = open_table(arguments[0]);
    if (!table) {
        return FAIL;
    } else if (has_kind(arguments[0], K_SET)) {
        return update_set(arguments[0], arguments[1]);
    } else if (flavor_of(table) == COUNTING) {
        return count_items(arguments[0], arguments[1]);
    } else if (merge(table, arguments[1]) != PASS) {
        return NONE;
    }
    FOR_EACH(item, arguments[1]) {
        Span pair;
        if (!as_span(item, &pair) || pair.count != 2) {
            return fail();
        }
        put_entry(table, pair.items[0], pair.items[1]);
    }
    return NONE;
}

static const Shape *shape_named(const char *class_name) {
    const Shape *shape = address_of(recall(class_name, NULL));
    PyObject *type = shape ? NULL : PyObject_CallMethod(guide, "operation", "s", class_name);
    if (type) {
        remember(class_name, NULL, (uintptr_t)(shape = shape_of((PyTypeObject *)type)));
    }
    return shape ? shape : (PyErr_Clear(), address_of(fail()));
}

static Value filled(Kind kind, const char *class_name, const Value *sources, int count) {
    Value made = new_table(kind, 8);
    if (made && class_name) {
        ((Table *)address_of(made))->shape = shape_named(class_name);
    }
    return made && (!count || table_update((Value[]){made, sources[0]}, 2, NULL)) ? made : FAIL;
}

NATIVE(make_dict) {
    return filled(K_DICT, NULL, arguments, count);
}

NATIVE(make_set) {
    return filled(K_SET, NULL, arguments, count);
}

static Value with_shape(Value set, const Shape *shape) {
    return set ? (((Table *)address_of(set))->shape = shape, set) : FAIL;
}

NATIVE(make_frozenset) {
    return with_shape(make_set(arguments, count, NULL), shape_named("frozenset"));
}

NATIVE(make_counter) {
    return filled(K_DICT, "Counter", arguments, count);
}

NATIVE(make_defaultdict) {
    Value made = filled(K_DICT, "defaultdict", NULL, 0);
    const Constant *factory = address_of(arguments[0]);
    bool is_callable = has_kind(arguments[0], K_FUNCTION) ||
                       (has_kind(arguments[0], K_CONSTANT) && (factory->native || factory->shape));
    return made && is_callable ? (((Table *)address_of(made))->factory = arguments[0], made)
                               : fail();
}

// Gives the items of one set that are in another, or else those that are not.
static Value filter_set(Value set, Value other, bool is_in, Value like) {
    const Table *table = address_of(set);
    Value made = set && other ? new_table(K_SET, 8) : fail();
    for (uint32_t index = 0; made && index < table->count; index++) {
        if ((find_entry(address_of(other), table->entries[index].key) != NULL) == is_in) {
            rt_add(made, table->entries[index].key);
        }
    }
    if (made) {
        ((Table *)address_of(made))->is_shuffled = true;
    }
    return with_shape(made, ((Table *)address_of(like))->shape);
}

// CPython may stop at the answer, so what is left of an iterator would differ.
static Value as_set(Value iterable) {
    return has_kind(iterable, K_SET)        ? iterable
           : has_kind(iterable, K_ITERATOR) ? fail()
                                            : filled(K_SET, NULL, &iterable, 1);
}

NATIVE(set_union) {
    Value made = filled(K_SET, NULL, arguments, 1);
    return made && update_set(made, arguments[1])
               ? with_shape(made, ((Table *)address_of(arguments[0]))->shape)
               : FAIL;
}

NATIVE(set_intersection) {
    // Of two equal items, such as 1 and 1.0, it has that of the set which CPython goes through.
    const Table *own = address_of(arguments[0]), *other = address_of(arguments[1]);
    return has_kind(arguments[1], K_SET) && other->count > own->count
               ? filter_set(arguments[0], arguments[1], true, arguments[0])
               : filter_set(as_set(arguments[1]), arguments[0], true, arguments[0]);
}

NATIVE(set_difference) {
    Value other = has_kind(arguments[1], K_DICT) ? arguments[1] : as_set(arguments[1]);
    return filter_set(arguments[0], other, false, arguments[0]);
}

// Whether all the items of a set are in another, or with `is_in` false, none.
static Value has_only(Value set, Value other, bool is_in) {
    const Table *table = address_of(set);
    for (uint32_t index = 0; set && other && index < table->count; index++) {
        if ((find_entry(address_of(other), table->entries[index].key) != NULL) != is_in) {
            return NO;
        }
    }
    return set && other ? YES : fail();
}

NATIVE(is_disjoint) {
    Value own = arguments[0], other = as_set(arguments[1]);
    bool is_smaller =
        other && ((Table *)address_of(own))->count < ((Table *)address_of(other))->count;
    return is_smaller ? has_only(own, other, false) : has_only(other, own, false);
}

NATIVE(is_subset) {
    return has_only(arguments[0], as_set(arguments[1]), true);
}

NATIVE(is_superset) {
    return has_only(as_set(arguments[1]), arguments[0], true);
}

Value combine_tables(Operator operator, Value a, Value b, bool is_in_place) {
    const Table *left = address_of(a), *right = address_of(b);
    const Value both[] = {a, b};
    bool are_dicts = has_kind(a, K_DICT) && has_kind(b, K_DICT) && !left->shape && !right->shape;
    bool are_sets = has_kind(a, K_SET) && has_kind(b, K_SET);
    if (operator== OR &&(are_dicts || (are_sets && is_in_place))) {
        Value made = is_in_place ? a : filled(K_DICT, NULL, &a, 1);
        return made && table_update((Value[]){made, b}, 2, NULL) ? made : FAIL;
    }
    return !are_sets || is_in_place ? fail()
           : operator== OR          ? set_union(both, 2, NULL)
           : operator== AND         ? set_intersection(both, 2, NULL)
           : operator== SUBTRACT    ? set_difference(both, 2, NULL)
                                    : fail();
}

NATIVE(dict_get) {
    const Entry *entry = find_entry(address_of(arguments[0]), arguments[1]);
    return entry ? entry->value : count > 2 ? arguments[2] : NONE;
}

NATIVE(dict_setdefault) {
    Table *table = open_table(arguments[0]);
    Value value = dict_get(arguments, count, NULL);
    return table && put_entry(table, arguments[1], value) ? value : FAIL;
}

NATIVE(dict_pop) {
    Value removed = remove_entry(arguments[0], arguments[1]);
    return removed != UNBOUND ? removed : count > 2 ? arguments[2] : fail();
}

NATIVE(table_copy) {
    const Table *table = address_of(arguments[0]);
    return table->shape ? fail() : filled(kind_of(arguments[0]), NULL, arguments, 1);
}

NATIVE(dict_keys) {
    return boxed(K_KEYS, address_of(arguments[0]));
}

NATIVE(dict_values) {
    return boxed(K_VALUES, address_of(arguments[0]));
}

NATIVE(dict_items) {
    return boxed(K_ITEMS, address_of(arguments[0]));
}

NATIVE(most_common) {
    const Table *table = address_of(arguments[0]);
    Value second = sized(K_TUPLE, (Value[]){small_int(1)}, 1);
    if (flavor_of(table) != COUNTING || (is_given(ARGUMENT(1)) && !is_int(arguments[1]))) {
        return fail();
    }
    int64_t most = is_given(ARGUMENT(1)) ? int_of(arguments[1]) : table->count;
    return most <= 0
               ? new_list(0)
               : select_items(dict_items(arguments, 1, NULL), boxed(K_GETTER, &second), most, true);
}

NATIVE(set_add) {
    return rt_add(arguments[0], arguments[1]);
}

NATIVE(set_discard) {
    return remove_entry(arguments[0], arguments[1]) ? NONE : FAIL;
}

NATIVE(set_remove) {
    return remove_entry(arguments[0], arguments[1]) == NONE ? NONE : fail();
}

NATIVE(row_as_dict) {
    const Record *record = address_of(arguments[0]);
    return record->shape->flavor == ROW ? filled(K_DICT, NULL, arguments, 1) : PASS;
}

// It copies what a field holds, so only those that cannot change are taken here.
NATIVE(dataclass_as_dict) {
    const Record *record = address_of(arguments[0]);
    bool is_dataclass = has_kind(arguments[0], K_RECORD) && record->shape->is_dataclass;
    Value made = is_dataclass ? new_table(K_DICT, record->shape->count) : fail();
    for (uint32_t field = 0; made && field < record->shape->count; field++) {
        Kind kind = kind_of(record->fields[field]);
        bool is_plain = kind < K_TUPLE || kind == K_FLOAT || (kind >= K_DATE && kind <= K_DECIMAL);
        has_failed |= !is_plain || record->fields[field] == UNBOUND;
        put_entry(address_of(made), record->shape->keys[field], record->fields[field]);
    }
    return made;
}

const Native table_natives[] = {
    {"builtins.dict", make_dict, 0, 1},
    {"builtins.frozenset", make_frozenset, 0, 1},
    {"builtins.set", make_set, 0, 1},
    {"collections.Counter", make_counter, 0, 1},
    {"collections.defaultdict", make_defaultdict, 1, 1},
    {"dataclasses.asdict", dataclass_as_dict, 1, 1},
    {"dict.copy", table_copy, 1, 1},
    {"dict.get", dict_get, 2, 3},
    {"dict.items", dict_items, 1, 1},
    {"dict.keys", dict_keys, 1, 1},
    {"dict.most_common", most_common, 1, 2},
    {"dict.pop", dict_pop, 2, 3},
    {"dict.setdefault", dict_setdefault, 2, 3},
    {"dict.update", table_update, 2, 2},
    {"dict.values", dict_values, 1, 1},
    {"set.add", set_add, 2, 2},
    {"set.copy", table_copy, 1, 1},
    {"set.difference", set_difference, 2, 2},
    {"set.discard", set_discard, 2, 2},
    {"set.intersection", set_intersection, 2, 2},
    {"set.isdisjoint", is_disjoint, 2, 2},
    {"set.issubset", is_subset, 2, 2},
    {"set.issuperset", is_superset, 2, 2},
    {"set.union", set_union, 2, 2},
    {"set.remove", set_remove, 2, 2},
    {"set.update", table_update, 2, 2},
    {"Row._asdict", row_as_dict, 1, 1},
    {0},
};
