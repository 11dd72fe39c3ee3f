// Write mrhost jobs in C11.
//
// A job defines `mrhost_job`. Each task runs in a fresh instance, so its state can live in static
// variables. Names that start with `mri_` are the SDK's own.
#ifndef MRHOST_H
#define MRHOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Hadoop's Text: bytes that print as they are. Usually UTF-8, but never checked, and with no NUL
// at the end. Input lasts until the function that was given it returns.
typedef struct {
    const char *data;
    size_t length;
    // Set by the SDK where vector loads may run past the end. Clear it if you point `data` at
    // another buffer, or make the text with `mr_text_of`.
    bool padded;
} mr_text;

// Binary data. It sorts by byte, as text does, but prints as hexadecimal pairs.
typedef struct {
    const void *data;
    size_t length;
} mr_bytes;

// A boolean to write. A bare `bool` is written as an integer, since C's `true` is one.
typedef struct {
    bool value;
} mr_bool;

// Since 1970-01-01, in the years 1 to 9999.
typedef struct {
    int32_t days;
} mr_date;

// Since 1970-01-01 00:00, in the years 1 to 9999: in no zone, or in UTC.
typedef struct {
    int64_t micros;
} mr_timestamp;
typedef struct {
    int64_t micros;
} mr_timestamptz;

// `units` divided by 10 to the power `scale`: {1250, 2} is 12.50. It has at most 38 digits.
__extension__ typedef __int128 mr_int128;
typedef struct {
    mr_int128 units;
    uint8_t scale;
} mr_decimal;

// A field of any of the types above, or null.
typedef struct mri_field mr_field;

// A key or a value that was read. It has `count` fields: none, one, or those of a tuple, a struct
// or a row of `--input-schema`.
typedef struct {
    size_t count;
    const struct mri_column *mri_columns;
    size_t mri_row;
} mr_row;

// A key or a value to write: `MR(word)`, `MR(user, 7, 0.5)` or `MR_NOTHING`. A field is a
// C string, an integer, a floating-point number, or one of the types above. There are at most 12.
typedef struct {
    size_t mri_count;
    const struct mri_field *mri_fields;
} mr_fields;

#define MR(...) MRI_FIELDS(MRI_COUNT(__VA_ARGS__), __VA_ARGS__)
#define MR_NOTHING ((mr_fields){0, NULL})
// Fields that are null: always, or unless `condition` holds. `field` is evaluated only if it does.
#define MR_NULL ((mr_field){.kind = MRI_UNKNOWN})
#define MR_IF(condition, field) ((condition) ? MRI_FIELD(field) : MR_NULL)

// The values of one key. There may be more of them than fit in memory.
typedef struct mri_values mr_values;

// `setup` and `cleanup` are optional. `cleanup` also runs after a record's failure.
typedef struct {
    void (*setup)(void);
    // A text file gives each line's byte offset as the key, and the line as the value.
    void (*map)(mr_row key, mr_row value);
    void (*cleanup)(void);
} mr_mapper;

// Also a combiner, if it is associative and writes the types that it reads.
typedef struct {
    void (*setup)(void);
    // Under `group-by` the key is the grouped fields. Values that are not read are passed over.
    void (*reduce)(mr_row key, mr_values *values);
    void (*cleanup)(void);
} mr_reducer;

typedef struct {
    void (*setup)(void);
    // A number below `partitions` that depends on `key` alone.
    uint32_t (*partition)(mr_row key, uint32_t partitions);
} mr_partitioner;

// A reader gives the records that start from `start` to before `end`, and may read on to finish the
// last. They cover the whole file, unless the driver calls `mr_default("splittable", "true")`.
typedef struct {
    uint64_t start, end;
    // Of the whole file, or -1 if it cannot seek: it is compressed, or a pipe.
    int64_t file_length;
} mr_split;

// Hadoop's RecordReader. Each file has a fresh instance, which shares no memory with the mapper's.
typedef struct {
    // Optional. It finds the split's first record, or reads a header.
    void (*open)(mr_split split);
    // Reads the next record and gives it to `mr_write`, or gives false after the split's last.
    bool (*next)(mr_split split);
} mr_reader;

