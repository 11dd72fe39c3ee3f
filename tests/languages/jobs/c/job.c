// The conformance job, which every SDK implements with the same output.

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "mrhost.h"

static int64_t seen, groups;
static bool copies_rows;

static bool is_mode(const char *name) {
    return mr_config("mode") && strcmp(mr_config("mode"), name) == 0;
}

static void driver(void) {
    const char *fold = mr_config("fold");
    mr_default("roles", "mapper,combiner,partitioner,reducer");
    if (is_mode("read")) {
        mr_default("roles", "reader");
        mr_default("splittable", "true");
    } else if (is_mode("rows")) {
        mr_default("roles", "mapper,reducer");
        mr_default("group-by", "1");
    } else if (fold) {
        mr_default("reducer", fold);
        mr_default("combiner", fold);
    } else {
        mr_default("group-by", "1");
        mr_default("sort-by", "1,2:desc");
    }
}

// The lines up to the next that starts with '>', each after a space.
static mr_bytes read_body(void) {
    static char body[1 << 20];
    size_t length = 0;
    for (mr_text line; mr_peek() != '>' && mr_read_line(&line); length += line.length) {
        assert(length + line.length < sizeof body);
        body[length++] = ' ';
        memcpy(body + length, line.data, line.length);
    }
    return mr_bytes_of(body, length);
}

static void open_entries(mr_split split) {
    mr_text line;
    if (split.start > 0 && mr_seek(split.start - 1)) mr_read_line(&line);
    read_body();
}

static bool next_entry(mr_split split) {
    uint64_t offset = mr_position();
    mr_text line;
    if (offset >= split.end || !mr_read_line(&line)) return false;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)line.length - 1, line.data + 1);
    if (strcmp(name, "fail") == 0) {
        mr_fail("bad entry");
        return false;
    }
    if (strcmp(name, "rewind") == 0 && !mr_seek(0)) return false;
    mr_increment("conformance", "entries", 1);
    mr_bytes body = read_body();
    mr_write(MR(offset), MR(name, MR_IF(body.length, body)));
    return true;
}

// The columns are key, id, and then one of each scalar type.
static void copy_row(mr_fields key, mr_row row) {
#define GET(type, field) MR_IF(!mr_is_null(row, field), mr_get_##type(row, field))
    mr_write(key, MR(mr_get_field(row, 0), mr_get_integer(row, 1), GET(text, 2), GET(bytes, 3),
                     GET(integer, 4), GET(float, 5),
                     MR_IF(!mr_is_null(row, 6), mr_bool_of(mr_get_bool(row, 6))), GET(date, 7),
                     GET(timestamp, 8), GET(timestamptz, 9), GET(decimal, 10)));
}

static void write_word(mr_text word, int64_t number, int64_t value) {
    mr_bytes head = mr_bytes_of(word.data, word.length < 2 ? word.length : 2);
    mr_write(MR(word, number, (double)word.length / 2, head), MR(value));
}

static void map_setup(void) {
    copies_rows = is_mode("rows");
    if (copies_rows) return;
    const char *fail = mr_config("fail"), *tag = mr_config("tag");
    if (fail && strcmp(fail, "setup") == 0) {
        mr_fail("bad setup");
        return;
    }
    char word[256];
    snprintf(word, sizeof word, "setup:%s", tag ? tag : "");
    write_word(mr_text_of(word, strlen(word)), mr_task_index(), 0);
}

static void write_side_file(void) {
    FILE *file = fopen("side.txt", "rb");
    if (!file) {
        mr_fail("cannot open side.txt");
        return;
    }
    static char content[1 << 20];
    size_t length = fread(content, 1, sizeof content, file);
    fclose(file);
    mr_write_named("side", MR_NOTHING, MR(mr_text_of(content, length)));
}

static void map_word(mr_text line) {
    mr_text word = line;
    while (word.length && word.data[word.length - 1] != ' ') word.length--;
    if (!word.length) {
        mr_fail("no space in %.*s", (int)line.length, line.data);
        return;
    }
    word.length--;
    char number[32];
    int digits = (int)(line.length - word.length - 1);
    snprintf(number, sizeof number, "%.*s", digits, line.data + word.length + 1);
    write_word(word, strtoll(number, NULL, 10), seen);
    mr_increment("conformance", "lines", 1);
    mr_status("mapping");
}

static void map(mr_row offset, mr_row value) {
    if (copies_rows) {
        copy_row(MR(mr_get_field(value, 0), mr_get_integer(value, 1)), value);
        return;
    }
    mr_text line = mr_get_text(value, 0);
    seen++;
    if (mr_equals(line, "fail")) {
        mr_fail("bad record");
    } else if (mr_equals(line, "where")) {
        const char *name = mr_input_name();
        mr_write_named("where", MR(mr_input_path()),
                       MR(name ? name : "-", mr_get_integer(offset, 0), mr_task_count()));
    } else if (mr_equals(line, "side")) {
        write_side_file();
    } else {
        map_word(line);
    }
}

static void map_cleanup(void) {
    if (copies_rows) return;
    fputs("mapper cleanup\n", stderr);
    write_word(mr_text_of("cleanup", strlen("cleanup")), mr_task_index(), seen);
}

static void combine(mr_row key, mr_values *values) {
    int64_t sum = 0;
    for (mr_row value; mr_next(values, &value);) sum += mr_get_integer(value, 0);
    mr_write(
        MR(mr_get_text(key, 0), mr_get_integer(key, 1), mr_get_float(key, 2), mr_get_bytes(key, 3)),
        MR(sum));
    mr_increment("conformance", "combined", 1);
}

static uint32_t partition(mr_row key, uint32_t partitions) {
    return (uint32_t)(mr_get_text(key, 0).length % partitions);
}

static void reduce_setup(void) {
    copies_rows = is_mode("rows");
    if (copies_rows) return;
    mr_write(MR("setup"), MR(mr_task_index(), 0, 0, 0));
}

static void reduce(mr_row key, mr_values *values) {
    if (copies_rows) {
        for (mr_row row; mr_next(values, &row);) copy_row(MR_NOTHING, row);
        return;
    }
    mr_text word = mr_get_text(key, 0);
    groups++;
    if (mr_equals(word, "boom")) {
        mr_fail("bad group");
        return;
    }
    int64_t read = 0, hash = 0, first = 0, last = 0;
    for (mr_row full_key, value; mr_next_with_key(values, &full_key, &value);) {
        last = mr_get_integer(full_key, 1);
        if (read++ == 0) first = last;
        hash = (hash * 31 + mr_get_integer(value, 0)) % 1000003;
        if (mr_equals(word, "skip")) break;
    }
    mr_write(MR(word), MR(read, hash, first, last));
    mr_increment("conformance", "groups", 1);
}

static void reduce_cleanup(void) {
    if (copies_rows) return;
    mr_write(MR("cleanup"), MR(groups, 0, 0, 0));
}

const mr_job mrhost_job = {
    .driver = driver,
    .reader = {open_entries, next_entry},
    .mapper = {map_setup, map, map_cleanup},
    .combiner = {.reduce = combine},
    .partitioner = {.partition = partition},
    .reducer = {reduce_setup, reduce, reduce_cleanup},
};
