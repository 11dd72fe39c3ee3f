// What the files of the runtime library share. mrhost links it with CPython, libc and the job's
// extension modules into one WebAssembly module.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cpython.h"

#define PUBLIC __attribute__((visibility("default")))
#define IMPORT(interface, name) __attribute__((import_module(interface), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))

// Defines a function that the linker puts in place of `name`, for every caller in every library.
// `__real_name` calls the original.
#define WRAP(result, name, ...) \
    PUBLIC result __real_##name(__VA_ARGS__); \
    PUBLIC result __wrap_##name(__VA_ARGS__)

// Has the linker put `wrapper` in place of `name`, but only in CPython's function `caller`.
#define WRAP_IN(caller, name, wrapper) \
    PUBLIC typeof(name) __wrap_##name##$##caller __attribute__((alias(#wrapper)));

// Declares a function that stops the task, with a message that the sandbox lacks `what`.
#define LACKING(name, what) PUBLIC IMPORT("env", what) void *name(void);

// A list or a string of the canonical ABI.
typedef struct {
    void *data;
    size_t length;
} List;

// start.c

// Is set until a snapshot has been resumed. libc must not open a WASI handle meanwhile, since
// handles do not outlive their instance.
extern bool is_preparing;
// Tells the host of any memory that it cannot see yet.
void show_memory(void);
// A function of the linker's table: `library` is an extension's path, or "wit" for an import.
void *find_symbol(const char *library, const char *name);

// alloc.c
void install_allocator(void);
extern void *volatile unwinding_reserve;

// The functions of the module `_mrhost_native`.
// Gives a count that tells the host, by changing, that another record has begun.
uint32_t *show_records_begun(void);

extern PyMethodDef abi_functions[], buffer_functions[], compiled_functions[], decode_functions[],
    loop_functions[], word_functions[], zone_functions[];

// kept_hashes.c
// Counts the calls of a `__hash__` that the interpreter has under way.
extern int hash_methods_running;
// Notes that `hash` is the 64-bit hash of `value`. Takes the reference to it, and gives another.
PyObject *remember_hash(PyObject *hash, PyObject *value);

// system.c
// While it is set, every instance of every run gets the same random bytes.
extern bool is_entropy_fixed;

// files.c

// A file or folder under /python or /tmp, which exist only in this instance's memory.
typedef struct Node {
    char *name;
    struct Node *parent, *children, *next;
    bool is_folder;
    // The path by which the host knows the content, until the file is changed.
    char *bundled_as;
    // Of a bundled file, only while it is open.
    char *data;
    size_t size, capacity;
    // Open descriptors and listings. A node without a parent is freed when they reach 0.
    int users;
} Node;

extern Node *working_folder;

void mount_bundle(const char *prefix);
// Whether `path` is one of these files. Any other is a side file, and libc's business.
bool is_in_memory(const char *path);
// These set errno when they give NULL or false.
Node *find_node(const char *path);
Node *create_node(const char *path, bool is_folder);
bool move_node(Node *node, const char *path);
bool resize_node(Node *node, size_t size);
void remove_node(Node *node);
void open_node(Node *node);
void close_node(Node *node);

// descriptors.c
struct stat;
int describe_node(const Node *node, struct stat *status);
int duplicate(int descriptor);
