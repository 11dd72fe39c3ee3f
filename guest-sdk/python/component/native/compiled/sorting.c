// Sorts, selects and keeps heaps. Items that have no order make a comparison fail, so the steps
// that lead to a sorted result need not be CPython's.

#include "compiled.h"

#define SHORT_RUN 8
// More than this many are selected by sorting all.
#define MOST_SELECTED 64

static inline bool is_before(Value a, Value b, bool is_reversed) {
    if (is_int(a) && is_int(b)) {
        return is_reversed ? a > b : a < b;
    }
    int order = has_failed ? 0 : order_of(a, b);
    return is_reversed ? order > 0 : order < 0;
}

static Entry keyed(Value item, Value key) {
    return (Entry){is_given(key) ? call_with(key, item) : item, item};
}

// The first `count` entries are sorted, and there is room for one more.
static void insert(Entry *entries, uint32_t count, Entry entry, bool is_reversed) {
    for (; count > 0 && is_before(entry.key, entries[count - 1].key, is_reversed); count--) {
        entries[count] = entries[count - 1];
    }
    entries[count] = entry;
}

static void sort(Entry *entries, Entry *spare, uint32_t count, bool is_reversed) {
    if (count <= SHORT_RUN) {
        for (uint32_t index = 1; index < count; index++) {
            insert(entries, index, entries[index], is_reversed);
        }
        return;
    }
    uint32_t half = count / 2;
    sort(entries, spare, half, is_reversed);
    sort(entries + half, spare, count - half, is_reversed);
    if (!is_before(entries[half].key, entries[half - 1].key, is_reversed)) {
        return;
    }
    memcpy(spare, entries, half * sizeof(Entry));
    for (uint32_t left = 0, right = half; left < half;) {
        Entry *place = &entries[left + right - half];
        bool takes_right =
            right < count && is_before(entries[right].key, spare[left].key, is_reversed);
        *place = takes_right ? entries[right++] : spare[left++];
    }
}

Value sort_list(Value list, Value key, bool is_reversed) {
    Vector *vector = open_list(list);
    uint32_t count = vector ? vector->count : 0;
    Entry *entries = vector ? allocate((count + count / 2) * sizeof(Entry)) : NULL;
    if (!entries) {
        return FAIL;
    }
    // A key function sees the list as empty, and must leave it so.
    Vector whole = *vector;
    *vector = (Vector){.is_frozen = true};
    for (uint32_t index = 0; index < count && !has_failed; index++) {
        entries[index] = keyed(whole.items[index], key);
    }
    *vector = whole;
    if (!has_failed) {
        sort(entries, entries + count, count, is_reversed);
    }
    for (uint32_t index = 0; index < count && !has_failed; index++) {
        vector->items[index] = entries[index].value;
    }
    return checked(list);
}

// Without a key, the order of a set's items has no effect on a sort. Where only some are compared,
// it decides whether two tuples meet that have no order.
static Value in_any_order(Value iterable, Value key, bool compares_all) {
    const Table *table = address_of(iterable);
    Span span;
    if (!has_kind(iterable, K_SET) || is_given(key) ||
        (!compares_all && table->count && as_span(table->entries[0].key, &span))) {
        return iterable;
    }
    return members_of(iterable);
}

Value select_items(Value iterable, Value key, int64_t most, bool is_greatest) {
    iterable = in_any_order(iterable, key, false);
    if (most > MOST_SELECTED) {
        return rt_slice(sort_list(list_of(iterable), key, is_greatest), NONE, small_int(most));
    }
    Entry *best = most > 0 ? allocate(most * sizeof(Entry)) : NULL;
    uint32_t count = 0;
    FOR_EACH(item, best ? iterable : FAIL) {
        Entry entry = keyed(item, key);
        if (count < most) {
            insert(best, count++, entry, is_greatest);
        } else if (is_before(entry.key, best[count - 1].key, is_greatest)) {
            insert(best, count - 1, entry, is_greatest);
        }
    }
    Value list = new_list(count);
    for (uint32_t index = 0; index < count; index++) {
        push(list, best[index].value);
    }
    return checked(list);
}

NATIVE(sorted) {
    Value list = list_of(in_any_order(arguments[0], options[0], true));
    return sort_list(list, options[0], is_true(options[1]));
}

NATIVE(list_sort) {
    return sort_list(arguments[0], options[0], is_true(options[1])) ? NONE : FAIL;
}

static Value extreme(const Value *arguments, int count, const Value *options, bool is_greatest) {
    Entry best = {.value = options[1]};
    if (count == 2 && options[0] == UNBOUND && options[1] == UNBOUND) {
        return arguments[is_before(arguments[1], arguments[0], is_greatest)];
    } else if (count > 1 && options[1] != UNBOUND) {
        return fail();
    }
    Value items = count > 1 ? sized(K_TUPLE, arguments, count) : arguments[0];
    FOR_EACH(item, in_any_order(items, options[0], false)) {
        Entry entry = keyed(item, options[0]);
        best = !best.key || is_before(entry.key, best.key, is_greatest) ? entry : best;
    }
    return best.value == UNBOUND ? fail() : best.value;
}

