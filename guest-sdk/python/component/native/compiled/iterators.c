// Loops over containers, and the iterators of the builtins and of itertools.

#include "compiled.h"

// A loop in C that takes more steps than this is left to the interpreter, which may never end it.
#define MOST_STEPS (1 << 26)

static Value ended(Iterator *) {
    return DONE;
}

Value finish(Iterator *iterator) {
    iterator->next = ended;
    return DONE;
}

Value new_iterator(Value (*next)(Iterator *), Value source, Value with, uint32_t end) {
    return source && with ? BOX(K_ITERATOR, Iterator, next, 0, end, source, with) : fail();
}

static Value next_in_tuple(Iterator *iterator) {
    return iterator->at < iterator->end ? items_of(iterator->source)[iterator->at++] : DONE;
}

static Value next_in_list(Iterator *iterator) {
    const Vector *list = address_of(iterator->source);
    return iterator->at < list->count ? list->items[iterator->at++] : finish(iterator);
}

static Value next_in_string(Iterator *iterator) {
    Value string = iterator->source;
    uint32_t start = iterator->at;
    if (start == length_of(string)) {
        return DONE;
    }
    iterator->at = skip_characters(string, start, 1);
    return tag_of(string) == K_BYTES ? small_int((uint8_t)chars_of(string)[start])
                                     : piece_of(string, start, iterator->at);
}

// `end` is the version that the table must still have. A set's items may come from a tuple `with`.
static Value next_in_table(Iterator *iterator) {
    const Table *table = address_of(iterator->source);
    if (table->version != iterator->end) {
        return fail();
    } else if (iterator->at == table->count) {
        return finish(iterator);
    } else if (iterator->with != NONE) {
        return items_of(iterator->with)[iterator->at++];
    }
    Entry entry = table->entries[iterator->at++];
    return has_kind(iterator->source, K_ITEMS)    ? pair_of(entry.key, entry.value)
           : has_kind(iterator->source, K_VALUES) ? entry.value
                                                  : entry.key;
}

static Value next_in_range(Iterator *iterator) {
    const Range *range = address_of(iterator->source);
    int64_t number = range->start + iterator->at * range->step;
    if (range->step > 0 ? number >= range->stop : number <= range->stop) {
        return DONE;
    }
    return ++iterator->at < MOST_STEPS ? small_int(number) : fail();
}

ENTRY(iterate, Value iterable) {
    const Table *table = address_of(iterable);
    Span span;
    switch (kind_of(iterable)) {
    case K_ITERATOR:
        return begin_group(iterable);
    case K_LIST:
        return new_iterator(next_in_list, iterable, NONE, 0);
    case K_ASCII:
    case K_TEXT:
    case K_BYTES:
        return new_iterator(next_in_string, iterable, NONE, 0);
    case K_SET:
        // Only CPython knows the order of a set that the record has made.
        if (!table->is_frozen && table->count > 1) {
            return new_iterator(next_in_table, iterable, IN_PYTHON("tuple", iterable),
                                table->version);
        }
        [[fallthrough]];
    case K_DICT:
    case K_KEYS:
    case K_VALUES:
    case K_ITEMS:
        return new_iterator(next_in_table, iterable, NONE, table->version);
    case K_CONSTANT:
        return rt_iterate(members_of_enum(iterable));
    case K_OBJECT:
        return is_instance(address_of(iterable), &PyTuple_Type)
                   ? rt_iterate(IN_PYTHON("tuple", iterable))
                   : fail();
    case K_DEQUE:
        return new_iterator(next_in_deque, iterable, NONE,
                            ((Deque *)address_of(iterable))->version);
    case K_RANGE:
        return new_iterator(next_in_range, iterable, NONE, 0);
    default:
        return as_span(iterable, &span)
                   ? new_iterator(next_in_tuple, boxed(K_RECORD, span.items + !span.items), NONE,
                                  span.count)
                   : fail();
    }
}

ENTRY(next, Value value) {
    Iterator *iterator = address_of(value);
    return has_kind(value, K_ITERATOR) && !has_failed ? iterator->next(iterator) : fail();
}

static bool is_item(Value value) {
    return value != DONE && value != FAIL;
}

NATIVE(make_range) {
    Value start = count > 1 ? arguments[0] : small_int(0), stop = arguments[count > 1];
    Value step = count > 2 ? arguments[2] : small_int(1);
    bool is_usual = is_int(start) && is_int(stop) && is_int(step) && step != small_int(0);
    return is_usual ? BOX(K_RANGE, Range, int_of(start), int_of(stop), int_of(step)) : fail();
}

NATIVE(make_iterator) {
    return rt_iterate(arguments[0]);
}

