// Between the SDK and its host, which is component.c in wasm and testing.c natively.
#ifndef MRHOST_HOST_H
#define MRHOST_HOST_H

#include "mrhost.h"

struct mri_setting {
    char *name, *value;
};

struct mri_task {
    const struct mri_setting *config;
    size_t config_count;
    bool tracing;
};

struct mri_groups {
    struct mri_columns keys;
    const uint32_t *ends;
    size_t count;
    struct mri_pairs items;
};

// `message` is NULL on success, and lasts until the next call.
struct mri_outcome {
    uint32_t index;
    const char *message;
};

// The host's calls. Each batch's strings must be followed by MRI_PADDING readable bytes.
struct mri_outcome mri_setup(struct mri_task task, void (*setup)(void));
struct mri_outcome mri_map(struct mri_pairs batch);
struct mri_outcome mri_reduce(const mr_reducer *reducer, struct mri_groups batch);
struct mri_outcome mri_partition(struct mri_columns keys, uint32_t length, uint32_t partitions,
                                 uint32_t *numbers);
struct mri_outcome mri_cleanup(void (*cleanup)(void));
// Whether `mr_fail` has been called in the current call.
bool mri_has_failed(void);

// The host also defines mr_status, mr_default, mr_input_path, mr_input_name, mr_task_index,
// mr_task_count, mr_round and, by including reader.h, the functions of a reader's file.
void mri_host_write(const char *output, struct mri_pairs batch);
// The batch lasts until the next one is asked for.
bool mri_host_more_items(struct mri_pairs *items);
void mri_host_increment(const char *group, const char *counter, int64_t amount);
void mri_host_trace(uint32_t index);

// Describes the first `rows` of the slots. The column borrows from them.
struct mri_column mri_column_of(struct mri_slots *slots, size_t rows);
// For columns whose buffers, and whose array, were each allocated alone.
void mri_free_column(const struct mri_column *column);
void mri_free_columns(struct mri_columns columns);
void mri_free_pairs(struct mri_pairs pairs);

// As realloc, but it ends the program when memory runs out.
void *mri_allocate(void *old, size_t size);
// A copy with a NUL at the end.
char *mri_copy(const char *data, size_t length);

#endif
