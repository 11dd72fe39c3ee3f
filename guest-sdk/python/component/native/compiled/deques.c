// `collections.deque`, as a list whose start can move.

#include "compiled.h"

static bool add_item(Value value, Value item, bool at_start) {
    Deque *deque = address_of(value);
    Vector *vector = &deque->vector;
    deque->version++;
    if (!push(boxed(K_LIST, vector), item)) {
        return false;
    } else if (at_start) {
        spend(vector->count);
        memmove(vector->items + 1, vector->items, (vector->count - 1) * sizeof item);
        vector->items[0] = item;
    }
    if (vector->count > deque->most) {
        vector->count--, vector->items += !at_start, vector->capacity -= !at_start;
    }
    return true;
}

NATIVE(extend) {
    // Python copies a deque that is to extend itself.
    FOR_EACH(item, arguments[1] == arguments[0] ? FAIL : arguments[1]) {
        add_item(arguments[0], item, false);
    }
    return NONE;
}

NATIVE(make_deque) {
    Value most = count > 1 ? arguments[1] : options[0];
    if ((count > 1 && options[0] != UNBOUND) ||
        (is_given(most) && most - small_int(0) >= INT32_MAX)) {
        return fail();
    }
    Value made = BOX(K_DEQUE, Deque, .most = is_given(most) ? int_of(most) : INT32_MAX);
    if (made && count) {
        extend((Value[]){made, arguments[0]}, 2, NULL);
    }
    return made;
}

NATIVE(append) {
    return add_item(arguments[0], arguments[1], false) ? NONE : FAIL;
}

NATIVE(append_left) {
    return add_item(arguments[0], arguments[1], true) ? NONE : FAIL;
}

static Value take_item(Deque *deque, bool at_start) {
    Vector *vector = &deque->vector;
    if (!vector->count) {
        return fail();
    }
    deque->version++, vector->count--, vector->capacity -= at_start;
    return at_start ? *vector->items++ : vector->items[vector->count];
}

NATIVE(pop) {
    return take_item(address_of(arguments[0]), false);
}

NATIVE(pop_left) {
    return take_item(address_of(arguments[0]), true);
}

// `end` is the version that the deque must still have.
Value next_in_deque(Iterator *iterator) {
    const Deque *deque = address_of(iterator->source);
    return deque->version != iterator->end      ? fail()
           : iterator->at < deque->vector.count ? deque->vector.items[iterator->at++]
                                                : DONE;
}

const Native deque_natives[] = {
    {"collections.deque", make_deque, 0, 2, {"maxlen"}},
    {"deque.append", append, 2, 2},
    {"deque.appendleft", append_left, 2, 2},
    {"deque.extend", extend, 2, 2},
    {"deque.pop", pop, 1, 1},
    {"deque.popleft", pop_left, 1, 1},
    {0},
};
