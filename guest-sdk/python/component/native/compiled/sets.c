// Sets and frozensets.

#include "compiled.h"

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

Value update_set(Value set, Value iterable) {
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

static Value set_of(Value iterable) {
    Value made = new_table(K_SET, 8);
    return made && (iterable == UNBOUND || update_set(made, iterable)) ? made : FAIL;
}

NATIVE(make_set) {
    return set_of(ARGUMENT(0));
}

static Value with_shape(Value set, const Shape *shape) {
    return set ? (((Table *)address_of(set))->shape = shape, set) : FAIL;
}

NATIVE(make_frozenset) {
    Value empty = new_table_of(K_SET, "frozenset");
    return empty ? with_shape(set_of(ARGUMENT(0)), ((Table *)address_of(empty))->shape) : FAIL;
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
                                            : set_of(iterable);
}

NATIVE(set_union) {
    Value made = set_of(arguments[0]);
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

NATIVE(set_update) {
    return open_table(arguments[0]) ? update_set(arguments[0], arguments[1]) : FAIL;
}

NATIVE(set_copy) {
    return ((Table *)address_of(arguments[0]))->shape ? fail() : set_of(arguments[0]);
}

Value combine_sets(Operator operator, Value a, Value b, bool is_in_place) {
    const Value both[] = {a, b};
    if (is_in_place) {
        return operator== OR && set_update(both, 2, NULL) ? a : fail();
    }
    return operator== OR         ? set_union(both, 2, NULL)
           : operator== AND      ? set_intersection(both, 2, NULL)
           : operator== SUBTRACT ? set_difference(both, 2, NULL)
                                 : fail();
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

const Native set_natives[] = {
    {"builtins.frozenset", make_frozenset, 0, 1},
    {"builtins.set", make_set, 0, 1, .raises = true},
    {"set.add", set_add, 2, 2},
    {"set.copy", set_copy, 1, 1},
    {"set.difference", set_difference, 2, 2},
    {"set.discard", set_discard, 2, 2},
    {"set.intersection", set_intersection, 2, 2},
    {"set.isdisjoint", is_disjoint, 2, 2},
    {"set.issubset", is_subset, 2, 2},
    {"set.issuperset", is_superset, 2, 2},
    {"set.union", set_union, 2, 2},
    {"set.remove", set_remove, 2, 2},
    {"set.update", set_update, 2, 2},
    {0},
};
