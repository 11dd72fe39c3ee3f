// Runs a job's own reader: buffers its file, and keeps its batches until the host asks for them.
// Each host includes this once, and defines the two `source_` functions.
#ifndef MRHOST_READER_H
#define MRHOST_READER_H

#include <stdlib.h>

#include "host.h"

// Some more bytes of the file, or none at its end. The caller frees them.
static mr_bytes source_read(void);
static void source_seek(uint64_t offset);

// A batch, and the offset that the reader had reached before each record.
struct records {
    struct mri_pairs batch;
    uint64_t *offsets;
    struct records *next;
};

static struct {
    mr_split split;
    // Bytes `start` to `end` of `data` come next, and `data` begins at `offset` in the file.
    char *data;
    size_t start, end, capacity;
    uint64_t offset;
} file;

static struct {
    // While this is set, what the job writes are the reader's records.
    bool is_open;
    bool is_over;
    // Where the current call of `next` began, and the same for the `noted` records before it.
    uint64_t offset, offsets[MRI_BATCH_ROWS];
    size_t noted;
    // The batches not yet asked for, and the one last given.
    struct records *first, *last, *given;
    // Held back until the records before it have been given.
    const char *failure;
} reader;

// Gives false at the end of the file. What was not yet read moves to the buffer's start.
static bool fill(void) {
    mr_bytes more = source_read();
    size_t kept = file.end - file.start;
    if (file.start) memmove(file.data, file.data + file.start, kept);
    file.offset += file.start;
    file.start = 0;
    file.end = kept + more.length;
    if (file.end + MRI_PADDING > file.capacity) {
        file.capacity = file.end + kept / 2 + MRI_PADDING;
        file.data = mri_allocate(file.data, file.capacity);
    }
    memcpy(file.data + kept, more.data, more.length);
    free((void *)more.data);
    return more.length > 0;
}

uint64_t mr_position(void) {
    return file.offset + file.start;
}

int mr_peek(void) {
    return file.start < file.end || fill() ? (unsigned char)file.data[file.start] : -1;
}

size_t mr_read(void *target, size_t size) {
    size_t done = 0;
    while (done < size && mr_peek() >= 0) {
        size_t ready = file.end - file.start, count = ready < size - done ? ready : size - done;
        memcpy((char *)target + done, file.data + file.start, count);
        file.start += count;
        done += count;
    }
    return done;
}

bool mr_read_line(mr_text *line) {
    *line = mr_text_of("", 0);
    if (mr_peek() < 0) return false;
    size_t length = 0;
    const char *feed;
    do {
        feed = memchr(file.data + file.start + length, '\n', file.end - file.start - length);
        length = feed ? (size_t)(feed - file.data) - file.start : file.end - file.start;
    } while (!feed && fill());
    *line = (mr_text){file.data + file.start, length, true};
    if (feed && length && feed[-1] == '\r') line->length--;
    file.start += length + (feed != NULL);
    return true;
}

bool mr_seek(uint64_t offset) {
    if (file.split.file_length < 0) {
        mr_fail("this file cannot seek, since it is compressed or a stream");
        return false;
    }
    // What is still in the buffer is not read again, since rereading counts against the limits.
    if (offset < file.offset || offset > file.offset + file.end) {
        source_seek(offset);
        file.offset = offset;
        file.end = 0;
    }
    file.start = (size_t)(offset - file.offset);
    return true;
}

static void note_offsets(size_t rows) {
    while (reader.noted < rows) reader.offsets[reader.noted++] = reader.offset;
}

static void *duplicate(const void *data, size_t size) {
    return mri_copy(size ? data : "", size);
}

static struct mri_columns duplicate_columns(struct mri_columns columns) {
    struct mri_column *copies = duplicate(columns.items, columns.count * sizeof *copies);
    for (struct mri_column *copy = copies; copy < copies + columns.count; copy++) {
        copy->presence = duplicate(copy->presence, copy->presence_size);
        copy->ends = duplicate(copy->ends, copy->ends_size);
        copy->data = duplicate(copy->data, copy->size);
    }
    return (struct mri_columns){copies, columns.count};
}

// In place of `mri_host_write`, while the reader is open.
static void keep_records(const char *output, struct mri_pairs batch) {
    if (output) {
        mr_fail("a reader cannot write to a named output");
        return;
    }
    note_offsets(batch.length);
    reader.noted = 0;
    struct records *records = mri_allocate(NULL, sizeof *records);
    *records = (struct records){
        .batch = {batch.length, duplicate_columns(batch.keys), duplicate_columns(batch.values)},
        .offsets = duplicate(reader.offsets, batch.length * sizeof(uint64_t)),
    };
    *(reader.first ? &reader.last->next : &reader.first) = records;
    reader.last = records;
}

static void open_split(void) {
    if (mrhost_job.reader.open) mrhost_job.reader.open(file.split);
}

static struct mri_outcome open_reader(struct mri_task task, mr_split split) {
    file.split = split;
    file.offset = reader.offset = split.start;
    file.start = file.end = 0;
    reader.is_open = true;
    reader.failure = mri_setup(task, open_split).message;
    reader.is_over = reader.failure != NULL;
    return (struct mri_outcome){0, reader.failure};
}

// The next batch, which ends after about `bytes` of the file and lasts until the next call.
// After the last it gives NULL, and `reader.failure` says whether all went well.
static const struct records *next_records(uint64_t bytes) {
    if (reader.given) {
        mri_free_pairs(reader.given->batch);
        free(reader.given->offsets);
        free(reader.given);
    }
    for (uint64_t start = mr_position(); !reader.first && !reader.is_over;) {
        reader.offset = mr_position();
        reader.is_over = !mrhost_job.reader.next(file.split) || mri_has_failed();
        note_offsets(mri_output.rows);
        if (reader.first || reader.is_over || (mri_output.rows && mr_position() - start >= bytes)) {
            reader.failure = mri_cleanup(NULL).message;
            reader.is_over |= reader.failure != NULL;
        }
    }
    reader.given = reader.first;
    if (reader.first) reader.first = reader.first->next;
    return reader.given;
}

#endif
