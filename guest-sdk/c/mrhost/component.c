// job.wit in the canonical ABI, so that a job needs no generated bindings.
//
// Arguments arrive flattened, in memory that the guest must free. A result of more than one
// word is returned by address. Every interface is exported, and the driver says which are real.

#include <stdio.h>
#include <stdlib.h>

#include "fields.h"
#include "host.h"
#include "reader.h"

#define IMPORT(interface, name) \
    __attribute__((import_module("mrhost:job/" interface "@1.0.0"), import_name(name)))
#define EXPORT(interface, name) __attribute__((export_name("mrhost:job/" interface "@1.0.0#" name)))

#define PAIRS \
    uint32_t length, struct mri_column *keys, size_t key_count, struct mri_column *values, \
        size_t value_count
#define TASK \
    uint32_t index, uint32_t count, struct setting *config, size_t config_count, int tracing
#define GROUPS \
    struct mri_column *groups, size_t group_fields, uint32_t *ends, size_t group_count, PAIRS

struct string {
    char *data;
    size_t length;
};

struct setting {
    struct string name, value;
};

struct optional_string {
    bool present;
    struct string string;
};

struct optional_pairs {
    bool present;
    struct mri_pairs pairs;
};

struct result {
    bool failed;
    uintptr_t words[3];
};

IMPORT("typed-context", "write")
void host_write(uint32_t, const void *, size_t, const void *, size_t);
IMPORT("typed-context", "write-named")
void host_write_named(const char *, size_t, uint32_t, const void *, size_t, const void *, size_t);
IMPORT("typed-context", "more-items") void host_more_items(struct optional_pairs *);
IMPORT("context", "increment")
void host_increment(const char *, size_t, const char *, size_t, int64_t);
IMPORT("context", "status") void host_status(const char *, size_t);
IMPORT("context", "input-path") void host_input_path(struct optional_string *);
IMPORT("context", "input-name") void host_input_name(struct optional_string *);
IMPORT("context", "trace") void host_trace(uint32_t);
IMPORT("context", "task-index") uint32_t host_task_index(void);
IMPORT("context", "task-count") uint32_t host_task_count(void);
IMPORT("context", "round") uint32_t host_round(void);
IMPORT("split-input", "read") void host_read(uint32_t, mr_bytes *);
IMPORT("split-input", "seek") void host_seek(uint64_t);

// The most that a reader reads at once, and how much of the file makes a batch.
enum { READ_BYTES = 64 << 10, BATCH_BYTES = 32 << 10 };

// What the host gave during the current call, and is freed when it ends.
static struct optional_pairs more;
static char *input_path, *input_name;

static int64_t task_index = -1, task_count = -1, round_number = -1;

static struct setting *defaults;
static size_t default_count;

// An empty list takes memory too, so that every list can be freed. malloc aligns to 16.
__attribute__((export_name("cabi_realloc"))) void *cabi_realloc(void *old, size_t old_size,
                                                                size_t alignment, size_t size) {
    (void)alignment;
    return mri_allocate(old_size ? old : NULL, size + MRI_PADDING);
}

static char *c_string(struct string string) {
    string.data[string.length] = '\0'; // In the padding.
    return string.data;
}

// The length of the well-formed UTF-8 sequence at `s`, or 0.
static size_t sequence_length(const unsigned char *s) {
    if (s[0] < 0x80) return 1;
    if (s[0] < 0xC2 || s[0] > 0xF4) return 0;
    size_t length = s[0] < 0xE0 ? 2 : s[0] < 0xF0 ? 3 : 4;
    unsigned least = s[0] == 0xE0 ? 0xA0 : s[0] == 0xF0 ? 0x90 : 0x80;
    unsigned most = s[0] == 0xED ? 0x9F : s[0] == 0xF4 ? 0x8F : 0xBF;
    if (s[1] < least || s[1] > most) return 0;
    for (size_t i = 2; i < length; i++) {
        if ((s[i] & 0xC0) != 0x80) return 0;
    }
    return length;
}

// A copy that the host will take: it traps on a string that is not UTF-8, so stray bytes become
// \xNN.
static struct string utf8(const char *text) {
    struct string copy = {mri_allocate(NULL, 4 * strlen(text) + 1), 0};
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        size_t length = sequence_length(next);
        if (!length) copy.length += (size_t)sprintf(copy.data + copy.length, "\\x%02x", *next++);
        while (length--) copy.data[copy.length++] = (char)*next++;
    }
    return copy;
}