NATIVE(take_next) {
    Value item = rt_next(arguments[0]);
    return item != DONE ? item : count > 1 ? arguments[1] : fail();
}

static Value next_numbered(Iterator *iterator) {
    Value item = rt_next(iterator->source);
    return is_item(item) ? pair_of(new_int(int_of(iterator->with) + iterator->at++), item) : item;
}

NATIVE(enumerate) {
    Value start = count > 1 ? arguments[1] : options[0];
    if ((count > 1 && options[0] != UNBOUND) || (start != UNBOUND && !is_int(start))) {
        return fail();
    }
    return new_iterator(next_numbered, rt_iterate(arguments[0]),
                        start == UNBOUND ? small_int(0) : start, 0);
}

// `with` says whether it is strict.
static Value next_zipped(Iterator *iterator) {
    uint32_t count = length_of(iterator->source);
    const Value *sources = items_of(iterator->source);
    Value *items = allocate(count * sizeof(Value));
    for (uint32_t index = 0; items && index < count; index++) {
        if (is_item(items[index] = rt_next(sources[index]))) {
            continue;
        }
        bool is_even = index == 0;
        while (iterator->with == YES && is_even && ++index < count) {
            is_even = rt_next(sources[index]) == DONE;
        }
        return iterator->with != YES || (is_even && !has_failed) ? checked(DONE) : fail();
    }
    return items ? sized(K_TUPLE, items, count) : FAIL;
}

NATIVE(zip) {
    Value sources = rt_tuple(arguments, count);
    for (int index = 0; sources && index < count; index++) {
        ((Value *)address_of(sources))[index] = rt_iterate(arguments[index]);
    }
    return new_iterator(next_zipped, sources, boolean(is_true(options[0])), 0);
}

static Value next_mapped(Iterator *iterator) {
    Value item = rt_next(iterator->source);
    if (!is_item(item)) {
        return item;
    }
    return iterator->end ? rt_call(iterator->with, items_of(item), length_of(item))
                         : call_with(iterator->with, item);
}

NATIVE(map) {
    Value source = count > 2 ? zip(arguments + 1, count - 1, options) : rt_iterate(arguments[1]);
    return new_iterator(next_mapped, source, arguments[0], count > 2);
}

static Value next_filtered(Iterator *iterator) {
    Value item;
    while (is_item(item = rt_next(iterator->source)) &&
           !is_true(iterator->with == NONE ? item : call_with(iterator->with, item))) {
    }
    return checked(item);
}

NATIVE(filter) {
    return new_iterator(next_filtered, rt_iterate(arguments[1]), arguments[0], 0);
}

static Value next_reversed(Iterator *iterator) {
    Span span;
    as_span(iterator->source, &span);
    return iterator->end - 1 < span.count ? span.items[--iterator->end] : finish(iterator);
}

NATIVE(reversed) {
    Kind kind = kind_of(arguments[0]);
    const Range *range = address_of(arguments[0]);
    if (kind == K_RANGE && range->step == 1) {
        return rt_iterate(BOX(K_RANGE, Range, range->stop - 1, range->start - 1, -1));
    }
    bool is_copied = kind == K_RANGE || (kind >= K_ASCII && kind <= K_BYTES);
    Value sequence = is_copied ? list_of(arguments[0]) : arguments[0];
    Span span;
    return as_span(sequence, &span) ? new_iterator(next_reversed, sequence, NONE, span.count)
                                    : fail();
}

static Value find_truth(Value iterable, bool wanted) {
    FOR_EACH(item, iterable) {
        if (is_true(item) == wanted) {
            return boolean(wanted);
        }
    }
    return boolean(!wanted);
}

NATIVE(any) {
    return find_truth(arguments[0], true);
}

NATIVE(all) {
    return find_truth(arguments[0], false);
}

// `with` is the number of items to pass over.
static Value next_sliced(Iterator *iterator) {
    Value item = NONE;
    for (; is_item(item) && iterator->at < int_of(iterator->with); iterator->at++) {
        item = rt_next(iterator->source);
    }
    if (is_item(item)) {
        item = iterator->at++ < iterator->end ? rt_next(iterator->source) : DONE;
    }
    return item == DONE ? finish(iterator) : item ? item : fail();
}

static bool is_count(Value value) {
    return is_int(value) && int_of(value) >= 0 && int_of(value) < INT32_MAX;
}

NATIVE(islice) {
    Value start = count > 2 && arguments[1] != NONE ? arguments[1] : small_int(0);
    Value stop = arguments[count - 1] == NONE ? small_int(INT32_MAX - 1) : arguments[count - 1];
    return is_count(start) && is_count(stop)
               ? new_iterator(next_sliced, rt_iterate(arguments[0]), start, int_of(stop))
               : fail();
}

