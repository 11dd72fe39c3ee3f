// Dates, datetimes that are naive or in UTC, and timedeltas.

#include "compiled.h"

#define MICROS_PER_SECOND 1'000'000LL
// Sums of timedeltas stay far from overflow below this.
#define LONGEST_DELTA (10'000'000 * MICROS_PER_DAY)

enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, MICROSECOND, PARTS };
// The letter of each part in a format.
static const char letters[] = "YmdHMSf";

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static int64_t micros_in(Value moment) {
    return has_kind(moment, K_DATE) ? (int32_t)moment * MICROS_PER_DAY : wide_of(moment);
}

static void take_apart(Value moment, int parts[PARTS]) {
    int32_t days = floor_divide(micros_in(moment), MICROS_PER_DAY);
    int64_t micros = micros_in(moment) - days * MICROS_PER_DAY;
    int seconds = micros / MICROS_PER_SECOND;
    Date date = date_of(days);
    parts[YEAR] = date.year, parts[MONTH] = date.month, parts[DAY] = date.day;
    parts[HOUR] = seconds / 3600, parts[MINUTE] = seconds / 60 % 60, parts[SECOND] = seconds % 60;
    parts[MICROSECOND] = micros % MICROS_PER_SECOND;
}

static Value new_moment(Kind kind, int64_t micros) {
    if (!is_in_calendar(micros)) {
        return PASS;
    }
    return kind == K_DATE ? new_date_value(floor_divide(micros, MICROS_PER_DAY))
                          : new_wide(kind, micros);
}

// No part is negative.
static Value put_together(Kind kind, const int parts[PARTS]) {
    if (parts[YEAR] < 1 || parts[MONTH] < 1 || parts[MONTH] > 12 || parts[DAY] > 31 ||
        parts[HOUR] > 23 || parts[MINUTE] > 59 || parts[SECOND] > 59) {
        return PASS;
    }
    int32_t days = days_until((Date){parts[YEAR], parts[MONTH], parts[DAY]});
    int64_t seconds = (parts[HOUR] * 60 + parts[MINUTE]) * 60 + parts[SECOND];
    int64_t micros = days * MICROS_PER_DAY + seconds * MICROS_PER_SECOND + parts[MICROSECOND];
    return date_of(days).day == parts[DAY] ? new_moment(kind, micros) : PASS;
}

