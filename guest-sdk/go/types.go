package mrhost

import "time"

// None is a key or a value that is not there. As input, it ignores a key, value or field of any
// type.
type None = struct{}

// Tuple makes the struct that embeds it a tuple, whose fields go by position. Flags such as
// --sort-by and --group-by number the fields of such a key from 1.
//
//	type Visit struct {
//		mrhost.Tuple
//		User string
//		At   time.Time
//	}
type Tuple struct{}

// Date is a day. It is read as midnight in UTC, and written as the day that its own zone shows.
type Date struct{ time.Time }

// String returns the form 2024-03-01.
func (d Date) String() string { return d.Format(time.DateOnly) }

// Timestamp is a time in no zone, where a [time.Time] is an instant. It is read as a time in UTC,
// and written as the time that its own zone shows.
type Timestamp struct{ time.Time }

// String returns the form 2024-03-01T12:00:00.5.
func (t Timestamp) String() string { return t.Format("2006-01-02T15:04:05.999999") }

const microsPerDay = 24 * 60 * 60 * 1_000_000

// micros returns the microseconds from 1970 to the instant, or to what its zone's clocks show.
func micros(t time.Time, k kind) int64 {
	seconds := t.Unix()
	if k != kindTimestampTZ {
		_, offset := t.Zone()
		seconds += int64(offset)
	}
	const year1, year10000 = -62_135_596_800, 253_402_300_800
	if seconds < year1 || seconds >= year10000 {
		panic("the time " + t.Format(time.RFC3339) + " is outside the years 1 to 9999")
	}
	return seconds*1_000_000 + int64(t.Nanosecond()/1000)
}

func days(t time.Time) int32 {
	since := micros(t, kindDate)
	if since < 0 {
		since -= microsPerDay - 1
	}
	return int32(since / microsPerDay)
}
