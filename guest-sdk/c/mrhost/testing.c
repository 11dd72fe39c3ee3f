// A host that gives one record in each batch, and prints all that it is given.

#include "testing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "host.h"
#include "print.h"
#include "reader.h"

// A record, or the key that starts a group.
struct entry {
    bool starts_group;
    struct mri_pairs batch;
};

// A counter, or an output whose `group` is "".
struct result {
    char *group, *name;
    int64_t total;
    char *text;
    size_t length, capacity;
    struct result *next;
};

static struct entry *input;
static struct mri_setting *config;
static size_t input_count, input_next, config_count;
static struct result *outputs, *counters;
// The file of a reader, and how far it has been read.
static mr_bytes source;
static uint64_t source_offset;

static struct result *find(struct result **list, const char *group, const char *name) {
    for (struct result *result = *list; result; result = result->next) {
        if (strcmp(result->group, group) == 0 && strcmp(result->name, name) == 0) return result;
    }
    struct result *result = mri_allocate(NULL, sizeof *result);
    *result = (struct result){
        .group = mri_copy(group, strlen(group)),
        .name = mri_copy(name, strlen(name)),
        .text = mri_copy("", 0),
        .next = *list,
    };
    return *list = result;
}

static void forget(struct result **list) {
    while (*list) {
        struct result *result = *list;
        *list = result->next;
        free(result->group);
        free(result->name);
        free(result->text);
        free(result);
    }
}

static void append(struct result *output, const char *data, size_t length) {
    if (output->length + length >= output->capacity) {
        output->capacity = 2 * (output->length + length + 1);
        output->text = mri_allocate(output->text, output->capacity);
    }
    memcpy(output->text + output->length, data, length);
    output->length += length;
    output->text[output->length] = '\0';
}

static void append_string(struct result *output, const char *string) {
    append(output, string, strlen(string));
}

static void print(struct result *output, mr_field field) {
    char text[PRINTED_BYTES] = "";
    switch (field.kind) {
    case MRI_TEXT:
        append(output, field.string.data, field.string.length);
        break;
    case MRI_BYTES:
        for (size_t i = 0; i < field.string.length; i++) {
            sprintf(text, "%s%02x", i ? " " : "", (uint8_t)field.string.data[i]);
            append_string(output, text);
        }
        return;
    case MRI_INTEGER:
        sprintf(text, "%" PRId64, field.integer);
        break;
    case MRI_FLOAT:
        sprintf(text, "%.15g", field.real);
        break;
    case MRI_BOOL:
        sprintf(text, "%s", field.integer ? "true" : "false");
        break;
    case MRI_DATE:
        format_time(text, field.integer * 86400 * MICROS, field.kind);
        break;
    case MRI_TIMESTAMP:
    case MRI_TIMESTAMPTZ:
        format_time(text, field.integer, field.kind);
        break;
    case MRI_DECIMAL:
        format_decimal(text, field.decimal);
        break;
    default:
        sprintf(text, "\\N");
    }
    append_string(output, text);
}

// A key or a value that is null as a whole is left out.
static mr_row printed(struct mri_columns columns, size_t index) {
    mr_row row = mri_row(columns, index);
    if (row.count == 1 && mr_is_null(row, 0)) row.count = 0;
    return row;
}

static void print_batch(struct result *output, struct mri_pairs batch) {
    for (size_t row = 0; row < batch.length; row++) {
        mr_row key = printed(batch.keys, row), value = printed(batch.values, row);
        for (size_t i = 0, count = key.count + value.count; i < count; i++) {
            print(output,
                  i < key.count ? mr_get_field(key, i) : mr_get_field(value, i - key.count));
            append_string(output, i + 1 < count ? "\t" : "\n");
        }
    }
}

void mri_host_write(const char *name, struct mri_pairs batch) {
    if (reader.is_open) {
        keep_records(name, batch);
    } else {
        print_batch(find(&outputs, "", name ? name : ""), batch);
    }
}

