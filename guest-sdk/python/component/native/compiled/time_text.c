// Dates and datetimes as text, and back.

#include "times.h"

// The letter of each part in a format.
static const char letters[] = "YmdHMSf";

// Gives the part that a format's letter stands for, or -1.
static int part_of(char letter) {
    for (int part = 0; part < PARTS; part++) {
        if (letters[part] == letter) {
            return part;
        }
    }
    return -1;
}

static int digits_of(int part) {
    return part == YEAR ? 4 : part == MICROSECOND ? 6 : 2;
}

static Value print_moment(Value moment, Value format) {
    const char *at = chars_of(format), *end = at + length_of(format);
    char *data = is_ascii(format) && end - at < 1000 ? new_chars(3 * (end - at)) : NULL, *to = data;
    int parts[PARTS];
    take_apart(moment, parts);
    for (; data && at < end; at++) {
        int part = *at == '%' && at + 1 < end ? part_of(at[1]) : -1;
        if (part < 0 && (*at == '%' || !*at)) {
            return PASS;
        } else if (part < 0) {
            *to++ = *at;
            continue;
        }
        for (int place = digits_of(part), rest = parts[part]; place-- > 0; rest /= 10) {
            to[place] = '0' + rest % 10;
        }
        to += digits_of(part), at++;
    }
    return data && parts[YEAR] >= 1000 ? sized(K_ASCII, data, to - data) : PASS;
}

Value date_text(int32_t days) {
    return print_moment(new_date_value(days), LITERAL("%Y-%m-%d"));
}

static int month_named(const char *name) {
    for (int month = 1; month <= 12; month++) {
        if (same_bytes("JanFebMarAprMayJunJulAugSepOctNovDec" + 3 * (month - 1), name, 3)) {
            return month;
        }
    }
    return 0;
}

// Gives a naive moment a fixed zone, which is `seconds` ahead of UTC.
static Value with_offset(Value naive, int32_t seconds) {
    static const char as_zone;
    if (!has_kind(naive, K_NAIVE) || !seconds) {
        return has_kind(naive, K_NAIVE) ? boxed(K_UTC, address_of(naive)) : naive;
    }
    PyObject *zone = address_of(recall(&as_zone, (void *)seconds));
    if (!zone && (zone = PyObject_CallMethod(guide, "zone_at", "i", seconds))) {
        remember(&as_zone, (void *)seconds, (uintptr_t)zone);
    }
    int parts[PARTS];
    take_apart(naive, parts);
    PyObject *moment = zone ? classes.dates->new_datetime(
                                  parts[YEAR], parts[MONTH], parts[DAY], parts[HOUR], parts[MINUTE],
                                  parts[SECOND], parts[MICROSECOND], zone, classes.dates->datetime)
                            : NULL;
    PyErr_Clear();
    return moment && hold(moment) ? boxed(K_OBJECT, moment) : fail();
}

// Takes the rest of the text, which must be Z, +HHMM or +HH:MM.
static bool read_offset(const char *from, const char *last, int32_t *seconds) {
    bool has_colon = last - from == 6 && from[3] == ':';
    if (last - from != 5 + has_colon) {
        return *seconds = 0, last - from == 1 && *from == 'Z';
    } else if ((*from != '+' && *from != '-') || count_digits(from + 1) < 2 ||
               count_digits(last - 2) < 2) {
        return false;
    }
    uint32_t hours = read_digits(from + 1, 2), minutes = read_digits(last - 2, 2);
    *seconds = (*from == '-' ? -60 : 60) * (int32_t)(60 * hours + minutes);
    return hours < 24 && minutes < 60;
}

