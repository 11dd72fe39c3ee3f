// libc's calls on descriptors, for the files in memory. Other descriptors go on to libc.

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime.h"

// Above any number that libc gives out.
#define FIRST 1000
#define COUNT 256
// What /dev/null is a duplicate of.
#define NULL_DEVICE (-2)

IMPORT("wasi:cli/stderr@0.2.0", "get-stderr") int host_stderr(void);
IMPORT("wasi:io/streams@0.2.0", "[method]output-stream.blocking-write-and-flush")
void host_print(int stream, const void *data, size_t length, uint32_t result[3]);
IMPORT("wasi:io/streams@0.2.0", "[resource-drop]output-stream") void host_drop(int stream);

typedef struct {
    // Null for a duplicate of libc's descriptor `original`.
    Node *node;
    int original, flags, descriptors;
    size_t position;
} OpenFile;

static OpenFile *open_files[COUNT];

static int fail(int error) {
    errno = error;
    return -1;
}

static OpenFile **slot_of(int descriptor) {
    bool is_open = descriptor >= FIRST && descriptor < FIRST + COUNT;
    return is_open && open_files[descriptor - FIRST] ? &open_files[descriptor - FIRST] : NULL;
}

// Gives null for a descriptor of libc's, which it then leaves in `descriptor`.
static OpenFile *file_of(int *descriptor) {
    OpenFile **slot = slot_of(*descriptor);
    if (slot && !(*slot)->node) {
        *descriptor = (*slot)->original;
        return NULL;
    }
    return slot ? *slot : NULL;
}

static bool is_device(int descriptor) {
    return descriptor == NULL_DEVICE || (descriptor >= 0 && descriptor <= STDERR_FILENO);
}

// Shares `file` if there is one, and else makes a copy of `fresh`.
static int add_descriptor(OpenFile *file, OpenFile fresh) {
    int index = 0;
    while (index < COUNT && open_files[index]) {
        index++;
    }
    if (index == COUNT) {
        return fail(EMFILE);
    }
    if (!file) {
        if (!(file = malloc(sizeof fresh))) {
            return fail(ENOMEM);
        }
        *file = fresh;
    }
    if (file->node) {
        open_node(file->node);
    }
    file->descriptors++;
    open_files[index] = file;
    return FIRST + index;
}

int duplicate(int descriptor) {
    OpenFile **slot = slot_of(descriptor);
    return add_descriptor(slot ? *slot : NULL, (OpenFile){.original = descriptor});
}

// WASI has no dup, and C libraries such as libxml2 read files through one.
PUBLIC int dup(int descriptor) {
    return duplicate(descriptor);
}

