// A host that gives one record in each batch, and prints all that it is given.

#include "testing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "host.h"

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

static void print(struct result *output, const struct mri_column *column, size_t index) {
    mr_row row = mri_row((struct mri_columns){column, 1}, index);
    char number[32] = "";
    if (column->kind == MRI_TEXT) {
        mr_text text = mr_get_text(row, 0);
        append(output, text.data, text.length);
    } else if (column->kind == MRI_BYTES) {
        mr_bytes bytes = mr_get_bytes(row, 0);
        for (size_t i = 0; i < bytes.length; i++) {
            char pair[4];
            snprintf(pair, sizeof pair, "%s%02x", i ? " " : "", ((const uint8_t *)bytes.data)[i]);
            append(output, pair, strlen(pair));
        }
    } else if (column->kind == MRI_INTEGER) {
        snprintf(number, sizeof number, "%" PRId64, mr_get_integer(row, 0));
    } else {
        snprintf(number, sizeof number, "%.15g", mr_get_float(row, 0));
    }
    append(output, number, strlen(number));
}

void mri_host_write(const char *name, struct mri_pairs batch) {
    struct result *output = find(&outputs, "", name ? name : "");
    size_t keys = batch.keys.count, count = keys + batch.values.count;
    for (size_t row = 0; row < batch.length; row++) {
        for (size_t i = 0; i < count; i++) {
            print(output, i < keys ? &batch.keys.items[i] : &batch.values.items[i - keys], row);
            append(output, i + 1 < count ? "\t" : "\n", 1);
        }
    }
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

static struct mri_columns columns_of(mr_fields fields) {
    struct mri_column *columns = mri_allocate(NULL, fields.mri_count * sizeof *columns);
    for (size_t i = 0; i < fields.mri_count; i++) {
        struct mri_field field = fields.mri_fields[i];
        struct mri_slots slots = {.capacity = SIZE_MAX};
        size_t size = field.string.length + MRI_PADDING;
        slots.data = memset(mri_allocate(NULL, size), 0, size);
        slots.ends = mri_allocate(NULL, sizeof *slots.ends);
        mri_put(&slots, 0, field);
        columns[i] =
            (struct mri_column){(uint8_t)field.kind, slots.data, slots.used, slots.ends, 1};
    }
    return (struct mri_columns){columns, fields.mri_count};
}

static void free_columns(struct mri_columns columns) {
    for (size_t i = 0; i < columns.count; i++) {
        free((void *)columns.items[i].data);
        free((void *)columns.items[i].ends);
    }
    free((void *)columns.items);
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
        append(error, "error: ", strlen("error: "));
        append(error, outcome.message, strlen(outcome.message));
    }
    return !outcome.message;
}

static bool start(void (*setup)(void)) {
    forget(&outputs);
    forget(&counters);
    return check(mri_setup((struct mri_task){0, 1, config, config_count, false}, setup));
}

static const char *end(void (*cleanup)(void)) {
    check(mri_cleanup(cleanup));
    for (size_t i = 0; i < input_count; i++) {
        free_columns(input[i].batch.keys);
        free_columns(input[i].batch.values);
    }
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

const char *mr_test_named(const char *output) {
    return find(&outputs, "", output)->text;
}

int64_t mr_test_counter(const char *group, const char *counter) {
    return find(&counters, group, counter)->total;
}
