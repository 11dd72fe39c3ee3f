// The SDK, through its own test host.

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "testing.h"

static void setup(void) {
    if (mr_config("fail")) mr_fail("bad %s", mr_config("fail"));
}

static void map(mr_row key, mr_row value) {
    mr_text line = mr_get_text(value, 0);
    if (mr_equals(line, "fail")) {
        mr_fail("bad record at %d", (int)mr_get_integer(key, 0));
    } else if (mr_equals(line, "types")) {
        mr_write_named("types", MR("a", -1, 0.5), MR(mr_bytes_of("\0\xff", 2)));
    } else if (mr_equals(line, "scalars")) {
        mr_write(MR(MR_NULL), MR(mr_bool_of(true), (bool)true, mr_date_of(-719162)));
        mr_write_named("times", MR(mr_timestamp_of(-1)), MR(mr_timestamptz_of(1709294400500000)));
    } else if (mr_equals(line, "nulls")) {
        for (int i = 0; i < 9000; i++) {
            mr_write(MR(MR_IF(i % 3 == 1, "a"), MR_IF(i % 3, mr_decimal_of(-5, (uint8_t)(i % 3)))),
                     MR(MR_NULL, MR_IF(i % 3 == 2, mr_date_of(1))));
        }
    } else if (mr_equals(line, "digits")) {
        mr_write(MR(mr_decimal_of(10, 0)), MR_NOTHING);
        mr_write(MR(mr_decimal_of(1, 37)), MR_NOTHING);
    } else if (mr_equals(line, "many")) {
        for (int i = 0; i < 900; i++) {
            char name[8];
            snprintf(name, sizeof name, "%d", i % 300);
            mr_increment("many", name, 2);
            mr_write_named(name, MR(i), MR_NOTHING);
        }
    } else {
        mr_words words = mr_split_words(line);
        for (mr_text word; mr_next_word(&words, &word);) mr_write(MR(word), MR_NOTHING);
    }
}

static void cleanup(void) {
    mr_increment("task", "cleanups", 1);
}

static void reduce(mr_row key, mr_values *values) {
    for (mr_row full_key, value; mr_next_with_key(values, &full_key, &value);) {
        mr_write(MR(mr_get_text(key, 0)), MR(full_key.count, mr_get_float(value, 0)));
        if (mr_get_float(value, 0) < 0) break;
    }
}

static uint32_t partition(mr_row key, uint32_t partitions) {
    return (uint32_t)mr_get_bytes(key, 0).length % partitions;
}

static bool has_fault(const char *name) {
    return mr_config("fault") && strcmp(mr_config("fault"), name) == 0;
}

static void open_lines(mr_split split) {
    mr_text line;
    if (split.start > 0) {
        mr_seek(split.start - !has_fault("loses"));
        mr_read_line(&line);
    } else if (has_fault("seeks")) {
        mr_seek(0);
    }
}

// Lines with their offsets. Two lines are commands.
static bool next_line(mr_split split) {
    uint64_t offset = mr_position();
    mr_text line;
    if (offset >= split.end + has_fault("repeats") || !mr_read_line(&line)) return false;
    if (mr_equals(line, "flood")) {
        for (int i = 0; i < 9000; i++) mr_write(MR(offset), MR("x"));
    } else if (mr_equals(line, "hop")) {
        char bytes[20];
        mr_seek(2);
        mr_write(MR(offset), MR(mr_text_of(bytes, mr_read(bytes, sizeof bytes))));
        mr_seek((uint64_t)split.file_length + 5);
    } else {
        mr_write(MR(offset), MR(line));
    }
    return true;
}

const mr_job mrhost_job = {
    .reader = {open_lines, next_line},
    .mapper = {setup, map, cleanup},
    .partitioner = {.partition = partition},
    .reducer = {.reduce = reduce},
};

static void expect(const char *actual, const char *expected) {
    if (strcmp(actual, expected) == 0) return;
    fprintf(stderr, "expected:\n%.500s\nbut got:\n%.500s\n", expected, actual);
    abort();
}

static uint32_t below(uint32_t limit) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (state >> 8) % limit;
}

// Runs of one byte, so that words and gaps outgrow a vector, and long lines outgrow a batch.
static void words_are_those_that_strtok_finds(size_t size, uint32_t longest_run) {
    char *line = malloc(size + 1), *expected = malloc(size + 2), *end = expected;
    assert(line && expected);
    for (size_t i = 0; i < size;) {
        char byte = "ab \t\n\r\v\f\x89\xa0"[below(10)];
        for (uint32_t run = 1 + below(below(10) ? 3 : longest_run); run && i < size; run--) {
            line[i++] = byte;
        }
    }
    line[size] = *end = '\0';
    mr_test_record(MR(0), MR(line));
    for (char *word = strtok(line, " \t\n\r\f"); word; word = strtok(NULL, " \t\n\r\f")) {
        end += sprintf(end, "%s\n", word);
    }
    expect(mr_test_map(), expected);
    free(line);
    free(expected);
}