WRAP(int, __wasilibc_open_nomode, const char *path, int flags) {
    static const char *const devices[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/null"};
    for (int index = 0; index < 4; index++) {
        if (strcmp(path, devices[index]) == 0) {
            return duplicate(index <= STDERR_FILENO ? index : NULL_DEVICE);
        }
    }
    if (!is_in_memory(path)) {
        return __real___wasilibc_open_nomode(path, flags);
    }
    Node *node = flags & O_EXCL ? NULL : find_node(path);
    if (!node && (!(flags & O_CREAT) || !(node = create_node(path, false)))) {
        return -1;
    }
    if (node->is_folder ? flags & O_WRONLY : flags & O_DIRECTORY) {
        return fail(node->is_folder ? EISDIR : ENOTDIR);
    }
    int descriptor = add_descriptor(NULL, (OpenFile){.node = node, .flags = flags});
    if (descriptor >= 0 && flags & O_TRUNC) {
        resize_node(node, 0);
    }
    return descriptor;
}

WRAP(int, open, const char *path, int flags, ...) {
    return __wrap___wasilibc_open_nomode(path, flags);
}

WRAP(int, close, int descriptor) {
    OpenFile **slot = slot_of(descriptor);
    if (!slot) {
        return __real_close(descriptor);
    }
    if ((*slot)->node) {
        close_node((*slot)->node);
    }
    if (--(*slot)->descriptors == 0) {
        free(*slot);
    }
    *slot = NULL;
    return 0;
}

WRAP(ssize_t, read, int descriptor, void *data, size_t length) {
    OpenFile *file = file_of(&descriptor);
    if (!file) {
        bool is_empty = is_preparing || descriptor == NULL_DEVICE;
        ssize_t count = is_empty ? 0 : __real_read(descriptor, data, length);
        show_memory();
        return count;
    }
    if (file->node->is_folder || !(file->flags & O_RDONLY)) {
        return fail(file->node->is_folder ? EISDIR : EBADF);
    }
    size_t left = file->node->size > file->position ? file->node->size - file->position : 0;
    length = length < left ? length : left;
    if (length > 0) {
        memcpy(data, file->node->data + file->position, length);
    }
    file->position += length;
    return length;
}

// Unlike libc, keeps no handle.
static ssize_t print_while_preparing(const void *data, size_t length) {
    uint32_t result[3];
    int stream = host_stderr();
    length = length < 4096 ? length : 4096;
    host_print(stream, data, length, result);
    host_drop(stream);
    return length;
}

WRAP(ssize_t, write, int descriptor, const void *data, size_t length) {
    OpenFile *file = file_of(&descriptor);
    if (descriptor == NULL_DEVICE) {
        return length;
    }
    if (!file) {
        return is_preparing ? print_while_preparing(data, length)
                            : __real_write(descriptor, data, length);
    }
    if (!(file->flags & O_WRONLY)) {
        return fail(EBADF);
    }
    Node *node = file->node;
    size_t start = file->flags & O_APPEND ? node->size : file->position;
    if (!resize_node(node, start + length > node->size ? start + length : node->size)) {
        return -1;
    }
    memcpy(node->data + start, data, length);
    file->position = start + length;
    return length;
}

WRAP(ssize_t, pread, int descriptor, void *data, size_t length, off_t offset) {
    OpenFile *file = file_of(&descriptor);
    if (!file) {
        return is_device(descriptor) ? fail(ESPIPE)
                                     : __real_pread(descriptor, data, length, offset);
    }
    if (offset < 0) {
        return fail(EINVAL);
    }
    size_t position = file->position;
    file->position = offset < INT32_MAX ? offset : INT32_MAX;
    ssize_t count = __wrap_read(descriptor, data, length);
    file->position = position;
    return count;
}

// libc maps a file by reading a copy, so what is written to that would never reach the file.
WRAP(void *, mmap, void *address, size_t length, int access, int flags, int descriptor,
     off_t offset) {
    if (access & PROT_WRITE && flags & MAP_SHARED && !(flags & MAP_ANON)) {
        errno = ENOTSUP;
        return MAP_FAILED;
    }
    return __real_mmap(address, length, access, flags, descriptor, offset);
}

// A short count is allowed, so one part at a time is enough.
static const struct iovec *first_part(const struct iovec *parts, int count) {
    while (count-- > 1 && parts->iov_len == 0) {
        parts++;
    }
    return parts;
}

WRAP(ssize_t, readv, int descriptor, const struct iovec *parts, int count) {
    parts = first_part(parts, count);
    return count > 0 ? __wrap_read(descriptor, parts->iov_base, parts->iov_len) : 0;
}

WRAP(ssize_t, writev, int descriptor, const struct iovec *parts, int count) {
    parts = first_part(parts, count);
    return count > 0 ? __wrap_write(descriptor, parts->iov_base, parts->iov_len) : 0;
}

WRAP(off_t, lseek, int descriptor, off_t offset, int whence) {
    OpenFile *file = file_of(&descriptor);
    if (!file) {
        return is_device(descriptor) ? fail(ESPIPE) : __real_lseek(descriptor, offset, whence);
    }
    offset += whence == SEEK_CUR ? file->position : whence == SEEK_END ? file->node->size : 0;
    if (offset < 0 || offset > INT32_MAX) {
        return fail(EINVAL);
    }
    return file->position = offset;
}

WRAP(off_t, __wasilibc_tell, int descriptor) {
    return __wrap_lseek(descriptor, 0, SEEK_CUR);
}

WRAP(int, ftruncate, int descriptor, off_t size) {
    OpenFile *file = file_of(&descriptor);
    if (!file) {
        return __real_ftruncate(descriptor, size);
    }
    if (size < 0 || size > INT32_MAX || !(file->flags & O_WRONLY)) {
        return fail(EINVAL);
    }
    return resize_node(file->node, size) ? 0 : -1;
}

WRAP(int, fsync, int descriptor) {
    return file_of(&descriptor) ? 0 : __real_fsync(descriptor);
}

int describe_node(const Node *node, struct stat *status) {
    *status = (struct stat){
        .st_ino = (uintptr_t)node,
        .st_nlink = 1,
        .st_mode = node->is_folder ? S_IFDIR | 0700 : S_IFREG | 0600,
        .st_size = node->size,
        // This is 2000-01-01, since zip archives cannot hold a time before 1980.
        .st_mtim = {946684800, 0},
    };
    return 0;
}

WRAP(int, fstat, int descriptor, struct stat *status) {
    OpenFile *file = file_of(&descriptor);
    if (is_device(descriptor)) {
        *status = (struct stat){.st_mode = S_IFCHR};
        return 0;
    }
    return file ? describe_node(file->node, status) : __real_fstat(descriptor, status);
}

WRAP(int, fcntl, int descriptor, int command, ...) {
    OpenFile *file = file_of(&descriptor);
    if (file || is_device(descriptor)) {
        return command != F_GETFL ? 0 : file ? file->flags : descriptor ? O_WRONLY : O_RDONLY;
    }
    va_list rest;
    va_start(rest, command);
    int argument = command == F_SETFL || command == F_SETFD ? va_arg(rest, int) : 0;
    va_end(rest);
    return __real_fcntl(descriptor, command, argument);
}

WRAP(int, isatty, int) {
    errno = ENOTTY;
    return 0;
}