// Leave out the parts that the job does not have.
typedef struct {
    // Runs once before the job starts, to call `mr_default`. It may read `mr_config`.
    void (*driver)(void);
    mr_mapper mapper;
    mr_reducer combiner;
    mr_partitioner partitioner;
    mr_reducer reducer;
    mr_reader reader;
} mr_job;

extern const mr_job mrhost_job;

// Reading. Fields count from 0. Asking for a field that is missing, null or of another type fails
// the record, with a message that says which, and gives an empty field or 0.
static inline bool mr_is_null(mr_row row, size_t field);
static inline mr_text mr_get_text(mr_row row, size_t field);
static inline mr_bytes mr_get_bytes(mr_row row, size_t field);
static inline int64_t mr_get_integer(mr_row row, size_t field);
static inline double mr_get_float(mr_row row, size_t field);
static inline bool mr_get_bool(mr_row row, size_t field);
static inline mr_date mr_get_date(mr_row row, size_t field);
static inline mr_timestamp mr_get_timestamp(mr_row row, size_t field);
static inline mr_timestamptz mr_get_timestamptz(mr_row row, size_t field);
static inline mr_decimal mr_get_decimal(mr_row row, size_t field);
// A field of any of those types, or null, to be written as it is.
mr_field mr_get_field(mr_row row, size_t field);

// In a reader, the file: decompressed, buffered, and at first at the split's start.
// Reads `size` bytes, or fewer at the end of the file, and gives their number.
size_t mr_read(void *target, size_t size);
// Gives false at the end. The line has no LF or CRLF, and lasts until the file is next used.
bool mr_read_line(mr_text *line);
// The next byte, which stays unread, or -1 at the end.
int mr_peek(void);
// The offset of the next byte.
uint64_t mr_position(void);
// If the file cannot seek, it fails the reader and gives false.
bool mr_seek(uint64_t offset);

// Gives false after the last value. A value lasts until the next one is read.
static inline bool mr_next(mr_values *values, mr_row *value);
// Also gives the value's full key: under `group-by`, all the fields that the mapper wrote.
static inline bool mr_next_with_key(mr_values *values, mr_row *key, mr_row *value);

// Writing copies the fields. All the records of one output must have the same types, but any
// field may be null.
static inline void mr_write(mr_fields key, mr_fields value);
// Writes to a named output, past the shuffle.
void mr_write_named(const char *output, mr_fields key, mr_fields value);

// Fails the current record, key, setup or cleanup, once your function returns.
// Only the first message is kept.
void mr_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Adds to a counter. It is cheap enough to call for each record.
void mr_increment(const char *group, const char *counter, int64_t amount);
// Sets the task's line in the progress display and the report.
void mr_status(const char *message);
// In the driver, sets the default of a flag, as `mr_default("reducer", "sum")`.
void mr_default(const char *flag, const char *value);

// What `-D name=value` gave, or NULL. It lasts for the task.
const char *mr_config(const char *name);
// In a reader or a mapper, the current record's file and the job file's name for its input, or
// NULL. They last as the record does.
const char *mr_input_path(void);
const char *mr_input_name(void);
// The number of this split or partition, from 0, and how many tasks this phase has.
uint32_t mr_task_index(void);
uint32_t mr_task_count(void);
// The number of the step's round, from 1. A step that is no loop has one round.
uint32_t mr_round(void);

static inline mr_text mr_text_of(const void *data, size_t length);
static inline mr_bytes mr_bytes_of(const void *data, size_t length);
static inline mr_bool mr_bool_of(bool value);
static inline mr_date mr_date_of(int32_t days);
static inline mr_timestamp mr_timestamp_of(int64_t micros);
static inline mr_timestamptz mr_timestamptz_of(int64_t micros);
static inline mr_decimal mr_decimal_of(mr_int128 units, uint8_t scale);
static inline bool mr_equals(mr_text text, const char *string);

// The words between runs of space, tab, LF, CR and FF, as Java's StringTokenizer has them:
//
//     mr_words words = mr_split_words(line);
//     for (mr_text word; mr_next_word(&words, &word);) { ... }
typedef struct mri_words mr_words;
static inline mr_words mr_split_words(mr_text text);
static inline bool mr_next_word(mr_words *words, mr_text *word);

#include "inline.h"

#endif