Value time_attribute(Value moment, const char *name) {
    static const char *const names[PARTS] = {"year",   "month",  "day",        "hour",
                                             "minute", "second", "microsecond"};
    if (has_kind(moment, K_DELTA)) {
        int64_t seconds = floor_divide(wide_of(moment), MICROS_PER_SECOND);
        int64_t days = floor_divide(seconds, 86'400);
        return strcmp(name, "days") == 0      ? small_int(days)
               : strcmp(name, "seconds") == 0 ? small_int(seconds - days * 86'400)
                                              : PASS;
    }
    for (int part = 0, parts[PARTS]; part < (has_kind(moment, K_DATE) ? HOUR : PARTS); part++) {
        if (*name == *names[part] && strcmp(name, names[part]) == 0) {
            take_apart(moment, parts);
            return small_int(parts[part]);
        }
    }
    return PASS;
}

static Value new_delta(int64_t micros) {
    return llabs(micros) < LONGEST_DELTA ? new_wide(K_DELTA, micros) : PASS;
}

static bool is_moment(Kind kind) {
    return kind == K_DATE || kind == K_NAIVE || kind == K_UTC;
}

Value combine_times(Operator operator, Value a, Value b) {
    Kind kind = kind_of(a);
    if (operator== SUBTRACT && is_moment(kind) && kind_of(b) == kind) {
        return new_delta(micros_in(a) - micros_in(b));
    } else if ((operator!= ADD && operator!= SUBTRACT) || !has_kind(b, K_DELTA)) {
        return PASS;
    }
    // A date moves by the whole days alone.
    int64_t step =
        kind == K_DATE ? floor_divide(wide_of(b), MICROS_PER_DAY) * MICROS_PER_DAY : wide_of(b);
    step = operator== ADD ? step : - step;
    return is_moment(kind)   ? new_moment(kind, micros_in(a) + step)
           : kind == K_DELTA ? new_delta(wide_of(a) + step)
                             : PASS;
}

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

// Takes only text in which each part has all its digits, and a year is one of the parts.
static Value parse_moment(Kind kind, Value text, Value format) {
    if (!is_ascii(text) || !is_ascii(format)) {
        return PASS;
    }
    const char *from = chars_of(text), *last = from + length_of(text);
    int parts[PARTS] = {[MONTH] = 1, [DAY] = 1}, seen = 0;
    for (const char *at = chars_of(format), *end = at + length_of(format); at < end; at++) {
        if (*at != '%') {
            if (from == last || *from++ != *at) {
                return PASS;
            }
            continue;
        }
        int part = ++at == end ? -1 : *at == 'b' ? MONTH : part_of(*at);
        int size = *at == 'b' ? 3 : digits_of(part);
        if (part < 0 || seen & 1 << part || last - from < size) {
            return PASS;
        }
        Value number = *at == 'b' ? small_int(month_named(from)) : parse_number(from, size, false);
        if (number == PASS || *from == '-') {
            return PASS;
        }
        parts[part] = int_of(number), seen |= 1 << part, from += size;
    }
    return from == last ? put_together(kind, parts) : PASS;
}

NATIVE(parse_with_format) {
    return parse_moment(K_NAIVE, arguments[0], arguments[1]);
}

NATIVE(parse_iso_date) {
    return parse_moment(K_DATE, arguments[0], LITERAL("%Y-%m-%d"));
}

NATIVE(parse_iso_moment) {
    Value text = arguments[0];
    uint32_t length = is_ascii(text) ? length_of(text) : 0;
    if (length < 19) {
        return parse_moment(K_NAIVE, text, LITERAL("%Y-%m-%d"));
    }
    const char *end = chars_of(text) + length;
    uint32_t zone = end[-1] == 'Z' ? 1 : same_bytes(end - 6, "+00:00", 6) ? 6 : 0;
    Value format = chars_of(text)[10] == 'T' ? LITERAL("%Y-%m-%dT%H:%M:%S.%f")
                                             : LITERAL("%Y-%m-%d %H:%M:%S.%f");
    return parse_moment(zone ? K_UTC : K_NAIVE, piece_of(text, 0, length - zone),
                        length - zone == 19 ? piece_of(format, 0, 17) : format);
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

NATIVE(date_part) {
    return new_moment(K_DATE, wide_of(arguments[0]));
}

NATIVE(weekday) {
    return small_int((floor_divide(micros_in(arguments[0]), MICROS_PER_DAY) - FIRST_DAY) % 7);
}

static Value seconds_in(int64_t micros) {
    return llabs(micros) < 1LL << 53 ? new_float((double)micros / MICROS_PER_SECOND) : PASS;
}

NATIVE(total_seconds) {
    return seconds_in(wide_of(arguments[0]));
}

NATIVE(timestamp) {
    return has_kind(arguments[0], K_UTC) ? seconds_in(wide_of(arguments[0])) : PASS;
}

static Value from_parts(Kind kind, const Value *arguments, int count) {
    int parts[PARTS] = {0};
    for (int part = 0; part < count; part++) {
        if (arguments[part] - small_int(0) > 9999) {
            return PASS;
        }
        parts[part] = int_of(arguments[part]);
    }
    return put_together(kind, parts);
}

NATIVE(make_date) {
    return from_parts(K_DATE, arguments, count);
}

NATIVE(make_moment) {
    return from_parts(K_NAIVE, arguments, count);
}

NATIVE(make_delta) {
    static const int sizes[] = {86'400, 3600, 60, 1};
    int64_t seconds = 0;
    for (int index = 0; index < 4; index++) {
        Value amount = options[index] == UNBOUND ? small_int(0) : options[index];
        if (!is_int(amount) || llabs(int_of(amount)) > 10'000'000) {
            return PASS;
        }
        seconds += int_of(amount) * sizes[index];
    }
    return new_delta(seconds * MICROS_PER_SECOND);
}

const Native time_natives[] = {
    {"date.isoformat", iso_date, 1, 1},
    {"date.strftime", print_with_format, 2, 2},
    {"date.weekday", weekday, 1, 1},
    {"datetime.date", make_date, 3, 3},
    {"datetime.date.fromisoformat", parse_iso_date, 1, 1},
    {"datetime.datetime", make_moment, 3, 6},
    {"datetime.datetime.fromisoformat", parse_iso_moment, 1, 1},
    {"datetime.datetime.strptime", parse_with_format, 2, 2},
    {"datetime.timedelta", make_delta, 0, 0, {"days", "hours", "minutes", "seconds"}},
    {"moment.date", date_part, 1, 1},
    {"moment.isoformat", iso_moment, 1, 1},
    {"moment.strftime", print_with_format, 2, 2},
    {"moment.timestamp", timestamp, 1, 1},
    {"moment.weekday", weekday, 1, 1},
    {"timedelta.total_seconds", total_seconds, 1, 1},
    {0},
};
