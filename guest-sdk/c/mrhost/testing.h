// Runs one part of `mrhost_job` natively. Link a test with the job, mrhost.c and testing.c.
//
// Give the input, then run a part. A run uses up the input and the configuration. Its results last
// until the next run. The job's own static variables are not reset between runs.
#ifndef MRHOST_TESTING_H
#define MRHOST_TESTING_H

#include "mrhost.h"

// Acts as `-D name=value`.
void mr_test_config(const char *name, const char *value);
// Adds (byte offset, line) for each LF-ended line. The input's path is "test".
void mr_test_text(const char *text);
// Adds a mapper's record, or a value of the current group with its full key or MR_NOTHING.
void mr_test_record(mr_fields key, mr_fields value);
// Starts a group, for a reducer or a combiner.
void mr_test_group(mr_fields key);

// Each runs setup, the input and cleanup, and gives what was written as tab-separated lines, with
// floats as `%.15g` prints them. After a failure it gives "error: " and the message.
const char *mr_test_map(void);
const char *mr_test_combine(void);
const char *mr_test_reduce(void);
// Gives a line with the partition of each record.
const char *mr_test_partition(uint32_t partitions);

// Runs the reader on a whole file, and gives its records in the same way. The reader's `open` must
// set the static variables that it uses.
const char *mr_test_read(const void *content, size_t length);
// Checks a splittable reader. The file is cut at every split size, from one byte up, and is also
// read as a compressed file is, with no seeking. It gives "" if the records are always those of the
// whole file, and else says where they differ. The time grows with the square of `length`.
const char *mr_test_check_splits(const void *content, size_t length);

// What the last run wrote to a named output, and what it counted.
const char *mr_test_named(const char *output);
int64_t mr_test_counter(const char *group, const char *counter);

#endif