void mri_host_write(const char *output, struct mri_pairs batch) {
    struct mri_columns keys = batch.keys, values = batch.values;
    if (reader.is_open) {
        keep_records(output, batch);
        return;
    }
    if (!output) {
        host_write(batch.length, keys.items, keys.count, values.items, values.count);
        return;
    }
    struct string name = utf8(output);
    host_write_named(name.data, name.length, batch.length, keys.items, keys.count, values.items,
                     values.count);
    free(name.data);
}

bool mri_host_more_items(struct mri_pairs *items) {
    if (more.present) mri_free_pairs(more.pairs);
    host_more_items(&more);
    if (more.present) *items = more.pairs = pairs_of(more.pairs);
    return more.present;
}

void mri_host_increment(const char *group, const char *counter, int64_t amount) {
    struct string first = utf8(group), second = utf8(counter);
    host_increment(first.data, first.length, second.data, second.length, amount);
    free(first.data);
    free(second.data);
}

void mri_host_trace(uint32_t index) {
    host_trace(index);
}

static mr_bytes source_read(void) {
    mr_bytes bytes;
    host_read(READ_BYTES, &bytes);
    return bytes;
}

static void source_seek(uint64_t offset) {
    host_seek(offset);
}

void mr_status(const char *message) {
    struct string line = utf8(message);
    host_status(line.data, line.length);
    free(line.data);
}

static const char *ask_once(char **known, void (*ask)(struct optional_string *)) {
    if (!*known) {
        struct optional_string answer;
        ask(&answer);
        if (answer.present) *known = c_string(answer.string);
    }
    return *known;
}

const char *mr_input_path(void) {
    return ask_once(&input_path, host_input_path);
}

const char *mr_input_name(void) {
    return ask_once(&input_name, host_input_name);
}

// Each is asked for once the job wants it, so that `--incremental` sees what a task depends on.
static uint32_t ask_number(int64_t *known, uint32_t (*ask)(void)) {
    if (*known < 0) *known = ask();
    return (uint32_t)*known;
}

uint32_t mr_task_index(void) {
    return ask_number(&task_index, host_task_index);
}

uint32_t mr_task_count(void) {
    return ask_number(&task_count, host_task_count);
}

uint32_t mr_round(void) {
    return ask_number(&round_number, host_round);
}

void mr_default(const char *flag, const char *value) {
    struct setting setting = {utf8(flag), utf8(value)};
    for (size_t i = 0; i < default_count; i++) {
        struct string name = defaults[i].name;
        if (mr_equals(mr_text_of(name.data, name.length), flag)) {
            defaults[i] = setting;
            return;
        }
    }
    defaults = mri_allocate(defaults, (default_count + 1) * sizeof setting);
    defaults[default_count++] = setting;
}

// Ends a call whose error is a `failure` if `indexed`, and else a string.
static struct result *reply(struct mri_outcome outcome, bool indexed) {
    static struct result result;
    if (more.present) mri_free_pairs(more.pairs);
    more.present = false;
    free(input_path);
    free(input_name);
    input_path = input_name = NULL;

    result.failed = outcome.message != NULL;
    if (result.failed) {
        // Never freed: the task ends with it.
        struct string message = utf8(outcome.message);
        result.words[0] = outcome.index;
        result.words[indexed] = (uintptr_t)message.data;
        result.words[indexed + 1] = message.length;
    }
    return &result;
}

static struct result *reply_with_list(struct result *result, const void *items, size_t count) {
    if (!result->failed) {
        result->words[0] = (uintptr_t)items;
        result->words[1] = count;
    }
    return result;
}

static struct mri_task task_of(TASK) {
    struct mri_setting *settings = mri_allocate(NULL, config_count * sizeof *settings);
    for (size_t i = 0; i < config_count; i++) {
        settings[i] = (struct mri_setting){c_string(config[i].name), c_string(config[i].value)};
    }
    free(config);
    (void)index, (void)count; // Both are 0, as the driver answers `task-on-request`.
    return (struct mri_task){settings, config_count, tracing};
}

static struct result *setup(TASK, void (*function)(void)) {
    struct mri_task task = task_of(index, count, config, config_count, tracing);
    return reply(mri_setup(task, function), false);
}

static struct result *cleanup(void (*function)(void)) {
    struct mri_outcome outcome = mri_cleanup(function);
    // No exit will come to write an unfinished line.
    fflush(NULL);
    return reply(outcome, false);
}