// Takes only text in which a year is one of the parts, and each has all its digits. A fraction may
// have fewer, and a zone must come last.
static Value parse_moment(Kind kind, Value text, Value format) {
    if (!is_ascii(text) || !is_ascii(format)) {
        return PASS;
    }
    const char *from = chars_of(text), *last = from + length_of(text);
    int parts[PARTS] = {[MONTH] = 1, [DAY] = 1}, seen = 0;
    for (const char *at = chars_of(format), *end = at + length_of(format); at < end; at++) {
        int32_t offset;
        if (*at != '%') {
            if (from == last || *from++ != *at) {
                return PASS;
            }
            continue;
        } else if (at + 2 == end && at[1] == 'z') {
            return read_offset(from, last, &offset) ? with_offset(put_together(kind, parts), offset)
                                                    : PASS;
        }
        int part = ++at == end ? -1 : *at == 'b' ? MONTH : part_of(*at);
        int digits = count_digits(from), size = *at == 'b' ? 3 : digits_of(part);
        digits = digits < last - from ? digits : last - from;
        size = part == MICROSECOND && digits && digits < size ? digits : size;
        if (part < 0 || seen & 1 << part || (*at == 'b' ? last - from : digits) < size) {
            return PASS;
        }
        parts[part] = *at == 'b' ? month_named(from) : (int)read_digits(from, size);
        for (int missing = 6 - size; part == MICROSECOND && missing > 0; missing--) {
            parts[part] *= 10;
        }
        seen |= 1 << part, from += size;
    }
    return from == last ? put_together(kind, parts) : PASS;
}

// Whether a sound format with a year has a mark that the text lacks. Jobs try formats in turn.
static bool cannot_match(Value text, Value format) {
    const char *data = chars_of(format);
    int seen = 0;
    bool lacks_mark = false;
    for (uint32_t at = 0; at < length_of(format); at++) {
        if (data[at] == '%') {
            int part = ++at < length_of(format) ? part_of(data[at]) : -1;
            if (part < 0 || seen & 1 << part) {
                return false;
            }
            seen |= 1 << part;
        } else if (data[at] > ' ' && !is_letter(data[at]) && data[at] != '\'') {
            lacks_mark |= find_string(text, sized(K_ASCII, data + at, 1), 0) < 0;
        }
    }
    return lacks_mark && seen & 1 << YEAR;
}

NATIVE(parse_with_format) {
    Value text = arguments[0], format = arguments[1], moment = parse_moment(K_NAIVE, text, format);
    bool raises =
        moment == PASS && is_ascii(text) && is_ascii(format) && cannot_match(text, format);
    return raises ? raise_error(PyExc_ValueError, UNBOUND) : moment;
}

NATIVE(parse_iso_date) {
    return parse_moment(K_DATE, arguments[0], LITERAL("%Y-%m-%d"));
}

NATIVE(parse_iso_moment) {
    Value text = arguments[0];
    uint32_t length = is_ascii(text) ? length_of(text) : 0, end = 19;
    if (length < end) {
        return parse_moment(K_NAIVE, text, LITERAL("%Y-%m-%d"));
    }
    const char *data = chars_of(text);
    Value format =
        data[10] == 'T' ? LITERAL("%Y-%m-%dT%H:%M:%S.%f") : LITERAL("%Y-%m-%d %H:%M:%S.%f");
    if (end < length && data[end] == '.') {
        end += 1 + count_digits(data + end + 1);
    }
    int32_t offset;
    Value naive = parse_moment(K_NAIVE, piece_of(text, 0, end < length ? end : length),
                               end == 19 ? piece_of(format, 0, 17) : format);
    return end >= length                                     ? naive
           : read_offset(data + end, data + length, &offset) ? with_offset(naive, offset)
                                                             : PASS;
}

NATIVE(print_with_format) {
    return print_moment(arguments[0], arguments[1]);
}

NATIVE(iso_date) {
    return date_text((int32_t)arguments[0]);
}

NATIVE(iso_moment) {
    bool is_whole = wide_of(arguments[0]) % MICROS_PER_SECOND == 0;
    Value text = print_moment(arguments[0], is_whole ? LITERAL("%Y-%m-%dT%H:%M:%S")
                                                     : LITERAL("%Y-%m-%dT%H:%M:%S.%f"));
    bool has_zone = has_kind(arguments[0], K_UTC) && is_text(text);
    return has_zone ? rt_concatenate((Value[]){text, LITERAL("+00:00")}, 2) : text;
}

const Native time_text_natives[] = {
    {"date.isoformat", iso_date, 1, 1},
    {"date.strftime", print_with_format, 2, 2},
    {"datetime.date.fromisoformat", parse_iso_date, 1, 1},
    {"datetime.datetime.fromisoformat", parse_iso_moment, 1, 1},
    {"datetime.datetime.strptime", parse_with_format, 2, 2, .raises = true},
    {"moment.isoformat", iso_moment, 1, 1},
    {"moment.strftime", print_with_format, 2, 2},
    {0},
};
