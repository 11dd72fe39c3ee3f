// Dicts, with Counter and defaultdict.

#include "compiled.h"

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
    Value made = table->factory == NONE ? raise_error(PyExc_KeyError, key)
                                        : rt_call(table->factory, NULL, 0);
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

NATIVE(dict_update) {
    Table *table = open_table(arguments[0]);
    if (!table) {
        return FAIL;
    } else if (flavor_of(table) == COUNTING) {
        return count_items(arguments[0], arguments[1]);
    } else if (merge(table, arguments[1]) != PASS) {
        return NONE;
    }
    FOR_EACH(item, arguments[1]) {
        Span pair;
        if (!as_span(item, &pair)) {
            return fail();
        } else if (pair.count != 2) {
            return raise_error(PyExc_ValueError, UNBOUND);
        }
        put_entry(table, pair.items[0], pair.items[1]);
    }
    return NONE;
}

static Value filled(const char *class_name, const Value *sources, int count) {
    Value made = new_table_of(K_DICT, class_name);
    return made && (!count || dict_update((Value[]){made, sources[0]}, 2, NULL)) ? made : FAIL;
}

NATIVE(make_dict) {
    Value made = filled(NULL, arguments, count);
    for (uint32_t index = 0;
         made && !has_failed && is_tuple(options[0]) && index < length_of(options[0]); index++) {
        put_entry(address_of(made), items_of(options[0])[index], arguments[count + index]);
    }
    return made;
}

NATIVE(make_counter) {
    return filled("Counter", arguments, count);
}

NATIVE(make_defaultdict) {
    Value made = filled("defaultdict", NULL, 0);
    const Constant *factory = address_of(arguments[0]);
    bool is_callable = has_kind(arguments[0], K_FUNCTION) ||
                       (has_kind(arguments[0], K_CONSTANT) && (factory->native || factory->shape));
    return made && is_callable ? (((Table *)address_of(made))->factory = arguments[0], made)
                               : fail();
}

Value combine_tables(Operator operator, Value a, Value b, bool is_in_place) {
    const Table *left = address_of(a), *right = address_of(b);
    if (has_kind(a, K_SET) && has_kind(b, K_SET)) {
        return combine_sets(operator, a, b, is_in_place);
    }
    bool are_dicts = has_kind(a, K_DICT) && has_kind(b, K_DICT) && !left->shape && !right->shape;
    Value made = !are_dicts || operator!= OR ? fail() : is_in_place ? a : filled(NULL, &a, 1);
    return made && dict_update((Value[]){made, b}, 2, NULL) ? made : FAIL;
}

// These two are for a `match` statement.
ENTRY(is_mapping, Value value) {
    Kind kind = kind_of(value);
    return kind >= K_CONSTANT ? fail() : boolean(kind == K_DICT);
}

ENTRY(values_at, Value mapping, Value keys) {
    Value found = new_list(length_of(keys));
    // Python refuses a key that comes twice.
    const Table *distinct = address_of(rt_set(items_of(keys), length_of(keys)));
    for (uint32_t index = 0; distinct && index < length_of(keys); index++) {
        const Entry *entry = find_entry(address_of(mapping), items_of(keys)[index]);
        if (distinct->count != length_of(keys) || !entry) {
            return distinct->count == length_of(keys) ? checked(NONE) : fail();
        }
        push(found, entry->value);
    }
    return checked(rt_list_to_tuple(found));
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
    return removed != UNBOUND ? removed
           : count > 2        ? arguments[2]
                              : raise_error(PyExc_KeyError, arguments[1]);
}

NATIVE(dict_copy) {
    const Table *table = address_of(arguments[0]);
    return table->shape ? fail() : filled(NULL, arguments, 1);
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

// A whole key or value that was a namedtuple has no methods, and never comes here.
NATIVE(row_as_dict) {
    const Record *record = address_of(arguments[0]);
    Value made = new_table(K_DICT, record->shape->count);
    for (uint32_t field = 0; made && field < record->shape->count; field++) {
        put_entry(address_of(made), record->shape->keys[field], record->fields[field]);
    }
    return made;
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

// `copies` has each list and dict that has been met, and then its copy.
static Value copy_tree(Value value, Value copies, int depth) {
    enum { MAX_DEPTH = 32, MOST_CONTAINERS = 256 };
    const Vector *known = address_of(copies), *list = address_of(value);
    const Table *table = address_of(value);
    Kind kind = kind_of(value);
    if (kind < K_TUPLE || kind == K_FLOAT || (kind >= K_DATE && kind <= K_DECIMAL)) {
        return value;
    } else if ((kind != K_LIST && (kind != K_DICT || table->shape)) || depth == MAX_DEPTH ||
               known->count == 2 * MOST_CONTAINERS) {
        return fail();
    }
    for (uint32_t index = 0; index < known->count; index += 2) {
        if (known->items[index] == value) {
            return known->items[index + 1];
        }
    }
    uint32_t count = kind == K_LIST ? list->count : table->count;
    Value made = kind == K_LIST ? new_list(count) : new_table(K_DICT, count);
    push(copies, value), push(copies, made);
    for (uint32_t index = 0; index < count && !has_failed; index++) {
        if (kind == K_LIST) {
            push(made, copy_tree(list->items[index], copies, depth + 1));
        } else {
            Entry entry = table->entries[index];
            put_entry(address_of(made), entry.key, copy_tree(entry.value, copies, depth + 1));
        }
    }
    return made;
}

NATIVE(deep_copy) {
    Value copies = new_list(16);
    return copies ? copy_tree(arguments[0], copies, 0) : FAIL;
}

const Native mapping_natives[] = {
    {"builtins.dict", make_dict, 0, 1, .takes_any_keyword = true, .raises = true},
    {"collections.Counter", make_counter, 0, 1, .raises = true},
    {"collections.defaultdict", make_defaultdict, 1, 1},
    {"copy.deepcopy", deep_copy, 1, 1},
    {"dataclasses.asdict", dataclass_as_dict, 1, 1},
    {"dict.copy", dict_copy, 1, 1},
    {"dict.get", dict_get, 2, 3},
    {"dict.items", dict_items, 1, 1},
    {"dict.keys", dict_keys, 1, 1},
    {"dict.most_common", most_common, 1, 2},
    {"dict.pop", dict_pop, 2, 3, .raises = true},
    {"dict.setdefault", dict_setdefault, 2, 3},
    {"dict.update", dict_update, 2, 2},
    {"dict.values", dict_values, 1, 1},
    {"Row._asdict", row_as_dict, 1, 1},
    {0},
};
