//! Spark's legacy calendar, which is Julian before 15 October 1582.
//!
//! Spark 2 counted days by it, and later versions do on request. Spark marks such a file, and on
//! reading gives each value the same year, month and day in the Gregorian calendar. So do we.

use mrhost_core::warnings::Warning;

use super::row::{Meaning, NANOS_PER_DAY, Scalar};

/// This is 15 October 1582, in days since 1970.
const FIRST_GREGORIAN_DAY: i128 = -141_427;
/// Before this day, Spark's old and new libraries also disagree about the offsets of time zones.
const FIRST_DAY_OF_1900: i128 = -25_567;

const UNKNOWN_ZONE: Warning = Warning {
    one: "row has a timestamp before 1900 in Spark's legacy calendar",
    many: "rows have a timestamp before 1900 in Spark's legacy calendar",
    help: "the writer's time zone is not applied, so Spark may show a time that is minutes or \
        hours away; for the same times, write the file again with Spark's rebase mode CORRECTED",
};
const UNKNOWN_CALENDAR: Warning = Warning {
    one: "row has an ancient date that an old Spark may have written in its legacy calendar",
    many: "rows have an ancient date that an old Spark may have written in its legacy calendar",
    help: "it is read as Gregorian, and may be up to 10 days away from what was meant",
};

/// What the properties of a Parquet or Avro file say about its dates.
#[derive(Default)]
pub(crate) struct Calendar {
    spark_version: Option<[u32; 3]>,
    has_spark_schema: bool,
    has_legacy_dates: bool,
    has_legacy_int96: bool,
    is_in_utc: bool,
}

/// Parses the numbers at the start of a text such as `1.8.1 (build 4aba4da)`.
pub(crate) fn version(text: &[u8]) -> [u32; 3] {
    let text = String::from_utf8_lossy(text);
    let mut numbers = text.split(|character: char| !character.is_ascii_digit());
    [(); 3].map(|()| {
        numbers
            .next()
            .and_then(|digits| digits.parse().ok())
            .unwrap_or(0)
    })
}

impl Calendar {
    pub(crate) fn note(&mut self, key: &[u8], value: &[u8]) {
        match key.strip_prefix(b"org.apache.spark.").unwrap_or_default() {
            b"version" => self.spark_version = Some(version(value)),
            b"sql.parquet.row.metadata" => self.has_spark_schema = true,
            b"legacyDateTime" => self.has_legacy_dates = true,
            b"legacyINT96" => self.has_legacy_int96 = true,
            b"timeZone" => {
                let name = value.strip_prefix(b"Etc/").unwrap_or(value);
                self.is_in_utc = matches!(name, b"UTC" | b"GMT" | b"Z" | b"+00:00");
            }
            _ => {}
        }
    }

    fn is_legacy(&self, is_int96: bool) -> bool {
        let (is_marked, first_gregorian) = match is_int96 {
            true => (self.has_legacy_int96, [3, 1, 0]),
            false => (self.has_legacy_dates, [3, 0, 0]),
        };
        is_marked
            || self
                .spark_version
                .is_some_and(|version| version < first_gregorian)
    }

    /// The oldest versions of Spark did not write their version into the file.
    fn is_unknown(&self) -> bool {
        self.has_spark_schema && self.spark_version.is_none()
    }

    pub(crate) fn may_be_legacy(&self) -> bool {
        self.is_legacy(true) || self.is_legacy(false) || self.is_unknown()
    }

    /// Returns `None` if the column's values are right as they are.
    pub(crate) fn rebase(&self, meaning: Meaning, is_int96: bool) -> Option<Rebase> {
        let units_per_day = match meaning {
            _ if is_int96 => NANOS_PER_DAY,
            Meaning::Date => 1,
            Meaning::Timestamp {
                unit_nanos: unit @ 1000..,
                is_utc: true,
            } => NANOS_PER_DAY / unit,
            _ => return None,
        };
        let is_legacy = self.is_legacy(is_int96);
        (is_legacy || self.is_unknown()).then_some(Rebase {
            units_per_day,
            is_legacy,
            is_zone_known: units_per_day == 1 || self.is_in_utc,
        })
    }
}

/// The warning to give once a value is met that Spark may read differently.
pub(crate) type Doubt = Option<&'static Warning>;

/// Converts the values of one column.
#[derive(Clone, Copy)]
pub(crate) struct Rebase {
    units_per_day: i128,
    /// If this is false, the calendar is unknown.
    is_legacy: bool,
    is_zone_known: bool,
}

impl Rebase {
    pub(crate) fn apply<'a>(&self, value: Scalar<'a>, doubt: &mut Doubt) -> Scalar<'a> {
        match value {
            Scalar::Int96(nanos) => Scalar::Int96(self.convert(nanos, doubt)),
            Scalar::Integer(count) => Scalar::Integer(
                self.convert(count.into(), doubt)
                    .try_into()
                    .unwrap_or(count),
            ),
            other => other,
        }
    }

    fn convert(&self, count: i128, doubt: &mut Doubt) -> i128 {
        if count >= FIRST_DAY_OF_1900 * self.units_per_day {
            return count;
        }
        if self.is_legacy && !self.is_zone_known {
            *doubt = Some(&UNKNOWN_ZONE);
        }
        let day = count.div_euclid(self.units_per_day);
        if day >= FIRST_GREGORIAN_DAY {
            return count;
        }
        if !self.is_legacy {
            *doubt = Some(&UNKNOWN_CALENDAR);
            return count;
        }
        count + days_to_add(day) * self.units_per_day
    }
}

/// Returns how far to move `day` so that its Gregorian date becomes what its Julian date was. A 29
/// February that the Gregorian calendar lacks becomes 1 March.
fn days_to_add(day: i128) -> i128 {
    /// This is 1 March of the Julian year 0. Years that start in March end with their leap day.
    const FIRST_OF_MARCH: i128 = -719_470;
    let year = (4 * (day - FIRST_OF_MARCH) + 3).div_euclid(4 * 365 + 1);
    2 - year.div_euclid(100) + year.div_euclid(400)
}
