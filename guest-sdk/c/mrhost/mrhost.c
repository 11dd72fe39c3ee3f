// Runs a job's per-record functions over batches. The same code serves wasm and native tests.

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "buffer.h"
#include "host.h"

// With this many counters or named outputs held back, all are sent. That bounds the search for
// one, and lets the host refuse a job that makes them without end.
enum { MAX_HELD = 128 };

struct counter {
    char *group, *name;
    int64_t amount;
};

struct mri_buffer mri_output;

static struct mri_task task;
static struct mri_buffer *named[MAX_HELD];
static struct counter counters[MAX_HELD];
static size_t named_count, counter_count;
static bool failed;
static char failure[4096];

void *mri_allocate(void *old, size_t size) {
    void *memory = realloc(old, size ? size : 1);
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

char *mri_copy(const char *data, size_t length) {
    char *copy = mri_allocate(NULL, length + 1);
    memcpy(copy, data, length);
    copy[length] = '\0';
    return copy;
}

void mri_free_column(const struct mri_column *column) {
    free((void *)column->name);
    free((void *)column->presence);
    free((void *)column->ends);
    free((void *)column->data);
}

void mri_free_columns(struct mri_columns columns) {
    for (size_t i = 0; i < columns.count; i++) mri_free_column(&columns.items[i]);
    free((void *)columns.items);
}

void mri_free_pairs(struct mri_pairs pairs) {
    mri_free_columns(pairs.keys);
    mri_free_columns(pairs.values);
}

bool mri_has_failed(void) {
    return failed;
}

void mr_fail(const char *format, ...) {
    if (failed) return;
    failed = true;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
}

void mri_mismatch(struct mri_columns columns, size_t row, size_t field, enum mri_kind wanted) {
    static const char *const names[] = {
        "a scalar",  "text",        "bytes",   "integer", "float", "bool",   "date",
        "timestamp", "timestamptz", "decimal", "list",    "map",   "struct", "tuple",
    };
    if (field < columns.count) {
        bool is_null = mr_is_null(mri_row(columns, row), field);
        const char *given =
            is_null ? "null: ask mr_is_null first" : names[columns.items[field].kind];
        mr_fail("the job reads field %zu as %s, but was given %s", field, names[wanted], given);
    } else {
        mr_fail("the job reads field %zu as %s, but the number of fields is %zu", field,
                names[wanted], columns.count);
    }
}

mr_field mr_get_field(mr_row row, size_t field) {
    if (mr_is_null(row, field)) return MR_NULL;
    switch (field < row.count ? row.mri_columns[field].kind : MRI_UNKNOWN) {
    case MRI_TEXT:
        return mri_text(mr_get_text(row, field));
    case MRI_BYTES:
        return mri_bytes(mr_get_bytes(row, field));
    case MRI_INTEGER:
        return mri_integer(mr_get_integer(row, field));
    case MRI_FLOAT:
        return mri_float(mr_get_float(row, field));
    case MRI_BOOL:
        return mri_bool(mr_bool_of(mr_get_bool(row, field)));
    case MRI_DATE:
        return mri_date(mr_get_date(row, field));
    case MRI_TIMESTAMP:
        return mri_timestamp(mr_get_timestamp(row, field));
    case MRI_TIMESTAMPTZ:
        return mri_timestamptz(mr_get_timestamptz(row, field));
    case MRI_DECIMAL:
        return mri_decimal(mr_get_decimal(row, field));
    default:
        mri_check(row, field, MRI_UNKNOWN);
        return MR_NULL;
    }
}

const char *mr_config(const char *name) {
    for (size_t i = 0; i < task.config_count; i++) {
        if (strcmp(task.config[i].name, name) == 0) return task.config[i].value;
    }
    return NULL;
}

uint64_t mri_whitespace(const char *data, size_t length) {
    uint64_t mask = 0;
    for (size_t i = 0; i < length && i < MRI_PADDING; i++) {
        char c = data[i];
        mask |= (uint64_t)(c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\f') << i;
    }
    return mask;
}

static mr_text after(mr_text text, size_t skip) {
    return (mr_text){text.data + skip, text.length - skip, text.padded};
}

bool mri_advance(mr_words *words, mr_text *word) {
    while (!words->ends) {
        mr_text text = words->text;
        if (text.length < MRI_PADDING) return false;
        if (words->starts == 1) {
            // A word as long as the masks, or longer.
            size_t end = MRI_PADDING;
            while (end < text.length && !mri_whitespace(text.data + end, 1)) end++;
            *word = (mr_text){text.data, end, text.padded};
            *words = mr_split_words(after(text, end));
            return true;
        }
        size_t skip = words->starts ? (size_t)__builtin_ctzll(words->starts) : MRI_PADDING;
        *words = mr_split_words(after(text, skip));
    }
    *word = mri_pop_word(words);
    return true;
}

static void flush_named(void) {
    for (size_t i = 0; i < named_count; i++) mri_flush(named[i]);
}

static struct mri_buffer *named_buffer(const char *output) {
    for (size_t i = 0; i < named_count; i++) {
        if (strcmp(named[i]->name, output) == 0) return named[i];
    }
    if (named_count == MAX_HELD) {
        flush_named();
        named_count = 0;
    }
    struct mri_buffer **buffer = &named[named_count++];
    if (!*buffer) *buffer = memset(mri_allocate(NULL, sizeof **buffer), 0, sizeof **buffer);
    // Another output's types must not be joined with this one's.
    (*buffer)->key_shape = 0;
    free((*buffer)->name);
    (*buffer)->name = mri_copy(output, strlen(output));
    return *buffer;
}

void mr_write_named(const char *output, mr_fields key, mr_fields value) {
    mri_write(named_buffer(output), key, value);
}

static void flush_counters(void) {
    for (size_t i = 0; i < counter_count; i++) {
        mri_host_increment(counters[i].group, counters[i].name, counters[i].amount);
        free(counters[i].group);
        free(counters[i].name);
    }
    counter_count = 0;
}

void mr_increment(const char *group, const char *counter, int64_t amount) {
    for (size_t i = 0; i < counter_count; i++) {
        struct counter *held = &counters[i];
        if (strcmp(held->name, counter) != 0 || strcmp(held->group, group) != 0) continue;
        int64_t sum;
        if (!__builtin_add_overflow(held->amount, amount, &sum)) {
            held->amount = sum;
            return;
        }
        // The host refuses an overflow, once it has both amounts.
        flush_counters();
    }
    if (counter_count == MAX_HELD) flush_counters();
    counters[counter_count++] = (struct counter){mri_copy(group, strlen(group)),
                                                 mri_copy(counter, strlen(counter)), amount};
}

// Ends one of the host's calls, and sends what it wrote and counted.
static struct mri_outcome finish(uint32_t index) {
    mri_flush(&mri_output);
    flush_named();
    flush_counters();
    struct mri_outcome outcome = {index, failed ? failure : NULL};
    failed = false;
    return outcome;
}

struct mri_outcome mri_setup(struct mri_task given, void (*setup)(void)) {
    task = given;
    if (setup) setup();
    return finish(0);
}

struct mri_outcome mri_cleanup(void (*cleanup)(void)) {
    if (cleanup) cleanup();
    return finish(0);
}

struct mri_outcome mri_map(struct mri_pairs batch) {
    for (uint32_t row = 0; row < batch.length; row++) {
        if (task.tracing) mri_host_trace(row);
        mrhost_job.mapper.map(mri_row(batch.keys, row), mri_row(batch.values, row));
        if (failed) return finish(row);
    }
    return finish(0);
}

bool mri_more_values(mr_values *values) {
    while (mri_host_more_items(&values->items)) {
        values->next = 0;
        values->end = values->items.length;
        if (values->end) return true;
    }
    values->may_go_on = false;
    return false;
}

struct mri_outcome mri_reduce(const mr_reducer *reducer, struct mri_groups batch) {
    for (uint32_t group = 0; group < batch.count; group++) {
        if (task.tracing) mri_host_trace(group);
        mr_values values = {
            .group = mri_row(batch.keys, group),
            .items = batch.items,
            .next = group ? batch.ends[group - 1] : 0,
            .end = batch.ends[group],
            .may_go_on = group + 1 == batch.count,
        };
        reducer->reduce(values.group, &values);
        if (failed) return finish(group);
    }
    return finish(0);
}

struct mri_outcome mri_partition(struct mri_columns keys, uint32_t length, uint32_t partitions,
                                 uint32_t *numbers) {
    for (uint32_t row = 0; row < length; row++) {
        if (task.tracing) mri_host_trace(row);
        numbers[row] = mrhost_job.partitioner.partition(mri_row(keys, row), partitions);
        if (failed) return finish(row);
    }
    return finish(0);
}