static Value next_neighbours(Iterator *iterator) {
    Value first = iterator->with == UNBOUND ? rt_next(iterator->source) : iterator->with;
    Value second = iterator->with = is_item(first) ? rt_next(iterator->source) : first;
    return is_item(second) ? pair_of(first, second) : checked(finish(iterator));
}

NATIVE(pairwise) {
    return new_iterator(next_neighbours, rt_iterate(arguments[0]), UNBOUND, 0);
}

static Value next_chained(Iterator *iterator) {
    Value item;
    while ((item = iterator->with == NONE ? DONE : rt_next(iterator->with)) == DONE) {
        Value iterable = rt_next(iterator->source);
        if (!is_item(iterable)) {
            return checked(finish(iterator));
        }
        iterator->with = rt_iterate(iterable);
    }
    return item;
}

NATIVE(chain_all) {
    return new_iterator(next_chained, rt_iterate(arguments[0]), NONE, 0);
}

NATIVE(chain) {
    return chain_all((Value[]){rt_tuple(arguments, count)}, 1, NULL);
}

// The state of a `groupby`. `at` numbers its groups, since only the latest may be read.
typedef struct {
    Iterator iterator;
    // `item` is UNBOUND once a group has given it out.
    Value wanted, key, item;
} Runs;

static Value read_ahead(Runs *runs) {
    Value item = rt_next(runs->iterator.source);
    if (is_item(item)) {
        runs->key = runs->iterator.with == NONE ? item : call_with(runs->iterator.with, item);
        runs->item = item;
    }
    return has_failed ? fail() : item;
}

static Value next_in_run(Iterator *iterator) {
    Runs *runs = address_of(iterator->source);
    if (runs->iterator.at != iterator->end ||
        (runs->item == UNBOUND && !is_item(read_ahead(runs))) ||
        !are_equal(iterator->with, runs->key)) {
        return checked(DONE);
    }
    Value item = runs->item;
    runs->item = UNBOUND;
    return checked(item);
}

static Value next_run(Iterator *iterator) {
    Runs *runs = (Runs *)iterator;
    iterator->at++;
    while (runs->item == UNBOUND ||
           (runs->wanted != UNBOUND && are_equal(runs->wanted, runs->key))) {
        if (!is_item(read_ahead(runs))) {
            return checked(DONE);
        }
    }
    runs->wanted = runs->key;
    Value run = new_iterator(next_in_run, boxed(K_ITERATOR, runs), runs->key, iterator->at);
    return checked(pair_of(runs->key, run));
}

NATIVE(groupby) {
    Value key = count > 1 ? arguments[1] : is_given(options[0]) ? options[0] : NONE;
    Iterator iterator = {next_run, .source = rt_iterate(arguments[0]), .with = key};
    return count > 1 && options[0] != UNBOUND
               ? fail()
               : BOX(K_ITERATOR, Runs, iterator, UNBOUND, UNBOUND, UNBOUND);
}

// `at` and `end` are the places of the last pair.
static Value next_two(Iterator *iterator) {
    const Vector *list = address_of(iterator->source);
    if (++iterator->end >= list->count) {
        iterator->end = ++iterator->at + 1;
    }
    return iterator->end < list->count
               ? pair_of(list->items[iterator->at], list->items[iterator->end])
               : finish(iterator);
}

NATIVE(combinations) {
    Value list = list_of(arguments[0]);
    return arguments[1] == small_int(2)
               ? new_iterator(next_two, list, NONE, 0)
               : rt_iterate(IN_PYTHON("combinations", rt_list_to_tuple(list), arguments[1]));
}

const Native iterator_natives[] = {
    {"builtins.all", all, 1, 1, .raises = true},
    {"builtins.any", any, 1, 1, .raises = true},
    {"builtins.enumerate", enumerate, 1, 2, {"start"}},
    {"builtins.filter", filter, 2, 2},
    {"builtins.iter", make_iterator, 1, 1},
    {"builtins.map", map, 2, 8},
    {"builtins.next", take_next, 1, 2, .raises = true},
    {"builtins.range", make_range, 1, 3},
    {"builtins.reversed", reversed, 1, 1},
    {"builtins.zip", zip, 1, MAX_LENGTH, {"strict"}},
    {"itertools.chain", chain, 0, MAX_ARGUMENTS},
    {"itertools.chain.from_iterable", chain_all, 1, 1},
    {"itertools.combinations", combinations, 2, 2},
    {"itertools.groupby", groupby, 1, 2, {"key"}},
    {"itertools.islice", islice, 2, 3},
    {"itertools.pairwise", pairwise, 1, 1},
    {0},
};
