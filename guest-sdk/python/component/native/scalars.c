// Python's dates, datetimes and decimals, to the contract's numbers and back.

#include "columns.h"

// The calendar is counted from 1 March of the year 0, so that a leap day ends its year.
#define DAYS_TO_1970 719'468

static int32_t days_before(int32_t year) {
    return 365 * year + year / 4 - year / 100 + year / 400;
}

// Of a month from 0 for March to 11 for February.
static int32_t days_before_month(int32_t month) {
    return (153 * month + 2) / 5;
}

int32_t days_until(Date date) {
    int32_t year = date.year - (date.month < 3), month = (date.month + 9) % 12;
    return days_before(year) + days_before_month(month) + date.day - 1 - DAYS_TO_1970;
}

int32_t days_of(PyObject *date) {
    const uint8_t *parts = ((PyDateTime_DateTime *)date)->data;
    return days_until((Date){parts[0] << 8 | parts[1], parts[2], parts[3]});
}

Date date_of(int32_t days) {
    days += DAYS_TO_1970;
    // An estimate that is right or one too small.
    int32_t year = (int64_t)days * 400 / 146'097;
    year += days >= days_before(year + 1);
    days -= days_before(year);
    int32_t month = (5 * days + 2) / 153;
    return (Date){year + (month >= 10), (month + 2) % 12 + 1, days - days_before_month(month) + 1};
}

PyObject *new_date(int32_t days) {
    Date date = date_of(days);
    return classes.dates->new_date(date.year, date.month, date.day, classes.dates->date);
}

bool micros_of(PyObject *item, bool is_aware, int64_t *micros) {
    const PyDateTime_DateTime *moment = (PyDateTime_DateTime *)item;
    const uint8_t *parts = moment->data;
    int64_t seconds = parts[4] * 3600 + parts[5] * 60 + parts[6];
    *micros = days_of(item) * MICROS_PER_DAY + seconds * 1'000'000 +
              (parts[7] << 16 | parts[8] << 8 | parts[9]);
    if (!moment->has_zone || moment->zone == classes.dates->utc) {
        return moment->has_zone == is_aware;
    }
    PyObject *answer = PyObject_CallMethod(item, "utcoffset", NULL);
    if (!answer || answer == Py_None) {
        return answer && !is_aware;
    }
    const PyDateTime_Delta *offset = (PyDateTime_Delta *)answer;
    *micros -= offset->days * MICROS_PER_DAY + offset->seconds * 1'000'000LL + offset->micros;
    Py_XDECREF(answer);
    return is_aware && is_in_calendar(*micros);
}

PyObject *new_datetime(int64_t micros, bool is_aware) {
    micros -= FIRST_DAY * MICROS_PER_DAY;
    Date date = date_of(micros / MICROS_PER_DAY + FIRST_DAY);
    int seconds = micros % MICROS_PER_DAY / 1'000'000;
    return classes.dates->new_datetime(
        date.year, date.month, date.day, seconds / 3600, seconds / 60 % 60, seconds % 60,
        micros % 1'000'000, is_aware ? classes.dates->utc : Py_None, classes.dates->datetime);
}

// A decimal's 128 bits are four words, the lowest first.

static void append_digit(uint32_t units[4], uint64_t carry) {
    for (int index = 0; index < 4; index++) {
        units[index] = carry += units[index] * 10ULL;
        carry >>= 32;
    }
}

static int take_digit(uint32_t units[4]) {
    uint64_t rest = 0;
    for (int index = 3; index >= 0; index--) {
        rest = rest << 32 | units[index];
        units[index] = rest / 10;
        rest %= 10;
    }
    return rest;
}

static void negate(uint32_t units[4]) {
    uint64_t carry = 1;
    for (int index = 0; index < 4; index++) {
        units[index] = carry += (uint32_t)~units[index];
        carry >>= 32;
    }
}

// `text` is as `str` gives it: -12.50 or 1.2E+7.
static bool parse_units(const char *text, int scale, uint32_t units[4]) {
    memset(units, 0, 16);
    bool is_negative = *text == '-', is_fraction = false;
    int64_t zeros = scale;
    int digits = 0;
    for (text += is_negative; *text == '.' || (*text >= '0' && *text <= '9'); text++) {
        if (*text == '.') {
            is_fraction = true;
            continue;
        }
        append_digit(units, *text - '0');
        digits += digits > 0 || *text != '0';
        zeros -= is_fraction;
    }
    if (*text == 'E' || *text == 'e') {
        zeros += strtoll(text + 1, NULL, 10);
    } else if (*text) {
        return false;
    }
    if (zeros < 0 || (digits > 0 && digits + zeros > MAX_DIGITS)) {
        return false;
    }
    while (digits > 0 && zeros-- > 0) {
        append_digit(units, 0);
    }
    if (is_negative) {
        negate(units);
    }
    return true;
}

bool units_of(PyObject *number, int scale, uint32_t units[4]) {
    PyObject *text = PyObject_Str(number);
    const char *characters = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    bool is_held = characters && parse_units(characters, scale, units);
    Py_XDECREF(text);
    return is_held;
}

PyObject *new_decimal(uint32_t units[4], int scale) {
    bool is_negative = units[3] >> 31;
    if (is_negative) {
        negate(units);
    }
    char characters[MAX_DIGITS + 8], *end = characters + sizeof characters, *start = end;
    for (int place = 0; place <= scale || (units[0] | units[1] | units[2] | units[3]); place++) {
        if (place == scale) {
            *--start = '.';
        }
        *--start = '0' + take_digit(units);
    }
    if (is_negative) {
        *--start = '-';
    }
    PyObject *text = PyUnicode_DecodeUTF8(start, end - start, NULL);
    PyObject *number = text ? PyObject_CallOneArg((PyObject *)classes.decimal, text) : NULL;
    Py_XDECREF(text);
    return number;
}