// A few bytes at a time, so that even a test's records span reads.
static mr_bytes source_read(void) {
    size_t start = source_offset < source.length ? (size_t)source_offset : source.length;
    size_t length = source.length - start < 13 ? source.length - start : 13;
    source_offset += length;
    return mr_bytes_of(duplicate((const char *)source.data + start, length), length);
}

static void source_seek(uint64_t offset) {
    source_offset = offset;
}

bool mri_host_more_items(struct mri_pairs *items) {
    if (input_next == input_count || input[input_next].starts_group) return false;
    *items = input[input_next++].batch;
    return true;
}

void mri_host_increment(const char *group, const char *counter, int64_t amount) {
    find(&counters, group, counter)->total += amount;
}

void mri_host_trace(uint32_t index) {
    (void)index;
}

void mr_status(const char *message) {
    fprintf(stderr, "status: %s\n", message);
}

void mr_default(const char *flag, const char *value) {
    mr_fail("only the driver can set --%s %s", flag, value);
}

const char *mr_input_path(void) {
    return "test";
}

const char *mr_input_name(void) {
    return NULL;
}

uint32_t mr_task_index(void) {
    return 0;
}

uint32_t mr_task_count(void) {
    return 1;
}

uint32_t mr_round(void) {
    return 1;
}

static struct mri_columns columns_of(mr_fields fields) {
    struct mri_column *columns = mri_allocate(NULL, fields.mri_count * sizeof *columns);
    for (size_t i = 0; i < fields.mri_count; i++) {
        struct mri_field field = fields.mri_fields[i];
        struct mri_slots slots = {.capacity = SIZE_MAX, .kind = field.kind};
        size_t size = field.string.length + MRI_PADDING;
        slots.data = memset(mri_allocate(NULL, size), 0, size);
        slots.ends = mri_allocate(NULL, sizeof *slots.ends);
        slots.presence = mri_allocate(NULL, 1);
        mri_put(&slots, 0, field);
        columns[i] = mri_column_of(&slots, 1);
    }
    return (struct mri_columns){columns, fields.mri_count};
}

void mr_test_config(const char *name, const char *value) {
    config = mri_allocate(config, (config_count + 1) * sizeof *config);
    config[config_count++] =
        (struct mri_setting){mri_copy(name, strlen(name)), mri_copy(value, strlen(value))};
}

void mr_test_record(mr_fields key, mr_fields value) {
    bool is_full = (input_count & (input_count - 1)) == 0;
    if (is_full) input = mri_allocate(input, (2 * input_count + 1) * sizeof *input);
    input[input_count++] = (struct entry){false, {1, columns_of(key), columns_of(value)}};
}

void mr_test_group(mr_fields key) {
    mr_test_record(key, MR_NOTHING);
    input[input_count - 1].starts_group = true;
}

void mr_test_text(const char *text) {
    for (const char *line = text; *line;) {
        size_t length = strcspn(line, "\n");
        mr_test_record(MR(line - text), MR(mr_text_of(line, length)));
        line += length + (line[length] == '\n');
    }
}

// Gives true on success, and else makes the message the run's result.
static bool check(struct mri_outcome outcome) {
    struct result *error = find(&outputs, "error", "");
    if (outcome.message && !error->length) {
        append_string(error, "error: ");
        append_string(error, outcome.message);
    }
    return !outcome.message;
}

static bool start(void (*setup)(void)) {
    forget(&outputs);
    forget(&counters);
    return check(mri_setup((struct mri_task){config, config_count, false}, setup));
}

static const char *end(void (*cleanup)(void)) {
    check(mri_cleanup(cleanup));
    for (size_t i = 0; i < input_count; i++) mri_free_pairs(input[i].batch);
    for (size_t i = 0; i < config_count; i++) {
        free(config[i].name);
        free(config[i].value);
    }
    input_count = input_next = config_count = 0;
    struct result *error = find(&outputs, "error", "");
    return error->length ? error->text : mr_test_named("");
}

const char *mr_test_map(void) {
    if (!start(mrhost_job.mapper.setup)) return end(NULL);
    while (input_next < input_count && check(mri_map(input[input_next].batch))) input_next++;
    return end(mrhost_job.mapper.cleanup);
}