static void a_failure_stops_the_records_but_not_cleanup(void) {
    mr_test_text("ok\nfail\nmany\n");
    expect(mr_test_map(), "error: bad record at 3");
    assert(mr_test_counter("task", "cleanups") == 1 && mr_test_counter("many", "0") == 0);
    mr_test_config("fail", "setup");
    expect(mr_test_map(), "error: bad setup");
}

static void a_mismatch_names_both_types(void) {
    mr_test_record(MR(0), MR(1.5));
    expect(mr_test_map(), "error: the job reads field 0 as text, but was given float");
    mr_test_record(MR(0), MR_NOTHING);
    expect(mr_test_map(), "error: the job reads field 0 as text, but the number of fields is 0");
}

static void no_count_or_named_record_is_lost_among_many(void) {
    mr_test_text("types\nmany");
    expect(mr_test_map(), "");
    expect(mr_test_named("types"), "a\t-1\t0.5\t00 ff\n");
    expect(mr_test_named("7"), "7\n307\n607\n");
    assert(mr_test_counter("many", "299") == 6);
}

static void values_are_read_or_passed_over(void) {
    mr_test_group(MR("a"));
    mr_test_record(MR("a", 1), MR(1.0));
    mr_test_record(MR("a", 2), MR(-2.0));
    mr_test_record(MR("a", 3), MR(3.0));
    mr_test_group(MR("b"));
    mr_test_record(MR_NOTHING, MR(4.0));
    expect(mr_test_reduce(), "a\t2\t1\na\t2\t-2\nb\t1\t4\n");
}

static void keys_are_partitioned(void) {
    mr_test_record(MR(mr_bytes_of("abcd", 4)), MR_NOTHING);
    mr_test_record(MR(mr_bytes_of(NULL, 0)), MR_NOTHING);
    expect(mr_test_partition(3), "1\n0\n");
}

static void expect_repeated(const char *actual, const char *expected, size_t times) {
    size_t length = strlen(expected);
    assert(strlen(actual) == times * length);
    while (times--) assert(memcmp(actual + times * length, expected, length) == 0);
}

static void every_scalar_is_written_and_may_be_null(void) {
    mr_test_text("scalars");
    expect(mr_test_map(), "true\t1\t0001-01-01\n");
    expect(mr_test_named("times"), "1969-12-31T23:59:59.999999\t2024-03-01T12:00:00.500Z\n");
    mr_test_text("nulls");
    expect_repeated(mr_test_map(),
                    "\\N\t\\N\t\\N\t\\N\n"
                    "a\t-0.50\t\\N\t\\N\n"
                    "\\N\t-0.05\t\\N\t1970-01-02\n",
                    3000);
    mr_test_text("digits");
    expect(mr_test_map(), "error: a decimal has over 38 digits with 37 after the point");
    mr_test_record(MR(0), MR(MR_NULL));
    expect(mr_test_map(),
           "error: the job reads field 0 as text, but was given null: ask mr_is_null first");
}

static const char *read_text(const char *text) {
    return mr_test_read(text, strlen(text));
}

static void a_reader_reads_lines_and_bytes_and_seeks(void) {
    expect(read_text(""), "");
    expect(read_text("a\r\n\nlonger than two of the reads\n\rb"),
           "0\ta\n3\t\n4\tlonger than two of the reads\n33\t\rb\n");
    expect(read_text("abcdefghijklmnopqrstuvwxyz\nhop\nunread"),
           "0\tabcdefghijklmnopqrstuvwxyz\n27\tcdefghijklmnopqrstuv\n");
    expect_repeated(read_text("flood"), "0\tx\n", 9000);
}

static const char *check_with(const char *fault) {
    const char text[] = "one\ntwo\n\nthree";
    mr_test_config("fault", fault);
    return mr_test_check_splits(text, strlen(text));
}

static void the_check_of_splits_finds_the_usual_faults(void) {
    expect(check_with("none"), "");
    expect(check_with("loses"),
           "error: in splits of 1 bytes: a record is \"\", but the whole file has \"4\ttwo\"");
    assert(strstr(check_with("repeats"), "a record is \"4\ttwo\""));
    assert(strstr(check_with("seeks"), "with no seeking: this file cannot seek"));
}

int main(void) {
    for (size_t size = 0; size < 3000; size++) words_are_those_that_strtok_finds(size % 300, 140);
    words_are_those_that_strtok_finds(200000, 3);
    words_are_those_that_strtok_finds(400000, 140);
    words_are_those_that_strtok_finds(2000000, 300000);
    a_failure_stops_the_records_but_not_cleanup();
    a_mismatch_names_both_types();
    no_count_or_named_record_is_lost_among_many();
    values_are_read_or_passed_over();
    keys_are_partitioned();
    every_scalar_is_written_and_may_be_null();
    a_reader_reads_lines_and_bytes_and_seeks();
    the_check_of_splits_finds_the_usual_faults();
}
