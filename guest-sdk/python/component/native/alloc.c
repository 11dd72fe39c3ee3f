// Serves Python's small objects from pools of equal blocks. This CPython is built without
// pymalloc, and libc's malloc takes several times as long.

#include <stdlib.h>
#include <string.h>

#include "runtime.h"

#define POOL_BITS 14
#define POOL_SPAN (1 << POOL_BITS)
// Leaves room for malloc's header, so that pools can lie end to end.
#define POOL_BYTES (POOL_SPAN - 16)
#define GRAIN 8
#define LARGEST 512

typedef struct Block {
    struct Block *next;
} Block;

typedef struct Pool {
    Block *free;
    uint32_t used, size;
    // In the list of the pools of this size that have a free block, unless `free` is null.
    struct Pool *previous, *next;
} Pool;

static Pool *with_room[LARGEST / GRAIN + 1];
static bool is_pool[1 << (32 - POOL_BITS)];

// Is freed when memory runs out, so that the MemoryError can gather its traceback on the way out.
void *volatile unwinding_reserve;

static inline void *checked(void *block) {
    if (!block) {
        free(unwinding_reserve);
        unwinding_reserve = NULL;
    }
    return block;
}

static Pool *pool_of(void *block) {
    return (Pool *)((uintptr_t)block & -POOL_SPAN);
}

static void enlist(Pool *pool) {
    Pool **first = &with_room[pool->size / GRAIN];
    pool->previous = NULL;
    pool->next = *first;
    if (*first) {
        (*first)->previous = pool;
    }
    *first = pool;
}

static void delist(Pool *pool) {
    *(pool->previous ? &pool->previous->next : &with_room[pool->size / GRAIN]) = pool->next;
    if (pool->next) {
        pool->next->previous = pool->previous;
    }
}

__attribute__((noinline)) static Pool *new_pool(size_t size) {
    Pool *pool;
    if (posix_memalign((void **)&pool, POOL_SPAN, POOL_BYTES) != 0) {
        return checked(NULL);
    }
    *pool = (Pool){.size = size};
    char *first = (char *)pool + 32;
    for (size_t index = (POOL_BYTES - 32) / size; index-- > 0;) {
        Block *block = (Block *)(first + index * size);
        block->next = pool->free;
        pool->free = block;
    }
    is_pool[(uintptr_t)pool >> POOL_BITS] = true;
    enlist(pool);
    return pool;
}

static inline void *allocate(size_t size) {
    if (size - 1 >= LARGEST) {
        return size > INT32_MAX ? NULL : checked(malloc(size ? size : 1));
    }
    size_t grains = (size + GRAIN - 1) / GRAIN;
    Pool *pool = with_room[grains];
    if (!pool && !(pool = new_pool(grains * GRAIN))) {
        return NULL;
    }
    Block *block = pool->free;
    pool->used++;
    if (!(pool->free = block->next)) {
        delist(pool);
    }
    return block;
}

static inline void release(void *pointer) {
    if (!is_pool[(uintptr_t)pointer >> POOL_BITS]) {
        free(pointer);
        return;
    }
    Pool *pool = pool_of(pointer);
    Block *block = pointer;
    block->next = pool->free;
    pool->free = block;
    pool->used--;
    if (!block->next) {
        enlist(pool);
    } else if (pool->used == 0 && (pool->previous || pool->next)) {
        // The last pool of a size stays, or one object could make and free a pool each time.
        delist(pool);
        is_pool[(uintptr_t)pool >> POOL_BITS] = false;
        free(pool);
    }
}

static void *allocate_zeros(size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size) || size > INT32_MAX) {
        return NULL;
    }
    if (size > LARGEST) {
        return checked(calloc(1, size));
    }
    void *block = allocate(size);
    return block ? memset(block, 0, size) : NULL;
}

static void *reallocate(void *block, size_t size) {
    if (!block) {
        return allocate(size);
    }
    if (!is_pool[(uintptr_t)block >> POOL_BITS]) {
        return size > INT32_MAX ? NULL : checked(realloc(block, size ? size : 1));
    }
    size_t had = pool_of(block)->size;
    if (size <= had && size > had / 2) {
        return block;
    }
    void *moved = allocate(size);
    if (moved) {
        memcpy(moved, block, size < had ? size : had);
        release(block);
    }
    return moved;
}

// Replacing these outright saves an indirect call for each object.
#define REPLACE(family) \
    WRAP(void *, family##_Malloc, size_t size) { \
        return allocate(size); \
    } \
    WRAP(void *, family##_Calloc, size_t count, size_t size) { \
        return allocate_zeros(count, size); \
    } \
    WRAP(void *, family##_Realloc, void *block, size_t size) { \
        return reallocate(block, size); \
    } \
    WRAP(void, family##_Free, void *block) { \
        release(block); \
    }

REPLACE(PyMem)
REPLACE(PyObject)

static void *hook_malloc(void *, size_t size) {
    return allocate(size);
}

static void *hook_calloc(void *, size_t count, size_t size) {
    return allocate_zeros(count, size);
}

static void *hook_realloc(void *, void *block, size_t size) {
    return reallocate(block, size);
}

static void hook_free(void *, void *block) {
    release(block);
}

// For the places where CPython has inlined one of the functions above.
void install_allocator(void) {
    PyMemAllocatorEx hooks = {NULL, hook_malloc, hook_calloc, hook_realloc, hook_free};
    PyMem_SetAllocator(PYMEM_DOMAIN_MEM, &hooks);
    PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &hooks);
}
