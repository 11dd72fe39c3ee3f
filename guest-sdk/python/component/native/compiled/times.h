// The parts of a date or a datetime.
#pragma once

#include "compiled.h"

#define MICROS_PER_SECOND 1'000'000LL

enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, MICROSECOND, PARTS };

void take_apart(Value moment, int parts[PARTS]);
// No part is negative. Gives PASS if there is no such moment.
Value put_together(Kind kind, const int parts[PARTS]);
