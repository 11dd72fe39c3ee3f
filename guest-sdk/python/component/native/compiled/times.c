// Dates, datetimes that are naive or in UTC, and timedeltas.

#include "times.h"

// Sums of timedeltas stay far from overflow below this.
#define LONGEST_DELTA (10'000'000 * MICROS_PER_DAY)

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static int64_t micros_in(Value moment) {
    return has_kind(moment, K_DATE) ? (int32_t)moment * MICROS_PER_DAY : wide_of(moment);
}

void take_apart(Value moment, int parts[PARTS]) {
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

Value put_together(Kind kind, const int parts[PARTS]) {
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

// Gives whether it is `timezone.utc`.
static bool is_utc(Value zone) {
    return has_kind(zone, K_CONSTANT) &&
           ((Constant *)address_of(zone))->object == classes.dates->utc;
}

NATIVE(from_timestamp) {
    Value zone = count > 1 ? arguments[1] : options[0];
    bool is_usual = is_int(arguments[0]) && llabs(int_of(arguments[0])) < 1LL << 40 && is_utc(zone);
    return is_usual && (count < 2 || options[0] == UNBOUND)
               ? new_moment(K_UTC, int_of(arguments[0]) * MICROS_PER_SECOND)
               : PASS;
}

NATIVE(in_zone) {
    return has_kind(arguments[0], K_UTC) && is_utc(arguments[1]) ? arguments[0] : PASS;
}

// Without their last argument, these two would read the clock.
NATIVE(split_timestamp) {
    return arguments[0] == NONE ? fail() : IN_PYTHON("gmtime", arguments[0]);
}

NATIVE(print_split) {
    return IN_PYTHON("strftime", arguments[0], arguments[1]);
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
    {"date.weekday", weekday, 1, 1},
    {"datetime.date", make_date, 3, 3},
    {"datetime.datetime", make_moment, 3, 6},
    {"datetime.datetime.fromtimestamp", from_timestamp, 1, 2, {"tz"}},
    {"datetime.timedelta", make_delta, 0, 0, {"days", "hours", "minutes", "seconds"}},
    {"moment.astimezone", in_zone, 2, 2},
    {"moment.date", date_part, 1, 1},
    {"moment.timestamp", timestamp, 1, 1},
    {"moment.weekday", weekday, 1, 1},
    {"time.gmtime", split_timestamp, 1, 1},
    {"time.strftime", print_split, 2, 2},
    {"timedelta.total_seconds", total_seconds, 1, 1},
    {0},
};
