// Starts an instance: loads its memory, and passes each export's call to Python.
//
// The module holds no data. The host gives it an image of all its memory: the one that the linker
// laid out, or a snapshot taken once Python had started. So one compiled module serves every
// snapshot.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wasi/libc-environ.h>

#include "runtime.h"

// The linker puts the stack below this address, and all the data from it on.
#define IMAGE_START ((char *)(1 << 20))
#define PAGE (64 << 10)
#define SHOWN_PIECE (8 << 20)

IMPORT("mrhost:python/bundle@1.0.0", "image") void host_image(List *result);
IMPORT("mrhost:python/stack@1.0.0", "show-memory") void host_show_memory(size_t, size_t, size_t);
IMPORT("mrhost:python/stack@1.0.0", "show-thread") void host_show_thread(void *);

PUBLIC void __wasilibc_reset_preopens(void);

// The linker's table, which ends with a null entry.
PUBLIC extern struct Symbol {
    const char *library, *name;
    void *function;
} mrhost_symbols[];

bool is_preparing = true;
// The host is waiting for memory, and may not be called.
static volatile bool is_allocating_for_host;
static size_t shown_pages;
// The module `mrhost_abi`, once Python has started.
static PyObject *abi;

EXPORT("cabi_realloc") void *allocate_for_host(void *old, size_t, size_t alignment, size_t size) {
    // The first request is for the image.
    if (__builtin_wasm_memory_size(0) == (size_t)IMAGE_START / PAGE) {
        if (__builtin_wasm_memory_grow(0, size / PAGE) == (size_t)-1) {
            __builtin_trap();
        }
        return IMAGE_START;
    }
    if (size == 0) {
        return (void *)alignment;
    }
    is_allocating_for_host = true;
    void *block = realloc(old, size);
    is_allocating_for_host = false;
    if (!block) {
        abort();
    }
    return block;
}

void show_memory(void) {
    const size_t pages_in_piece = SHOWN_PIECE / PAGE;
    size_t pages = __builtin_wasm_memory_size(0);
    if (pages == shown_pages || is_allocating_for_host) {
        return;
    }
    for (size_t piece = shown_pages / pages_in_piece; piece * pages_in_piece < pages; piece++) {
        size_t left = pages - piece * pages_in_piece;
        size_t length = left < pages_in_piece ? left * PAGE : SHOWN_PIECE;
        host_show_memory(piece, piece * SHOWN_PIECE, length);
    }
    shown_pages = pages;
}

WRAP(void *, sbrk, intptr_t increment) {
    void *start = __real_sbrk(increment);
    show_memory();
    return start;
}

void *find_symbol(const char *library, const char *name) {
    for (const struct Symbol *symbol = mrhost_symbols; symbol->name; symbol++) {
        if (strcmp(symbol->library, library) == 0 && strcmp(symbol->name, name) == 0) {
            return symbol->function;
        }
    }
    return NULL;
}

static void start_python(void) {
    for (const struct Symbol *symbol = mrhost_symbols; symbol->name; symbol++) {
        if (symbol->library[0] == 0) {
            ((void (*)(void))symbol->function)();
        }
    }
    mount_bundle("");
    setenv("PYTHONHOME", "/python", 1);
    setenv("PYTHONPATH", "/python/sdk", 1);
    setenv("PYTHONHASHSEED", "0", 1);
    setenv("PYTHONUTF8", "1", 1);
    setenv("PYTHONCOERCECLOCALE", "0", 1);
    setenv("PYTHONDONTWRITEBYTECODE", "1", 1);
    setenv("PYTHONNOUSERSITE", "1", 1);
    Py_InitializeEx(0);
    install_allocator();
    PyObject *native = PyImport_AddModule("_mrhost_native");
    if (!native || PyModule_AddFunctions(native, loop_functions) != 0 ||
        PyModule_AddFunctions(native, abi_functions) != 0 ||
        PyModule_AddFunctions(native, buffer_functions) != 0 ||
        PyModule_AddFunctions(native, compiled_functions) != 0 ||
        PyModule_AddFunctions(native, decode_functions) != 0 ||
        PyModule_AddFunctions(native, word_functions) != 0 ||
        PyModule_AddFunctions(native, zone_functions) != 0 ||
        !(abi = PyImport_ImportModule("mrhost_abi"))) {
        PyErr_Print();
        abort();
    }
}

EXPORT("mrhost_start") void start(void) {
    List image;
    host_image(&image);
    // All of memory has changed behind the compiler's back.
    __asm__ volatile("" ::: "memory");
    shown_pages = 0;
    show_memory();
    if (abi) {
        mount_bundle("job/");
        __wasilibc_reset_preopens();
        __wasilibc_deinitialize_environ();
        __wasilibc_initialize_environ();
    } else {
        start_python();
    }
    host_show_thread(PyThreadState_Get());
}

// The linker's code for an export calls this, with the export's arguments in `mrhost_arguments`.
PUBLIC uint32_t mrhost_export(int number) {
    show_memory();
    PyObject *result = PyObject_CallMethod(abi, "serve", "i", number);
    if (!result) {
        PyErr_Print();
        abort();
    }
    // An instance never exits, so nothing else would write what an extension has printed.
    fflush(stdout);
    uint32_t word = PyLong_AsUnsignedLongMask(result);
    Py_XDECREF(result);
    return word;
}

EXPORT("mrhost:python/prepare@1.0.0#snapshot") List *snapshot(void) {
    static List image;
    is_preparing = false;
    image = (List){IMAGE_START, __builtin_wasm_memory_size(0) * PAGE - (size_t)IMAGE_START};
    return &image;
}

// Extension modules are linked in already, so opening one only runs its constructors.
PUBLIC void *dlopen(const char *path, int) {
    for (struct Symbol *symbol = mrhost_symbols; path && *path && symbol->name; symbol++) {
        if (strcmp(symbol->library, path) == 0) {
            if (strcmp(symbol->name, "constructors") == 0) {
                symbol->name = "constructors have run";
                ((void (*)(void))symbol->function)();
            }
            return (void *)symbol->library;
        }
    }
    return NULL;
}

PUBLIC void *dlsym(void *library, const char *name) {
    return library ? find_symbol(library, name) : NULL;
}

PUBLIC const char *dlerror(void) {
    return "only the extension modules of a job's requirements can be loaded";
}