static const char *reduce(const mr_reducer *reducer) {
    if (!start(reducer->setup)) return end(NULL);
    while (input_next < input_count) {
        struct entry entry = input[input_next++];
        if (!entry.starts_group) continue;
        // Every value comes through more-items.
        struct mri_groups batch = {.keys = entry.batch.keys, .ends = &(uint32_t){0}, .count = 1};
        if (!check(mri_reduce(reducer, batch))) break;
    }
    return end(reducer->cleanup);
}

const char *mr_test_combine(void) {
    return reduce(&mrhost_job.combiner);
}

const char *mr_test_reduce(void) {
    return reduce(&mrhost_job.reducer);
}

const char *mr_test_partition(uint32_t partitions) {
    if (!start(mrhost_job.partitioner.setup)) return end(NULL);
    for (size_t i = 0; i < input_count; i++) {
        uint32_t number;
        if (!check(mri_partition(input[i].batch.keys, 1, partitions, &number))) break;
        mr_write(MR(number), MR_NOTHING);
    }
    return end(NULL);
}

// Adds the records of one split to `output`, and gives the failure's message, or NULL.
static const char *read_split(struct result *output, mr_split split) {
    source_offset = split.start;
    open_reader((struct mri_task){config, config_count, false}, split);
    // A batch for each record, so that no decimal takes its scale from a neighbour.
    for (const struct records *it; (it = next_records(0));) print_batch(output, it->batch);
    reader.is_open = false;
    return reader.failure;
}

static bool read_whole(struct result **output, const void *content, size_t length) {
    start(NULL);
    source = mr_bytes_of(content, length);
    *output = find(&outputs, "", "");
    const char *failure = mrhost_job.reader.next
                              ? read_split(*output, (mr_split){0, length, (int64_t)length})
                              : "mrhost_job has no reader";
    return check((struct mri_outcome){0, failure});
}

const char *mr_test_read(const void *content, size_t length) {
    struct result *whole;
    read_whole(&whole, content, length);
    return end(NULL);
}

// Reads the file in splits of `size` bytes or, if that is 0, with no seeking.
static bool check_splits_of(size_t size, const struct result *whole) {
    struct result *found = find(&outputs, "splits", "");
    found->text[found->length = 0] = '\0';
    const char *failure = size ? NULL : read_split(found, (mr_split){0, INT64_MAX, -1});
    for (size_t at = 0; size && !failure && at < source.length; at += size) {
        size_t stop = at + size < source.length ? at + size : source.length;
        failure = read_split(found, (mr_split){at, stop, (int64_t)source.length});
    }
    size_t same = 0, line = 0;
    while (same < found->length && same < whole->length && found->text[same] == whole->text[same]) {
        if (found->text[same++] == '\n') line = same;
    }
    if (!failure && same == found->length && same == whole->length) return true;
    char how[64] = "with no seeking", message[1024];
    if (size) sprintf(how, "in splits of %zu bytes", size);
    const char *is = found->text + line, *has = whole->text + line;
    if (failure) {
        snprintf(message, sizeof message, "%s: %.900s", how, failure);
    } else {
        snprintf(message, sizeof message,
                 "%s: a record is \"%.*s\", but the whole file has \"%.*s\"", how,
                 (int)strcspn(is, "\n"), is, (int)strcspn(has, "\n"), has);
    }
    return check((struct mri_outcome){0, message});
}

const char *mr_test_check_splits(const void *content, size_t length) {
    struct result *whole;
    bool is_sound = read_whole(&whole, content, length);
    for (size_t size = 0; is_sound && (!size || size < length); size++) {
        is_sound = check_splits_of(size, whole);
    }
    whole->text[whole->length = 0] = '\0';
    return end(NULL);
}

const char *mr_test_named(const char *output) {
    return find(&outputs, "", output)->text;
}

int64_t mr_test_counter(const char *group, const char *counter) {
    return find(&counters, group, counter)->total;
}
