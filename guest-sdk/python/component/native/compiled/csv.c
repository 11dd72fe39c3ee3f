// `csv.reader`, for rows that take one line each, and the lines of an `io.StringIO`.

#include "compiled.h"

enum { QUOTE_MINIMAL, QUOTE_NONE = 3 };

typedef struct {
    Iterator iterator;
    // Without quoting, `quote` is the delimiter.
    char delimiter, quote;
    bool skips_spaces;
} Reader;

// Gives the first offset from `at` to `end` that has this byte, or else `end`.
static uint32_t find_byte(const char *data, uint32_t at, uint32_t end, char byte) {
    for (uint32_t found; at < end; at += 16) {
        if ((found = lanes_equal(wasm_v128_load(data + at), byte))) {
            at += __builtin_ctz(found);
            break;
        }
    }
    return at < end ? at : end;
}

// Takes a field from its opening quote on. The closing one must end it.
static Value take_quoted(const Reader *reader, Value line, uint32_t *at, uint32_t end) {
    const char *data = chars_of(line);
    Value field = LITERAL("");
    for (bool is_doubled = true; is_doubled && field > PASS;) {
        uint32_t start = *at + 1, close = find_byte(data, start, end, reader->quote);
        if (close == end) {
            return fail();
        }
        *at = close + 1;
        is_doubled = *at < end && data[*at] == reader->quote;
        Value piece = piece_of(line, start, close + is_doubled);
        field = length_of(field) ? join_two(field, piece) : piece;
    }
    return field > PASS && (*at == end || data[*at] == reader->delimiter) ? field : fail();
}

static Value next_row(Iterator *iterator) {
    const Reader *reader = (Reader *)iterator;
    Value line = rt_next(iterator->source);
    if (!is_text(line)) {
        return line == DONE ? DONE : fail();
    }
    const char *data = chars_of(line);
    uint32_t end = length_of(line);
    while (end && (data[end - 1] == '\n' || data[end - 1] == '\r')) {
        end--;
    }
    if (find_byte(data, 0, end, '\n') < end || find_byte(data, 0, end, '\r') < end) {
        return fail();
    }
    Value row = new_list(16);
    for (uint32_t at = 0; end && at <= end && !has_failed; at++) {
        while (reader->skips_spaces && at < end && data[at] == ' ') {
            at++;
        }
        uint32_t start = at;
        bool is_quoted = at < end && data[at] == reader->quote && data[at] != reader->delimiter;
        push(row, is_quoted
                      ? take_quoted(reader, line, &at, end)
                      : piece_of(line, start, at = find_byte(data, at, end, reader->delimiter)));
    }
    return checked(row);
}

// Gives 0 unless it is a character that has no other meaning in a row.
static char mark_of(Value text, char usual) {
    char mark = text == UNBOUND                          ? usual
                : is_ascii(text) && length_of(text) == 1 ? *chars_of(text)
                                                         : 0;
    return mark == '\n' || mark == '\r' || mark == ' ' ? 0 : mark;
}

NATIVE(make_reader) {
    char delimiter = mark_of(options[0], ','), quote = mark_of(options[1], '"');
    Value quoting = options[2] == UNBOUND ? small_int(QUOTE_MINIMAL) : options[2];
    bool is_unquoted = quoting == small_int(QUOTE_NONE);
    if (!delimiter || !quote || delimiter == quote ||
        !(is_unquoted || quoting == small_int(QUOTE_MINIMAL))) {
        return fail();
    }
    Iterator iterator = {next_row, .source = rt_iterate(arguments[0])};
    bool skips_spaces = is_true(options[3]);
    return BOX(K_ITERATOR, Reader, iterator, delimiter, is_unquoted ? delimiter : quote,
               skips_spaces);
}

static Value next_line(Iterator *iterator) {
    uint32_t start = iterator->at, length = length_of(iterator->source);
    uint32_t end = find_byte(chars_of(iterator->source), start, length, '\n');
    iterator->at = end + (end < length);
    return start < length ? piece_of(iterator->source, start, iterator->at) : DONE;
}

NATIVE(lines_of) {
    return is_text(arguments[0]) ? new_iterator(next_line, arguments[0], NONE, 0) : fail();
}

const Native csv_natives[] = {
    {"csv.reader", make_reader, 1, 1, {"delimiter", "quotechar", "quoting", "skipinitialspace"}},
    {"io.StringIO", lines_of, 1, 1},
    {0},
};
