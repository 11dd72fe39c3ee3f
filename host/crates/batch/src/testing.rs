//! Makes columns of any type from a string of bytes, for property tests and the fuzzer.

use crate::{Column, DataType, DecimalType, Field, Presence, StructField, calendar, json};

/// A source of choices. It gives its bytes one by one, then zeros, which choose the simplest case.
pub struct Choices<'a>(pub &'a [u8]);

impl Choices<'_> {
    pub fn below(&mut self, count: usize) -> usize {
        self.0
            .split_off_first()
            .map_or(0, |byte| usize::from(*byte) % count)
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn scalar(&mut self) -> DataType {
        use DataType::{Bool, Bytes, Date, Float, Integer, Text, Timestamp, TimestampTz};
        let decimal = DataType::Decimal(DecimalType::new(30, self.below(4) as u8).unwrap());
        self.pick(&[
            Integer,
            Text,
            Bytes,
            Float,
            Bool,
            Date,
            Timestamp,
            TimestampTz,
            decimal,
        ])
    }

    pub fn kind(&mut self, depth: usize) -> DataType {
        let kind = match self.below(if depth == 0 { 2 } else { 7 }) {
            0 | 1 => self.scalar(),
            2 => DataType::Unknown.optional(),
            3 => DataType::List(self.kind(depth - 1).into()),
            4 => DataType::Map(self.scalar().into(), self.kind(depth - 1).into()),
            5 => DataType::Struct(self.members(["a", "b", "c"], depth - 1)),
            _ => {
                let names = self.pick(&[[""; 3], ["a", "b", "c"]]);
                DataType::Tuple(self.members(names, depth - 1))
            }
        };
        if self.below(3) == 2 {
            kind.optional()
        } else {
            kind
        }
    }

    fn members(&mut self, mut names: [&str; 3], depth: usize) -> Vec<StructField> {
        names.rotate_left(self.below(3));
        let count = self.below(4);
        let member = |name: &&str| StructField {
            name: name.to_string(),
            kind: self.kind(depth),
        };
        names[..count].iter().map(member).collect()
    }

    pub fn column(&mut self, kind: &DataType, len: usize) -> Column {
        let mut column = Column::new(kind);
        (0..len).for_each(|_| self.push(&mut column));
        column
    }

    /// Adds an item, and favours the ends of each type's range.
    fn push(&mut self, column: &mut Column) {
        if self.below(3) == 1 && column.push_missing(Presence::Null) {
            return;
        }
        if matches!(column.required(), Column::Unknown(_)) {
            return column.push_placeholder();
        }
        let (days, micros) = (calendar::DAYS, calendar::MICROS);
        match column.present() {
            Column::Text(strings) | Column::Bytes(strings) => {
                strings.push(self.pick(&[
                    &b""[..],
                    b"\0",
                    b"\0\0",
                    b"\0\x01",
                    b"a",
                    b"a\0",
                    b"\xff",
                ]));
            }
            Column::Integers(numbers) => numbers.push(self.pick(&[0, -1, 1, i64::MIN, i64::MAX])),
            Column::Floats(numbers) => {
                numbers.push(self.pick(&[0.0, -1.5, 1.0, f64::MIN, f64::MAX]))
            }
            Column::Bools(truths) => truths.push(self.pick(&[false, true])),
            Column::Dates(dates) => dates.push(self.pick(&[0, -1, *days.start(), *days.end()])),
            Column::Timestamps(times) | Column::TimestampsTz(times) => {
                times.push(self.pick(&[0, -1, *micros.start(), *micros.end()]));
            }
            Column::Decimals(_, units) => {
                units.push(self.pick(&[
                    0,
                    1,
                    -1,
                    10,
                    -10,
                    15,
                    -99,
                    1 << 64,
                    -(1 << 63) - 1,
                    -1 << 99,
                ]));
            }
            Column::List(list) => {
                (0..self.below(3)).for_each(|_| self.push(&mut list.items));
                list.end_item();
            }
            Column::Map(map) => {
                for _ in 0..self.below(3) {
                    self.push(&mut map.keys);
                    self.push(&mut map.values);
                }
                map.end_item();
            }
            Column::Struct(it) | Column::Tuple(it) => {
                it.fields.iter_mut().for_each(|field| self.push(field));
                it.len += 1;
            }
            Column::Unknown(_) | Column::Optional(_) => unreachable!(),
        }
    }
}

/// Returns text that is equal for equal values of one type, whatever placeholders their nulls have.
pub fn shown(field: Field<'_>) -> String {
    let mut text = Vec::new();
    json::field(field, &mut text);
    text.escape_ascii().to_string()
}
