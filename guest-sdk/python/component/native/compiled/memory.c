// Holds the values of compiled code in arenas, which are freed as a whole.

#include "compiled.h"

#define CHUNK_BYTES (256 << 10)
// Nothing is freed within a record, so one that needs more than this goes to the interpreter.
#define RECORD_BYTES (32 << 20)
// A string's last 16 bytes are written at once.
#define SLACK 24
#define OBJECT_BYTES 96
#define MOST_SPENT (1 << 20)
// For each 8 bytes of values, CPython would make about one object.
#define SAVED_BY_A_BYTE 4

typedef struct Chunk {
    struct Chunk *earlier;
    size_t size;
    char data[];
} Chunk;

typedef struct Held {
    struct Held *earlier;
    PyObject *object;
} Held;

Arena record_arena, batch_arena, lasting_arena, *arena = &record_arena;
bool has_failed, is_broken;

bool charge(size_t size) {
    if (arena == &record_arena && (size > RECORD_BYTES || (arena->size += size) > RECORD_BYTES)) {
        return fail();
    }
    return true;
}

size_t saved_on_objects(void) {
    const Chunk *latest = record_arena.chunks;
    size_t used = latest ? record_arena.next - latest->data : 0;
    return SAVED_BY_A_BYTE * (used + (latest && latest->earlier ? record_arena.size : 0));
}

bool spend(size_t cost) {
    if (arena != &record_arena) {
        return true;
    }
    note_spender();
    arena->spent += cost;
    return arena->spent <= MOST_SPENT || arena->spent <= saved_on_objects() || fail();
}

void *allocate_chunk(size_t size) {
    size_t room = size < CHUNK_BYTES ? CHUNK_BYTES : size;
    Chunk *chunk = size < INT32_MAX && charge(room) ? malloc(sizeof(Chunk) + room + SLACK) : NULL;
    if (!chunk) {
        is_broken |= arena == &lasting_arena;
        fail();
        return NULL;
    }
    *chunk = (Chunk){arena->chunks, room};
    arena->chunks = chunk;
    arena->next = chunk->data + ((size + 7) & -8);
    arena->end = chunk->data + ((room + 7) & -8);
    return chunk->data;
}

bool hold(PyObject *object) {
    bool is_string = object->type == &PyUnicode_Type || object->type == &PyBytes_Type;
    size_t size = is_string ? ((PyASCIIObject *)object)->length : 0;
    if (object->type == &PyLong_Type) {
        // This word has the number of its digits, above three bits of flags.
        size = (*(size_t *)(object + 1) >> 3) * sizeof(uint32_t);
    }
    Held *held = charge(size + OBJECT_BYTES) ? allocate(sizeof(Held)) : NULL;
    if (!held) {
        Py_XDECREF(object);
        return false;
    }
    *held = (Held){arena->held, object};
    arena->held = held;
    return true;
}

void clear_arena(Arena *cleared, bool keeps_first) {
    for (Held *held = cleared->held; held; held = held->earlier) {
        Py_XDECREF(held->object);
    }
    Chunk *chunk = cleared->chunks;
    while (chunk && (chunk->earlier || chunk->size > CHUNK_BYTES || !keeps_first)) {
        Chunk *earlier = chunk->earlier;
        free(chunk);
        chunk = earlier;
    }
    cleared->chunks = chunk;
    cleared->next = chunk ? chunk->data : NULL;
    cleared->end = chunk ? chunk->data + chunk->size : NULL;
    cleared->held = NULL;
    cleared->size = cleared->spent = 0;
}

typedef struct {
    uint64_t key, content;
} Memo;

static Memo *memos;
static uint32_t memo_count, memo_room;

static Memo *place_of(uint64_t key) {
    for (uint32_t at = key * 0x9E3779B97F4A7C15 >> 32;; at++) {
        Memo *memo = &memos[at & (memo_room - 1)];
        if (memo->key == key || memo->key == 0) {
            return memo;
        }
    }
}

static uint64_t key_of(const void *first, const void *second) {
    return (uint64_t)(uintptr_t)first << 32 | (uintptr_t)second;
}

uint64_t recall(const void *first, const void *second) {
    return memos ? place_of(key_of(first, second))->content : 0;
}

void remember(const void *first, const void *second, uint64_t content) {
    if (2 * memo_count >= memo_room) {
        uint32_t room = memo_room;
        Memo *earlier = memos, *larger = calloc(room ? 2 * room : 256, sizeof(Memo));
        if (!larger) {
            is_broken = has_failed = true;
            return;
        }
        memos = larger;
        memo_room = room ? 2 * room : 256;
        for (uint32_t at = 0; at < room; at++) {
            *place_of(earlier[at].key) = earlier[at];
        }
        free(earlier);
    }
    Memo *memo = place_of(key_of(first, second));
    memo_count += memo->key == 0;
    *memo = (Memo){key_of(first, second), content};
}
