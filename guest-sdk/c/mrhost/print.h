// Times and decimals as mrhost prints them. Only testing.c includes it.
#ifndef MRHOST_PRINT_H
#define MRHOST_PRINT_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "host.h"

enum { PRINTED_BYTES = 300, MICROS = 1000000 };

// Both take PRINTED_BYTES of zeros.
static void format_time(char *text, int64_t micros, enum mri_kind kind) {
    int fraction = (int)((micros % MICROS + MICROS) % MICROS);
    const struct tm *time = gmtime(&(time_t){(micros - fraction) / MICROS});
    text += sprintf(text, "%04d-%02d-%02d", time->tm_year + 1900, time->tm_mon + 1, time->tm_mday);
    if (kind == MRI_DATE) return;
    text += sprintf(text, "T%02d:%02d:%02d", time->tm_hour, time->tm_min, time->tm_sec);
    if (fraction % 1000) {
        text += sprintf(text, ".%06d", fraction);
    } else if (fraction) {
        text += sprintf(text, ".%03d", fraction / 1000);
    }
    if (kind == MRI_TIMESTAMPTZ) sprintf(text, "Z");
}

static void format_decimal(char *text, mr_decimal decimal) {
    char digits[PRINTED_BYTES];
    size_t count = 0;
    for (mr_int128 rest = decimal.units; rest || count <= decimal.scale; rest /= 10) {
        digits[count++] = (char)('0' + abs((int)(rest % 10)));
    }
    if (decimal.units < 0) *text++ = '-';
    while (count) {
        if (count == decimal.scale) *text++ = '.';
        *text++ = digits[--count];
    }
}

#endif