static struct result *reduce(GROUPS, const mr_reducer *reducer) {
    struct mri_pairs items =
        pairs_of((struct mri_pairs){length, {keys, key_count}, {values, value_count}});
    struct mri_columns grouped = fields_of((struct mri_columns){groups, group_fields});
    struct mri_groups batch = {grouped, ends, group_count, items};
    struct mri_outcome outcome = mri_reduce(reducer, batch);
    mri_free_columns(batch.keys);
    free(ends);
    mri_free_pairs(items);
    return reply(outcome, true);
}

static void drive(void) {
    char roles[sizeof ",reader,mapper,combiner,partitioner,reducer"];
    snprintf(roles, sizeof roles, "%s%s%s%s%s", mrhost_job.reader.next ? ",reader" : "",
             mrhost_job.mapper.map ? ",mapper" : "", mrhost_job.combiner.reduce ? ",combiner" : "",
             mrhost_job.partitioner.partition ? ",partitioner" : "",
             mrhost_job.reducer.reduce ? ",reducer" : "");
    if (*roles) {
        mr_default("roles", roles + 1);
    } else {
        mr_fail("mrhost_job has no map, reduce, partition or next function");
    }
    mr_default("task-on-request", "true");
    if (mrhost_job.driver) mrhost_job.driver();
}

EXPORT("driver", "defaults")
struct result *mri_export_defaults(struct setting *config, size_t config_count) {
    task_index = task_count = 0;
    struct result *result = setup(0, 0, config, config_count, false, drive);
    return reply_with_list(result, defaults, default_count);
}

#define EXPORT_SETUP(role) \
    EXPORT("typed-" #role, "setup") struct result *mri_export_##role##_setup(TASK) { \
        return setup(index, count, config, config_count, tracing, mrhost_job.role.setup); \
    }
#define EXPORT_CLEANUP(role) \
    EXPORT("typed-" #role, "cleanup") struct result *mri_export_##role##_cleanup(void) { \
        return cleanup(mrhost_job.role.cleanup); \
    }
#define EXPORT_REDUCE(role, name) \
    EXPORT("typed-" #role, #name) struct result *mri_export_##name(GROUPS) { \
        return reduce(groups, group_fields, ends, group_count, length, keys, key_count, values, \
                      value_count, &mrhost_job.role); \
    }

EXPORT_SETUP(mapper)
EXPORT_SETUP(combiner)
EXPORT_SETUP(partitioner)
EXPORT_SETUP(reducer)
EXPORT_CLEANUP(mapper)
EXPORT_CLEANUP(combiner)
EXPORT_CLEANUP(reducer)
EXPORT_REDUCE(combiner, combine)
EXPORT_REDUCE(reducer, reduce)

EXPORT("typed-mapper", "map") struct result *mri_export_map(PAIRS) {
    struct mri_pairs batch =
        pairs_of((struct mri_pairs){length, {keys, key_count}, {values, value_count}});
    struct mri_outcome outcome = mri_map(batch);
    mri_free_pairs(batch);
    return reply(outcome, true);
}

EXPORT("typed-partitioner", "partition")
struct result *mri_export_partition(struct mri_column *keys, size_t key_count, uint32_t length,
                                    uint32_t partitions) {
    static uint32_t *numbers;
    numbers = mri_allocate(numbers, length * sizeof *numbers);
    struct mri_columns columns = fields_of((struct mri_columns){keys, key_count});
    struct mri_outcome outcome = mri_partition(columns, length, partitions, numbers);
    mri_free_columns(columns);
    return reply_with_list(reply(outcome, true), numbers, length);
}

EXPORT("reader", "open")
struct result *mri_export_open(TASK, uint64_t start, uint64_t length, int can_seek,
                               int64_t file_length) {
    mr_split split = {start, start + length, can_seek ? file_length : -1};
    return reply(open_reader(task_of(index, count, config, config_count, tracing), split), false);
}

EXPORT("reader", "next") const void *mri_export_next(void) {
    static struct {
        bool failed;
        union {
            struct {
                bool present;
                struct mri_pairs batch;
                const uint64_t *offsets;
                size_t count;
            } records;
            struct {
                uint64_t offset;
                struct string message;
            } failure;
        };
    } result;
    const struct records *records = next_records(BATCH_BYTES);
    result.failed = !records && reader.failure;
    result.records.present = records != NULL;
    if (records) {
        result.records.batch = records->batch;
        result.records.offsets = records->offsets;
        result.records.count = records->batch.length;
    } else if (result.failed) {
        result.failure.offset = mr_position();
        result.failure.message = utf8(reader.failure);
    } else {
        // No exit will come to write an unfinished line.
        fflush(NULL);
    }
    return &result;
}
