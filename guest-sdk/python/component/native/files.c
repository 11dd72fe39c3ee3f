// The tree of files in memory: /python, which mirrors the files that the .wasm carries, and /tmp.
// A bundled file's content is fetched from the host while the file is open.

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

IMPORT("mrhost:python/bundle@1.0.0", "list-files") void host_list(const char *, size_t, List *);
IMPORT("mrhost:python/bundle@1.0.0", "read-file") void host_read(const char *, size_t, List *);

static Node root = {.name = "", .parent = &root, .is_folder = true};
// Null while it is the folder of the side files.
Node *working_folder;

static Node *failing(int error) {
    errno = error;
    return NULL;
}

static Node *child(Node *folder, const char *name, size_t length) {
    if (length == 0 || (length == 1 && name[0] == '.')) {
        return folder;
    }
    if (length == 2 && name[0] == '.' && name[1] == '.') {
        return folder->parent;
    }
    Node *node = folder->children;
    while (node && (strncmp(node->name, name, length) != 0 || node->name[length])) {
        node = node->next;
    }
    return node;
}

static void attach(Node *node, Node *folder) {
    node->parent = folder;
    node->next = folder->children;
    folder->children = node;
}

static void detach(Node *node) {
    Node **link = &node->parent->children;
    while (*link != node) {
        link = &(*link)->next;
    }
    *link = node->next;
    node->parent = NULL;
}

static Node *add_child(Node *folder, const char *name, size_t length, bool is_folder) {
    Node *node = calloc(1, sizeof(Node));
    if (!node || !(node->name = strndup(name, length))) {
        free(node);
        return failing(ENOSPC);
    }
    node->is_folder = is_folder;
    attach(node, folder);
    return node;
}

// The folder that holds the last name of a path. Moves `path` on to that name.
static Node *find_parent(Node *folder, const char **path, size_t *length, bool creates) {
    for (;;) {
        *length = strcspn(*path, "/");
        const char *next = *path + *length + strspn(*path + *length, "/");
        if (!*next) {
            return folder;
        }
        Node *node = child(folder, *path, *length);
        folder = node || !creates ? node : add_child(folder, *path, *length, true);
        if (!folder || !folder->is_folder) {
            return failing(folder ? ENOTDIR : ENOENT);
        }
        *path = next;
    }
}

static Node *parent_of(const char **path, size_t *length) {
    Node *start = **path == '/' || !working_folder ? &root : working_folder;
    return **path ? find_parent(start, path, length, false) : failing(ENOENT);
}

void mount_bundle(const char *prefix) {
    if (!root.children) {
        add_child(&root, "tmp", 3, true);
        add_child(&root, "python", 6, true);
    }
    List listing;
    host_list(prefix, strlen(prefix), &listing);
    struct {
        List path;
        uint32_t size;
    } *files = listing.data;
    // Backwards, since each goes to the front of its folder.
    for (size_t index = listing.length; index-- > 0;) {
        char *path = strndup(files[index].path.data, files[index].path.length);
        free(files[index].path.data);
        const char *name = path;
        size_t length;
        Node *folder = path ? find_parent(find_node("/python"), &name, &length, true) : NULL;
        Node *file = folder ? add_child(folder, name, length, false) : NULL;
        if (!file) {
            abort();
        }
        file->bundled_as = path;
        file->size = files[index].size;
    }
    if (listing.length > 0) {
        free(files);
    }
}

bool is_in_memory(const char *path) {
    if (is_preparing) {
        return true;
    }
    if (path[0] != '/') {
        return working_folder != NULL;
    }
    path += strspn(path, "/");
    Node *top = child(&root, path, strcspn(path, "/"));
    return top && top != &root;
}

Node *find_node(const char *path) {
    size_t length;
    Node *folder = parent_of(&path, &length);
    Node *node = folder ? child(folder, path, length) : NULL;
    return node || !folder ? node : failing(ENOENT);
}

Node *create_node(const char *path, bool is_folder) {
    size_t length;
    Node *folder = parent_of(&path, &length);
    if (folder && (child(folder, path, length) || folder == &root)) {
        return failing(child(folder, path, length) ? EEXIST : EROFS);
    }
    return folder ? add_child(folder, path, length, is_folder) : NULL;
}

bool move_node(Node *node, const char *path) {
    size_t length;
    Node *folder = parent_of(&path, &length);
    if (!folder) {
        return false;
    }
    for (Node *above = folder; above && above != &root; above = above->parent) {
        if (above == node) {
            return failing(EINVAL);
        }
    }
    Node *replaced = child(folder, path, length);
    if (replaced == node) {
        return true;
    }
    if (replaced && (replaced->is_folder != node->is_folder || replaced->children)) {
        return failing(!node->is_folder ? EISDIR : replaced->children ? ENOTEMPTY : ENOTDIR);
    }
    char *name = strndup(path, length);
    if (!name) {
        return failing(ENOSPC);
    }
    if (replaced) {
        remove_node(replaced);
    }
    detach(node);
    free(node->name);
    node->name = name;
    attach(node, folder);
    return true;
}

// The node must be open.
bool resize_node(Node *node, size_t size) {
    if (size > node->capacity) {
        size_t capacity = size + (size < INT32_MAX ? node->capacity / 2 : 0);
        char *data = realloc(node->data, capacity);
        if (!data) {
            return failing(ENOSPC);
        }
        node->data = data;
        node->capacity = capacity;
    }
    if (size > node->size) {
        memset(node->data + node->size, 0, size - node->size);
    }
    node->size = size;
    free(node->bundled_as);
    node->bundled_as = NULL;
    return true;
}

void remove_node(Node *node) {
    detach(node);
    node->users++;
    close_node(node);
}

void open_node(Node *node) {
    if (node->users++ == 0 && node->bundled_as && node->size > 0) {
        List content;
        host_read(node->bundled_as, strlen(node->bundled_as), &content);
        show_memory();
        node->data = content.data;
        node->size = node->capacity = content.length;
    }
}

void close_node(Node *node) {
    if (--node->users > 0) {
        return;
    }
    if (node->bundled_as || !node->parent) {
        free(node->data);
        node->data = NULL;
        node->capacity = 0;
    }
    if (!node->parent) {
        free(node->bundled_as);
        free(node->name);
        free(node);
    }
}
