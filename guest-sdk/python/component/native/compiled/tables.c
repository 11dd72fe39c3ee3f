// The hash table of a dict or a set.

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

Value new_table_of(Kind kind, const char *class_name) {
    const Shape *shape = class_name ? address_of(recall(class_name, NULL)) : NULL;
    if (class_name && !shape) {
        PyObject *type = PyObject_CallMethod(guide, "operation", "s", class_name);
        if (!type) {
            PyErr_Clear();
            return fail();
        }
        remember(class_name, NULL, (uintptr_t)(shape = shape_of((PyTypeObject *)type)));
    }
    Value made = new_table(kind, 8);
    return made ? (((Table *)address_of(made))->shape = shape, made) : FAIL;
}