NATIVE(least) {
    return extreme(arguments, count, options, false);
}

NATIVE(greatest) {
    return extreme(arguments, count, options, true);
}

static Value select_some(const Value *arguments, int count, Value key, bool is_greatest) {
    if (!is_int(arguments[0]) || (count > 2 && key != UNBOUND)) {
        return fail();
    }
    return select_items(arguments[1], count > 2 ? arguments[2] : key, int_of(arguments[0]),
                        is_greatest);
}

NATIVE(smallest_few) {
    return select_some(arguments, count, options[0], false);
}

NATIVE(largest_few) {
    return select_some(arguments, count, options[0], true);
}

// A job can see a heap's list, so these two must leave it as heapq does.

static void rise(Value *items, uint32_t top, uint32_t place, Value item) {
    for (; place > top && is_before(item, items[(place - 1) / 2], false); place = (place - 1) / 2) {
        items[place] = items[(place - 1) / 2];
    }
    items[place] = item;
}

// Puts the item in place of the one at `top`, and gives that one.
static Value sink(Vector *heap, uint32_t top, Value item) {
    Value *items = heap->items, replaced = items[top];
    uint32_t place = top;
    for (uint32_t child; (child = 2 * place + 1) < heap->count; place = child) {
        child += child + 1 < heap->count && !is_before(items[child], items[child + 1], false);
        items[place] = items[child];
    }
    rise(items, top, place, item);
    return replaced;
}

NATIVE(heap_push) {
    Vector *heap = open_list(arguments[0]);
    if (heap && push(arguments[0], NONE)) {
        rise(heap->items, 0, heap->count - 1, arguments[1]);
    }
    return NONE;
}

NATIVE(heap_pop) {
    Vector *heap = open_list(arguments[0]);
    if (!heap || !heap->count) {
        return fail();
    }
    Value last = heap->items[--heap->count];
    return heap->count ? sink(heap, 0, last) : last;
}

NATIVE(heap_replace) {
    Vector *heap = open_list(arguments[0]);
    return heap && heap->count ? sink(heap, 0, arguments[1]) : fail();
}

NATIVE(heap_push_pop) {
    Vector *heap = open_list(arguments[0]);
    bool stays = heap && heap->count && is_before(heap->items[0], arguments[1], false);
    return stays ? sink(heap, 0, arguments[1]) : arguments[1];
}

NATIVE(heapify) {
    Vector *heap = open_list(arguments[0]);
    for (uint32_t top = heap ? heap->count / 2 : 0; top-- > 0;) {
        sink(heap, top, heap->items[top]);
    }
    return NONE;
}

static Value bisect(const Value *arguments, int count, const Value *options, bool is_right) {
    Value sequence = arguments[0], item = arguments[1];
    Span span;
    if (!as_span(sequence, &span)) {
        return PASS;
    }
    Value first = count > 2 ? arguments[2] : options[0],
          last = count > 3 ? arguments[3] : options[1];
    uint64_t low = first == UNBOUND ? 0 : int_of(first);
    uint64_t high = is_given(last) ? (uint64_t)int_of(last) : span.count;
    if (low > span.count || high > span.count || (count > 2 && options[0] != UNBOUND) ||
        (count > 3 && options[1] != UNBOUND)) {
        return fail();
    }
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (is_before(item, span.items[middle], !is_right) == is_right) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return small_int(low);
}

NATIVE(bisect_left) {
    return bisect(arguments, count, options, false);
}

NATIVE(bisect_right) {
    return bisect(arguments, count, options, true);
}

const Native heap_natives[] = {
    {"bisect.bisect_left", bisect_left, 2, 4, {"lo", "hi"}},
    {"bisect.bisect_right", bisect_right, 2, 4, {"lo", "hi"}},
    {"builtins.max", greatest, 1, MAX_ARGUMENTS, {"key", "default"}},
    {"builtins.min", least, 1, MAX_ARGUMENTS, {"key", "default"}},
    {"builtins.sorted", sorted, 1, 1, {"key", "reverse"}},
    {"heapq.heapify", heapify, 1, 1},
    {"heapq.heappop", heap_pop, 1, 1},
    {"heapq.heappush", heap_push, 2, 2},
    {"heapq.heappushpop", heap_push_pop, 2, 2},
    {"heapq.heapreplace", heap_replace, 2, 2},
    {"heapq.nlargest", largest_few, 2, 3, {"key"}},
    {"heapq.nsmallest", smallest_few, 2, 3, {"key"}},
    {"list.sort", list_sort, 1, 1, {"key", "reverse"}},
    {0},
};
